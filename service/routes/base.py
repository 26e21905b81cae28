"""What all routes share: how a body is read, and how the service's parts are reached."""

from collections import Counter
from collections.abc import Callable, Coroutine
from typing import Annotated, Any, Generic, TypeVar

from fastapi import APIRouter, Depends, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from pydantic import BaseModel

from tilewright.db.database import Database
from tilewright.service.errors import documented
from tilewright.service.json_text import MAX_PART_BYTES, parse_body
from tilewright.service.middleware.body import BODY
from tilewright.service.service import Service
from tilewright.service.tiler import Tiler
from tilewright.tiling.errors import Refused

ItemT = TypeVar("ItemT")


class Items(BaseModel, Generic[ItemT]):
    items: list[ItemT]


class JsonRequest(Request):
    async def json(self) -> Any:
        return self.scope["tilewright.json"]


class JsonRoute(APIRoute):
    """Refuses a body that is not JSON in words that say why, where FastAPI would only find no fields."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def handle(request: Request) -> Response:
            scope = request.scope
            if b"%00" in scope["query_string"] or "\0" in scope["path"]:
                raise Refused("the URL holds a NUL character")
            if scope["query_string"]:
                _require_once_each(request)
            if self.body_field and len(scope[BODY]) > MAX_PART_BYTES:  # other requests must not wait for it
                scope["tilewright.json"] = await run_in_threadpool(read_json, request)
            elif self.body_field and scope[BODY]:
                scope["tilewright.json"] = read_json(request)
            return await handler(JsonRequest(scope, request.receive))

        return handle


def _require_once_each(request: Request) -> None:
    for name, times in Counter(name for name, _ in request.query_params.multi_items()).items():
        if times > 1:
            raise Refused(f"the query parameter {name[:40]!r} appears {times} times: it may appear once")


def read_json(request: Request) -> Any:
    return parse_body(request.headers.get("content-type", ""), request.scope[BODY])


def make_router(tag: str, *statuses: int) -> APIRouter:
    return APIRouter(route_class=JsonRoute, tags=[tag], responses=documented(401, 403, 422, *statuses))


async def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def tiler_of(request: Request) -> Tiler:
    return (await service_of(request)).tiler


async def database_of(request: Request) -> Database:
    return (await service_of(request)).db


TheService = Annotated[Service, Depends(service_of)]
TheTiler = Annotated[Tiler, Depends(tiler_of)]
TheDatabase = Annotated[Database, Depends(database_of)]
