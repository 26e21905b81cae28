"""What is known of a plan before any timing, whatever the kernel."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from math import inf
from typing import Any, NamedTuple

from tilewright.kernels.inspection import BY_PROGRAM, Inspector
from tilewright.kernels.model.pricing import Model
from tilewright.tiling.errors import Mistake, Refused
from tilewright.tiling.launches import Tiling
from tilewright.tiling.op import Knobs, Plan
from tilewright.tiling.results import Cache
from tilewright.tiling.workloads import Workload

Prior = Callable[[Workload, Tiling, Cache], float]  # an estimate in microseconds

_MOST_MISTAKES = 5


class Candidate(NamedTuple):
    plan: Plan
    prior_us: float = inf  # unless the prior has priced it

    @property
    def knobs(self) -> dict[str, Any]:
        return self.plan.knobs.to_json()

    @property
    def tile_bytes(self) -> int:
        return max(self.plan.ub.values(), default=0)

    @property
    def features(self) -> tuple[Hashable, ...]:
        """Each knob, and what any knobs come down to: cores, tile size and the busiest core's tasks."""
        plan = self.plan
        outcomes = (plan.tiling.block_dim, self.tile_bytes, max(plan.core_tasks, default=0))
        return (*vars(plan.knobs).values(), *outcomes)


class Pool(list[Candidate]):
    """A workload's candidates, each with another tiling, the default first. It only grows."""

    def __init__(self, workload: Workload, is_barred: Callable[[Plan], object]) -> None:
        default = workload.plan()
        super().__init__([Candidate(default)])
        self._workload, self._is_barred = workload, is_barred
        self._index_of = {default.tiling: 0}
        self.mistakes: dict[str, dict[str, Any]] = {}  # of the op's author, with the first knobs to meet each
        kernel, request, platform = workload.kernel, workload.request, workload.platform
        self._space = kernel.space(request, platform) if kernel.space else {}
        for knobs in kernel.proposals(request, platform):
            self.admit(knobs)

    def admit(self, knobs: Knobs | Mapping[str, Any]) -> int | None:
        """The index of their tiling. None if they are illegal here, or barred."""
        try:
            plan = self._workload.plan(knobs)
        except Refused as refusal:
            if isinstance(refusal, Mistake) and len(self.mistakes) < _MOST_MISTAKES:
                self.mistakes.setdefault(
                    str(refusal), knobs.to_json() if isinstance(knobs, Knobs) else {**knobs}
                )
            return None
        if plan.tiling not in self._index_of and not self._is_barred(plan):
            self._index_of[plan.tiling] = len(self)
            self.append(Candidate(plan))
        return self._index_of.get(plan.tiling)

    def grow_around(self, index: int) -> bool:
        """A large space is only sampled at first, so the leader brings its neighbours in. Tells if any."""
        before, knobs = len(self), self[index].knobs
        for name, values in self._space.items():
            for value in _around(knobs.get(name), values):
                self.admit({**knobs, name: value})
        return len(self) > before


def _around(value: object, values: Sequence[Any]) -> Iterator[Any]:
    """The values 1, 2, 4, … places from this one. One that is not listed counts as the middle one."""
    at = values.index(value) if value is not None and value in values else len(values) // 2
    steps = [sign << shift for shift in range(len(values).bit_length()) for sign in (1, -1)]
    return (values[at + step] for step in (0, *steps) if 0 <= at + step < len(values))


def prior_of(model: Model, inspector: Inspector = BY_PROGRAM) -> Prior:
    return lambda workload, tiling, cache: model.price_work(
        inspector.work(workload, tiling, cache), workload.platform.soc
    )


def appraise(workload: Workload, plan: Plan, prior: Prior, cache: Cache) -> Candidate:
    try:
        return Candidate(plan, prior(workload, plan.tiling, cache))
    except Refused:
        return Candidate(plan)


def feature_columns(candidates: Sequence[Candidate]) -> list[tuple[Hashable, ...]]:
    """Each feature counts once, even where a knob and its outcome are the same thing."""
    return list(dict.fromkeys(zip(*[candidate.features for candidate in candidates], strict=True)))
