"""For those who launch kernels themselves: the check of anyone's tiling, and our sources."""

import shlex
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request
from pydantic import BaseModel, Field, ValidationError

from tilewright.kernels.emulator import emulate
from tilewright.kernels.npu.compiler import compile_commands
from tilewright.kernels.semantics import program_of
from tilewright.service.errors import documented
from tilewright.service.json_text import with_op
from tilewright.service.routes.base import TheTiler, make_router, read_json
from tilewright.service.routes.schemas import EXAMPLE_SOC, body_of
from tilewright.service.tiler import Tiler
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
    """A body for `POST /tiling/{op}` may be reused: of its wishes, only `cache` counts here."""

    tiling_key: Annotated[int, *whole(0, (1 << 64) - 1)]
    block_dim: Natural
    tiling_hex: str = Field(pattern="^([0-9a-fA-F]{2})*$", description="Two hex digits for each byte")
    workspace_bytes: Natural | None = Field(None, description="Enough, if left out")
    local_memory_bytes: Natural | None = Field(None, description="Enough, if left out")
    cache: Cache = Field("warm", description="The cache state to estimate for")

    def tiling(self, workload: Workload) -> Tiling:
        most_local = workload.kernel.ub_capacity(workload.platform) - MIN_SIMT_CACHE_BYTES
        return Tiling(
            self.tiling_key,
            self.block_dim,
            bytes.fromhex(self.tiling_hex),
            MAX_INTEGER if self.workspace_bytes is None else self.workspace_bytes,
            most_local if self.local_memory_bytes is None else self.local_memory_bytes,
        )


class Verdict(BaseModel):
    ok: bool
    problems: list[str]
    estimated_us: float | None = Field(description="From the timing model; None unless it is ok")


class KernelSource(BaseModel):
    op: str
    soc: str
    entry: str
    version: str
    source: str
    struct: str
    compile_command: str = Field(description="Run it where `source` is saved as `<entry>.asc`")


async def _check(tiler: Tiler, op: Op, body: object) -> Verdict:
    fields = with_op(body, op)
    try:
        launch = Launch(**{name: fields.pop(name) for name in Launch.model_fields if name in fields})
    except ValidationError as error:
        raise explain(error) from None
    workload = parse_workload(fields)
    if workload.kernel.program is None:
        raise Refused(f"{op.name} has no core program, so the emulator cannot check a tiling of it")
    tiling, soc = launch.tiling(workload), workload.platform.soc
    model = tiler.catalog.model(soc.name)

    def judge() -> Verdict:
        problems = emulate(workload, tiling)
        price = None if problems else model.price(program_of(workload, tiling), soc, launch.cache)
        return Verdict(ok=not problems, problems=problems, estimated_us=price)

    return await tiler.compute(judge)


def _add_route(router: APIRouter, op: Op) -> None:
    tiling = parse_workload(op.example, op=op.name).plan().tiling
    launch = {"tiling_key": tiling.key, "block_dim": tiling.block_dim, "tiling_hex": tiling.data.hex()}
    body = body_of(op, "Check", Launch, {**op.example, **launch})

    @router.post(f"/check/{op.name}", name=f"check {op.name}")
    async def check(tiler: TheTiler, fields: body) -> Verdict:  # type: ignore[valid-type]
        """Runs anyone's tiling on the emulator, and compares the result with NumPy's."""
        return await _check(tiler, op, fields)


def router_for(ops: tuple[Op, ...]) -> APIRouter:
    router = make_router("kernels", 413)
    for op in ops:
        if op.kernels[0].program:
            _add_route(router, op)
    router.post("/check/{op}", include_in_schema=False)(check_by_name)
    router.get("/kernels/{op}", responses=documented(404))(kernel_source)
    return router


async def check_by_name(tiler: TheTiler, request: Request, op: str) -> Verdict:
    """Another letter case, or a 404 that lists the ops."""
    return await _check(tiler, find_op(op), read_json(request))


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
