"""One workload's tensors on the device, and the comparison of a launch with NumPy."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack

import numpy as np
from numpy.typing import NDArray

from tilewright.kernels.cases import Case
from tilewright.kernels.npu import acl as abi
from tilewright.kernels.npu.calls import Binary, Call
from tilewright.kernels.npu.context import Context
from tilewright.kernels.semantics import Bits
from tilewright.tiling.arithmetic import round_up
from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import Tiling
from tilewright.tiling.results import Cache
from tilewright.tiling.workloads import Workload

MAX_LAUNCHES = 1000  # in a batch; a stream holds about 2048 tasks
_ALIGNMENT = 512  # as PyTorch allocates, and times depend on it
_GUARD_BYTES = 8 * _ALIGNMENT
_GUARD = 0xA5


class Guarded:
    """Device memory between guard bytes."""

    def __init__(self, context: Context, name: str, nbytes: int, owner: ExitStack) -> None:
        self._acl, self._name, self._nbytes = context.acl, name, nbytes
        start = context.allocate(nbytes + 2 * _GUARD_BYTES + _ALIGNMENT, owner)
        self.address = round_up(start, _ALIGNMENT) + _GUARD_BYTES

    def poison(self) -> None:
        """Fill it and its guards with the guard byte."""
        nbytes = self._nbytes + 2 * _GUARD_BYTES
        self._acl.aclrtMemset(self.address - _GUARD_BYTES, nbytes, _GUARD, nbytes)

    def write(self, offset: int, data: Bits) -> None:
        target, nbytes = self.address + offset, data.nbytes
        self._acl.aclrtMemcpy(target, nbytes, data.ctypes.data, nbytes, abi.MEMCPY_HOST_TO_DEVICE)

    def read(self, offset: int, nbytes: int) -> NDArray[np.uint8]:
        data = np.empty(nbytes, np.uint8)
        self._acl.aclrtMemcpy(
            data.ctypes.data, nbytes, self.address + offset, nbytes, abi.MEMCPY_DEVICE_TO_HOST
        )
        return data

    def breaches(self) -> Iterator[str]:
        for start in (-_GUARD_BYTES, self._nbytes):
            if (changed := self.read(start, _GUARD_BYTES) != _GUARD).any():
                byte = start + int(changed.argmax())
                yield f"the guard at byte {byte} of {self._name}, which has {self._nbytes}, was overwritten"


class DeviceTensors:
    def __init__(self, context: Context, workload: Workload, binary: Binary, cache: Cache) -> None:
        self._context, self._workload, self._binary = context, workload, binary
        self._case = Case(workload)
        self._tensors = self._case.tensors
        self._memory = ExitStack()
        eviction_bytes = 2 * context.info.l2_bytes if cache == "cold" else 0
        needed = sum(tensor.nbytes for tensor in self._tensors.values())
        needed += workload.plan().tiling.workspace_bytes + eviction_bytes
        if needed > (free := context.memory()[0]):
            raise Refused(
                f"the workload is too large for npu:{context.info.index}: "
                f"it needs {needed} bytes of device memory, and {free} are free"
            )
        self._buffers = {
            name: Guarded(context, name, tensor.nbytes, self._memory)
            for name, tensor in self._tensors.items()
        }
        self._sets = [{name: buffer.address for name, buffer in self._buffers.items()}]
        self.eviction: int | None = None  # twice L2 of memory that no launch uses
        if cache == "cold":
            self.eviction = context.allocate(eviction_bytes, self._memory)
            self._sets += self._spare_sets(eviction_bytes, (free - needed) // 2)
        self._fill_inputs()

    def calls(self, tiling: Tiling, workspace: Guarded) -> list[Call]:
        """The launch on each set of buffers. The first is the one that `compare` looks at."""
        return [self._call(tiling, {**buffers, "workspace": workspace.address}) for buffers in self._sets]

    def reset(self, workspace: Guarded) -> None:
        workspace.poison()
        for name in self._case.outputs:
            self._fill(name)

    def compare(self, call: Call, workspace: Guarded) -> str | None:
        """Launch once, after `reset`. Returns what is wrong, if anything."""
        call()
        self._context.wait()
        problems = [text for name in self._case.outputs for text in self._differences(name)]
        problems += [
            breach for buffer in (*self._buffers.values(), workspace) for breach in buffer.breaches()
        ]
        if problems:
            self._fill_inputs()  # it may have written anywhere
        return "; ".join(problems) or None

    def close(self) -> None:
        self._memory.close()

    def _call(self, tiling: Tiling, buffers: Mapping[str, int]) -> Call:
        # An argument that is no tensor is never read, but it gets a valid address all the same.
        unread = dict.fromkeys(self._binary.entry.arguments, buffers[self._case.outputs[0]])
        return self._context.loader.prepare(self._binary, tiling, {**unread, **buffers}, self._context.stream)

    def _spare_sets(self, cover_bytes: int, room_bytes: int) -> list[dict[str, int]]:
        """Enough more buffers for a batch to write `cover_bytes`. No time depends on their contents."""
        offsets, set_bytes = {}, 0
        for name, tensor in self._tensors.items():
            offsets[name] = set_bytes
            set_bytes += round_up(tensor.nbytes, _ALIGNMENT)
        written = sum(tensor.written_elements * tensor.width for tensor in self._tensors.values())
        count = min(cover_bytes // written, room_bytes // set_bytes, MAX_LAUNCHES - 1)
        start = Guarded(self._context, "the spare sets", count * set_bytes, self._memory).address
        return [
            {name: start + n * set_bytes + offset for name, offset in offsets.items()} for n in range(count)
        ]

    def _fill_inputs(self) -> None:
        for name in self._tensors.keys() - {*self._case.outputs}:
            self._fill(name)

    def _fill(self, name: str) -> None:
        self._buffers[name].poison()
        for part in self._case.parts(name):
            self._buffers[name].write(part.start * self._tensors[name].width, self._case.before(name, part))

    def _differences(self, name: str) -> Iterator[str]:
        width = self._tensors[name].width
        for part in self._case.parts(name):
            got = self._buffers[name].read(part.start * width, (part.stop - part.start) * width)
            if difference := self._case.difference(name, got, part):
                yield difference.text
                return
