"""`tilewright tune`: a sweep with no server."""

import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from tilewright.service.cli import options

if TYPE_CHECKING:
    from tilewright.tiling.profiles import Profile


@options.with_ops
def tune(
    file: Annotated[
        Path,
        Argument(metavar="FILE", help="Workloads as JSON, or a profile's CSV; `-` reads standard input."),
    ],
    soc: options.Soc,
    device: options.Device = "sim",
    kernel: Annotated[
        str | None,
        Option(metavar="NAME", help="`cann`, `tilewright` or `all`. Without it, the first that serves."),
    ] = None,
    cores: options.Cores = None,
    ub_bytes: options.UbBytes = None,
    cache: Annotated[Literal["warm", "cold"], Option(help="The cache state to time in.")] = "warm",
    trials: Annotated[int | None, Option(help="The most trials for each workload.")] = None,
    seconds: Annotated[float | None, Option(help="The most device time for the whole sweep.")] = None,
    stock: Annotated[
        bool, Option("--stock", help="Also time the PyTorch call that each workload stands for.")
    ] = False,
    share_device: options.ShareDevice = False,
    deadline: options.Deadline = 60,
    db: options.Db = None,
    strict: Annotated[bool, Option("--strict", help="Exit with 1 if any workload has an error.")] = False,
    all_rows: Annotated[bool, Option("--all-rows", help="Show every row, not a short report.")] = False,
    print_workloads: Annotated[
        bool, Option("--print-workloads", help="Print the file's workloads as JSON Lines, and tune nothing.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Tune the workloads of a file or a profile, with no server, and store the results."""
    from tilewright.db.database import Database
    from tilewright.service.cli import report
    from tilewright.service.sweep_files import read_sweep
    from tilewright.tiling.errors import Refused
    from tilewright.tiling.workloads import MAX_NAME_LENGTH

    target = options.given(soc=soc, kernel=kernel, cores=cores, ub_bytes=ub_bytes)
    name = os.fsencode(file.name).decode(errors="replace")[:MAX_NAME_LENGTH] if str(file) != "-" else None
    source = sys.stdin.buffer if name is None else file
    request = read_sweep(
        source, **target, name=name, cache=cache, trials=trials, seconds=seconds, stock=stock
    )
    if not request.workloads:
        _print_profile(request.profile, as_json, all_rows)
        raise Refused("nothing in the profile can be tuned")
    if print_workloads:
        print(*map(json.dumps, request.workloads), sep="\n")
        return
    from tilewright.tuning.worker import run_sweep  # slow, so a mistake in the file is told first

    with Database(db) as database:
        with report.progress_bar() as advance:
            try:
                sweep = run_sweep(
                    database, request, device, advance, share_device=share_device, deadline_s=deadline
                )
            except KeyboardInterrupt:
                print("cancelled: finished results are kept, and the next run reuses them", file=sys.stderr)
                raise
        if sweep.status == "cancelled":
            raise Refused(f"the sweep was cancelled after {sweep.done} of {sweep.total} workloads")
        results = report.results_of(database, sweep)
        if as_json:
            for result in results:
                print(result.model_dump_json(exclude_none=True))
            _print_profile(sweep.profile, as_json, all_rows)
        else:
            report.Report(database, sweep, results, all_rows).print()
    if sweep.status == "failed":
        raise Refused("no workload could be tuned")
    if strict and sweep.errors:
        raise Refused(f"{sweep.errors} of {sweep.total} workloads could not be tuned")


def _print_profile(profile: "Profile | None", as_json: bool, all_rows: bool) -> None:
    from tilewright.service.cli import report

    if profile and as_json:
        print(json.dumps({"profile": profile.model_dump()}))
    elif profile:
        report.print_profile(profile, all_rows)
