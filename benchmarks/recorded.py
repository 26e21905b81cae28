"""An exhaustively timed search space, and the record of one search's way through it."""

import csv
import gzip
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

CAP = 300


@dataclass(frozen=True)
class Space:
    name: str
    rows: list[tuple[int, ...]]  # the parameters of each legal candidate
    times: NDArray[np.float64]  # NaN where it fails
    prior: NDArray[np.float64]  # NaN where there is none

    @cached_property
    def knobs(self) -> list[dict[str, int]]:
        return [{f"p{axis}": value for axis, value in enumerate(row)} for row in self.rows]

    @property
    def columns(self) -> list[tuple[int, ...]]:
        return list(zip(*self.rows, strict=True))


def read_space(path: Path) -> Space:
    """Integer parameters, then `invalid`, with `mean_ms` and `prior_ms` among the later columns."""
    with gzip.open(path, "rt", encoding="utf-8-sig", newline="") as file:
        records = list(csv.DictReader(file))
    names = list(records[0])
    parameters = names[: names.index("invalid")]
    return Space(
        path.name.removesuffix(".csv.gz"),
        [tuple(int(record[name]) for name in parameters) for record in records],
        np.array([np.nan if record["invalid"] else float(record["mean_ms"]) for record in records]),
        np.array([float(record.get("prior_ms") or "nan") for record in records]),
    )


class Finished(Exception):
    """The search is within 2% of the optimum, or at the cap."""


@dataclass
class Replay:
    """A trial is one distinct row: repeats are free, and a row that fails is not."""

    space: Space
    tried: dict[int, float] = field(default_factory=dict)

    def time(self, index: int) -> float | None:
        """Raises `Finished` once there is nothing more to learn."""
        time = self.tried[index] = float(self.space.times[index])
        if time <= 1.02 * np.nanmin(self.space.times) or len(self.tried) == CAP:
            raise Finished
        return None if np.isnan(time) else time

    def trials_to(self, loss: float) -> int:
        near = np.array(list(self.tried.values())) <= (1 + loss) * np.nanmin(self.space.times)
        return int(near.argmax()) + 1 if near.any() else CAP
