"""Users' ops, through the routes of a real server."""

import json

import jsonschema
import pytest

from support.op_files import FOLDER, op_file
from support.server import Server

SOC = "910B2"
SCALE = {"soc": SOC, "n": 65536}
METHODS = """
def tensors(self):
    return {"y": Out([8], "float16")}

def launch(self, soc, baseM=1):
    return Launch(%s, ["y"])
"""
NO_SCHEMA = 'n: Annotated[int, __import__("pydantic").Field(examples=[object()])]'
BAD_VALIDATOR = 'n: Annotated[int, __import__("pydantic").AfterValidator(lambda n: n // (n != 2))]'
# Each op's fields, its block count, and the options of `tunable`.
ODD_OPS = {
    "Raises": ("n: int", "1 // 0", ""),
    "Undrawable": (NO_SCHEMA, "1", ""),
    "Validated": (BAD_VALIDATOR, "1", ""),
    "NumpyExample": ("n: int\nx: float", "1", ', example={"n": np.int64(3), "x": np.inf, "y": np.ones(2)}'),
    "Cased": ("tileK: int\nmodel_config: int = 1\njson: bool = False", "1", ""),
}


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ops")
    for name, (fields, blocks, options) in ODD_OPS.items():
        file = op_file(folder, fields + METHODS % blocks)
        file.write_text(
            file.read_text().replace("Mine", name).replace('entry="kernel"', f'entry="kernel"{options}')
        )
        file.rename(folder / f"{name}.py")
    with Server(folder / "server", "--no-worker", "--ops", folder, "--ops", FOLDER / "scale.py") as server:
        yield server


def test_a_loaded_op_is_served_alone_in_batches_and_in_sweeps(own):
    alone = own.http.post("/tiling/scale", json={**SCALE, "knobs": {"cores": 4, "depth": 1}}).json()
    assert (alone["kernel"], alone["block_dim"], alone["constants"]) == ("custom", 4, {"BUFFER_NUM": "1"})
    workloads = [{"op": "scale", "n": 65536.0, "knobs": alone["knobs"]}, {"op": "scale", "n": 7}]
    good, bad = own.http.post("/tilings", json={"soc": SOC, "workloads": workloads}).json()["items"]
    assert (good, bad) == (alone, {"error": "n must be a multiple of cores times tile"})
    sweep = own.http.post("/sweeps", json={"soc": SOC, "workloads": [{"op": "scale", "n": 65536}]}).json()
    assert (sweep["status"], sweep["total"], sweep["errors"]) == ("queued", 1, 0)


def test_the_docs_show_its_fields_and_an_example_that_works(own):
    document = own.http.get("/openapi.json").json()
    content = document["paths"]["/tiling/scale"]["post"]["requestBody"]["content"]["application/json"]
    example = content["examples"]["example"]["value"]
    schema = {**content["schema"], "components": document["components"]}
    jsonschema.validate(example, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({**example, "n": "many"}, schema)
    assert own.http.post("/tiling/scale", json=example).status_code == 200
    assert {"/tiling/raises", "/tiling/undrawable", "/tiling/numpy_example"} <= document["paths"].keys()
    examples = {op["name"]: op["example"] for op in own.http.get("/ops").json()["items"]}
    assert examples["numpy_example"].items() >= {"n": 3, "x": "Infinity"}.items()


def test_a_kernel_with_no_core_program_has_no_timeline(own):
    drawing = own.http.post("/tiling/scale/timeline", json=SCALE).json()
    assert drawing["tiling"] == own.http.post("/tiling/scale", json=SCALE).json()
    assert (drawing["cores"], drawing["loaded_bytes"], drawing["timeline"]) == (48, None, None)


@pytest.mark.parametrize(
    ("op", "words"),
    [
        ("raises", "Raises.py, line 11: ZeroDivisionError"),
        ("undrawable", "Undrawable.py, line 4"),
        ("validated", "Validated.py, line 6"),
    ],
)
def test_a_mistake_in_an_op_file_is_never_a_server_error(own, op, words):
    workload = {"op": op, "soc": SOC, "n": 2}
    for path in (f"/tiling/{op}", f"/tiling/{op}/timeline"):
        response = own.http.post(path, json=workload)
        assert response.status_code == 422
        assert words in response.json()["detail"]
    listed = {"soc": SOC, "workloads": [workload]}
    assert words in own.http.post("/tilings", json=listed).json()["items"][0]["error"]
    sweep = own.http.post("/sweeps", json=listed).json()
    assert words in own.http.get("/results", params={"sweep": sweep["id"]}).json()["items"][0]["error"]


def test_names_keep_their_case_and_a_file_may_have_another(own):
    body = {"soc": SOC, "tileK": 2, "knobs": {"baseM": 1}}
    assert own.http.post("/tiling/cased", json=body).json()["knobs"] == {"baseM": 1}
    refusal = own.http.post("/tiling/cased", json={**body, "knobs": {"basem": 1}}).json()["detail"]
    assert refusal.endswith("are baseM")
    file = "\n".join(json.dumps({"OP": "cased", key: 2}) for key in ("tileK", "TILEK", "tilek"))
    sweep = own.http.post("/sweeps/file", params={"soc": SOC}, content=file).json()
    assert (sweep["total"], sweep["errors"]) == (3, 0)
