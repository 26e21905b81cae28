"""An op file behind a real server."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.op_files import scale_in
from support.server import Server
from tilewright.service.cpu_runs import MAX_CHECKED_BYTES, MAX_RUNNING, MAX_WAITING

pytestmark = pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")

BODY = {"soc": "Ascend910B2", "n": 1 << 20}
# At this size its reference waits for a file, so that checks pile up.
WAITS = (
    '        return {"y": 2',
    '        while self.n == 2048 and not __import__("os").path.exists(__file__ + ".go"):\n'
    '            __import__("time").sleep(0.05)\n        return {"y": 2',
)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    path = scale_in(folder, WAITS, source_edits=[("half(2)", "half(tile > 2048 ? 3 : 2)")])
    with Server(folder, "--ops", path) as server:
        server.op_file = path
        yield server


def test_a_check_runs_the_tiling_of_the_knobs(served):
    assert served.http.post("/check/scale", json=BODY).json()["estimated_us"] > 1
    wrong = served.http.post("/check/scale", json=BODY | {"knobs": {"tile": 8192}}).json()
    assert (wrong["ok"], wrong["estimated_us"]) == (False, None)
    assert "scale.cpp:" in wrong["problems"][0]


def test_a_check_takes_neither_bytes_nor_huge_tensors(served):
    raw = served.http.post("/check/scale", json=BODY | {"tiling_key": 0, "block_dim": 1, "tiling_hex": ""})
    huge = served.http.post("/check/scale", json=BODY | {"n": MAX_CHECKED_BYTES})
    assert (raw.status_code, huge.status_code) == (422, 422)
    assert str(MAX_CHECKED_BYTES) in huge.json()["detail"]


def test_too_many_checks_are_refused_and_hold_up_no_tiling(served):
    def check(_):
        status = served.http.post("/check/scale", json=BODY | {"n": 2048}).status_code
        if status == 429:
            assert served.http.post("/tiling/scale", json=BODY | {"n": 4096}).status_code == 200
            served.op_file.with_suffix(".py.go").touch()
        return status

    with ThreadPoolExecutor(count := MAX_RUNNING + MAX_WAITING + 1) as pool:
        assert sorted(pool.map(check, range(count))) == [200] * (count - 1) + [429]


def test_an_answer_says_how_it_was_verified(served):
    def answer(**fields):
        found = served.http.post("/tiling/scale", json=BODY | fields).json()
        return found["source"], found["verified"]

    assert answer() == answer(use="predicted") == ("default", None)
    assert answer(knobs={"depth": 1}) == ("knobs", None)
    assert served.sweep(BODY["soc"], [{"op": "scale", "n": BODY["n"]}])["errors"] == 0
    assert (answer(), answer(use="default")) == (("simulated", "cpu"), ("default", "cpu"))


def test_the_timeline_comes_from_the_trace(served):
    drawing = served.http.post("/tiling/scale/timeline", json=BODY | {"knobs": {"cores": 4}}).json()
    assert drawing["loaded_bytes"] == drawing["stored_bytes"] == [BODY["n"] // 2] * 4
    assert {span["pipe"] for span in drawing["timeline"]["spans"]} >= {"load", "vector", "store"}
    huge = served.http.post("/tiling/scale/timeline", json=BODY | {"n": MAX_CHECKED_BYTES}).json()
    assert (huge["timeline"], huge["tiling"]["block_dim"]) == (None, 8) and huge["note"]
