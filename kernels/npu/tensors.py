"""One workload's tensors on the device, and the comparison of a launch with NumPy."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack

import numpy as np
from numpy.typing import NDArray

from tilewright.kernels.emulator import random_tables, reader
from tilewright.kernels.machine import unsigned
from tilewright.kernels.npu import acl as abi
from tilewright.kernels.npu.calls import Binary, Call
from tilewright.kernels.npu.context import Context
from tilewright.kernels.semantics import Bits, semantics_of, tensors_of
from tilewright.tiling.arithmetic import round_up
from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import Tiling
from tilewright.tiling.results import Cache
from tilewright.tiling.workloads import Workload

MAX_LAUNCHES = 1000  # in a batch; a stream holds about 2048 tasks
_ALIGNMENT = 512  # as PyTorch allocates, and times depend on it
_GUARD_BYTES = 8 * _ALIGNMENT
_GUARD = 0xA5
_CHUNK = 1 << 20  # elements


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
        self._semantics, self._tensors = semantics_of(workload.op.name), tensors_of(workload)
        self._width = self._tensors[self._semantics.output].width
        self._read = reader(workload, random_tables(workload, seed=0))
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
        self._inside, self._wanted = self._reference()

    def calls(self, tiling: Tiling, workspace: Guarded) -> list[Call]:
        """The launch on each set of buffers. The first is the one that `compare` looks at."""
        return [self._call(tiling, {**buffers, "workspace": workspace.address}) for buffers in self._sets]

    def compare(self, call: Call, workspace: Guarded) -> str | None:
        """Launch once into a poisoned output. Returns what is wrong, if anything."""
        output = self._buffers[self._semantics.output]
        workspace.poison()
        output.poison()
        for part in _chunks(len(self._wanted)):
            # Every bit that the launch must write starts wrong.
            wanted = self._wanted[part]
            output.write(part.start * self._width, np.where(self._inside[part], ~wanted, wanted))
        call()
        self._context.wait()
        problems = [*self._differences(output)]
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
        unread = dict.fromkeys(self._binary.entry.arguments, buffers[self._semantics.output])
        return self._context.loader.prepare(self._binary, tiling, {**unread, **buffers}, self._context.stream)

    def _spare_sets(self, cover_bytes: int, room_bytes: int) -> list[dict[str, int]]:
        """Enough more buffers for a batch to write `cover_bytes`. No time depends on their contents."""
        offsets, set_bytes = {}, 0
        for name, tensor in self._tensors.items():
            offsets[name] = set_bytes
            set_bytes += round_up(tensor.nbytes, _ALIGNMENT)
        written = self._semantics.written_elements(self._workload.request) * self._width
        count = min(cover_bytes // written, room_bytes // set_bytes, MAX_LAUNCHES - 1)
        start = Guarded(self._context, "the spare sets", count * set_bytes, self._memory).address
        return [
            {name: start + n * set_bytes + offset for name, offset in offsets.items()} for n in range(count)
        ]

    def _fill_inputs(self) -> None:
        for name, tensor in self._tensors.items():
            if name != self._semantics.output:
                self._buffers[name].poison()
                for part in _chunks(tensor.elements):
                    data = self._read(name, np.arange(part.start, part.stop))
                    self._buffers[name].write(part.start * tensor.width, data)

    def _reference(self) -> tuple[NDArray[np.bool_], Bits]:
        """Which elements of the output are written, and all that it must hold afterwards."""
        output = self._semantics.output
        elements = self._tensors[output].elements
        inside, wanted = np.empty(elements, np.bool_), np.empty(elements, unsigned(self._width))
        for part in _chunks(elements):
            offsets = np.arange(part.start, part.stop)
            inside[part], values = self._semantics.reference(self._workload.request, self._read, offsets)
            wanted[part] = np.where(inside[part], values, self._read(output, offsets))
        return inside, wanted

    def _differences(self, output: Guarded) -> Iterator[str]:
        for part in _chunks(len(self._wanted)):
            inside, wanted = self._inside[part], self._wanted[part]
            got = output.read(part.start * self._width, wanted.nbytes).view(wanted.dtype)
            if np.array_equal(got, wanted):
                continue
            right = np.where(
                inside, self._semantics.equal(self._workload.request, got, wanted), got == wanted
            )
            if not right.all():
                first = int(right.argmin())
                what = "NumPy has" if inside[first] else "it is no part of the result, and was"
                yield (
                    f"element {part.start + first} of {self._semantics.output} is {got[first]:#x}, "
                    f"but {what} {wanted[first]:#x}"
                )
                return


def _chunks(elements: int) -> Iterator[slice]:
    return (slice(start, min(start + _CHUNK, elements)) for start in range(0, elements, _CHUNK))
