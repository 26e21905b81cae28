"""For those who launch kernels themselves: the check of anyone's tiling, and our sources."""

import shlex
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request
from pydantic import BaseModel, Field, ValidationError

from tilewright.kernels.npu.compiler import compile_commands
from tilewright.kernels.verdicts import Verdict, check_request, check_tiling
from tilewright.service.cpu_runs import RUN_DEADLINE_S, run_on_cpu
from tilewright.service.errors import documented
from tilewright.service.json_text import with_op
from tilewright.service.routes.base import TheService, make_router, read_json
from tilewright.service.routes.schemas import EXAMPLE_SOC, body_of
from tilewright.service.service import Service
from tilewright.tiling.errors import Refused, explain
from tilewright.tiling.launches import Tiling
from tilewright.tiling.op import Compiled, Op
from tilewright.tiling.registry import find_op
from tilewright.tiling.results import Cache
from tilewright.tiling.socs import MIN_SIMT_CACHE_BYTES, find_soc
from tilewright.tiling.values import MAX_INTEGER, Natural, whole
from tilewright.tiling.winners import Preference
from tilewright.tiling.workloads import Workload, parse_workload


class Launch(Preference):
    """A body for `POST /tiling/{op}`, which may bring a tiling as bytes in place of its `knobs`."""

    tiling_key: Annotated[int, *whole(0, (1 << 64) - 1)] | None = None
    block_dim: Natural | None = None
    tiling_hex: str | None = Field(None, pattern="^([0-9a-fA-F]{2})*$", description="Two hex digits a byte")
    workspace_bytes: Natural | None = Field(None, description="Enough, if left out")
    local_memory_bytes: Natural | None = Field(None, description="Enough, if left out")
    cache: Cache = Field("warm", description="The cache state to estimate for")

    def tiling(self, workload: Workload) -> Tiling | None:
        if (self.tiling_key, self.block_dim, self.tiling_hex) == (None, None, None):
            return None
        if workload.kernel.program is None:  # they would steer native code on this host
            raise Refused(f"{workload.op.name} takes no tiling as bytes: choose one by its knobs")
        if self.tiling_key is None or self.block_dim is None or self.tiling_hex is None:
            lacking = [
                name for name in ("tiling_key", "block_dim", "tiling_hex") if getattr(self, name) is None
            ]
            raise Refused("; ".join(f"{name} is required" for name in lacking))
        most_local = workload.kernel.ub_capacity(workload.platform) - MIN_SIMT_CACHE_BYTES
        return Tiling(
            self.tiling_key,
            self.block_dim,
            bytes.fromhex(self.tiling_hex),
            MAX_INTEGER if self.workspace_bytes is None else self.workspace_bytes,
            most_local if self.local_memory_bytes is None else self.local_memory_bytes,
        )


class KernelSource(BaseModel):
    op: str
    soc: str
    entry: str
    version: str
    source: str
    struct: str
    compile_command: str = Field(description="Run it where `source` is saved as `<entry>.asc`")


async def _check(service: Service, op: Op, body: object) -> Verdict:
    fields = with_op(body, op)
    try:
        launch = Launch(**{name: fields.pop(name) for name in Launch.model_fields if name in fields})
    except ValidationError as error:
        raise explain(error) from None
    workload = parse_workload(fields)
    model = service.catalog.model(workload.platform.soc.name)
    if tiling := launch.tiling(workload):
        return await service.compute(partial(check_tiling, workload, tiling, model, launch.cache))

    def check() -> Verdict:
        [verdict] = check_request(workload, launch, model, deadline_s=RUN_DEADLINE_S)
        return verdict

    return await (service.compute(check) if workload.kernel.program else run_on_cpu(workload, check))


def _add_route(router: APIRouter, op: Op) -> None:
    if op.kernels[0].program:
        tiling = parse_workload(op.example, op=op.name).plan().tiling
        launch = {"tiling_key": tiling.key, "block_dim": tiling.block_dim, "tiling_hex": tiling.data.hex()}
        body = body_of(op, "Check", Launch, {**op.example, **launch})
    else:
        body = body_of(op, "Check", Preference, dict(op.example))

    @router.post(f"/check/{op.name}", name=f"check {op.name}")
    async def check(service: TheService, fields: body) -> Verdict:  # type: ignore[valid-type]
        """Runs a tiling on the CPU, and compares the result with the reference."""
        return await _check(service, op, fields)


def router_for(ops: tuple[Op, ...]) -> APIRouter:
    router = make_router("kernels", 413, 429)
    for op in ops:
        _add_route(router, op)
    router.post("/check/{op}", include_in_schema=False)(check_by_name)
    router.get("/kernels/{op}", responses=documented(404))(kernel_source)
    return router


async def check_by_name(service: TheService, request: Request, op: str) -> Verdict:
    """Another letter case, or a 404 that lists the ops."""
    return await _check(service, find_op(op), read_json(request))


def kernel_source(
    op: Annotated[str, Path(examples=["clamp"])], soc: Annotated[str, Query(examples=[EXAMPLE_SOC])]
) -> KernelSource:
    """Our Ascend C kernel for this op, complete in one file."""
    found_op, found_soc = find_op(op), find_soc(soc)
    for kernel in found_op.kernels:
        if isinstance(kernel.code, Compiled) and kernel.code.standalone:
            commands = compile_commands(kernel.entry.name, found_soc.arch)
            return KernelSource(
                op=found_op.name,
                soc=found_soc.name,
                entry=kernel.entry.name,
                version=kernel.entry.version,
                source=kernel.code.standalone,
                struct="\n".join(struct.c_declaration() for struct in kernel.structs),
                compile_command=" && ".join(map(shlex.join, commands)),
            )
    raise Refused(f"{found_op.name} has no tilewright kernel, and no other source is handed out")
