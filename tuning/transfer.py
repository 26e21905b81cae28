"""Exported files into the database."""

from collections import Counter
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from tilewright.db.database import Database
from tilewright.db.transfer import Imported, import_bars, import_results
from tilewright.formats.files import BadLine, PathOrContents
from tilewright.formats.records import read_export
from tilewright.kernels.emulator import emulate
from tilewright.tiling.bars import Bar
from tilewright.tiling.errors import Refused
from tilewright.tiling.registry import find_op
from tilewright.tiling.results import Result, timed_plan, timed_workload
from tilewright.tiling.workloads import Workload, fold_workload
from tilewright.tuning.calibration import model_versions

MAX_FINALISTS = 32
_SHORTEST_US, _LONGEST_US = 1e-3, 1e12
_EARLIEST = datetime(2020, 1, 1, tzinfo=UTC)
_CLOCK_ERROR = timedelta(days=1)


class Tally(NamedTuple):
    results: Imported
    outdated: int = 0  # of those results: they are listed, but not served
    bars: int = 0  # that were new here, or newly lifted


def import_file(db: Database, source: PathOrContents, refused: Callable[[BadLine], object]) -> Tally:
    """Store each result and bar that passes every check. Each other line goes to `refused`."""
    versions, bars, counts = model_versions(db), list[Bar](), Counter[str]()

    def store_bars() -> None:
        counts["bars"] += import_bars(db, bars)
        bars.clear()

    def checked() -> Iterator[Result]:
        exported = None
        for exported in read_export(source):
            if isinstance(exported, BadLine):
                refused(exported)
            elif isinstance(exported.stored, Bar):
                bars.append(exported.stored)
            else:
                store_bars()  # first, so that a barred winner is not served for a moment
                try:
                    _check(exported.stored, exported.workload)
                except Refused as refusal:
                    refused(BadLine(exported.line, refusal))
                else:
                    counts["outdated"] += exported.stored.is_outdated(versions.__getitem__)
                    yield exported.stored
        if exported is None:
            raise Refused("the file holds no results")
        store_bars()

    return Tally(import_results(db, checked()), **counts)


def _check(result: Result, workload: Workload | None) -> None:
    """One of another kernel version is kept as outdated, and never served."""
    find_op(result.workload["op"])
    _check_figures(result)
    if workload and result.setup.kernel_version == workload.kernel.entry.version:
        _check_tilings(result, workload)
        _check_stock(result)


def _check_figures(result: Result) -> None:
    if result.origin is None:
        raise Refused("origin is required")
    # A result from the future would outrank every sweep until then.
    if not _EARLIEST <= (finished_at := result.origin.finished_at) <= datetime.now(UTC) + _CLOCK_ERROR:
        raise Refused(f"origin.finished_at is {finished_at}: it must be from {_EARLIEST.year} until now")
    texts = [*result.setup, *result.origin, ("default_digest", result.default_digest)]
    for name, text in (*texts, *(("torch_npu_version", it.torch_npu_version) for it in result.stock)):
        if isinstance(text, str) and (len(text) > 200 or not text.isprintable()):
            raise Refused(f"{name} is {text[:40]!r}: it must be at most 200 printable characters")
    if not 0 <= result.trials < 1 << 31:
        raise Refused(f"trials is {result.trials}: it must be from 0 to {(1 << 31) - 1}")
    if len(result.finalists) > MAX_FINALISTS:
        raise Refused(f"there are {len(result.finalists)} finalists: the limit is {MAX_FINALISTS}")
    times = [finalist.time_us for finalist in result.finalists]
    times += [] if result.default_us is None else [result.default_us]
    every_time = times + [stock.time_us for stock in result.stock]
    if not all(_SHORTEST_US <= time <= _LONGEST_US for time in every_time):
        raise Refused(f"the times are {every_time}: each must be from {_SHORTEST_US} to {_LONGEST_US:g} µs")
    if result.default_us and max(times) > result.default_us:
        raise Refused(
            f"a finalist takes {max(times)} µs, which is slower than default_us, {result.default_us}"
        )


def _check_tilings(result: Result, workload: Workload) -> None:
    # Finalists outlive a change of the default rule, as they do in the database.
    if not result.finalists and not timed_plan(workload, None, result.default_digest):
        raise Refused("default_digest is not that of the default tiling")
    for number, finalist in enumerate(result.finalists):
        if not (plan := timed_plan(workload, finalist.knobs, finalist.digest)):
            workload.plan(finalist.knobs)  # which says why, if they are illegal
            raise Refused(f"finalists.{number}.knobs do not give the bytes that its digest stands for")
        if workload.kernel.program and (problems := emulate(workload, plan.tiling)):
            raise Refused(f"finalists.{number} fails the emulator: {'; '.join(problems)}")


def _check_stock(result: Result) -> None:
    if len({stock.dtypes for stock in result.stock}) < len(result.stock):
        raise Refused("stock has two times for the same dtypes")
    for number, stock in enumerate(result.stock):
        timed = timed_workload(fold_workload(stock.workload))
        if not timed or (timed.key, timed.request.dtypes()) != (result.key, stock.dtypes):
            raise Refused(f"stock.{number}.workload is no request with this key and these dtypes")
