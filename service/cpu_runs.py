"""The limits on runs of users' kernels that a request sets off."""

from collections.abc import Callable
from typing import TypeVar

import anyio
from fastapi import HTTPException

from tilewright.kernels.semantics import tensors_of
from tilewright.tiling.errors import Refused
from tilewright.tiling.workloads import Workload

MAX_CHECKED_BYTES = 1 << 28  # of all tensors
MAX_RUNNING = 2
MAX_WAITING = 8
RUN_DEADLINE_S = 30

T = TypeVar("T")

_limiter = anyio.CapacityLimiter(MAX_RUNNING)  # its own, so that no tiling request waits behind a compiler


async def run_on_cpu(workload: Workload, job: Callable[[], T]) -> T:
    if (nbytes := sum(tensor.nbytes for tensor in tensors_of(workload).values())) > MAX_CHECKED_BYTES:
        raise Refused(
            f"the tensors hold {nbytes} bytes, and the service runs at most {MAX_CHECKED_BYTES} on its CPU: "
            "use `tilewright check`"
        )
    if _limiter.statistics().tasks_waiting >= MAX_WAITING:
        busy = f"{MAX_WAITING} requests already wait for a run on the CPU, which is the limit: try again"
        raise HTTPException(429, busy, {"Retry-After": "1"})
    return await anyio.to_thread.run_sync(job, limiter=_limiter)
