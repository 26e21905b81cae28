"""How far the revocation of a study reaches."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from tilewright.db.database import Damaged, Database
from tilewright.db.served import bars_in
from tilewright.db.standing import is_revoked
from tilewright.db.tables import studies
from tilewright.tiling.bars import Bar
from tilewright.tiling.results import Result


def result_of(connection: sa.Connection, study: int) -> Result:
    return Result.model_validate(connection.scalar(sa.select(studies.c.result).where(studies.c.id == study)))


def replaced_by(study: sa.Row[Any]) -> sa.Select[Any]:
    """The study itself, and those that would come back without it."""
    replaced = sa.select(studies.c.id).where(
        studies.c.series == study.series, studies.c.finished_at <= study.finished_at
    )
    # The one that stands in its series was never replaced, even if it is older.
    return replaced if study.standing else replaced.where(~studies.c.standing)


def bars_of(db: Database, study: sa.Row[Any]) -> list[Bar]:
    """New ones, on its finalists."""
    now = datetime.now(UTC)
    with suppress(Damaged), db.read() as connection:  # revoking is how a damaged result is put out of the way
        result = result_of(connection, study.id)
        barred = {bar.digest for bar in bars_in(connection, [study.key])[study.key] if bar.cause == "revoked"}
        return [
            Bar.new(study.key, it.digest, now, "", workload=result.workload, knobs=it.knobs, cause="revoked")
            for it in result.finalists
            if it.digest not in barred
        ]
    return []


def revoked_with(db: Database, study: sa.Row[Any]) -> list[int]:
    """Those that it replaced, and those that have one of its finalists."""
    if study.series is None:
        return []
    bars = bars_of(db, study)
    alike = sa.select(studies.c.id).where(studies.c.key == study.key, studies.c.series.is_not(None))
    with db.read() as connection:
        others = connection.scalars(alike).all() if bars else ()
        holders = [other for other in others if is_revoked(result_of(connection, other), bars)]
        return [*connection.scalars(replaced_by(study)), *holders]
