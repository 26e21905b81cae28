"""Results as CSV, with a row for each workload that a sweep named."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from tilewright.tiling.bars import Bar, bars_on, by_scope, unbarred
from tilewright.tiling.results import Result, timed_workload

_WORKLOAD_COLUMNS = ("name", "count", "op", "kernel", "soc", "cores", "ub_bytes")
_SETUP_COLUMNS = ("cache", "kernel_version", "model_version", "cann_version", "driver_version", "binary_hash")
_COLUMNS = (
    *("key", *_WORKLOAD_COLUMNS, "source", "default_us", "best_us", "speedup", "trials", "knobs", "request"),
    *(*_SETUP_COLUMNS, "sweep", "finished_at", "saved_us", "verified", "default_is_reference", "warnings"),
    *("stock_us", "beats_stock", "saved_over_stock_us", "torch_npu_version", "error"),
)


def write_csv(rows: Iterable[tuple[Mapping[str, Any], Result | None]], bars: Sequence[Bar]) -> Iterator[str]:
    """Each row has the fields of `GET /results`, and comes with its result unless it is an error."""
    yield "\N{BYTE ORDER MARK}" + ",".join(_COLUMNS) + "\r\n"  # without it, Excel does not read UTF-8
    grouped = by_scope(bars)
    for row, result in rows:
        cells = {
            **row,
            "finished_at": None,
            "speedup": row["speedup"] and round(row["speedup"], 3),
            "request": row["request"] and json.dumps(_own_fields(row["request"])),
            **(_stock_cells(row, result) if result and row["stock_us"] else {"beats_stock": None}),
            **(_result_cells(row, result, bars_on(result.key, grouped)) if result else {}),
        }
        line = io.StringIO()
        csv.writer(line, quoting=csv.QUOTE_NONNUMERIC).writerow(_inert(cells.get(name)) for name in _COLUMNS)
        yield line.getvalue()


def _result_cells(row: Mapping[str, Any], result: Result, bars: Sequence[Bar]) -> dict[str, Any]:
    winner = next((it for it in unbarred(result, bars) if it.time_us == row["best_us"]), None)
    was_timed = _own_fields(row["request"]) == _own_fields(result.workload)  # other offsets give other bytes
    return {
        **{name: result.workload[name] for name in ("cores", "ub_bytes")},
        **result.setup.model_dump(),
        **(result.origin.model_dump(mode="json") if result.origin else {}),
        "knobs": json.dumps(winner.knobs) if winner else None,
        "verified": result.verified(winner.digest if winner else result.default_digest)
        if was_timed
        else None,
        "default_is_reference": result.default_is_reference,
        "warnings": "\n".join(map(str, result.warnings)),
    }


def _stock_cells(row: Mapping[str, Any], result: Result) -> dict[str, Any]:
    workload = timed_workload(row["request"])
    stock = result.stock_for(workload.request) if workload else None
    return {
        "saved_over_stock_us": row["saved_over_stock_us"] or 0,
        "torch_npu_version": stock.torch_npu_version if stock else None,
    }


def _own_fields(request: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in request.items() if name not in _WORKLOAD_COLUMNS}


def _inert(cell: object) -> object:
    """A spreadsheet runs text that starts like a formula, even in quotes."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@"))
    return f"'{cell}" if is_formula else cell
