"""Sweeps: what was asked for, and how far it has come."""

import secrets
from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Any, Literal, get_args

import sqlalchemy as sa
from pydantic import Field, StrictBool

from tilewright.db.database import Database
from tilewright.db.tables import Now, results, studies, sweeps, workers
from tilewright.db.workers import IS_ALIVE
from tilewright.tiling.errors import Refused
from tilewright.tiling.op import Op
from tilewright.tiling.profiles import Profile, Profiled, split_profiled
from tilewright.tiling.results import Cache, DeviceKind
from tilewright.tiling.socs import find_platform
from tilewright.tiling.values import Value, whole
from tilewright.tiling.workloads import MAX_NAME_LENGTH, Target, Word, Workload, parse_for_sweep
from tilewright.tiling.workloads import MAX_WORKLOADS as MAX_WORKLOADS

MAX_TRIALS = 1000
MAX_SECONDS = 30 * 86400
MAX_QUEUED = 100
Status = Literal["queued", "running", "done", "failed", "cancelled"]
_IS_UNFINISHED = sweeps.c.status.in_(["queued", "running"])


class QueueFull(Refused):
    """Too many sweeps are unfinished."""


class SweepRequest(Target):
    name: str | None = Field(None, max_length=MAX_NAME_LENGTH, description="Such as its file's")
    kernel: Word | None = Field(
        None, description="A kernel's name, or `all`. Without it, the first that serves each workload"
    )
    device: DeviceKind = "sim"
    workloads: list[Any] = Field(min_length=1, max_length=MAX_WORKLOADS)
    trials: Annotated[int, *whole(1, MAX_TRIALS)] | None = Field(
        None, description="The most trials for each workload, stored ones included"
    )
    seconds: Annotated[float, Field(strict=True, gt=0, le=MAX_SECONDS)] | None = Field(
        None, description="The most device time for the whole sweep"
    )
    cache: Cache = "warm"
    stock: StrictBool = Field(False, description="Also time the PyTorch call that each workload stands for")


class FileSweep(SweepRequest):
    workloads: list[Any] = Field(max_length=MAX_WORKLOADS)  # a profile may give none, and still its ranking
    lines: list[int]  # of the workloads, for their errors
    profile: Profile | None = None


class Sweep(Value):
    id: str
    name: str | None
    status: Status = Field(description="`failed` if no workload got a result")
    soc: str
    kernel: str | None
    device: DeviceKind
    cache: Cache
    trials: int | None
    seconds: float | None
    stock: bool
    total: int
    done: int = Field(description="Workloads with a result or an error")
    errors: int
    spent_seconds: float = Field(description="Device time so far")
    created_at: float
    started_at: float | None
    finished_at: float | None
    note: str | None = Field(description="Why it is not moving")
    profile: Profile | None = Field(None, description="If it was made from one")

    @property
    def finished(self) -> bool:
        return self.finished_at is not None


class SweepPage(Value):
    items: list[Sweep]
    total: int


_IS_SERVED = sa.exists().where(
    IS_ALIVE,
    sa.case((sweeps.c.device == "sim", workers.c.soc.is_(None)), else_=workers.c.soc == sweeps.c.soc),
)
_NO_WORKER = sa.case(
    (sweeps.c.device == "sim", "no worker serves the simulator: start `tilewright worker --device sim`"),
    else_="no worker serves "
    + sweeps.c.soc
    + ": start `tilewright worker --device npu:N` on a host with one",
)
_SWEEPS = sa.select(
    *(column for column in sweeps.c if column.name in Sweep.model_fields),
    sa.case((_IS_UNFINISHED & ~_IS_SERVED, _NO_WORKER), (_IS_UNFINISHED, sweeps.c.held_up_by)).label("note"),
)


def add_sweep(
    db: Database,
    request: SweepRequest,
    enqueue: Callable[[sa.Connection, Sweep, list[int]], None],
    sweep_id: str | None = None,
) -> Sweep:
    """Stores it, and in the same transaction has its studies enqueued. A known id gives that sweep."""
    if request.stock and request.device == "sim":
        raise Refused("stock needs an NPU: the simulator has no model of the kernels that PyTorch runs")
    sweep_id = sweep_id or secrets.token_hex(8)
    soc = find_platform(request.soc, request.cores, request.ub_bytes).soc.name
    shared = {"sweep": sweep_id, "soc": soc, "cache": request.cache}
    rows: list[dict[str, Any]] = []
    distinct: dict[str, dict[str, Any]] = {}
    for row, workload in admitted(request):
        rows.append(row)
        if workload and workload.key not in distinct:
            distinct[workload.key] = {
                **shared,
                **{name: row[name] for name in ("key", "op", "kernel", "workload")},
                "device": request.device,
                # A user's op may differ by host. Ours is left open, so that a sweep outlives an upgrade.
                "kernel_version": None if workload.op.origin == Op.origin else workload.kernel.entry.version,
            }
    errors = sum(row["error"] is not None for row in rows)

    with db.write() as connection:
        now = connection.execute(sa.select(Now())).scalar_one()
        insert = db.upsert(sweeps).values(
            **request.model_dump(
                include={"name", "kernel", "device", "cache", "trials", "seconds", "stock", "profile"}
            ),
            id=sweep_id,
            status="queued" if distinct else "failed",
            soc=soc,
            total=len(rows),
            done=errors,
            errors=errors,
            studies_left=len(distinct),
            spent_seconds=0,
            created_at=now,
            finished_at=None if distinct else now,
        )
        is_new = connection.scalar(insert.on_conflict_do_nothing().returning(sweeps.c.id))
        sweep = Sweep(**connection.execute(_SWEEPS.where(sweeps.c.id == sweep_id)).mappings().one())
        if not is_new:
            return sweep
        if connection.execute(sa.select(sa.func.count()).where(_IS_UNFINISHED)).scalar_one() > MAX_QUEUED:
            raise QueueFull(f"{MAX_QUEUED} sweeps are unfinished, which is the limit: wait, or cancel one")
        ids: dict[str, int] = {}
        if distinct:
            added = connection.execute(
                studies.insert().returning(studies.c.key, studies.c.id), [*distinct.values()]
            )
            ids = dict(added.all())
        for row in rows:
            row.update(shared, study=ids.get(row["key"]), finished_at=None if row["key"] else now)
        if rows:
            connection.execute(results.insert(), rows)
        enqueue(connection, sweep, sorted(ids.values()))
    return sweep


def admitted(request: SweepRequest) -> Iterator[tuple[dict[str, Any], Workload | None]]:
    """Each row of the results, with its workload unless that is refused."""
    soc = find_platform(request.soc, request.cores, request.ub_bytes).soc.name
    defaults = request.model_dump(include=set(Target.model_fields), exclude_none=True)
    for index, fields in enumerate(request.workloads):
        row = {"key": None, "kernel": None, "count": 1, "error": None, "workload": None, **_labels(fields)}
        row |= Profiled().model_dump()
        row["line"] = request.lines[index] if isinstance(request, FileSweep) else None
        try:
            profiled, rest = split_profiled(fields)
            row |= profiled.model_dump()
            workloads = parse_for_sweep(rest, **defaults)
            if (named := workloads[0].platform.soc.name) != soc:
                raise Refused(f"soc is {named}, but this sweep is for {soc}")
        except Refused as refusal:
            yield {**row, "error": str(refusal)}, None
            continue
        for workload in workloads:
            row = {**row, "op": workload.op.name, "kernel": workload.kernel.name, "count": workload.calls}
            try:
                workload.plan()  # here, so that one refusal does not fail the others that share its key
            except Refused as refusal:
                yield {**row, "error": str(refusal)}, None
            else:
                yield {**row, "key": workload.key, "workload": workload.to_json()}, workload


def _labels(fields: object) -> dict[str, str | None]:
    given = fields if isinstance(fields, Mapping) else {}
    texts = {name: given.get(name) for name in ("name", "op")}
    return {name: text[:MAX_NAME_LENGTH] if isinstance(text, str) else None for name, text in texts.items()}


def get_sweep(db: Database, sweep_id: str) -> Sweep | None:
    with db.read() as connection:
        row = connection.execute(_SWEEPS.where(sweeps.c.id == sweep_id)).mappings().first()
    return Sweep(**row) if row else None


def list_sweeps(db: Database, status: Status | None = None, limit: int = 100, offset: int = 0) -> SweepPage:
    """Newest first."""
    wanted = sweeps.c.status == status if status else sa.true()
    page = _SWEEPS.where(wanted).order_by(sweeps.c.created_at.desc(), sweeps.c.id).limit(limit).offset(offset)
    with db.read() as connection:
        return SweepPage(
            items=[Sweep(**row) for row in connection.execute(page).mappings()],
            total=connection.execute(sa.select(sa.func.count(sweeps.c.id)).where(wanted)).scalar_one(),
        )


def count_sweeps(db: Database) -> dict[str, int]:
    """By status."""
    query = sa.select(sweeps.c.status, sa.func.count()).group_by(sweeps.c.status)
    with db.read() as connection:
        return dict.fromkeys(get_args(Status), 0) | dict(connection.execute(query).all())


def queue_depth(db: Database) -> int:
    """The workloads that unfinished sweeps have yet to finish."""
    with db.read() as connection:
        return (
            connection.scalar(sa.select(sa.func.sum(sweeps.c.total - sweeps.c.done)).where(_IS_UNFINISHED))
            or 0
        )


def mark_cancelled(db: Database, sweep_id: str) -> None:
    """Workers see it before their next timing. A finished sweep stays as it is."""
    cancel = sweeps.update().where(sweeps.c.id == sweep_id, _IS_UNFINISHED)
    with db.change() as (connection, _):
        connection.execute(cancel.values(status="cancelled", finished_at=Now()))
