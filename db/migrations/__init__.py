"""Brings a database to this release's format. Each file in `versions` is one Alembic revision."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
from filelock import FileLock

from tilewright.tiling.errors import Refused

FOLDER = Path(__file__).parent
REVISIONS = ("0001", "0002")  # oldest first; listed, so that most starts need not import Alembic
_ADVISORY_LOCK = int.from_bytes(b"tilewrit")


def migrate(engine: sa.Engine, name: str) -> None:
    """All or nothing, and one process at a time."""
    with _alone(engine) as connection:
        revision = None
        if sa.inspect(connection).has_table("alembic_version"):
            revision = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
        if revision is not None and revision not in REVISIONS:
            raise Refused(
                f"the database {name} has format {revision!r}, from a newer release or another program; "
                f"this release knows up to {REVISIONS[-1]!r} and has changed nothing. Upgrade tilewright"
            )
        if engine.dialect.name == "sqlite":
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")  # readers never wait for the writer
        if revision != REVISIONS[-1]:
            if (
                engine.dialect.name != "sqlite"
                and connection.scalar(sa.text("SHOW transaction_read_only")) == "on"
            ):
                raise Refused(
                    f"the database {name} is read-only, and lacks this release's format: "
                    "open it once for writing, or open its primary"
                )
            _upgrade(connection)


@contextmanager
def _alone(engine: sa.Engine) -> Iterator[sa.Connection]:
    if engine.dialect.name == "sqlite":
        with FileLock(f"{engine.url.database}.lock"), engine.begin() as connection:
            yield connection
    else:
        with engine.begin() as connection:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_ADVISORY_LOCK)))
            yield connection


def _upgrade(connection: sa.Connection) -> None:
    from alembic import command
    from alembic.config import Config

    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("BEGIN IMMEDIATE")  # or the driver would commit each CREATE by itself
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(FOLDER).replace("%", "%%"))
    command.upgrade(config, "head")
