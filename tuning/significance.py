"""When a gain is beyond doubt: by the model's error for an estimate, by the noise for a measurement."""

from collections.abc import Callable, Mapping, Sequence
from math import exp, inf, log, sqrt
from statistics import fmean, median

import numpy as np
from scipy.special import stdtrit

from tilewright.kernels.device import Timing

LEAST_ESTIMATED_GAIN = 0.20  # about the model's error
TIE = 1.01  # times within this ratio are equal, however quiet the device
FALSE_WIN_RATE = 0.01  # for all the contenders of a race together
FALSE_CHANGE_RATE = 0.0005  # of unseating a winner, which every later sweep may attempt again
EXTRA_TIMINGS = 30
CONTENDERS = 6
_SEATS = (CONTENDERS, 3, 2)  # in the first round, the second, and each later one
_LEAST_ROUNDS, _MOST_ROUNDS = 3, 10


def time_us(timing: Timing) -> float:
    return median(timing.samples_us)


def clears_model_error(estimate_us: float, default_us: float) -> bool:
    return estimate_us <= default_us * (1 - LEAST_ESTIMATED_GAIN)


def estimate_wins(timing: Timing, default: Timing) -> bool:
    """Whether the gain is above the model's error, and remains whichever guessed term is off."""
    return clears_model_error(time_us(timing), time_us(default)) and all(
        ours < theirs for ours, theirs in zip(timing.what_if_us, default.what_if_us, strict=True)
    )


class Race:
    """The default and the contenders, timed in rounds, so that drift slows them all alike.

    The times that made them contenders were picked for being low, so only new ones count as evidence.
    """

    def __init__(self, default: int, contenders: Mapping[int, float]) -> None:
        self._default = default
        self._seeding = {index: log(time) for index, time in contenders.items()}
        self._running = list(contenders)
        self._rounds: list[dict[int, float]] = []  # log times by candidate

    def run(
        self,
        time: Callable[[int], Timing | None],
        seat: Callable[[Sequence[int], int], list[int]],
        can_afford: Callable[[int], bool],
    ) -> None:
        """`seat` picks who goes on, given the ranking and the seats. A contender that fails is out."""
        while self._running and len(self._rounds) < _MOST_ROUNDS and can_afford(len(self._running) + 1):
            turns = [self._default, *self._running]
            if len(self._rounds) % 2:
                turns.reverse()
            times = {index: log(time_us(timing)) for index in turns if (timing := time(index))}
            self._rounds.append(times)
            ranked = sorted(times.keys() - {self._default}, key=self._form)
            self._running = seat(ranked, _SEATS[min(len(self._rounds), len(_SEATS) - 1)])

    @property
    def rounds(self) -> int:
        return len(self._rounds)

    @property
    def is_decisive(self) -> bool:
        """Whether it has run enough rounds to tell a gain from noise."""
        return len(self._rounds) >= _LEAST_ROUNDS

    def times(self) -> dict[int, float]:
        """The geometric mean of the default's times, and of each contender's that lasted."""
        lasted = (self._default, *self._running) if self._rounds else ()
        return {index: exp(fmean(times[index] for times in self._rounds)) for index in lasted}

    def margin(self, error_rate: float) -> float:
        """The ratio of two such times that noise does not explain, by Student's t and Bonferroni's bound."""
        if not self.is_decisive or not self._running:
            return inf
        # A log time is its round's level, plus its candidate's, plus noise.
        *labels, times = np.array(
            [(number, *entry) for number, times in enumerate(self._rounds) for entry in times.items()]
        ).T
        design = np.hstack([label[:, None] == np.unique(label) for label in labels], dtype=float)
        levels, _, rank, _ = np.linalg.lstsq(design, times, rcond=None)
        freedom = len(times) - rank
        variance = ((times - design @ levels) ** 2).sum() / freedom
        t = stdtrit(freedom, 1 - error_rate / len(self._seeding))
        return max(exp(t * sqrt(2 * variance / len(self._rounds))), TIE)

    def _form(self, index: int) -> float:
        return self._seeding[index] + sum(times[index] for times in self._rounds)
