"""Workloads from NumPy arrays and torch tensors. Only their layout is read, never their data."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

from tilewright.tiling.arithmetic import dense_strides
from tilewright.tiling.dtypes import WIDTH, dtype_name
from tilewright.tiling.errors import Refused

Array = Any  # a NumPy array or a torch tensor; to name either type would import its package
Fields = dict[str, Any]  # a workload, as JSON has it
Number = int | float


class Layout(NamedTuple):
    """Strides and the offset count elements, the offset from the start of the storage."""

    dtype: str
    size: tuple[int, ...]
    stride: tuple[int, ...]
    offset: int
    storage: int

    @property
    def contiguous(self) -> bool:
        axes = zip(self.size, self.stride, dense_strides(self.size), strict=True)
        return 0 in self.size or all(size == 1 or stride == dense for size, stride, dense in axes)

    @property
    def has_gaps(self) -> bool:
        """Whether no order of its axes is contiguous."""
        axes = sorted(zip(self.stride, self.size, strict=True), reverse=True)
        return not self._replace(size=tuple(n for _, n in axes), stride=tuple(s for s, _ in axes)).contiguous

    def split(self, factors: Sequence[Sequence[int]]) -> Self:
        """Each axis as several, whose sizes multiply to its own."""
        axes = zip(factors, self.stride, strict=True)
        stride = tuple(step for sizes, last in axes for step in dense_strides(sizes, last))
        return self._replace(size=tuple(size for sizes in factors for size in sizes), stride=stride)

    def made_contiguous(self) -> Self:
        return self._replace(stride=tuple(dense_strides(self.size)), offset=0, storage=math.prod(self.size))

    def unbroadcast(self) -> Self:
        """What `expand` or `broadcast_to` was given."""
        sizes = zip(self.size, self.stride, strict=True)
        return self._replace(size=tuple(size if stride else min(size, 1) for size, stride in sizes))

    def broadcast(self, size: tuple[int, ...]) -> Self:
        added = len(size) - len(self.size)
        axes = list(zip((1,) * added + self.size, (0,) * added + self.stride, size, strict=False))
        if added < 0 or any(have not in (1, want) for have, _, want in axes):
            raise Refused(f"the size {list(self.size)} does not broadcast to {list(size)}")
        return self._replace(size=size, stride=tuple(step * (have == want) for have, step, want in axes))

    def as_view(self) -> Fields:
        size, stride = list(self.size), list(self.stride)
        return {"storage_shape": [self.storage], "size": size, "stride": stride, "offset": self.offset}


def view_copy(dst: Array, src: Array) -> Fields:
    """`dst.copy_(src)`, or `dst[...] = src`. A launch takes the start of each storage."""
    to, source = layout_of(dst), layout_of(src)
    require_one_dtype(to, source)
    views = {"dst": to.as_view(), "src": source.broadcast(to.size).as_view()}
    backwards = any(step < 0 and size > 1 for size, step in zip(source.size, source.stride, strict=True))
    kernel = {"kernel": "tilewright"} if backwards else {}  # the vendor's takes no negative stride
    return {"op": "view_copy", **kernel, "dtype": to.dtype, **views}


def circular_pad(x: Array, pad: Sequence[int]) -> Fields:
    """`torch.nn.functional.pad(x, pad, mode="circular")`."""
    layout = _contiguous("x", x)
    return {"op": "circular_pad", "dtype": layout.dtype, "shape": list(layout.size), "pad": plain(pad)}


def pad(x: Array, pad: Sequence[int], mode: str = "constant", value: Number | None = None) -> Fields:
    """`torch.nn.functional.pad(x, pad, mode, value)`."""
    if mode == "circular" and not value:
        return circular_pad(x, pad)
    constant = {"value": plain(0 if value is None else value)} if mode == "constant" or value else {}
    return {**circular_pad(x, pad), "op": "pad", "mode": mode, **constant}


def concat(arrays: Sequence[Array], axis: int = 0) -> Fields:
    """`torch.cat(arrays, axis)`, or `numpy.concatenate`."""
    layouts = [_contiguous(f"input {number}", array) for number, array in enumerate(arrays)]
    if not layouts:
        raise Refused("there is no array to join")
    for layout in layouts:
        require_one_dtype(layouts[0], layout)
    shapes = [list(layout.size) for layout in layouts]
    return {"op": "concat", "dtype": layouts[0].dtype, "shapes": shapes, "axis": plain(axis)}


def masked_fill(x: Array, mask: Array, value: Number) -> Fields:
    """`x.masked_fill(mask, value)`."""
    layout = _contiguous("x", x)
    mask = _operand("mask", mask, layout)
    return {
        "op": "select_with_bytes_mask",
        "dtype": layout.dtype,
        "shape": list(layout.size or [1]),
        "mask_dtype": mask.dtype,
        "mask_shape": list(mask.size or [1]),
        "scalar": plain(value),
    }


def clamp(x: Array, min: Array | Number | None = None, max: Array | Number | None = None) -> Fields:
    """`x.clamp(min, max)`. A bound is a number, or an array of the dtype of `x` that broadcasts to it."""
    layout = _contiguous("x", x)
    bounds = _bound("min", min, layout) | _bound("max", max, layout)
    return {"op": "clamp", "dtype": layout.dtype, "shape": list(layout.size or [1]), **bounds}


def textract(dst: Array, src: Array, offset: Sequence[int], size: Sequence[int] | None = None) -> Fields:
    """Copy the window of `src` at `offset` to the top left of `dst`. Without `size`, it fills `dst`."""
    to, source = _contiguous("dst", dst), _contiguous("src", src)
    require_one_dtype(to, source)
    return {
        "op": "textract",
        "dtype": to.dtype,
        "layout": "ND",
        "src_shape": list(source.size),
        "dst_shape": list(to.size),
        "offset": plain(offset),
        "size": plain(to.size[-2:] if size is None else size),
    }


def plain(value: Any) -> Any:
    """As JSON has it, from the dtypes, sizes and scalars of NumPy and torch too."""
    if isinstance(value, Mapping):
        return {name: _spelled(v) if str(name).endswith("dtype") else plain(v) for name, v in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if hasattr(value, "tolist"):
        if value.ndim > 1:
            raise Refused(
                "a field holds an array: `view_copy`, `clamp` and their like make workloads of those"
            )
        return plain(value.tolist())
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    raise Refused(f"a field holds a {type(value).__name__}, which JSON cannot")


def layout_of(array: Array) -> Layout:
    if isinstance(array, Layout):
        return array
    if not hasattr(array, "untyped_storage") and not hasattr(array, "strides"):
        raise Refused(f"a NumPy array or a torch tensor is needed, not {type(array).__name__}")
    dtype = dtype_name(str(array.dtype))
    if dtype not in WIDTH:
        raise Refused(f"an array of {dtype} is not packed as the NPU packs it: give the request's fields")
    return _of_tensor(array, dtype) if hasattr(array, "untyped_storage") else _of_ndarray(array, dtype)


def _of_tensor(tensor: Array, dtype: str) -> Layout:
    if str(tensor.layout) != "torch.strided" or tensor.is_nested:
        raise Refused("a sparse or nested tensor has no strides")
    storage = tensor.untyped_storage().nbytes() // tensor.element_size()
    return Layout(dtype, tuple(tensor.shape), tensor.stride(), tensor.storage_offset(), storage)


def _of_ndarray(array: Array, dtype: str) -> Layout:
    import numpy as np

    owner = link = array
    while (link := getattr(link, "base", None)) is not None:  # `as_strided` puts a non-array between them
        owner = link if isinstance(link, np.ndarray) else owner
    reaches = [(size - 1) * stride for size, stride in zip(owner.shape, owner.strides, strict=True)]
    start = owner.ctypes.data + sum(reach for reach in reaches if reach < 0)
    end = start + (sum(map(abs, reaches)) + owner.itemsize if owner.size else 0)
    width, offset = array.itemsize, array.ctypes.data - start
    if any(nbytes % width for nbytes in (offset, *array.strides)):
        raise Refused(f"the array's offset {offset} and strides {array.strides} must be multiples of {width}")
    stride = tuple(nbytes // width for nbytes in array.strides)
    return Layout(dtype, array.shape, stride, offset // width, (end - start) // width)


def _spelled(dtype: Any) -> str:
    """`numpy.float16` is a class, which prints as one."""
    return dtype.__name__ if isinstance(dtype, type) else str(dtype)


def _contiguous(name: str, array: Array) -> Layout:
    layout = layout_of(array)
    if not layout.contiguous:
        raise Refused(f"{name} has the strides {list(layout.stride)}, but this op takes contiguous tensors")
    return layout


def require_one_dtype(first: Layout, second: Layout) -> None:
    if first.dtype != second.dtype:
        raise Refused(f"a cast from {second.dtype} to {first.dtype}: no op converts")


def _operand(name: str, array: Array, x: Layout) -> Layout:
    """With the rank of `x`, and a size of 1 wherever it broadcasts."""
    return _contiguous(name, layout_of(array).broadcast(x.size).unbroadcast())


def _bound(name: str, bound: Array | Number | None, x: Layout) -> Fields:
    if not isinstance(bound, Layout) and not getattr(bound, "ndim", 0):
        return {name: plain(bound)}
    layout = _operand(name, bound, x)
    require_one_dtype(x, layout)
    broadcast = {} if layout.size == x.size else {f"{name}_shape": list(layout.size)}
    return {name: "tensor", **broadcast}
