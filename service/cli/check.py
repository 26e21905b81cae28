"""`tilewright check`: run a tiling on the CPU, and tell what is wrong with it."""

import json
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from tilewright.service.cli import body, options

if TYPE_CHECKING:
    from tilewright.kernels.verdicts import Verdict


@options.with_ops
def check(
    op: body.OpName,
    request: body.Body,
    soc: options.OptionalSoc = None,
    kernel: options.Kernel = None,
    cores: options.Cores = None,
    ub_bytes: options.UbBytes = None,
    every_candidate: Annotated[bool, Option("--all", help="Check every candidate.")] = False,
    deadline: Annotated[
        float | None, Option(min=0.1, max=3600, help="The seconds after which a run on the CPU has hung.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Run a tiling on the CPU, compare its output, and estimate its time."""
    from tilewright.kernels.model.pricing import embedded_model
    from tilewright.kernels.verdicts import check_request

    workload, preference = body.read_request(
        op, request, soc=soc, kernel=kernel, cores=cores, ub_bytes=ub_bytes
    )
    verdicts = []
    for verdict in check_request(
        workload, preference, embedded_model(), every_candidate=every_candidate, deadline_s=deadline
    ):
        print(verdict.model_dump_json() if as_json else _text(verdict), flush=True)
        verdicts.append(verdict.ok)
    if every_candidate and not as_json:
        print(f"{sum(verdicts)} of {len(verdicts)} candidates pass.")
    raise Exit(0 if all(verdicts) else 1)


def _text(verdict: "Verdict") -> str:
    outcome = f"ok, an estimated {verdict.estimated_us:.2f} µs" if verdict.ok else "FAILED"
    notes = [*verdict.problems, *(f"warning: {warning}" for warning in verdict.warnings)]
    return "\n  ".join([f"{json.dumps(verdict.knobs)}: {outcome}", *notes])
