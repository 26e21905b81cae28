"""A request together with the kernel and platform that it is tiled for."""

import traceback
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any, NamedTuple

from pydantic import ConfigDict, Field, ValidationError

from tilewright.tiling.errors import Mistake, Refused, explain
from tilewright.tiling.launches import Tiling
from tilewright.tiling.names import field_names, fold_names
from tilewright.tiling.op import ALL_KERNELS, Kernel, Knobs, Op, Plan, Request
from tilewright.tiling.registry import find_op, loaded_op
from tilewright.tiling.socs import Platform, find_platform
from tilewright.tiling.values import Positive, Value

MAX_NAME_LENGTH = 200
MAX_WORKLOADS = 10_000  # in a batch or a sweep
Word = Annotated[str, Field(max_length=64)]


class Target(Value):
    """What a request is tiled for."""

    soc: Word = Field(description="Such as `Ascend950PR_9599` or `910B2`, in any letter case")
    cores: Positive | None = Field(None, description="A cap below the SoC's vector cores")
    ub_bytes: Positive | None = Field(None, description="A cap below the SoC's UB")
    kernel: Word | None = Field(None, description="`cann`, `tilewright`, or `custom` for your own op")


class _Envelope(Target):
    model_config = ConfigDict(extra="allow")

    op: Word
    name: str | None = Field(None, max_length=MAX_NAME_LENGTH, pattern=r"^[^\x00]*$")
    count: Positive = 1


class Workload(NamedTuple):
    op: Op
    kernel: Kernel[Any, Any]
    platform: Platform
    request: Request
    name: str | None = None
    calls: int = 1  # `count` in JSON

    @property
    def key(self) -> str:
        """Workloads with one key share their results."""
        soc, cores, ub_bytes = self.platform
        geometry = ",".join(map(str, self.request.geometry()))
        return f"{self.op.name}/{self.kernel.name}/{soc.name}/{cores}/{ub_bytes}/{geometry}"

    def plan(self, knobs: Knobs | Mapping[str, Any] | None = None) -> Plan:
        """The tiling that these knobs give; the default without any."""
        if not isinstance(knobs, Knobs):
            try:
                knobs = self.kernel.knobs.model_validate(knobs or {})
            except ValidationError as error:
                raise self._refuse_knobs(error) from None
        return self.kernel.plan(self.request, self.platform, knobs)

    def _refuse_knobs(self, error: ValidationError) -> Refused:
        refusal = explain(error, within="knobs")
        if any(cause["type"] == "extra_forbidden" for cause in error.errors()):
            known = ", ".join(field_names(self.kernel.knobs)) or "none"
            return Refused(f"{refusal}: the knobs of {self.op.name}'s {self.kernel.name} kernel are {known}")
        return refusal

    def candidates(self) -> list[Plan]:
        """Legal plans with distinct tilings, the default first."""
        default = self.plan()
        plans: dict[Tiling, Plan] = {default.tiling: default}
        for knobs in self.kernel.proposals(self.request, self.platform):
            with suppress(Refused):
                plan = self.plan(knobs)
                plans.setdefault(plan.tiling, plan)
        return list(plans.values())

    def to_json(self) -> dict[str, Any]:
        """What `parse_workload` turns back into this workload."""
        return {
            "name": self.name,
            "count": self.calls,
            "op": self.op.name,
            "kernel": self.kernel.name,
            "soc": self.platform.soc.name,
            "cores": self.platform.cores,
            "ub_bytes": self.platform.ub_bytes,
            **self.request.model_dump(mode="json", exclude_unset=True),
        }


def require_object(fields: object) -> Mapping[str, Any]:
    if not isinstance(fields, Mapping):
        raise Refused(f"a workload must be a JSON object, not {type(fields).__name__}")
    return fields


def parse_workload(fields: object, **defaults: Any) -> Workload:
    """From `{"op": …, <request fields>}`. `defaults`, such as `soc`, fill in what it leaves out."""
    envelope, op, request, platform = _parse({**defaults, **require_object(fields)})
    kernel = op.find_kernel(envelope.kernel, platform)
    return Workload(op, kernel, platform, request, envelope.name, envelope.count)


def parse_for_sweep(fields: object, **defaults: Any) -> list[Workload]:
    """The workload on the kernel that it names, or on each that the SoC has if that is `all`.

    One that names none takes the first of the SoC's kernels that serves it.
    """
    envelope, op, request, platform = _parse({**defaults, **require_object(fields)})
    kernels = op.kernels_on(platform.soc)
    if not kernels or (envelope.kernel is not None and envelope.kernel.strip().lower() != ALL_KERNELS):
        kernels = [op.find_kernel(envelope.kernel if kernels else None, platform)]
    workloads = [Workload(op, kernel, platform, request, envelope.name, envelope.count) for kernel in kernels]
    if envelope.kernel is not None:
        return workloads
    for workload in workloads[:-1]:
        with suppress(Refused):
            workload.plan()
            return [workload]
    return workloads[-1:]


def fold_workload(fields: Mapping[str, Any]) -> dict[str, Any]:
    """A file's workload, with its keys in the letter case of its op's fields."""
    folded: dict[str, Any] = fold_names(fields, _Envelope)
    op = loaded_op(name) if isinstance(name := folded.get("op"), str) else None
    return fold_names(folded, _Envelope, op.request) if op else folded


def _parse(fields: Mapping[str, Any]) -> tuple[_Envelope, Op, Request, Platform]:
    try:
        envelope = _Envelope.model_validate(fields)
    except ValidationError as error:
        raise explain(error) from None
    op = find_op(envelope.op)
    try:
        request = op.request.model_validate(envelope.model_extra)
    except ValidationError as error:
        raise _refuse_fields(op, error) from None
    except Exception as error:  # an author's annotations may hold validators
        frames = traceback.walk_tb(error.__traceback__)
        places = [(frame.f_code.co_filename, line) for frame, line in frames]
        own = [f"{file}, line {line}" for file, line in places if op.origin.startswith(file)]
        cause = f"checking the fields of {op.name} raised {type(error).__name__}: {error}"
        raise Mistake(f"{own[-1] if own else op.origin}: {cause}") from error
    return envelope, op, request, find_platform(envelope.soc, envelope.cores, envelope.ub_bytes)


def _refuse_fields(op: Op, error: ValidationError) -> Refused:
    refusal, places = explain(error), (it["loc"] for it in error.errors() if it["type"] == "extra_forbidden")
    if not (unknown := {place[0] for place in places if len(place) == 1}):
        return refusal
    if any(unknown.intersection(field_names(kernel.knobs)) for kernel in op.kernels):
        return Refused(f'{refusal}: a knob goes inside "knobs"')
    return Refused(f"{refusal}: the fields of {op.name} are {', '.join(field_names(op.request)) or 'none'}")
