import json

import pytest

from support.server import Server

SOC = "Ascend910B2"
IDLE_SOC = "Ascend910B4"  # sweeps for its NPUs stay queued


def pad(height, **fields):
    """The vendor gives each plane to one core, so any sweep of it gains."""
    return {
        "op": "circular_pad",
        "dtype": "float16",
        "shape": [1, 2, height, 512],
        "pad": [16, 16, 0, 0],
        **fields,
    }


def tile(server, workload, **fields):
    return server.http.post(f"/tiling/{workload['op']}", json={"soc": SOC, **workload, **fields}).json()


def results_of(server, sweep, **query):
    return server.http.get("/results", params={"sweep": sweep["id"], **query}).json()


def test_a_sweep_changes_what_is_served_until_its_result_is_revoked(server, tmp_path):
    workload = pad(300, name="<b>wide</b>", count=5)
    default = tile(server, workload)
    assert (default["source"], default["best_us"]) == ("default", None)

    sweep = server.sweep(SOC, [{"op": "circular_pad", "name": "broken"}, workload])
    assert (sweep["status"], sweep["done"], sweep["total"], sweep["errors"]) == ("done", 2, 2, 1)
    broken, result = results_of(server, sweep)["items"]
    assert broken["name"] == "broken"
    assert "shape is required" in broken["error"]
    assert (result["name"], result["source"]) == ("<b>wide</b>", "simulated")

    tuned = tile(server, workload)
    assert (tuned["source"], tuned["best_us"]) == ("simulated", result["best_us"])
    assert tuned["best_us"] < tuned["default_us"]
    assert tile(server, workload, use="predicted") == tuned
    for untuned in ({"use": "default"}, {"use": "measured"}, {"cache": "cold"}):
        assert tile(server, workload, **untuned) == default | {"verified": "program"}
    with Server(tmp_path, "--no-worker", db=server.db) as started_later:
        assert tile(started_later, workload) == tuned

    assert server.http.post(f"/results/{result['id']}/revoke").json()["revoked"]
    assert tile(server, workload) == default
    assert server.http.get(f"/results/{result['id']}").json()["revoked"]
    revoked = [it["knobs"] for it in server.http.get(f"/results/{result['id']}").json()["finalists"]]
    predicted = tile(server, workload, use="predicted")  # the model would pick them again
    assert predicted["knobs"] not in revoked
    assert predicted["tiling_hex"] != tuned["tiling_hex"]


@pytest.fixture(scope="module")
def swept(server):
    return server.sweep(SOC, [pad(height, name=f"pad {height}") for height in (401, 803, 602)])


def test_results_are_filtered_sorted_and_paged(server, swept):
    def names(**query):
        return [item["name"] for item in results_of(server, swept, **query)["items"]]

    assert names() == ["pad 401", "pad 803", "pad 602"]
    assert names(sort="default_us", descending=True, limit=2, offset=1) == ["pad 602", "pad 401"]
    assert names(name="80", soc=SOC.lower()) == ["pad 803"]
    assert names(op="clamp") == []
    assert results_of(server, swept, limit=1)["total"] == 3
    assert "limt is not a known field" in results_of(server, swept, limt=1)["detail"]


def test_the_overview_adds_up_the_results(server, swept):
    [figures] = server.http.get("/overview", params={"sweep": swept["id"]}).json()["speedups"]
    saved = sum(item["default_us"] - item["best_us"] for item in results_of(server, swept)["items"])
    assert (figures["source"], figures["workloads"], figures["saved_us"]) == (
        "simulated",
        3,
        pytest.approx(saved),
    )


def test_pruning_deletes_trials_and_keeps_the_winner(server, swept):
    path = f"/results/{results_of(server, swept)['items'][0]['id']}"
    before, tuned = server.http.get(path).json(), tile(server, pad(401))
    assert len(before["trial_list"]) == before["trials"]
    assert server.http.post("/trials/prune", json={"older_than_days": 1}).json() == {"pruned": 0}
    assert server.http.post("/trials/prune", json={"older_than_days": 0}).json()["pruned"] > 0
    assert 0 < len(server.http.get(path).json()["trial_list"]) < before["trials"]
    assert tile(server, pad(401), name="not from the cache") == tuned


def test_an_export_is_a_download_of_what_is_served(server, swept):
    response = server.http.get("/export", params={"sweep": swept["id"]})
    assert "attachment" in response.headers["content-disposition"]
    assert len([json.loads(line) for line in response.text.splitlines()]) == 3
    headers = [
        server.http.get("/export", params={"sweep": swept["id"], "format": "header", **use}).text
        for use in ({}, {"use": "best"})
    ]
    assert len(headers[0]) < len(headers[1]), "estimates are in a header only when asked for"
    assert server.http.get("/export", params={"format": "xml"}).status_code == 422


def test_the_worker_is_listed_and_counted(server, swept):
    workers = server.http.get("/devices").json()["items"]
    assert [worker["device"] for worker in workers if worker["alive"]] == ["sim"]
    assert server.http.get("/health").json().items() >= {"status": "ok", "workers": 1}.items()


def test_events_follow_a_sweep_until_it_is_cancelled(server):
    response = server.http.post("/sweeps", json={"soc": IDLE_SOC, "device": "npu", "workloads": [pad(9)]})
    sweep = response.json()
    assert (response.status_code, sweep["status"]) == (202, "queued")
    assert f"no worker serves {IDLE_SOC}" in sweep["note"]
    assert sweep in server.http.get("/sweeps", params={"status": "queued"}).json()["items"]
    with server.http.stream("GET", f"/sweeps/{sweep['id']}/events") as stream:
        assert stream.headers["content-type"].startswith("text/event-stream")
        events = (json.loads(line[5:]) for line in stream.iter_lines() if line.startswith("data:"))
        assert next(events) == sweep
        assert server.http.post(f"/sweeps/{sweep['id']}/cancel").json()["status"] == "cancelled"
        assert [event["status"] for event in events] == ["cancelled"]


def test_a_retry_with_the_same_key_gets_the_same_sweep(server):
    def start(key):
        body = {"soc": SOC, "workloads": [{"op": "clamp"}]}
        return server.http.post("/sweeps", json=body, headers={"Idempotency-Key": key}).json()["id"]

    assert start("one") == start("one") != start("two")


@pytest.mark.parametrize(
    "request_line",
    [
        "GET /sweeps/none",
        "GET /sweeps/none/events",
        "POST /sweeps/none/cancel",
        "GET /results?sweep=none",
        "GET /export?sweep=none",
        "GET /results/99999999999999999999999",
        "GET /results/none",
        "POST /results/0/revoke",
    ],
)
def test_an_unknown_id_is_not_found(server, request_line):
    response = server.http.request(*request_line.split())
    assert response.status_code == 404
    assert "has the id" in response.json()["detail"]


def test_a_shape_never_swept_gets_a_checked_prediction(server):
    predicted = tile(server, pad(777), use="predicted")
    assert (predicted["source"], predicted["times"]) == ("simulated", "simulated")
    launch = {name: predicted[name] for name in ("tiling_key", "block_dim", "tiling_hex", "workspace_bytes")}
    assert server.http.post("/check/circular_pad", json={"soc": SOC, **pad(777), **launch}).json()["ok"]
    assert tile(server, pad(777))["source"] == "default"


def test_what_is_requested_is_ranked_and_tuned_in_one_call(server):
    soc, tiny = "Ascend910B3", {"op": "clamp", "dtype": "float16", "shape": [8], "min": 0}
    for workload, calls in ((tiny, 9), (pad(500), 1), (pad(400), 4)):
        for _ in range(calls):
            tile(server, workload, soc=soc)
    tile(server, pad(450), soc=soc, use="default")
    server.http.post("/tilings", json={"soc": soc, "workloads": [{**tiny, "count": 10}]})

    def wanted():
        return server.http.get("/wanted", params={"soc": soc}).json()

    while (page := wanted())["unestimated"]:
        pass
    assert [item["calls"] for item in page["items"]] == [4, 1, 19]
    assert "stock needs an NPU" in server.http.post("/wanted/sweep", json={"soc": soc, "stock": True}).text
    [sweep] = server.http.post("/wanted/sweep", json={"soc": soc, "limit": 2}).json()["items"]
    assert [item["count"] for item in results_of(server, server.wait(sweep["id"]))["items"]] == [4, 1]
    assert tile(server, pad(400), soc=soc)["source"] == "simulated"
    assert [item["calls"] for item in wanted()["items"]] == [19]
