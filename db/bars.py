"""Adding, listing and lifting bars."""

from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from pydantic import Field

from tilewright.db.database import Database
from tilewright.db.served import IS_STANDING, bars_in
from tilewright.db.standing import is_revoked, settle
from tilewright.db.tables import bars, results, studies
from tilewright.tiling.bars import Bar, scope_of
from tilewright.tiling.errors import Refused
from tilewright.tiling.results import Result
from tilewright.tiling.socs import find_soc
from tilewright.tiling.values import MAX_INTEGER, Value
from tilewright.tiling.workloads import Word

MAX_PAGE = 1000


class BarQuery(Value):
    soc: Word | None = None
    key: str | None = Field(None, max_length=4096)
    lifted: bool = Field(False, description="List those that were lifted, and not those in force")
    limit: int = Field(100, ge=1, le=MAX_PAGE)
    offset: int = Field(0, ge=0, le=MAX_INTEGER)


class BarPage(Value):
    items: list[Bar]
    total: int


def soc_name(text: str) -> str:
    """For a filter, in which an unknown SoC matches nothing."""
    try:
        return find_soc(text).name
    except Refused:
        return text


def list_bars(db: Database, query: BarQuery) -> BarPage:
    """The last changed first."""
    wanted = [bars.c.lifted == query.lifted]
    if query.soc:
        wanted.append(bars.c.soc == soc_name(query.soc))
    if query.key:
        wanted.append(bars.c.key == query.key)
    page = sa.select(bars.c.bar).where(*wanted).order_by(bars.c.changed.desc(), bars.c.id)
    with db.read() as connection:
        rows = connection.scalars(page.limit(query.limit).offset(query.offset))
        return BarPage(
            items=[Bar.model_validate(row) for row in rows],
            total=connection.execute(sa.select(sa.func.count()).where(*wanted)).scalar_one(),
        )


def every_bar(db: Database, soc: str | None = None, sweep: str | None = None) -> list[Bar]:
    """The lifted ones too, by key. For a sweep, those on its keys, whichever sweep raised them."""
    query = sa.select(bars.c.bar).where(bars.c.soc == soc if soc else sa.true())
    with db.read() as connection:
        found = [Bar.model_validate(row) for row in connection.scalars(query.order_by(bars.c.key, bars.c.id))]
        if not sweep:
            return found
        scopes = set(
            map(scope_of, connection.scalars(sa.select(studies.c.key).where(studies.c.sweep == sweep)))
        )
    return [bar for bar in found if scope_of(bar.key) in scopes]


def lift(db: Database, bar_id: str) -> Bar | None:
    """The tiling may be served and timed again. A result that was revoked stays so."""
    with db.change() as (connection, tick):
        stored = connection.scalar(sa.select(bars.c.bar).where(bars.c.id == bar_id.lower()))
        if stored is None:
            return None
        bar = Bar.model_validate(stored)
        bar = bar.model_copy(update={"lifted_at": bar.lifted_at or datetime.now(UTC)})
        add_bars(connection, tick, [bar])
    return bar


def add_bars(connection: sa.Connection, tick: int, some: Collection[Bar]) -> int:
    """Says how many were news. A bar that is known changes only by being lifted, and then stays lifted."""
    known = sa.select(bars.c.id, bars.c.lifted).where(bars.c.id.in_([bar.id for bar in some]))
    lifted = dict(connection.execute(known).all())
    news = []
    for bar in some:
        if bar.id not in lifted:
            connection.execute(bars.insert(), _columns(bar, tick))
        elif bar.lifted_at and not lifted[bar.id]:
            connection.execute(bars.update().where(bars.c.id == bar.id), _columns(bar, tick))
        else:
            continue
        lifted[bar.id] = bar.lifted_at is not None
        news.append(bar)
    if keys := {bar.key for bar in news}:
        if revoking := {bar.key for bar in news if bar.cause == "revoked"}:
            _revoke_holders(connection, tick, revoking)
        settle(connection, keys | _under_other_caps(connection, news), afresh=True)
    return len(news)


def _under_other_caps(connection: sa.Connection, some: Collection[Bar]) -> set[str]:
    """The swept keys that these bars hold for too."""
    scopes = {scope_of(bar.key) for bar in some}
    alike = (studies.c[name].in_({bar.workload[name] for bar in some}) for name in ("soc", "op", "kernel"))
    keys = connection.scalars(sa.select(studies.c.key).where(*alike, IS_STANDING))
    return {key for key in keys if scope_of(key) in scopes}


def revoke_studies(connection: sa.Connection, tick: int, ids: Iterable[int]) -> None:
    rows = [{"of": study} for study in ids]
    if rows:
        of = sa.bindparam("of", type_=sa.BigInteger)
        revoke = studies.update().where(studies.c.id == of).values(revoked=True, standing=False, changed=tick)
        connection.execute(revoke, rows)
        connection.execute(
            results.update().where(results.c.study == of).values(revoked=True, latest=False), rows
        )


def _revoke_holders(connection: sa.Connection, tick: int, keys: Collection[str]) -> None:
    """Each result that has a revoked tiling among its finalists."""
    in_force = bars_in(connection, keys)
    stored = sa.select(studies.c.id, studies.c.key, studies.c.result).where(
        studies.c.key.in_(keys), studies.c.series.is_not(None), ~studies.c.revoked
    )
    holders = [
        study
        for study, key, result in connection.execute(stored)
        if is_revoked(Result.model_validate(result), in_force[key])
    ]
    revoke_studies(connection, tick, holders)


def _columns(bar: Bar, tick: int) -> dict[str, Any]:
    return {
        "id": bar.id,
        "key": bar.key,
        "scope": scope_of(bar.key),
        "soc": bar.workload["soc"],
        "lifted": bar.lifted_at is not None,
        "changed": tick,
        "bar": bar.model_dump(mode="json"),
    }
