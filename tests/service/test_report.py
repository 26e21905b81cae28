"""What `tilewright tune` prints, and how it ends."""

import json

from support.op_files import scale_in
from support.server import run_cli
from tilewright.service.cli.report import SHORT


def pad(height):
    shape = [1, 2, height, 512]
    return {
        "name": f"pad{height}",
        "op": "circular_pad",
        "dtype": "half",
        "shape": shape,
        "pad": [16, 16, 0, 0],
    }


def tune(workloads, db, *options):
    file = "\n".join(json.dumps(workload, indent=2) for workload in workloads)
    return run_cli("tune", "-", "--soc", "910B2", "--trials", 3, "--db", db, *options, stdin=file)


def test_the_report_is_short_unless_every_row_is_asked_for(sqlite_url):
    workloads = [pad(300 + step) for step in range(SHORT + 1)]
    short = tune(workloads, sqlite_url, "--kernel", "all").stdout
    gains, _, kernels = short.partition("The kernels side by side")
    speedups = [float(line.split()[-1][:-1]) for line in gains.splitlines() if line.startswith(" pad")]
    assert len(speedups) == SHORT
    assert speedups == sorted(speedups, reverse=True)
    assert f"circular_pad {SHORT + 1} " in " ".join(kernels.split())
    assert f"With the cann kernel, {SHORT + 1} of {SHORT + 1} workloads gain." in short
    assert "--all-rows" in short
    whole = tune(workloads, sqlite_url, "--kernel", "all", "--all-rows").stdout
    assert [whole.count(workload["name"]) for workload in workloads] == [3] * (SHORT + 1)


def test_ops_may_be_given_twice_and_from_a_path_with_spaces(tmp_path):
    scale, double = (
        scale_in(tmp_path / "my ops"),
        scale_in(tmp_path / "more", ("class Scale", "class Double")),
    )
    for op in ("scale", "double"):
        ended = run_cli("tile", op, '{"n": 65536}', "--soc", "910B2", "--ops", scale, "--ops", double)
        assert json.loads(ended.stdout)["op"] == op


def test_strict_fails_for_one_error_which_names_its_line_once(sqlite_url):
    workloads = [{"op": "clamp"}, {"op": "view_copy", "dtype": "half", "dst": {"size": [64]}}]
    assert tune(workloads, sqlite_url).returncode == 0
    ended = tune(workloads, sqlite_url, "--strict", "--json")
    broken, copy = map(json.loads, ended.stdout.splitlines())
    assert (ended.returncode, copy["kernel"]) == (1, "tilewright")
    assert broken["error"].startswith("line 1: dtype is required")
    assert "1 of 2 workloads could not be tuned" in ended.stderr
