"""The wheel holds all that the package needs, and works away from the checkout."""

import json
import shutil
import subprocess
import sys
import zipfile

import pytest

from support.op_files import scale_in
from support.server import Server, run_cli
from support.vectors import ROOT

LAYERS = ("client", "db", "formats", "kernels", "ops", "service", "tiling", "tuning")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder with the wheel unpacked in it."""
    folder = tmp_path_factory.mktemp("wheel")
    for layer in LAYERS:
        shutil.copytree(ROOT / layer, folder / "source" / layer, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder / "source")
    build = "from setuptools.build_meta import build_wheel; build_wheel('..')"
    subprocess.run(
        [sys.executable, "-P", "-c", build], cwd=folder / "source", check=True, capture_output=True
    )
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "site")
    return folder / "site"


def files_under(root):
    paths = (path for layer in LAYERS for path in (root / layer).rglob("*"))
    return {path.relative_to(root) for path in paths if path.is_file() and "__pycache__" not in path.parts}


def test_it_has_every_file_and_adds_one_name(site):
    assert files_under(site / "tilewright") == files_under(ROOT)
    assert [path.name for path in site.iterdir() if path.suffix != ".dist-info"] == ["tilewright"]
    assert all((site / "tilewright" / layer / "py.typed").exists() for layer in LAYERS)


def test_it_tunes_and_serves(site, tmp_path):
    installed = {"PYTHONPATH": str(site), "TILEWRIGHT_DB": f"sqlite:///{tmp_path}/tilewright.db"}
    where = [sys.executable, "-P", "-c", "import tilewright.db as db; print(db.__file__)"]
    assert subprocess.check_output(where, env=installed, text=True).startswith(str(site))
    workload = json.dumps({"op": "clamp", "dtype": "float16", "shape": [4096], "min": 0})
    tuned = run_cli("tune", "-", "--soc", "Ascend910B2", "--json", env=installed, stdin=workload)
    assert json.loads(tuned.stdout)["source"] == "simulated"
    with Server(tmp_path, "--no-worker", env=installed) as server:
        assert server.http.get("/results").json()["total"] == 1
        assert "tilewright" in server.http.get("/").text
        assert "__global__" in server.http.get("/kernels/clamp?soc=Ascend910B2").json()["source"]


def test_it_serves_an_op_file_with_no_compiler(site, tmp_path):
    installed = {
        "PYTHONPATH": str(site),
        "TILEWRIGHT_DB": f"sqlite:///{tmp_path}/tilewright.db",
        "TILEWRIGHT_OPS": str(scale_in(tmp_path / "ops")),
        "CXX": "no-such-compiler",
    }
    request = {"soc": "Ascend910B2", "n": 65536}
    with Server(tmp_path, "--no-worker", env=installed) as server:
        for body, blocks in ((request, 8), (request | {"knobs": {"cores": 4}}, 4)):
            served = server.http.post("/tiling/scale", json=body).json()
            assert served["block_dim"] == blocks
            assert json.loads(run_cli("tile", "scale", json.dumps(body), env=installed).stdout) == served
        drawn = server.http.post("/tiling/scale/timeline", json=body).json()
        assert drawn["tiling"] == served and "compiler" in drawn["note"]
