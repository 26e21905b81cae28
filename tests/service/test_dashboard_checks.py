"""Bars, warnings and op files on the dashboard."""

import json

import pytest

from support.browser import button, card, traces, visit
from support.exports import made_up_bar, made_up_result
from support.op_files import _own_registry  # noqa: F401 - a fixture
from support.server import Server
from support.vectors import ROOT
from tilewright.db.database import Database
from tilewright.db.transfer import import_bars, import_results
from tilewright.ops import load
from tilewright.tiling.results import Finding

expect = pytest.importorskip("playwright.sync_api").expect

OP_FILE = ROOT / "tests/data/ops/scale.py"
SCALE = {"op": "scale", "soc": "Ascend910B2", "n": 1 << 17}
# Its largest tile overflows UB.
WIDE = """
import numpy as np
from tilewright.ops import In, Launch, Out, tunable

@tunable(source={source!r}, entry="scale_custom")
class WideScale:
    n: int

    def tensors(self):
        return dict(x=In([self.n], "float16"), y=Out([self.n], "float16"))

    def knobs(self, soc):
        return dict(cores=[1, 2, 4, 8, 16], tile=[4096, 8192, 32768], mode=["<b>one</b>", "two"])

    def launch(self, soc, cores=1, tile=4096, mode="two"):
        arguments = ["x", "y", np.uint32(self.n), np.uint32(tile)]
        return Launch(cores, arguments, constants=dict(BUFFER_NUM=2 if mode == "two" or tile > 8192 else 1))
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checks")
    (wide := folder / "wide.py").write_text(WIDE.format(source=str(OP_FILE.with_suffix(".cpp"))))
    with Server(folder, "--ops", OP_FILE, "--ops", wide) as running:
        yield running


def test_the_playground_shows_an_op_files_default_and_any_knobs(browser, server):
    with visit(browser, server, "playground?op=scale") as page:
        expect(card(page, "Constants")).to_contain_text("BUFFER_NUM2")
        expect(card(page, "Arguments").locator("tbody tr")).to_have_count(4)
        assert len(traces(page, "Each core\N{RIGHT SINGLE QUOTATION MARK}s share")[0]["y"]) == 8
        assert traces(page, "Timeline")
        expect(card(page, "UB map")).to_have_count(0)
        page.get_by_label("Body").fill(json.dumps(SCALE | {"knobs": {"cores": 4, "depth": 1}}))
        expect(card(page, "Constants")).to_contain_text("BUFFER_NUM1")
        expect(page.locator("dl.stats")).to_contain_text("Your knobsnot checkedblockDim4")


def test_a_workload_shows_its_warnings_and_bars_and_one_is_lifted(browser, server):
    load(OP_FILE)
    found = {
        "default_us": None,
        "default_is_reference": True,
        "warnings": (
            Finding(text="<b>reads</b> past x", file="/elsewhere/scale.cpp", line=8),
            Finding(text="not ours", file=str(OP_FILE), line=1),
        ),
    }
    with Database(server.db) as db:
        import_bars(db, [bar := made_up_bar(SCALE)])
        import_results(db, [made_up_result(SCALE, {"cores": 4}).model_copy(update=found)])
    server.http.get("/wanted")  # which has the service look at the database
    with visit(browser, server, "results") as page:
        expect(page.locator("tbody")).to_contain_text("Default failed")
        page.get_by_role("link", name=f"scale n {SCALE['n']}").click()
        expect(card(page, "Warnings")).to_contain_text(
            "<b>reads</b> past xscale.cpp:8 const uint32_t share = n / GetBlockNum();"
        )
        expect(card(page, "Warnings").locator("tr").last).to_have_text(f"not ours{OP_FILE}:1")
        expect(card(page, "Request and set-up")).to_contain_text("taken for right")
        expect(card(page, "Default against tuned")).to_contain_text(f"bar {bar.id}")
        expect(card(page, "Default against tuned")).to_contain_text("cores\N{EN DASH}4")
        expect(card(page, "Barred tilings")).to_contain_text("Crasheda made-up fault")
        button(card(page, "Barred tilings"), "Lift").click()
        button(page.get_by_role("dialog"), "Lift").click()
        expect(card(page, "Barred tilings")).to_have_count(0)
    assert server.http.get("/bars").json()["total"] == 0


def test_an_op_files_workload_shows_each_knob_and_the_line_of_each_finding(browser, server):
    sweep = server.sweep("Ascend910B2", [{"op": "wide_scale", "n": 1 << 19}])
    [row] = server.http.get("/results", params={"sweep": sweep["id"]}).json()["items"]
    result = server.http.get(f"/results/{row['id']}").json()
    assert result["knobs"][0]["name"] == "cores"
    assert sum(knob["importance"] for knob in result["knobs"]) == pytest.approx(1)
    timed = [trial for trial in result["trial_list"] if trial["time_us"]]
    with visit(browser, server, f"results/{row['id']}") as page:
        expect(card(page, "Which knobs matter").locator("tbody code").first).to_have_text("cores")
        for knob in ("cores", "tile", "mode"):
            values = sorted({trial["knobs"][knob] for trial in timed})
            points = [zip(it["x"], it["y"], strict=True) for it in traces(page, f"Time over {knob}")]
            drawn = sorted((values[x], y) for each in points for x, y in each)
            assert drawn == sorted((trial["knobs"][knob], trial["time_us"]) for trial in timed)
        expect(card(page, "Time over mode").locator(".xtick")).to_have_text(["<b>one</b>", "two"])
        expect(card(page, "Time over tile size")).to_have_count(0)
        expect(card(page, "Dropped candidates").locator("pre").first).to_have_text(
            "scale.cpp:16 pipe.InitBuffer(scaled, BUFFER_NUM, tile * sizeof(half));"
        )
