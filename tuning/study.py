"""Tune one workload on one device. Nothing here knows which device it is, or where trials are stored."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from math import inf, isfinite
from time import monotonic
from typing import NamedTuple

from tilewright.kernels.device import Device
from tilewright.kernels.inspection import BY_PROGRAM, Inspector
from tilewright.tiling.bars import Bar, find_bar, find_fault
from tilewright.tiling.launches import Tiling
from tilewright.tiling.op import Plan
from tilewright.tiling.precedence import has_met
from tilewright.tiling.results import Cache, Finalist, Finding, Result, Trial, knobs_mark
from tilewright.tiling.winners import NO_EVIDENCE, Evidence
from tilewright.tiling.workloads import Workload
from tilewright.tuning.candidates import Candidate, Pool, Prior, appraise
from tilewright.tuning.finalists import Ranking, Rivals, judge
from tilewright.tuning.incumbents import Winner, common_ground, served_winners
from tilewright.tuning.significance import EXTRA_TIMINGS
from tilewright.tuning.stock import inherited
from tilewright.tuning.trials import DEFAULT, Bench, Cancelled
from tilewright.tuning.walk import walk

__all__ = ["Budget", "Cancelled", "tune"]

_HOPELESS = 2  # times the fastest so far
_SURVEYED = 200  # the most estimates that order an NPU's trials, where each takes a run on the CPU
_SURVEY_SECONDS = 30


class Budget(NamedTuple):
    trials: int = 100  # the default and reused trials included
    seconds: float | None = None


def tune(
    workload: Workload,
    device: Device,
    prior: Prior,
    *,
    inspector: Inspector = BY_PROGRAM,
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
    pool = Pool(workload, lambda plan: find_bar(workload, plan, evidence.bars))
    default = pool[DEFAULT].plan
    seats = [(it, index) for it in served if (index := pool.admit(it.finalist.knobs)) is not None]
    if workload.kernel.space:  # a sweep that is resumed had left the proposals behind
        for trial in earlier:
            pool.admit(trial.knobs)
    if workload.kernel.program:
        pool[:] = [appraise(workload, candidate.plan, prior, cache) for candidate in pool]
    elif setup.times == "measured":
        device.expect(workload, [default.tiling])
        survey_ends = monotonic() + min((deadline - monotonic()) / 4, _SURVEY_SECONDS)
        _survey(pool, partial(appraise, workload, prior=prior, cache=cache), inspector, survey_ends)

    bench = Bench(workload, device, inspector, setup, pool, on_trial, on_bar, cancelled, deadline)
    bench.reuse(earlier)
    if bar := find_fault(workload, default, evidence.bars):
        bench.rule_out_default(bar)
    elif DEFAULT not in bench.times:
        bench.time_default()
    if DEFAULT in bench.times and not workload.kernel.program:  # an author's default may well be wrong
        bench.passes_full_check(DEFAULT)
    for _, index in seats:  # a stored trial may have been of other bytes, at other offsets
        if index not in bench.timings and (index not in bench.trials or index in bench.times):
            bench.time(index)
    _search(bench, pool, budget.trials)
    own = next((result for result in evidence.results if result.setup == setup), None)
    rivals = _rivals(seats, own, evidence)
    ranking = judge(bench, rivals)
    compared = {knobs_mark(pool[index].knobs) for index in ranking.compared}
    compared |= {
        knobs_mark(winner.finalist.knobs)
        for winner, index in seats
        if index in ranking.compared or _has_forfeited(winner, bench.trials.get(index))
    }
    if own:  # what its forerunner beat stays beaten, even once those trials are pruned
        compared |= set(own.compared or ()) - {knobs_mark(finalist.knobs) for finalist in own.finalists}
    return Result(
        key=workload.key,
        workload=workload.to_json(),
        setup=setup,
        trials=bench.next_number,
        default_us=ranking.default_us,
        default_digest=default.tiling.digest(),
        finalists=tuple(
            Finalist(
                knobs=pool[index].knobs,
                digest=pool[index].plan.tiling.digest(),
                time_us=time,
                verified=bench.verified(index),
            )
            for index, time in ranking.finalists.items()
        ),
        default_verified=None if ranking.default_us is None else bench.verified(DEFAULT),
        warnings=(
            *inspector.warnings,
            *(
                Finding(text=f"the knobs {json.dumps(it)} were skipped: {cause}")
                for cause, it in pool.mistakes.items()
            ),
        ),
        default_is_reference=workload.op.reference is None,
        compared=tuple(sorted(compared)),
        stock=inherited(
            own, [(pool[one].knobs, pool[other].knobs) for one, other in _gains(ranking, rivals)]
        ),
    )


def _gains(ranking: Ranking, rivals: Rivals) -> Iterator[tuple[int, int]]:
    """Each finalist with a candidate that it has beaten beyond doubt."""
    order = list(ranking.finalists)
    if ranking.default_us:
        yield from ((index, DEFAULT) for index in order)
    if rivals.holder is not None and rivals.holder in order:
        yield from ((index, rivals.holder) for index in order[: order.index(rivals.holder)])


def _has_forfeited(winner: Winner, trial: Trial | None) -> bool:
    """By failing a check. One that has run right on an NPU outlives a mishap there; an estimate does not."""
    if trial is None or trial.time_us is not None:
        return False
    return trial.status == "rejected" or winner.result.source == "simulated"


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


def _survey(pool: Pool, price: Callable[[Plan], Candidate], inspector: Inspector, ends: float) -> None:
    """Each estimate takes a run on the CPU, so in a large pool the search itself picks which to make."""
    estimates: dict[int, float | None] = {}
    order = walk(pool, lambda: estimates, inspector.expect, [DEFAULT], exhaustive=len(pool) <= _SURVEYED)
    for index in islice(order, _SURVEYED):
        candidate = price(pool[index].plan)
        estimates[index] = candidate.prior_us if isfinite(candidate.prior_us) else None
        if monotonic() > ends:
            break
    for index, estimate in estimates.items():
        pool[index] = pool[index]._replace(prior_us=estimate or inf)


def _search(bench: Bench, pool: Pool, most_trials: int) -> None:
    def outcomes() -> dict[int, float | None]:
        return dict.fromkeys(bench.trials) | bench.times

    def expect(tilings: Iterable[Tiling]) -> None:
        if not has_program:
            likely = list(tilings)
            bench.inspector.expect(likely)
            bench.device.expect(bench.workload, likely)

    has_program = bench.workload.kernel.program is not None
    by_prior = sorted(range(len(pool)), key=lambda index: pool[index].prior_us)
    # One sweep serves every offset, so the most promising candidate that can is tried first.
    portable = next(filter(bench.is_portable, by_prior), DEFAULT)
    # With no prior to say where not to look, estimates are cheap enough to make them all.
    exhaustive = bench.estimates and not has_program and len(pool) <= most_trials
    for index in walk(pool, outcomes, expect, [portable], exhaustive):
        # A gain counts only once it is confirmed, so each trial sets aside time for four rounds.
        owed = 1 + min(EXTRA_TIMINGS, 4 * (len(bench.trials) + 1))
        if len(bench.trials) >= most_trials or not bench.has_time_for(owed):
            return
        bench.time(index, give_up_us=_HOPELESS * min(bench.times.values()) if bench.times else None)
