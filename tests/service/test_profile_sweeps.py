"""The example's synthetic profile, through the command line, the API and the dashboard."""

import json
import shutil

import pytest

from support.browser import button, card, visit
from support.server import Server, run_cli
from support.vectors import ROOT

PROFILE = ROOT / "examples/projects/synthetic_kernel_details.csv"
PROJECT = PROFILE.with_name("residual_rms_norm")
SOC = "Ascend910B2"
RANKED = ["MatMulV2", "ResidualRmsNorm", "SwiGlu", "RotaryPositionEmbedding"]
CLAMP = {"op": "clamp", "dtype": "half", "shape": [4096], "min": 0, "profiled_us": 12.5, "profiled_blocks": 7}
needs_compiler = pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")


def decode_steps():
    """Their shapes are small."""
    return "".join(line for line in PROFILE.read_text().splitlines(True) if not line.startswith("0,"))


def test_with_no_project_loaded_the_ranking_still_comes(server):
    ended = run_cli("tune", "-", "--soc", SOC, stdin=PROFILE.read_text())
    assert (ended.returncode, ended.stderr) == (1, "error: nothing in the profile can be tuned\n")
    assert [line.split()[0] for line in ended.stdout.splitlines() if line.endswith("% ")] == RANKED
    listed = json.loads(run_cli("tune", PROFILE, "--soc", SOC, "--json").stdout)
    sweep = server.http.post("/sweeps/file", params={"soc": SOC}, content=PROFILE.read_bytes()).json()
    assert (sweep["status"], sweep["total"], sweep["profile"]) == ("failed", 0, listed["profile"])
    assert server.http.get(f"/sweeps/{sweep['id']}").json() == sweep


def test_a_built_in_op_in_a_profile_is_pointed_to_the_capture(server):
    file = PROFILE.read_text().replace("SwiGlu", "ViewCopy")
    notes = server.http.post("/sweeps/file", params={"soc": SOC}, content=file).json()["profile"]["notes"]
    assert notes[-1].startswith("ViewCopy is the built-in view_copy")


def test_profiled_figures_stand_beside_ours_and_are_checked(sqlite_url):
    file = "\n".join(map(json.dumps, [CLAMP, {**CLAMP, "profiled_blocks": 1 << 40}]))
    shown = run_cli("tune", "-", "--soc", SOC, "--db", sqlite_url, stdin=file).stdout
    for words in ("Profiled", "12.50 (7)", "profiled with other block counts", "line 2: profiled_blocks is"):
        assert words in shown


def test_the_dashboard_takes_a_profile_and_labels_its_figures(browser, server):
    expect = pytest.importorskip("playwright.sync_api").expect
    marked = PROFILE.read_bytes().replace(b"MatMulV2", b"<b>MatMulV2")
    with visit(browser, server, "sweeps") as page:
        page.get_by_label("SoC").select_option(SOC)
        with page.expect_file_chooser() as chooser:
            button(page, "Choose a file").click()
        chooser.value.set_files({"name": "kernel_details.csv", "mimeType": "text/csv", "buffer": marked})
        button(page, "Start sweep").click()
        others = card(page, "Other kernels in the profile")
        expect(others.locator("tbody tr")).to_contain_text(["<b>MatMulV2", *RANKED[1:]])
        expect(others).to_contain_text("load one with --ops")

        page.goto(f"/#/sweeps/{server.sweep(SOC, [CLAMP])['id']}")
        results = card(page, "Results")
        expect(results.locator("thead")).to_contain_text("Profiled")
        expect(results.locator("tbody tr")).to_contain_text("12.5 µs7 blocks1 tuned1 default")
        results.locator("tbody a").click()
        expect(page.locator(".stat", has_text="Profiled")).to_contain_text(["time12.5 µs", "blocks7"])


@needs_compiler
def test_a_loaded_projects_rows_are_tuned_with_their_counts(tmp_path):
    with Server(tmp_path, "--ops", PROJECT) as server:
        options = {"soc": SOC, "trials": 2}
        sweep = server.http.post("/sweeps/file", params=options, content=decode_steps()).json()
        assert (server.wait(sweep["id"])["status"], sweep["errors"]) == ("done", 0)
        results = server.http.get("/results", params={"sweep": sweep["id"]}).json()["items"]
    blocks = [(it["name"], it["count"], it["profiled_blocks"], it["default_blocks"]) for it in results]
    assert blocks == [
        ("bfloat16 [8,8,128] [8,8,128] [128]", 6, 32, 32),
        ("bfloat16 [8,4096] [8,4096] [4096]", 6, 8, 8),
    ]
    assert all(it["profiled_us"] != it["default_us"] for it in results)
    assert "ResidualRmsNorm" not in [it["op_type"] for it in sweep["profile"]["other_kernels"]]
    assert "default epsilon = 1e-06" in sweep["profile"]["notes"][0]


@needs_compiler
def test_a_profiles_workloads_can_be_edited_and_the_report_names_the_winners_knobs(sqlite_url):
    options = ["--soc", SOC, "--ops", PROJECT]
    printed = run_cli("tune", "-", *options, "--print-workloads", stdin=decode_steps()).stdout
    heads = json.loads(printed.splitlines()[0]) | {"attrs": {"epsilon": 1e-5}}
    shown = run_cli("tune", "-", *options, "--db", sqlite_url, stdin=json.dumps(heads)).stdout
    assert f"{heads['profiled_us']:.2f} (32)" in shown
    assert f"{heads['name']}  residual_rms_norm  cores=" in shown
    assert "residual_rms_norm has no reference" in shown
    assert "other block counts" not in shown
