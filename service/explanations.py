"""A stored result, with what only its op can tell: its knobs, its tiles and its source."""

from collections.abc import Iterator
from contextlib import suppress

from pydantic import BaseModel, Field

from tilewright.db.results import ResultDetail
from tilewright.kernels.model.tiles import tile_bytes
from tilewright.kernels.semantics import program_of
from tilewright.service.source_lines import SourceLine, source_lines
from tilewright.tiling.errors import Refused
from tilewright.tiling.results import Trial, timed_workload
from tilewright.tiling.workloads import Workload


class KnobFacts(BaseModel):
    name: str
    description: str | None
    values: int = Field(description="How many its trials had")
    importance: float | None = Field(description="From 0 to 1. None if the trials cannot tell")


class ExplainedResult(ResultDetail):
    knobs: list[KnobFacts] = Field(description="The most important first")
    source_lines: dict[str, list[SourceLine]] = Field(
        description="By the text that names them: the error, a reason, or a warning's `file:line`"
    )


def explained(result: ResultDetail) -> ExplainedResult:
    """An op that has changed since, or is not loaded, tells nothing."""
    workload = timed_workload(result.workload) if result.workload else None
    if workload and result.setup and result.setup.kernel_version != workload.kernel.entry.version:
        workload = None
    trials = [it.model_copy(update={"tile_bytes": _tile_bytes(workload, it)}) for it in result.trial_list]
    return ExplainedResult(
        **dict(result, trial_list=trials),
        knobs=sorted(_knobs(workload, trials), key=lambda knob: -(knob.importance or 0)),
        source_lines=source_lines(workload, filter(None, _findings(result))) if workload else {},
    )


def _tile_bytes(workload: Workload | None, trial: Trial) -> int:
    """A trial is stored with its largest buffer, which is what the search goes by."""
    if workload and workload.kernel.program:
        with suppress(Refused):
            return tile_bytes(program_of(workload, workload.plan(trial.knobs).tiling))
    return 0


def _knobs(workload: Workload | None, trials: list[Trial]) -> Iterator[KnobFacts]:
    from tilewright.tuning.importance import importances  # Optuna is slow to import

    fields = workload.kernel.knobs.model_fields if workload else {}
    descriptions = {field.alias or name: field.description for name, field in fields.items()}
    shares = importances(trials)
    for name in dict.fromkeys(name for trial in trials for name in trial.knobs):
        values = {repr(trial.knobs.get(name)) for trial in trials}
        yield KnobFacts(
            name=name, description=descriptions.get(name), values=len(values), importance=shares.get(name)
        )


def _findings(result: ResultDetail) -> Iterator[str | None]:
    yield result.error
    yield from (f"{warning.file}:{warning.line}" for warning in result.warnings)
    yield from (trial.reason for trial in result.trial_list)
    yield from (bar.reason for bar in result.bars)
