"""Read, export, revoke and prune what sweeps have stored, and lift bars."""

import re
from itertools import chain, islice
from typing import Annotated

from fastapi import Depends, Query
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from tilewright.db.bars import BarPage, BarQuery, lift, list_bars
from tilewright.db.database import Database
from tilewright.db.results import (
    ResultFilter,
    ResultPage,
    ResultQuery,
    ResultRow,
    get_result,
    list_results,
    revoke,
)
from tilewright.db.sweeps import get_sweep
from tilewright.db.trials import prune_trials
from tilewright.formats.export import FORMATS, ExportUse, Format
from tilewright.service.errors import NotFound, documented
from tilewright.service.explanations import ExplainedResult, explained
from tilewright.service.routes.base import TheDatabase, TheService, make_router
from tilewright.tiling.bars import Bar
from tilewright.tiling.results import Cache
from tilewright.tiling.values import Value
from tilewright.tiling.workloads import Word
from tilewright.tuning.calibration import model_versions
from tilewright.tuning.exports import Export

_PIECES_PER_CHUNK = 256  # each chunk costs a trip to a thread
_WARNING = "Tilewright-Warning"
_ADVICE = {
    "use": "the results are estimates, which were not asked for (use=best)",
    "cache": "the results were timed in the other cache state (cache={})",
    "cann_version": "the results were measured under another CANN version",
}

router = make_router("results", 404, 503)


class ExportQuery(ResultFilter):
    format: Format = "jsonl"
    use: ExportUse | None = Field(None, description="`measured` for a header, and `best` for the rest")
    cache: Cache | None = None
    cann_version: Word | None = Field(None, description="Of the measurements, only those under this CANN")


class Prune(Value):
    older_than_days: float = Field(strict=True, ge=0, le=100_000, examples=[30])


class Pruned(BaseModel):
    pruned: int


async def _result_id(result_id: str) -> int:
    """Any text is taken, so that an id that cannot exist is as unknown as one that does not."""
    if not re.fullmatch("[0-9]{1,18}", result_id):
        raise NotFound("result", result_id)
    return int(result_id)


TheResultId = Annotated[int, Depends(_result_id)]


@router.get("/results")
def results(db: TheDatabase, query: Annotated[ResultQuery, Query()]) -> ResultPage:
    """One for each workload that a sweep named, with its figures or its `error`."""
    _require_sweep(db, query.sweep)
    return list_results(db, query, model_versions(db))


@router.get("/results/{result_id}")
async def one_result(service: TheService, result_id: TheResultId) -> ExplainedResult:
    """With the request that was timed, the set-up, the finalists, every trial, and which knobs matter."""
    if result := await run_in_threadpool(
        lambda: get_result(service.db, result_id, model_versions(service.db))
    ):
        return await service.compute(lambda: explained(result))
    raise NotFound("result", result_id)


@router.post("/results/{result_id}/revoke", responses=documented(413))
async def revoke_result(service: TheService, result_id: TheResultId) -> ResultRow:
    """Stops serving it, and keeps the record."""
    result = await run_in_threadpool(lambda: revoke(service.db, result_id, model_versions(service.db)))
    if result is None:
        raise NotFound("result", result_id)
    await service.catalog.refresh()
    return result


@router.get("/bars")
def bars(db: TheDatabase, query: Annotated[BarQuery, Query()]) -> BarPage:
    """The tilings that may not be served, each with its cause."""
    return list_bars(db, query)


@router.post("/bars/{bar_id}/lift", responses=documented(413))
async def lift_bar(service: TheService, bar_id: str) -> Bar:
    """Lets the tiling be served and timed again."""
    bar = await run_in_threadpool(lift, service.db, bar_id)
    if bar is None:
        raise NotFound("bar", bar_id)
    await service.catalog.refresh()
    return bar


@router.post("/trials/prune", responses=documented(413))
def prune(db: TheDatabase, request: Prune) -> Pruned:
    """Deletes old trials. Results and their winners stay."""
    return Pruned(pruned=prune_trials(db, request.older_than_days))


@router.get(
    "/export",
    response_class=StreamingResponse,
    responses={
        200: {
            "content": {kind.media_type: {} for kind in FORMATS.values()},
            "headers": {_WARNING: {"description": "Why it holds no results", "schema": {"type": "string"}}},
        }
    },
)
def export(db: TheDatabase, query: Annotated[ExportQuery, Query()]) -> StreamingResponse:
    """What is being served, as a file."""
    _require_sweep(db, query.sweep)
    exported = Export(db, **dict(query))
    pieces = exported.text()
    chunks = map("".join, iter(lambda: list(islice(pieces, _PIECES_PER_CHUNK)), []))
    first = next(chunks, "")  # a database that is down fails here, while the status can still tell
    kind = FORMATS[query.format]
    headers = {"Content-Disposition": f'attachment; filename="{kind.filename}"'}
    if why := exported.why_empty(_ADVICE):
        headers[_WARNING] = why.encode("unicode_escape").decode()
    return StreamingResponse(chain([first], chunks), media_type=kind.media_type, headers=headers)


def _require_sweep(db: Database, sweep_id: str | None) -> None:
    if sweep_id and not get_sweep(db, sweep_id):
        raise NotFound("sweep", sweep_id)
