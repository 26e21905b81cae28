"""Stored results as files. Each writer is a stream of text, so that an export of any size starts at once."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

from tilewright.formats.header import write_header
from tilewright.formats.records import to_line
from tilewright.tiling.results import Cache, Result
from tilewright.tiling.winners import Preference, Verify

Format = Literal["jsonl", "csv", "t4", "header"]
ExportUse = Literal["best", "measured"]


class FileType(NamedTuple):
    media_type: str
    filename: str


FORMATS: dict[Format, FileType] = {
    "jsonl": FileType("application/jsonl", "tilewright_results.jsonl"),
    "csv": FileType("text/csv", "tilewright_results.csv"),
    "t4": FileType("application/json", "tilewright_results_t4.json"),
    "header": FileType("text/x-c++hdr", "tilewright_tilings.h"),
}

_WORKLOAD_COLUMNS = ("name", "count", "op", "kernel", "soc", "cores", "ub_bytes")
_SETUP_COLUMNS = ("cache", "kernel_version", "model_version", "cann_version", "driver_version", "binary_hash")
_COLUMNS = (
    *("key", *_WORKLOAD_COLUMNS, "source", "default_us", "best_us", "speedup", "trials", "knobs", "request"),
    *(*_SETUP_COLUMNS, "sweep", "finished_at"),
)


def export(
    results: Iterable[Result],
    format: Format,
    use: ExportUse | None = None,
    cache: Cache | None = None,
    *,
    verify: Verify,
) -> Iterator[str]:
    """`results` come grouped by key, and newest first within a key. `verify` may refuse a header's entry."""
    if format == "header":
        # It ships inside an operator, where nothing would tell an estimate from a measurement.
        return write_header(results, Preference(use=use or "measured", cache=cache or "warm"), verify)
    wanted = (
        result
        for result in results
        if cache in (None, result.setup.cache) and (use != "measured" or result.source == "measured")
    )
    if format == "jsonl":
        return map(to_line, wanted)
    return _csv(wanted) if format == "csv" else _t4(wanted)


def _csv(results: Iterable[Result]) -> Iterator[str]:
    yield "\N{BYTE ORDER MARK}" + ",".join(_COLUMNS) + "\r\n"  # without it, Excel does not read UTF-8
    for result in results:
        request = {name: value for name, value in result.workload.items() if name not in _WORKLOAD_COLUMNS}
        cells = {
            **result.workload,
            **result.setup.model_dump(),
            **(result.origin.model_dump(mode="json") if result.origin else {}),
            **result.model_dump(include={"key", "default_us", "trials"}),
            "source": result.source,
            "best_us": result.best_us,
            "speedup": round(result.default_us / result.best_us, 3),
            "knobs": json.dumps(result.finalists[0].knobs) if result.finalists else None,
            "request": json.dumps(request),
        }
        row = io.StringIO()
        csv.writer(row, quoting=csv.QUOTE_NONNUMERIC).writerow(_inert(cells.get(name)) for name in _COLUMNS)
        yield row.getvalue()


def _inert(cell: object) -> object:
    """A spreadsheet runs text that starts like a formula, even in quotes."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@"))
    return f"'{cell}" if is_formula else cell


def _t4(results: Iterable[Result]) -> Iterator[str]:
    yield '{"schema_version": "1.0.0", "results": ['
    separator = "\n"
    for result in results:
        timed = [({}, result.default_us), *((one.knobs, one.time_us) for one in result.finalists)]
        for knobs, time_us in timed:
            yield separator + json.dumps(_t4_result(result, knobs, time_us))
            separator = ",\n"
    yield "\n]}\n"


def _t4_result(result: Result, knobs: dict[str, Any], time_us: float) -> dict[str, Any]:
    objective = "time" if result.source == "measured" else "estimated_time"
    return {
        **({"timestamp": result.origin.finished_at.isoformat()} if result.origin else {}),
        "configuration": {"workload": result.key, **knobs},
        "times": {},
        "invalidity": "correct",
        "correctness": 1,
        "objectives": [objective],
        "measurements": [{"name": objective, "value": time_us / 1000, "unit": "ms"}],  # Kernel Tuner's unit
        "workload": result.workload,
        "setup": result.setup.model_dump(),
    }
