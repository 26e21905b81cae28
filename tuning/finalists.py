"""From a search's trials to the tilings that may be served, in the order to serve them."""

from collections.abc import Sequence
from functools import partial
from itertools import islice
from math import sqrt
from typing import NamedTuple

from tilewright.kernels.device import Timing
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


class Holder(NamedTuple):
    """The candidate that is being served."""

    candidate: int
    ratio: float  # of its time to the default's, when it won


class Verdict(NamedTuple):
    default_us: float
    finalists: dict[int, float]  # times by candidate


def judge(bench: Bench, holder: Holder | None) -> Verdict:
    default = bench.timings.get(DEFAULT) or bench.time_default()
    return _judge_estimates(bench, default) if default.what_if_us else _judge_measurements(bench, holder)


def _judge_estimates(bench: Bench, default: Timing) -> Verdict:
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
        if (portable or len(finalists) < _MOST_FINALISTS - 1) and bench.passes_emulator(index):
            finalists[index] = bench.times[index]
            if portable:
                break
    return Verdict(default_us, finalists)


def _judge_measurements(bench: Bench, holder: Holder | None) -> Verdict:
    held = holder.candidate if holder else None
    times = bench.times
    limit_us = times.pop(DEFAULT) * _UNLUCKY
    ranked = _rank(bench, {index: time for index, time in times.items() if time < limit_us or index == held})
    contenders = islice(filter(bench.passes_emulator, _seat(bench, held, ranked, len(ranked))), CONTENDERS)
    race = Race(DEFAULT, {index: times[index] for index in contenders})
    last_timing = len(bench.durations) + EXTRA_TIMINGS - 1  # one may have gone to the default
    race.run(
        lambda index: bench.time_default() if index == DEFAULT else bench.time(index),
        partial(_seat, bench, held),
        lambda count: len(bench.durations) + count <= last_timing and bench.has_time_for(count),
    )
    margin, times = race.margin(FALSE_WIN_RATE), race.times() or bench.times
    default_us = times.pop(DEFAULT)
    winners = {index: time for index, time in times.items() if time * margin < default_us}
    order = _rank(bench, winners)
    if holder and holder.candidate in times:
        # It has won beyond doubt once, so only a gain beyond doubt unseats it, the default's included.
        held_us, margin = times[holder.candidate], race.margin(FALSE_CHANGE_RATE)
        both_sweeps_us = sqrt(held_us * holder.ratio * default_us)
        if held_us < default_us * margin and both_sweeps_us < default_us:
            winners.setdefault(holder.candidate, both_sweeps_us)
            order = [*[index for index in order if times[index] * margin < held_us], holder.candidate, *order]
    return Verdict(default_us, {index: winners[index] for index in order})


def _rank(bench: Bench, times: dict[int, float]) -> list[int]:
    """Fastest first, but one that serves every offset wins a tie."""
    return sorted(times, key=lambda index: times[index] * (1 if bench.is_portable(index) else TIE))


def _seat(bench: Bench, held: int | None, ranked: Sequence[int], seats: int) -> list[int]:
    """The leader, the holder and the best that serves every offset always go on; others, if seats remain."""
    holder = [index for index in ranked if index == held]
    sure = dict.fromkeys([*ranked[:1], *holder, *islice(filter(bench.is_portable, ranked), 1)])
    return list(sure | dict.fromkeys(ranked))[: max(seats, len(sure))]
