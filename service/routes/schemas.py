"""Bodies as OpenAPI shows them, built from the registry. `parse_workload` does the validating."""

from functools import reduce
from operator import or_
from typing import Annotated, Any, Literal

from fastapi import Body
from pydantic import BaseModel, Field, SkipValidation, create_model

from tilewright.db.sweeps import MAX_WORKLOADS
from tilewright.tiling.op import Op
from tilewright.tiling.registry import all_ops
from tilewright.tiling.values import Positive
from tilewright.tiling.workloads import MAX_NAME_LENGTH, Target

EXAMPLE_SOC = "Ascend950PR_9599"


def _described(op: Op, suffix: str, /, *extras: type[BaseModel], **fields: Any) -> type[BaseModel]:
    return create_model(
        op.name.title().replace("_", "") + suffix,
        __base__=(*extras, op.request),
        __doc__=op.summary,
        name=(str | None, Field(None, max_length=MAX_NAME_LENGTH)),
        count=(Positive, Field(1, description="How often it is called")),
        **fields,
    )


def with_example(value: dict[str, Any]) -> Any:
    return Body(openapi_examples={"example": {"value": value}})


def body_of(op: Op, suffix: str, extras: type[BaseModel], example: dict[str, Any]) -> Any:
    """The op's request, a target and `extras`."""
    model = _described(op, suffix, extras, Target, op=(Literal[op.name], op.name))
    return Annotated[model, SkipValidation, with_example(example)]


def _workload(op: Op) -> type[BaseModel]:
    overrides = {name: (field.rebuild_annotation(), None) for name, field in Target.model_fields.items()}
    return _described(op, "Workload", op=(Literal[op.name], ...), **overrides)


def example_workloads() -> list[dict[str, Any]]:
    """Each op's example, on the kernel that every SoC has."""
    return [
        {
            "op": op.name,
            **{name: value for name, value in op.example.items() if name != "soc"},
            "kernel": "tilewright",
        }
        for op in all_ops()
    ]


# Each is judged on its own, so that a bad one does not fail the rest.
_AnyWorkload: Any = Annotated[reduce(or_, map(_workload, all_ops())), SkipValidation]
Workloads = Annotated[list[_AnyWorkload], Field(max_length=MAX_WORKLOADS)]
