"""What is known of a plan before any timing, whatever the kernel."""

from collections.abc import Callable, Hashable, Sequence
from math import inf
from typing import Any, NamedTuple

from tilewright.kernels.model.pricing import Model
from tilewright.kernels.semantics import program_of
from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import Tiling
from tilewright.tiling.op import Plan
from tilewright.tiling.results import Cache
from tilewright.tiling.workloads import Workload

Prior = Callable[[Workload, Tiling, Cache], float]  # an estimate in microseconds


class Candidate(NamedTuple):
    plan: Plan
    prior_us: float  # infinite if the prior cannot price it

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
        return (
            *vars(plan.knobs).values(),
            plan.tiling.block_dim,
            self.tile_bytes,
            max(plan.core_tasks, default=0),
        )


def prior_of(model: Model) -> Prior:
    return lambda workload, tiling, cache: model.price(
        program_of(workload, tiling), workload.platform.soc, cache
    )


def appraise(workload: Workload, plan: Plan, prior: Prior, cache: Cache) -> Candidate:
    try:
        return Candidate(plan, prior(workload, plan.tiling, cache))
    except Refused:
        return Candidate(plan, inf)


def feature_columns(candidates: Sequence[Candidate]) -> list[tuple[Hashable, ...]]:
    """Each feature counts once, even where a knob and its outcome are the same thing."""
    return list(dict.fromkeys(zip(*[candidate.features for candidate in candidates], strict=True)))
