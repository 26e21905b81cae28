"""What `tilewright tune` shows: a progress bar, then the largest gains, the kernels and a summary."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from statistics import geometric_mean
from textwrap import shorten
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from tilewright.db.database import Database
from tilewright.db.results import MAX_PAGE, ResultDetail, ResultQuery, ResultRow, get_result, list_results
from tilewright.db.sweeps import Sweep
from tilewright.service.cli.tables import Printer, cell
from tilewright.tiling.profiles import Profile
from tilewright.tiling.registry import find_op
from tilewright.tiling.results import timed_workload

SHORT = 10  # rows in each part of the short report
_NAME_WIDTH = 60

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


def print_profile(profile: Profile, all_rows: bool) -> None:
    printer, whole = Printer(), profile.total_us or 1
    shown = profile.other_kernels[: None if all_rows else SHORT]
    printer.table(
        f"Other kernels in the profile, the longest {len(shown)} of {profile.other_count:,}",
        ("Operator type", "Engine"),
        ("Calls", "Profiled µs", "Share"),
        [(it.op_type, it.engine, f"{it.calls:,}", it.total_us, f"{it.total_us / whole:.1%}") for it in shown],
    )
    share = f", of which loaded ops took {profile.workloads_us / whole:.1%}" * bool(profile.workloads_us)
    printer.say(f"The profile holds {profile.calls:,} calls in {profile.total_us:,.0f} µs{share}.")
    for note in profile.notes:
        printer.say(note)


class Report:
    def __init__(self, db: Database, sweep: Sweep, results: list[ResultRow], all_rows: bool) -> None:
        self._sweep, self._results, self._all_rows = sweep, results, all_rows
        self._most = len(results) if all_rows else SHORT
        self._timed = [row for row in results if row.best_us]
        self._kind = "estimated" if sweep.device == "sim" else "measured"
        self._is_cut = False
        self._printer = Printer()
        # Of users' ops, whose authors know what the knobs mean and can act on a warning.
        own = (row for row in self._timed if not find_op(str(row.op)).kernels[0].program)
        self._details = {row.id: detail for row in own if (detail := get_result(db, row.id))}
        self._timed = [
            row.model_copy(update={"name": _fields(self._details[row.id])})
            if not row.name and row.id in self._details
            else row
            for row in self._timed
        ]

    def print(self) -> None:
        self._print_gains()
        self._print_stock()
        self._print_kernels()
        if self._sweep.profile:
            print_profile(self._sweep.profile, self._all_rows)
        self._print_doubts()
        self._print_errors()
        self._print_summary()
        if self._is_cut:
            self._printer.say("Add --all-rows to see every row.")

    def _print_gains(self) -> None:
        rows, title = self._timed, "Results"
        is_profiled = any(row.profiled_us is not None for row in rows)
        if len(rows) > self._most:
            gains = sorted(filter(_gains, rows), key=lambda row: -(row.speedup or math.inf))
            # A profile's rows come by their time, and are worth seeing beside ours even with no gain.
            gains += [row for row in rows if is_profiled and not _gains(row)]
            rows, title, self._is_cut = gains[: self._most], "The largest gains", True
        if is_profiled:
            self._printer.table(
                f"{title}, in µs (and blocks)",
                ("Workload",),
                ("Calls", "Profiled", f"Default,\n{self._kind}", f"Tuned,\n{self._kind}", "Speed-up"),
                [_beside_profile(row) for row in rows],
            )
        else:
            self._printer.table(
                f"{title}, {self._kind}",
                ("Workload", "Op", "Kernel"),
                ("Trials", "Default\nµs", "Tuned\nµs", "Speed-up"),
                [
                    (
                        *_names(row),
                        row.kernel,
                        row.trials,
                        row.default_us or "failed",
                        row.best_us,
                        _ratio(row),
                    )
                    for row in rows
                ],
            )
        winners = [(*_names(row), knobs) for row in filter(_gains, rows) if (knobs := self._knobs(row))]
        self._printer.table("The winners' knobs", ("Workload", "Op", "Knobs"), (), winners)

    def _print_stock(self) -> None:
        rows, title = [row for row in self._timed if row.stock_us], "Against the stock call"
        if len(rows) > self._most:
            rows.sort(key=lambda row: (row.saved_over_stock_us, row.stock_speedup), reverse=True)
            rows, title, self._is_cut = rows[: self._most], "The largest savings over the stock call", True
        self._printer.table(
            f"{title}, measured",
            ("Workload", "Op", "Kernel"),
            ("Stock\nµs", "Default\nµs", "Tuned\nµs", "Speed-up", "Saved µs,\nall calls"),
            [
                (
                    *_names(row),
                    *(row.kernel, row.stock_us, row.default_us or "failed", row.best_us),
                    f"{row.stock_speedup:.2f}x",
                    row.saved_over_stock_us if row.beats_stock else "no win",
                )
                for row in rows
            ],
        )

    def _knobs(self, row: ResultRow) -> str:
        finalists = self._details[row.id].finalists if row.id in self._details else ()
        knobs = next((it.knobs for it in finalists if it.time_us == row.best_us), {})
        return _listed(knobs)

    def _print_doubts(self) -> None:
        details = self._details.values()
        doubts = [
            f"The default failed on the device for {_name(it)}." for it in self._timed if not it.default_us
        ]
        doubts += filter(
            None, (_rejections(it, self._details[it.id]) for it in self._timed if it.id in self._details)
        )
        doubts += [f"Warning for {it.op}: {warning}" for it in details for warning in it.warnings]
        doubts += [
            f"{it.op} has no reference, so its default tiling's output was taken for right."
            for it in details
            if it.default_is_reference
        ]
        doubts += [
            f"{row.op} was profiled with other block counts than its default has here. "
            "Check the SoC, the attributes, and that the profile is of this source."
            for row in self._timed
            if row.profiled_blocks and row.default_blocks not in (None, row.profiled_blocks)
        ]
        noted = _grouped([row for row in self._timed if row.stock_note], lambda row: row.stock_note)
        doubts += [
            f"No new stock time for {_name(first)}" + f" and {len(rest)} more" * bool(rest) + f": {note}"
            for note, (first, *rest) in noted.items()
        ]
        self._print_some([*dict.fromkeys(doubts)], "yellow", "more warnings")

    def _print_some(self, lines: Sequence[str], style: str, rest: str) -> None:
        for line in lines[: None if self._all_rows else SHORT]:
            self._printer.say(line, style)
        if len(lines) > SHORT and not self._all_rows:
            self._printer.say(f"{len(lines) - SHORT} {rest}.", style)
            self._is_cut = True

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
        title, times = f"The kernels side by side, tuned and {self._kind}", [f"{it}\nµs" for it in kernels]
        if len(compared) <= self._most:
            lines: list[Sequence[object]] = [
                (
                    *_names(next(iter(rows.values()))),
                    *(rows[kernel].best_us if kernel in rows else None for kernel in kernels),
                    _fastest(rows),
                )
                for rows in compared
            ]
            self._printer.table(title, ("Workload", "Op"), (*times, "Faster"), lines)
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
        self._printer.table(f"{title}, over all calls", ("Op",), ("Workloads", *times, "Faster"), lines)

    def _print_errors(self) -> None:
        lines = [
            f"Not tuned, {row.name or row.op or 'unnamed'}"
            + f" on the {row.kernel} kernel" * bool(row.kernel)
            + f": {row.error}"
            for row in self._results
            if row.error
        ]
        self._print_some(lines, "red", "more were not tuned")

    def _print_summary(self) -> None:
        """By kernel, since a call runs on one of them only."""
        if not self._timed:
            return
        self._printer.say(f"On {self._sweep.soc}, with a {self._sweep.cache} cache:")
        for kernel, rows in _grouped(self._timed, lambda row: row.kernel).items():
            self._printer.say(
                f"With the {kernel} kernel, {sum(map(_gains, rows))} of {len(rows)} workloads gain."
            )
            raced = [row for row in rows if row.stock_us]
            if rows := [row for row in rows if row.speedup]:
                mean = geometric_mean(row.speedup or 1 for row in rows)
                self._printer.say(
                    f"  {self._kind.title()} speed-up: {mean:.2f}x as a geometric mean; "
                    f"{_total(rows, 'default_us'):,.0f} to {_total(rows, 'best_us'):,.0f} µs over all calls."
                )
            if raced:
                wins = [row for row in raced if row.beats_stock]
                self._printer.say(
                    f"  {len(wins)} of {len(raced)} beat the stock call beyond the noise, and save "
                    f"{_total(wins, 'stock_us') - _total(wins, 'best_us'):,.0f} of its "
                    f"{_total(raced, 'stock_us'):,.0f} µs over all calls."
                )
        if self._sweep.device == "sim":
            self._printer.say("These times are the timing model's estimates: nothing ran on an NPU.")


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
    return f"{row.op} ({row.name or f'result {row.id}'})"


def _listed(values: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={value}" for name, value in values.items())


def _fields(detail: ResultDetail) -> str | None:
    """What tells a workload that has no name from the others."""
    workload = timed_workload(detail.workload or {})
    fields = workload.request.model_dump(mode="json", exclude_unset=True) if workload else {}
    return shorten(_listed(fields), _NAME_WIDTH, placeholder=" …") or None


def _rejections(row: ResultRow, detail: ResultDetail) -> str | None:
    """The search steps round them, but they may show a fault in the kernel."""
    if not (failed := [trial for trial in detail.trial_list if trial.status in ("rejected", "wrong")]):
        return None
    return (
        f"{len(failed)} of the tilings of {_name(row)} failed their check. "
        f"With {_listed(failed[0].knobs) or 'the default'}: {failed[0].reason}"
    )


def _names(row: ResultRow) -> tuple[str | None, str | None]:
    return row.name, row.op


def _ratio(row: ResultRow) -> str | None:
    return None if row.speedup is None else f"{row.speedup:.2f}x"


def _beside_profile(row: ResultRow) -> Sequence[object]:
    def time(us: float | None, blocks: int | None) -> str:
        return cell(us) + f" ({blocks})" * bool(us and blocks)

    ours = (time(row.default_us, row.default_blocks), time(row.best_us, row.best_blocks))
    return (
        f"{row.op} {row.name or ''}",
        f"{row.count:,}",
        time(row.profiled_us, row.profiled_blocks),
        *ours,
        _ratio(row),
    )
