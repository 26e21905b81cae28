"""The stock call of a workload, in a form that travels to the child. It imports no PyTorch."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pkgutil import resolve_name
from typing import Any

from tilewright.tiling.errors import Refused
from tilewright.tiling.op import Op, Request
from tilewright.tiling.workloads import Workload

# Makes the call once. It returns each result beside the view of our buffers that is to hold it.
StockCall = Callable[[], Sequence[tuple[Any, Any]]]
StockMaker = Callable[[Mapping[str, Any]], StockCall]  # given the workload's tensors, as PyTorch's


def stock_maker(workload: Workload) -> StockMaker:
    """Raises `Refused` if PyTorch has no such call."""
    op, request = workload.op, workload.request
    if op.stock:
        return op.stock(request)
    if op.origin != Op.origin:
        raise Refused(f"the op {op.name} has no `stock` method")
    if getattr(request, "layout", None) == "NZ":
        raise Refused("PyTorch has no call that copies a window of an NZ matrix")
    return partial(_built_in, op.name, request)


def call_into_buffers(call: StockCall) -> None:
    for place, result in call():
        if result is not place:
            place.copy_(result.reshape(place.shape))


def _built_in(name: str, request: Request, tensors: Mapping[str, Any]) -> StockCall:
    call: StockCall = resolve_name(f"{__package__}.stock_calls:{name}")(request, tensors)
    return call
