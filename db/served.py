"""What may be served: finding a key's results and bars, and noticing changes."""

import hashlib
import json
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from tilewright.db.database import Database
from tilewright.db.tables import bars, clock, models, studies
from tilewright.tiling.bars import Bar, bars_on, by_scope, scope_of
from tilewright.tiling.results import Result, Setup

KEYS_PER_QUERY = 500
IS_STANDING = studies.c.standing == sa.true()  # spelt out, so that SQLite's index serves it
LAST_STORED_FIRST = (studies.c.changed.desc(), studies.c.id.desc())

_STANDING = sa.select(studies.c.result).where(IS_STANDING)
_STANDING_BY_KEY = _STANDING.where(studies.c.key.in_(sa.bindparam("keys", expanding=True))).order_by(
    *LAST_STORED_FIRST
)


class Changes(NamedTuple):
    cursor: int
    keys: set[str]
    models: set[str]  # the SoCs whose fitted model changed
    bars: dict[str, list[Bar]]  # all that are in force, for each scope whose bars changed


def results_for(db: Database, keys: Iterable[str]) -> dict[str, list[Result]]:
    """For each key, the standing result of each set-up, last stored first."""
    with db.read() as connection:
        return results_in(connection, keys)


def results_in(connection: sa.Connection, keys: Iterable[str]) -> dict[str, list[Result]]:
    found: dict[str, list[Result]] = {key: [] for key in keys}
    wanted = list(found)
    for start in range(0, len(wanted), KEYS_PER_QUERY):
        rows = connection.scalars(_STANDING_BY_KEY, {"keys": wanted[start : start + KEYS_PER_QUERY]})
        for result in map(Result.model_validate, rows):
            found[result.key].append(result)
    return found


def results_like(db: Database, op: str, kernel: str, soc: str, limit: int = 2000) -> list[Result]:
    """The newest results of one kernel on one SoC."""
    alike = _STANDING.where(studies.c.soc == soc, studies.c.op == op, studies.c.kernel == kernel)
    with db.read() as connection:
        rows = connection.scalars(
            alike.order_by(studies.c.finished_at.desc(), studies.c.id.desc()).limit(limit)
        )
        return [Result.model_validate(result) for result in rows]


def bars_in(connection: sa.Connection, keys: Collection[str]) -> dict[str, Sequence[Bar]]:
    """Those in force, for each key."""
    grouped = _in_force(connection, bars.c.scope.in_({scope_of(key) for key in keys}))
    return {key: bars_on(key, grouped) for key in keys}


def _in_force(connection: sa.Connection, which: sa.ColumnElement[bool]) -> dict[str, list[Bar]]:
    query = sa.select(bars.c.bar).where(which, ~bars.c.lifted).order_by(bars.c.changed, bars.c.id)
    return by_scope(map(Bar.model_validate, connection.scalars(query)))


def changes(db: Database, cursor: int = 0) -> Changes:
    """What has changed since the call that gave this cursor; with none, all there is."""
    with db.read() as connection:
        # The tick is read first, so a change that lands meanwhile is told twice rather than never.
        tick = connection.execute(sa.select(clock.c.tick)).scalar_one()
        if tick == cursor:
            return Changes(tick, set(), set(), {})
        keys = set(connection.scalars(sa.select(studies.c.key).where(studies.c.changed > cursor)))
        socs = set(connection.scalars(sa.select(models.c.soc).where(models.c.changed > cursor)))
        with_news = sa.select(bars.c.scope).where(bars.c.changed > cursor).correlate(None)
        barred = {scope: list[Bar]() for scope in connection.scalars(with_news)}
        if barred:
            barred |= _in_force(connection, bars.c.scope.in_(with_news))
        return Changes(tick, keys, socs, barred)


def series_of(key: str, setup: Setup) -> str:
    """Names what may be ranked against each other. A field that a later `Setup` adds changes no old name."""
    text = json.dumps([key, setup.model_dump(exclude_none=True)], sort_keys=True)
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()


def probe(db: Database) -> None:
    """Fails unless each table that tilings are served from can be read."""
    with db.read() as connection:
        for table in (studies, bars, models):
            connection.execute(sa.select(*(sa.cast(column, sa.Text) for column in table.c)).limit(1)).all()
