"""Workloads that share a result: their pages, their revocation and their exports."""

import csv
import json
import re

import pytest

from support.browser import button, card, exported, visit
from support.stored import SOC, strided_copy, swept
from tilewright.db.database import Database

expect = pytest.importorskip("playwright.sync_api").expect


def twins(server, rows, **options):
    """One shape at two offsets, of which only the first has a name."""
    with Database(server.db) as db:
        pair = [strided_copy(rows, name="rare"), strided_copy(rows, offset=4096, count=1000)]
        return swept(db, pair, **options)


def test_a_csv_has_a_row_for_each_workload_that_the_filters_leave(browser, server):
    def table():
        button(page, "Export").click()
        page.get_by_label("Format").select_option("csv")
        rows = csv.DictReader(exported(page).lstrip("\ufeff").splitlines())
        return [(it["count"], it["saved_us"], json.loads(it["request"])["dst"]["offset"]) for it in rows]

    first, _ = twins(server, 801)
    with visit(browser, server, f"results?sweep={first.sweep}", charts=False) as page:
        assert table() == [("1", "5.0", 0), ("1000", "5000.0", 4096)]
        page.get_by_label("Name").fill("RARE")
        expect(page.locator("tbody tr")).to_have_count(1)
        assert table() == [("1", "5.0", 0)]


def test_a_cold_sweep_is_exported_as_a_header_of_its_winners(browser, server):
    first, _ = twins(server, 802, device="npu", cache="cold")
    with visit(browser, server, f"results?sweep={first.sweep}", charts=False) as page:
        button(page, "Export").click()
        page.get_by_label("Format").select_option("header")
        button(page, "Download").click()
        expect(page.get_by_role("alert")).to_contain_text("other cache state (cache=cold)")
        page.get_by_role("dialog").get_by_label("Cache").select_option("cold")
        header = exported(page)
    assert first.key in header
    assert header == server.http.get("/export", params={"sweep": first.sweep, "format": "header"}).text


def test_a_workload_shows_its_own_request_and_whom_it_shares_its_result_with(browser, server):
    _, second = twins(server, 803)
    with visit(browser, server, f"results/{second.id}", charts=False) as page:
        expect(page.get_by_role("heading", level=1)).to_have_text(
            "view_copy float16 dst [803, 96] stride [128, 1] offset 4096"
        )
        expect(card(page, "Request and set-up")).to_contain_text('"offset": 4096')
        expect(card(page, "Shared result").get_by_role("link")).to_have_text(["rare"])
        page.get_by_role("link", name="Draw the default").click()
        assert json.loads(page.get_by_label("Body").input_value())["dst"]["offset"] == 4096


def test_a_revocation_names_each_workload_that_it_affects_and_ends_with_its_page(browser, server):
    first, _ = twins(server, 804)
    with Database(server.db) as db:
        swept(db, [strided_copy(804, name="same winner")], cache="cold")
        swept(db, [strided_copy(804, name="another winner")], times=(10, 11, 5), device="npu")
    with visit(browser, server, f"results?sweep={first.sweep}", charts=False) as page:
        page.get_by_role("link", name="rare").click()
        button(page, "Revoke").click()
        affected = page.get_by_role("dialog").get_by_role("listitem")
        expect(affected).to_have_count(3)
        expect(affected).to_contain_text(["rare", "offset 4096", "same winner"])
        page.go_back()
        expect(page.get_by_role("dialog")).to_have_count(0)
    named = server.http.get("/results", params={"revoked_with": first.id}).json()["items"]
    server.http.post(f"/results/{first.id}/revoke").raise_for_status()
    revoked = server.http.get("/results", params={"outcome": "revoked", "limit": 1000}).json()["items"]
    assert [it["id"] for it in revoked if it["key"] == first.key] == [it["id"] for it in named]


def test_a_later_sweep_shows_a_revoked_winner_as_revoked(browser, server):
    first, _ = twins(server, 805)
    server.http.post(f"/results/{first.id}/revoke").raise_for_status()
    sweep = server.sweep(SOC, [strided_copy(805)], trials=2)
    [again] = server.http.get("/results", params={"sweep": sweep["id"]}).json()["items"]
    with visit(browser, server, f"results/{again['id']}", charts=False) as page:
        old_winner = card(page, "Dropped candidates").locator(".folding tbody tr").first
        expect(old_winner).to_have_text(re.compile("^1Revoked.*keeps it from being served"))


def test_a_trials_tile_is_the_playgrounds_and_no_buffer(browser, server):
    clamp = {"op": "clamp", "dtype": "float16", "shape": [1 << 22], "min": 0}
    sweep = server.sweep(SOC, [clamp], trials=3)
    [result] = server.http.get("/results", params={"sweep": sweep["id"]}).json()["items"]
    trials = server.http.get(f"/results/{result['id']}").json()["trial_list"]
    assert [it["tile_bytes"] for it in trials] == [2 * it["knobs"]["tile"] for it in trials]
    with visit(browser, server, f"results/{result['id']}", charts=False) as page:
        expect(card(page, "Which knobs matter")).to_contain_text("Tiles in flight on each core")
        tile = page.locator("details tbody tr:first-child td:last-child").text_content()
        page.get_by_role("link", name="Draw the default").click()
        expect(card(page, "Knobs and launch")).to_contain_text(f"Tile{tile}")
        expect(card(page, "Knobs and launch")).to_contain_text("Tiles in flight on each core")


def test_back_returns_to_the_view_before(browser, server):
    with Database(server.db) as db:
        rows = swept(
            db, [strided_copy(806, name=f"copy {number:02}", count=number) for number in range(1, 61)]
        )
    with visit(browser, server, f"results?sweep={rows[0].sweep}", charts=False) as page:
        top = page.locator("tbody a").first
        expect(top).to_have_text("copy 60")
        button(page, "Workload").click()
        expect(top).to_have_text("copy 01")
        button(page, "Next").click()
        expect(top).to_have_text("copy 51")
        for typed, first in [("copy 3", "copy 30"), ("copy 35", "copy 35")]:
            page.get_by_label("Name").fill(typed)
            expect(top).to_have_text(first)
        for earlier in ("copy 51", "copy 01", "copy 60"):
            page.go_back()
            expect(top).to_have_text(earlier)
            expect(page.get_by_label("Name")).to_have_value("")


def test_the_playground_keeps_a_pasted_request_when_its_op_is_chosen(browser, server):
    pasted = json.dumps({"soc": SOC, "dtype": "float16", "shape": [807], "min": 0, "knobs": {"cores": 1}})
    with visit(browser, server, "playground?op=view_copy", charts=False) as page:
        body, op = page.get_by_label("Body"), page.get_by_label("Op", exact=True)
        body.fill(pasted)
        op.select_option("clamp")
        expect(page.locator(".stats")).to_contain_text("Your knobs")
        expect(body).to_have_value(pasted)
        op.select_option("view_copy")
        expect(body).to_have_value(re.compile('"(src|dst)"'))
        body.fill(json.dumps(json.loads(pasted) | {"op": "clamp"}))
        expect(op).to_have_value("clamp")


def test_a_drawn_tiling_takes_the_cores_and_the_ub_of_another_soc(browser, server):
    with Database(server.db) as db:
        whole, capped = swept(
            db, [strided_copy(808, kernel="tilewright", **caps) for caps in ({}, {"cores": 5})]
        )
    assert capped.request["cores"] == 5
    with visit(browser, server, f"results/{whole.id}", charts=False) as page:
        page.get_by_role("link", name="Draw the default").click()
        page.get_by_label("SoC").select_option("Ascend910B4")
        expect(page.locator("main")).to_contain_text("of 40 cores")
        assert not json.loads(page.get_by_label("Body").input_value()).keys() & {"cores", "ub_bytes"}
