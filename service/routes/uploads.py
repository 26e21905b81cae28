"""Start a sweep from a workload file or a profile, as it was saved."""

from typing import Annotated

from fastapi import Query, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from tilewright.db.database import Database
from tilewright.db.sweeps import Sweep
from tilewright.service.routes.base import TheDatabase, make_router
from tilewright.service.routes.schemas import EXAMPLE_SOC
from tilewright.service.routes.sweeps import IdempotencyKey
from tilewright.service.sweep_files import read_sweep
from tilewright.tiling.results import Cache, DeviceKind
from tilewright.tiling.values import Value
from tilewright.tiling.workloads import Word
from tilewright.tuning import jobs

_EXAMPLE = '{"op": "clamp", "dtype": "float16", "shape": [8, 512], "min": 0}\n'
_FILE = {"text/plain": {"schema": {"type": "string"}, "example": _EXAMPLE}}

router = make_router("sweeps", 413, 429, 503)


class SweepOptions(Value):
    """The fields of `POST /sweeps`, with the same limits. In a URL, numbers come as text."""

    soc: Word = Field(examples=[EXAMPLE_SOC])
    device: DeviceKind = "sim"
    cache: Cache = "warm"
    kernel: Word | None = None
    cores: int | None = None
    ub_bytes: int | None = None
    trials: int | None = None
    seconds: float | None = None
    stock: bool = False
    name: str | None = None
    strict: bool = Field(False, description="Refuse the file if any of its workloads is refused")


@router.post(
    "/sweeps/file", status_code=202, openapi_extra={"requestBody": {"required": True, "content": _FILE}}
)
async def sweep_file(
    db: TheDatabase,
    options: Annotated[SweepOptions, Query()],
    request: Request,
    idempotency_key: IdempotencyKey = None,
) -> Sweep:
    """The body is a workload file or a profile's CSV. Each error names its line."""
    return await run_in_threadpool(_submit, db, options, await request.body(), idempotency_key)


def _submit(db: Database, options: SweepOptions, file: bytes, idempotency_key: str | None) -> Sweep:
    return jobs.submit(db, read_sweep(file, **dict(options)), idempotency_key)
