"""All that needs the real torch_npu. Only a child process can import it, and starting one takes seconds."""

import json
import os
import re
import sys
from pathlib import Path

import pytest

from support.launches import A2
from support.server import Server, environment
from support.standin.pytorch import run_python
from support.vectors import ROOT


def test_the_checks_in_on_npu(torch_npu_host, tmp_path):
    for package in ("expecttest", "transformers"):
        pytest.importorskip(package)
    torch_npu_host(A2, cann_version="9.1.0", noise=0)
    files = sorted(Path(__file__).with_name("on_npu").glob("*.py"))
    options = (
        "-q",
        "--disable-warnings",
        "--noconftest",
        "-p",
        "no:cacheprovider",
        "--basetemp",
        tmp_path / "checks",
    )
    with Server(tmp_path, env={"PYTHONPATH": ""}) as server:
        variables = {"SERVICE_URL": server.url, "SERVICE_DB": server.db, "no_proxy": "127.0.0.1"}
        variables["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        printed = run_python("-P", "-m", "pytest", *options, *files, env=environment(variables))
    assert re.search(r"^\d+ passed", printed, re.MULTILINE) and "skipped" not in printed


# The Python blocks share their names, and the commands run between them.
FOLLOW = """
import json, subprocess, sys
names = {}
for language, code in json.load(sys.stdin):
    if language == "py":
        exec(code, names)
    else:
        subprocess.run(["bash", "-euc", code.replace("$ ", "")], check=True, stdout=sys.stderr)

from support.standin.tensors import observed
stock = observed(names["step"](names["new"], 64))
names["cache"].zero_()
with names["winners"]:
    assert observed(names["step"](names["new"], 64)) == stock
assert names["winners"].hits and names["cache"][:, 64].cpu().equal(names["new"][:, 0].cpu())
"""


def test_the_tutorial_leads_from_a_model_to_winners_in_it(torch_npu_host, tmp_path):
    torch_npu_host(A2, operator_us=100)
    page = (ROOT / "docs/pytorch.md").read_text("utf-8")
    *steps, (_, shown) = re.findall(r"^```(py|console|text)\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    variables = {"PATH": path, "TILEWRIGHT_DB": f"sqlite:///{tmp_path}/tilewright.db"}
    printed = run_python("-c", FOLLOW, input=json.dumps(steps), cwd=tmp_path, env=environment(variables))
    assert printed == shown
