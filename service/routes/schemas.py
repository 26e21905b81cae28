"""Bodies as OpenAPI shows them, built from the registry. `parse_workload` does the validating."""

import json
import logging
from collections.abc import Sequence
from functools import lru_cache, reduce
from operator import or_
from typing import Annotated, Any, Literal

from fastapi import Body
from pydantic import BaseModel, ConfigDict, Field, SkipValidation, create_model

from tilewright.tiling.op import Op
from tilewright.tiling.socs import FAMILIES
from tilewright.tiling.values import Positive
from tilewright.tiling.workloads import MAX_NAME_LENGTH, MAX_WORKLOADS, Target

EXAMPLE_SOC = "Ascend950PR_9599"

log = logging.getLogger(__name__)


class _AnyFields(BaseModel):
    model_config = ConfigDict(extra="allow")


@lru_cache(maxsize=1024)
def _shown_fields(op: Op) -> type[BaseModel]:
    """An author's annotations may have no schema, which must not cost the other ops theirs."""
    try:
        json.dumps(op.request.model_json_schema(), allow_nan=False)
    except Exception as error:
        log.warning("%s: /docs cannot show the fields of %s: %s", op.origin, op.name, error)
        return _AnyFields
    return op.request


def _described(op: Op, suffix: str, /, *extras: type[BaseModel], **fields: Any) -> type[BaseModel]:
    # Only an underscore before a letter can be told from the capital that it becomes.
    words = (word.capitalize() if word[:1].isalpha() else f"_{word}" for word in op.name.split("_"))
    return create_model(
        "".join(words) + suffix,
        __base__=(*extras, _shown_fields(op)),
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


@lru_cache(maxsize=1)
def workloads_of(ops: tuple[Op, ...]) -> Any:
    """A list of any of these ops. Each is judged on its own, so that a bad one does not fail the rest."""
    one: Any = Annotated[reduce(or_, map(_workload, ops)), SkipValidation]
    return Annotated[list[one], Field(max_length=MAX_WORKLOADS)]


def example_workloads(ops: Sequence[Op]) -> list[dict[str, Any]]:
    """The examples that any machine can tune for any SoC, which takes a core program."""
    return [
        {
            "op": op.name,
            **{name: it for name, it in op.example.items() if name != "soc"},
            "kernel": kernel.name,
        }
        for op in ops
        for kernel in op.kernels
        if kernel.program and kernel.families == FAMILIES
    ]
