"""From a kernel's binary, a tiling and addresses to a launch."""

import ctypes
import struct
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from tilewright.kernels.npu import acl as abi
from tilewright.kernels.npu.acl import RESULT, Acl
from tilewright.tiling.arithmetic import round_up
from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import Tiling
from tilewright.tiling.op import Entry

Call = Callable[[], object]  # puts one launch on its stream


class Binary(NamedTuple):
    entry: Entry
    image: bytes  # the device's ELF file
    sha256: str
    magic: int
    tiling_capacity: int  # the kernel may read this many bytes of tiling
    keys: frozenset[int] | None = None  # None if it has one function, which has the entry's name
    takes_sync_address: bool = False
    doubt: str | None = None  # a sign that it reads another struct than ours

    def require_fit(self, tiling: Tiling) -> None:
        """The runtime looks at no tiling, so nothing else would notice."""
        if self.keys is not None and tiling.key not in self.keys:
            raise Refused(f"the installed {self.entry.name} binary has no tiling key {tiling.key}")
        if len(tiling.data) > self.tiling_capacity:
            raise Refused(
                f"the tiling has {len(tiling.data)} bytes, but the installed {self.entry.name} binary "
                f"takes at most {self.tiling_capacity}: its struct is not the one that we know"
            )


class Loader:
    """The binaries that are loaded on one device."""

    def __init__(self, acl: Acl) -> None:
        self._acl = acl
        self._loaded: dict[str, tuple[int, bytes]] = {}  # the runtime goes on reading the image

    def prepare(self, binary: Binary, tiling: Tiling, addresses: Mapping[str, int], stream: int) -> Call:
        """`addresses` has every argument of the entry but the tiling."""
        binary.require_fit(tiling)
        function = self._function(binary, tiling.key)
        slots = [self._acl.get("aclrtGetHardwareSyncAddr", RESULT)] if binary.takes_sync_address else []
        slots += [addresses[name] for name in binary.entry.arguments[:-1]]
        # Then the tiling's address, which the runtime fills in, and an overflow flag's, which no kernel has.
        head = struct.pack(f"<{len(slots) + 2}Q", *slots, 0, 0)
        block = ctypes.create_string_buffer(head + tiling.data, len(head) + round_up(binary.tiling_capacity))
        placeholder = abi.PlaceHolderInfo(8 * len(slots), len(head))
        attributes = (abi.LaunchKernelAttr * 2)(
            abi.LaunchKernelAttr(abi.RT_LAUNCH_KERNEL_ATTR_SCHEM_MODE, (0,)),
            abi.LaunchKernelAttr(abi.RT_LAUNCH_KERNEL_ATTR_DYN_UBUF_SIZE, (tiling.local_memory_bytes or 0,)),
        )
        config = abi.LaunchKernelCfg(attributes, len(attributes))
        launch = self._acl.aclrtLaunchKernelWithHostArgs
        return partial(launch, function, tiling.block_dim, stream, config, block, len(block), placeholder, 1)

    def close(self) -> None:
        while self._loaded:
            self._acl.aclrtBinaryUnLoad(self._loaded.popitem()[1][0])

    def _function(self, binary: Binary, key: int) -> int:
        if binary.sha256 not in self._loaded:
            option = abi.BinaryLoadOption(abi.RT_BINARY_LOAD_OPT_MAGIC, (binary.magic,))
            options = abi.BinaryLoadOptions(ctypes.pointer(option), 1)
            loaded = self._acl.get(
                "aclrtBinaryLoadFromData", binary.image, len(binary.image), options, RESULT
            )
            self._loaded[binary.sha256] = loaded, binary.image
        handle, _ = self._loaded[binary.sha256]
        if binary.keys is None:
            return int(self._acl.get("aclrtBinaryGetFunction", handle, binary.entry.name.encode(), RESULT))
        return int(self._acl.get("aclrtBinaryGetFunctionByEntry", handle, key, RESULT))
