"""Opening a database, and its transactions."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import sqlalchemy as sa
from pydantic import ValidationError
from sqlalchemy.dialects import postgresql, sqlite

from tilewright.db.default import default_file
from tilewright.db.migrations import migrate
from tilewright.db.tables import ENCODINGS, clock
from tilewright.tiling.errors import Refused, explain

_URL_FORMS = "sqlite:///relative/file.db, sqlite:////absolute/file.db or postgresql://user:password@host/name"
_SQLITE_BUSY_SECONDS = 30
# A lost host is noticed in seconds, and a frozen one cannot keep its locks. The URL may override each.
_POSTGRESQL_DEFAULTS = {
    "client_encoding": "utf8",  # or a database in SQL_ASCII would give bytes for text
    "connect_timeout": "3",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "tcp_user_timeout": "10000",
    "options": "-c idle_in_transaction_session_timeout=10s",
}


class Unavailable(OSError):
    """The database is down, full, locked or damaged. The transaction left nothing half done."""

    public_cause = "it does not answer"  # names no host, user or file


class Damaged(OSError):
    """A stored value cannot be read. Trying again would not help, but the rest may be sound."""

    public_cause = "a stored value is damaged"


class Database:
    """SQLite or PostgreSQL, migrated to this release's format.

    A caller that is `only_reading` may open a SQLite file that cannot be written: it gets a passing copy.
    """

    def __init__(self, url: str | None = None, *, create: bool = True, only_reading: bool = False) -> None:
        self._url = opened = _parse(url)
        self.is_sqlite = self._url.drivername == "sqlite"
        if self.is_sqlite and not create and not Path(str(self)).exists():
            raise Refused(f"the database {self} does not exist: check --db, or tune something first")
        with ExitStack() as stack, self.explained():
            if self.is_sqlite and only_reading and _is_read_only(Path(str(self))):
                copy = Path(stack.enter_context(TemporaryDirectory()), "copy.db")
                _copy_read_only(Path(str(self)), copy)
                opened = opened.set(database=str(copy))
            self.engine = _sqlite_engine(opened) if self.is_sqlite else _postgresql_engine(opened)
            stack.callback(self.engine.dispose)
            migrate(self.engine, str(self))
            self._held = stack.pop_all()

    @property
    def url(self) -> str:
        """With its password: for another process, never for a log."""
        return self._url.render_as_string(hide_password=False)

    def __str__(self) -> str:
        # The query can hold a password too.
        return str(self._url.database if self.is_sqlite else self._url.set(drivername="postgresql", query={}))

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turns the faults that are the database's, not ours, into `Unavailable`."""
        try:
            yield
        except sa.exc.TimeoutError:
            raise Unavailable(f"the database {self} is unavailable: every connection is busy") from None
        except sa.exc.DBAPIError as error:
            if isinstance(error, sa.exc.IntegrityError | sa.exc.DataError):
                raise
            cause = str(error.orig).partition("\n")[0]
            fault = Unavailable(f"the database {self} is unavailable: {cause}")
            if self.is_sqlite or not isinstance(error, sa.exc.OperationalError):
                fault.public_cause = cause
            raise fault from None
        except sqlite3.Error as error:
            raise Unavailable(f"the database {self} is unavailable: {error}") from None
        except json.JSONDecodeError as error:
            value = f"the value that starts {error.doc[:150]!r}"
            raise Damaged(f"the database {self} is damaged: {value} is not JSON ({error.msg})") from None
        except ValidationError as error:
            raise Damaged(f"the database {self} is damaged: in a stored record, {explain(error)}") from None

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        with self.explained(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        with self.explained(), self.engine.begin() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")  # a reader that turns writer would not wait
            yield connection

    @contextmanager
    def change(self) -> Iterator[tuple[sa.Connection, int]]:
        """A write with the next tick. These take turns, so ticks become visible in order, with no gap."""
        with self.write() as connection:
            advance = clock.update().values(tick=clock.c.tick + 1).returning(clock.c.tick)
            yield connection, connection.execute(advance).scalar_one()

    def upsert(self, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
        """An INSERT that offers `on_conflict_do_update` and `on_conflict_do_nothing`."""
        return sqlite.insert(table) if self.is_sqlite else postgresql.insert(table)

    def close(self) -> None:
        self._held.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _parse(text: str | None) -> sa.URL:
    """No refusal repeats the text, which may hold a password."""
    if not text:
        return sa.URL.create("sqlite", database=str(default_file()))
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        raise Refused(f"db is not a database URL: write {_URL_FORMS}") from None
    if url.get_backend_name() == "sqlite":
        if url.host or url.database in (None, "", ":memory:"):
            raise Refused(f"db names no file: write {_URL_FORMS}")
        return sa.URL.create("sqlite", database=str(Path(str(url.database)).expanduser().resolve()))
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise Refused(f"db is neither SQLite nor PostgreSQL: write {_URL_FORMS}")
    if text.count("@") > 1:
        raise Refused("db holds more than one @: write an @ in a user name or password as %40")
    return url.set(drivername="postgresql+psycopg", query={**_POSTGRESQL_DEFAULTS, **url.query})


def _is_read_only(file: Path) -> bool:
    """SQLite writes its journal, and we a lock, beside the file."""
    return file.exists() and not all(
        os.access(path, os.W_OK, effective_ids=True) for path in (file, file.parent)
    )


def _copy_read_only(file: Path, copy: Path) -> None:
    # With no journal, nothing has it open, and only `immutable` keeps SQLite from making one.
    mode = "mode=ro" if Path(f"{file}-wal").exists() else "immutable=1"
    with (
        closing(sqlite3.connect(f"{file.as_uri()}?{mode}", uri=True)) as source,
        closing(sqlite3.connect(copy)) as target,
    ):
        source.backup(target)


def _sqlite_engine(url: sa.URL) -> sa.Engine:
    Path(str(url.database)).parent.mkdir(parents=True, exist_ok=True)
    engine = sa.create_engine(
        url, connect_args={"timeout": _SQLITE_BUSY_SECONDS, "isolation_level": "IMMEDIATE"}
    )

    @sa.event.listens_for(engine, "connect")
    def enforce_foreign_keys(connection: Any, record: object) -> None:
        connection.execute("PRAGMA foreign_keys = ON")

    return engine


def _postgresql_engine(url: sa.URL) -> sa.Engine:
    engine = sa.create_engine(url, pool_pre_ping=True, pool_timeout=10)

    @sa.event.listens_for(engine, "connect")
    def speak_its_encoding(connection: Any, record: object) -> None:
        """So that psycopg tells which of Python's encodings it is."""
        if connection.info.parameter_status("server_encoding") not in ("UTF8", "SQL_ASCII"):
            connection.execute(
                "SELECT set_config('client_encoding', current_setting('server_encoding'), false)"
            )
            connection.commit()
            ENCODINGS[engine.dialect] = connection.info.encoding

    return engine
