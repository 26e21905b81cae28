"""Which calls of PyTorch one launch of ours can replace, and with which of their tensors."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map_only

from tilewright.client.arrays import Fields
from tilewright.client.lowering import Operator, lower, named
from tilewright.tiling.dtypes import dtype_name
from tilewright.tiling.errors import Refused

# A tensor counts as if its storage began at the last multiple of this before its first element. So a write
# that moves through a cache needs no new tiling at each step, and the tiling still knows how it is aligned.
ALIGNMENT = 512

_aten = torch.ops.aten
CIRCULAR_PAD = _aten._pad_circular.default
# By op and variant, the calls that `--stock` times. `roll`, `stack` and their like run other operators of the
# vendor's, which nothing has measured. `clone`, `contiguous` and `masked_fill` end in these.
_OPERATORS: dict[tuple[str, object], Sequence[Operator]] = {
    ("view_copy", False): [_aten.copy_.default],
    ("view_copy", True): [_aten.flip.default],
    ("concat", None): [_aten.cat.default],
    ("circular_pad", None): [CIRCULAR_PAD],
    ("pad", "constant"): [_aten.constant_pad_nd.default],
    ("pad", "reflect"): [getattr(_aten, f"reflection_pad{rank}d").default for rank in (1, 2, 3)],
    ("pad", "replicate"): [getattr(_aten, f"replication_pad{rank}d").default for rank in (1, 2, 3)],
    ("select_with_bytes_mask", None): [_aten.masked_fill_.Scalar],
    ("clamp", None): [
        getattr(getattr(_aten, f"clamp{bound}{in_place}"), overload)
        for bound in ("", "_min", "_max")
        for in_place in ("", "_")
        for overload in ("default", "Tensor")
    ],
}


class Route(NamedTuple):
    workload: Fields
    # By the kernel's names: a tensor's number among those of the call, which a new result follows, and the
    # bytes from the start of its storage to its first element.
    tensors: dict[str, tuple[int, int]]
    result: Tensor | None  # like the one to allocate; None if the call works in place


def operators_of(workload: Fields) -> Sequence[Operator]:
    variant = None
    if workload["op"] == "view_copy":
        src = workload.get("src") or {}
        size = src.get("size") or workload["dst"]["size"]
        variant = any(
            step < 0 < length - 1 for step, length in zip(src.get("stride") or (), size, strict=False)
        )
    return _OPERATORS.get(
        (workload["op"], workload.get("mode", "constant") if workload["op"] == "pad" else variant), ()
    )


def find_route(operator: Operator, args: Sequence[Any]) -> Route | None:
    """It holds for all calls whose tensors differ only in their addresses, by multiples of `ALIGNMENT`."""
    tensors = [it for it in tree_leaves(args) if isinstance(it, Tensor)]
    if len({tensor.device for tensor in tensors}) > 1 or tensors[0].device.type != "npu":
        return None
    if not all(tensor.ndim for tensor in tensors):  # `lower` would take its value for a constant
        return None
    with _disable_current_modes(), torch._C.DisableTorchFunction():
        try:
            return _route(operator, tree_map_only(Tensor, _likeness, args))
        except (RuntimeError, ValueError, TypeError, IndexError, AssertionError, Refused):
            return None  # the stock kernel will have its own word on a bad call


def _route(operator: Operator, args: Sequence[Any]) -> Route | None:
    given, shown = named(operator, args, {}), operator(*args)
    # Whatever the layout of their inputs, torch_npu's operators return contiguous tensors.
    result = None if operator._schema.is_mutable else shown.new_empty(shown.shape)
    (workload, used), *more = lower(operator, given, args[0] if result is None else result)
    if more or operator not in operators_of(workload) or not shown.numel():
        return None
    if workload["dtype"] != dtype_name(str(shown.dtype)):
        return None
    if not all(_fits(given.get(name), shown.dtype) for name in ("value", "min", "max")):
        return None
    storages = [it.untyped_storage()._cdata for it in tree_leaves((args, result)) if isinstance(it, Tensor)]
    tensors = {
        name: (storages.index(it.untyped_storage()._cdata), int(it.storage_offset()) * it.element_size())
        for name, it in used.items()
    }
    return Route(workload, tensors, result)


def _likeness(tensor: Tensor) -> Tensor:
    """On `meta`, with a storage of its own."""
    offset, rest = divmod(tensor.data_ptr() % ALIGNMENT, tensor.element_size())
    if rest:
        raise Refused("its elements are not aligned")
    reach = sum(max(size - 1, 0) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    storage = torch.empty(offset + reach + 1, dtype=tensor.dtype, device="meta")
    return storage.as_strided(tensor.shape, tensor.stride(), offset)


def _fits(scalar: Any, dtype: torch.dtype) -> bool:
    """How the vendor's operators convert any other number is not documented."""
    if scalar is None or isinstance(scalar, Tensor):
        return True
    if isinstance(scalar, complex):
        return False
    if dtype.is_floating_point or dtype.is_complex:
        return math.isinf(scalar) or abs(scalar) <= torch.finfo(dtype).max
    least, most = (0, 1) if dtype == torch.bool else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)
    return bool(least <= scalar <= most and scalar == int(scalar))
