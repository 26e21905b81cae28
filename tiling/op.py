"""What an op and its kernels provide."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import Tiling
from tilewright.tiling.socs import Family, Platform
from tilewright.tiling.structs import Struct
from tilewright.tiling.values import Value


class Request(Value):
    """One call of an op. Validation refuses whatever is unsafe or empty on every SoC."""

    @abstractmethod
    def geometry(self) -> tuple[int, ...]:
        """All that tuning depends on. Requests with equal geometry share their results."""

    def free_values(self) -> dict[str, int]:
        """What reaches the struct but not the geometry: offsets, and the bits of scalars."""
        return {}


class Knobs(Value):
    """A tuning decision. Every field defaults to None, which leaves it to the default rule."""

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)


class Plan(NamedTuple):
    """A tiling, and what explains it."""

    tiling: Tiling
    knobs: Knobs  # with nothing left to the default rule, so they give this tiling again
    struct: Struct
    core_tasks: tuple[int, ...]
    ub: dict[str, int]  # bytes by buffer name
    repaired: bool = False


class Entry(NamedTuple):
    """How to call a kernel."""

    name: str
    arguments: tuple[str, ...]  # tensors by name, then "workspace" and "tiling"
    pointer_alignment: int
    version: str  # changes whenever the same bytes would mean something else


class Patch(NamedTuple):
    """Where a free value lands: the member holds `value // divisor * multiplier`, plus other terms.

    The tiling stays right for any value with the same remainder. Patches to one member add up.
    """

    value: str
    member: str
    entry: int = 0  # of an array
    divisor: int = 1
    multiplier: int = 1


RequestT = TypeVar("RequestT", bound=Request)
KnobsT = TypeVar("KnobsT", bound=Knobs)


@dataclass(frozen=True)
class Kernel(Generic[RequestT, KnobsT]):
    name: str  # "cann" or "tilewright"
    families: tuple[Family, ...]
    entry: Entry
    structs: tuple[Struct, ...]
    knobs: type[KnobsT]
    # The only home of legality: raises `Refused`. Empty knobs give the default.
    plan: Callable[[RequestT, Platform, KnobsT], Plan]
    # A bounded number of knobs worth trying. Those that `plan` refuses, and repeats, are dropped later.
    proposals: Callable[[RequestT, Platform], Iterable[KnobsT]]
    ub_capacity: Callable[[Platform], int]
    patches: Callable[[RequestT, Plan], Iterable[Patch]] = lambda request, plan: ()


@dataclass(frozen=True)
class Op:
    name: str
    summary: str
    request: type[Request]
    kernels: tuple[Kernel[Any, Any], ...]  # a request that names none means the first
    example: Mapping[str, Any]  # a body for `POST /tiling/{name}`

    def find_kernel(self, name: str | None, platform: Platform) -> Kernel[Any, Any]:
        """Bytes made for one kernel are garbage to another, so this never picks a substitute."""
        wanted = self.kernels[0].name if name is None else name.lower()
        for kernel in self.kernels:
            if kernel.name == wanted and platform.soc.family in kernel.families:
                return kernel
        offered = [kernel.name for kernel in self.kernels if platform.soc.family in kernel.families]
        advice = " or ".join(f'"kernel": "{name}"' for name in offered) or "another SoC"
        raise Refused(
            f"kernel {wanted[:40]!r} has no public layout for {self.name} on {platform.soc.name}: "
            f"ask for {advice}"
        )
