"""The application: routes, behind the middleware."""

import gc
import logging
import threading
import warnings
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version
from typing import Any

import anyio
from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from pydantic.warnings import UnsupportedFieldAttributeWarning
from starlette.types import ASGIApp

from tilewright.db.database import Database
from tilewright.service import dashboard, errors
from tilewright.service.middleware.access import Access
from tilewright.service.middleware.body import BodyLimit
from tilewright.service.middleware.observe import Observe
from tilewright.service.middleware.shortcut import Shortcut
from tilewright.service.routes import kernels, results, status, sweeps, tilings, timelines, uploads, wanted
from tilewright.service.service import Service
from tilewright.service.settings import Tokens
from tilewright.tiling.registry import all_ops

# FastAPI silences this about its own aliases too, but not for models that are built on first use.
warnings.filterwarnings("ignore", category=UnsupportedFieldAttributeWarning)

_REFRESH_SECONDS = 0.25
_SAVE_SECONDS = 1.0
_SAVED_AT_ONCE = 100  # so that a flood of new shapes costs no more than a trickle

log = logging.getLogger(__name__)

ROUTERS = [
    sweeps.router,
    uploads.router,
    results.router,
    wanted.router,
    status.router,
]


def create_app(db: Database, tokens: Tokens | None, stopping: threading.Event) -> ASGIApp:
    api = create_api()
    service = api.state.service = Service(db, stopping)
    return Observe(Access(BodyLimit(Shortcut(api, service.tiler)), tokens))


def create_api() -> FastAPI:
    """With routes for the ops that are loaded by now."""
    ops = tuple(all_ops())
    api = FastAPIOffline(
        title="tilewright",
        summary="Tiling and autotuning for Huawei Ascend NPUs",
        version=version("tilewright"),
        redoc_url=None,
        static_url="/static/docs",
        swagger_ui_parameters={"validatorUrl": None, "tryItOutEnabled": True},
        lifespan=_lifespan,
        routes=list(tilings.router_for(ops).routes),  # with no router in between, so `Shortcut` finds them
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    errors.install(api)
    for router in (timelines.router_for(ops), kernels.router_for(ops), sweeps.router_for(ops), *ROUTERS):
        api.include_router(router)
    dashboard.install(api)
    api.openapi = partial(_with_token, api.openapi)  # type: ignore[method-assign]
    return api


def _with_token(describe: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """So that /docs can take a token. The middleware does the checking."""
    document = describe()
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    return document | {"security": [{}, {"token": []}]}


@asynccontextmanager
async def _lifespan(api: FastAPI) -> AsyncIterator[None]:
    service: Service = api.state.service
    await service.catalog.refresh()
    gc.freeze()  # or each full collection would walk all that the imports made, and stall a request
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(_repeat, service.catalog.refresh, _REFRESH_SECONDS)
        tasks.start_soon(_repeat, partial(service.wanted.save, _SAVED_AT_ONCE), _SAVE_SECONDS)
        yield
        tasks.cancel_scope.cancel()
    with anyio.move_on_after(_SAVE_SECONDS):
        await service.wanted.save()


async def _repeat(step: Callable[[], Awaitable[None]], seconds: float) -> None:
    while True:
        await anyio.sleep(seconds)
        try:
            await step()
        except Exception:  # were it to end, cached answers would stay for good
            log.exception("a background step failed")
