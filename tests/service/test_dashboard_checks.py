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


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("checks"), "--no-worker", "--ops", OP_FILE) as running:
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
        "warnings": (Finding(text="<b>reads</b> past x", file="scale.cpp", line=7),),
    }
    with Database(server.db) as db:
        import_bars(db, [bar := made_up_bar(SCALE)])
        import_results(db, [made_up_result(SCALE, {"cores": 4}).model_copy(update=found)])
    server.http.get("/wanted")  # which has the service look at the database
    with visit(browser, server, "results") as page:
        expect(page.locator("tbody")).to_contain_text("Default failed")
        page.get_by_role("link", name="Result 1").click()
        expect(card(page, "Warnings")).to_contain_text("<b>reads</b> past xscale.cpp:7")
        expect(card(page, "Request and set-up")).to_contain_text("taken for right")
        expect(card(page, "Default against tuned")).to_contain_text(f"bar {bar.id}")
        expect(card(page, "Default against tuned")).to_contain_text("cores\N{EN DASH}4")
        expect(card(page, "Barred tilings")).to_contain_text("Crasheda made-up fault")
        button(card(page, "Barred tilings"), "Lift").click()
        button(page.get_by_role("dialog"), "Lift").click()
        expect(card(page, "Barred tilings")).to_have_count(0)
    assert server.http.get("/bars").json()["total"] == 0
