"""What is served as the database changes, fails and comes back, and the processes that serve it."""

import json
import os
import signal
from pathlib import Path

import anyio
import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from support.databases import PASSWORD
from support.exports import made_up_result
from support.server import Server, eventually, run_cli
from tilewright.db.database import Database
from tilewright.db.fits import save_model
from tilewright.db.transfer import import_results
from tilewright.kernels.model.pricing import embedded_model
from tilewright.service import catalog
from tilewright.service.service import Service
from tilewright.tiling.winners import parse_request


def copy(rows, offset=0, soc="Ascend950PR_9589"):
    view = {"size": [rows, 256], "stride": [512, 1], "offset": offset}
    return {"op": "view_copy", "soc": soc, "dtype": "float16", "dst": view}


def served(http, workload):
    found = http.post("/tiling/view_copy", json=workload).raise_for_status().json()
    return found["source"], found["block_dim"]


def figures(http):
    families = text_string_to_metric_families(http.get("/metrics").text)
    return {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}


def test_a_cached_answer_gives_way_to_what_another_process_does(server):
    def becomes(expected):
        return eventually(lambda: served(server.http, copy(600, offset=48)) == expected)

    default = served(server.http, copy(600, offset=48))
    with Database(server.db) as db:
        import_results(db, [made_up_result(copy(600), {"cores": 3}, device="sim")])
        becomes(("simulated", 3))
        name, value = next(iter(embedded_model().parameters.items()))
        save_model(db, copy(600)["soc"], {name: value * 2})  # the estimate is now outdated
        becomes(default)
        import_results(db, [made_up_result(copy(600), {"cores": 5})])
        becomes(("measured", 5))
    [result] = server.http.get("/results", params={"soc": copy(600)["soc"], "source": "measured"}).json()[
        "items"
    ]
    assert run_cli("revoke", result["id"], "--db", server.db).returncode == 0
    becomes(default)


def test_more_results_than_are_held_are_fetched_on_demand(sqlite_url, monkeypatch):
    monkeypatch.setattr(catalog, "LOADED_KEYS", 2)
    cores = [2, 3, 4, 5, 6]

    async def block_dims(service):
        await service.catalog.refresh()
        return [(await service.tiler.tile(*parse_request(copy(600 + n))))[0]["block_dim"] for n in cores * 2]

    with Database(sqlite_url) as db:
        import_results(db, [made_up_result(copy(600 + n), {"cores": n}) for n in cores])
        assert anyio.run(block_dims, Service(db)) == cores * 2


def test_a_result_for_an_older_kernel_leaves_its_workload_wanted(sqlite_url):
    async def wanted_rows(service):
        await service.catalog.refresh()
        for rows in (600, 700):
            await service.tiler.tile(*parse_request(copy(rows)))
        return [wanted.workload["dst"]["size"][0] for wanted in await service.wanted.unswept(None)]

    with Database(sqlite_url) as db:
        import_results(db, [made_up_result(copy(600)), made_up_result(copy(700), kernel_version="older")])
        assert anyio.run(wanted_rows, Service(db)) == [700]


def test_tilings_go_on_while_the_database_is_down(postgres, postgres_url, tmp_path):
    with Database(postgres_url) as db, Server(tmp_path, "--no-worker", db=postgres_url) as server:
        import_results(db, [made_up_result(copy(600), {"cores": 3}), made_up_result(copy(700), {"cores": 4})])
        eventually(lambda: served(server.http, copy(600)) == ("measured", 3))
        postgres.stop()
        health = server.http.get("/health")
        assert (health.status_code, health.json()["database"]) == (503, "down")
        assert served(server.http, copy(700)) == ("measured", 4), "though never asked for before"
        assert served(server.http, copy(800))[0] == "default"
        assert served(server.http, {**copy(800), "use": "predicted"})[0] != "measured"
        refusals = [
            server.http.get(path) for path in ("/results", "/sweeps", "/devices", "/export", "/wanted")
        ]
        refusals.append(server.http.post("/sweeps", json={"soc": copy(1)["soc"], "workloads": [copy(1)]}))
        assert {refusal.status_code for refusal in refusals} == {503}
        assert figures(server.http)["tilewright_database_up",] == 0
        postgres.start()
        assert server.http.get("/health").json()["status"] == "ok"
        import_results(db, [made_up_result(copy(800), {"cores": 6})])
        eventually(lambda: served(server.http, copy(800)) == ("measured", 6))
    assert "database out of reach" in server.log
    assert PASSWORD not in server.log + "".join(refusal.text for refusal in refusals)


def children_of(pid):
    return [
        int(child)
        for task in Path(f"/proc/{pid}/task").iterdir()
        for child in (task / "children").read_text().split()
    ]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_processes_share_their_counts_are_replaced_and_end_with_the_service(tmp_path):
    with Server(tmp_path, "--workers", 2, "--log-level", "debug") as server:

        def logged(message):
            lines = map(json.loads, server.log.split("\n")[:-1])
            return [line for line in lines if line["message"] == message]

        def both_have_served():
            with httpx.Client(base_url=server.url, trust_env=False, timeout=120) as new_connection:
                served(new_connection, copy(600))
            return len({line["process"] for line in tilings()}) == 2

        def tilings():
            return [line for line in logged("request") if line["route"] == "/tiling/view_copy"]

        eventually(both_have_served)
        counts = figures(server.http)
        assert counts["tilewright_tilings_total", "view_copy", "default"] == len(tilings())
        assert counts["tilewright_request_seconds_count", "/tiling/view_copy", "200"] == len(tilings())
        assert (counts["tilewright_tuned_share",], counts["tilewright_trials", "ok"]) == (0, 0)
        eventually(lambda: server.http.get("/wanted").json()["items"][0]["calls"] == len(tilings()))

        [worker] = eventually(lambda: logged("worker ready"))
        os.kill(worker["process"], signal.SIGKILL)
        eventually(lambda: len(logged("worker ready")) == 2)

        children = children_of(server.process.pid)
        assert len(children) >= 3
        server.process.kill()
        eventually(lambda: not any(map(is_running, children)))


def test_the_tuned_share_follows_the_counts(server):
    workload = copy(900, soc="Ascend950PR_958b")
    with Database(server.db) as db:
        import_results(db, [made_up_result(workload, {"cores": 3})])
    eventually(lambda: served(server.http, workload)[0] == "measured")
    counts = figures(server.http)
    by_source = [(name[2], value) for name, value in counts.items() if name[0] == "tilewright_tilings_total"]
    tuned = sum(value for source, value in by_source if source in ("simulated", "measured"))
    assert counts["tilewright_tuned_share",] == pytest.approx(tuned / sum(value for _, value in by_source))
    assert tuned > 0


def test_ctrl_c_ends_open_streams_and_the_service_cleanly(tmp_path):
    with Server(tmp_path, "--no-worker") as server:
        sweep = server.http.post("/sweeps", json={"soc": copy(1)["soc"], "workloads": [copy(9)]}).json()
        with server.http.stream("GET", f"/sweeps/{sweep['id']}/events") as stream:
            server.process.send_signal(signal.SIGINT)
            assert b'"queued"' in stream.read()
        assert server.process.wait(60) == 0
    assert "ERROR" not in server.log


def test_a_port_in_use_is_a_clear_error(server):
    ended = run_cli("serve", "--port", server.http.base_url.port, "--db", server.db)
    assert ended.returncode == 1
    assert ended.stderr.startswith("error: cannot listen on 127.0.0.1")
