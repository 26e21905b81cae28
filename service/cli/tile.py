"""`tilewright tile`: one tiling, with no server."""

import json
import sys
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from tilewright.service.cli import body, options

if TYPE_CHECKING:
    from tilewright.tiling.answers import Answer
    from tilewright.tiling.winners import Preference
    from tilewright.tiling.workloads import Workload


@options.with_ops
def tile(
    op: body.OpName,
    request: body.Body,
    soc: options.OptionalSoc = None,
    kernel: options.Kernel = None,
    cores: options.Cores = None,
    ub_bytes: options.UbBytes = None,
    use: Annotated[
        Literal["best", "measured", "default", "predicted"] | None,
        Option(help="Which results may replace the default."),
    ] = None,
    db: options.Db = None,
) -> None:
    """Print one tiling, with no server."""
    from tilewright.db.default import never_swept
    from tilewright.tiling.answers import answer
    from tilewright.tiling.winners import choose

    workload, preference = body.read_request(
        op, request, soc=soc, kernel=kernel, cores=cores, ub_bytes=ub_bytes, use=use
    )
    # Opening a database takes longer than all the rest.
    if db or (preference.wants_tuned and preference.use == "predicted") or not never_swept(workload.key):
        found = _as_served(db, workload, preference)
    elif preference.knobs:
        from tilewright.kernels.check import require_safe

        found = answer(workload, choose(workload, preference, verify=require_safe))
    else:
        found = answer(workload, choose(workload, preference))
    if sys.stdout.isatty():
        print("{\n" + ",\n".join(f'  "{name}": {json.dumps(value)}' for name, value in found.items()) + "\n}")
    else:
        print(json.dumps(found))


def _as_served(db: str | None, workload: "Workload", preference: "Preference") -> "Answer":
    import logging

    import anyio

    from tilewright.db.database import Database
    from tilewright.db.served import results_for
    from tilewright.service.service import Service

    async def ask(service: Service) -> "Answer":
        await service.catalog.refresh(load_ahead=False)
        found, _ = await service.tiler.tile(workload, preference, counted=False)
        # A server would go on with the default. Here that would pass for the database's answer.
        if fault := service.catalog.fault or await service.catalog.diagnose():
            raise fault
        return found

    logging.getLogger("tilewright").addHandler(logging.NullHandler())  # a fault is told once, as the error
    with Database(db, only_reading=True) as database:
        found = anyio.run(ask, Service(database))
        if preference.wants_tuned and found["source"] == "default":
            timed = {it.setup.kernel_version for it in results_for(database, [workload.key])[workload.key]}
            if timed and workload.kernel.entry.version not in timed:
                cause = f"{workload.op.name} has changed since this workload was tuned"
                print(f"warning: {cause}, so this is the default: tune it again", file=sys.stderr)
        return found
