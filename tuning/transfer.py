"""Files out of the database and into it."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from functools import cache as remembered

from tilewright.db.database import Database
from tilewright.db.sweeps import get_sweep
from tilewright.db.transfer import Imported, import_results, servable_results
from tilewright.formats.export import ExportUse, Format, export
from tilewright.formats.files import BadLine, PathOrContents
from tilewright.formats.records import read_results
from tilewright.kernels.check import require_safe
from tilewright.kernels.emulator import emulate
from tilewright.tiling.errors import Refused
from tilewright.tiling.results import Cache, Result
from tilewright.tiling.socs import find_soc
from tilewright.tiling.workloads import Workload
from tilewright.tuning.calibration import current_model

MAX_FINALISTS = 32
_SHORTEST_US, _LONGEST_US = 1e-3, 1e12
_EARLIEST = datetime(2020, 1, 1, tzinfo=UTC)
_CLOCK_ERROR = timedelta(days=1)


def export_file(
    db: Database,
    format: Format,
    *,
    soc: str | None = None,
    sweep: str | None = None,
    use: ExportUse | None = None,
    cache: Cache | None = None,
) -> Iterator[str]:
    """What the service would serve. Bad arguments are refused before the first chunk."""
    soc = find_soc(soc).name if soc else None
    if sweep and not get_sweep(db, sweep):
        raise Refused(f"sweep {sweep[:64]!r} is unknown")
    versions, stored = _model_versions(db), servable_results(db, soc=soc, sweep=sweep)
    current = (result for result in stored if not result.is_outdated(versions))
    return export(current, format, use, cache, verify=require_safe)


def import_file(db: Database, source: PathOrContents, refused: Callable[[BadLine], object]) -> Imported:
    """Store each result that passes every check. Each other line goes to `refused`, and the rest go on."""
    versions = _model_versions(db)

    def checked() -> Iterator[Result]:
        exported = None
        for exported in read_results(source):
            if isinstance(exported, BadLine):
                refused(exported)
                continue
            line, result, workload = exported
            try:
                _check_figures(result)
                if result.is_outdated(versions):
                    raise Refused("another timing model than this installation's estimated it: sweep again")
                _check_tilings(result, workload)
            except Refused as refusal:
                refused(BadLine(line, refusal))
            else:
                yield result
        if exported is None:
            raise Refused("the file holds no results")

    return import_results(db, checked())


def _model_versions(db: Database) -> Callable[[str], str]:
    return remembered(lambda soc: current_model(db, soc).version)


def _check_figures(result: Result) -> None:
    if result.origin is None:
        raise Refused("origin is required")
    # A result from the future would outrank every sweep until then.
    if not _EARLIEST <= (finished_at := result.origin.finished_at) <= datetime.now(UTC) + _CLOCK_ERROR:
        raise Refused(f"origin.finished_at is {finished_at}: it must be from {_EARLIEST.year} until now")
    for name, text in (*result.setup, *result.origin, ("default_digest", result.default_digest)):
        if isinstance(text, str) and (len(text) > 200 or not text.isprintable()):
            raise Refused(f"{name} is {text[:40]!r}: it must be at most 200 printable characters")
    if not 0 <= result.trials < 1 << 31:
        raise Refused(f"trials is {result.trials}: it must be from 0 to {(1 << 31) - 1}")
    if len(result.finalists) > MAX_FINALISTS:
        raise Refused(f"there are {len(result.finalists)} finalists: the limit is {MAX_FINALISTS}")
    times = [*(finalist.time_us for finalist in result.finalists), result.default_us]
    if not all(_SHORTEST_US <= time <= _LONGEST_US for time in times):
        raise Refused(f"the times are {times}: each must be from {_SHORTEST_US} to {_LONGEST_US:g} µs")
    if max(times) > result.default_us:
        raise Refused(
            f"a finalist takes {max(times)} µs, which is slower than default_us, {result.default_us}"
        )


def _check_tilings(result: Result, workload: Workload) -> None:
    if result.setup.kernel_version != (version := workload.kernel.entry.version):
        raise Refused(f"kernel_version is {result.setup.kernel_version!r}, but this release has {version!r}")
    # Finalists outlive a change of the default rule, as they do in the database.
    if not result.finalists and workload.plan().tiling.digest() != result.default_digest:
        raise Refused("default_digest is not that of the default tiling")
    for number, finalist in enumerate(result.finalists):
        tiling = workload.plan(finalist.knobs).tiling
        if tiling.digest() != finalist.digest:
            raise Refused(f"finalists.{number}.knobs do not give the bytes that its digest stands for")
        if problems := emulate(workload, tiling):
            raise Refused(f"finalists.{number} fails the emulator: {'; '.join(problems)}")
