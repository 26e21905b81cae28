"""How `capture` watches PyTorch."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import torch
from torch import Tensor
from torch.overrides import BaseTorchFunctionMode, enable_reentrant_dispatch
from torch.utils._python_dispatch import (
    TorchDispatchMode,
    _disable_current_modes,
    _get_current_dispatch_mode_stack,
)
from torch.utils._pytree import tree_leaves

from tilewright.client.arrays import Fields, layout_of, view_copy
from tilewright.client.lowering import Arguments, Call, Operator, can_lower, lower, name_of, named, validated
from tilewright.client.traffic import moved_bytes, moves_data, mutated
from tilewright.client.workloads import Workloads
from tilewright.tiling.dtypes import WIDTH
from tilewright.tiling.errors import Refused

_COMPOSITE = torch.DispatchKey.CompositeImplicitAutograd
_PAD = torch.ops.aten._pad_circular.default
_ATTENTION = torch.ops.aten.scaled_dot_product_attention.default
_NO_STORAGE = (Refused, NotImplementedError)  # some subclasses of Tensor show none


@contextmanager
def recording(workloads: Workloads) -> Iterator[None]:
    # A compiled function that meets a dispatch mode would otherwise stay uncompiled for good.
    # A function mode keeps `nn.MultiheadAttention` off a path that only some devices have.
    with (
        torch.compiler.set_stance("force_eager"),
        _WHOLE_CALLS,
        BaseTorchFunctionMode(),
        _Recorder(workloads),
    ):
        yield


class _Recorder(TorchDispatchMode):  # type: ignore[no-untyped-call]
    """Sees each operator that reaches a device."""

    supports_higher_order_operators = True

    def __init__(self, workloads: Workloads) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.workloads = workloads
        self.within: Operator | None = None  # a call that counts as a whole

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if isinstance(func, torch._ops.HigherOrderOperator):
            self.workloads.miss(f"whatever runs inside {func.__name__}", 0)
            return func(*args, **kwargs)
        if _is_composite(func, args):
            # Autograd would have split it into the operators that copy, but `inference_mode` skips autograd.
            with enable_reentrant_dispatch(), self:
                whole = _WHOLE.get(func)
                return whole(*args, **kwargs) if whole else func._op_dk(_COMPOSITE, *args, **kwargs)
        result = func(*args, **kwargs)
        if self.within is not _ATTENTION and moves_data(func):
            self.record(func, named(func, args, kwargs), result)
        return result

    def record(self, func: Operator, given: Arguments, result: Any) -> None:
        # The vendor's operators compute into a dense tensor, which ViewCopy writes into a view with gaps.
        write_backs = list(filter(None, map(_write_back, in_place := mutated(func, given))))
        for workload in write_backs:
            self.workloads.add_view_copy_launch(workload)
        if self.within or not (in_place or any(isinstance(it, Tensor) for it in tree_leaves(result))):
            return
        nbytes = moved_bytes(func, given, result)
        if calls := self._lowered(func, given, result, nbytes):
            self.workloads.covered_bytes += nbytes
            for call in calls:
                last_write = any(call.workload.get("dst") == it["dst"] for it in write_backs)
                self.workloads.add(call.workload, reaches_view_copy=last_write and call is calls[-1])
            return
        for workload in write_backs:
            self.workloads.add(workload, reaches_view_copy=True)
            self.workloads.covered_bytes += 2 * _source_bytes(workload)

    def _lowered(self, func: Operator, given: Arguments, result: Any, nbytes: int) -> list[Call]:
        """Without any, the call is counted as missed."""
        reason = name_of(func).lstrip("_")
        if can_lower(func):
            try:
                with _disable_current_modes():  # an outer capture must not see this work
                    return lower(func, given, result, _placeholder)
            except _NO_STORAGE as refusal:
                reason += f": {str(refusal).partition(':')[0]}"
        self.workloads.miss(reason, nbytes)
        return []


def _placeholder(size: Sequence[int], dtype: torch.dtype) -> Tensor:
    return torch.empty(size, dtype=dtype, device="meta")


def _write_back(tensor: Tensor) -> Fields | None:
    with suppress(*_NO_STORAGE):
        if (layout := layout_of(tensor)).has_gaps:
            return validated(view_copy(layout, layout.made_contiguous()))
    return None


def _source_bytes(workload: Fields) -> int:
    elements: int = workload["src"]["storage_shape"][0]
    return elements * WIDTH[workload["dtype"]]


def _is_composite(func: Any, args: Sequence[Any]) -> bool:
    """Whether the op is made of other ops on this device."""
    if func is torch.ops.aten.contiguous.default:  # torch_npu has a kernel for it, which only calls `clone`
        return True
    name, has_kernel = func.name(), torch._C._dispatch_has_kernel_for_dispatch_key
    if not torch._C._dispatch_has_kernel(name) or not has_kernel(name, _COMPOSITE):
        return False
    if func.is_view and has_kernel(
        name, "ADInplaceOrView"
    ):  # as `chunk` has: its parts would be tracked twice
        return False
    devices = {leaf.device.type for leaf in tree_leaves(args) if isinstance(leaf, Tensor)}
    return not any(has_kernel(name, torch._C._dispatch_key_for_device(device)) for device in devices)


@contextmanager
def _within(func: Operator) -> Iterator[list[_Recorder]]:
    """Yields the recorders of this thread, which see the parts of the call meanwhile."""
    recorders = [mode for mode in _get_current_dispatch_mode_stack() if isinstance(mode, _Recorder)]
    for recorder in recorders:
        recorder.within = func
    try:
        yield recorders
    finally:
        for recorder in recorders:
            recorder.within = None


def _circular_pad(*args: Any, **kwargs: Any) -> Any:
    with _within(_PAD) as recorders:
        result = _PAD._op_dk(_COMPOSITE, *args, **kwargs)
    for recorder in recorders:
        recorder.record(_PAD, named(_PAD, args, kwargs), result)
    return result


def _attention(query: Tensor, key: Tensor, value: Tensor, *args: Any, **kwargs: Any) -> Any:
    """An NPU has one kernel for it, so the copies and casts of PyTorch's fallback do not count."""
    if query.device.type not in ("cpu", "meta"):
        return _ATTENTION._op_dk(_COMPOSITE, query, key, value, *args, **kwargs)
    with _within(_ATTENTION) as recorders:
        alike = query.ndim == key.ndim == 4 and key.shape == value.shape and query.shape[0] == key.shape[0]
        if recorders and query.is_meta and alike:
            # For the layout that a fused kernel gives the result, and for its one call in the backward pass.
            return torch.ops.aten._scaled_dot_product_flash_attention_for_cpu(query, key, value)[0]
        return _ATTENTION._op_dk(_COMPOSITE, query, key, value, *args, **kwargs)


_WHOLE: dict[Operator, Callable[..., Any]] = {_PAD: _circular_pad, _ATTENTION: _attention}
_DEVICES = {_PAD: ("CPU", "Meta", "CUDA", "MPS", "XPU", "PrivateUse1"), _ATTENTION: ("CPU", "Meta")}


class _WholeCalls:
    """Autograd splits these calls before a dispatch mode sees them, and a function mode misses the backward
    pass, where checkpoints are recomputed. So their kernels are replaced while any thread captures."""

    def __init__(self) -> None:
        self._lock, self._captures, self._library = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._captures:
                library = self._library.enter_context(torch.library._scoped_library("aten", "IMPL"))
                for func, kernel in _WHOLE.items():
                    for device in _DEVICES[func]:
                        library.impl(func, kernel, f"Autograd{device}")
            self._captures += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._captures -= 1
            if not self._captures:
                self._library.close()


_WHOLE_CALLS = _WholeCalls()
