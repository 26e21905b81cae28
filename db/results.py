"""Results as people see them: one for each workload that a sweep named, with its figures or its error."""

import math
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import Field

from tilewright.db.database import Database
from tilewright.db.served import marks_of, revoke_tilings
from tilewright.db.tables import results, studies
from tilewright.db.trials import trials_of
from tilewright.tiling.errors import Refused
from tilewright.tiling.results import Cache, Finalist, Origin, Result, Setup, Trial
from tilewright.tiling.values import MAX_INTEGER, Value
from tilewright.tiling.workloads import MAX_NAME_LENGTH, Word

MAX_PAGE = 1000
Times = Literal["simulated", "measured"]


class ResultRow(Value):
    id: int
    sweep: str | None = Field(description="None if it was imported")
    name: str | None
    count: int
    op: str | None
    kernel: str | None
    soc: str
    cache: Cache
    key: str | None
    error: str | None
    source: Times | None
    trials: int | None
    default_us: float | None
    best_us: float | None
    speedup: float | None
    saved_us: float | None = Field(description="Over all `count` calls")
    revoked: bool
    finished_at: float


class ResultDetail(ResultRow):
    workload: dict[str, Any] | None = Field(None, description="The request that was timed")
    setup: Setup | None = None
    finalists: tuple[Finalist, ...] = ()
    origin: Origin | None = None
    trial_list: list[Trial] = Field(default_factory=list)


class ResultQuery(Value):
    sweep: Word | None = None
    op: Word | None = None
    kernel: Word | None = None
    soc: Word | None = None
    source: Times | None = None
    name: str | None = Field(
        None, max_length=MAX_NAME_LENGTH, description="Any part of it, in any letter case"
    )
    outcome: Literal["gain", "default", "error", "revoked"] | None = None
    sort: Literal["id", "name", "op", "count", "trials", "default_us", "best_us", "speedup", "saved_us"] = (
        "id"
    )
    descending: bool = False
    limit: int = Field(100, ge=1, le=MAX_PAGE)
    offset: int = Field(0, ge=0, le=MAX_INTEGER)


class ResultPage(Value):
    items: list[ResultRow]
    total: int


class Summary(Value):
    """Of one op, kernel, SoC, source and cache state: estimates and measurements never add up."""

    op: str
    kernel: str
    soc: str
    source: Times
    cache: Cache
    workloads: int
    gains: int
    speedup: float = Field(description="The geometric mean")
    best_speedup: float
    default_us: float = Field(description="Over all calls")
    saved_us: float = Field(description="Over all calls")


_CALLS = results.c["count"]
_DERIVED = {
    "speedup": results.c.default_us / sa.func.nullif(results.c.best_us, 0, type_=sa.Double),
    "saved_us": (results.c.default_us - results.c.best_us) * _CALLS,
}
_COLUMNS = {name: _DERIVED[name] if name in _DERIVED else results.c[name] for name in ResultRow.model_fields}
_ROWS = sa.select(*(column.label(name) for name, column in _COLUMNS.items()))
_IS_FINISHED = results.c.finished_at.is_not(None)
_GAINS = results.c.best_us < results.c.default_us
_OUTCOMES = {
    "gain": _GAINS & ~results.c.revoked,
    "default": ~_GAINS & ~results.c.revoked,
    "error": results.c.error.is_not(None),
    "revoked": results.c.revoked,
}


def list_results(db: Database, query: ResultQuery) -> ResultPage:
    conditions: list[sa.ColumnElement[bool]] = [_IS_FINISHED]
    for name in ("op", "kernel", "soc", "source"):
        if wanted := getattr(query, name):
            conditions.append(sa.func.lower(results.c[name], type_=results.c[name].type) == wanted.lower())
    if query.sweep:
        conditions.append(results.c.sweep == query.sweep)
    if query.name:
        conditions.append(results.c.name.icontains(query.name, autoescape=True))
    if query.outcome:
        conditions.append(_OUTCOMES[query.outcome])
    direction = sa.desc if query.descending else sa.asc
    order = [direction(results.c.id)]
    if query.sort != "id":
        order.insert(0, direction(_COLUMNS[query.sort]).nulls_last())
    # Sorting ids alone keeps a deep page quick.
    ids = sa.select(results.c.id).where(*conditions).order_by(*order).limit(query.limit).offset(query.offset)
    with db.read() as connection:
        rows = connection.execute(_ROWS.where(results.c.id.in_(ids)).order_by(*order)).mappings().all()
        total = connection.execute(sa.select(sa.func.count()).where(*conditions)).scalar_one()
    return ResultPage(items=[ResultRow(**row) for row in rows], total=total)


def get_result(db: Database, result_id: int) -> ResultDetail | None:
    if (found := _find(db, result_id)) is None:
        return None
    row, study = found
    if study is None or study.result is None:
        return ResultDetail(**dict(row), workload=study.workload if study else None)
    result = Result.model_validate(study.result)
    return ResultDetail(
        **dict(row),
        workload=result.workload,
        setup=result.setup,
        finalists=result.finalists,
        origin=result.origin,
        trial_list=trials_of(db, result),
    )


def revoke(db: Database, result_id: int) -> ResultRow | None:
    """Stops serving it, the results that it replaced, and any that has or will have one of its finalists."""
    if (found := _find(db, result_id)) is None:
        return None
    row, study = found
    if study is None or study.result is None:
        raise Refused(f"result {result_id} is an error: nothing is served from it")
    replaced = sa.select(studies.c.id).where(
        studies.c.series == study.series, studies.c.finished_at <= study.finished_at
    )
    marks = marks_of(Result.model_validate(study.result).finalists)
    with db.change() as (connection, tick):
        revoke_tilings(connection, tick, study.key, marks, also=connection.scalars(replaced).all())
    return row.model_copy(update={"revoked": True})


def summary(db: Database, sweep: str | None = None) -> list[Summary]:
    """Of one sweep; or of them all, with each key counted by its latest sweep alone."""
    groups = [results.c[name] for name in ("op", "kernel", "soc", "source", "cache")]
    counted = (results.c.sweep == sweep) & results.c.source.is_not(None) if sweep else results.c.latest
    query = sa.select(
        *groups,
        sa.func.count().label("workloads"),
        sa.func.count().filter(_GAINS).label("gains"),
        sa.func.avg(results.c.log_speedup).label("speedup"),
        sa.func.max(results.c.log_speedup).label("best_speedup"),
        sa.func.sum(results.c.default_us * _CALLS).label("default_us"),
        sa.func.sum(_DERIVED["saved_us"]).label("saved_us"),
    ).where(counted, ~results.c.revoked)
    with db.read() as connection:
        rows = connection.execute(query.group_by(*groups).order_by(*groups)).mappings().all()
    return [
        Summary(**{**row, "speedup": math.exp(row["speedup"]), "best_speedup": math.exp(row["best_speedup"])})
        for row in rows
    ]


def _find(db: Database, result_id: int) -> tuple[ResultRow, sa.Row[Any] | None] | None:
    if not 0 < result_id <= MAX_INTEGER:
        return None
    with db.read() as connection:
        row = connection.execute(_ROWS.where(results.c.id == result_id, _IS_FINISHED)).mappings().first()
        study = connection.execute(sa.select(studies).join(results).where(results.c.id == result_id)).first()
    return (ResultRow(**row), study) if row else None
