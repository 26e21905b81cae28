"""The client against a real service, some of it through a proxy that loses replies."""

import random
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from support.databases import free_port
from support.exports import made_up_result
from support.header import call_for, elsewhere, printed_for, run_calls
from support.server import Server, eventually, run_cli
from support.vectors import ROOT
from tilewright.client import Client, Offline, Refused, ServiceError, remote, view_copy
from tilewright.formats.files import read_workloads
from tilewright.formats.records import to_line

SOC = "Ascend950PR_9599"
READ, WRITE = "a-token-for-reading", "a-token-for-writing"


def cache_write(position, tokens=16):
    return view_copy(
        np.empty((8, 512, 128), "f2")[:, position : position + tokens], np.empty((8, tokens, 128), "f2")
    )


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    tokens = {"TILEWRIGHT_READ_TOKEN": READ, "TILEWRIGHT_WRITE_TOKEN": WRITE}
    with Server(tmp_path_factory.mktemp("service"), env=tokens) as server:
        yield server


@pytest.fixture
def client(service):
    with Client(service.url, soc=SOC, token=WRITE) as client:
        yield client


@pytest.fixture
def proxy(service):
    """Passes each request on, then does the next of its `faults` to the reply."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {name: value for name, value in self.headers.items() if name != "Host"}
            reply = service.http.request(self.command, self.path, content=body, headers=headers)
            server.calls += 1
            fault = server.faults.pop(0) if server.faults else None
            if fault == "hang":
                self.rfile.read()  # until the client gives up
            elif fault != "drop":
                self.send_response(fault or reply.status_code)
                self.end_headers()
                self.wfile.write(b"<html>" if fault else reply.content)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.faults, server.calls, server.url = [], 0, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_sweep_gives_the_same_winners_over_http_offline_and_in_a_header(client, tmp_path, monkeypatch):
    monkeypatch.setattr(remote, "_BATCH", 4)
    swept = [record.fields for record in read_workloads(ROOT / "examples/model_workloads.jsonl")][::8]
    heads = np.empty((4, 64, 8, 128), "f2").transpose(0, 2, 3, 1)
    swept.append(view_copy(np.empty((4, 8, 128, 2048), "f2")[..., 100:164], heads))  # this one gains
    swept.append({"op": "view_copy", "name": "broken"})
    seen = []
    results = client.sweep(swept, device="sim", progress=seen.append)
    assert [result["name"] for result in results] == [workload.get("name") for workload in swept]
    assert results[-1]["error"] == "dtype is required"
    assert (seen[-1].status, seen[-1].done, seen[-1].total) == ("done", len(swept), len(swept))

    draw = random.Random(0)
    asked = [*swept[:-1], *(elsewhere(workload, draw) for workload in swept[:-1]), cache_write(0, tokens=5)]
    exported = client.export()
    eventually(lambda: all(answer["default_us"] for answer in client.batch(asked[:-1])))
    offline = Offline(exported, soc=SOC)
    for options in ({}, {"use": "measured"}, {"use": "default"}, {"cache": "cold"}, {"cores": 8}):
        for ours, served in zip(offline.batch(asked, **options), client.batch(asked, **options), strict=True):
            assert ours["verified"] in (served["verified"], None)  # only the service checks other offsets
            assert ours | {"verified": None} == served | {"verified": None}
    ours, served = (source.tile(cache_write(3), knobs={"cores": 2}) for source in (offline, client))
    assert (ours, served["verified"]) == (served | {"verified": None}, "program")
    assert str(offline.batch(swept[-1:])[0]) == str(client.batch(swept[-1:])[0]) == "dtype is required"

    answers = [client.tile(workload) for workload in asked]
    assert {answer["source"] for answer in answers} == {"simulated", "default"}
    calls = [call_for({**workload, "soc": SOC}) for workload in asked]
    header = client.export("header", use="best").decode()
    for (
        answer
    ) in answers:  # C++ has no other way to our kernels' defaults, so the header holds the swept ones
        if answer["kernel"] == "tilewright" and answer["default_us"]:
            answer["source"] = "simulated"
    assert run_calls(tmp_path, header, calls) == list(map(printed_for, answers))
    with pytest.warns(UserWarning, match="other cache state"):
        client.export("header", use="best", cache="cold")


def test_the_commands_carry_a_result_from_one_installation_to_another(service, client, tmp_path):
    workload = {**cache_write(0, tokens=9), "soc": "Ascend950PR_9589"}
    line, file = to_line(made_up_result(workload, {"cores": 2})), tmp_path / "results.jsonl"
    other = f"sqlite:///{tmp_path}/other.db"
    first = run_cli("import", "-", "--db", other, stdin="{\n" + line)
    assert (first.returncode, first.stdout) == (1, "1 added, 0 already stored, 0 revoked here, 1 refused\n")
    assert first.stderr.startswith("error: line 1: not JSON")
    assert run_cli("export", "--db", other, "-o", file).returncode == 0
    assert "did you mean" in run_cli("export", "--db", other, "-o", file, "--soc", "910").stderr
    assert file.read_text() == line
    empty = run_cli("export", "--db", other, "--format", "header", "--soc", SOC)
    assert "holds no results: no result matches" in empty.stderr
    assert run_cli("import", file, "--db", service.db).returncode == 0
    eventually(lambda: client.tile(workload)["source"] == "measured")
    assert client.tile(workload)["block_dim"] == 2


def test_a_sweep_whose_replies_are_lost_is_submitted_once(service, client, proxy):
    def sweeps():
        page = service.http.get("/sweeps", headers={"Authorization": f"Bearer {READ}"}).json()
        return {sweep["id"] for sweep in page["items"]}

    before, proxy.faults = sweeps(), ["drop", 502]
    with Client(proxy.url, soc=SOC, token=WRITE) as unlucky:
        sweep = unlucky.submit([cache_write(0)], device="npu")
    assert (proxy.calls, sweeps() - before) == (3, {sweep.id})
    with pytest.raises(TimeoutError, match=r"(?i)no worker"):
        client.wait(sweep.id, timeout=0)
    assert client.cancel(sweep.id).status == "cancelled"


@pytest.mark.parametrize(
    ("faults", "calls", "cause"),
    [([503, 429], 2, "429 Too Many Requests"), ([500], 1, "500 Internal"), (["hang"] * 2, 2, "ReadTimeout")],
)
def test_retries_end_with_the_cause(proxy, faults, calls, cause):
    proxy.faults = list(faults)
    timeout = 0.3 if "hang" in faults else 30
    client = Client(proxy.url, soc=SOC, token=READ, retries=1, timeout=timeout)
    with client, pytest.raises(ServiceError, match=cause):
        client.tile(cache_write(0))
    eventually(lambda: proxy.calls == calls)


def test_a_sweep_of_nothing_but_bad_workloads_gives_their_causes(client):
    [result] = client.sweep([{"op": "clamp"}], device="sim")
    assert "dtype is required" in result["error"]


def test_errors_tell_a_bad_request_from_a_missing_service_or_token(service, client):
    for workload, cause in [
        ({"op": "clamp"}, "dtype is required"),
        ({"op": "nope"}, "unknown"),
        ({"op": "../x"}, "op is"),
    ]:
        with pytest.raises(Refused, match=cause):
            client.tile(workload)
    with Client(service.url, soc=SOC, token=f"{READ}\n") as reader, pytest.raises(ServiceError, match="403"):
        reader.submit([cache_write(0)], device="sim")
    with pytest.raises(Refused, match=r"^token must be printable ASCII, without spaces$"):
        Client(token="one\ntwo")
    lost = Client(f"http://user:secret@127.0.0.1:{free_port()}", retries=0)
    with lost, pytest.raises(ServiceError, match="ConnectError") as error:
        lost.tile(cache_write(0))
    assert "secret" not in str(error.value)


def test_the_cache_is_bounded_and_short_lived(proxy, monkeypatch):
    now = 0.0
    monkeypatch.setattr(remote, "monotonic", lambda: now)
    monkeypatch.setattr(remote, "CACHED_ANSWERS", 2)
    with Client(proxy.url, soc=SOC, token=READ) as client:
        client.tile(cache_write(0))["core_tasks"].clear()
        assert (bool(client.tile(cache_write(0))["core_tasks"]), proxy.calls) == (True, 1)
        now = 1.0
        for position, calls in [(0, 2), (1, 3), (0, 3), (2, 4), (1, 5)]:
            client.tile(cache_write(position))
            assert proxy.calls == calls
