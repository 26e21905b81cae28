"""What a stand-in NPU disproves is served through no interface."""

import json

import pytest

from support.exports import export_file
from support.server import Server, eventually, run_cli
from tilewright.client import Offline
from tilewright.db.database import Database
from tilewright.db.results import ResultQuery, list_results
from tilewright.db.sweeps import SweepRequest
from tilewright.tiling.errors import Refused
from tilewright.tuning.worker import run_sweep

SOC = "Ascend910B2"
PAD = {"op": "circular_pad", "soc": SOC, "dtype": "float16", "shape": [1, 400, 64], "pad": [3, 3, 0, 0]}
ELSEWHERE = [{}, {"cache": "cold"}, {"cann_version": "8.5.0"}, {"use": "predicted", "cache": "cold"}]


def tune(url, device="npu:0", **options):
    with Database(url) as db:
        sweep = run_sweep(db, SweepRequest(soc=SOC, workloads=[PAD], **options), device)
        return list_results(db, ResultQuery(sweep=sweep.id)).items[0]


@pytest.fixture
def service(tmp_path):
    """On the default database, which `tile` opens only where it must."""
    home = {"XDG_DATA_HOME": str(tmp_path)}
    with Server(tmp_path, "--no-worker", db=f"sqlite:///{tmp_path}/tilewright/tilewright.db") as server:
        server.ask = lambda **fields: server.http.post("/tiling/circular_pad", json=PAD | fields)
        server.run = lambda *arguments: run_cli(*arguments, env=home)
        yield server


def test_a_wrong_default_is_never_served_until_its_bar_is_lifted(standin, service):
    default = service.ask(use="default").json()
    assert default["verified"] is None
    standin(SOC).inject(by_tiling_hex={default["tiling_hex"]: "wrong"})
    assert "cannot be timed (wrong)" in tune(service.db, trials=1).error
    [bar] = service.http.get("/bars").json()["items"]
    assert (bar["cause"], bar["knobs"]) == ("wrong", default["knobs"])

    eventually(lambda: service.ask(use="default").status_code == 422)
    offline = Offline(service.http.get("/export").content)
    for fields in (
        *ELSEWHERE,
        {"cores": 47, "knobs": default["knobs"]},
        {"use": "default"},
        {"knobs": default["knobs"]},
    ):
        assert bar["id"] in service.ask(**fields).json()["detail"]
        [item] = service.http.post("/tilings", json={"soc": SOC, "workloads": [PAD | fields]}).json()["items"]
        assert "gave wrong bytes" in item["error"]
        assert isinstance(offline.batch([PAD | fields])[0], Refused)
    refused = service.run("tile", "circular_pad", json.dumps(PAD), "--use", "default")
    assert (refused.returncode, refused.stdout, bar["id"] in refused.stderr) == (1, "", True)

    row = tune(service.db, trials=4)
    assert (row.error, row.default_us, row.speedup) == (None, None, None) and row.best_us
    found = eventually(lambda: (answer := service.ask()).is_success and answer.json())
    assert found["tiling_hex"] != default["tiling_hex"]
    assert (found["source"], found["verified"], found["cann_version"]) == ("measured", "npu", "9.0.0")
    assert {service.ask(**fields).json()["tiling_hex"] for fields in ELSEWHERE} == {found["tiling_hex"]}
    assert service.ask(cache="cold").json()["best_us"] is None
    assert service.http.get("/overview").json()["speedups"] == []

    assert bar["id"] in service.run("bars", "list").stdout
    assert service.run("bars", "lift", bar["id"]).returncode == 0
    assert eventually(lambda: service.ask(use="default").is_success)
    assert service.http.post(f"/bars/{bar['id']}/lift").json()["lifted_at"]
    assert service.http.post("/bars/none/lift").status_code == 404


def test_a_simulated_winner_that_crashes_is_served_under_no_set_up(standin, service):
    tune(service.db, "sim"), tune(service.db, "sim", cache="cold")
    winner = eventually(lambda: (found := service.ask().json())["source"] == "simulated" and found)
    assert winner["verified"] == "program"
    standin(SOC).inject(by_tiling_hex={winner["tiling_hex"]: "crash"})
    measured = tune(service.db, trials=1)
    service.http.post(f"/results/{measured.id}/revoke").raise_for_status()
    for fields in ELSEWHERE:
        assert service.ask(**fields).json()["tiling_hex"] != winner["tiling_hex"]
    assert "crashed on an NPU" in service.ask(knobs=winner["knobs"]).json()["detail"]


@pytest.mark.parametrize("device", ["sim", "npu:0"])
def test_a_hurried_sweep_under_a_new_driver_keeps_the_winner(standin, sqlite_url, device):
    def served():
        with Database(sqlite_url) as db:
            return Offline("".join(export_file(db, "jsonl")).encode()).tile(PAD)

    host = standin(SOC, noise=0)
    assert tune(sqlite_url, device, trials=4).speedup > 1
    before = served()
    host.set(driver_version="99.0.0")
    assert tune(sqlite_url, seconds=0.001).speedup > 1
    assert (served()["tiling_hex"], served()["source"]) == (before["tiling_hex"], "measured")
