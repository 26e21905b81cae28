"""What the service knows and how it fares."""

from importlib.metadata import version
from typing import Any, Literal

from fastapi import Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, Field

from tilewright.db.results import Summary, summary
from tilewright.db.sweeps import count_sweeps, queue_depth
from tilewright.db.workers import Worker, list_workers, live_workers
from tilewright.service.errors import documented
from tilewright.service.metrics import Figures
from tilewright.service.routes.base import Items, TheDatabase, TheService, make_router
from tilewright.tiling.names import field_names
from tilewright.tiling.op import Op
from tilewright.tiling.registry import all_ops
from tilewright.tiling.socs import SOCS, Family
from tilewright.tiling.workloads import Word
from tilewright.tuning.calibration import model_versions

_VERSION = version("tilewright")

router = make_router("status")


class Health(BaseModel):
    status: Literal["ok", "degraded"]
    database: Literal["up", "down"] = Field(description="While it is down, only tilings are served")
    cause: str | None = Field(None, description="Why it is down. The log says more")
    workers: int | None = Field(description="Those with a recent heartbeat")
    version: str


class SocFacts(BaseModel):
    name: str
    family: Family
    cores: int
    ub_bytes: int
    clock_mhz: int
    l2_mib: int
    memory_gb_per_s: int | None


class KernelFacts(BaseModel):
    name: str
    families: tuple[Family, ...]
    version: str
    knobs: dict[str, Any] = Field(description="A JSON Schema")


class OpFacts(BaseModel):
    name: str
    summary: str
    kernels: list[KernelFacts] = Field(description="A request that names none means the first")
    fields: list[str] = Field(description="Those of its request")
    example: dict[str, Any]


class Overview(BaseModel):
    speedups: list[Summary]
    sweeps: dict[str, int] = Field(description="By status")
    queue_depth: int


@router.get("/health", responses={503: {"model": Health, "description": "The database is out of reach"}})
async def health(service: TheService, response: Response) -> Health:
    """Asks the database afresh. It needs no token."""
    fault = await service.catalog.diagnose()
    workers = None if fault else await service.catalog.ask(lambda: len(live_workers(service.db)))
    if workers is None:
        response.status_code = 503
        cause = service.catalog.fault.public_cause if service.catalog.fault else None
        return Health(status="degraded", database="down", cause=cause, workers=None, version=_VERSION)
    return Health(status="ok", database="up", workers=workers, version=_VERSION)


@router.get("/socs")
async def socs() -> Items[SocFacts]:
    return Items(items=[SocFacts.model_validate(soc, from_attributes=True) for soc in SOCS])


@router.get("/ops")
def ops() -> Items[OpFacts]:
    return Items(items=[_facts(op) for op in all_ops()])


@router.get("/devices", responses=documented(503))
def devices(db: TheDatabase) -> Items[Worker]:
    """Each worker with its versions, its job and its last heartbeat."""
    return Items(items=list_workers(db))


@router.get("/overview", responses=documented(503))
def overview(db: TheDatabase, sweep: Word | None = None) -> Overview:
    """Speed-ups and time saved by op and SoC, of one sweep or of all."""
    speedups = summary(db, sweep, model_versions(db))
    return Overview(speedups=speedups, sweeps=count_sweeps(db), queue_depth=queue_depth(db))


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def metrics(db: TheDatabase) -> Response:
    """For Prometheus."""
    return Response(generate_latest(Figures(db)), media_type=CONTENT_TYPE_LATEST)


def _facts(op: Op) -> OpFacts:
    kernels = [
        KernelFacts(
            name=kernel.name,
            families=kernel.families,
            version=kernel.entry.version,
            knobs=kernel.knobs.model_json_schema(),
        )
        for kernel in op.kernels
    ]
    fields = field_names(op.request)
    return OpFacts(name=op.name, summary=op.summary, kernels=kernels, fields=fields, example=dict(op.example))
