"""From a call of PyTorch to the launches of our kernels that compute it."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import torch
from pydantic import ValidationError
from torch import Tensor
from torch.utils._pytree import tree_leaves

from tilewright.client import arrays
from tilewright.client.arrays import Fields, Layout, Number, layout_of
from tilewright.tiling.builtin.concat.request import input_name
from tilewright.tiling.errors import Refused, explain
from tilewright.tiling.registry import find_op

Operator = Any  # an overload, such as `torch.ops.aten.cat.default`
Arguments = Mapping[str, Any]  # by their names in the operator's schema
Allocate = Callable[[Sequence[int], torch.dtype], Tensor]
_MOST_ROLLED_AXES = 4  # each doubles the launches


class Call(NamedTuple):
    """One launch. A `view_copy` takes the start of each tensor's storage, and other ops its first element."""

    workload: Fields
    tensors: dict[str, Tensor]  # by their names among the kernel's arguments


def name_of(operator: Operator) -> str:
    """The same for each overload, and for the form that works in place."""
    name: str = operator._schema.name.removeprefix("aten::")
    return name if name.endswith("__") else name.removesuffix("_")


def named(operator: Operator, args: Sequence[Any], kwargs: Arguments) -> Arguments:
    """With the defaults of those that are left out."""
    schema = operator._schema.arguments
    defaults = {argument.name: argument.default_value for argument in schema}
    return {**defaults, **dict(zip(defaults, args, strict=False)), **kwargs}


def can_lower(operator: Operator) -> bool:
    return name_of(operator) in _LOWERINGS or torch.Tag.view_copy in operator.tags


def lower(
    operator: Operator, given: Arguments, result: Tensor, allocate: Allocate | None = None
) -> list[Call]:
    """The launches, in order, that fill `result` as the operator would. Raises `Refused`.

    `result` has the layout that PyTorch gives it; in place, it is the operator's own tensor. `allocate` makes
    the dense tensors that strided ones pass through, by default on the device of `result`.
    It reads no data, but for a scalar that comes as a tensor of no axes. Like PyTorch's own kernels,
    the launches take it that no input shares memory with `result` in part.
    """
    if not can_lower(operator) or not isinstance(result, Tensor):
        raise Refused("no op expresses it")
    for tensor in tree_leaves((dict(given), result)):
        if isinstance(tensor, Tensor):
            if tensor.ndim:
                layout_of(tensor)  # refuses one without strides, and a dtype that no op takes
            if tensor.ndim and tensor.device != result.device:
                raise Refused("a transfer between devices")
            if tensor.is_neg() or tensor.is_conj():
                raise Refused("a negated or conjugated view")
    lowering = _Lowering(given, result, allocate or (lambda size, dtype: result.new_empty(size, dtype=dtype)))
    _LOWERINGS.get(name_of(operator), partial(_Lowering.copy_of_view, operator=operator))(lowering)
    return lowering.calls


def validated(workload: Fields) -> Fields:
    fields = {name: value for name, value in workload.items() if name not in ("op", "kernel")}
    try:
        find_op(workload["op"]).request(**fields)
    except ValidationError as error:
        raise explain(error) from None
    return workload


class _Lowering:
    def __init__(self, given: Arguments, result: Tensor, allocate: Allocate) -> None:
        self.given, self.result, self.allocate = given, result, allocate
        self.calls: list[Call] = []

    # What `view_copy` does alone.

    def copy(self) -> None:
        src = self.given.get("src", self.given["self"])
        if not isinstance(src, Tensor) or src.device != self.result.device:
            raise Refused("a transfer between devices")
        self._copy(self.result, src)

    def copy_of_view(self, operator: Operator) -> None:
        """Such as `narrow_copy`."""
        try:
            viewer = getattr(torch.ops.aten, name_of(operator).removesuffix("_copy"))
            view = viewer(**{name: value for name, value in self.given.items() if name != "out"})
        except (AttributeError, RuntimeError):
            raise Refused("no view holds its elements") from None
        self._copy(self.result, view)

    def flip(self) -> None:
        x = layout_of(self.given["self"])
        flipped = {axis % len(x.size) for axis in self.given["dims"] if x.size}
        offset = x.offset + sum((x.size[axis] - 1) * x.stride[axis] for axis in flipped)
        stride = tuple(-step if axis in flipped else step for axis, step in enumerate(x.stride))
        self._copy(self.result, self.given["self"], src=x._replace(stride=stride, offset=offset))

    def roll(self) -> None:
        x, y, dims = self.given["self"], self.result, self.given["dims"]
        if flat := not dims:
            x, y, dims = self._dense(x).view(-1), self._output().view(-1), [0]
        shifts = [0] * x.ndim
        for axis, shift in zip(dims, self.given["shifts"], strict=True):
            shifts[axis] = (shifts[axis] + shift) % (x.shape[axis] or 1)
        if sum(map(bool, shifts)) > _MOST_ROLLED_AXES:
            raise Refused(f"more than {_MOST_ROLLED_AXES} axes roll")
        # Along each axis, the parts as (start in y, start in x, length).
        parts = [
            [(shift, 0, size - shift), *([(0, size - shift, shift)] if shift else [])]
            for size, shift in zip(x.shape, shifts, strict=True)
        ]
        for box in product(*parts):
            dst, src = y, x
            for axis, (to, start, length) in enumerate(box):
                dst, src = dst.narrow(axis, to, length), src.narrow(axis, start, length)
            self._copy(dst, src)
        if flat:
            self._finish(y.view(self.result.shape))

    def repeat(self) -> None:
        repeats = self.given["repeats"]
        x, y = layout_of(self.given["self"]), layout_of(self.result)
        x = x.broadcast((1,) * (len(repeats) - len(x.size)) + x.size)
        y = y.split(list(zip(repeats, x.size, strict=True)))
        self._copy(self.result, self.given["self"], y, x.split([(1, size) for size in x.size]))

    def pixel_shuffle(self) -> None:
        x = self.given["self"]
        deep, wide = _pixels(layout_of(x), layout_of(self.result), self.given["upscale_factor"])
        self._copy(self.result, x, wide, deep)

    def pixel_unshuffle(self) -> None:
        x = self.given["self"]
        deep, wide = _pixels(layout_of(self.result), layout_of(x), self.given["downscale_factor"])
        self._copy(self.result, x, deep, wide)

    # The other ops, which take dense tensors.

    def cat(self, stacks: bool = False) -> None:
        axis, order = self.given["dim"] % max(self.result.ndim, 1), self._memory_order()
        inputs = [x.unsqueeze(axis) if stacks else x for x in self.given["tensors"] if x.numel()]
        if not inputs:
            raise Refused("empty output")
        inputs, y = [self._dense(self._uncast(x).permute(order)) for x in inputs], self._output(order)
        tensors = {input_name(number): x for number, x in enumerate(inputs)}
        self._launch(arrays.concat(inputs, order.index(axis)), **tensors, y=y)
        self._finish(y, order)

    def pad(self, mode: str) -> None:
        x, y, pad = self._dense(self.given["self"]), self._output(), self.given.get("pad")
        value = self._scalar(_padding, self.given["value"]) if mode == "constant" else 0
        self._launch(arrays.pad(x, self.given["padding"] if pad is None else pad, mode, value), x=x, y=y)
        self._finish(y)

    def masked_fill(self) -> None:
        order = self._memory_order()
        x, y = self._dense(self._over_result(self.given["self"], order)), self._output(order)
        mask = self._operand(self.given["mask"], order)
        self._launch(
            arrays.masked_fill(x, mask, self._scalar(_filling, self.given["value"])), x=x, mask=mask, y=y
        )
        self._finish(y, order)

    def clamp(self) -> None:
        order = self._memory_order()
        x, y = self._dense(self._over_result(self._uncast(self.given["self"]), order)), self._output(order)
        bounds: dict[str, Any] = {}
        for name in ("min", "max"):
            if isinstance(bound := self.given.get(name), Tensor) and bound.ndim:
                bounds[name] = self._operand(self._uncast(bound), order)
            elif bound is not None:
                bounds[name] = self._scalar(partial(_limiting, name), bound)
        workload = arrays.clamp(x, **bounds)
        if workload["dtype"] == "bool":
            workload["dtype"] = "uint8"
        self._launch(
            workload, x=x, **{name: it for name, it in bounds.items() if isinstance(it, Tensor)}, y=y
        )
        self._finish(y, order)

    def _launch(self, workload: Fields, **tensors: Tensor) -> None:
        self.calls.append(Call(validated(workload), tensors))

    def _copy(self, to: Tensor, source: Tensor, dst: Layout | None = None, src: Layout | None = None) -> None:
        self._launch(arrays.view_copy(dst or to, src or source), src=source, dst=to)

    def _dense(self, tensor: Tensor) -> Tensor:
        if layout_of(tensor).contiguous:
            return tensor
        dense = self.allocate(tensor.shape, tensor.dtype)
        self._copy(dense, tensor)
        return dense

    def _memory_order(self) -> tuple[int, ...]:
        """The axes of the result from the outermost in memory, so that one without gaps needs no copy."""
        layout = layout_of(self.result)
        axes = range(len(layout.size))
        plain = layout.contiguous or layout.has_gaps
        return tuple(axes if plain else sorted(axes, key=lambda axis: -layout.stride[axis]))

    def _output(self, order: tuple[int, ...] = ()) -> Tensor:
        """Where a kernel writes the result. `_finish` takes it from there."""
        y = self.result.permute(order) if order else self.result
        return y if layout_of(y).contiguous else self.allocate(y.shape, y.dtype)

    def _finish(self, y: Tensor, order: tuple[int, ...] = ()) -> None:
        if not layout_of(self.result.permute(order) if order else self.result).contiguous:
            self._copy(self.result, y)  # an order other than the plain one would have made it contiguous

    def _over_result(self, tensor: Tensor, order: tuple[int, ...]) -> Tensor:
        return tensor.expand(self.result.shape).permute(order)

    def _operand(self, tensor: Tensor, order: tuple[int, ...]) -> Tensor:
        """A mask or a bound, with a size of 1 wherever it broadcasts."""
        if tensor.device != self.result.device:
            raise Refused("a transfer between devices")
        spread = self._over_result(tensor, order)
        return self._dense(spread.as_strided(layout_of(spread).unbroadcast().size, spread.stride()))

    def _uncast(self, tensor: Tensor) -> Tensor:
        arrays.require_one_dtype(layout_of(self.result), layout_of(tensor))
        return tensor

    def _scalar(self, convert: Callable[[Tensor, Any], Tensor], value: Any) -> Number:
        """Each operator has its own way to round, wrap or refuse, so it is asked, with one element."""
        if isinstance(value, Tensor):
            value = 0 if value.is_meta else value.detach().cpu()  # tuning does not depend on it
        try:
            number = convert(torch.zeros(1, dtype=self.result.dtype, device="cpu"), value).item()
        except RuntimeError:
            raise Refused("a scalar that PyTorch does not convert") from None
        if isinstance(number, complex) and not number.imag:
            return number.real
        return int(number) if isinstance(number, bool) else number


def _padding(zero: Tensor, value: Any) -> Tensor:
    return torch.constant_pad_nd(zero, [1, 0], value)[0]


def _filling(zero: Tensor, value: Any) -> Tensor:
    return zero.masked_fill(zero == 0, value)


def _limiting(name: str, zero: Tensor, value: Any) -> Tensor:
    """An element that is past every bound becomes the bound."""
    if zero.is_floating_point():
        least, greatest = -torch.inf, torch.inf
    elif zero.dtype == torch.bool or zero.is_complex():
        least, greatest = 0, 1
    else:
        least, greatest = torch.iinfo(zero.dtype).min, torch.iinfo(zero.dtype).max
    bound = value.to(zero.dtype) if isinstance(value, Tensor) else value
    return zero.fill_(least).clamp_min(bound) if name == "min" else zero.fill_(greatest).clamp_max(bound)


def _pixels(deep: Layout, wide: Layout, factor: int) -> tuple[Layout, Layout]:
    """A tensor with its pixels in its channels and one with them in its planes, as views of one size."""
    *batch, channels, _, _ = wide.size
    height, width, outer, at = *deep.size[-2:], [(size,) for size in batch], len(batch)
    deep = deep.split([*outer, (channels, factor, factor), (height,), (width,)])
    order = [*range(at + 1), at + 3, at + 1, at + 4, at + 2]
    size, stride = (tuple(values[axis] for axis in order) for values in (deep.size, deep.stride))
    return deep._replace(size=size, stride=stride), wide.split(
        [*outer, (channels,), (height, factor), (width, factor)]
    )


_LOWERINGS: dict[str, Callable[[_Lowering], None]] = {
    **dict.fromkeys(("copy", "clone", "_to_copy"), _Lowering.copy),
    **dict.fromkeys(("clamp", "clamp_min", "clamp_max"), _Lowering.clamp),
    "masked_fill": _Lowering.masked_fill,
    "flip": _Lowering.flip,
    "roll": _Lowering.roll,
    "repeat": _Lowering.repeat,
    "pixel_shuffle": _Lowering.pixel_shuffle,
    "pixel_unshuffle": _Lowering.pixel_unshuffle,
    "cat": _Lowering.cat,
    "stack": partial(_Lowering.cat, stacks=True),
    "constant_pad_nd": partial(_Lowering.pad, mode="constant"),
    "_pad_circular": partial(_Lowering.pad, mode="circular"),
    **{f"reflection_pad{rank}d": partial(_Lowering.pad, mode="reflect") for rank in (1, 2, 3)},
    **{f"replication_pad{rank}d": partial(_Lowering.pad, mode="replicate") for rank in (1, 2, 3)},
}
