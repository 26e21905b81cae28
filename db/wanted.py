"""The workloads that were requested but never swept, counted in a bounded table."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import sqlalchemy as sa
from pydantic import Field
from pydantic_core import from_json, to_json

from tilewright.db.database import Database
from tilewright.db.requests import AsWritten
from tilewright.db.tables import studies, sweeps, wanted
from tilewright.tiling.results import Cache, DeviceKind
from tilewright.tiling.values import MAX_INTEGER, Value
from tilewright.tiling.workloads import Workload

MAX_WANTED = 1000


class WantedCalls(NamedTuple):
    """Calls for a workload that no sweep covers."""

    key: str
    cache: Cache
    workload: bytes  # as JSON
    calls: int

    @classmethod
    def of(cls, workload: Workload, key: str, cache: Cache) -> "WantedCalls":
        return cls(key, cache, to_json(workload.to_json()), workload.calls)


class Wanted(Value):
    key: str
    soc: str
    cache: Cache
    workload: AsWritten = Field(description="The first request that was seen with this key")
    calls: int
    estimated_default_us: float | None = Field(description="None until it has been estimated")
    estimated_best_us: float | None
    estimated_saving_us: float | None = Field(description="Over all calls")
    sweeps: dict[DeviceKind, str] = Field(
        description="The unfinished ones that will tune it, by their device"
    )


_SAVING = (wanted.c.default_us - wanted.c.best_us) * wanted.c.calls


def add_calls(db: Database, counted: Iterable[WantedCalls]) -> None:
    """One for each key and cache state. When the table is full, the rows of least weight make room."""
    insert = db.upsert(wanted)
    added = insert.excluded.calls
    upsert = insert.on_conflict_do_update(
        index_elements=["key", "cache"],
        set_={name: _capped(wanted.c[name] + added) for name in ("calls", "weight")},
    )
    identity = (wanted.c.key, wanted.c.cache)
    by_weight = sa.select(wanted.c.weight).order_by(wanted.c.weight.desc())
    with db.change() as (connection, _):  # services take turns, so they cannot deadlock on these rows
        # Space-Saving: a newcomer inherits the weight that it evicts, so a new habit can oust old ones.
        inherited = connection.scalar(by_weight.offset(MAX_WANTED - 1).limit(1)) or 0
        rows = [
            {
                "key": key,
                "cache": cache,
                "soc": workload["soc"],
                "workload": workload,
                "calls": min(calls, MAX_INTEGER),
                "weight": min(inherited + calls, MAX_INTEGER),
            }
            for key, cache, text, calls in counted
            for workload in [from_json(text)]
        ]
        connection.execute(upsert, rows)
        surplus = by_weight.with_only_columns(*identity).offset(MAX_WANTED).correlate(None)
        connection.execute(wanted.delete().where(sa.tuple_(*identity).in_(surplus)))


def list_wanted(db: Database, soc: str | None = None) -> list[Wanted]:
    """The largest saving first, then those with no estimate by their calls."""
    query = sa.select(
        *(wanted.c[name] for name in ("key", "soc", "cache", "workload", "calls")),
        wanted.c.default_us.label("estimated_default_us"),
        wanted.c.best_us.label("estimated_best_us"),
        _SAVING.label("estimated_saving_us"),
    ).order_by(_SAVING.desc().nulls_last(), wanted.c.calls.desc(), wanted.c.key)
    if soc:
        query = query.where(wanted.c.soc == soc)
    waiting = (
        sa.select(studies.c.key, studies.c.cache, studies.c.device, studies.c.sweep)
        .where(studies.c.sweep.in_(sa.select(sweeps.c.id).where(sweeps.c.finished_at.is_(None))))
        .where(studies.c.key.in_(sa.select(wanted.c.key)))
    )
    queued: dict[tuple[str, Cache], dict[DeviceKind, str]] = defaultdict(dict)
    with db.read() as connection:
        for key, cache, device, sweep in connection.execute(waiting):
            queued[key, cache][device] = sweep
        rows = connection.execute(query).mappings()
        return [Wanted(**row, sweeps=queued[row["key"], row["cache"]]) for row in rows]


def save_estimate(db: Database, row: Wanted, default_us: float, best_us: float) -> None:
    with db.write() as connection:
        connection.execute(wanted.update().where(_is(row)).values(default_us=default_us, best_us=best_us))


def forget(db: Database, rows: list[Wanted]) -> None:
    with db.change() as (connection, _):
        for row in rows:
            connection.execute(wanted.delete().where(_is(row)))


def _is(row: Wanted) -> sa.ColumnElement[bool]:
    return (wanted.c.key == row.key) & (wanted.c.cache == row.cache)


def _capped(value: sa.ColumnElement[int]) -> sa.ColumnElement[int]:
    return sa.case((value > MAX_INTEGER, MAX_INTEGER), else_=value)
