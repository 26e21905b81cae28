"""A request together with the kernel and platform that it is tiled for."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any, NamedTuple

from pydantic import ConfigDict, Field, ValidationError

from tilewright.tiling.errors import Refused, explain
from tilewright.tiling.launches import Tiling
from tilewright.tiling.op import Kernel, Knobs, Op, Plan, Request
from tilewright.tiling.registry import find_op
from tilewright.tiling.socs import Platform, find_platform
from tilewright.tiling.values import Positive, Value

MAX_NAME_LENGTH = 200
Word = Annotated[str, Field(max_length=64)]


class Target(Value):
    """What a request is tiled for."""

    soc: Word = Field(description="Such as `Ascend950PR_9599` or `Ascend910B2`, in any letter case")
    cores: Positive | None = Field(None, description="A cap below the SoC's vector cores")
    ub_bytes: Positive | None = Field(None, description="A cap below the SoC's UB")
    kernel: Word | None = Field(None, description="`cann` or `tilewright`")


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
                raise explain(error, within="knobs") from None
        return self.kernel.plan(self.request, self.platform, knobs)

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
    try:
        envelope = _Envelope.model_validate({**defaults, **require_object(fields)})
        op = find_op(envelope.op)
        request = op.request.model_validate(envelope.model_extra)
    except ValidationError as error:
        raise explain(error) from None
    platform = find_platform(envelope.soc, envelope.cores, envelope.ub_bytes)
    kernel = op.find_kernel(envelope.kernel, platform)
    return Workload(op, kernel, platform, request, envelope.name, envelope.count)
