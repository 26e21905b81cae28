"""A result or a bar as one line of an exported `jsonl` file."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeVar

from pydantic import ConfigDict, Field, ValidationError

from tilewright.formats.files import BadLine, PathOrContents, Record, read_records
from tilewright.tiling.bars import Bar
from tilewright.tiling.errors import Refused, explain
from tilewright.tiling.names import fold_names
from tilewright.tiling.registry import loaded_op
from tilewright.tiling.results import Finalist, Result, timed_workload
from tilewright.tiling.socs import find_soc
from tilewright.tiling.values import Positive, Value
from tilewright.tiling.workloads import MAX_NAME_LENGTH, Workload, fold_workload, parse_workload

# Every later release must read them all. Format 1 had no bars, so a release that ignores them refuses this.
FORMATS = (1, 2)
_NAME = "^[A-Za-z0-9_]{1,64}$"

StoredT = TypeVar("StoredT", Result, Bar)
ChosenT = TypeVar("ChosenT", Finalist, Bar)


class Exported(NamedTuple):
    line: int
    stored: Result | Bar
    workload: Workload | None  # its request; None if its op is not loaded, or has changed since


class _Envelope(Value):
    """What can be told of a workload without its op."""

    model_config = ConfigDict(extra="allow")

    name: str | None = Field(None, max_length=MAX_NAME_LENGTH)
    count: Positive = 1
    op: str = Field(pattern=_NAME)
    kernel: str = Field(pattern=_NAME)
    soc: str


def to_line(stored: Result | Bar) -> str:
    fields = stored.model_dump(mode="json")
    return (
        json.dumps({"format": FORMATS[-1], **({"bar": fields} if isinstance(stored, Bar) else fields)}) + "\n"
    )


def read_export(source: PathOrContents) -> Iterator[Exported | BadLine]:
    """Each result and bar of an exported file. A bad line is yielded in its place, and the rest go on."""
    for record in read_records(source):
        try:
            yield Exported(record.line, *_parse(record.fields)) if isinstance(record, Record) else record
        except ValidationError as error:
            yield BadLine(record.line, explain(error))
        except Refused as refusal:
            yield BadLine(record.line, refusal)


def _parse(fields: dict[str, Any]) -> tuple[Result | Bar, Workload | None]:
    fields = fold_names(fields, Result, also=["format", "bar"])
    if "format" not in fields:
        raise Refused("format is required: this is no result from an export in the jsonl format")
    if (version := fields.pop("format")) not in FORMATS:
        raise Refused(
            f"format is {version!r:.20}, but this release reads only the numbers 1 to {FORMATS[-1]}"
        )
    if fields.keys() == {"bar"}:
        bar = Bar.model_validate(fold_names(fields["bar"], Bar))
        workload = timed_workload(fold_workload(bar.workload))
        if not workload or workload.key.lower() != bar.key.lower():
            return _filed(bar, None)
        return _filed(_with_knobs_of(workload, bar), workload)
    result = Result.model_validate(fields)
    if result.default_us is None and not result.finalists:
        raise Refused("default_us is null and there is no finalist, so nothing in this result works")
    if (result.stock or result.stock_note) and result.source != "measured":
        raise Refused("stock is given, but only an NPU can time the stock call")
    timed = fold_workload(result.workload)
    op = loaded_op(str(timed.get("op")))
    if not op or all(kernel.entry.version != result.setup.kernel_version for kernel in op.kernels):
        return _filed(result, None)
    workload = parse_workload(timed)
    finalists = tuple(_with_knobs_of(workload, finalist) for finalist in result.finalists)
    return _filed(result.model_copy(update={"finalists": finalists}), workload)


def _with_knobs_of(workload: Workload, chosen: ChosenT) -> ChosenT:
    """In the letter case of the kernel's own names."""
    return chosen.model_copy(update={"knobs": fold_names(chosen.knobs, workload.kernel.knobs)})


def _filed(stored: StoredT, workload: Workload | None) -> tuple[StoredT, Workload | None]:
    """With its key and workload spelt as they are here."""
    if workload:
        key, fields = workload.key, workload.to_json()
    else:
        named = _Envelope.model_validate(fold_workload(stored.workload))
        kind = {"op": named.op.lower(), "kernel": named.kernel.lower(), "soc": find_soc(named.soc).name}
        numbers = re.search(r"(?:/[0-9]{1,20}){2}/[-0-9,]{1,2100}\Z", stored.key)
        key, fields = "/".join(kind.values()) + (numbers[0] if numbers else "/…"), named.model_dump() | kind
    if stored.key.lower() != key.lower() or key.endswith("…"):
        raise Refused(f"key is {stored.key[:200]!r}, but its workload has the key {key!r}")
    return stored.model_copy(update={"key": key, "workload": fields}), workload
