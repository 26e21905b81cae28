"""A result as one line of an exported `jsonl` file."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from pydantic import ValidationError

from tilewright.formats.files import BadLine, PathOrContents, Record, read_records
from tilewright.tiling.errors import Refused, explain
from tilewright.tiling.results import Result
from tilewright.tiling.workloads import Workload, parse_workload

FORMAT = 1  # every later release must read this one


class Exported(NamedTuple):
    line: int
    result: Result
    workload: Workload  # the request that was timed


def to_line(result: Result) -> str:
    return json.dumps({"format": FORMAT, **result.model_dump(mode="json")}) + "\n"


def read_results(source: PathOrContents) -> Iterator[Exported | BadLine]:
    """Each result of an exported file. A bad line is yielded in its place, and the rest go on."""
    for record in read_records(source):
        try:
            yield Exported(record.line, *_parse(record.fields)) if isinstance(record, Record) else record
        except Refused as refusal:
            yield BadLine(record.line, refusal)


def _parse(fields: dict[str, Any]) -> tuple[Result, Workload]:
    if "format" not in fields:
        raise Refused("format is required: this is no result from an export in the jsonl format")
    if (version := fields.pop("format")) != FORMAT:
        raise Refused(f"format is {version!r:.20}, but this release reads only the number {FORMAT}")
    try:
        result = Result.model_validate(fields)
    except ValidationError as error:
        raise explain(error) from None
    workload = parse_workload(result.workload)
    if result.key.lower() != workload.key.lower():
        raise Refused(f"key is {result.key[:200]!r}, but its workload has the key {workload.key!r}")
    return result.model_copy(update={"key": workload.key, "workload": workload.to_json()}), workload
