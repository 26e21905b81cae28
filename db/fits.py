"""The timing model's parameters, as fitted to one SoC's measurements."""

from typing import Any

import sqlalchemy as sa

from tilewright.db.database import Database
from tilewright.db.tables import models


def save_model(db: Database, soc: str, parameters: dict[str, Any]) -> None:
    with db.change() as (connection, tick):
        connection.execute(models.delete().where(models.c.soc == soc))
        connection.execute(models.insert().values(soc=soc, changed=tick, parameters=parameters))


def load_model(db: Database, soc: str) -> dict[str, Any] | None:
    with db.read() as connection:
        stored = connection.scalar(sa.select(models.c.parameters).where(models.c.soc == soc))
    return None if stored is None else dict(stored)


def load_models(db: Database) -> dict[str, dict[str, Any]]:
    """By SoC."""
    with db.read() as connection:
        return dict(connection.execute(sa.select(models.c.soc, models.c.parameters)).all())
