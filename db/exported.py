"""The rows that an export's filters choose."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import sqlalchemy as sa

from tilewright.db.database import Database
from tilewright.db.results import Models, ResultFilter, ResultRow, matching, select_rows
from tilewright.db.served import IS_STANDING, KEYS_PER_QUERY
from tilewright.db.tables import results, studies
from tilewright.tiling.results import Result


def matching_keys(db: Database, filters: ResultFilter, models: Models) -> set[tuple[str, str]]:
    """Each with its cache state. An estimate must not come without the measurement that unseated it."""
    query = sa.select(results.c.key, results.c.cache).where(*matching(filters, models))
    with db.read() as connection:
        return {(key, cache) for key, cache in connection.execute(query.distinct())}


def exported_rows(
    db: Database, filters: ResultFilter, models: Models
) -> Iterator[tuple[ResultRow, Result | None]]:
    """By key. It holds no connection while the caller works.

    They are those that could be served, unless the filters name a sweep, which brings its replaced ones,
    or an outcome, which brings all that have it.
    """
    rows = select_rows(models)
    wanted = matching(filters, models)
    if not filters.outcome:
        wanted += [results.c.best_us.is_not(None), ~results.c.revoked, ~rows.selected_columns.outdated]
        wanted += [] if filters.sweep else [results.c.study.in_(sa.select(studies.c.id).where(IS_STANDING))]
    order = (results.c.key.nulls_last(), results.c.id)
    with db.read() as connection:
        remaining = iter(connection.scalars(sa.select(results.c.id).where(*wanted).order_by(*order)).all())
    rows = rows.add_columns(studies.c.result).select_from(results.outerjoin(studies)).order_by(*order)
    while some := list(islice(remaining, KEYS_PER_QUERY)):
        with db.read() as connection:
            found = connection.execute(rows.where(results.c.id.in_(some))).mappings()
            page = [_parsed(**row) for row in found]
        yield from page


def _parsed(result: object, **row: Any) -> tuple[ResultRow, Result | None]:
    return ResultRow(**row), Result.model_validate(result) if result else None
