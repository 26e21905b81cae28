"""`tilewright model predict` and `model fit`, and what a SoC's learnt model changes."""

import json

import pytest
from typer.testing import CliRunner

from support.server import Server, eventually, run_cli
from tilewright.db.database import Database
from tilewright.kernels.model.accuracy import accuracy, predictions
from tilewright.kernels.model.fit import published
from tilewright.kernels.model.pricing import PACKAGE, embedded_model
from tilewright.kernels.model.work import Observation, work_of
from tilewright.kernels.npu.device import Npu
from tilewright.kernels.semantics import program_of
from tilewright.service.cli.commands import app
from tilewright.tiling.errors import Refused
from tilewright.tiling.workloads import parse_workload
from tilewright.tuning.calibration import current_model
from tilewright.tuning.candidates import prior_of
from tilewright.tuning.study import tune

SOC = "Ascend950PR_9599"
ROWS = [json.loads(line) for line in (PACKAGE / "data" / "kernel_times.jsonl").read_text().splitlines()]


def model(*arguments):
    return CliRunner().invoke(app, ["model", *map(str, arguments)], catch_exceptions=False).stdout


def predict(folder, rows, *arguments):
    path = folder / "rows.jsonl"
    path.write_text("\r\n\r\n".join(map(json.dumps, rows)), encoding="utf-8-sig")
    return [json.loads(line) for line in model("predict", path, *arguments).splitlines()]


def heads(rows):
    return {"op": "view_copy", "dtype": "float16", "src": {"size": [4, rows, 64], "stride": [64, 256, 1]}}


def test_predict_needs_no_measurement(tmp_path):
    hidden = ("measured_us", "range_us", "pipes_us", "group", "family", "source")
    lines = predict(tmp_path, [{name: row[name] for name in row if name not in hidden} for row in ROWS])
    assert [line["id"] for line in lines] == [row["id"] for row in ROWS]
    wanted = predictions(embedded_model(), published())
    assert [line["predicted_us"] for line in lines] == pytest.approx(wanted, abs=1e-4)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"soc": "Ascend910B9"}, "did you mean"),
        ({"cores": 0}, "cores is 0"),
        ({"l2": "hot"}, "l2 is 'hot'"),
        ({"footprint_bytes": "inf"}, "footprint_bytes is 'inf'"),
        ({"loads": [], "stores": []}, "a row needs a transfer"),
        ({"loads": [{"bytes": 8}]}, "loads.0.burst_bytes is required"),
    ],
)
def test_a_bad_row_is_refused_with_its_line(tmp_path, change, cause):
    with pytest.raises(Refused, match=f"line 3: .*{cause}"):
        predict(tmp_path, [ROWS[0], ROWS[0] | change])


def test_fit_prints_the_five_fold_table_and_writes_its_parameters(tmp_path):
    report = model("fit", "--parameters", tmp_path / "fitted.json")
    assert "Five-fold" in report and "90th-percentile error" in report and "184 published timings" in report
    fitted = json.loads((tmp_path / "fitted.json").read_text())
    assert fitted == pytest.approx(embedded_model().parameters, rel=0.01)


def test_fit_says_when_a_soc_has_no_trials(tmp_path):
    with pytest.raises(Refused, match=f"holds no NPU trials of {SOC}"):
        model("fit", "--soc", SOC.lower(), "--db", f"sqlite:///{tmp_path}/empty.db")


@pytest.fixture
def measured_db(standin, tmp_path):
    """A database with NPU trials of three workloads, on a stand-in whose blocks start four times slower."""
    standin(SOC)
    url, path = f"sqlite:///{tmp_path}/measured.db", tmp_path / "swept.json"
    path.write_text(json.dumps([heads(rows) for rows in (12, 64, 300)]))
    done = run_cli("tune", path, "--soc", SOC, "--device", "npu:0", "--trials", 8, "--db", url)
    assert done.returncode == 0, done.stderr
    return url


def test_a_learnt_model_takes_over_and_cuts_error_and_trials(measured_db, tmp_path):
    transposed = {"dtype": "float32", "src": {"size": [40, 999, 3], "stride": [2997, 1, 999]}, "soc": SOC}
    with Server(tmp_path, db=measured_db) as server:

        def source():
            return server.http.post("/tiling/view_copy", json=transposed).json()["source"]

        server.sweep(SOC, [transposed | {"op": "view_copy"}])
        eventually(lambda: source() == "simulated")
        assert "Stored model" in model("fit", "--soc", SOC, "--db", measured_db)
        eventually(lambda: source() == "default")
        sweep = server.sweep(SOC, [transposed | {"op": "view_copy"}])
        result = server.http.get("/results", params={"sweep": sweep["id"]}).json()["items"][0]
        setup = server.http.get(f"/results/{result['id']}").json()["setup"]
    with Database(measured_db) as db:
        learnt, embedded = current_model(db, SOC), current_model(db, "Ascend950PR_9589")
    assert setup["model_version"] == learnt.version != embedded.version == embedded_model().version

    row = ROWS[0] | {
        "soc": SOC,
        "cores": 72,
        "tiles_per_core": 1,
        "total_load_bytes": 0,
        "total_store_bytes": 0,
    }
    [before], [after] = predict(tmp_path, [row]), predict(tmp_path, [row], "--learnt", "--db", measured_db)
    assert after["predicted_us"] > before["predicted_us"] + 1

    with Npu(0) as npu:
        (old_error, old_trials), (new_error, new_trials) = (
            sweep_others(npu, prior) for prior in (embedded, learnt)
        )
    assert new_error < old_error / 4
    assert new_trials < old_trials


def sweep_others(npu, prior):
    """The median error of the prior, and the trials that it takes to come within 3% of the fastest."""
    seen, trials_to_near = [], 0
    for rows in (40, 96, 160):
        workload, trials = parse_workload(heads(rows), soc=SOC), {}
        tune(
            workload,
            npu,
            prior_of(prior),
            on_trial=lambda trial, trials=trials: trials.update({trial.number: trial}),
        )
        timed = [trial for trial in trials.values() if trial.status == "ok"]
        fastest = min(trial.time_us for trial in timed)
        trials_to_near += next(trial.number for trial in timed if trial.time_us < 1.03 * fastest)
        for trial in timed:
            work = work_of(program_of(workload, workload.plan(trial.knobs).tiling), "warm")
            seen.append(Observation(work, workload.platform.soc, trial.time_us, workload.key))
    return accuracy(seen, predictions(prior, seen)).median_error, trials_to_near
