"""The JSON of a request, and the limits on its size."""

import reprlib
from typing import Any

from pydantic_core import to_json

from tilewright.formats import json_text
from tilewright.tiling.errors import Refused
from tilewright.tiling.op import Op
from tilewright.tiling.workloads import MAX_WORKLOADS

MAX_VALUES = 2_000_000
MAX_PART_BYTES = 1 << 16


def parse_body(content_type: str, text: bytes) -> Any:
    if content_type.partition(";")[0].strip().lower() != "application/json":
        raise Refused(f"the Content-Type header is {content_type[:64]!r}: it must be application/json")
    return parse_json(text)


def parse_json(text: bytes) -> Any:
    if len(text) <= MAX_PART_BYTES:
        return json_text.parse_json(text)
    require_few_values(text)
    document = json_text.parse_json(text)
    require_small_parts(document)
    return document


def require_few_values(text: bytes) -> None:
    """Before it is parsed, since a value takes far more memory than its text."""
    if sum(map(text.count, b",[{")) > MAX_VALUES:
        raise Refused(
            f"the request holds too many values: "
            f"the limit is {MAX_VALUES}, in up to {MAX_WORKLOADS} workloads"
        )


def require_small_parts(document: Any) -> None:
    """Only the list of workloads may be long: pydantic spends a kilobyte on each fault that it finds."""
    workloads = []
    if isinstance(document, dict) and isinstance(document.get("workloads"), list):
        workloads, document = document["workloads"], {**document, "workloads": []}
    if len(workloads) > MAX_WORKLOADS:
        raise Refused(f"workloads has {len(workloads)} items: it may have at most {MAX_WORKLOADS}")
    for number, part in enumerate([document, *workloads], -1):
        if len(to_json(part)) > MAX_PART_BYTES:
            what = f"workloads.{number}" if number >= 0 else "the request, apart from its workloads,"
            raise Refused(f"{what} is too large: the limit is {MAX_PART_BYTES} bytes")


def with_op(fields: object, op: Op) -> dict[str, Any]:
    """A body as a workload of the op that the path names."""
    if not isinstance(fields, dict):
        raise Refused(f"the body is {reprlib.repr(fields)}: it must be a JSON object")
    if str(fields.get("op", op.name)).lower() != op.name:
        raise Refused(f"op is {reprlib.repr(fields['op'])}, but the request is for {op.name}")
    return {**fields, "op": op.name}
