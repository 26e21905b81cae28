"""Core programs of kernels built on `RunTasks` of `common.h` and `Grid` of `elementwise.h`."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import product
from math import prod
from operator import mul
from typing import Any, NamedTuple

from tilewright.kernels.program import (
    Access,
    Instruction,
    Nest,
    Operand,
    Phase,
    ScalarWork,
    Step,
    Transfer,
    Vector,
)
from tilewright.kernels.semantics import Offsets
from tilewright.tiling.arithmetic import UB_BLOCK, ceil_div, dense_strides, round_up
from tilewright.tiling.builtin.elementwise import MAX_BUFFERS
from tilewright.tiling.builtin.grid import (
    MAX_SPREAD_ROW_BYTES,
    MAX_SPREAD_ROWS,
    REGISTER_BYTES,
    Axis,
    spread_bytes,
)
from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import Tiling
from tilewright.tiling.socs import MAX_BURSTS
from tilewright.tiling.structs import Struct

_START_BLOCKS, _AXIS_BLOCKS = 47, 9  # basic blocks of a core, and more for each leading axis
_SPREAD_BLOCKS, _DOUBLING_BLOCKS = 35, 5  # of `Spread`, and of each step of `Replicate`


class Tile(NamedTuple):
    """The first of a nest's equal tiles. Each field has an entry an axis, and counts elements."""

    shape: tuple[int, ...]
    start: tuple[int, ...]
    step: tuple[int, ...]  # to the next tile

    def in_tensor(self, name: str, strides: Sequence[int], width: int) -> Access:
        in_bytes = [stride * width for stride in strides]
        offset, moves = sum(map(mul, self.start, in_bytes)), tuple(map(mul, self.step, in_bytes))
        return Access(name, offset, tuple(in_bytes[-2:]), moves)


def operand_offsets(axes: Sequence[Axis], offsets: Offsets) -> list[Offsets]:
    """For each operand, the elements that lie over these of the dense tensor."""
    found = [0 * offsets for _ in axes[0].steps]
    for size, stride, steps in axes:
        index = offsets // stride % size
        found = [before + index * step for before, step in zip(found, steps, strict=True)]
    return found


def unpack(struct: Struct, tiling: Tiling) -> dict[str, Any]:
    if tiling.key:
        raise Refused(f"tiling_key is {tiling.key}: this kernel has only the key 0")
    fields = struct.unpack(tiling.data)
    require_within(fields, buffers=(1, MAX_BUFFERS))
    return fields


def require_within(fields: Mapping[str, Any], **ranges: tuple[int, int]) -> None:
    for name, (least, most) in ranges.items():
        if not least <= fields[name] <= most:
            raise Refused(f"{name} is {fields[name]}: the kernel needs it to be from {least} to {most}")


class Tiled(NamedTuple):
    """A tensor as tiles hold it."""

    name: str
    strides: tuple[int, ...]  # in elements, for each axis
    ub: Operand

    def move(self, tile: Tile, store: bool = False) -> Transfer:
        """No value is loaded twice."""
        rows, memory = self._distinct_rows(tile), tile.in_tensor(self.name, self.strides, self.ub.width)
        shape = (rows, tile.shape[-1]) if self.strides[-1] else (1, rows)
        return _move_rows(store, *shape, memory, self.ub)

    def broadcast(self, tile: Tile, rows: int) -> Iterator[Vector]:
        """Fills the tile from what was loaded. The kernel writes only `rows` rows of it."""
        loaded, (local, width) = self._distinct_rows(tile), self.ub
        pitch, spreads = local.strides[0], not self.strides[-1]
        instructions = [
            *(_spreading(loaded, pitch, width) if spreads else ()),
            *replicating(loaded * pitch, rows * pitch),
        ]
        if spreads or loaded < tile.shape[-2]:
            strides = ((width if spreads else pitch) * bool(self.strides[-2]), width * (not spreads))
            source = Operand(local._replace(strides=strides), width)
            yield Vector(tile.shape[-2:], (source,), self.ub, tuple(instructions))

    def _distinct_rows(self, tile: Tile) -> int:
        return tile.shape[-2] if self.strides[-2] else 1


class Grid:
    """The members that `tiling.builtin.grid` gives a struct."""

    def __init__(self, fields: Mapping[str, Any], *operands: str) -> None:
        self._fields = fields
        self._spreads = [name for bit, name in enumerate(operands) if fields["spreads"] >> bit & 1]
        most_rows = MAX_SPREAD_ROWS if self._spreads else MAX_BURSTS
        require_within(fields, spreads=(0, (1 << len(operands)) - 1), tile_rows=(1, most_rows))

    @property
    def ub_bytes(self) -> int:
        return spread_bytes(self._fields["tile_rows"]) if self._spreads else 0

    def dense(self, name: str, buffer: str, width: int, pitch: int) -> Tiled:
        return Tiled(name, (*self._outermost_first("stride", 0), 1), _in_ub(buffer, width, pitch))

    def operand(self, name: str, width: int, pitch: int) -> Tiled:
        if name in self._spreads and pitch * width > MAX_SPREAD_ROW_BYTES:
            raise Refused(
                f"a row of {name} has {pitch * width} bytes: at most {MAX_SPREAD_ROW_BYTES} are spread"
            )
        strides = (*self._outermost_first(f"{name}_step", 0), int(name not in self._spreads))
        return Tiled(name, strides, _in_ub(name, width, pitch))

    def phase(self, cores: int, steps: Callable[[Tile], Iterable[Step]]) -> Phase:
        """A task for each tile, in row-major order, of which each core takes `core_tasks`."""
        sizes, share = (
            (*self._outermost_first("size", 1), self._fields["columns"]),
            self._fields["core_tasks"],
        )
        tile = (*[1] * (len(sizes) - 2), self._fields["tile_rows"], self._fields["tile_columns"])
        if 0 in (*sizes, *tile):
            raise Refused(f"a tensor of {list(sizes)} in tiles of {list(tile)} has an empty axis")
        counts = list(map(ceil_div, sizes, tile))
        tasks, task_strides = prod(counts), tuple(dense_strides(counts))
        require_within(self._fields, core_tasks=(1, tasks))
        nests = []
        for parts in product(*map(full_and_tail, sizes, tile)):
            firsts, grid, shape = zip(*parts, strict=True)
            first = Tile(shape, tuple(map(mul, firsts, tile)), tile)
            nests.append(Nest(grid, sum(map(mul, firsts, task_strides)), task_strides, tuple(steps(first))))
        return Phase(tuple(nests), tuple(min(share, max(tasks - core * share, 0)) for core in range(cores)))

    def scalar_work(self, tiling: Tiling, operands: Iterable[Tiled], task: float) -> ScalarWork:
        """`task` is what a tile takes if nothing broadcasts."""
        doublings = (self._fields["tile_rows"] - 1).bit_length()
        for *_, row_stride, column_stride in (operand.strides for operand in operands):
            task += 0 if column_stride else _SPREAD_BLOCKS
            task += 0 if row_stride or not doublings else (1 + doublings) * _DOUBLING_BLOCKS
        start = _START_BLOCKS + _AXIS_BLOCKS * self._fields["rank"]
        return ScalarWork(start, task, struct=tiling.data)

    def _outermost_first(self, member: str, without_axes: int) -> list[int]:
        return self._fields[member][::-1] or [without_axes]


def full_and_tail(size: int, tile: int) -> list[tuple[int, int, int]]:
    """For each kind of tile along an axis: the first one's number, their count and their extent."""
    full, tail = divmod(size, tile)
    return [part for part in ((0, full, tile), (full, 1, tail)) if part[1] and part[2]]


def _move_rows(store: bool, rows: int, columns: int, memory: Access, ub: Operand) -> Transfer:
    """Rows that follow one another on both sides go as one burst."""
    local, width = ub
    if rows > 1 and not memory.strides[0] == local.strides[0] == columns * width:
        return Transfer("dma", store, (rows, columns), width, memory, local)
    run = (width,)
    return Transfer(
        "dma", store, (rows * columns,), width, memory._replace(strides=run), local._replace(strides=run)
    )


def _in_ub(buffer: str, width: int, pitch: int) -> Operand:
    return Operand(Access(buffer, 0, (pitch * width, width)), width)


def replicating(done: int, total: int) -> Iterator[Instruction]:
    """The calls of `Replicate`, which counts bytes."""
    if done < total:
        yield Instruction("unary", (total - done) // 2, 2, (ceil_div(total, done) - 1).bit_length())


def _spreading(rows: int, pitch: int, width: int) -> Iterator[Instruction]:
    """The calls of `Spread`."""
    words, blocks = 2 if width == 8 else 1, round_up(rows, 8) * UB_BLOCK
    if width == 1:
        yield Instruction("convert", rows + rows * UB_BLOCK, 2, 2)
    yield Instruction("move", blocks * (2 if width in (1, 8) else 1), 1, 2 if width == 1 else 1)
    registers, tail = divmod(pitch, REGISTER_BYTES)
    calls = min(rows, registers) + bool(tail)
    yield Instruction("move", words * rows * round_up(pitch, REGISTER_BYTES), 1, words * calls)
