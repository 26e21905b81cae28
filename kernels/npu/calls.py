"""From a binary, its argument block and addresses to a launch."""

import ctypes
import struct
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from tilewright.kernels.npu import acl as abi
from tilewright.kernels.npu.acl import RESULT, Acl

Call = Callable[[], object]  # puts one launch on its stream


class Parameter(NamedTuple):
    """A place in the argument block."""

    offset: int
    size: int


class Binary(NamedTuple):
    function: str  # its symbol, unless `keys` name several
    image: bytes  # the device's ELF file
    sha256: str
    magic: int
    tiling_capacity: int | None = None  # a vendor's kernel may read this many bytes of tiling
    keys: frozenset[int] | None = None
    takes_sync_address: bool = False  # in the block's first slot
    needs_all_cores: bool = False  # its cores wait for each other, so they must start together
    parameters: tuple[Parameter, ...] | None = None  # None if unknown
    doubt: str | None = None  # a sign that it reads another struct than ours


class Packed(NamedTuple):
    """A launch, but for its addresses and stream."""

    binary: Binary
    key: int
    block_dim: int
    local_memory_bytes: int
    workspace_bytes: int
    block: bytes
    slots: tuple[tuple[int, str], ...]  # where in the block each buffer's address goes
    placeholders: tuple[tuple[int, int], ...]  # slots that the runtime points at bytes of the block


class Loader:
    """The binaries that are loaded on one device."""

    def __init__(self, acl: Acl) -> None:
        self._acl = acl
        self._loaded: dict[str, tuple[int, object]] = {}  # the runtime goes on using the image

    def prepare(self, packed: Packed, addresses: Mapping[str, int], stream: int) -> Call:
        function = self._function(packed.binary, packed.key)
        block = ctypes.create_string_buffer(packed.block, len(packed.block))
        if packed.binary.takes_sync_address:
            struct.pack_into("<Q", block, 0, self._acl.get("aclrtGetHardwareSyncAddr", RESULT))
        for offset, name in packed.slots:
            struct.pack_into("<Q", block, offset, addresses[name])
        listed = [abi.PlaceHolderInfo(*offsets) for offsets in packed.placeholders]
        count = len(listed)
        placeholders = (abi.PlaceHolderInfo * count)(*listed) if count else None
        attributes = (abi.LaunchKernelAttr * 2)(
            abi.LaunchKernelAttr(abi.RT_LAUNCH_KERNEL_ATTR_SCHEM_MODE, (packed.binary.needs_all_cores,)),
            abi.LaunchKernelAttr(abi.RT_LAUNCH_KERNEL_ATTR_DYN_UBUF_SIZE, (packed.local_memory_bytes,)),
        )
        config = abi.LaunchKernelCfg(attributes, len(attributes))
        launch = self._acl.aclrtLaunchKernelWithHostArgs
        return partial(
            launch, function, packed.block_dim, stream, config, block, len(block), placeholders, count
        )

    def close(self) -> None:
        while self._loaded:
            self._acl.aclrtBinaryUnLoad(self._loaded.popitem()[1][0])

    def _function(self, binary: Binary, key: int) -> int:
        if binary.sha256 not in self._loaded:
            option = abi.BinaryLoadOption(abi.RT_BINARY_LOAD_OPT_MAGIC, (binary.magic,))
            options = abi.BinaryLoadOptions(ctypes.pointer(option), 1)
            # A copy, since the runtime writes addresses into the kernel's global variables.
            image = ctypes.create_string_buffer(binary.image, len(binary.image))
            loaded = self._acl.get("aclrtBinaryLoadFromData", image, len(image), options, RESULT)
            self._loaded[binary.sha256] = loaded, image
        handle, _ = self._loaded[binary.sha256]
        if binary.keys is None:
            return int(self._acl.get("aclrtBinaryGetFunction", handle, binary.function.encode(), RESULT))
        return int(self._acl.get("aclrtBinaryGetFunctionByEntry", handle, key, RESULT))
