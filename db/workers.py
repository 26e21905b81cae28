"""Who is working, by their heartbeats."""

from typing import NamedTuple

import sqlalchemy as sa
from pydantic import Field

from tilewright.db.database import Database
from tilewright.db.tables import Now, studies, workers
from tilewright.tiling.values import Value

IS_ALIVE = workers.c.expires_at > Now()
_FORGOTTEN_AFTER_SECONDS = 86400


class Identity(NamedTuple):
    id: str
    host: str
    device: str  # "sim" or "npu:N"
    soc: str | None  # none for the simulator, which serves them all
    versions: dict[str, str | None]


class Worker(Value):
    id: str
    host: str
    device: str
    soc: str | None = Field(description="None for the simulator, which serves every SoC")
    versions: dict[str, str | None]
    sweep: str | None
    job: str | None = Field(description="The name of the workload being tuned, or else its key")
    started_at: float
    heartbeat_at: float
    alive: bool


def list_workers(db: Database) -> list[Worker]:
    """A worker that ended in order is gone at once; a lost one stays for a day."""
    query = sa.select(
        *(column for column in workers.c if column.name in Worker.model_fields),
        studies.c.sweep,
        studies.c.key,
        studies.c.workload,  # whole, since not every database can take any text out of JSON
        IS_ALIVE.label("alive"),
    ).outerjoin(studies)
    with db.read() as connection:
        rows = [dict(row) for row in connection.execute(query.order_by(workers.c.id)).mappings()]
    for row in rows:
        key, workload = row.pop("key"), row.pop("workload") or {}
        row["job"] = workload.get("name") or key
    return [Worker(**row) for row in rows]


def sign_in(db: Database, worker: Identity, valid_seconds: float) -> None:
    with db.write() as connection:
        long_lost = workers.c.expires_at < Now() - _FORGOTTEN_AFTER_SECONDS
        connection.execute(workers.delete().where((workers.c.id == worker.id) | long_lost))
    beat(db, worker, valid_seconds)


def beat(db: Database, worker: Identity, valid_seconds: float) -> None:
    pulse = {"heartbeat_at": Now(), "expires_at": Now() + valid_seconds}
    insert = db.upsert(workers).values(**worker._asdict(), **pulse, started_at=Now())
    with db.write() as connection:
        connection.execute(insert.on_conflict_do_update(index_elements=["id"], set_=pulse))


def sign_out(db: Database, worker_id: str) -> None:
    with db.write() as connection:
        connection.execute(workers.delete().where(workers.c.id == worker_id))


def live_workers(db: Database) -> set[str]:
    with db.read() as connection:
        return set(connection.scalars(sa.select(workers.c.id).where(IS_ALIVE)))
