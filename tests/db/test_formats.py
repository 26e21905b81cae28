"""Every format that was ever released must open. `freeze.py` made these databases, and none may be remade."""

import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
import sqlalchemy as sa

from support.stored import SOC, key_of, strided_copy, swept
from tilewright.db.bars import BarQuery, list_bars
from tilewright.db.database import Database
from tilewright.db.fits import load_model
from tilewright.db.migrations import REVISIONS
from tilewright.db.results import ResultQuery, get_result, list_results
from tilewright.db.served import results_for
from tilewright.db.sweeps import SweepRequest, list_sweeps
from tilewright.tiling.winners import Evidence, parse_request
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

        [bar] = list_bars(db, BarQuery()).items
        [finalist] = rows["revoked"].finalists
        assert (bar.cause, bar.digest, bar.knobs) == ("revoked", finalist.digest, finalist.knobs)
        assert swept(db, [strided_copy(700, offset=4096)])[0].revoked

        run_sweep(db, SweepRequest(soc=SOC, workloads=[strided_copy(900)]))  # the older sweep goes first
        assert [sweep.status for sweep in list_sweeps(db).items] == ["done"] * 6


def test_a_wrong_trial_of_the_first_format_becomes_a_bar(database_url):
    thaw("0001", database_url)
    engine = sa.create_engine(database_url.replace("postgresql:", "postgresql+psycopg:"))
    with engine.begin() as connection:
        measured = "number = 1 AND study IN (SELECT id FROM studies WHERE device = 'npu')"
        trial = json.loads(
            connection.scalar(sa.text(f"SELECT CAST(trial AS TEXT) FROM trials WHERE {measured}"))
        )
        trial |= {"status": "wrong", "reason": "byte 7 differs", "time_us": None}
        update = f"UPDATE trials SET status = 'wrong', trial = :trial WHERE {measured}"
        connection.execute(sa.text(update).bindparams(sa.bindparam("trial", trial, sa.JSON)))
    engine.dispose()
    with Database(database_url) as db:
        evidence = Evidence((), list_bars(db, BarQuery(key=key_of(strided_copy(600)))).items)
    with pytest.raises(ValueError, match=r"gave wrong bytes on an NPU \(byte 7 differs\)"):
        evidence.choose(*parse_request(strided_copy(600, offset=4096, soc=SOC, knobs=trial["knobs"])))
