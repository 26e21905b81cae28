"""Stored results as files. Each writer is a stream of text, so that an export of any size starts at once."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, groupby
from typing import Any, Literal, NamedTuple

from tilewright.formats.header import write_header
from tilewright.formats.records import to_line
from tilewright.tiling.bars import Bar, bars_on, by_scope, is_default_barred, unbarred
from tilewright.tiling.results import Cache, Finalist, Result, timed_plan, timed_workload
from tilewright.tiling.winners import Evidence, Preference, Verify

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
    *(*_SETUP_COLUMNS, "sweep", "finished_at", "verified", "default_is_reference", "warnings"),
    *("stock_us", "beats_stock", "saved_over_stock_us", "torch_npu_version"),
)


def export(
    results: Iterable[Result],
    format: Format,
    use: ExportUse | None = None,
    cache: Cache | None = None,
    cann_version: str | None = None,
    *,
    bars: Sequence[Bar] = (),
    verify: Verify,
) -> Iterator[str]:
    """`results` come grouped by key, last stored first. `verify` may refuse a header's entry."""
    if format == "header":
        # It ships inside an operator, where nothing would tell an estimate from a measurement.
        preference = Preference(use=use or "measured", cache=cache or "warm", cann_version=cann_version)
        return write_header(_evidence(results, bars), preference, verify)
    wanted = (
        result
        for result in results
        if Preference(use=use or "best", cache=cache or result.setup.cache, cann_version=cann_version).admits(
            result
        )
    )
    if format == "jsonl":
        # Bars go first, so that a file that is cut short has them. Results go in the order to store them in.
        in_order = (reversed(list(alike)) for _, alike in groupby(wanted, lambda result: result.key))
        return map(to_line, chain[Result | Bar](bars, chain.from_iterable(in_order)))
    usable = _without_barred(wanted, by_scope(bars))
    return _csv(usable) if format == "csv" else _t4(usable)


def _evidence(results: Iterable[Result], bars: Sequence[Bar]) -> Iterator[Evidence]:
    """Of each key that has a result or a bar. Every request in it has that key's own caps."""
    grouped, unswept = by_scope(bars), {bar.key: bar.workload for bar in bars}

    def bars_of(key: str, request: Mapping[str, Any]) -> list[Bar]:
        caps = {name: request.get(name) for name in ("cores", "ub_bytes")}
        return [bar.model_copy(update={"workload": bar.workload | caps}) for bar in bars_on(key, grouped)]

    for key, group in groupby(results, lambda result: result.key):
        unswept.pop(key, None)
        yield Evidence(alike := list(group), bars_of(key, alike[0].workload))
    yield from (Evidence((), bars_of(key, request)) for key, request in unswept.items())


def _without_barred(results: Iterable[Result], bars: Mapping[str, Sequence[Bar]]) -> Iterator[Result]:
    """For the formats that cannot carry a bar."""
    for result in results:
        if own := bars_on(result.key, bars):
            default_us = None if is_default_barred(result, own) else result.default_us
            result = result.model_copy(update={"finalists": unbarred(result, own), "default_us": default_us})
        if result.finalists or result.default_us:
            yield result


def _csv(results: Iterable[Result]) -> Iterator[str]:
    yield "\N{BYTE ORDER MARK}" + ",".join(_COLUMNS) + "\r\n"  # without it, Excel does not read UTF-8
    for result in results:
        request = {name: value for name, value in result.workload.items() if name not in _WORKLOAD_COLUMNS}
        cells = {
            **result.workload,
            **result.setup.model_dump(),
            **(result.origin.model_dump(mode="json") if result.origin else {}),
            **result.model_dump(include={"key", "default_us", "trials", "default_is_reference"}),
            "source": result.source,
            "best_us": result.best_us,
            "speedup": result.default_us and round(result.default_us / result.best_us, 3),
            "knobs": json.dumps(result.finalists[0].knobs) if result.finalists else None,
            "request": json.dumps(request),
            "verified": result.verified(
                result.finalists[0].digest if result.finalists else result.default_digest
            ),
            "warnings": "\n".join(map(str, result.warnings)),
            **_stock_cells(result),
        }
        row = io.StringIO()
        csv.writer(row, quoting=csv.QUOTE_NONNUMERIC).writerow(_inert(cells.get(name)) for name in _COLUMNS)
        yield row.getvalue()


def _stock_cells(result: Result) -> dict[str, object]:
    """For the row's own request and its first finalist, as the other cells are."""
    timed = timed_workload(result.workload) if result.stock else None
    if not timed or not (stock := result.stock_for(timed.request)):
        return {}
    if result.finalists:
        beats = stock.is_beaten_by(result.finalists[0].knobs, result.best_us)
    else:
        default = timed_plan(timed, None, result.default_digest)
        beats = default is not None and stock.is_beaten_by(default.knobs.to_json(), result.best_us)
    return {
        "stock_us": stock.time_us,
        "beats_stock": beats,
        "saved_over_stock_us": (stock.time_us - result.best_us) * result.workload["count"] if beats else 0,
        "torch_npu_version": stock.torch_npu_version,
    }


def _inert(cell: object) -> object:
    """A spreadsheet runs text that starts like a formula, even in quotes."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@"))
    return f"'{cell}" if is_formula else cell


def _t4(results: Iterable[Result]) -> Iterator[str]:
    yield '{"schema_version": "1.0.0", "results": ['
    separator = "\n"
    for result in results:
        default = result.default_us and Finalist(
            knobs={}, digest=result.default_digest, time_us=result.default_us
        )
        for timed in (default, *result.finalists) if default else result.finalists:
            yield separator + json.dumps(_t4_result(result, timed))
            separator = ",\n"
    yield "\n]}\n"


def _t4_result(result: Result, timed: Finalist) -> dict[str, Any]:
    objective = "time" if result.source == "measured" else "estimated_time"
    return {
        **({"timestamp": result.origin.finished_at.isoformat()} if result.origin else {}),
        "configuration": {"workload": result.key, **timed.knobs},
        "times": {},
        "invalidity": "correct",
        "correctness": 1,
        "objectives": [objective],
        "measurements": [{"name": objective, "value": timed.time_us / 1000, "unit": "ms"}],  # as Kernel Tuner
        "workload": result.workload,
        "setup": result.setup.model_dump(),
        "verified": result.verified(timed.digest),
        **result.model_dump(include={"default_is_reference", "warnings"}),
    }
