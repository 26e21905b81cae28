"""Run scheduled steps on data, and follow each byte from its load to its store.

Global memory is sparse: inputs repeat a table, and an output holds only the cells that are stored.
A cell is the largest unit, up to 8 bytes, in which a tensor is always moved.
"""

from collections.abc import Mapping, Sequence
from math import gcd
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilewright.kernels.arrays import unsigned
from tilewright.kernels.program import Program, Transfer, Vector, Wait
from tilewright.kernels.schedule import Event
from tilewright.kernels.semantics import Bits, Offsets
from tilewright.kernels.tables import read_table
from tilewright.tiling.arithmetic import UB_BLOCK

# What is known of a byte. A byte made of others knows the least that any of them does.
UNDEFINED, UNSAMPLED, KNOWN = 0, 1, 2


class Hazard(Exception):
    """The outcome would depend on timing."""


class Written:
    """The cells of one tensor that the steps store."""

    def __init__(self, name: str, cell_bytes: int, stores: Sequence[Offsets]) -> None:
        self.name, self.cell_bytes = name, cell_bytes
        cells = np.sort(np.concatenate([cells.ravel() for cells in stores]))
        self.cells = cells[np.append(True, cells[1:] != cells[:-1])]
        self.data = np.zeros(len(self.cells), unsigned(cell_bytes))
        self.state = np.full(len(self.cells), UNDEFINED, np.uint8)
        self._core = np.full(len(self.cells), -1, np.int32)
        self._waits = np.zeros(len(self.cells), np.int32)  # how often the core had waited at the store

    def store(self, cells: Offsets, data: Bits, state: NDArray[np.uint8], core: int, waits: int) -> None:
        slots = self.cells.searchsorted(cells)
        self._refuse_other_cores(slots, core, "writes")
        self.data[slots], self.state[slots], self._core[slots], self._waits[slots] = data, state, core, waits

    def load(self, cells: Offsets, core: int, waits: int, absent: int) -> tuple[Bits, NDArray[np.uint8]]:
        slots = np.minimum(self.cells.searchsorted(cells), len(self.cells) - 1)
        found = (self.cells[slots] == cells) & (self._core[slots] >= 0)
        self._refuse_other_cores(slots[found], core, "reads")
        if (early := found & (self._waits[slots] == waits)).any():
            raise Hazard(f"core {core} loads {self.byte(slots[early][0])} with no wait since it stored it")
        return self.data[slots], np.where(found, self.state[slots], absent).astype(np.uint8)

    def byte(self, slot: int) -> str:
        return f"byte {self.cells[slot] * self.cell_bytes} of {self.name}"

    def _refuse_other_cores(self, slots: Offsets, core: int, verb: str) -> None:
        owners = self._core[slots]
        if (foreign := (owners >= 0) & (owners != core)).any():
            raise Hazard(
                f"core {core} {verb} {self.byte(slots[foreign][0])}, which core {owners[foreign][0]} writes"
            )


class Machine:
    def __init__(
        self,
        program: Program,
        events: Sequence[Event],
        inputs: Mapping[str, NDArray[np.uint8]],
        widest_cell: int,
        sampled: bool,
    ) -> None:
        self._events, self._inputs = events, inputs
        self._absent = UNSAMPLED if sampled else UNDEFINED
        self._ub = {name: np.zeros(size, np.uint8) for name, size in program.ub.items()}
        self._ub_state = {name: np.zeros(size, np.uint8) for name, size in program.ub.items()}
        self._waits: dict[int, int] = {}
        transfers = [(event, event.step) for event in events if isinstance(event.step, Transfer)]
        self._cell_bytes: dict[str, int] = {}
        for step in {step for _, step in transfers}:
            space = step.memory.space
            self._cell_bytes[space] = gcd(self._cell_bytes.get(space, widest_cell), _granule(step))
        stores: dict[str, list[Offsets]] = {}
        for event, step in transfers:
            if step.store:
                stores.setdefault(step.memory.space, []).append(self._cells(event, step))
        self.written = {name: Written(name, self._cell_bytes[name], cells) for name, cells in stores.items()}

    def run(self) -> None:
        for event in self._events:
            if isinstance(event.step, Transfer):
                self._transfer(event, event.step)
            elif isinstance(event.step, Vector):
                self._vector(event, event.step)
            elif isinstance(event.step, Wait):
                self._waits[event.core] = self._waits.get(event.core, 0) + 1
            else:
                for state in self._ub_state.values():
                    state.fill(UNDEFINED)

    def _cells(self, event: Event, step: Transfer) -> Offsets:
        cell = self._cell_bytes[step.memory.space]
        shape, strides, _ = _in_cells(step, cell)
        cells = np.array(event.start(step.memory) // cell)
        for size, stride in zip(shape, strides, strict=True):
            cells = cells[..., None] + np.arange(size) * (stride // cell)
        return cells

    def _ub_views(
        self, space: str, start: int, shape: Sequence[int], strides: Sequence[int], width: int
    ) -> tuple[Bits, Bits]:
        """A box of UB, and its state. The state of an element repeats in each of its bytes."""
        data: Bits
        state: Bits
        data, state = (
            np.ndarray(shape, unsigned(width), buffers[space], start, _used(shape, strides))
            for buffers in (self._ub, self._ub_state)
        )
        return data, state

    def _transfer(self, event: Event, step: Transfer) -> None:
        space, waits = step.memory.space, self._waits.get(event.core, 0)
        cell, cells = self._cell_bytes[space], self._cells(event, step)
        shape, _, ub_strides = _in_cells(step, cell)
        data, state = self._ub_views(step.ub.space, event.start(step.ub), shape, ub_strides, cell)
        if step.store:
            self.written[space].store(cells, data, _least(state), event.core, waits)
            return
        if step.engine == "dma":
            self._spoil_padding(event, step)
        if space in self.written:
            data[...], known = self.written[space].load(cells, event.core, waits, self._absent)
            state[...] = _spread(known, cell)
        elif space in self._inputs:
            data[...] = read_table(self._inputs[space], cell, cells)
            state[...] = _spread(np.array(KNOWN), cell)
        else:
            state[...] = UNDEFINED

    def _spoil_padding(self, event: Event, step: Transfer) -> None:
        """A DMA load fills the rest of each burst's first and last UB block with anything."""
        shape, strides, length = step.shape[:-1], step.ub.strides[:-1], step.shape[-1] * step.width
        if len(shape) > step.call_axes and strides[-1] == length:  # packed bursts
            shape, strides, length = shape[:-1], strides[:-1], length * shape[-1]
        for place, padding in ((-step.lead, step.lead), (length, -(step.lead + length) % UB_BLOCK)):
            if padding:
                start = event.start(step.ub) + place
                self._ub_views(step.ub.space, start, (*shape, padding), (*strides, 1), 1)[1][...] = UNDEFINED

    def _vector(self, event: Event, step: Vector) -> None:
        (result, result_state), *inputs = (
            self._ub_views(ub.space, event.start(ub), step.shape, ub.strides, width)
            for ub, width in (step.output, *step.inputs)
        )
        known = np.full(step.shape, KNOWN, np.uint8)
        for _, state in inputs:
            known = np.minimum(known, _least(state))
        operands = [data.copy() for data, _ in inputs]
        result[...] = operands[0] if step.function is None else step.function(*operands)
        result_state[...] = _spread(known, step.output.width)


def _used(shape: Sequence[int], strides: Sequence[int]) -> tuple[int, ...]:
    """The stride of an axis of one element may be anything."""
    return tuple(stride if size > 1 else 0 for size, stride in zip(shape, strides, strict=True))


def _has_runs(step: Transfer) -> bool:
    return step.memory.strides[-1] == step.ub.strides[-1] == step.width


def _granule(step: Transfer) -> int:
    strides = _used(step.shape, step.memory.strides)
    if _has_runs(step):
        return gcd(step.shape[-1] * step.width, *strides[:-1], step.memory.offset, *step.memory.moves)
    return gcd(step.width, *strides, step.memory.offset, *step.memory.moves)


def _in_cells(step: Transfer, cell: int) -> tuple[tuple[int, ...], tuple[int, ...], tuple[int, ...]]:
    """A transfer's shape, global strides and UB strides when its elements are cells."""
    shape, memory, ub = step.shape, _used(step.shape, step.memory.strides), step.ub.strides
    if _has_runs(step):
        return (*shape[:-1], shape[-1] * step.width // cell), (*memory[:-1], cell), (*ub[:-1], cell)
    if step.width == cell:
        return shape, memory, ub
    return (*shape, step.width // cell), (*memory, cell), (*ub, cell)


def _spread(state: NDArray[Any], width: int) -> Bits:
    # NumPy 1 would make a float of a lone uint64 times a Python integer.
    spread: Bits = state.astype(unsigned(width)) * np.ones(width, np.uint8).view(unsigned(width))[0]
    return spread


def _least(state: Bits) -> NDArray[np.uint8]:
    """The state of each element, from those of its bytes."""
    if (state == _spread(np.array(KNOWN), state.itemsize)).all():
        return np.full(state.shape, KNOWN, np.uint8)
    least: NDArray[np.uint8] = np.ascontiguousarray(state)[..., None].view(np.uint8).min(axis=-1)
    return least
