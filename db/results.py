"""Results as people see them: one for each workload that a sweep named, with its figures or its error."""

import math
import re
from collections.abc import Mapping
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import Field

from tilewright.db.bars import MAX_PAGE as MAX_PAGE
from tilewright.db.bars import add_bars, revoke_studies, soc_name
from tilewright.db.database import Database
from tilewright.db.requests import AsWritten
from tilewright.db.revocation import bars_of, replaced_by, result_of, revoked_with
from tilewright.db.served import bars_in
from tilewright.db.standing import settle
from tilewright.db.tables import results, studies
from tilewright.db.trials import trials_of
from tilewright.tiling.bars import Bar
from tilewright.tiling.errors import Refused
from tilewright.tiling.registry import all_ops
from tilewright.tiling.results import (
    Cache,
    Finalist,
    Finding,
    Origin,
    Setup,
    Stock,
    Times,
    Trial,
    Verified,
    timed_workload,
)
from tilewright.tiling.values import MAX_INTEGER, Value
from tilewright.tiling.workloads import MAX_NAME_LENGTH, Word

# The version of each SoC's timing model. Estimates for a SoC that it leaves out are taken to be current.
Models = Mapping[str, str]
_ANY_MODEL: Models = {}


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
    request: AsWritten | None = Field(description="Its own; None if it was refused")
    error: str | None
    source: Times | None
    trials: int | None
    default_us: float | None = Field(description="None if the default failed")
    best_us: float | None = Field(description="Of the tiling that this row's own request gets")
    speedup: float | None
    saved_us: float | None = Field(description="Over all `count` calls")
    default_blocks: int | None = Field(description="The default's blockDim; None if it was imported")
    best_blocks: int | None
    profiled_us: float | None = Field(description="The median time of one call in the sweep's profile")
    profiled_blocks: int | None = Field(description="The blocks that the profile shows for it")
    stock_us: float | None = Field(description="Of the PyTorch call that it stands for, if that was timed")
    beats_stock: bool = Field(description="Its tiling was measured faster than that call, beyond the noise")
    stock_speedup: float | None = Field(description="Below 1 where the stock call is faster")
    saved_over_stock_us: float | None = Field(description="Over all `count` calls; 0 unless it beats stock")
    stock_note: str | None = Field(description="Why its sweep could not time a stock call")
    revoked: bool
    replaced: bool = Field(description="Another result counts for its key, source and cache state")
    outdated: bool = Field(description="Its kernel has changed since, or the model that estimated it")
    finished_at: float


class ResultDetail(ResultRow):
    workload: dict[str, Any] | None = Field(None, description="The request that was timed")
    setup: Setup | None = None
    finalists: tuple[Finalist, ...] = ()
    default_digest: str | None = None
    default_verified: Verified | None = None
    default_is_reference: bool = Field(False, description="The default's output was taken for right")
    warnings: tuple[Finding, ...] = Field((), description="Findings that the default has too")
    stock: tuple[Stock, ...] = Field((), description="One for each dtype of its key that was timed")
    bars: list[Bar] = Field(default_factory=list, description="Those in force for its key")
    origin: Origin | None = None
    trial_list: list[Trial] = Field(default_factory=list)


class ResultFilter(Value):
    sweep: Word | None = None
    op: Word | None = None
    kernel: Word | None = None
    soc: Word | None = None
    source: Times | None = None
    name: str | None = Field(
        None, max_length=MAX_NAME_LENGTH, description="Any part of it, in any letter case"
    )
    outcome: Literal["gain", "default", "error", "revoked", "replaced", "outdated"] | None = None


class ResultQuery(ResultFilter):
    shared_with: int | None = Field(
        None, ge=0, le=MAX_INTEGER, description="The others that share its trials"
    )
    revoked_with: int | None = Field(None, ge=0, le=MAX_INTEGER, description="Those that revoking it revokes")
    sort: Literal[
        "id", "name", "op", "count", "trials", "default_us", "best_us", "speedup", "saved_us",
        "stock_us", "stock_speedup", "saved_over_stock_us",
    ] = "id"  # fmt: skip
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
    stock_workloads: int = Field(description="Those whose stock call was timed")
    stock_wins: int = Field(description="Those that beat it beyond the noise")
    stock_us: float | None = Field(description="Over all calls of `stock_workloads`")
    saved_over_stock_us: float | None = Field(description="Over all calls of `stock_wins`")


_CALLS = results.c["count"]
_TIMED = (
    sa.select(studies.c.workload).where(studies.c.id == results.c.study).correlate(results).scalar_subquery()
)
_DERIVED: dict[str, sa.ColumnElement[Any]] = {
    "speedup": results.c.default_us / sa.func.nullif(results.c.best_us, 0, type_=sa.Double),
    "saved_us": (results.c.default_us - results.c.best_us) * _CALLS,
    "stock_speedup": results.c.stock_us / sa.func.nullif(results.c.best_us, 0, type_=sa.Double),
    "saved_over_stock_us": sa.case(
        (results.c.beats_stock, (results.c.stock_us - results.c.best_us) * _CALLS),
        (results.c.stock_us.is_not(None), 0.0),
    ),
    "error": sa.func.coalesce("line " + sa.cast(results.c.line, sa.Text) + ": ", "") + results.c.error,
    "request": sa.func.coalesce(results.c.workload, _TIMED),
    "replaced": results.c.source.is_not(None) & ~results.c.latest & ~results.c.revoked,
}
_IS_FINISHED = results.c.finished_at.is_not(None)
_GAINS = results.c.best_us < results.c.default_us


def _is_outdated(models: Models) -> sa.ColumnElement[bool]:
    """As `Result.is_outdated` tells it. Of an op that is not loaded, the current version is unknown."""
    ops = all_ops()
    kernels = [(op.name, kernel.name, kernel.entry.version) for op in ops for kernel in op.kernels]
    timed = sa.tuple_(results.c.op, results.c.kernel, results.c.kernel_version)
    outdated = results.c.op.in_([op.name for op in ops]) & timed.not_in(kernels)
    for version in sorted(set(models.values())):
        socs = results.c.soc.in_([soc for soc in models if models[soc] == version])
        outdated |= (
            (results.c.source == "simulated") & socs & results.c.model_version.is_distinct_from(version)
        )
    return results.c.source.is_not(None) & outdated


def _name_holds(text: str) -> sa.ColumnElement[bool]:
    if text.isascii():
        return results.c.name.icontains(text, autoescape=True)
    # SQLite knows the letter case of ASCII alone, and so does PostgreSQL in the C locale.
    spellings = ({letter, letter.lower(), letter.upper(), letter.title()} for letter in text)
    return results.c.name.regexp_match("".join(f"(?:{'|'.join(map(re.escape, each))})" for each in spellings))


def _columns(models: Models) -> dict[str, sa.ColumnElement[Any]]:
    derived = _DERIVED | {"outdated": _is_outdated(models)}
    return {name: derived[name] if name in derived else results.c[name] for name in ResultRow.model_fields}


def select_rows(models: Models) -> sa.Select[Any]:
    return sa.select(*(column.label(name) for name, column in _columns(models).items()))


def matching(query: ResultFilter, models: Models) -> list[sa.ColumnElement[bool]]:
    columns = _columns(models)
    conditions: list[sa.ColumnElement[bool]] = [_IS_FINISHED]
    if query.soc:
        conditions.append(results.c.soc == soc_name(query.soc))
    for name in ("op", "kernel", "source"):
        if wanted := getattr(query, name):
            conditions.append(sa.func.lower(results.c[name], type_=results.c[name].type) == wanted.lower())
    if query.sweep:
        conditions.append(results.c.sweep == query.sweep)
    if query.name:
        conditions.append(_name_holds(query.name))
    if query.outcome:
        is_usable = ~results.c.revoked & ~columns["outdated"]
        outcomes = {
            "gain": _GAINS & is_usable,
            "default": ~_GAINS & is_usable,
            "error": results.c.error.is_not(None),
        }
        conditions.append((columns | outcomes)[query.outcome])
    return conditions


def list_results(db: Database, query: ResultQuery, models: Models = _ANY_MODEL) -> ResultPage:
    conditions = matching(query, models)
    if query.shared_with is not None:
        study = _study_of(db, query.shared_with)
        conditions += [results.c.study.in_([study.id] if study else []), results.c.id != query.shared_with]
    if query.revoked_with is not None:
        study = _study_of(db, query.revoked_with)
        conditions += [results.c.study.in_(revoked_with(db, study) if study else []), ~results.c.revoked]
    direction = sa.desc if query.descending else sa.asc
    order = [direction(results.c.id)]
    if query.sort != "id":
        order.insert(0, direction(_columns(models)[query.sort]).nulls_last())
    # Sorting ids alone keeps a deep page quick.
    ids = sa.select(results.c.id).where(*conditions).order_by(*order).limit(query.limit).offset(query.offset)
    with db.read() as connection:
        rows = (
            connection.execute(select_rows(models).where(results.c.id.in_(ids)).order_by(*order))
            .mappings()
            .all()
        )
        total = connection.execute(sa.select(sa.func.count()).where(*conditions)).scalar_one()
    return ResultPage(items=[ResultRow(**row) for row in rows], total=total)


def get_result(db: Database, result_id: int, models: Models = _ANY_MODEL) -> ResultDetail | None:
    if (found := _find(db, result_id, models)) is None:
        return None
    row, study = found
    if study is None:
        return ResultDetail(**dict(row))
    with db.read() as connection:
        bars = list(bars_in(connection, [study.key])[study.key])
        if workload := timed_workload(study.workload):
            bars = [bar for bar in bars if bar.holds_for(workload.kernel.entry)]
        if study.series is None:
            return ResultDetail(**dict(row), workload=study.workload, bars=bars)
        result = result_of(connection, study.id)
    details = ResultDetail.model_fields.keys() - ResultRow.model_fields.keys()
    shown = {name: value for name, value in result if name in details}
    return ResultDetail(**dict(row), **shown, bars=bars, trial_list=trials_of(db, result))


def revoke(db: Database, result_id: int, models: Models = _ANY_MODEL) -> ResultRow | None:
    """Stops serving it, the results that it replaced, and any that has or will have one of its finalists."""
    if (found := _find(db, result_id, models)) is None:
        return None
    row, study = found
    if study is None or study.series is None:
        raise Refused(f"result {result_id} is an error: nothing is served from it")
    bars = bars_of(db, study)
    with db.change() as (connection, tick):
        revoke_studies(connection, tick, connection.scalars(replaced_by(study)).all())
        if not add_bars(connection, tick, bars):
            settle(connection, [study.key], afresh=True)
    return row.model_copy(update={"revoked": True, "replaced": False})


def count_outdated(db: Database, models: Models, soc: str) -> int:
    """The results that would count, had their kernel or timing model not changed."""
    with db.read() as connection:
        query = sa.select(sa.func.count()).where(results.c.soc == soc, results.c.latest, _is_outdated(models))
        return connection.execute(query).scalar_one()


def summary(db: Database, sweep: str | None = None, models: Models = _ANY_MODEL) -> list[Summary]:
    """Of one sweep, or of all results that are not replaced. A speed-up needs a default that works."""
    groups = [results.c[name] for name in ("op", "kernel", "soc", "source", "cache")]
    counted = results.c.sweep == sweep if sweep else results.c.latest
    query = sa.select(
        *groups,
        sa.func.count().label("workloads"),
        sa.func.count().filter(_GAINS).label("gains"),
        sa.func.avg(results.c.log_speedup).label("speedup"),
        sa.func.max(results.c.log_speedup).label("best_speedup"),
        sa.func.sum(results.c.default_us * _CALLS).label("default_us"),
        sa.func.sum(_DERIVED["saved_us"]).label("saved_us"),
        sa.func.count(results.c.stock_us).label("stock_workloads"),
        sa.func.count().filter(results.c.beats_stock).label("stock_wins"),
        sa.func.sum(results.c.stock_us * _CALLS).label("stock_us"),
        sa.func.sum(_DERIVED["saved_over_stock_us"]).label("saved_over_stock_us"),
    ).where(counted, ~results.c.revoked, ~_is_outdated(models), results.c.log_speedup.is_not(None))
    with db.read() as connection:
        rows = connection.execute(query.group_by(*groups).order_by(*groups)).mappings().all()
    return [
        Summary(**{**row, "speedup": math.exp(row["speedup"]), "best_speedup": math.exp(row["best_speedup"])})
        for row in rows
    ]


def _find(db: Database, result_id: int, models: Models) -> tuple[ResultRow, sa.Row[Any] | None] | None:
    if not 0 < result_id <= MAX_INTEGER:
        return None
    query = select_rows(models).where(results.c.id == result_id, _IS_FINISHED)
    with db.read() as connection:
        row = connection.execute(query).mappings().first()
    return (ResultRow(**row), _study_of(db, result_id)) if row else None


def _study_of(db: Database, result_id: int) -> sa.Row[Any] | None:
    but_result = sa.select(*(column for column in studies.c if column is not studies.c.result))
    with db.read() as connection:
        return connection.execute(but_result.join(results).where(results.c.id == result_id)).first()
