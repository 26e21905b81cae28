"""The default database, as far as it can be known without importing SQLAlchemy."""

import sqlite3
from contextlib import closing
from pathlib import Path

import platformdirs

from tilewright.tiling.bars import scope_of


def default_file() -> Path:
    return platformdirs.user_data_path("tilewright") / "tilewright.db"


def never_swept(key: str) -> bool:
    """True only if it surely has no result or bar for this key. A `Database` explains any fault."""
    if not (file := default_file()).exists():
        return True
    try:
        with closing(sqlite3.connect(file)) as connection:
            known = "SELECT 1 FROM studies WHERE key = :key UNION ALL SELECT 1 FROM bars WHERE scope = :scope"
            return not connection.execute(known, {"key": key, "scope": scope_of(key)}).fetchone()
    except sqlite3.Error:
        return False
