"""Full disks, closed streams, Ctrl-C, and databases that are read-only, damaged or in an old encoding."""

import json
import os
import resource
import signal
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from support.exports import export_file, made_up_result
from support.server import TILEWRIGHT, Server, environment, eventually, run_cli
from support.stored import SOC, add, hold, strided_copy, swept
from tilewright.db.database import Database, Unavailable
from tilewright.db.results import ResultQuery, list_results
from tilewright.db.transfer import import_results
from tilewright.db.workers import list_workers
from tilewright.service.cli.output import replaced

COPY, OTHER = (strided_copy(rows, soc=SOC) for rows in (512, 600))


def fill(url):
    with Database(url) as db:
        import_results(db, [made_up_result(fields, {"cores": 3}) for fields in (COPY, OTHER)])
    return url


def execute(url, statement):
    with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection, connection:
        connection.execute(statement)


def assert_refused(done, cause):
    assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
    assert done.stderr.startswith("error: ") and cause in done.stderr


def test_a_file_is_replaced_whole_or_not_at_all(tmp_path):
    (earlier := tmp_path / "earlier").write_text("kept")
    earlier.chmod(0o640)
    (link := tmp_path / "link").symlink_to(earlier)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OSError, match=r"cannot write .*link: File too large"):
        try:
            resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
            with replaced(link) as file:
                file.write(bytes(1000))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (earlier.read_text(), len(list(tmp_path.iterdir()))) == ("kept", 2)
    with replaced(link) as file:
        file.write(b"new")
    assert (earlier.read_text(), earlier.stat().st_mode & 0o777, link.is_symlink()) == ("new", 0o640, True)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("export >&-", "standard output is closed"),
        ("export >/dev/full", "No space"),
        ("import - <&-", "input is closed"),
    ],
)
def test_a_standard_stream_that_fails_is_named(sqlite_url, words, cause):
    command = ["sh", "-c", f'exec "$@" {words}', "sh", *TILEWRIGHT]
    env = environment({"TILEWRIGHT_DB": fill(sqlite_url)})
    assert_refused(subprocess.run(command, env=env, capture_output=True, text=True), cause)


@pytest.mark.parametrize("library", ["typer", "sqlalchemy"])
@pytest.mark.parametrize("handling", ["raise", "raise ImportError"])
def test_ctrl_c_while_a_library_loads_ends_quietly(tmp_path, library, handling):
    interrupt = "import signal\ntry:\n    signal.raise_signal(signal.SIGINT)\nexcept KeyboardInterrupt:\n    "
    (tmp_path / f"{library}.py").write_text(interrupt + handling)
    done = subprocess.run(
        [*TILEWRIGHT, "export"],
        env=environment({"PYTHONPATH": os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])}),
        capture_output=True,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert (done.returncode, done.stderr.strip()) == (130, "")


@pytest.mark.parametrize("in_use", [False, True])
def test_a_read_only_file_is_exported_and_left_alone(in_use):
    with tempfile.TemporaryDirectory() as name, Database(url := f"sqlite:///{name}/kept.db") as owner:
        fill(url)
        whole = list(export_file(owner, "jsonl"))
        if not in_use:
            owner.close()
        files = sorted(Path(name).iterdir())
        for path in (*files, Path(name)):
            path.chmod(0o555)
        user = os.geteuid()
        os.seteuid(user or 65534)  # root may write anything
        try:
            with Database(url, only_reading=True) as db:
                assert list(export_file(db, "jsonl")) == whole
            with pytest.raises(OSError, match="Permission denied"):
                Database(url)
        finally:
            os.seteuid(user)
        assert (len(whole), sorted(Path(name).iterdir())) == (2, files)


def test_a_read_only_postgresql_is_exported(postgres, postgres_url):
    fill(postgres_url)
    postgres.execute(
        f"ALTER DATABASE {postgres_url.rpartition('/')[2]} SET default_transaction_read_only = on"
    )
    with Database(postgres_url, only_reading=True) as db:
        assert len(list(export_file(db, "jsonl"))) == 2
        with pytest.raises(Unavailable, match="read-only"):
            add(db, [COPY])


@pytest.mark.parametrize(
    ("encoding", "shown"), [("SQL_ASCII", "Übergang 注"), ("LATIN1", "Übergang \\u6ce8")]
)
def test_postgresql_in_another_encoding(postgres, encoding, shown):
    postgres.execute(f"CREATE DATABASE {encoding} ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0")
    url, named = postgres.url(encoding.lower()), COPY | {"name": "Übergang 注"}
    done = run_cli("tune", "-", "--soc", SOC, "--trials", 1, "--json", "--db", url, stdin=json.dumps(named))
    assert json.loads(done.stdout or done.stderr)["name"] == shown
    with Database(url) as db:
        assert list_results(db, ResultQuery(name="üBERG")).total == 1
        assert json.loads(next(export_file(db, "jsonl")))["workload"]["name"] == named["name"]
        hold(db, add(db, [named])[1][0])
        assert [worker.job for worker in list_workers(db)] == [named["name"]]


def test_a_name_is_found_in_any_letter_case(db):
    swept(db, [COPY | {"name": name} for name in ("Übergang (1)", "Ubergang (1)", "ΟΔΟΣ.")])
    for query, found in {"übergang (": 1, "ÜBER": 1, "οδοσ.": 1, "ü.": 0}.items():
        assert list_results(db, ResultQuery(name=query)).total == found


def test_a_lost_table_fails_health_and_tile(sqlite_url, tmp_path):
    with Server(tmp_path, "--no-worker", db=fill(sqlite_url)) as server:
        execute(sqlite_url, "ALTER TABLE studies RENAME TO lost")
        health = server.http.get("/health")
        assert (health.status_code, health.json()["cause"]) == (503, "no such table: studies")
        assert_refused(
            run_cli("tile", "view_copy", json.dumps(COPY), "--db", sqlite_url), "no such table: studies"
        )
        execute(sqlite_url, "ALTER TABLE lost RENAME TO studies")
        assert server.http.get("/health").status_code == 200


def test_a_result_that_is_cut_off_is_named_harms_no_other_and_can_be_revoked(sqlite_url, tmp_path):
    execute(fill(sqlite_url), "UPDATE studies SET result = substr(result, 1, 200) WHERE id = 1")
    key = made_up_result(COPY).key
    for command in (("tile", "view_copy", json.dumps(COPY)), ("export",)):
        assert_refused(run_cli(*command, "--db", sqlite_url), key)
    server = Server(tmp_path, "--no-worker", db=sqlite_url)
    execute(sqlite_url, "UPDATE studies SET standing = 0, changed = 0 WHERE id = 1")
    with server:
        execute(sqlite_url, "UPDATE studies SET standing = 1, changed = 9")
        execute(sqlite_url, "UPDATE clock SET tick = 9")
        assert "damaged" in eventually(lambda: server.http.get("/health").json()["cause"])
        assert server.http.post("/tiling/view_copy", json=OTHER).json()["source"] == "measured"
        assert key in server.http.get("/results/1").json()["detail"]
        assert server.http.post("/results/1/revoke").json()["revoked"]
        assert server.http.get("/health").status_code == 200
    assert "Traceback" not in server.log
