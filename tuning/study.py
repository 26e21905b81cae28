"""Tune one workload on one device. Nothing here knows which device it is, or where trials are stored."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from math import inf
from time import monotonic
from typing import NamedTuple

from tilewright.kernels.device import Device
from tilewright.tiling.errors import Refused
from tilewright.tiling.op import Plan
from tilewright.tiling.results import Cache, Finalist, Result, Trial
from tilewright.tiling.workloads import Workload, parse_workload
from tilewright.tuning.candidates import Prior, appraise, feature_columns
from tilewright.tuning.finalists import Holder, judge
from tilewright.tuning.sampler import Search
from tilewright.tuning.significance import EXTRA_TIMINGS
from tilewright.tuning.trials import DEFAULT, Bench, Cancelled

__all__ = ["Budget", "Cancelled", "tune"]

_HOPELESS = 2  # times the fastest so far


class Budget(NamedTuple):
    trials: int = 100  # the default and reused trials included
    seconds: float | None = None


def tune(
    workload: Workload,
    device: Device,
    prior: Prior,
    *,
    cache: Cache = "warm",
    budget: Budget = Budget(),  # noqa: B008 - immutable
    earlier: Sequence[Trial] = (),
    incumbent: Result | None = None,
    on_trial: Callable[[Trial], None] = lambda trial: None,
    cancelled: Callable[[], bool] = lambda: False,
) -> Result:
    """Raises `Refused` if the default cannot be timed, and `Cancelled`.

    `earlier` and `incumbent` are the stored trials and the served result of this key and set-up. New trials
    are numbered on from those. A number is reported again when its trial is timed again or dropped.
    """
    deadline = monotonic() + (inf if budget.seconds is None else budget.seconds)
    workload, held = _incumbent_plan(workload, incumbent)
    setup = device.setup(workload, cache)
    plans = {plan.tiling: plan for plan in (*workload.candidates(), *held)}
    candidates = [appraise(workload, plan, prior, cache) for plan in plans.values()]
    holder = None
    if incumbent and held:
        holder = Holder(list(plans).index(held[0].tiling), incumbent.best_us / incumbent.default_us)

    bench = Bench(workload, device, cache, candidates, on_trial, cancelled, deadline)
    bench.reuse(earlier)
    if DEFAULT not in bench.times:
        bench.time_default()
    if holder and holder.candidate not in bench.trials:
        bench.time(holder.candidate)
    _search(bench, budget.trials)
    verdict = judge(bench, holder)
    return Result(
        key=workload.key,
        workload=workload.to_json(),
        setup=setup,
        trials=bench.next_number,
        default_us=verdict.default_us,
        default_digest=candidates[DEFAULT].plan.tiling.digest(),
        finalists=tuple(
            Finalist(
                knobs=candidates[index].knobs, digest=candidates[index].plan.tiling.digest(), time_us=time
            )
            for index, time in verdict.finalists.items()
        ),
    )


def _incumbent_plan(workload: Workload, incumbent: Result | None) -> tuple[Workload, list[Plan]]:
    """The served winner's plan, if it is still valid, and a request that it can defend its place on."""
    if incumbent and incumbent.finalists:
        winner = incumbent.finalists[0]
        with suppress(Refused):
            timed = parse_workload(incumbent.workload)
            if (plan := timed.plan(winner.knobs)).tiling.digest() == winner.digest:
                with suppress(Refused):
                    return workload, [workload.plan(winner.knobs)]
                return workload._replace(request=timed.request), [plan]
    return workload, []


def _search(bench: Bench, most_trials: int) -> None:
    priors = [candidate.prior_us for candidate in bench.candidates]
    search = Search(feature_columns(bench.candidates), priors)
    times = bench.times
    for index in bench.trials:
        search.ask(index)
        search.tell(times.get(index))
    # One sweep serves every offset, so the most promising candidate that can is tried first.
    portable = next(filter(bench.is_portable, sorted(range(len(priors)), key=priors.__getitem__)), DEFAULT)
    while len(bench.trials) < most_trials and not search.sampler.settled:
        # A gain counts only once it is confirmed, so each trial sets aside time for four rounds.
        if not bench.has_time_for(1 + min(EXTRA_TIMINGS, 4 * (len(bench.trials) + 1))):
            return
        index = search.ask(None if portable in bench.trials else portable)
        bench.time(index, give_up_us=_HOPELESS * min(bench.times.values()))
        search.tell(bench.times.get(index))
