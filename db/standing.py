"""After any change to a key: which results stand, and what each of their rows gets."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from tilewright.db.served import IS_STANDING, LAST_STORED_FIRST, bars_in, series_of
from tilewright.db.tables import results, studies
from tilewright.tiling.bars import Bar, unbarred
from tilewright.tiling.errors import Refused
from tilewright.tiling.precedence import prevailing
from tilewright.tiling.results import Result, timed_workload
from tilewright.tiling.winners import Evidence, Preference


def study_columns(result: Result, tick: int, revoked: bool) -> dict[str, Any]:
    """It stands until `settle` finds otherwise."""
    assert result.origin
    return {
        "finished_at": result.origin.finished_at.timestamp(),
        "revoked": revoked,
        "standing": not revoked,
        "series": series_of(result.key, result.setup),
        "changed": tick,
        "result": result.model_dump(mode="json"),
    }


def result_columns(result: Result, revoked: bool) -> dict[str, Any]:
    assert result.origin
    return {
        "finished_at": result.origin.finished_at.timestamp(),
        "revoked": revoked,
        "source": result.source,
        "trials": result.trials,
        "kernel_version": result.setup.kernel_version,
        "model_version": result.setup.model_version,
        "stock_note": result.stock_note,
        **_figures(result.default_us, result.best_us),
    }


def is_revoked(result: Result, bars: Iterable[Bar]) -> bool:
    return any(bar.cause == "revoked" and any(map(bar.names, result.finalists)) for bar in bars)


def settle(connection: sa.Connection, keys: Collection[str], afresh: bool = False) -> None:
    """Leaves one result standing in each series.

    `afresh` is for when bars change: it also weighs the results that were unseated, and restates the rows.
    """
    weighed = studies.c.series.is_not(None) & ~studies.c.revoked if afresh else IS_STANDING
    query = sa.select(studies.c.id, studies.c.result).where(studies.c.key.in_(keys), weighed)
    stored = {
        study: Result.model_validate(result)
        for study, result in connection.execute(query.order_by(*LAST_STORED_FIRST))
    }
    bars = bars_in(connection, keys)
    standing = _prevailing(stored, lambda result: result.setup, bars)
    # A total counts a key once for each kind of time and cache state, and leaves out what is outdated.
    unlike = {"cann_version": None, "driver_version": None, "binary_hash": None}
    latest = _prevailing(standing, lambda result: result.setup.model_copy(update=unlike), bars)
    rows = [{"of": study, "stands": study in standing, "counts": study in latest} for study in stored]
    if rows:
        of = sa.bindparam("of", type_=sa.BigInteger)
        connection.execute(
            studies.update().where(studies.c.id == of).values(standing=sa.bindparam("stands")), rows
        )
        connection.execute(
            results.update().where(results.c.study == of).values(latest=sa.bindparam("counts")), rows
        )
    for study, result in stored.items() if afresh else ():
        restate(connection, study, result, bars[result.key])


def restate(connection: sa.Connection, study: int, result: Result, bars: Sequence[Bar]) -> None:
    """Gives each row of a study the figures of what its own request gets from this result."""
    evidence, preference = Evidence([result], bars), Preference(cache=result.setup.cache)

    def figures(fields: Mapping[str, Any]) -> dict[str, Any]:
        workload = timed_workload(fields)
        if not workload or not evidence.deciding(preference, workload.kernel.entry.version):
            times = [finalist.time_us for finalist in unbarred(result, bars)]
            return _figures(result.default_us, times[0] if times else result.default_us)
        try:
            choice, default = evidence.choose(workload, preference), workload.plan()
        except Refused:
            return _figures(None, None)
        return _figures(choice.default_us, choice.best_us) | {
            "default_blocks": default.tiling.block_dim,
            "best_blocks": choice.plan.tiling.block_dim,
            "stock_us": choice.stock.time_us if choice.stock else None,
            "beats_stock": choice.beats_stock,
        }

    named = connection.execute(sa.select(results.c.id, results.c.workload).where(results.c.study == study))
    rows = [{"row": row, **figures(fields or result.workload)} for row, fields in named]
    connection.execute(results.update().where(results.c.id == sa.bindparam("row")), rows)


def _figures(default_us: float | None, best_us: float | None) -> dict[str, Any]:
    return {
        "default_us": default_us,
        "best_us": best_us,
        "log_speedup": math.log(default_us / best_us) if default_us and best_us else None,
        **dict.fromkeys(("default_blocks", "best_blocks", "stock_us")),
        "beats_stock": False,
    }


def _prevailing(
    stored: Mapping[int, Result], kind: Callable[[Result], Hashable], bars: Mapping[str, Sequence[Bar]]
) -> dict[int, Result]:
    """One of each key and kind, in the order that they came in."""
    groups: dict[tuple[str, Hashable], list[Result]] = defaultdict(list)
    for result in stored.values():
        groups[result.key, kind(result)].append(result)
    kept = {id(prevailing(group, bars[key])) for (key, _), group in groups.items()}
    return {study: result for study, result in stored.items() if id(result) in kept}
