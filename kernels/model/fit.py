"""Fitting the timing model: to the published timings, or to a user's own device."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from tilewright.kernels.model.formula import time_us
from tilewright.kernels.model.pricing import PACKAGE, Model, embedded_model
from tilewright.kernels.model.profiled import profiled
from tilewright.kernels.model.rows import TimedRow
from tilewright.kernels.model.terms import FIRST_GUESSES, GUESSED, TermTable, names_for
from tilewright.kernels.model.work import Observation
from tilewright.tiling.socs import find_soc

Floats = NDArray[np.float64]

_NOISE = 0.05  # in log time; errors beyond it count by their size, not its square
_PULL = 0.1  # a parameter moved by a factor of e costs as much as a log error of this
_LOOSE_PULL = 0.02
_STEP = 1e-5  # for derivatives

Fit = Callable[[Sequence[Observation]], Model]


def published() -> list[Observation]:
    lines = (PACKAGE / "data" / "kernel_times.jsonl").read_bytes().splitlines()
    rows = map(TimedRow.model_validate_json, lines)
    return [Observation(row.work(), find_soc(row.soc), row.measured_us, row.group) for row in rows]


def fit_published(
    rows: Sequence[Observation],
    calls: Sequence[Observation] | None = None,
    start: Mapping[str, float] = FIRST_GUESSES,
) -> Model:
    """To these published rows and profiled calls. All the calls are taken unless some are given."""
    observations = [*rows, *(profiled() if calls is None else calls)]
    return _fit(observations, start, {name: _PULL for name in start if name not in GUESSED})


def fit_device(observations: Sequence[Observation]) -> Model:
    """Pulled toward the embedded model, and least so where that says little about this device."""
    loose = ("launch_us", "block_us", *GUESSED)
    names = {name for soc in {seen.soc for seen in observations} for name in names_for(soc, "direct")}
    pulls = {name: _LOOSE_PULL if name.startswith(loose) else _PULL for name in sorted(names)}
    return _fit(observations, embedded_model().parameters, pulls) if pulls else embedded_model()


def _fit(
    observations: Sequence[Observation], start: Mapping[str, float], pulls: Mapping[str, float]
) -> Model:
    """Moves the parameters that `pulls` names. It works in logarithms, of both times and parameters."""
    measured = np.log([[seen.measured_us] for seen in observations])
    pull = np.array([[weight] for weight in pulls.values()])

    def residuals(moves: Floats) -> Floats:
        """A column of residuals for each column of moves."""
        moved: dict[str, Any] = {
            name: start[name] * np.exp(move) for name, move in zip(pulls, moves, strict=True)
        }
        terms = TermTable({**start, **moved})
        errors = (
            np.log([time_us(work, soc, terms[soc, work.launch]) for work, soc, *_ in observations]) - measured
        )
        return np.vstack([errors * np.sqrt(2 / (1 + np.hypot(1, errors / _NOISE))), pull * moves])

    def residual(moves: Floats) -> Floats:
        return residuals(moves[:, None])[:, 0]

    def jacobian(moves: Floats) -> Floats:
        columns = residuals(moves[:, None] + _STEP * np.eye(len(moves), len(moves) + 1))
        return (columns[:, :-1] - columns[:, -1:]) / _STEP

    # The bounds keep wild measurements from driving the soft maxima to overflow.
    reach = np.array([0.7 if name.endswith("_norm") else 6 for name in pulls])
    best = least_squares(
        residual,
        np.zeros(len(pulls)),
        jacobian,
        (-reach, reach),
        ftol=1e-6,
        max_nfev=60,
    )
    fitted = {
        name: float(f"{start[name] * np.exp(move):.4g}") for name, move in zip(pulls, best.x, strict=True)
    }
    return Model({**start, **fitted})
