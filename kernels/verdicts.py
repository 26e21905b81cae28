"""The answer to "is this tiling right?", the same through every interface."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any

from pydantic import Field

from tilewright.kernels.cpu_inspector import CpuInspector
from tilewright.kernels.inspection import BY_PROGRAM, Inspector
from tilewright.kernels.model.pricing import Model
from tilewright.tiling.launches import Tiling
from tilewright.tiling.op import Plan
from tilewright.tiling.results import Cache
from tilewright.tiling.values import Value
from tilewright.tiling.winners import Preference
from tilewright.tiling.workloads import Workload

_DEFAULT_IS_REFERENCE = "the op has no reference, so the default tiling's output is taken for right"


class Verdict(Value):
    ok: bool
    problems: list[str]
    warnings: list[str]
    estimated_us: float | None = Field(description="From the timing model; None unless it is ok")
    knobs: dict[str, Any] | None = Field(None, description="None for a tiling that came as bytes")


def check_request(
    workload: Workload,
    preference: Preference,
    model: Model,
    *,
    every_candidate: bool = False,
    deadline_s: float | None = None,
) -> Iterator[Verdict]:
    """Of the tiling that the request's knobs give, or of each candidate."""
    plans = workload.candidates() if every_candidate else [workload.plan(preference.knobs)]
    if workload.kernel.program:
        yield from _verdicts(BY_PROGRAM, workload, plans, model, preference.cache)
    else:
        with closing(CpuInspector(workload, deadline_s=deadline_s)) as inspector:
            yield from _verdicts(inspector, workload, plans, model, preference.cache)


def check_tiling(
    workload: Workload, tiling: Tiling, model: Model, cache: Cache, inspector: Inspector = BY_PROGRAM
) -> Verdict:
    problems, warnings = inspector.verify(workload, tiling), inspector.warnings_of(tiling)
    if workload.op.reference is None:
        warnings.append(_DEFAULT_IS_REFERENCE)
    work = None if problems else inspector.work(workload, tiling, cache)
    price = work and model.price_work(work, workload.platform.soc)
    return Verdict(ok=not problems, problems=problems, warnings=warnings, estimated_us=price)


def _verdicts(
    inspector: Inspector, workload: Workload, plans: Sequence[Plan], model: Model, cache: Cache
) -> Iterator[Verdict]:
    inspector.expect(plan.tiling for plan in plans)
    for plan in plans:
        verdict = check_tiling(workload, plan.tiling, model, cache, inspector)
        yield verdict.model_copy(update={"knobs": plan.knobs.to_json()})
