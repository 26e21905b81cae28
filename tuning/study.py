"""Tune one workload on one device. Nothing here knows which device it is, or where trials are stored."""

from collections.abc import Callable, Sequence
from math import inf
from time import monotonic
from typing import NamedTuple

from tilewright.kernels.device import Device
from tilewright.tiling.bars import Bar, find_bar, find_fault
from tilewright.tiling.precedence import has_met
from tilewright.tiling.results import Cache, Finalist, Result, Trial, knobs_mark
from tilewright.tiling.winners import NO_EVIDENCE, Evidence
from tilewright.tiling.workloads import Workload
from tilewright.tuning.candidates import Prior, appraise, feature_columns
from tilewright.tuning.finalists import Rivals, judge
from tilewright.tuning.incumbents import Winner, common_ground, served_winners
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
    evidence: Evidence = NO_EVIDENCE,
    on_trial: Callable[[Trial], None] = lambda trial: None,
    on_bar: Callable[[Bar], None] = lambda bar: None,
    cancelled: Callable[[], bool] = lambda: False,
) -> Result:
    """Raises `Refused` if no tiling works, and `Cancelled`.

    `earlier` are the stored trials of this key and set-up, and new ones are numbered on from those. A number
    is reported again when its trial is timed again or dropped. `evidence` is the key's, under every set-up.
    """
    deadline = monotonic() + (inf if budget.seconds is None else budget.seconds)
    setup = device.setup(workload, cache)
    served = served_winners(evidence, setup)
    workload = common_ground(workload, served)
    default, *others = workload.candidates()
    held = [plan for winner in served if (plan := winner.plan_for(workload))]
    plans = {default.tiling: default}
    for plan in (*others, *held):
        if plan.tiling not in plans and not find_bar(workload, plan, evidence.bars):
            plans[plan.tiling] = plan
    candidates = [appraise(workload, plan, prior, cache) for plan in plans.values()]
    index_of = {tiling: index for index, tiling in enumerate(plans)}
    seats = [
        (winner, index_of[plan.tiling])
        for winner in served
        if (plan := winner.plan_for(workload)) and plan.tiling in index_of
    ]

    bench = Bench(workload, device, setup, candidates, on_trial, on_bar, cancelled, deadline)
    bench.reuse(earlier)
    if bar := find_fault(workload, default, evidence.bars):
        bench.rule_out_default(bar)
    elif DEFAULT not in bench.times:
        bench.time_default()
    for _, index in seats:
        if index not in bench.trials:
            bench.time(index)
    _search(bench, budget.trials)
    own = next((result for result in evidence.results if result.setup == setup), None)
    verdict = judge(bench, _rivals(seats, own, evidence))
    compared = {knobs_mark(candidates[index].knobs) for index in verdict.compared}
    compared |= {knobs_mark(winner.finalist.knobs) for winner, index in seats if index in verdict.compared}
    if own:  # what its forerunner beat stays beaten, even once those trials are pruned
        compared |= set(own.compared or ()) - {knobs_mark(finalist.knobs) for finalist in own.finalists}
    return Result(
        key=workload.key,
        workload=workload.to_json(),
        setup=setup,
        trials=bench.next_number,
        default_us=verdict.default_us,
        default_digest=default.tiling.digest(),
        finalists=tuple(
            Finalist(
                knobs=candidates[index].knobs,
                digest=candidates[index].plan.tiling.digest(),
                time_us=time,
                verified=bench.verified(index),
            )
            for index, time in verdict.finalists.items()
        ),
        default_verified=None if verdict.default_us is None else bench.verified(DEFAULT),
        default_is_reference=workload.op.reference is None,
        compared=tuple(sorted(compared)),
    )


def _rivals(seats: Sequence[tuple[Winner, int]], own: Result | None, evidence: Evidence) -> Rivals:
    """`own` is the standing result of the sweep's set-up."""
    unmet = tuple(
        index for winner, index in seats if not own or not has_met(own, winner.result, evidence.bars)
    )
    measured = [(winner, index) for winner, index in seats if winner.result.source == "measured"]
    # A winner that this set-up has already beaten holds nothing.
    for winner, index in sorted(measured, key=lambda seat: seat[0].result is not own):
        if winner.result is own or index in unmet:
            default_us = winner.result.default_us
            return Rivals(index, winner.finalist.time_us / default_us if default_us else 1, unmet)
    return Rivals(unmet=unmet)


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
        bench.time(index, give_up_us=_HOPELESS * min(bench.times.values()) if bench.times else None)
        search.tell(bench.times.get(index))
