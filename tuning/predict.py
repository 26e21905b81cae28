"""A tiling for a workload that was never swept, from the model and the nearest shapes that were."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from math import dist, log, log1p
from typing import Any, NamedTuple

from tilewright.kernels.check import check
from tilewright.kernels.device import Timing
from tilewright.kernels.model.pricing import Model
from tilewright.kernels.semantics import program_of
from tilewright.tiling.bars import Bar, find_bar
from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import Tiling
from tilewright.tiling.op import Plan
from tilewright.tiling.results import Cache, Result
from tilewright.tiling.winners import Choice
from tilewright.tiling.workloads import Workload
from tilewright.tuning.candidates import appraise, prior_of
from tilewright.tuning.significance import clears_model_error, estimate_wins

_NEIGHBOURS = 3
_EVEN_DISTANCE = log(2)  # a measurement of a shape twice as long weighs as much as the model


class _Nearby(NamedTuple):
    """What an NPU found on a nearby shape."""

    weight: float  # from 0 to 1; the model has the rest
    ratios: dict[Tiling, float]  # of each adapted winner's time to the default's; all others gained nothing

    def weigh(self, tiling: Tiling, estimate_us: float, default_us: float) -> float:
        measured_us = default_us * self.ratios.get(tiling, 1)
        return float(estimate_us ** (1 - self.weight) * measured_us**self.weight)


def predict(
    workload: Workload, swept: Iterable[Result], model: Model, cache: Cache = "warm", bars: Sequence[Bar] = ()
) -> Choice:
    """`swept` may hold any results. The rule for a winner is that of a simulated sweep.

    `bars` are the workload's own, and its default must be free of them.
    """
    if not workload.kernel.program:  # only a run could price or check its candidates
        return Choice(workload.plan(), "default")
    plans = {plan.tiling: plan for plan in workload.candidates()}
    nearby = _Nearby(0, {})
    for distance, result in _nearest(workload, swept, cache):
        ratios: dict[Tiling, float] = {}
        for finalist in result.finalists:
            if plan := _adapt(workload, finalist.knobs):
                plans.setdefault(plan.tiling, plan)
                ratios.setdefault(plan.tiling, finalist.time_us / (result.default_us or finalist.time_us))
        if result.source == "measured" and not nearby.weight and (ratios or not result.finalists):
            nearby = _Nearby(1 / (1 + (distance / _EVEN_DISTANCE) ** 2), ratios)

    def what_if(tiling: Tiling) -> tuple[float, ...]:
        return model.what_if(program_of(workload, tiling), workload.platform.soc, cache)

    default, *others = (appraise(workload, plan, prior_of(model), cache) for plan in plans.values())
    default_us = default.prior_us
    times = {plan.tiling: nearby.weigh(plan.tiling, prior_us, default_us) for plan, prior_us in others}
    if gainers := [tiling for tiling, time in times.items() if clears_model_error(time, default_us)]:
        doubts = what_if(default.plan.tiling)
        for tiling in sorted(gainers, key=times.__getitem__):
            ours = tuple(nearby.weigh(tiling, *pair) for pair in zip(what_if(tiling), doubts, strict=True))
            wins = estimate_wins(Timing((times[tiling],), ours), Timing((default_us,), doubts))
            if wins and not check(workload, tiling) and not find_bar(workload, plans[tiling], bars):
                return Choice(
                    plans[tiling], "simulated", default_us, times[tiling], "simulated", verified="program"
                )
    return Choice(default.plan, "default", default_us, default_us, "simulated")


def _nearest(workload: Workload, swept: Iterable[Result], cache: Cache) -> list[tuple[float, Result]]:
    """The nearest few, and the nearest that was measured. Shapes are near when their numbers' ratios are."""
    kind, point = _locate(workload.key)
    alike = [
        (dist(point, other_point), result)
        for result in swept
        for other_kind, other_point in [_locate(result.key)]
        if other_kind == kind
        and result.setup.cache == cache
        and result.setup.kernel_version == workload.kernel.entry.version
    ]
    alike.sort(key=lambda pair: pair[0])
    return alike[:_NEIGHBOURS] + [pair for pair in alike[_NEIGHBOURS:] if pair[1].source == "measured"][:1]


@lru_cache(maxsize=8192)
def _locate(key: str) -> tuple[tuple[str, int], tuple[float, ...]]:
    """What two workloads must share to be compared, and a point whose coordinates are the geometry's logs."""
    target, _, geometry = key.rpartition("/")
    point = tuple(log1p(abs(int(number))) for number in geometry.split(","))
    return (target, len(point)), point


def _adapt(workload: Workload, knobs: dict[str, Any]) -> Plan | None:
    """The same knobs if they are legal here; else with one size left to the default rule."""
    sizes = [name for name in workload.kernel.knobs.model_fields if type(knobs.get(name)) is int]
    for change in ({}, *[{name: None} for name in reversed(sizes)]):
        with suppress(Refused):
            return workload.plan(knobs | change)
    return None
