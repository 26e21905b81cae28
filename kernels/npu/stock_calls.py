"""The PyTorch call that each built-in op stands for, under the op's name. Only the child imports this.

Where a workload could stand for several calls, it is the cheapest, so that a win holds against them all.
What a function does before it returns the call is not timed.
"""

from collections.abc import Mapping
from math import prod

import torch
from torch import Tensor
from torch.nn import functional

from tilewright.kernels.npu.stock import StockCall
from tilewright.tiling.arithmetic import dense_strides
from tilewright.tiling.builtin.circular_pad.request import CircularPad
from tilewright.tiling.builtin.clamp import Clamp, Kind
from tilewright.tiling.builtin.concat.request import Concat
from tilewright.tiling.builtin.pad.request import Pad
from tilewright.tiling.builtin.select_with_bytes_mask.request import MaskedFill
from tilewright.tiling.builtin.textract.request import TExtract
from tilewright.tiling.builtin.view_copy.request import View, ViewCopy

Tensors = Mapping[str, Tensor]


def view_copy(request: ViewCopy, tensors: Tensors) -> StockCall:
    size = request.dst.size or request.src.size or ()
    dst, _ = _forwards(tensors["dst"], request.dst, size)
    src, flipped = _forwards(tensors["src"], request.src, size)
    if not flipped:
        return lambda: [(dst, dst.copy_(src))]
    if 1 + sum((length - 1) * step for length, step in zip(size, dst.stride(), strict=True)) == prod(size):
        return lambda: [(dst, src.flip(flipped))]  # without gaps, dst may be the result of `flip` itself
    return lambda: [(dst, dst.copy_(src.flip(flipped)))]


def textract(request: TExtract, tensors: Tensors) -> StockCall:
    (top, left), (rows, columns) = request.offset, request.size
    left, columns = (request.nbytes(elements) // request.width for elements in (left, columns))
    src = tensors["src"].view(*request.src_shape[:-1], -1)[..., top : top + rows, left : left + columns]
    dst = tensors["dst"].view(*request.target_shape[:-1], -1)[..., :rows, :columns]
    return lambda: [(dst, dst.copy_(src))]


def circular_pad(request: CircularPad, tensors: Tensors) -> StockCall:
    x = _batched(tensors["x"], len(request.pad) // 2)
    return lambda: [(tensors["y"], functional.pad(x, request.pad, "circular"))]


def pad(request: Pad, tensors: Tensors) -> StockCall:
    x, y = tensors["x"], tensors["y"]
    if request.mode == "constant" or not request.pad:
        value = _scalar(request.value_bits, x.dtype).item()
        return lambda: [(y, torch.constant_pad_nd(x, request.pad, value))]
    x = _batched(x, len(request.pad) // 2)
    return lambda: [(y, functional.pad(x, request.pad, request.mode))]


def concat(request: Concat, tensors: Tensors) -> StockCall:
    inputs = [tensor for name, tensor in tensors.items() if name != "y"]
    return lambda: [(tensors["y"], torch.cat(inputs, request.axis))]


def select_with_bytes_mask(request: MaskedFill, tensors: Tensors) -> StockCall:
    """In place, which saves PyTorch a copy, and with the only kind of mask that it takes."""
    y, mask = tensors["y"].copy_(tensors["x"]), tensors["mask"]
    picked = mask.cpu().reshape(-1, 1).view(torch.uint8).ne(0).any(-1).view(mask.shape or (1,))
    picked = picked[..., : y.shape[-1] if y.ndim else 1] ^ (request.scalar_where == "mask_zero")
    picked = picked.reshape(picked.shape[max(picked.ndim - y.ndim, 0) :]).to(y.device)
    value = _scalar(request.bits, y.dtype).item()
    return lambda: [(y, y.masked_fill_(picked, value))]


def clamp(request: Clamp, tensors: Tensors) -> StockCall:
    x, y = tensors["x"], tensors["y"]
    scalars = {it.name: _scalar(it.bits, x.dtype) for it in request.bounds if it.kind == Kind.SCALAR}
    if given := {name: tensors[name] for name in ("min", "max") if name in tensors}:
        given |= {name: it.to(x.device) for name, it in scalars.items()}  # PyTorch takes no mixture
        return lambda: [(y, torch.clamp(x, given.get("min"), given.get("max")))]
    numbers = {name: it.item() for name, it in scalars.items()}
    return lambda: [(y, torch.clamp(x, numbers.get("min"), numbers.get("max")))]


def _forwards(storage: Tensor, view: View, size: tuple[int, ...]) -> tuple[Tensor, list[int]]:
    """PyTorch has no negative strides: this is the view with those axes turned round, and the axes."""
    strides = dense_strides(size) if view.stride is None else view.stride
    flipped = [axis for axis, step in enumerate(strides) if step < 0 and size[axis] > 1]
    offset = view.offset + sum((size[axis] - 1) * strides[axis] for axis in flipped)
    return storage.as_strided(size, [abs(step) for step in strides], offset), flipped


def _batched(x: Tensor, padded_axes: int) -> Tensor:
    """PyTorch wants one or two axes before the padded ones."""
    if x.ndim - padded_axes in (1, 2):
        return x
    return x.view(-1, *(1, *x.shape)[-padded_axes:])


def _scalar(bits: int, dtype: torch.dtype) -> Tensor:
    return torch.frombuffer(bytearray(bits.to_bytes(dtype.itemsize, "little")), dtype=dtype)[0]
