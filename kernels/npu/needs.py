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


class Safety:
    """It is asked before every launch, so all that the addresses do not decide is worked out once."""

    def __init__(self, needs: Mapping[str, Need], entry: Entry) -> None:
        self._names = [*needs]
        self._units = [(index, _unit(name, needs[name], entry)) for index, name in enumerate(needs)]
        # Two buffers overlap if their addresses differ by more than the first bound and less than the second.
        self._pairs = []
        for second, (written, other) in enumerate(needs.items()):
            for first, (name, need) in enumerate(needs.items()):
                if other.is_written and first != second:
                    shares = name == entry.in_place and written != "workspace"
                    same = shares and len(need.span) == len(other.span)
                    bounds = (other.span.start - need.span.stop, other.span.stop - need.span.start)
                    in_place = other.span.start - need.span.start if same else None
                    self._pairs.append((first, second, *bounds, in_place))

    def objection(self, addresses: Sequence[int]) -> str | None:
        for index, unit in self._units:
            if not 0 < (address := addresses[index]) < 1 << 64 or address % unit:
                name = self._names[index]
                return f"{name} is at {address:#x}: it must be a device address and a multiple of {unit}"
        for first, second, least, most, in_place in self._pairs:
            if least < (distance := addresses[first] - addresses[second]) < most and distance != in_place:
                both = f"{self._names[first]} and {self._names[second]}"
                return f"{both} overlap, so the result would depend on the cores' timing"
        return None


def _unit(name: str, need: Need, entry: Entry) -> int:
    if name == "workspace":
        return _WORKSPACE_ALIGNMENT
    return max(entry.pointer_alignment, need.declared.width if need.declared else 1)
