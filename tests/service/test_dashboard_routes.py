"""The routes that the dashboard brought: timelines, and sweeps from a file."""

import json

import pytest

from support.stored import SOC
from tilewright.db.sweeps import MAX_WORKLOADS
from tilewright.tiling.registry import all_ops

CLAMP = {"op": "clamp", "dtype": "float16", "shape": [77, 1000], "min": 0}


@pytest.mark.parametrize("op", all_ops(), ids=lambda op: op.name)
def test_a_timeline_comes_with_the_served_tiling_and_its_price(server, op):
    request = {**op.example, "use": "default", "cache": "cold"}
    drawing = server.http.post(f"/tiling/{op.name}/timeline", json=request).raise_for_status().json()
    tiling = server.http.post(f"/tiling/{op.name}", json=request).json()
    launch = {name: tiling[name] for name in ("tiling_key", "block_dim", "tiling_hex")}
    verdict = server.http.post(f"/check/{op.name}", json={**op.example, **launch, "cache": "cold"}).json()
    assert drawing["tiling"] == tiling
    assert (drawing["timeline"]["source"], drawing["timeline"]["estimated_us"]) == (
        "simulated",
        verdict["estimated_us"],
    )
    assert sum(tiling["ub"].values()) <= drawing["ub_capacity"]


def test_the_cores_shares_add_up_to_the_tensor(server):
    drawing = server.http.post("/tiling/clamp/timeline", json=CLAMP | {"soc": SOC, "cores": 5}).json()
    assert drawing["cores"] == 5 == len(drawing["loaded_bytes"])
    assert sum(drawing["loaded_bytes"]) == sum(drawing["stored_bytes"]) == 77 * 1000 * 2


def test_a_refusal_names_a_bounded_number_of_bad_lines(server):
    file = '{broken\n{"op": "clamp"}\n' * 1000
    lines = server.http.post("/sweeps/file", params={"soc": SOC}, content=file).json()["detail"].split("\n")
    assert [line.partition(":")[0] for line in lines] == [*(f"line {n}" for n in range(1, 21)), "and more"]


@pytest.mark.parametrize(
    ("query", "lines", "cause"),
    [
        ({}, 0, "holds no workloads"),
        ({}, MAX_WORKLOADS + 1, f"the limit for a sweep is {MAX_WORKLOADS}"),
        ({"trials": 0}, 1, "trials is 0"),
        ({"seconds": "nan"}, 1, "seconds is nan"),
        ({"soc": "Ascend910B"}, 1, "Ascend910B2"),
        ({"trails": 3}, 1, "trails is not a known field"),
    ],
)
def test_a_bad_upload_is_refused_with_its_cause(server, query, lines, cause):
    file = (json.dumps(CLAMP) + "\n") * lines
    response = server.http.post("/sweeps/file", params={"soc": SOC, **query}, content=file)
    assert response.status_code == 422 and cause in response.json()["detail"]
