"""From a search's trials to the tilings that may be served, in the order to serve them."""

from collections.abc import Container, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from math import sqrt
from typing import NamedTuple

from tilewright.kernels.device import Timing
from tilewright.tiling.errors import Refused
from tilewright.tuning.significance import (
    CONTENDERS,
    EXTRA_TIMINGS,
    FALSE_CHANGE_RATE,
    FALSE_WIN_RATE,
    TIE,
    Race,
    clears_model_error,
    estimate_wins,
    time_us,
)
from tilewright.tuning.trials import DEFAULT, Bench

_MOST_FINALISTS = 3
_UNLUCKY = 1.25  # a trial this much slower than the default's was not merely unlucky


class Rivals(NamedTuple):
    """The candidates that are being served, or would be to some request."""

    holder: int | None = None  # the measured winner
    ratio: float = 1  # of the holder's time to the default's, when it won
    unmet: tuple[int, ...] = ()  # winners that no sweep under this set-up has been compared with


class Ranking(NamedTuple):
    default_us: float | None
    finalists: dict[int, float]  # times by candidate
    compared: list[int]  # the candidates that had a fair chance against them


class _BaselineFailed(Exception):
    """The candidate that the others were being measured against."""


def judge(bench: Bench, rivals: Rivals) -> Ranking:
    """Raises `Refused` if nothing works."""
    while True:
        baseline = _baseline(bench, rivals)
        with suppress(_BaselineFailed):
            ranking = _judge_estimates(bench, baseline) if bench.estimates else _race(bench, baseline, rivals)
            return ranking if baseline == DEFAULT else _without_default(bench, baseline, ranking)


def _baseline(bench: Bench, rivals: Rivals) -> int:
    """What a winner has to beat: the default or, where that fails, the holder or else the fastest."""
    times = bench.times
    if DEFAULT in times:
        return DEFAULT
    ranked = sorted(_rank(bench, times), key=lambda index: index != rivals.holder)
    if (found := next(filter(bench.passes_full_check, ranked), None)) is not None:
        return found
    default = bench.trials[DEFAULT]
    raise Refused(
        f"the default tiling cannot be timed ({default.status}): {default.reason}. "
        f"None of the {len(bench.trials) - 1} other tilings that were tried works either"
    )


def _time_baseline(bench: Bench, baseline: int) -> Timing:
    if timing := bench.time_default() if baseline == DEFAULT else bench.time(baseline):
        return timing
    raise _BaselineFailed


def _without_default(bench: Bench, baseline: int, ranking: Ranking) -> Ranking:
    """The baseline is a finalist too. With no default to fall back on, so is one that serves every offset."""
    assert ranking.default_us
    finalists = ranking.finalists | {baseline: ranking.default_us}
    if not any(map(bench.is_portable, finalists)):
        for index in filter(bench.is_portable, _rank(bench, bench.times)):
            if bench.passes_full_check(index) and (timing := bench.timings.get(index) or bench.time(index)):
                finalists[index] = time_us(timing)
                break
    return Ranking(None, finalists, ranking.compared)


def _judge_estimates(bench: Bench, baseline: int) -> Ranking:
    default = bench.timings.get(baseline) or _time_baseline(bench, baseline)
    default_us = time_us(default)
    gainers = {index: time for index, time in bench.times.items() if clears_model_error(time, default_us)}
    winners = (
        index
        for index in _rank(bench, gainers)
        if (timing := bench.timings.get(index) or bench.time(index)) and estimate_wins(timing, default)
    )
    finalists: dict[int, float] = {}
    for index in winners:
        # The last place is for one that serves every offset, and no request gets past that one.
        portable = bench.is_portable(index)
        if (portable or len(finalists) < _MOST_FINALISTS - 1) and bench.passes_full_check(index):
            finalists[index] = bench.times[index]
            if portable:
                break
    return Ranking(default_us, finalists, list(bench.times))


def _race(bench: Bench, baseline: int, rivals: Rivals) -> Ranking:
    if baseline not in bench.timings:
        _time_baseline(bench, baseline)
    held, times = rivals.holder, bench.times
    limit_us = times.pop(baseline) * _UNLUCKY
    ranked = _rank(bench, {index: time for index, time in times.items() if time < limit_us or index == held})
    seated = _seat(bench, {held, *rivals.unmet}, ranked, len(ranked))
    contenders = {
        index: times[index] for index in islice(filter(bench.passes_full_check, seated), CONTENDERS)
    }
    race = Race(baseline, contenders)
    last_timing = len(bench.durations) + EXTRA_TIMINGS - 1  # one may have gone to the default

    def can_afford(count: int) -> bool:
        """No budget cuts short the first comparison with a winner."""
        is_owed = not race.is_decisive and not contenders.keys().isdisjoint(rivals.unmet)
        return is_owed or (len(bench.durations) + count <= last_timing and bench.has_time_for(count))

    race.run(
        lambda index: _time_baseline(bench, index) if index == baseline else bench.time(index),
        partial(_seat, bench, {held}),
        can_afford,
    )
    margin, times = race.margin(FALSE_WIN_RATE), race.times() or bench.times
    default_us = times.pop(baseline)
    winners = {index: time for index, time in times.items() if time * margin < default_us}
    order = _rank(bench, winners)
    if held is not None and held in times:
        # It has won beyond doubt once, so only a gain beyond doubt unseats it, the default's included.
        held_us, margin = times[held], race.margin(FALSE_CHANGE_RATE)
        both_sweeps_us = sqrt(held_us * rivals.ratio * default_us)
        if held_us < default_us * margin and both_sweeps_us < default_us:
            winners.setdefault(held, both_sweeps_us)
            order = [*[index for index in order if times[index] * margin < held_us], held, *order]
    # One that looked faster, but had no time to prove it, has not lost.
    best_us = winners[order[0]] if order else default_us
    compared = [index for index, time in bench.times.items() if race.is_decisive or time >= best_us]
    return Ranking(default_us, {index: winners[index] for index in order}, [baseline, *order, *compared])


def _rank(bench: Bench, times: dict[int, float]) -> list[int]:
    """Fastest first, but one that serves every offset wins a tie."""
    return sorted(times, key=lambda index: times[index] * (1 if bench.is_portable(index) else TIE))


def _seat(bench: Bench, held: Container[int | None], ranked: Sequence[int], seats: int) -> list[int]:
    """The leader, any holder and the best that serves every offset always go on; others, if seats remain."""
    holders = [index for index in ranked if index in held]
    sure = dict.fromkeys([*ranked[:1], *holders, *islice(filter(bench.is_portable, ranked), 1)])
    return list(sure | dict.fromkeys(ranked))[: max(seats, len(sure))]
