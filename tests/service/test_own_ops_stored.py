"""The results of an op file in the store: with the op, without it, and after an edit."""

import json
import shutil

import pytest

from support.exports import made_up_bar, made_up_result
from support.op_files import _own_registry  # noqa: F401 - a fixture
from support.server import Server, eventually, run_cli
from support.vectors import ROOT
from support.workers import Worker, copies
from tilewright.client import Offline, Refused
from tilewright.db.database import Database
from tilewright.db.results import ResultQuery, list_results
from tilewright.db.sweeps import SweepRequest, get_sweep
from tilewright.formats.records import to_line
from tilewright.ops import load
from tilewright.tiling import registry
from tilewright.tuning import jobs

SOC = "Ascend910B2"
SCALE = {"op": "scale", "soc": SOC, "n": 1 << 16}


@pytest.fixture
def op_file(tmp_path):
    """With a knob whose name has a capital."""
    (folder := tmp_path / "my ops").mkdir()
    shutil.copy(ROOT / "tests/data/ops/scale.cpp", folder)
    text = (ROOT / "tests/data/ops/scale.py").read_text()
    (folder / "scale.py").write_text(text.replace("depth", "baseM"))
    return folder / "scale.py"


def edit(path):
    path.write_text(path.read_text() + "\n// edited\n".replace("//", "#" if path.suffix == ".py" else "//"))


def shouted(value):
    """With its keys in capitals."""
    if isinstance(value, list):
        return list(map(shouted, value))
    return {key.upper(): shouted(item) for key, item in value.items()} if isinstance(value, dict) else value


def test_results_are_served_listed_and_exported_until_the_op_is_edited(op_file, sqlite_url, tmp_path):
    load(op_file)
    line = to_line(made_up_result(SCALE, {"baseM": 1}))
    db, ops = ("--db", sqlite_url), ("--ops", op_file)
    assert "`--ops PATH` loads your own" in run_cli("import", "-", *db, stdin=line).stderr
    assert run_cli("import", "-", *db, *ops, stdin=json.dumps(shouted(json.loads(line)))).returncode == 0
    assert run_cli("export", *db).stdout == run_cli("export", *db, *ops).stdout == line

    with Server(tmp_path, "--no-worker", *ops, db=sqlite_url) as server:
        served = server.http.post("/tiling/scale", json=SCALE).json()
        assert (served["knobs"]["baseM"], served["source"], served["verified"]) == (1, "measured", "npu")
        unswept = server.http.post("/tiling/scale", json=SCALE | {"n": 1 << 17, "use": "predicted"}).json()
        assert (unswept["source"], unswept["verified"], unswept["best_us"]) == ("default", None, None)
        [wanted] = server.http.get("/wanted").json()["items"]
        assert (wanted["workload"]["n"], wanted["estimated_saving_us"]) == (1 << 17, None)

    del registry._ops["scale"]
    with Database(sqlite_url) as database:
        assert [(row.op, row.outdated) for row in list_results(database, ResultQuery()).items] == [
            ("scale", False)
        ]
        loaded_later = Offline(line.encode())
        assert Offline(line.encode(), ops=op_file).tile(SCALE) == loaded_later.tile(SCALE) == served
        edit(op_file)
        assert Offline(line.encode(), ops=[op_file]).tile(SCALE)["source"] == "default"
        assert list_results(database, ResultQuery()).items[0].outdated


def test_a_bar_outlives_an_edit_of_the_op_file_unless_it_was_for_a_tolerance(op_file):
    def barred():
        offline = Offline(text.encode(), ops=op_file)
        return [isinstance(it, Refused) for it in offline.batch([SCALE, SCALE | {"knobs": {"cores": 4}}])]

    [op] = load(op_file)
    entry = op.kernels[0].entry
    bars = [made_up_bar(SCALE, version=entry.source_version), made_up_bar(SCALE, {"cores": 4}, cause="wrong")]
    text = "".join(map(to_line, bars))
    assert barred() == [True, True]
    edit(op_file)
    assert barred() == [True, False]
    edit(op_file.with_suffix(".cpp"))
    assert barred() == [False, False]


def test_a_worker_without_the_op_passes_it_on_to_one_that_has_it(op_file, sqlite_url, tmp_path):
    def note():
        return get_sweep(db, sweep).note or ""

    load(op_file)
    edit(shutil.copytree(op_file.parent, tmp_path / "other") / op_file.name)
    with Database(sqlite_url) as db:
        workloads = [SCALE, copies(1)[0] | {"kernel": "tilewright"}]
        sweep = jobs.submit(db, SweepRequest(soc=SOC, workloads=workloads, trials=1)).id
        with Worker(tmp_path, sqlite_url):
            eventually(lambda: "lacks the op scale" in note() and get_sweep(db, sweep).done)
        with Worker(tmp_path, sqlite_url, "--ops", tmp_path / "other"):
            eventually(lambda: "has another version of the op scale" in note())
            assert get_sweep(db, sweep).done == 1
            with Worker(tmp_path, sqlite_url, "--ops", op_file):
                eventually(lambda: get_sweep(db, sweep).finished)
        assert (get_sweep(db, sweep).done, note()) == (2, "")
