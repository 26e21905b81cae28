"""What the commands tell an op's author when the outcome is not the one that they hoped for."""

import json
import shutil

import pytest
from typer.testing import CliRunner

from support.exports import made_up_result
from support.op_files import _own_registry  # noqa: F401 - a fixture
from support.server import run_cli
from support.vectors import ROOT
from tilewright.formats.records import to_line
from tilewright.ops import load
from tilewright.service.cli.commands import app

SOC = "Ascend910B2"
REQUEST = '{"n": 65536}'
needs_compiler = pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")


@pytest.fixture
def op_file(tmp_path):
    """Of two tilings, of which the second does not fit the UB."""
    shutil.copy(ROOT / "tests/data/ops/scale.cpp", tmp_path)
    text = (ROOT / "tests/data/ops/scale.py").read_text().replace("cores=8", "cores=1")
    text = (
        text.replace("range(1, soc.cores + 1)", "[1]").replace("2048, 8192", "65536").replace("1, 2]", "2]")
    )
    (path := tmp_path / "scale.py").write_text(text)
    return path


@pytest.fixture
def db(op_file, sqlite_url):
    """Holds a made-up, estimated winner."""
    load(op_file)
    line = to_line(made_up_result({"op": "scale", "soc": SOC, "n": 65536}, {"tile": 65536}, device="sim"))
    assert run_cli("import", "-", "--db", sqlite_url, "--ops", op_file, stdin=line).returncode == 0
    return "--db", sqlite_url


def test_without_a_compiler_a_kernel_is_tiled_but_not_checked(op_file, sqlite_url, tmp_path):
    options, bare = ("--ops", op_file, "--soc", SOC), {"PATH": str(tmp_path), "CXX": ""}
    assert run_cli("tile", "scale", REQUEST, *options, "--db", sqlite_url, env=bare).returncode == 0
    checked = run_cli("check", "scale", REQUEST, "--all", *options, env=bare)
    assert (checked.returncode, checked.stdout.count("NOT CHECKED")) == (1, 2)
    assert checked.stdout.endswith("0 of 2 candidates pass, and 2 could not be checked.\n")
    workload = '{"op": "scale", "n": 65536}'
    tuned = run_cli("tune", "-", *options, "--db", sqlite_url, stdin=workload, env=bare)
    assert tuned.stdout.startswith("Not tuned, scale on")
    assert "install g++" in tuned.stdout


@needs_compiler
def test_a_call_that_the_runner_lacks_is_no_failure_but_an_overflow_is(op_file):
    check = ("check", "scale", '{"n": 65536, "knobs": {"tile": 65536}}', "--ops", op_file, "--soc", SOC)
    assert ": FAILED\n" in run_cli(*check).stdout
    source = op_file.with_suffix(".cpp")
    source.write_text(source.read_text() + "\n__aicore__ inline void Later() { AscendC::NextYear(); }\n")
    assert ": NOT CHECKED\n" in run_cli(*check).stdout


@needs_compiler
def test_the_report_names_a_workload_by_its_fields_and_shows_a_failed_tiling(op_file, sqlite_url):
    options = ("--ops", op_file, "--soc", SOC, "--db", sqlite_url)
    report = run_cli("tune", "-", *options, stdin='{"op": "scale", "n": 65536}').stdout
    assert ["n=65536", "scale", "custom"] in [line.split()[:3] for line in report.splitlines()]
    [line] = (line for line in report.splitlines() if "failed their check" in line)
    assert line.startswith("1 of the tilings of scale (n=65536)")
    assert "tile=65536" in line
    assert "overflow" in line


def test_tile_says_when_an_edit_has_cost_the_winner(op_file, db):
    tile = ("tile", "scale", REQUEST, "--ops", op_file, "--soc", SOC, *db)
    assert run_cli(*tile).stderr == run_cli(*tile, "--use", "measured").stderr == ""
    op_file.write_text(op_file.read_text() + "# edited\n")
    after = run_cli(*tile)
    assert '"source": "default"' in after.stdout
    assert "scale has changed since this workload was tuned" in after.stderr


def test_a_header_with_other_winners_names_the_op_that_it_leaves_out(op_file, db):
    clamp = {"op": "clamp", "soc": SOC, "dtype": "float32", "shape": [1 << 20], "min": 0}
    assert run_cli("import", "-", *db, stdin=to_line(made_up_result(clamp, {"cores": 2}))).returncode == 0
    export = ("export", "--format", "header", "--use", "best", *db)
    assert run_cli(*export).stderr == "warning: the header leaves out scale: pass --ops\n"
    assert run_cli(*export, "--ops", op_file).stderr == ""


def test_kernels_are_built_for_the_workloads_of_a_profile(standin, tmp_path):
    standin(SOC, devices=0)
    clamp = {"op": "clamp", "dtype": "float32", "shape": [64], "min": 0}
    (file := tmp_path / "calls.jsonl").write_text(
        json.dumps(clamp | {"profiled_us": 2, "profiled_blocks": 1})
    )
    command = ["kernels", "build", str(file), "--soc", SOC, "--folder", str(tmp_path)]
    assert CliRunner().invoke(app, command, catch_exceptions=False).exit_code == 0
    assert (tmp_path / "tilewright_clamp.o").exists()
