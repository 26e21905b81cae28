"""From what to tune next to measured results, on a stand-in NPU that comes late."""

import json

import pytest

from support.browser import button, card, visit
from support.exports import made_up_result, with_stock
from support.server import Server
from support.stored import SOC, strided_copy
from support.workers import Worker
from tilewright.db.database import Database
from tilewright.db.transfer import import_results

expect = pytest.importorskip("playwright.sync_api").expect


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("devices")) as running:
        yield running


def request(server, workload):
    server.http.post(f"/tiling/{workload['op']}", json=workload | {"soc": SOC}).raise_for_status()


def test_the_simulator_gives_the_saving_that_the_list_promised(browser, server):
    request(server, {"op": "view_copy", "name": "slight", "dtype": "int64", "dst": {"size": [4, 200]}})
    src = {"size": [24, 49, 49], "stride": [1, 1176, 24]}
    request(server, {"op": "view_copy", "name": "large", "dtype": "float32", "src": src})
    with visit(browser, server, charts=False) as page:
        savings = card(page, "What to tune next").locator("tbody td:last-child")
        expect(savings).to_have_count(2)
        large, slight = savings.all_text_contents()
        assert large != slight == "≈\u00a00\u00a0µs"
        button(page, "Tune 2 workloads").click()
        expect(card(page, "Results").locator("tbody td:last-child")).to_have_text([large, slight])


def test_a_sweep_for_the_npu_is_queued_once_and_starts_when_a_worker_arrives(
    browser, server, standin, tmp_path
):
    host = standin(SOC)
    host.inject(None, "wrong")
    request(server, strided_copy(40))
    with visit(browser, server, charts=False) as page:
        for _ in range(2):
            page.goto("/#/")
            page.get_by_label("Device", exact=True).select_option("npu")
            button(page, "Tune 1 workload").click()
            expect(card(page, "Progress")).to_contain_text(f"Queued0 of 1no worker serves {SOC}")
        [sweep] = server.http.get("/sweeps", params={"status": "queued"}).json()["items"]
        page.go_back()
        expect(card(page, "What to tune next")).to_contain_text("view_copy float16 dst [40, 96]")
        page.get_by_role("link", name="Queued: NPU").click()

        with Worker(tmp_path, server.db, "--device", "npu:0", env=host.env):
            expect(card(page, "Progress")).to_have_text("Done1 of 1")
        expect(page.get_by_label("Measured totals")).to_be_visible()
        card(page, "Results").locator("tbody a").click()
        [row] = server.http.get("/results", params={"sweep": sweep["id"]}).json()["items"]
        dropped = card(page, "Dropped candidates").locator(".folding tr")
        trials = server.http.get(f"/results/{row['id']}").json()["trial_list"]
        [reason] = [trial["reason"] for trial in trials if trial["status"] == "wrong"]
        expect(dropped.filter(has_text="Wrong output")).to_contain_text(reason)
        expect(card(page, "Dropped candidates")).to_contain_text("larger than the noise")
        expect(page.locator("main")).not_to_contain_text("≈")


def test_the_stock_call_is_asked_for_and_shown_beside_default_and_tuned(browser, server):
    knobs, copy = {"cores": 2}, strided_copy(640, soc=SOC, kernel="tilewright", name="won", count=3)
    with Database(server.db) as db:
        import_results(db, [with_stock(made_up_result(copy, knobs), 6, knobs)])
    with visit(browser, server, charts=False) as page:
        expect(page.get_by_label("Totals against stock")).to_contain_text("Saved over stock6.00 µs33.3%")
        page.goto("/#/results?name=won")
        expect(page.locator("tbody .figure").first).to_be_visible()
        figures = page.locator("tbody .figure").all_text_contents()
        assert [float(text[:4]) for text in figures] == [6, 10, 4, 2.5, 18, 6, 1.5]
        page.set_viewport_size({"width": 360, "height": 740})
        expect(button(page, "Over stock")).to_be_visible()
        assert page.locator(".table").evaluate("table => table.scrollWidth <= table.clientWidth")
        page.get_by_role("link", name="won").click()
        expect(page.get_by_label("Against stock")).to_contain_text("torch_npu 2.10.0Beats stockYes")

        page.get_by_role("link", name="Sweeps").click()
        stock = page.get_by_label("stock call")
        expect(stock).to_be_disabled()
        page.get_by_label("SoC").select_option("Ascend910B2")
        page.get_by_label("Device", exact=True).select_option("npu")
        stock.check()
        page.get_by_role("textbox", name="Workloads").fill(json.dumps(strided_copy(5)))
        button(page, "Start sweep").click()
        button(page, "Cancel sweep").click()
        button(page.get_by_role("dialog"), "Cancel sweep").click()
        expect(card(page, "Progress")).to_contain_text("Cancelled")
    assert server.http.get("/sweeps").json()["items"][0]["stock"]
