"""What a launch needs of each buffer, and whether the caller's buffers will do."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import accumulate
from math import prod
from operator import mul
from typing import Any, NamedTuple

from tilewright.kernels.program import reach
from tilewright.tiling.answers import Answer
from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import Tiling
from tilewright.tiling.op import Entry, Kernel
from tilewright.tiling.socs import Soc
from tilewright.tiling.tensors import Tensor

_TOKEN_WORKSPACE_BYTES = 32  # the vendor's view_copy asks for this much, and never touches it
_WORKSPACE_ALIGNMENT = 32


class Need(NamedTuple):
    span: range  # the bytes that the kernel reaches
    is_written: bool
    is_view: bool = False  # the tiling adds its offset
    declared: Tensor | None = None  # where the answer tells its dtype and shape


def needs_of(answer: Answer, kernel: Kernel[Any, Any], soc: Soc, tiling: Tiling) -> Mapping[str, Need]:
    if kernel.program or (arguments := answer.get("arguments")) is None:
        return _program_needs(kernel, soc, tiling)
    needs = {}
    for argument in arguments:
        if "name" in argument:
            tensor = Tensor(tuple(argument["shape"]), argument["dtype"])
            needs[argument["name"]] = Need(range(tensor.nbytes), argument["kind"] != "in", declared=tensor)
        elif argument["kind"] == "workspace" and tiling.workspace_bytes:
            needs["workspace"] = Need(range(tiling.workspace_bytes), is_written=True)
    return needs


@lru_cache(maxsize=4096)
def _program_needs(kernel: Kernel[Any, Any], soc: Soc, tiling: Tiling) -> Mapping[str, Need]:
    if kernel.program is None:
        raise Refused("the answer lists no arguments: ask for the tiling again")
    program = kernel.program(tiling, soc)
    written = reach(program, stores_only=True)
    needs = {
        name: Need(span, name in written, name in kernel.entry.views) for name, span in reach(program).items()
    }
    if tiling.workspace_bytes > _TOKEN_WORKSPACE_BYTES:
        needs["workspace"] = Need(range(tiling.workspace_bytes), is_written=True)
    return needs


def address_of(name: str, tensor: Any, need: Need) -> int:
    if need.declared:
        _require_like(name, tensor, need.declared)
    if not (need.is_view or tensor.is_contiguous()):
        raise Refused(f"{name} must be contiguous")
    # `data_ptr` includes the storage offset, which a view's tiling would add a second time.
    offset: int = tensor.storage_offset() * tensor.element_size() if need.is_view else 0
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    end = offset + (last + 1) * tensor.element_size() if tensor.numel() else offset
    if need.span.start < offset or need.span.stop > end:
        raise Refused(
            f"the tiling is for another tensor than {name}: it reaches bytes {need.span.start} to "
            f"{need.span.stop}, but {name} spans {offset} to {end}"
        )
    return int(tensor.data_ptr()) - offset


def _require_like(name: str, tensor: Any, declared: Tensor) -> None:
    dtype, shape = str(tensor.dtype).removeprefix("torch."), [*tensor.shape]
    if dtype != declared.dtype or not _differ_by_merged_axes(shape, declared.shape):
        raise Refused(
            f"the tiling is for another tensor than {name}: for {declared.dtype} {[*declared.shape]}, "
            f"but {name} is {dtype} {shape}"
        )


def _differ_by_merged_axes(one: Sequence[int], other: Sequence[int]) -> bool:
    """As [2, 3, 8] and [6, 8] do. Then each element lies where the kernel looks for it."""
    ours, theirs = ({1, *accumulate(shape, mul)} for shape in (one, other))
    return prod(one) == prod(other) and (ours <= theirs or theirs <= ours)


def require_safe(addresses: Mapping[str, int], needs: Mapping[str, Need], entry: Entry) -> None:
    for name, address in addresses.items():
        declared = needs[name].declared
        unit = max(entry.pointer_alignment, declared.width if declared else 1)
        unit = _WORKSPACE_ALIGNMENT if name == "workspace" else unit
        if not 0 < address < 1 << 64 or address % unit:
            raise Refused(f"{name} is at {address:#x}: it must be a device address and a multiple of {unit}")
    ends = {name: (at + needs[name].span.start, at + needs[name].span.stop) for name, at in addresses.items()}
    for written in (name for name in ends if needs[name].is_written):
        for name, (start, stop) in ends.items():
            in_place = name == entry.in_place and written != "workspace" and ends[name] == ends[written]
            if name != written and not in_place and start < ends[written][1] and ends[written][0] < stop:
                raise Refused(
                    f"{name} and {written} overlap, so the result would depend on the cores' timing"
                )
