"""What `tilewright tune` shows: a progress bar, then the largest gains, the kernels and a summary."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from statistics import geometric_mean
from typing import TypeVar

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
from rich.table import Column, Table

from tilewright.db.database import Database
from tilewright.db.results import MAX_PAGE, ResultQuery, ResultRow, get_result, list_results
from tilewright.db.sweeps import Sweep
from tilewright.tiling.registry import find_op

SHORT = 10  # rows in each part of the short report

T = TypeVar("T")
ByKernel = dict[str, ResultRow]


@contextmanager
def progress_bar() -> Iterator[Callable[[Sweep], None]]:
    columns = ("Tuning", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    progress = Progress(*columns, console=Console(stderr=True), redirect_stdout=False)
    task = progress.add_task("")

    def advance(sweep: Sweep) -> None:
        progress.update(task, completed=sweep.done, total=sweep.total)
        if sweep.total:
            progress.start()  # not before, or an empty bar would stand above each refusal

    try:
        yield advance
    finally:
        if progress.live.is_started:
            progress.stop()


def results_of(db: Database, sweep: Sweep) -> list[ResultRow]:
    """In the file's order."""
    return [
        result
        for offset in range(0, sweep.total, MAX_PAGE)
        for result in list_results(db, ResultQuery(sweep=sweep.id, limit=MAX_PAGE, offset=offset)).items
    ]


class Report:
    def __init__(self, db: Database, sweep: Sweep, results: list[ResultRow], all_rows: bool) -> None:
        self._db, self._sweep, self._results = db, sweep, results
        self._most = len(results) if all_rows else SHORT
        self._timed = [row for row in results if row.best_us]
        self._kind = "estimated" if sweep.device == "sim" else "measured"
        self._is_cut = False
        # Names are the user's text, so nothing in them is markup.
        self._console = Console(markup=False, emoji=False, highlight=False)

    def print(self) -> None:
        self._print_gains()
        self._print_kernels()
        self._print_errors()
        self._print_summary()
        if self._is_cut:
            self._say("Add --all-rows to see every row.")

    def _print_gains(self) -> None:
        rows, title = self._timed, "Results"
        if len(rows) > self._most:
            gains = sorted(filter(_gains, rows), key=lambda row: -(row.speedup or math.inf))
            rows, title, self._is_cut = gains[: self._most], "The largest gains", True
        self._table(
            f"{title}, {self._kind}",
            ("Workload", "Op", "Kernel"),
            ("Trials", "Default µs", "Tuned µs", "Speed-up"),
            [
                (
                    *_names(row),
                    row.kernel,
                    row.trials,
                    row.default_us or "failed",
                    row.best_us,
                    _ratio(row.speedup),
                )
                for row in rows
            ],
        )
        for row in filter(_gains, rows):
            if knobs := self._own_knobs(row):
                self._say(f"The winner for {_name(row)} has {knobs}.")

    def _own_knobs(self, row: ResultRow) -> str:
        """Of a user's op, whose author knows what they mean and may want to write them into the source."""
        if any(kernel.program for kernel in find_op(str(row.op)).kernels):
            return ""
        finalists = detail.finalists if (detail := get_result(self._db, row.id)) else ()
        knobs = next((it.knobs for it in finalists if it.time_us == row.best_us), {})
        return ", ".join(f"{name}={value}" for name, value in knobs.items())

    def _print_kernels(self) -> None:
        """Each workload if there are few, and otherwise each op."""
        workloads: dict[object, ByKernel] = defaultdict(dict)
        repeats: Counter[object] = Counter()
        for row in self._timed:
            alike = (row.name, row.op, str(row.key).split("/", 2)[2])
            repeats[alike, row.kernel] += 1
            workloads[alike, repeats[alike, row.kernel]][str(row.kernel)] = row
        compared = [rows for rows in workloads.values() if len(rows) > 1]
        kernels = sorted({kernel for rows in compared for kernel in rows})
        title, times = f"The kernels side by side, tuned and {self._kind}", [f"{it} µs" for it in kernels]
        if len(compared) <= self._most:
            lines: list[Sequence[object]] = [
                (
                    *_names(next(iter(rows.values()))),
                    *(rows[kernel].best_us if kernel in rows else None for kernel in kernels),
                    _fastest(rows),
                )
                for rows in compared
            ]
            self._table(title, ("Workload", "Op"), (*times, "Faster"), lines)
            return
        by_op = _grouped(compared, lambda rows: next(iter(rows.values())).op)
        lines = [
            (
                op,
                len(alike),
                *(_total([rows[it] for rows in alike if it in rows], "best_us") for it in kernels),
                ", ".join(f"{it} in {wins}" for it, wins in Counter(map(_fastest, alike)).most_common()),
            )
            for op, alike in by_op.items()
        ]
        self._table(f"{title}, over all calls", ("Op",), ("Workloads", *times, "Faster"), lines)

    def _print_errors(self) -> None:
        errors = [row for row in self._results if row.error]
        for row in errors[: self._most]:
            kernel = f" on the {row.kernel} kernel" if row.kernel else ""
            self._say(f"Not tuned, {row.name or 'unnamed'}{kernel}: {row.error}", "red")
        if len(errors) > self._most:
            self._say(f"{len(errors) - self._most} more were not tuned.", "red")
            self._is_cut = True

    def _print_summary(self) -> None:
        """By kernel, since a call runs on one of them only."""
        if not self._timed:
            return
        self._say(f"On {self._sweep.soc}, with a {self._sweep.cache} cache:")
        for kernel, rows in _grouped(self._timed, lambda row: row.kernel).items():
            self._say(f"With the {kernel} kernel, {sum(map(_gains, rows))} of {len(rows)} workloads gain.")
            if rows := [row for row in rows if row.speedup]:
                mean = geometric_mean(row.speedup or 1 for row in rows)
                self._say(
                    f"  {self._kind.title()} speed-up: {mean:.2f}x as a geometric mean; "
                    f"{_total(rows, 'default_us'):,.0f} to {_total(rows, 'best_us'):,.0f} µs over all calls."
                )
        if self._sweep.device == "sim":
            self._say("These times are the timing model's estimates: nothing ran on an NPU.")

    def _table(
        self, title: str, texts: Sequence[str], figures: Sequence[str], lines: Sequence[Sequence[object]]
    ) -> None:
        if not lines:
            return
        columns = [Column(heading, overflow="fold") for heading in texts]
        columns += [
            Column(heading.replace(" ", "\n", 1), justify="right", no_wrap=True) for heading in figures
        ]
        table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        for line in lines:
            table.add_row(*map(_cell, line))
        self._say(title, "bold")
        self._console.print(table)

    def _say(self, text: str, style: str | None = None) -> None:
        self._console.print(_printable(text), style=style, soft_wrap=True)


def _gains(row: ResultRow) -> bool:
    """Anything that works gains on a default that does not."""
    return (row.best_us or math.inf) < (row.default_us or math.inf)


def _fastest(rows: ByKernel) -> str:
    (least, kernel), (second, _), *_ = sorted((row.best_us, kernel) for kernel, row in rows.items())
    return "neither" if least == second else kernel


def _total(rows: Sequence[ResultRow], time: str) -> float:
    return math.fsum(row.count * getattr(row, time) for row in rows)


def _grouped(items: Sequence[T], key: Callable[[T], object]) -> dict[object, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def _name(row: ResultRow) -> str:
    return row.name or f"{row.op} (result {row.id})"


def _names(row: ResultRow) -> tuple[str | None, str | None]:
    return row.name, row.op


def _ratio(speedup: float | None) -> str | None:
    return None if speedup is None else f"{speedup:.2f}x"


def _cell(value: object) -> str:
    return "-" if value is None else f"{value:,.2f}" if isinstance(value, float) else _printable(str(value))


def _printable(text: str) -> str:
    """A control character in a name must not reach the terminal."""
    return "".join(character if character.isprintable() else "?" for character in text)
