"""What to tune next, and the one call that tunes it."""

from collections import defaultdict
from typing import Annotated, Any

from fastapi import Body, Query
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field, StrictBool

from tilewright.db.database import Database
from tilewright.db.sweeps import Sweep, SweepRequest, count_sweeps, get_sweep
from tilewright.db.wanted import MAX_WANTED, Wanted
from tilewright.service.errors import documented
from tilewright.service.routes.base import Items, TheService, make_router
from tilewright.service.service import Service
from tilewright.tiling.results import Cache, DeviceKind
from tilewright.tiling.socs import find_soc
from tilewright.tiling.values import Value, whole
from tilewright.tiling.workloads import Word
from tilewright.tuning import jobs

router = make_router("what to tune next", 503)


class WantedQuery(Value):
    soc: Word | None = None
    limit: int = Field(100, ge=1, le=MAX_WANTED)


class WantedSweep(Value):
    soc: Word | None = None
    limit: Annotated[int, *whole(1, MAX_WANTED)] = 100
    device: DeviceKind = "sim"
    stock: StrictBool = Field(False, description="Also time the PyTorch calls, which `use_winners` needs")


class WantedPage(BaseModel):
    items: list[Wanted]
    total: int
    unestimated: int = Field(
        description="These rank last, by their calls. Each request estimates more, if it can"
    )


async def _ranked(service: Service, soc: str | None) -> list[Wanted]:
    soc_name = find_soc(soc).name if soc else None
    listed = await service.wanted.unswept(soc_name)
    if unestimated := [wanted for wanted in listed if wanted.estimated_saving_us is None]:
        await service.compute(lambda: service.wanted.estimate(unestimated))
        return await service.wanted.unswept(soc_name)
    return listed


@router.get("/wanted")
async def wanted(service: TheService, query: Annotated[WantedQuery, Query()]) -> WantedPage:
    """Requested workloads that were never swept, ranked by calls times estimated gain."""
    ranked = await _ranked(service, query.soc)
    unestimated = sum(wanted.estimated_saving_us is None for wanted in ranked)
    return WantedPage(items=ranked[: query.limit], total=len(ranked), unestimated=unestimated)


@router.post("/wanted/sweep", status_code=202, responses=documented(413, 429))
async def sweep_wanted(
    service: TheService, request: Annotated[WantedSweep, Body(default_factory=WantedSweep)]
) -> Items[Sweep]:
    """Tunes the first `limit` of them, in one sweep for each SoC and cache state.

    Those that an unfinished sweep on this device holds are left to it, and it is listed too.
    """
    # Two calls at once, in any processes, count the same sweeps so far, and so start the same one.
    key = f"wanted after {sum((await run_in_threadpool(count_sweeps, service.db)).values())}"
    top = (await _ranked(service, request.soc))[: request.limit]
    return Items(items=await run_in_threadpool(_sweeps_of, service.db, top, request, key))


def _sweeps_of(db: Database, listed: list[Wanted], request: WantedSweep, key: str) -> list[Sweep]:
    device, options = request.device, {"name": "What to tune next", "stock": request.stock}
    groups: dict[tuple[str, Cache], list[dict[str, Any]]] = defaultdict(list)
    for wanted in listed:
        if device not in wanted.sweeps:
            groups[wanted.soc, wanted.cache].append({**wanted.workload, "count": wanted.calls})
    new = [
        SweepRequest(soc=soc, cache=cache, device=device, workloads=workloads, **options)
        for (soc, cache), workloads in groups.items()
    ]
    earlier = dict.fromkeys(wanted.sweeps[device] for wanted in listed if device in wanted.sweeps)
    return [*(jobs.submit(db, it, key) for it in new), *filter(None, (get_sweep(db, it) for it in earlier))]
