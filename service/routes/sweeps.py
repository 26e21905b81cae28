"""Start, watch and cancel sweeps."""

from collections.abc import AsyncIterator
from contextlib import suppress
from itertools import count
from typing import Annotated, Any

import anyio
from fastapi import APIRouter, Depends, Header, Query
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import Field, create_model

from tilewright.db.database import Unavailable
from tilewright.db.results import MAX_PAGE
from tilewright.db.sweeps import Status, Sweep, SweepPage, SweepRequest, get_sweep, list_sweeps
from tilewright.service.errors import NotFound, documented
from tilewright.service.routes.base import TheDatabase, TheService, make_router
from tilewright.service.routes.schemas import EXAMPLE_SOC, example_workloads, with_example, workloads_of
from tilewright.service.service import Service
from tilewright.tiling.op import Op
from tilewright.tiling.values import MAX_INTEGER, Value
from tilewright.tuning import jobs

_EVENT_SECONDS = 0.25
_POLLS_A_PING = 60
_EVENT_STREAM = "text/event-stream"

router = make_router("sweeps", 413, 503)


class SweepQuery(Value):
    status: Status | None = None
    limit: int = Field(100, ge=1, le=MAX_PAGE)
    offset: int = Field(0, ge=0, le=MAX_INTEGER)


async def _find_sweep(service: TheService, sweep_id: str) -> Sweep:
    sweep = await run_in_threadpool(get_sweep, service.db, sweep_id)
    if sweep is None:
        raise NotFound("sweep", sweep_id)
    if sweep.finished:  # whoever is told so gets the winners from this process at once
        await service.catalog.refresh()
    return sweep


TheSweep = Annotated[Sweep, Depends(_find_sweep)]
IdempotencyKey = Annotated[
    str | None, Header(max_length=200, description="A retry with this key gets the same sweep")
]


def router_for(ops: tuple[Op, ...]) -> APIRouter:
    """The one route here whose body depends on the ops."""
    typed = create_model(
        "NewSweep",
        __base__=SweepRequest,
        __doc__="`kernel`, `cores` and `ub_bytes` apply to each workload that does not name its own.",
        workloads=(
            workloads_of(ops),
            Field(min_length=1, description="Each may also have `profiled_us` and `profiled_blocks`"),
        ),
    )
    example = {"soc": EXAMPLE_SOC, "device": "sim", "workloads": example_workloads(ops)}
    body: Any = Annotated[typed, with_example(example)]
    starting = make_router("sweeps", 413, 429, 503)

    @starting.post("/sweeps", status_code=202)
    def start_sweep(db: TheDatabase, request: body, idempotency_key: IdempotencyKey = None) -> Sweep:
        """A workload that cannot be served becomes a result with an `error`, and the rest go on."""
        return jobs.submit(db, request, idempotency_key)

    return starting


@router.get("/sweeps")
def sweeps(db: TheDatabase, query: Annotated[SweepQuery, Query()]) -> SweepPage:
    """Newest first."""
    return list_sweeps(db, query.status, query.limit, query.offset)


@router.get("/sweeps/{sweep_id}", responses=documented(404))
async def one_sweep(sweep: TheSweep) -> Sweep:
    return sweep


@router.post("/sweeps/{sweep_id}/cancel", responses=documented(404))
def cancel_sweep(db: TheDatabase, sweep: TheSweep) -> Sweep:
    """Finished results stay, and so does the status of a sweep that has ended."""
    return jobs.cancel(db, sweep.id) or sweep


@router.get(
    "/sweeps/{sweep_id}/events",
    response_class=StreamingResponse,
    responses={200: {"content": {_EVENT_STREAM: {}}}, **documented(404)},
)
async def sweep_events(service: TheService, sweep: TheSweep) -> StreamingResponse:
    """The sweep as it is now, then at each change until it ends."""
    events = (f"data: {it.model_dump_json()}\n\n" if it else ":\n\n" async for it in _changes(service, sweep))
    unbuffered = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
    return StreamingResponse(events, media_type=_EVENT_STREAM, headers=unbuffered)


async def _changes(service: Service, sweep: Sweep) -> AsyncIterator[Sweep | None]:
    """None now and then, or a proxy would take a quiet stream for a dead one."""
    polls = count(1)
    yield sweep
    while not sweep.finished and not service.stopping.is_set():
        await anyio.sleep(_EVENT_SECONDS)
        last = sweep
        with suppress(Unavailable):
            sweep = await _find_sweep(service, sweep.id)
        if sweep != last:
            yield sweep
        elif next(polls) % _POLLS_A_PING == 0:
            yield None
