"""Tilings, one or many. Each op of the registry gets a typed route."""

from typing import Annotated, Any

import anyio
from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, Field, create_model
from pydantic_core import to_json

from tilewright.service.errors import documented
from tilewright.service.json_text import with_op
from tilewright.service.routes.base import Items, TheTiler, make_router, read_json
from tilewright.service.routes.schemas import (
    EXAMPLE_SOC,
    body_of,
    example_workloads,
    with_example,
    workloads_of,
)
from tilewright.service.tiler import Receipt, Tiler
from tilewright.tiling.answers import Answer
from tilewright.tiling.errors import Refused
from tilewright.tiling.op import Op
from tilewright.tiling.registry import find_op
from tilewright.tiling.socs import find_platform
from tilewright.tiling.winners import Preference, parse_request
from tilewright.tiling.workloads import Target, Workload

_TURN = 16  # workloads of a batch, after which other requests get the event loop
_CLIENT_LEFT = 499  # as nginx logs it


class Batch(Preference, Target):
    """The fields beside `workloads` apply to each that does not name its own."""

    knobs: None = Field(None, description="Knobs differ by op, so they belong in a workload")
    workloads: list[Any]


class Refusal(BaseModel):
    error: str


class OpRoute(APIRoute):
    """Describes an op's body and answer. `middleware/shortcut.py` serves it."""

    def __init__(self, op: Op) -> None:
        body = body_of(op, "Tiling", Preference, dict(op.example))

        async def describe(fields: body) -> None: ...  # type: ignore[valid-type]

        super().__init__(
            f"/tiling/{op.name}",
            describe,
            name="tile",
            methods=["POST"],
            summary=op.summary,
            tags=["tilings"],
            response_model=Answer,
            responses=documented(401, 403, 422, 413),
        )
        self.op = op


async def tile(tiler: Tiler, op: Op, fields: object) -> tuple[Answer, Receipt]:
    return await tiler.tile(*parse_request(with_op(fields, op)))


def router_for(ops: tuple[Op, ...]) -> APIRouter:
    router = make_router("tilings", 413)
    router.routes += map(OpRoute, ops)
    router.post("/tiling/{op}", include_in_schema=False)(tile_by_name)
    typed = create_model("Batch", __base__=Batch, __doc__=Batch.__doc__, workloads=(workloads_of(ops), ...))
    body: Any = Annotated[typed, with_example({"soc": EXAMPLE_SOC, "workloads": example_workloads(ops)})]

    @router.post("/tilings", response_model=Items[Answer | Refusal])
    async def tile_many(request: Request, tiler: TheTiler, batch: body) -> Response:
        """One item for each workload, in order. A bad workload gives `{"error": …}` in its place."""
        return await _tile_many(request, tiler, batch)

    return router


async def tile_by_name(request: Request, tiler: TheTiler, op: str) -> Any:
    """Another letter case, or a 404 that lists the ops."""
    return (await tile(tiler, find_op(op), read_json(request)))[0]


async def _tile_many(request: Request, tiler: Tiler, batch: Batch) -> Response:
    find_platform(batch.soc, batch.cores, batch.ub_bytes)  # a fault of the whole batch is no item's error
    defaults = batch.model_dump(exclude={"workloads"}, exclude_unset=True)
    text = bytearray(b'{"items":[')
    for start in range(0, len(batch.workloads), _TURN):
        turn = [_parsed(fields, defaults) for fields in batch.workloads[start : start + _TURN]]
        await tiler.catalog.load(call[0].key for call in turn if not isinstance(call, Refused))
        for call in turn:
            text += to_json(await _item(tiler, call)) + b","
        await anyio.lowlevel.checkpoint()
        if await request.is_disconnected():
            return Response(status_code=_CLIENT_LEFT)
    if batch.workloads:
        del text[-1]
    text += b"]}"
    return Response(memoryview(text), media_type="application/json")


def _parsed(fields: object, defaults: dict[str, Any]) -> tuple[Workload, Preference] | Refused:
    try:
        return parse_request(fields, **defaults)
    except Refused as refusal:
        return refusal


async def _item(tiler: Tiler, call: tuple[Workload, Preference] | Refused) -> Answer | dict[str, str]:
    try:
        return {"error": str(call)} if isinstance(call, Refused) else (await tiler.tile(*call))[0]
    except Refused as refusal:
        return {"error": str(refusal)}
