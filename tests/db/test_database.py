import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from support.databases import PASSWORD
from tilewright.db import migrations, tables
from tilewright.db.database import Database, Unavailable
from tilewright.tiling.errors import Refused


def test_the_migrations_give_the_declared_tables(db):
    with db.read() as connection:
        context = MigrationContext.configure(connection, opts={"compare_server_default": True})
        assert compare_metadata(context, tables.metadata) == []


def test_every_revision_is_listed():
    found = [script.revision for script in ScriptDirectory(migrations.FOLDER).walk_revisions()]
    assert tuple(reversed(found)) == migrations.REVISIONS


def test_threads_that_open_a_new_database_at_once_migrate_it_once(database_url):
    with ThreadPoolExecutor(4) as pool:
        opened = list(pool.map(Database, [database_url] * 4))
    for db in opened:
        with db, db.read() as connection:
            assert connection.scalars(sa.select(tables.clock)).all() == [0]


def test_a_migration_that_fails_leaves_no_table(database_url, tmp_path):
    (tmp_path / "store").mkdir()
    engine = sa.create_engine(database_url.replace("postgresql:", "postgresql+psycopg:"))
    with engine.begin() as connection:
        connection.execute(sa.text("CREATE TABLE workers (of_another_program INTEGER)"))
    with pytest.raises(Unavailable, match="already exists"):
        Database(database_url)
    assert sa.inspect(engine).get_table_names() == ["workers"]
    engine.dispose()


def test_the_default_is_sqlite_in_the_users_data_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "new"))
    with Database() as db:
        assert str(db) == str(tmp_path / "new/tilewright/tilewright.db")


@pytest.mark.parametrize("path", ["a/b/c.db", "~/home.db", "with space/ü.db"])
def test_a_sqlite_url_means_the_same_file_to_a_process_elsewhere(path, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    with Database(f"sqlite:///{path}") as db:
        monkeypatch.chdir("/")
        with Database(db.url) as again:
            assert str(again) == str(tmp_path / path.removeprefix("~/"))


@pytest.mark.parametrize("scheme", ["postgres", "postgresql+psycopg", "postgresql+psycopg2"])
def test_postgresql_urls_work_as_people_write_them(scheme, postgres_url):
    with Database(postgres_url.replace("postgresql", scheme)) as db:
        assert str(db) == postgres_url.replace(PASSWORD, "***")


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("tilewright.db", "not a database URL"),
        ("sqlite://", "names no file"),
        ("sqlite://tilewright.db", "names no file"),
        ("sqlite:///:memory:", "names no file"),
        ("mysql://me:hush@127.0.0.1/x", "neither SQLite nor PostgreSQL"),
        ("postgresql://me:hush/x", "not a database URL"),
        ("postgresql://me:a@hush@127.0.0.1/x", "%40"),
    ],
)
def test_a_bad_url_is_refused_and_not_repeated(url, cause):
    with pytest.raises(Refused, match=cause) as refusal:
        Database(url)
    assert "hush" not in str(refusal.value)


def test_a_wrong_password_is_named_as_the_cause_and_not_shown(postgres_url):
    for url in (
        postgres_url.replace(PASSWORD, "hush"),
        postgres_url.replace(f":{PASSWORD}", "") + "?password=hush",
    ):
        with pytest.raises(Unavailable, match="password authentication failed") as error:
            Database(url)
        assert "hush" not in str(error.value)


def test_a_file_that_is_no_database_is_left_alone(tmp_path):
    path = tmp_path / "workloads.jsonl"
    path.write_text("{}\n" * 1000)
    with pytest.raises(Unavailable, match="not a database"):
        Database(f"sqlite:///{path}")
    assert path.read_text() == "{}\n" * 1000


def test_the_layer_loads_no_heavy_library():
    modules = "bars, database, fits, results, served, studies, sweeps, transfer, trials, workers"
    code = f"import sys; from tilewright.db import {modules}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, text=True, check=True)
    assert not {"dbos", "optuna", "numpy", "alembic"} & set(loaded.stdout.split())
