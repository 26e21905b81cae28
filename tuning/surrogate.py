"""What the trials so far say of the untried candidates: a Gaussian process on the prior's error.

It models speed, as a fraction of the best so far. Unlike time or its logarithm, speed is bounded, so the
many hopeless candidates look alike and the few good ones stand apart.
"""

from collections.abc import Hashable, Sequence
from math import inf, pi, sqrt
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve_triangular
from scipy.special import ndtr

Floats = NDArray[np.floating[Any]]

# The same for every space.
_LENGTH = 1.5  # over which errors are alike, in a feature's ranges: trends reach across the whole space
_NOISE = 0.01  # the share of the variance that no neighbour explains
_TREND_DOUBT = 0.5  # the spread of the errors in the prior's trends, against that of the smooth errors
_FIRST_DOUBT = 0.2  # the prior's assumed error, which weighs as much as one trial
_FIRST_PICKS = 2  # taken in the prior's order, since a spread needs two trials


class Surrogate:
    """A column holds one feature of every candidate. The prior is a time in any unit, or not finite.

    The error is the sum of three unknowns: a level, a weight for each of the prior's trends, and a smooth
    function of the features and the prior. The Cholesky factor grows by one row with each trial.
    """

    def __init__(self, columns: Sequence[Sequence[Hashable]], prior: Sequence[float], seed: int) -> None:
        speeds = np.nan_to_num(1 / np.array(prior, float))
        self._prior = (speeds / (speeds.max() or 1)).astype(np.float32)
        self._features = [_feature(column) for column in columns]
        self._trends = _trends(self._prior, self._features)
        self._variances = 2 + (self._trends**2).sum(axis=0)
        self._by_prior = np.lexsort((np.random.default_rng(seed).random(len(speeds)), -speeds))
        self._tried: list[int] = []
        self._speeds: list[float] = []
        self._gains: Floats | None = None  # as of the last `favourite`
        # The factor's inverse times the covariances. The columns of the tried candidates hold the factor.
        self._rows = np.empty((16, len(speeds)), np.float32)

    def observe(self, index: int, time: float | None) -> None:
        """`time` is None for a failure."""
        count = len(self._tried)
        if count == len(self._rows):
            self._rows = np.concatenate([self._rows, np.empty_like(self._rows)])
        rows, pivot = self._rows[:count], sqrt(self._variances[index] + _NOISE)
        row = self._rows[count] = (self._covariances(index) - rows[:, index] @ rows) / pivot
        self._rows[count, index] = pivot
        self._variances = np.maximum(self._variances - row**2, 1e-6)
        self._tried.append(index)
        self._speeds.append(np.nan if time is None else 1 / time)

    def favourite(self) -> tuple[int, float]:
        """The untried candidate with the highest expected gain in speed, and that gain."""
        tried, speeds = self._tried, np.array(self._speeds)
        if np.isfinite(speeds).sum() < _FIRST_PICKS:
            return self.overlooked(len(tried) + 1)[0], inf
        speeds = np.nan_to_num(speeds, nan=np.nanmin(speeds)) / np.nanmax(speeds)
        errors, rows = speeds - self._prior[tried], self._rows[: len(tried)]
        level = float(errors.mean())
        weights = solve_triangular(rows[:, tried].T, errors - level, lower=True).astype(np.float32)
        means = self._prior + level + weights @ rows
        spreads = np.sqrt(self._variances) * sqrt((weights @ weights + _FIRST_DOUBT**2) / len(tried))
        leads = (means - 1) / spreads
        gains = spreads * (leads * ndtr(leads) + np.exp(-(leads**2) / 2) / sqrt(2 * pi))
        gains[tried] = -inf
        self._gains = gains
        return int(gains.argmax()), float(gains.max())

    def leaders(self, count: int) -> list[int]:
        """About that many untried candidates that come close to the favourite."""
        if self._gains is None or count >= len(self._gains):
            return self.overlooked(len(self._tried) + count)
        return [
            int(index) for index in np.argpartition(-self._gains, count)[:count] if index not in self._tried
        ]

    def overlooked(self, count: int) -> list[int]:
        """Those of the prior's first picks that are still untried."""
        return [int(index) for index in self._by_prior[:count] if index not in self._tried]

    def _covariances(self, index: int) -> Floats:
        squares = (self._prior - self._prior[index]) ** 2
        for feature in self._features:
            squares += feature.squared_distances(index)
        distances = np.sqrt(3 * squares)
        smooth = (1 + distances) * np.exp(-distances)  # Matérn 3/2
        covariances: Floats = 1 + self._trends[:, index] @ self._trends + smooth
        return covariances


class _Feature(NamedTuple):
    levels: NDArray[np.intp]  # of each candidate
    points: Floats | None  # of each level, a row for each coordinate; None where levels are only equal or not

    def squared_distances(self, index: int) -> Floats:
        """From one candidate to each. A table of all pairs would not fit for a knob of many values."""
        level = self.levels[index]
        if self.points is None:
            return np.where(self.levels == level, 0, 1 / _LENGTH**2).astype(np.float32)
        ranks, alignments = (self.points - self.points[:, level, None]) ** 2
        distances: Floats = ((ranks + alignments / 2) / _LENGTH**2).astype(np.float32)[self.levels]
        return distances


def _feature(column: Sequence[Any]) -> _Feature:
    """Numbers are near when their ranks are, and when like powers of two divide them, because hardware
    rewards alignment. None ranks below them all. Any other values are only equal or not.
    """
    values, points = list(dict.fromkeys(column)), None
    if all(isinstance(value, int | float | None) for value in values):
        values.sort(key=lambda value: -inf if value is None else value)
        twos = np.array([max(1, it & -it).bit_length() if isinstance(it, int) else 1 for it in values])
        points = np.array([np.linspace(0, 1, len(values)), twos / max(1, np.ptp(twos))])
    level_of = {value: level for level, value in enumerate(values)}
    return _Feature(np.array([level_of[value] for value in column]), points)


def _trends(prior: Floats, features: Sequence[_Feature]) -> Floats:
    """The prior, and its mean effect of each feature: a device may make more of any, or less, or nothing."""
    whole = prior - prior.mean()
    effects = [(np.bincount(levels, whole) / np.bincount(levels))[levels] for levels, _ in features]
    groups = (np.array([whole]), np.array(effects))
    scaled = [group / (sqrt((group**2).sum() / len(prior)) or 1) for group in groups]
    return np.vstack(scaled, dtype=np.float32) * _TREND_DOUBT
