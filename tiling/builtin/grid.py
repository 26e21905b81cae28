"""Tiles of a dense tensor whose other operands broadcast over it. A tile is some columns of some rows."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from pydantic import Field

from tilewright.tiling.arithmetic import UB_BLOCK, ceil_div, dense_strides, round_up
from tilewright.tiling.builtin import elementwise
from tilewright.tiling.errors import Refused
from tilewright.tiling.records import Array, Records
from tilewright.tiling.socs import MAX_BURSTS, Platform
from tilewright.tiling.structs import Member, Struct
from tilewright.tiling.values import Natural, Positive

MAX_AXES = 8  # before the row
REGISTER_BYTES = 256
SHORT_ROW_BYTES = 256  # a shorter burst takes about as long
# An operand with one value for a whole row is spread along it by calls of at most 255 repeats.
MAX_SPREAD_ROWS, MAX_SPREAD_ROW_BYTES = 248, 255 * REGISTER_BYTES
_SPREAD_BYTES = 3 * UB_BLOCK  # of working room for each row
_MAX_PITCH_2201 = 1 << 32
_SHARING_ROWS, _SHARING_ROW_BYTES = 8, 4096  # of a tile whose rows all use one row of an operand

MEMBERS = (
    Member("columns", "uint64_t"),
    Member("core_tasks", "uint64_t"),
    Member("tile_rows", "uint32_t"),
    Member("tile_columns", "uint32_t"),
    Member("rank", "uint16_t"),
    Member("spreads", "uint8_t"),  # a bit for each operand that has one value for a whole row
    Member("buffers", "uint8_t"),
)


def axis_records(name: str, *operands: str) -> Array:
    """One for each leading axis of more than one element: that of a tile's rows, then the others outwards."""
    members = ("size", "stride", *[f"{operand}_step" for operand in operands])
    return Array("rank", Struct(name, *[Member(member, "uint64_t") for member in members]), MAX_AXES)


class Axis(NamedTuple):
    """Strides count elements."""

    size: int
    stride: int
    steps: tuple[int, ...]  # the stride of each operand, or 0 where it broadcasts


class RowKnobs(elementwise.RingKnobs):
    row_axis: Natural | None = Field(
        None, description="The leading axis, after merging, that a tile's rows lie along"
    )
    rows: Positive | None = Field(None, description="Rows in a tile")


class Grid(NamedTuple):
    axes: tuple[Axis, ...]
    row_axis: int
    rows: int
    columns: int

    @property
    def along(self) -> Axis:
        return self.axes[self.row_axis]

    @property
    def tasks(self) -> int:
        outermost, along, row = self.axes[0], self.along, self.axes[-1]
        planes = outermost.size * outermost.stride // (along.size * row.size)
        return planes * ceil_div(along.size, self.rows) * ceil_div(row.size, self.columns)

    @property
    def ub(self) -> dict[str, int]:
        return {"spread": spread_bytes(self.rows)} if _spreads(self.axes) else {}

    def pack(self, struct: Records, before: Sequence[int], share: int, buffers: int, *after: int) -> bytes:
        """`MEMBERS` lie between the struct's own. All values fit once the buffers do."""
        *leading, row = self.axes
        along = leading.pop(self.row_axis)
        records = [(size, stride, *steps) for size, stride, steps in (along, *reversed(leading)) if size > 1]
        spreads = sum([1 << operand for operand, step in enumerate(row.steps) if not step])
        own = (row.size, share, self.rows, self.columns, len(records), spreads, buffers)
        return struct.pack_rows((*before, *own, *after), records)


def spread_bytes(rows: int) -> int:
    return _SPREAD_BYTES * round_up(rows, 8)


def steps_over(shape: Sequence[int], field: str, sizes: Sequence[int]) -> list[int]:
    """For each axis of `shape`, the stride of a dense operand that broadcasts to it."""
    rank = max(len(shape), len(sizes))
    wanted, given = ([1] * (rank - len(it)) + list(it) for it in (shape, sizes))
    if any(size not in (1, full) for size, full in zip(given, wanted, strict=True)):
        raise Refused(f"{field} does not broadcast to shape: each axis must be the same or 1")
    steps = [stride * (size > 1) for size, stride in zip(given, dense_strides(given), strict=True)]
    return steps[rank - len(shape) :]


def merged(sizes: Sequence[int], steps: Sequence[Sequence[int]], row: Axis) -> tuple[Axis, ...]:
    """As few axes as can be, given the leading ones and each operand's steps. One stays before the row."""
    axes = [row]
    for size, *own in reversed(list(zip(sizes, *steps, strict=True))):
        inner = axes[0]
        if own == [inner.size * step for step in inner.steps]:
            axes[0] = Axis(inner.size * size, inner.stride, inner.steps)
        elif size > 1:
            axes.insert(0, Axis(size, inner.size * inner.stride, tuple(own)))
    if len(axes) > MAX_AXES + 1:
        raise Refused(
            f"broadcasting turns on and off so often that {len(axes) - 1} leading axes remain after merging: "
            f"the limit is {MAX_AXES}"
        )
    if len(axes) == 1:
        size, _, own_steps = axes[0]
        axes.insert(0, Axis(1, size, tuple([size * step for step in own_steps])))
    return tuple(axes)


def _spreads(axes: Sequence[Axis]) -> bool:
    return 0 in axes[-1].steps


class Cutter(NamedTuple):
    """Cuts the tensor of one request into tiles."""

    axes: tuple[Axis, ...]
    width: int
    operand_width: int
    platform: Platform

    @property
    def elements(self) -> int:
        return self.axes[0].size * self.axes[0].stride

    @property
    def room(self) -> int:
        """The UB that is left beside what spreading takes by default."""
        spread = spread_bytes(self._usual_spread_rows) if _spreads(self.axes) else 0
        return elementwise.ub_capacity(self.platform) - spread

    def cores(self, knobs: RowKnobs) -> int:
        effort = self.elements // self.axes[-1].size * max(self.axes[-1].size * self.width, SHORT_ROW_BYTES)
        return elementwise.choose_cores(knobs, effort, self.platform)

    def grid(self, knobs: RowKnobs, columns: int | None, wanted: int, fitting: int, knob: str) -> Grid:
        """With tiles of about `wanted` elements, and no more than `fitting` with their padding.

        `knob` is the name under which `columns` was given.
        """
        row, spreads = self.axes[-1], _spreads(self.axes)
        row_axis, row_axes = knobs.row_axis, self._row_axes
        if row_axis is None:
            # The innermost axis keeps a tile contiguous, unless it is too short to make one worth a transfer.
            row_axis = row_axes[-1] if 4 * self.axes[-2].size * row.size >= wanted else self._longest
        if row_axis not in row_axes:
            raise Refused(f"knobs.row_axis is {row_axis}: here it must be one of {row_axes}")
        along = self.axes[row_axis]
        most_rows = self._most_rows(along)
        most_columns = min(row.size, MAX_SPREAD_ROW_BYTES // self.operand_width) if spreads else row.size

        if columns is None:
            widest = min(wanted, most_columns)
            if knobs.rows:
                widest = min(widest, max(fitting // knobs.rows // UB_BLOCK, 1) * UB_BLOCK)
            elif (0, 1) in zip(along.steps, row.steps, strict=True):
                sharing = max(wanted // min(most_rows, _SHARING_ROWS), _SHARING_ROW_BYTES // self.width)
                widest = min(widest, sharing)
            columns = min(elementwise.even_tile(row.size, widest, self.width), most_columns)
        _require_at_most(knob, columns, most_columns)

        tallest = min(most_rows, ceil_div(wanted, columns), fitting // round_up(columns))
        tallest = max(min(tallest, self._usual_spread_rows) if spreads else tallest, 1)
        rows = knobs.rows or ceil_div(along.size, ceil_div(along.size, tallest))
        _require_at_most("rows", rows, most_rows)
        return Grid(self.axes, row_axis, rows, columns)

    def grids(self, wanted: int, fitting: int) -> Iterator[Grid]:
        """Those worth trying for tiles of one size."""
        wanted, length = min(wanted, fitting), self.axes[-1].size
        for row_axis in {self._row_axes[-1], self._longest}:
            for columns in (None, length) if length <= wanted else (None,):
                with suppress(Refused):
                    yield self.grid(RowKnobs(row_axis=row_axis), columns, wanted, fitting, "columns")

    @property
    def _row_axes(self) -> list[int]:
        """The values that a tile spreads must be neighbours, as they always are along the innermost axis."""
        *leading, row = self.axes
        if 0 not in row.steps:
            return list(range(len(leading)))
        return [
            index
            for index, axis in enumerate(leading)
            if all(step <= 1 or column_step for step, column_step in zip(axis.steps, row.steps, strict=True))
        ]

    @property
    def _longest(self) -> int:
        return max(self._row_axes, key=self.axes.__getitem__)

    @property
    def _usual_spread_rows(self) -> int:
        eighth = elementwise.ub_capacity(self.platform) // 8
        return min(max(eighth // spread_bytes(8), 1) * 8, MAX_SPREAD_ROWS)

    def _most_rows(self, along: Axis) -> int:
        pitch = max(along.stride * self.width, max(along.steps) * self.operand_width)
        if self.platform.soc.arch == 2201 and pitch >= _MAX_PITCH_2201:
            return 1
        return min(along.size, MAX_SPREAD_ROWS if _spreads(self.axes) else MAX_BURSTS)


def _require_at_most(knob: str, value: int, most: int) -> None:
    if value > most:
        raise Refused(f"knobs.{knob} is {value}: here it must be from 1 to {most}")
