import json
import re
import socket

import pytest

from support.server import Server, eventually
from tilewright.db.results import MAX_PAGE
from tilewright.db.sweeps import MAX_QUEUED, MAX_TRIALS, MAX_WORKLOADS
from tilewright.formats.json_text import MAX_NESTING
from tilewright.service.json_text import MAX_VALUES
from tilewright.service.middleware.body import MAX_BODY_BYTES, MAX_LIST_BODY_BYTES
from tilewright.tiling.values import MAX_INTEGER, MAX_RANK

SOC = "Ascend910B2"
CLAMP = {"soc": SOC, "op": "clamp", "dtype": "float16", "shape": [8], "min": 0}
MANY_FAULTS = dict.fromkeys(map(str, range(20_000)), 0)
JSON = {"Content-Type": "application/json"}


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize(
    ("path", "fields", "limit"),
    [
        ("/tiling/clamp", CLAMP, MAX_BODY_BYTES),
        ("/tilings", {"soc": SOC, "workloads": []}, MAX_LIST_BODY_BYTES),
    ],
)
def test_a_body_may_fill_its_limit_and_no_more(server, path, fields, limit, chunked):
    def post(size):
        body = json.dumps(fields).encode().ljust(size)
        return server.http.post(path, content=iter([body[:9], body[9:]]) if chunked else body, headers=JSON)

    assert post(limit).status_code == 200
    refused = post(limit + 1)
    assert refused.status_code == 413
    assert str(limit) in refused.json()["detail"]


@pytest.mark.parametrize(
    "rest",
    [
        b"Content-Length: 99999999999\r\n\r\n",
        b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%b\r\n" % (MAX_BODY_BYTES + 1, b" " * (MAX_BODY_BYTES + 1)),
    ],
    ids=["declared", "chunked"],
)
def test_too_large_a_body_is_refused_before_it_ends(server, rest):
    with socket.create_connection(("127.0.0.1", server.http.base_url.port), timeout=60) as connection:
        connection.sendall(b"POST /tiling/clamp HTTP/1.1\r\nHost: localhost\r\n" + rest)
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_deep_nesting_is_refused(server):
    def post(depth):
        body = b'{"soc": "%b", "workloads": %b1%b}' % (SOC.encode(), b"[" * (depth - 1), b"]" * (depth - 1))
        return server.http.post("/tilings", content=body, headers=JSON)

    assert "error" in post(MAX_NESTING).json()["items"][0]
    for depth in (MAX_NESTING + 1, 100_000):
        assert f"deeper than the limit of {MAX_NESTING}" in post(depth).json()["detail"]


@pytest.mark.parametrize(
    ("path", "body", "words"),
    [
        ("/tiling/clamp", {**CLAMP, "shape": [1] * (MAX_RANK + 1)}, f"at most {MAX_RANK}"),
        ("/tiling/clamp", {**CLAMP, "shape": [MAX_INTEGER + 1]}, str(MAX_INTEGER)),
        ("/tiling/clamp", {**CLAMP, "shape": [MAX_INTEGER] * MAX_RANK}, "the limit is"),
        ("/tilings", {"soc": SOC, "workloads": [{}] * (MAX_WORKLOADS + 1)}, f"at most {MAX_WORKLOADS}"),
        ("/sweeps", {"soc": SOC, "workloads": [{}] * (MAX_WORKLOADS + 1)}, f"at most {MAX_WORKLOADS}"),
        ("/tilings", {"soc": SOC, "workloads": [0] * MAX_VALUES}, "too many values"),
        ("/sweeps", {"soc": SOC, "workloads": [CLAMP, MANY_FAULTS]}, "workloads.1 is too large"),
        ("/tilings", MANY_FAULTS, "apart from its workloads, is too large"),
        ("/sweeps", {"soc": SOC, "workloads": []}, "at least 1"),
        ("/sweeps", {"soc": SOC, "workloads": [CLAMP], "trials": MAX_TRIALS + 1}, str(MAX_TRIALS)),
        ("/sweeps", {"soc": SOC, "workloads": [CLAMP], "trials": True}, "trials is True"),
        *(
            (f"{path}?limit={MAX_PAGE + 1}", None, str(MAX_PAGE))
            for path in ("/results", "/sweeps", "/wanted")
        ),
        ("/results?name=%00", None, "NUL"),
        ("/results?op=clamp&limit=1&op=textract", None, "'op' appears 2 times"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_value_past_its_limit_is_refused(server, path, body, words):
    response = server.http.request("POST" if body else "GET", path, json=body)
    assert response.status_code == 422
    assert words in response.json()["detail"]
    assert len(response.content) < 1000


@pytest.mark.parametrize(
    ("piece", "words"),
    [
        (b"{}\n", f"up to {MAX_WORKLOADS} workloads"),
        (b"{}" + b" " * 9 + b"\n", f"line {MAX_WORKLOADS + 1}: the file holds too many workloads"),
        (b"\n", "holds no workloads"),
        (b"1\n", "line 1: a record must be"),
        (b",\n", "the profile has more than"),
    ],
    ids=["values", "workloads", "blank", "numbers", "commas"],
)
def test_a_file_that_is_all_filler_is_refused_at_its_first_fault(server, piece, words):
    file = piece * (MAX_LIST_BODY_BYTES // len(piece))
    assert words in server.http.post("/sweeps/file", params={"soc": SOC}, content=file).json()["detail"]


def test_a_batch_stops_when_its_client_has_left(tmp_path):
    workloads = [{**CLAMP, "shape": [4096 + size]} for size in range(MAX_WORKLOADS)]
    body = json.dumps({"soc": SOC, "use": "predicted", "workloads": workloads}).encode()
    head = b"POST /tilings HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"

    def served():
        metrics = server.http.get("/metrics").text
        return sum(map(float, re.findall(r"^tilewright_tilings_total.* (.*)", metrics, re.MULTILINE)))

    with Server(tmp_path, "--no-worker") as server:
        with socket.create_connection(("127.0.0.1", server.http.base_url.port), timeout=60) as connection:
            connection.sendall(head + b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
            eventually(served)
        eventually(lambda: 'status="499"' in server.http.get("/metrics").text or served() == MAX_WORKLOADS)
        assert served() < MAX_WORKLOADS


def test_the_largest_batch_and_sweep_are_taken_until_the_queue_is_full(tmp_path):
    body = {"soc": SOC, "workloads": [{**CLAMP, "shape": [1 + size]} for size in range(MAX_WORKLOADS)]}
    with Server(tmp_path, "--no-worker") as server:
        items = server.http.post("/tilings", json=body).json()["items"]
        assert [item["tiling_data"]["columns"] for item in items] == list(range(1, MAX_WORKLOADS + 1))
        assert server.http.post("/sweeps", json=body).json()["total"] == MAX_WORKLOADS
        statuses = [
            server.http.post("/sweeps", json={"soc": SOC, "workloads": [CLAMP]}).status_code
            for _ in range(MAX_QUEUED)
        ]
        assert statuses == [202] * (MAX_QUEUED - 1) + [429]
        assert (
            f"tilewright_queue_depth {MAX_WORKLOADS + MAX_QUEUED - 1}.0" in server.http.get("/metrics").text
        )
