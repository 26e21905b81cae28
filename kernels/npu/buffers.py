"""A workload's memory on the device. It knows sizes and bytes, and nothing of what they mean."""

import ctypes
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack

from tilewright.kernels.npu import acl as abi
from tilewright.kernels.npu.context import Context
from tilewright.tiling.arithmetic import round_up
from tilewright.tiling.errors import Refused

MAX_LAUNCHES = 1000  # in a batch; a stream holds about 2048 tasks
_ALIGNMENT = 512  # as PyTorch allocates, and times depend on it
_GUARD_BYTES = 8 * _ALIGNMENT
_GUARD = b"\xa5"
_CHUNK_BYTES = 1 << 24


class Guarded:
    """Device memory between guard bytes."""

    def __init__(self, context: Context, name: str, nbytes: int, owner: ExitStack) -> None:
        self._acl, self._name, self.nbytes = context.acl, name, nbytes
        start = context.allocate(nbytes + 2 * _GUARD_BYTES + _ALIGNMENT, owner)
        self.address = round_up(start, _ALIGNMENT) + _GUARD_BYTES

    def poison(self) -> None:
        """Fill it and its guards with the guard byte."""
        nbytes = self.nbytes + 2 * _GUARD_BYTES
        self._acl.aclrtMemset(self.address - _GUARD_BYTES, nbytes, ord(_GUARD), nbytes)

    def write(self, offset: int, data: bytes) -> None:
        self._acl.aclrtMemcpy(self.address + offset, len(data), data, len(data), abi.MEMCPY_HOST_TO_DEVICE)

    def read(self, offset: int, nbytes: int) -> bytes:
        data = ctypes.create_string_buffer(nbytes)
        self._acl.aclrtMemcpy(data, nbytes, self.address + offset, nbytes, abi.MEMCPY_DEVICE_TO_HOST)
        return data.raw

    def copy_to(self, address: int) -> None:
        self._acl.aclrtMemcpy(address, self.nbytes, self.address, self.nbytes, abi.MEMCPY_DEVICE_TO_DEVICE)

    def checksum(self) -> int:
        checksum = 0
        for offset in range(0, self.nbytes, _CHUNK_BYTES):
            checksum = zlib.crc32(self.read(offset, min(_CHUNK_BYTES, self.nbytes - offset)), checksum)
        return checksum

    def breaches(self) -> Iterator[str]:
        for start in (-_GUARD_BYTES, self.nbytes):
            if rest := self.read(start, _GUARD_BYTES).lstrip(_GUARD):
                byte = start + _GUARD_BYTES - len(rest)
                yield f"the guard at byte {byte} of {self._name}, which has {self.nbytes}, was overwritten"


class Buffers:
    """One guarded set, on which results are compared, and for a cold cache as many spare sets as it takes.

    `cycled_bytes` is what one launch moves through L2, or None for a warm cache.
    """

    def __init__(
        self, context: Context, sizes: Mapping[str, int], workspace_bytes: int, cycled_bytes: int | None
    ) -> None:
        self._context, self._memory = context, ExitStack()
        eviction_bytes = 0 if cycled_bytes is None else 2 * context.info.l2_bytes
        needed = sum(sizes.values()) + workspace_bytes + eviction_bytes
        if needed > (free := context.memory()[0]):
            raise Refused(
                f"the workload is too large for npu:{context.info.index}: "
                f"it needs {needed} bytes of device memory, and {free} are free"
            )
        self.guarded = {name: Guarded(context, name, nbytes, self._memory) for name, nbytes in sizes.items()}
        self.sets = [{name: buffer.address for name, buffer in self.guarded.items()}]
        self.eviction: int | None = None  # twice L2 of memory that no launch uses
        self._checksums: dict[str, int] = {}
        if cycled_bytes is not None:
            self.eviction = context.allocate(eviction_bytes, self._memory)
            self.sets += self._spare_sets(max(eviction_bytes // cycled_bytes, 1), (free - needed) // 2)

    def seal(self, names: Iterable[str]) -> None:
        """From now on, a change to one of these is damage."""
        self._checksums = {name: self.guarded[name].checksum() for name in names}

    def spread(self, names: Iterable[str]) -> None:
        """Give the spare sets what these hold."""
        for name in names:
            for spare in self.sets[1:]:
                self.guarded[name].copy_to(spare[name])

    def damage(self) -> Iterator[str]:
        for name, buffer in self.guarded.items():
            if name in self._checksums and buffer.checksum() != self._checksums[name]:
                yield f"the input {name} was changed"
            yield from buffer.breaches()

    def close(self) -> None:
        self._memory.close()

    def _spare_sets(self, wanted: int, room_bytes: int) -> list[dict[str, int]]:
        offsets, set_bytes = {}, 0
        for name, buffer in self.guarded.items():
            offsets[name] = set_bytes
            set_bytes += round_up(buffer.nbytes, _ALIGNMENT)
        count = min(wanted, room_bytes // set_bytes, MAX_LAUNCHES - 1)
        start = Guarded(self._context, "the spare sets", count * set_bytes, self._memory).address
        return [
            {name: start + n * set_bytes + offset for name, offset in offsets.items()} for n in range(count)
        ]
