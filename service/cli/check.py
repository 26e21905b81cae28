"""`tilewright check`: run a tiling on the CPU, and tell what is wrong with it."""

import json
import re
from collections import Counter
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from tilewright.service.cli import body, options

if TYPE_CHECKING:
    from tilewright.kernels.verdicts import Verdict

# A finding that says nothing against the kernel, after its place if it has one.
_OBSTACLE = re.compile(r"([^:]*:\d+: )?(lacking|refused): ")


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
    outcomes = Counter[str]()
    for verdict in check_request(
        workload, preference, embedded_model(), every_candidate=every_candidate, deadline_s=deadline
    ):
        print(verdict.model_dump_json() if as_json else _text(verdict), flush=True)
        outcomes[_outcome(verdict)] += 1
    if every_candidate and not as_json:
        unchecked = f", and {count} could not be checked" if (count := outcomes["NOT CHECKED"]) else ""
        print(f"{outcomes['ok']} of {outcomes.total()} candidates pass{unchecked}.")
    raise Exit(0 if outcomes["ok"] == outcomes.total() else 1)


def _outcome(verdict: "Verdict") -> str:
    if verdict.ok:
        return "ok"
    return "NOT CHECKED" if all(map(_OBSTACLE.match, verdict.problems)) else "FAILED"


def _text(verdict: "Verdict") -> str:
    outcome = f"ok, an estimated {verdict.estimated_us:.2f} µs" if verdict.ok else _outcome(verdict)
    notes = [*verdict.problems, *(f"warning: {warning}" for warning in verdict.warnings)]
    return "\n  ".join([f"{json.dumps(verdict.knobs)}: {outcome}", *notes])
