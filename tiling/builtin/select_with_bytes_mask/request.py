"""The request that fills a tensor where a mask says so, and how that mask lies over the tensor."""

from functools import cached_property
from typing import Literal, Self

from pydantic import Field, StrictBool, model_validator

from tilewright.tiling.builtin.elementwise import count_elements
from tilewright.tiling.builtin.grid import Axis, merged, steps_over
from tilewright.tiling.dtypes import WIDTH, Dtype, require_dtype
from tilewright.tiling.errors import Refused
from tilewright.tiling.op import Request
from tilewright.tiling.scalars import Scalar, scalar_bits
from tilewright.tiling.values import Integers

MASK_DTYPES = ("bool", "int8", "uint8", "int16", "uint16", "int32", "uint32")
DTYPES = (*MASK_DTYPES, "int64", "uint64", "float16", "bfloat16", "float32", "float64")


class MaskedFill(Request):
    """`y` is `x` with the scalar in the positions that the mask picks, bit for bit."""

    dtype: Dtype
    shape: Integers
    mask_dtype: Dtype = "bool"
    mask_shape: Integers | None = Field(
        None, description="`shape` if left out. Any axis may broadcast, and the last may be longer"
    )
    scalar: Scalar
    scalar_where: Literal["mask_nonzero", "mask_zero"] = "mask_nonzero"
    reuse_mask: StrictBool = Field(False, description="Lets the kernel overwrite its own copy of the mask")

    @model_validator(mode="after")
    def _refuse_unsafe(self) -> Self:
        require_dtype(self.dtype, DTYPES, "select_with_bytes_mask")
        require_dtype(self.mask_dtype, MASK_DTYPES, "mask_dtype")
        count_elements("shape", self.shape, WIDTH[self.dtype])
        count_elements("mask_shape", self.mask_sizes, WIDTH[self.mask_dtype])
        self.bits, self.axes  # noqa: B018 - working them out is what validates
        return self

    @property
    def mask_sizes(self) -> tuple[int, ...]:
        return self.shape if self.mask_shape is None else self.mask_shape

    @cached_property
    def bits(self) -> int:
        return scalar_bits("scalar", self.scalar, self.dtype)

    @cached_property
    def axes(self) -> tuple[Axis, ...]:
        *leading, columns = self.shape or (1,)
        *mask_leading, mask_columns = self.mask_sizes or (1,)
        if 1 < mask_columns < columns:
            raise Refused(
                f"mask_shape is {list(self.mask_sizes)} but shape is {list(self.shape)}: "
                f"its last axis must be at least {columns}, or 1"
            )
        steps = [step * mask_columns for step in steps_over(leading, "mask_shape", mask_leading)]
        return merged(leading, [steps], Axis(columns, 1, (int(mask_columns >= columns),)))

    def geometry(self) -> tuple[int, ...]:
        kinds = (int(self.scalar_where == "mask_zero"), int(self.reuse_mask))
        sizes = [value for axis in self.axes for value in (axis.size, *axis.steps)]
        return (WIDTH[self.dtype], WIDTH[self.mask_dtype], *kinds, *sizes)

    def free_values(self) -> dict[str, int]:
        return {"scalar": self.bits}
