"""Every format that was ever released must open. `freeze.py` made these databases, and none may be remade."""

import gzip
import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from support.stored import SOC, key_of, strided_copy
from tilewright.db.database import Database
from tilewright.db.fits import load_model
from tilewright.db.migrations import REVISIONS
from tilewright.db.results import ResultQuery, get_result, list_results
from tilewright.db.served import results_for
from tilewright.db.sweeps import SweepRequest, list_sweeps
from tilewright.tuning.worker import run_sweep


def thaw(revision, url):
    kind = url.partition(":")[0]
    script = gzip.decompress((Path(__file__).parent / "formats" / f"{revision}.{kind}.sql.gz").read_bytes())
    if kind == "sqlite":
        file = Path(url.removeprefix("sqlite:///"))
        file.parent.mkdir()
        with closing(sqlite3.connect(file)) as connection:
            connection.executescript(script.decode())
    else:
        with psycopg.connect(url) as connection:
            connection.execute(script)


@pytest.mark.parametrize("revision", REVISIONS)
def test_an_old_database_opens_and_its_queued_sweep_runs(revision, database_url):
    thaw(revision, database_url)
    with Database(database_url) as db:
        rows = {row.name: get_result(db, row.id) for row in list_results(db, ResultQuery()).items}
        assert [trial.time_us for trial in rows["simulated"].trial_list] == [10, 5, 7]
        assert (rows["simulated"].saved_us, rows["measured"].best_us, rows["revoked"].revoked) == (
            15,
            6,
            True,
        )
        assert "matmul" in rows["bad"].error
        assert load_model(db, "Ascend910B2") == {"kept": "as it is"}
        served = results_for(db, [key_of(strided_copy(rows)) for rows in (512, 600, 700)]).values()
        assert [[result.source for result in results] for results in served] == [
            ["simulated"],
            ["measured"],
            [],
        ]

        run_sweep(db, SweepRequest(soc=SOC, workloads=[strided_copy(900)]))  # the older sweep goes first
        assert [sweep.status for sweep in list_sweeps(db).items] == ["done"] * 5
