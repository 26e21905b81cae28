"""The workloads of a PyTorch program, and what they leave out."""

import json
import logging
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from tilewright.client.arrays import Fields

VIEW_COPY_MARK = " [ViewCopy]"
_MOST_REASONS = 10

_log = logging.getLogger("tilewright.client")


class Workloads:
    """Distinct calls in the order of their first use, each with a name and a count."""

    def __init__(self) -> None:
        self._calls: Counter[str] = Counter()  # by the workload's JSON
        self._marked: set[str] = set()
        self._view_copy_launches: Counter[str] = Counter()
        self.covered_bytes = 0  # read and written by the calls that workloads express
        self.missed: Counter[str] = Counter()  # calls that no workload expresses, by reason
        self.missed_bytes: Counter[str] = Counter()

    def add(self, workload: Fields, calls: int = 1, reaches_view_copy: bool = False) -> None:
        self._calls[text := json.dumps(workload)] += calls
        if reaches_view_copy:
            self._marked.add(text)

    def add_view_copy_launch(self, workload: Fields) -> None:
        self._view_copy_launches[json.dumps(workload)] += 1

    def miss(self, reason: str, nbytes: int) -> None:
        self.missed[reason] += 1
        self.missed_bytes[reason] += nbytes

    @property
    def coverage(self) -> float:
        """The workloads' share of the bytes that all calls move, but for views and matrix products."""
        return self._share(self.covered_bytes)

    def __len__(self) -> int:
        return len(self._calls)

    def __iter__(self) -> Iterator[Fields]:
        for number, (text, calls) in enumerate(self._calls.items()):
            workload = json.loads(text)
            mark = VIEW_COPY_MARK if text in self._marked else ""
            yield {"name": f"{workload['op']}_{number}{mark}", "count": calls, **workload}

    def __str__(self) -> str:
        totals = f"{len(self)} workloads in {self._calls.total()} calls"
        return (
            f"{totals}; PyTorch sends {len(self._marked)} of these workloads to ViewCopy\n{self._left_out()}"
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a workload file, and log a warning about the calls that it lacks."""
        Path(path).write_text("".join(json.dumps(workload) + "\n" for workload in self), encoding="utf-8")
        if self.missed:
            _log.warning("%s lacks some calls. %s", path, self._left_out())

    def view_copy_launches(self) -> "Workloads":
        """What the vendor's ViewCopy gets: each write into a view with gaps, from a contiguous source."""
        launches = Workloads()
        for text, calls in self._view_copy_launches.items():
            launches.add(json.loads(text), calls, reaches_view_copy=True)
        return launches

    def _share(self, nbytes: int) -> float:
        return nbytes / ((self.covered_bytes + self.missed_bytes.total()) or 1)

    def _left_out(self) -> str:
        if not self.missed:
            return "No call was left out"
        lines = [f"The workloads cover {self.coverage:.0%} of the bytes moved outside matrix products"]
        for reason, nbytes in self.missed_bytes.most_common(_MOST_REASONS):
            lines.append(f"  not captured, {self.missed[reason]} x: {reason} ({self._share(nbytes):.0%})")
        if (more := len(self.missed) - _MOST_REASONS) > 0:
            lines.append(f"  and {more} more, which `missed` lists")
        return "\n".join(lines)
