"""Adds small databases of today's format to `formats`. Run it after adding a migration:

    PYTHONPATH=tests python -P tests/db/freeze.py

Their timings are made up.
"""

import gzip
import re
import sqlite3
import tempfile
from pathlib import Path

from support.databases import Postgres
from support.stored import strided_copy, swept
from support.workers import submit
from tilewright.db.database import Database
from tilewright.db.fits import save_model
from tilewright.db.migrations import REVISIONS
from tilewright.db.results import revoke


def fill(url):
    with Database(url) as db:
        swept(db, [strided_copy(512, name="simulated", count=3), {"op": "matmul", "name": "bad"}], (10, 5, 7))
        swept(db, [strided_copy(600, name="measured")], (8, 9, 6), device="npu")
        revoke(db, swept(db, [strided_copy(700, name="revoked")])[0].id)
        save_model(db, "Ascend910B2", {"kept": "as it is"})
        submit(db, [strided_copy(800, name="queued")])


def keep(kind, script):
    with (Path(__file__).parent / "formats" / f"{REVISIONS[-1]}.{kind}.sql.gz").open("xb") as file:
        file.write(gzip.compress(script.encode(), mtime=0))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        fill(f"sqlite:///{folder}/frozen.db")
        keep("sqlite", "\n".join(sqlite3.connect(f"{folder}/frozen.db").iterdump()))
    with Postgres() as server:
        fill(url := server.url("postgres"))
        dump = server.run("pg_dump", "--inserts", "--no-owner", url).stdout.decode()
        keep("postgresql", re.sub(r"(?m)^(--|\\).*\n", "", dump))
