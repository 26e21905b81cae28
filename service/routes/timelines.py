"""A tiling together with what it takes to draw it."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from tilewright.kernels.model.timeline import Timeline, timeline
from tilewright.kernels.program import traffic
from tilewright.kernels.semantics import program_of
from tilewright.service.json_text import with_op
from tilewright.service.routes.base import TheService, make_router
from tilewright.service.routes.schemas import body_of
from tilewright.service.service import Service
from tilewright.tiling.answers import Answer
from tilewright.tiling.op import Op
from tilewright.tiling.winners import Preference, parse_request


class Drawing(BaseModel):
    tiling: Answer
    cores: int = Field(description="That the request may use")
    ub_capacity: int = Field(description="The bytes that this kernel may use")
    loaded_bytes: list[int] | None = Field(None, description="By each launched core")
    stored_bytes: list[int] | None = None
    timeline: Timeline | None = Field(None, description="These three are None without a core program")


async def _draw(service: Service, op: Op, fields: object) -> Drawing:
    workload, preference = parse_request(with_op(fields, op))
    answer, _ = await service.tiler.tile(workload, preference, counted=False)
    soc, cores = workload.platform.soc, workload.platform.cores
    ub_capacity = workload.kernel.ub_capacity(workload.platform)
    if workload.kernel.program is None:
        return Drawing(tiling=answer, cores=cores, ub_capacity=ub_capacity)
    model = service.catalog.model(soc.name)

    def draw() -> Drawing:
        program = program_of(workload, workload.plan(answer["knobs"]).tiling)
        moved = traffic(program)
        return Drawing(
            tiling=answer,
            cores=cores,
            ub_capacity=ub_capacity,
            loaded_bytes=moved.loaded_bytes.tolist(),
            stored_bytes=moved.stored_bytes.tolist(),
            timeline=timeline(program, soc, model, preference.cache),
        )

    return await service.compute(draw)


def _add_route(router: APIRouter, op: Op) -> None:
    body = body_of(op, "Timeline", Preference, dict(op.example))

    @router.post(f"/tiling/{op.name}/timeline", name=f"timeline of {op.name}")
    async def draw(service: TheService, fields: body) -> Drawing:  # type: ignore[valid-type]
        """The tiling, each core's traffic, and an estimated timeline. It counts toward nothing to tune."""
        return await _draw(service, op, fields)


def router_for(ops: tuple[Op, ...]) -> APIRouter:
    router = make_router("timelines", 413)
    for op in ops:
        _add_route(router, op)
    return router
