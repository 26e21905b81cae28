"""Results out of one installation and into another."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import sqlalchemy as sa

from tilewright.db import served, standing
from tilewright.db.bars import add_bars
from tilewright.db.database import Database
from tilewright.db.tables import results, studies
from tilewright.tiling.bars import Bar
from tilewright.tiling.errors import Refused
from tilewright.tiling.results import Result


class Imported(NamedTuple):
    added: int = 0
    known: int = 0
    revoked: int = 0  # left out, since one of their finalists was revoked here


def servable_results(db: Database, soc: str | None = None, sweep: str | None = None) -> Iterator[Result]:
    """Grouped by key, and last stored first within one. It holds no connection while the caller works.

    A sweep's results come even if a later sweep has replaced them.
    """
    wanted = [studies.c.soc == soc] if soc else []
    wanted += (
        [studies.c.sweep == sweep, studies.c.series.is_not(None), ~studies.c.revoked]
        if sweep
        else [served.IS_STANDING]
    )
    keys = sa.select(studies.c.key).where(*wanted).distinct().order_by(studies.c.key)
    with db.read() as connection:
        remaining = iter(connection.scalars(keys).all())
    rows = sa.select(studies.c.result).where(*wanted).order_by(studies.c.key, *served.LAST_STORED_FIRST)
    while some := list(islice(remaining, served.KEYS_PER_QUERY)):
        with db.read() as connection:
            page = list(map(Result.model_validate, connection.scalars(rows.where(studies.c.key.in_(some)))))
        yield from page


def import_results(db: Database, checked: Iterable[Result]) -> Imported:
    """They count as stored in this order. One whose key, set-up and origin are stored changes nothing."""
    total = Imported()
    remaining = iter(checked)
    while some := list(islice(remaining, served.KEYS_PER_QUERY)):
        total = Imported(*map(sum, zip(total, _import(db, some), strict=True)))
    return total


def import_bars(db: Database, checked: Iterable[Bar]) -> int:
    """Says how many were new here, or newly lifted."""
    news, remaining = 0, iter(checked)
    while some := list(islice(remaining, served.KEYS_PER_QUERY)):
        with db.change() as (connection, tick):
            news += add_bars(connection, tick, some)
    return news


def _import(db: Database, some: list[Result]) -> Imported:
    keys = {result.key for result in some}
    with db.change() as (connection, tick):
        stored = sa.select(studies.c.result).where(studies.c.key.in_(keys), studies.c.series.is_not(None))
        known = {_identity(Result.model_validate(result)) for result in connection.scalars(stored)}
        unknown = {_identity(result): result for result in some if _identity(result) not in known}
        bars = served.bars_in(connection, keys)
        new = [it for it in unknown.values() if not standing.is_revoked(it, bars[it.key])]
        if new:
            for study, result in zip(_insert(connection, tick, new), new, strict=True):
                if bars[result.key] or result.stock:
                    standing.restate(connection, study, result, bars[result.key])
            standing.settle(connection, keys)
    return Imported(len(new), len(some) - len(unknown), len(unknown) - len(new))


def _identity(result: Result) -> object:
    if result.origin is None:
        raise Refused(f"the result for {result.key} has no origin")
    return result.key, result.setup, result.origin


def _insert(connection: sa.Connection, tick: int, new: list[Result]) -> Sequence[int]:
    study_rows, result_rows = [], []
    for result in new:
        fields = result.workload
        shared = {"key": result.key, "cache": result.setup.cache}
        shared |= {name: fields[name] for name in ("op", "kernel", "soc")}
        study = {"device": result.setup.device, "workload": fields}
        study_rows.append(shared | study | standing.study_columns(result, tick, revoked=False))
        named = {name: fields[name] for name in ("name", "count")}
        result_rows.append(shared | named | standing.result_columns(result, revoked=False))
    ids = connection.scalars(
        studies.insert().returning(studies.c.id, sort_by_parameter_order=True), study_rows
    ).all()
    connection.execute(
        results.insert(), [row | {"study": study} for row, study in zip(result_rows, ids, strict=True)]
    )
    return ids
