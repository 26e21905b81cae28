"""The request that fills a tensor where a mask says so, and how that mask lies over the tensor."""

from functools import cached_property
from itertools import zip_longest
from typing import Literal, NamedTuple, Self

from pydantic import Field, StrictBool, model_validator

from tilewright.tiling.builtin.elementwise import count_elements
from tilewright.tiling.dtypes import WIDTH, Dtype, require_dtype
from tilewright.tiling.errors import Refused
from tilewright.tiling.op import Request
from tilewright.tiling.scalars import Scalar, scalar_bits
from tilewright.tiling.values import Integers

DTYPES = tuple(name for name, width in WIDTH.items() if width > 1)
MASK_DTYPES = ("bool", "int8", "uint8", "int16", "uint16", "int32", "uint32")
MAX_AXES = 8


class Axis(NamedTuple):
    """Strides count elements."""

    size: int
    stride: int
    mask_stride: int  # 0 where the mask broadcasts


class MaskedFill(Request):
    """`y` is `x` with the scalar in the positions that the mask picks, bit for bit."""

    dtype: Dtype
    shape: Integers
    mask_dtype: Dtype = "bool"
    mask_shape: Integers | None = Field(
        None, description="`shape` if left out. Leading axes may broadcast, and the last may be longer"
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
        self.bits  # noqa: B018 - converting is what validates
        if len(self.axes) > MAX_AXES + 1:
            raise Refused(
                f"mask_shape {list(self.mask_sizes)} turns broadcasting on and off so often that "
                f"{len(self.axes) - 1} leading axes remain after merging: the limit is {MAX_AXES}"
            )
        return self

    @property
    def mask_sizes(self) -> tuple[int, ...]:
        return self.shape if self.mask_shape is None else self.mask_shape

    @cached_property
    def bits(self) -> int:
        return scalar_bits("scalar", self.scalar, self.dtype)

    @cached_property
    def axes(self) -> tuple[Axis, ...]:
        """As few as can be: at least one leading axis, then a row that is contiguous in all three tensors."""
        pairs = zip_longest(reversed(self.shape), reversed(self.mask_sizes), fillvalue=1)
        stride, mask_stride = next(pairs, (1, 1))
        if mask_stride < stride:
            raise self._mismatch(f"its last axis must be at least {stride}, as only leading axes broadcast")
        axes = [Axis(stride, 1, 1)]
        for size, mask_size in pairs:
            if mask_size not in (1, size):
                raise self._mismatch("each leading axis must be the same or 1")
            if size > 1:
                inner, step = axes[0], mask_stride if mask_size > 1 else 0
                if step == inner.size * inner.mask_stride:
                    axes[0] = Axis(inner.size * size, inner.stride, inner.mask_stride)
                else:
                    axes.insert(0, Axis(size, stride, step))
            stride, mask_stride = stride * size, mask_stride * mask_size
        return tuple(axes) if len(axes) > 1 else (Axis(1, stride, stride), *axes)

    def _mismatch(self, rule: str) -> Refused:
        return Refused(f"mask_shape is {list(self.mask_sizes)} but shape is {list(self.shape)}: {rule}")

    def geometry(self) -> tuple[int, ...]:
        kinds = (int(self.scalar_where == "mask_zero"), int(self.reuse_mask))
        sizes = [value for axis in self.axes for value in (axis.size, axis.mask_stride)]
        return (WIDTH[self.dtype], WIDTH[self.mask_dtype], *kinds, *sizes)

    def free_values(self) -> dict[str, int]:
        return {"scalar": self.bits}
