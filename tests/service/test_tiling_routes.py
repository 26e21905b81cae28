import codecs
import json

import pytest

from support.cann import launch_fields
from support.vectors import vectors
from tilewright.tiling.registry import all_ops, find_op
from tilewright.tiling.socs import SOCS
from tilewright.tiling.workloads import parse_workload

SOC = "Ascend950PR_9599"
COPY = {"soc": SOC, "dtype": "float16", "dst": {"size": [33, 70], "stride": [128, 1]}}
JSON = {"Content-Type": "application/json"}
each_op = pytest.mark.parametrize("op", all_ops(), ids=lambda op: op.name)


def test_a_batch_gives_the_vendors_answers_in_order(server):
    cases = vectors("view_copy")
    workloads = [{"op": "view_copy", **case["platform"], **case["request"]} for case in cases]
    items = server.http.post("/tilings", json={"soc": SOC, "workloads": workloads}).json()["items"]
    for case, item in zip(cases, items, strict=True):
        if "error" in case["expect"]:
            assert list(item) == ["error"], case["name"]
        else:
            assert case["expect"].items() <= item.items(), case["name"]


@each_op
def test_the_route_the_cache_and_the_batch_agree_with_the_library(server, op):
    body = {**op.example, "use": "default"}
    first, again = (server.http.post(f"/tiling/{op.name}", json=body) for _ in range(2))
    batch = {"soc": body["soc"], "workloads": [{"op": op.name, **body}]}
    assert launch_fields(parse_workload(op.example, op=op.name).plan().tiling).items() <= first.json().items()
    assert (again.content, again.headers["content-type"]) == (first.content, "application/json")
    assert server.http.post("/tilings", json=batch).json() == {"items": [first.json()]}
    assert server.http.post(f"/tiling/{op.name.upper()}", json=body).json() == first.json()


def test_the_fields_beside_a_batch_apply_to_each_workload_that_lacks_its_own(server):
    copy = {"op": "view_copy", "dtype": "int8", "src": {"size": [1 << 22]}}
    batch = {"soc": SOC, "cores": 3, "kernel": "tilewright", "workloads": [copy, 7, {**copy, "cores": 5}]}
    first, bad, last = server.http.post("/tilings", json=batch).json()["items"]
    assert (first["kernel"], first["block_dim"], last["block_dim"]) == ("tilewright", 3, 5)
    assert "must be a JSON object" in bad["error"]
    assert "did you mean" in server.http.post("/tilings", json={**batch, "soc": "910"}).json()["detail"]


def test_knobs_are_used_exactly(server):
    found = server.http.post("/tiling/view_copy", json={**COPY, "knobs": {"cores": 2}}).json()
    assert (found["source"], found["block_dim"]) == ("knobs", 2)


def test_integers_do_not_pass_through_a_float(server):
    body = {"soc": SOC, "dtype": "int64", "shape": [9], "max": (1 << 63) - 2}
    assert server.http.post("/tiling/clamp", json=body).json()["tiling_data"]["max_bits"] == body["max"]
    assert server.http.post("/tiling/clamp", json={**body, "max": (1 << 64) + 1}).status_code == 422


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"soc": "Ascend910B9"}, "did you mean"),
        ({"soc": "Ascend910B2"}, '"kernel": "tilewright"'),
        ({"cores": True}, "cores is True"),
        ({"dst": {"size": [2.5]}}, "dst.size.0 is 2.5"),
        ({"dst": {"size": [4], "strides": [1]}}, "dst.strides is not a known field"),
        ({"dst": {"size": [4, 0]}}, "nothing to launch"),
        ({"use": "fastest"}, "use is 'fastest'"),
        ({"knobs": {"cores": 999}}, "knobs.cores is 999"),
        ({"op": "clamp"}, "op is 'clamp'"),
        ({"self": 1, "fields": 2}, "is not a known field"),
    ],
)
def test_a_bad_request_names_its_cause(server, change, words):
    response = server.http.post("/tiling/view_copy", json={**COPY, **change})
    assert response.status_code == 422
    assert words in response.json()["detail"]


@pytest.mark.parametrize("path", ["/tiling/view_copy", "/tilings", "/check/view_copy", "/sweeps"])
@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"null", b"\xff\xfe", b'{"soc": "\\ud800"}', b"9" * 5000])
def test_a_body_that_is_no_json_object_is_refused(server, path, body):
    response = server.http.post(path, content=body, headers=JSON)
    assert (response.status_code, type(response.json()["detail"])) == (422, str)


@pytest.mark.parametrize(
    "path", ["/tiling/clamp", "/tilings", "/check/clamp", "/sweeps", f"/sweeps/file?soc={SOC}"]
)
@pytest.mark.parametrize(
    ("body", "words"), [(b'{"max": 1e400}', "does not fit a float"), (b'{"a": 1, "a": 1}', "appears twice")]
)
def test_a_body_and_a_file_are_read_alike(server, path, body, words):
    assert words in server.http.post(path, content=body, headers=JSON).json()["detail"]


@pytest.mark.parametrize("path", ["/tiling/view_copy", "/sweeps"])
@pytest.mark.parametrize("headers", [{}, {"Content-Type": "application/x-www-form-urlencoded"}])
def test_another_content_type_is_named_even_if_the_answer_is_cached(server, path, headers):
    server.http.post(path, content=json.dumps(COPY), headers=JSON)
    response = server.http.post(path, content=json.dumps(COPY), headers=headers)
    assert response.status_code == 422
    assert "Content-Type" in response.json()["detail"]


def test_a_body_as_an_editor_saves_it_gives_the_same_answer(server):
    saved = codecs.BOM_UTF8 + json.dumps(COPY, indent=2).replace("\n", "\r\n").encode()
    headers = {"Content-Type": "Application/JSON; charset=utf-8"}
    response = server.http.post("/tiling/view_copy", content=saved, headers=headers)
    assert response.json() == server.http.post("/tiling/view_copy", json=COPY).json()


@pytest.mark.parametrize(
    "request_line", ["POST /tiling/matmul", "POST /check/matmul", "GET /kernels/matmul?soc=x"]
)
def test_an_unknown_op_is_not_found(server, request_line):
    response = server.http.request(*request_line.split())
    assert response.status_code == 404
    assert "view_copy" in response.json()["detail"]


def test_the_check_tells_the_vendors_faulty_tilings_from_the_repaired(server):
    case = next(case for case in vectors("view_copy") if "vendor_tiling_hex" in case)
    launch = {name: case["expect"][name] for name in ("tiling_key", "block_dim", "tiling_hex")}

    def check(**change):
        body = {"soc": SOC, **case["request"], **launch, **change}
        return server.http.post("/check/view_copy", json=body).json()

    repaired, faulty = check(), check(tiling_hex=case["vendor_tiling_hex"])
    assert (repaired["ok"], repaired["problems"]) == (True, [])
    assert repaired["estimated_us"] > 0
    assert (faulty["ok"], faulty["estimated_us"]) == (False, None)
    assert faulty["problems"]
    assert "local_memory_bytes is 32" in check(local_memory_bytes=32)["problems"][0]
    assert "block_dim is 0" in check(block_dim=0)["problems"][0]
    assert "has 1 bytes" in check(tiling_hex="00")["problems"][0]
    assert "tiling_hex is 'xyz'" in check(tiling_hex="xyz")["detail"]


def test_the_check_assumes_enough_workspace_unless_it_is_told(server):
    example = find_op("circular_pad").example
    body = {**example, **launch_fields(parse_workload(example, op="circular_pad").plan().tiling)}
    assert not server.http.post("/check/circular_pad", json={**body, "workspace_bytes": 64}).json()["ok"]
    del body["workspace_bytes"]
    assert server.http.post("/check/circular_pad", json=body).json()["ok"]


@each_op
def test_the_source_is_that_of_the_kernel_in_the_answer(server, op):
    found = server.http.post(f"/tiling/{op.name}", json={**op.example, "kernel": "tilewright"}).json()
    kernel = server.http.get(f"/kernels/{op.name}", params={"soc": found["soc"].lower()}).json()
    assert (kernel["entry"], kernel["version"]) == (
        found["launch"]["entry"],
        found["launch"]["kernel_version"],
    )
    assert kernel["struct"] in kernel["source"]
    assert f"{kernel['entry']}.asc" in kernel["compile_command"]


def test_socs_and_ops_are_listed(server):
    socs, ops = (server.http.get(path).json()["items"] for path in ("/socs", "/ops"))
    assert [(soc["name"], soc["ub_bytes"]) for soc in socs] == [(soc.name, soc.ub_bytes) for soc in SOCS]
    assert [op["name"] for op in ops] == [op.name for op in all_ops()]
    assert "ub_factor" in ops[0]["kernels"][0]["knobs"]["properties"]
