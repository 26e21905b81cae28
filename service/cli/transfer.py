"""`tilewright export` and `tilewright import`."""

import shutil
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Exit, Option

from tilewright.service.cli import options
from tilewright.service.cli.output import replaced

if TYPE_CHECKING:
    from tilewright.db.database import Database

Format = Literal["jsonl", "csv", "t4", "header"]
_ADVICE = {
    "use": "simulated winners need --use best",
    "cache": "those timed in the other cache state need --cache {}",
    "cann_version": "those of other CANN versions need another --cann-version",
}


@options.with_ops
def export(
    format: Annotated[
        Format,
        Option("--format", case_sensitive=False, help="Only `jsonl` can be imported."),
    ] = "jsonl",
    output: Annotated[Path | None, Option("--output", "-o", help="Without it, standard output.")] = None,
    soc: Annotated[
        str | None,
        Option("--soc", envvar="TILEWRIGHT_EXPORT_SOC", metavar="NAME", help="Only this SoC's results."),
    ] = None,
    sweep: Annotated[str | None, Option("--sweep", metavar="ID", help="Only this sweep's results.")] = None,
    use: Annotated[
        Literal["best", "measured"] | None,
        Option(
            "--use",
            envvar="TILEWRIGHT_EXPORT_USE",
            help="`measured` leaves estimates out. A header does so unless this is `best`.",
        ),
    ] = None,
    cache: Annotated[
        Literal["warm", "cold"] | None,
        Option(
            "--cache",
            envvar="TILEWRIGHT_EXPORT_CACHE",
            help="Only results timed in this cache state. For a header, the sweep's or `warm` if left out.",
        ),
    ] = None,
    cann_version: Annotated[
        str | None,
        Option("--cann-version", metavar="VERSION", help="Of the measurements, only those under this CANN."),
    ] = None,
    db: options.Db = None,
) -> None:
    """Write the results that are served, and the bars, to a file."""
    from tilewright.db.database import Database
    from tilewright.tuning.exports import Export

    # Spooled, so that a failure writes nothing, even to a pipe.
    with Database(db, create=False, only_reading=True) as database, tempfile.TemporaryFile() as spool:
        exported = Export(
            database, format, soc=soc, sweep=sweep, use=use, cache=cache, cann_version=cann_version
        )
        spool.writelines(chunk.encode() for chunk in exported.text())
        if why := exported.why_empty(_ADVICE):
            print(f"warning: the export from {database} holds no results: {why}", file=sys.stderr)
        elif format == "header" and (unloaded := _unloaded_ops(database, soc, sweep)):
            print(f"warning: the header leaves out {', '.join(unloaded)}: pass --ops", file=sys.stderr)
        spool.seek(0)
        with replaced(output) if output else nullcontext(sys.stdout.buffer) as file:
            shutil.copyfileobj(spool, file)


@options.with_ops
def import_(
    file: Annotated[Path, Argument(help="A `jsonl` export, or `-` for standard input.")],
    db: options.Db = None,
) -> None:
    """Check and store exported results and bars. A bad line is reported, and the rest go on."""
    from tilewright.db.database import Database
    from tilewright.tuning.transfer import import_file

    refused = 0

    def report(bad_line: Exception) -> None:
        nonlocal refused
        refused += 1
        print(f"error: {bad_line}", file=sys.stderr)

    with Database(db) as database:
        (added, known, revoked), outdated, bars = import_file(
            database, sys.stdin.buffer.read() if str(file) == "-" else file, report
        )
    print(f"{added} added, {known} already stored, {revoked} revoked here, {refused} refused")
    if outdated:
        print(f"{outdated} of them are outdated, so they are listed but not served: sweep them again")
    if bars:
        print(f"{bars} bars added or lifted")
    raise Exit(1 if refused else 0)


def _unloaded_ops(database: "Database", soc: str | None, sweep: str | None) -> list[str]:
    """Those with a result or a bar, whose tilings cannot be made without the op."""
    from tilewright.db.bars import every_bar
    from tilewright.db.transfer import servable_results
    from tilewright.tiling.registry import loaded_op
    from tilewright.tiling.socs import find_soc

    soc = find_soc(soc).name if soc else None
    ops = {result.workload["op"] for result in servable_results(database, soc, sweep)}
    ops |= {bar.workload["op"] for bar in every_bar(database, soc, sweep)}
    return sorted(op for op in ops if not loaded_op(op))
