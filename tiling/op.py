"""What an op and its kernels provide."""

import json
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from pydantic_core import to_jsonable_python

from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import Argument, Tiling, Variant
from tilewright.tiling.socs import Arch, Family, Platform, Soc
from tilewright.tiling.structs import Struct
from tilewright.tiling.tensors import Tensor
from tilewright.tiling.values import Value

ALL_KERNELS = "all"  # in a sweep, in place of a kernel's name


class Request(Value):
    """One call of an op. Validation refuses whatever is unsafe or empty on every SoC."""

    @abstractmethod
    def geometry(self) -> tuple[int, ...]:
        """All that tuning depends on. Requests with equal geometry share their results."""

    def free_values(self) -> dict[str, int]:
        """What reaches the struct but not the geometry: offsets, and the bits of scalars."""
        return {}

    def dtypes(self) -> tuple[str, ...]:
        """Our kernels may care only for their widths, but PyTorch picks its own by the very types."""
        return tuple([getattr(self, name) for name in type(self).model_fields if name.endswith("dtype")])


class Knobs(Value):
    """A tuning decision. Every field defaults to None, which leaves it to the default rule."""

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)


class Plan(NamedTuple):
    """A tiling, and what explains it. A kernel need not know the last four."""

    tiling: Tiling
    knobs: Knobs  # they give this tiling again
    struct: Struct | None = None
    core_tasks: tuple[int, ...] = ()
    ub: Mapping[str, int] = {}  # bytes by buffer name
    repaired: bool = False


class Entry(NamedTuple):
    """How to call a kernel."""

    name: str
    arguments: tuple[str, ...]  # tensors by name, "workspace" and "tiling"; empty if each tiling has its own
    pointer_alignment: int
    version: str  # changes whenever a stored result could mean something else
    source_version: str | None = None  # of the kernel's source alone, where `version` covers more
    in_place: str | None = None  # an input whose memory the output may share
    views: tuple[str, ...] = ()  # the tiling adds their offsets, so a launch takes their storages' addresses


class Installed(NamedTuple):
    """Code that comes compiled, in CANN's operator package."""

    op_type: str


class Compiled(NamedTuple):
    """Code that is built from source."""

    variant: Callable[[Tiling, Arch], Variant]
    standalone: str | None = None  # the source, if it is one text for every tiling and may be handed out


class WholeReference(NamedTuple):
    """From a request and its input arrays to its output arrays, all by name."""

    compute: Callable[[Any, Mapping[str, Any]], Mapping[str, Any]]


class SampledReference(NamedTuple):
    """The one output at any of its offsets, so that a tensor of any size can be sampled.

    `compute(request, read, offsets)` tells which of them the op writes, and with what bits.
    `read(name, offsets)` takes any offsets, even out of range. Its input is random bits.
    """

    compute: Callable[..., tuple[Any, Any]]


class Patch(NamedTuple):
    """Where a free value lands: the member holds `value // divisor * multiplier`, plus other terms.

    The tiling stays right for any value with the same remainder. Patches to one member add up.
    """

    value: str
    member: str
    entry: int = 0  # of an array
    divisor: int = 1
    multiplier: int = 1


# What else a registered operator's tiling function sets. A tiling has them as constants, unless they are 0.
SCHEDULE_MODE, NEEDS_ATOMIC = "TILEWRIGHT_SCHEDULE_MODE", "TILEWRIGHT_NEEDS_ATOMIC"


class Registered(NamedTuple):
    """What the exported header must know to serve the C++ tiling function of a registered operator."""

    op_type: str
    signature: tuple[str, str, str]  # of its inputs, outputs and attributes, in the letters of `projects.h`
    kernel_files: tuple[tuple[str, bytes], ...]  # paths from the project's folder, and contents


RequestT = TypeVar("RequestT", bound=Request)
KnobsT = TypeVar("KnobsT", bound=Knobs)


@dataclass(frozen=True, eq=False)
class Kernel(Generic[RequestT, KnobsT]):
    name: str  # "cann" for the vendor's, "tilewright" for ours, and "custom" for a user's
    families: tuple[Family, ...]
    entry: Entry
    code: Installed | Compiled
    knobs: type[KnobsT]
    # The only home of legality: raises `Refused`. Empty knobs give the default.
    plan: Callable[[RequestT, Platform, KnobsT], Plan]
    # A bounded number of knobs worth trying. Those that `plan` refuses, and repeats, are dropped later.
    proposals: Callable[[RequestT, Platform], Iterable[KnobsT]]
    # The values of each knob, where any combination of them may be tried, and not only the proposals.
    space: Callable[[RequestT, Platform], Mapping[str, Sequence[Any]]] | None = None
    ub_capacity: Callable[[Platform], int] = lambda platform: platform.ub_bytes
    structs: tuple[Struct, ...] = ()
    patches: Callable[[RequestT, Plan], Iterable[Patch]] = lambda request, plan: ()
    # The core program of a tiling, or `Refused` if the kernel cannot run it. It needs a `SampledReference`.
    program: Callable[[Tiling, Soc], Any] | None = None
    registered: Registered | None = None

    def arguments(self, tiling: Tiling) -> tuple[Argument, ...]:
        return self.entry.arguments if tiling.arguments is None else tiling.arguments


@dataclass(frozen=True, eq=False)
class Op:
    name: str
    summary: str
    request: type[Request]
    tensors: Callable[[Any], Mapping[str, Tensor]]  # of a request, by the names that arguments give them
    reference: WholeReference | SampledReference | None  # None takes the default tiling's output for right
    kernels: tuple[Kernel[Any, Any], ...]  # a request that names none means the first
    example: Mapping[str, Any]  # a body for `POST /tiling/{name}`; for a user's op, a guess
    origin: str = "tilewright"  # where it is defined, for messages
    stock: Callable[[Any], Callable[..., Any]] | None = None  # a user's: from a request to its `StockMaker`

    def __post_init__(self) -> None:
        """The example is shown as JSON, whatever its author wrote."""
        example = to_jsonable_python(dict(self.example), fallback=_as_json)
        object.__setattr__(self, "example", json.loads(json.dumps(example), parse_constant=str))

    def kernels_on(self, soc: Soc) -> list[Kernel[Any, Any]]:
        return [kernel for kernel in self.kernels if soc.family in kernel.families]

    def find_kernel(self, name: str | None, platform: Platform) -> Kernel[Any, Any]:
        """Bytes made for one kernel are garbage to another, so this never picks a substitute."""
        soc, wanted = platform.soc, self.kernels[0].name if name is None else name.strip().lower()
        for kernel in self.kernels:
            if kernel.name == wanted and soc.family in kernel.families:
                return kernel
        advice = " or ".join(f'"kernel": "{it.name}"' for it in self.kernels_on(soc)) or "another SoC"
        if any(kernel.name == wanted for kernel in self.kernels):
            cause = f"has no public layout for {self.name} on {soc.name}"
        else:
            cause = "is only for sweeps" if wanted == ALL_KERNELS else f"is unknown for {self.name}"
        raise Refused(f"kernel {wanted[:40]!r} {cause}: ask for {advice}")


def _as_json(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)
