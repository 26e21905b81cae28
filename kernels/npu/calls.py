"""From a binary, its argument block and addresses to a launch."""

import ctypes
import struct
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from tilewright.kernels.npu import acl as abi
from tilewright.kernels.npu.acl import RESULT, Acl

Call = Callable[[], object]  # puts one launch on its stream
Launcher = Callable[[Sequence[int], int], None]  # takes addresses and a stream

_WORD = 8  # the size and alignment of an address
_LAUNCH = "aclrtLaunchKernelWithHostArgs"
_Unconverted = ctypes.CFUNCTYPE(ctypes.c_int32)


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
        return partial(self.launcher(packed, [*addresses]), [*addresses.values()], stream)

    def launcher(self, packed: Packed, names: Sequence[str], spare: int = 0) -> Launcher:
        """It takes the addresses of `names`. A buffer without one gets the address with the index `spare`."""
        function = self._function(packed.binary, packed.key)
        template = bytearray(packed.block)
        if packed.binary.takes_sync_address:
            struct.pack_into("<Q", template, 0, self._acl.get("aclrtGetHardwareSyncAddr", RESULT))
        new_block = (ctypes.c_uint64 * -(-len(template) // _WORD)).from_buffer_copy
        padded = bytes(template) + bytes(_WORD)
        slots = [(at // _WORD, names.index(name) if name in names else spare) for at, name in packed.slots]
        listed = [abi.PlaceHolderInfo(*offsets) for offsets in packed.placeholders]
        placeholders = (abi.PlaceHolderInfo * len(listed))(*listed) if listed else None
        attributes = (abi.LaunchKernelAttr * 2)(
            abi.LaunchKernelAttr(abi.RT_LAUNCH_KERNEL_ATTR_SCHEM_MODE, (packed.binary.needs_all_cores,)),
            abi.LaunchKernelAttr(abi.RT_LAUNCH_KERNEL_ATTR_DYN_UBUF_SIZE, (packed.local_memory_bytes,)),
        )
        # ctypes takes longer to convert the arguments than the rest of a launch, so that is done once.
        checked = getattr(self._acl, _LAUNCH)
        unchecked = ctypes.cast(checked, _Unconverted)
        unchecked.argtypes = None  # type: ignore[assignment]
        config = abi.LaunchKernelCfg(attributes, len(attributes))
        given = (function, packed.block_dim, None, config, None, len(template), placeholders, len(listed))
        handle, blocks, _, configured, _, size, places, count = (
            kind.from_param(value) for kind, value in zip(abi.SIGNATURES[_LAUNCH], given, strict=True)
        )
        pointer = ctypes.c_void_p.from_param

        def launch(addresses: Sequence[int], stream: int) -> None:
            block = new_block(padded)  # the runtime writes into it, and other threads may launch meanwhile
            for word, index in slots:
                block[word] = addresses[index]
            if code := unchecked(handle, blocks, pointer(stream), configured, block, size, places, count):
                checked.errcheck(code, checked, ())

        return launch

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
