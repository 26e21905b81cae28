"""Limit each element to a lower bound, an upper bound or both."""

from collections.abc import Iterator
from enum import IntEnum
from functools import cache, cached_property
from math import prod
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from tilewright.tiling.arithmetic import UB_BLOCK, deal, round_up
from tilewright.tiling.builtin import elementwise
from tilewright.tiling.builtin.grid import (
    MEMBERS,
    REGISTER_BYTES,
    Axis,
    Cutter,
    RowKnobs,
    axis_records,
    merged,
    steps_over,
)
from tilewright.tiling.dtypes import CODE, WIDTH, Dtype, require_dtype
from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import Tiling
from tilewright.tiling.op import Plan, Request
from tilewright.tiling.records import Records
from tilewright.tiling.scalars import Number, extremes, number_or, scalar_bits
from tilewright.tiling.socs import Arch, Platform
from tilewright.tiling.structs import Member
from tilewright.tiling.values import Integers, Positive

# The struct's `dtype` is a position in this list.
DTYPES = (
    *("float16", "float32", "int16", "int32", "bfloat16", "int8", "uint8", "int64"),
    *("uint16", "uint32", "uint64"),
)
DTYPES_BY_ARCH = {2201: DTYPES[:8], 3510: DTYPES}
WIDENED = ("bfloat16", "int8", "uint8")  # 2201 orders these as floats of twice the width

STRUCT = Records(
    "ClampTiling",
    Member("min_bits", "uint64_t"),
    Member("max_bits", "uint64_t"),
    *MEMBERS,
    Member("dtype", "uint16_t"),
    Member("min_kind", "uint8_t"),
    Member("max_kind", "uint8_t"),
    arrays=[axis_records("ClampAxis", "min", "max")],
)


class ClampKnobs(RowKnobs):
    tile: Positive | None = Field(None, description="Elements in a tile, or in each of its rows")


class Kind(IntEnum):
    NONE = 0
    SCALAR = 1
    TENSOR = 2


class Bound(NamedTuple):
    name: str
    kind: Kind
    bits: int  # unless it is a scalar, those of the value that limits nothing


BoundField = Annotated[Number | Literal["tensor"], number_or("tensor")] | None


class Clamp(Request):
    """`y = minimum(maximum(x, min), max)`. A NaN in any of the three gives NaN."""

    dtype: Dtype
    shape: Integers
    min: BoundField = Field(None, description='A scalar, or `"tensor"` for one of the same dtype')
    max: BoundField = Field(None, description="Likewise")
    min_shape: Integers | None = Field(None, description="Of a tensor that broadcasts; `shape` if left out")
    max_shape: Integers | None = Field(None, description="Likewise")

    @model_validator(mode="after")
    def _refuse_unsafe(self) -> Self:
        require_dtype(self.dtype, DTYPES, "clamp")
        elementwise.count_elements("shape", self.shape, WIDTH[self.dtype])
        if all(bound.kind == Kind.NONE for bound in self.bounds):
            raise Refused("min or max is required: with neither there is nothing to clamp to")
        for bound, sizes in zip(self.bounds, (self.min_shape, self.max_shape), strict=True):
            if sizes is not None and bound.kind != Kind.TENSOR:
                raise Refused(f'{bound.name}_shape is given, so {bound.name} must be "tensor"')
        self.axes  # noqa: B018 - merging is what validates
        return self

    @cached_property
    def bounds(self) -> tuple[Bound, Bound]:
        least, greatest = extremes(self.dtype)
        return self._bound("min", self.min, least), self._bound("max", self.max, greatest)

    def _bound(self, name: str, value: BoundField, loosest: Number) -> Bound:
        if value is None or value == "tensor":
            return Bound(name, Kind.TENSOR if value else Kind.NONE, scalar_bits(name, loosest, self.dtype))
        return Bound(name, Kind.SCALAR, scalar_bits(name, value, self.dtype))

    @property
    def kinds(self) -> tuple[Kind, Kind]:
        lower, upper = self.bounds
        return lower.kind, upper.kind

    @property
    def bound_shapes(self) -> dict[str, tuple[int, ...]]:
        shapes = {"min": self.min_shape, "max": self.max_shape}
        return {name: self.shape if sizes is None else sizes for name, sizes in shapes.items()}

    @property
    def input_shapes(self) -> dict[str, tuple[int, ...]]:
        tensors = {it.name: self.bound_shapes[it.name] for it in self.bounds if it.kind == Kind.TENSOR}
        return {"x": self.shape, **tensors}

    @cached_property
    def axes(self) -> tuple[Axis, ...]:
        """A bound that is no tensor steps as `x` does, which never keeps axes from merging."""
        if self.min_shape is self.max_shape is None:
            elements = prod(self.shape)
            return Axis(1, elements, (elements, elements)), Axis(elements, 1, (1, 1))
        steps = [steps_over(self.shape, f"{name}_shape", it) for name, it in self.bound_shapes.items()]
        axes = [axis for axis in zip(self.shape, *steps, strict=True) if axis[0] > 1] or [(1, 1, 1)]
        sizes, *steps_by_bound = zip(*axes, strict=True)
        return merged(sizes, steps_by_bound, Axis(1, 1, axes[-1][1:]))

    @property
    def broadcasts(self) -> bool:
        return self.axes[0].size > 1 or 0 in self.axes[-1].steps

    def geometry(self) -> tuple[int, ...]:
        flat = (CODE[self.dtype], prod(self.shape), *[bound.kind.value for bound in self.bounds])
        axes = self.axes if self.broadcasts else ()
        return (*flat, *[value for axis in axes for value in (axis.size, *axis.steps)])

    def free_values(self) -> dict[str, int]:
        return {bound.name: bound.bits for bound in self.bounds if bound.kind == Kind.SCALAR}


class UbTile(NamedTuple):
    dtype: str
    kinds: tuple[Kind, ...]
    arch: Arch
    rows: int
    columns: int

    @property
    def pitch(self) -> int:
        """In elements."""
        return round_up(self.columns, UB_BLOCK // WIDTH[self.dtype])

    @property
    def in_words(self) -> bool:
        """2201 has no 8-byte arithmetic, so it compares 4-byte words, in whole registers."""
        return self.arch == 2201 and self.dtype == "int64"

    @property
    def widened(self) -> bool:
        return self.arch == 2201 and self.dtype in WIDENED

    @property
    def nbytes(self) -> int:
        return round_up(self.rows * self.pitch * WIDTH[self.dtype], REGISTER_BYTES if self.in_words else 1)

    @property
    def set_bytes(self) -> int:
        return (2 + self.kinds.count(Kind.TENSOR)) * self.nbytes

    @property
    def work_bytes(self) -> int:
        if self.in_words:  # a spare tile, one of each scalar, and five masks with a bit for each word
            return (1 + self.kinds.count(Kind.SCALAR)) * self.nbytes + 5 * round_up(self.nbytes // 32)
        return 2 * self.nbytes * (1 + (Kind.TENSOR in self.kinds)) if self.widened else 0


def plan(request: Clamp, platform: Platform, knobs: ClampKnobs) -> Plan:
    require_dtype(request.dtype, DTYPES_BY_ARCH[platform.soc.arch], f"clamp on {platform.soc.name}")
    cutter = _cutter(request, platform)
    cores = cutter.cores(knobs)
    fitting = _fitting(request, cutter, elementwise.most_buffers(knobs))
    wanted = elementwise.default_tile(cutter.elements, cutter.width, cores, fitting)
    columns = knobs.tile or (None if request.broadcasts else wanted)
    grid = cutter.grid(knobs, columns, wanted, fitting, "tile")
    core_tasks = deal(grid.tasks, cores)

    tile = UbTile(request.dtype, request.kinds, platform.soc.arch, grid.rows, grid.columns)
    ub = grid.ub | ({"work": work} if (work := tile.work_bytes) else {})
    room = elementwise.ub_capacity(platform) - sum(ub.values())
    buffers = elementwise.choose_buffers(knobs, core_tasks, room // tile.set_bytes)
    ub = dict.fromkeys((*request.input_shapes, "y"), buffers * tile.nbytes) | ub
    elementwise.require_fit(sum(ub.values()), platform)

    lower, upper = request.bounds
    data = grid.pack(
        STRUCT, (lower.bits, upper.bits), core_tasks[0], buffers, DTYPES.index(request.dtype), *tile.kinds
    )
    rows = {"row_axis": grid.row_axis, "rows": grid.rows} if request.broadcasts else {}
    chosen = ClampKnobs(cores=len(core_tasks), buffers=buffers, tile=grid.columns, **rows)
    return Plan(Tiling(0, len(core_tasks), data), chosen, STRUCT, core_tasks, ub)


def _cutter(request: Clamp, platform: Platform) -> Cutter:
    return Cutter(request.axes, WIDTH[request.dtype], WIDTH[request.dtype], platform)


def _fitting(request: Clamp, cutter: Cutter, buffers: int) -> int:
    """How many elements, padding included, a tile can have."""
    elements, nbytes = _least_tile(request.dtype, request.kinds, cutter.platform.soc.arch, buffers)
    return max(cutter.room // nbytes * elements, UB_BLOCK // cutter.width)


@cache
def _least_tile(dtype: str, kinds: tuple[Kind, ...], arch: Arch, buffers: int) -> tuple[int, int]:
    """The elements and all the UB of the smallest tile that wastes none."""
    least = UbTile(dtype, kinds, arch, 1, 1)
    if least.in_words:  # then the masks fill whole blocks
        least = least._replace(columns=4 * REGISTER_BYTES // WIDTH[dtype])
    return least.pitch, buffers * least.set_bytes + least.work_bytes


def proposals(request: Clamp, platform: Platform) -> Iterator[ClampKnobs]:
    cutter = _cutter(request, platform)
    for cores, buffers, tile in elementwise.ring_proposals(cutter.elements, cutter.width, platform):
        if not request.broadcasts:
            yield ClampKnobs(cores=cores, buffers=buffers, tile=tile)
            continue
        for _, row_axis, rows, columns in cutter.grids(tile, _fitting(request, cutter, buffers)):
            yield ClampKnobs(cores=cores, buffers=buffers, row_axis=row_axis, rows=rows, tile=columns)
