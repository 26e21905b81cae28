"""Strided views of a storage, and the request that copies one to another."""

from functools import cached_property
from math import prod
from typing import NamedTuple, Self

from pydantic import Field, model_validator

from tilewright.tiling.arithmetic import dense_strides, overlaps_itself
from tilewright.tiling.dtypes import WIDTH, Dtype, require_dtype
from tilewright.tiling.errors import Refused
from tilewright.tiling.op import Request
from tilewright.tiling.values import Integer, Integers, Value, require_tensor_size

DTYPES = tuple(name for name in WIDTH if name != "float8_e8m0fnu")


class View(Value):
    """Sizes, strides and the offset count elements."""

    size: Integers | None = Field(None, description="The other view's if left out")
    stride: Integers | None = Field(None, description="Dense if left out")
    offset: Integer = 0
    storage_shape: Integers | None = Field(None, description="Just large enough if left out")


class Axis(NamedTuple):
    size: int
    src: int
    dst: int


class Copy(NamedTuple):
    """A copy of elements of `width` bytes. It has one axis of size 1, or none of that size."""

    width: int
    axes: tuple[Axis, ...]
    src_offset: int
    dst_offset: int


class ViewCopy(Request):
    """`dst[i] = src[i]` for every index, bit for bit. The rest of dst's storage keeps its contents."""

    dtype: Dtype
    dst: View = View()
    src: View = View()

    @model_validator(mode="after")
    def _refuse_unsafe(self) -> Self:
        require_dtype(self.dtype, DTYPES, "view_copy")
        self.resolved  # noqa: B018 - resolving is what validates
        return self

    @cached_property
    def resolved(self) -> tuple[Copy, int, int]:
        """The copy, then the elements in the src and the dst storage."""
        size = _common_size(self.src.size, self.dst.size)
        dst_strides = _strides("dst", self.dst, size)
        src_strides = _strides("src", self.src, size)
        if 0 in size:
            raise Refused(f"empty view: size is {list(size)}, so there is nothing to launch")
        width = WIDTH[self.dtype]
        dst_storage = _storage("dst", self.dst, size, dst_strides, width)
        src_storage = _storage("src", self.src, size, src_strides, width)
        if overlaps_itself(size, dst_strides):
            raise Refused(
                f"dst overlaps itself: with size {list(size)}, each dst.stride of {list(dst_strides)} "
                "must step past all that the smaller strides reach"
            )
        axes = tuple(
            [Axis(*axis) for axis in zip(size, src_strides, dst_strides, strict=True) if axis[0] > 1]
        )
        return (
            Copy(width, axes or (Axis(1, 1, 1),), self.src.offset, self.dst.offset),
            src_storage,
            dst_storage,
        )

    @property
    def as_copy(self) -> Copy:
        return self.resolved[0]

    def geometry(self) -> tuple[int, ...]:
        copy = self.as_copy
        return (copy.width, *[value for axis in copy.axes for value in axis])

    def free_values(self) -> dict[str, int]:
        return {"src_offset": self.src.offset, "dst_offset": self.dst.offset}


def _common_size(src: tuple[int, ...] | None, dst: tuple[int, ...] | None) -> tuple[int, ...]:
    size = src if dst is None else dst
    if size is None:
        raise Refused("dst.size or src.size is required")
    if src is not None and src != size:
        raise Refused(f"sizes differ: src.size is {list(src)} but dst.size is {list(size)}")
    if size and min(size) < 0:
        raise Refused(f"negative size: size is {list(size)}")
    return size


def _strides(side: str, view: View, size: tuple[int, ...]) -> tuple[int, ...]:
    strides = view.stride
    if strides is None:
        return tuple(dense_strides(size))
    if len(strides) != len(size):
        raise Refused(f"{side}.stride is {list(strides)}: it needs one entry for each size of {list(size)}")
    if side == "dst" and any(s < 0 and n != 1 for n, s in zip(size, strides, strict=True)):
        raise Refused(f"negative stride: dst.stride is {list(strides)}, but only src may run backwards")
    return strides


def _storage(side: str, view: View, size: tuple[int, ...], strides: tuple[int, ...], width: int) -> int:
    if view.offset < 0:
        raise Refused(f"{side} offset negative: {side}.offset is {view.offset}")
    first = last = view.offset
    for extent, stride in zip(size, strides, strict=True):
        if stride < 0:
            first += (extent - 1) * stride
        else:
            last += (extent - 1) * stride
    if first < 0:
        raise Refused(
            f"{side} out of bounds: from {side}.offset {view.offset} a negative stride of "
            f"{list(strides)} reaches back to element {first}"
        )
    shape = view.storage_shape
    if shape and min(shape) < 0:
        raise Refused(f"negative size: {side}.storage_shape is {list(shape)}")
    elements = last + 1 if shape is None else prod(shape)
    if last >= elements:
        raise Refused(
            f"{side} out of bounds: from {side}.offset {view.offset} the view reaches element {last}, "
            f"but {side}.storage_shape holds {elements}"
        )
    require_tensor_size(f"{side}'s storage", elements * width)
    return elements
