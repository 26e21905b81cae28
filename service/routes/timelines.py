"""A tiling together with what it takes to draw it."""

from contextlib import closing
from functools import partial

from fastapi import APIRouter
from pydantic import BaseModel, Field

from tilewright.kernels.cpu_inspector import CpuInspector
from tilewright.kernels.model.tiles import tile_bytes
from tilewright.kernels.model.timeline import Timeline, timeline, timeline_of_trace
from tilewright.kernels.model.traced import traffic_of_trace
from tilewright.kernels.program import traffic
from tilewright.kernels.semantics import program_of
from tilewright.service.cpu_runs import RUN_DEADLINE_S, run_on_cpu
from tilewright.service.json_text import with_op
from tilewright.service.routes.base import TheService, make_router
from tilewright.service.routes.schemas import body_of
from tilewright.service.service import Service
from tilewright.tiling.answers import Answer, tiling_in
from tilewright.tiling.errors import Refused
from tilewright.tiling.op import Op
from tilewright.tiling.winners import Preference, parse_request


class Drawing(BaseModel):
    tiling: Answer
    cores: int = Field(description="That the request may use")
    ub_capacity: int = Field(description="The bytes that this kernel may use")
    tile_bytes: int | None = Field(None, description="What the largest tile of a built-in op stores")
    loaded_bytes: list[int] | None = Field(None, description="By each launched core")
    stored_bytes: list[int] | None = None
    timeline: Timeline | None = Field(None, description="These three are None if the kernel does not run")
    note: str | None = Field(None, description="Why it does not")


async def _draw(service: Service, op: Op, fields: object) -> Drawing:
    workload, preference = parse_request(with_op(fields, op))
    answer, _ = await service.tiler.tile(workload, preference, counted=False)
    soc, cache = workload.platform.soc, preference.cache
    model, ub_capacity = service.catalog.model(soc.name), workload.kernel.ub_capacity(workload.platform)
    drawing = partial(Drawing, tiling=answer, cores=workload.platform.cores, ub_capacity=ub_capacity)

    def draw() -> Drawing:
        tiling = tiling_in(answer)
        if workload.kernel.program:
            program = program_of(workload, tiling)
            moved, drawn, tile = traffic(program), timeline(program, soc, model, cache), tile_bytes(program)
        else:
            with closing(CpuInspector(workload, deadline_s=RUN_DEADLINE_S)) as inspector:
                trace, work = inspector.trace(tiling), inspector.work(workload, tiling, cache)
            moved, drawn, tile = traffic_of_trace(trace), timeline_of_trace(trace, work, soc, model), None
        loaded, stored = (list(map(int, each)) for each in (moved.loaded_bytes, moved.stored_bytes))
        return drawing(tile_bytes=tile, loaded_bytes=loaded, stored_bytes=stored, timeline=drawn)

    try:
        return await (service.compute(draw) if workload.kernel.program else run_on_cpu(workload, draw))
    except Refused as refusal:  # the tiling can still be shown
        return drawing(note=str(refusal))


def _add_route(router: APIRouter, op: Op) -> None:
    body = body_of(op, "Timeline", Preference, dict(op.example))

    @router.post(f"/tiling/{op.name}/timeline", name=f"timeline of {op.name}")
    async def draw(service: TheService, fields: body) -> Drawing:  # type: ignore[valid-type]
        """The tiling, each core's traffic, and an estimated timeline. It counts toward nothing to tune."""
        return await _draw(service, op, fields)


def router_for(ops: tuple[Op, ...]) -> APIRouter:
    router = make_router("timelines", 413, 429)
    for op in ops:
        _add_route(router, op)
    return router
