"""Op projects for tests."""

import shutil
from functools import cache

from support.vectors import ROOT
from tilewright.ops.projects import load_project_ops
from tilewright.tiling.registry import register
from tilewright.tiling.workloads import parse_workload

EXAMPLE = ROOT / "examples" / "projects" / "residual_rms_norm"
PROBE, KEYED = (ROOT / "tests" / "data" / "projects" / name for name in ("probe", "keyed"))
SOC = "Ascend910B2"

_ops_of = cache(load_project_ops)


def served(folder):
    for op in _ops_of(folder):
        register(op)


def tensor(shape, dtype="float32", **more):
    return {"shape": shape, "dtype": dtype, **more}


def probe(inputs=None, outputs=None, soc=SOC, **attrs):
    served(PROBE)
    body = {"inputs": inputs or [tensor([4])], "outputs": outputs or [tensor([8])], "attrs": attrs}
    return parse_workload({"op": "probe", **body}, soc=soc)


def keyed(op="keyed", dtype="float32", **attrs):
    served(KEYED)
    body = {"inputs": [tensor([1], dtype)], "outputs": [tensor([1], "int32")], "attrs": attrs}
    return parse_workload({"op": op, **body}, soc=SOC)


def norm_body(shape=(64, 256), dtype="float16"):
    rows = tensor(shape, dtype)
    inputs = [rows, rows, tensor(shape[-1:], dtype)]
    return {"op": "residual_rms_norm", "soc": SOC, "inputs": inputs, "outputs": [rows, rows]}


def edited(project, folder, *edits):
    """A copy. Each edit is a file, an old text and a new one."""
    shutil.copytree(project, folder, dirs_exist_ok=True)
    for name, old, new in edits:
        text = (folder / name).read_text()
        assert old in text
        (folder / name).write_text(text.replace(old, new, 1))
    return folder
