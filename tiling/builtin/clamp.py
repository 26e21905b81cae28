"""Limit each element to a lower bound, an upper bound or both."""

from collections.abc import Iterator
from enum import IntEnum
from functools import cached_property
from math import prod
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from tilewright.tiling.arithmetic import round_up
from tilewright.tiling.builtin.elementwise import (
    FlatKnobs,
    count_elements,
    flat_proposals,
    split_flat,
)
from tilewright.tiling.dtypes import CODE, WIDTH, Dtype, require_dtype
from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import Tiling
from tilewright.tiling.op import Plan, Request
from tilewright.tiling.scalars import Number, extremes, number_or, scalar_bits
from tilewright.tiling.socs import Platform
from tilewright.tiling.structs import Member, Struct
from tilewright.tiling.values import Integers

# The struct's `dtype` is a position in this list.
DTYPES = (
    *("float16", "float32", "int16", "int32"),
    *("bfloat16", "int8", "uint8", "uint16", "uint32", "int64", "uint64"),
)
DTYPES_BY_ARCH = {2201: DTYPES[:4], 3510: DTYPES}

STRUCT = Struct(
    "ClampTiling",
    Member("elements", "uint64_t"),
    Member("core_tasks", "uint64_t"),
    Member("min_bits", "uint64_t"),
    Member("max_bits", "uint64_t"),
    Member("tile", "uint32_t"),
    Member("buffers", "uint8_t"),
    Member("dtype", "uint8_t"),
    Member("min_kind", "uint8_t"),
    Member("max_kind", "uint8_t"),
)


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
    min: BoundField = Field(None, description='A scalar, or `"tensor"` for one of the same shape and dtype')
    max: BoundField = Field(None, description="Likewise")

    @model_validator(mode="after")
    def _refuse_unsafe(self) -> Self:
        require_dtype(self.dtype, DTYPES, "clamp")
        count_elements("shape", self.shape, WIDTH[self.dtype])
        if all(bound.kind == Kind.NONE for bound in self.bounds):
            raise Refused("min or max is required: with neither there is nothing to clamp to")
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
    def tensor_names(self) -> tuple[str, ...]:
        return ("x", *[bound.name for bound in self.bounds if bound.kind == Kind.TENSOR], "y")

    def geometry(self) -> tuple[int, ...]:
        return (CODE[self.dtype], prod(self.shape), *[bound.kind.value for bound in self.bounds])

    def free_values(self) -> dict[str, int]:
        return {bound.name: bound.bits for bound in self.bounds if bound.kind == Kind.SCALAR}


def plan(request: Clamp, platform: Platform, knobs: FlatKnobs) -> Plan:
    require_dtype(request.dtype, DTYPES_BY_ARCH[platform.soc.arch], f"clamp on {platform.soc.name}")
    elements, width, names = prod(request.shape), WIDTH[request.dtype], request.tensor_names
    split = split_flat(elements, width, len(names), platform, knobs)
    lower, upper = request.bounds
    data = STRUCT.pack(
        {
            "elements": elements,
            "core_tasks": split.core_tasks[0],
            "min_bits": lower.bits,
            "max_bits": upper.bits,
            "tile": split.tile,
            "buffers": split.buffers,
            "dtype": DTYPES.index(request.dtype),
            "min_kind": lower.kind,
            "max_kind": upper.kind,
        }
    )
    ub = dict.fromkeys(names, split.buffers * round_up(split.tile * width))
    return Plan(Tiling(0, len(split.core_tasks), data), split.knobs, STRUCT, split.core_tasks, ub)


def proposals(request: Clamp, platform: Platform) -> Iterator[FlatKnobs]:
    return flat_proposals(prod(request.shape), WIDTH[request.dtype], platform)
