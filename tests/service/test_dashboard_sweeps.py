"""Starting, watching and cancelling sweeps in the dashboard, and getting in with a token."""

import json
import re

import pytest

from support.browser import button, card, visit
from support.server import Server
from support.stored import SOC, add, finish, hold, strided_copy
from tilewright.db.database import Database

expect = pytest.importorskip("playwright.sync_api").expect

READ, WRITE = "read-token-0123456789", "write-token-0123456789"
CLAMP = {"name": "relu6", "op": "clamp", "dtype": "float16", "shape": [4096], "min": 0, "max": 6}


def shown_sweep(page, server):
    page.wait_for_url(re.compile(r"#/sweeps/\w+"))
    return server.http.get(f"/sweeps/{page.url.rpartition('/')[2]}").json()


def test_pasted_text_starts_a_sweep_and_each_fault_names_its_line(browser, server):
    with visit(browser, server, "sweeps") as page:
        page.get_by_label("SoC").select_option("Ascend910B2")
        page.get_by_label("Cache").select_option("cold")
        page.get_by_label("Trials").fill("3")
        workloads = page.get_by_role("textbox", name="Workloads")
        refused = [CLAMP, {"op": "nothing"}, CLAMP | {"shape": [0]}]
        text = "\n".join(map(json.dumps, refused)) + '\n{broken\n{"op": "clamp",'
        workloads.fill(text)
        button(page, "Start sweep").click()
        expect(page.get_by_role("alert")).to_have_text(
            re.compile("^line 2: .*nothing.*\nline 3: .*\nline 4: not JSON.*\nline 5: not JSON")
        )
        expect(workloads).to_have_value(text)

        text = json.dumps(CLAMP) + '\n\n{"op": "clamp"}'
        workloads.fill(text)
        button(page, "Start sweep").click()
        expect(page.get_by_role("alert")).to_have_text(re.compile("^line 3: dtype is required"))
        page.get_by_label("Skip the workloads that are refused").check()
        page.get_by_label("Trials").press("Enter")
        expect(card(page, "Progress")).to_have_text("Partly done2 of 2, 1 error")
        expect(card(page, "Results").locator("tbody tr")).to_contain_text(
            ["relu6", "line 3: dtype is required"]
        )
        sweep = shown_sweep(page, server)
        assert (sweep["soc"], sweep["cache"], sweep["trials"]) == ("Ascend910B2", "cold", 3)

        page.get_by_role("link", name="Sweeps").click()
        expect(card(page, "All sweeps").locator(f"tr:has([href$='{sweep['id']}'])")).to_contain_text(
            "Sweep of 2 workloadsAscend910B2 · Simulator · cold · 3 trials"
        )
        expect(workloads).to_have_value(text)


def test_a_sweep_of_mostly_errors_is_not_shown_as_a_success(browser, server):
    sweep = server.sweep(SOC, [CLAMP, {"op": "clamp"}, {"op": "nothing"}], trials=1)
    with visit(browser, server, f"sweeps/{sweep['id']}") as page:
        expect(card(page, "Progress").locator(".badge.bad")).to_have_text("Mostly failed")
        page.get_by_role("link", name="3 of 3, 2 errors").click()
        expect(page.locator("tbody .error")).to_have_count(2)


def test_a_start_whose_answer_was_lost_gives_one_sweep_when_it_is_retried(browser, server):
    def lose_the_answer(route):
        route.fetch()
        route.abort()

    before = server.http.get("/sweeps").json()["total"]
    with visit(browser, server, "sweeps") as page:
        page.route("**/sweeps/file?*", lose_the_answer, times=1)
        page.get_by_label("SoC").select_option(SOC)
        page.get_by_role("textbox", name="Workloads").fill(json.dumps(CLAMP))
        button(page, "Start sweep").click()
        expect(page.get_by_role("alert")).to_contain_text("does not answer")
        assert server.http.get("/sweeps").json()["total"] == before + 1
        button(page, "Start sweep").click()
        expect(card(page, "Progress")).to_have_text("Done1 of 1")
    assert server.http.get("/sweeps").json()["total"] == before + 1


def test_unfinished_sweeps_in_many_tabs_leave_connections_for_cancelling(browser, server):
    with Database(server.db) as db, visit(browser, server, "nowhere") as page:
        sweep, _ = add(db, [strided_copy(704)])
        tabs = [page, *(page.context.new_page() for _ in range(6))]
        for tab in tabs:
            tab.goto(f"/#/sweeps/{sweep.id}")
            expect(card(tab, "Progress")).to_have_text("Queued0 of 1")
        button(page, "Cancel sweep").click()
        button(page.get_by_role("dialog"), "Cancel sweep").click()
        for tab in tabs:
            expect(card(tab, "Progress")).to_have_text("Cancelled0 of 1")


def test_a_dropped_or_chosen_file_is_read_as_it_was_saved(browser, server):
    saved = "\ufeff" + json.dumps([CLAMP | {"name": "größe"}], indent=1).replace("\n", "\r\n")
    with visit(browser, server, "sweeps") as page:
        page.get_by_label("SoC").select_option(SOC)
        with page.expect_file_chooser() as chooser:
            button(page, "Choose a file").click()
        chooser.value.set_files(
            {"name": "wide.json", "mimeType": "text/plain", "buffer": saved.encode("utf-16-le")}
        )
        button(page, "Start sweep").click()
        expect(page.get_by_role("alert")).to_contain_text("save the file as UTF-8")
        button(page, "Remove file").click()
        expect(page.get_by_role("textbox", name="Workloads")).to_be_editable()

        dragged = page.evaluate_handle(
            "text => { const d = new DataTransfer(); d.items.add(new File([text], '<b>.json')); return d }",
            saved,
        )
        page.dispatch_event("main", "drop", {"dataTransfer": dragged})
        expect(card(page, "New sweep")).to_contain_text("<b>.json")
        button(page, "Start sweep").click()
        expect(card(page, "Results").get_by_role("link", name="größe")).to_be_visible()
        expect(page.get_by_role("heading", level=1)).to_have_text("<b>.json")
        assert shown_sweep(page, server)["errors"] == 0


def test_a_sweep_is_watched_live_and_cancelled(browser, server):
    with Database(server.db) as db, visit(browser, server, "sweeps") as page:
        sweep, studies = add(db, [strided_copy(rows, name=f"{rows} rows") for rows in (701, 702, 703)])
        page.locator(f"[href$='{sweep.id}']").click()
        expect(card(page, "Progress")).to_have_text("Queued0 of 3")
        for done, study in enumerate(studies[:2], 1):
            finish(hold(db, study))
            expect(card(page, "Progress")).to_have_text(f"Running{done} of 3")
            expect(card(page, "Results").locator("tbody tr")).to_have_count(done)

        button(page, "Cancel sweep").click()
        button(page.get_by_role("dialog"), "Cancel sweep").click()
        expect(card(page, "Progress")).to_have_text("Cancelled2 of 3")
        expect(button(page, "Cancel sweep")).to_be_hidden()
        expect(card(page, "Results").locator("tbody tr")).to_have_count(2)
        assert shown_sweep(page, server)["status"] == "cancelled"


def test_a_first_visit_asks_for_tokens_and_finds_empty_pages(browser, tmp_path):
    def enter(token, reason):
        expect(page.get_by_role("dialog")).to_contain_text(reason)
        page.keyboard.type(token)
        page.keyboard.press("Enter")

    tokens = {"TILEWRIGHT_READ_TOKEN": READ, "TILEWRIGHT_WRITE_TOKEN": WRITE}
    with Server(tmp_path, "--no-worker", env=tokens) as server, visit(browser, server) as page:
        enter("not-the-token", "needs its read token")
        enter(READ, "did not accept")
        empty = ["Nothing is tuned yet", "No sweep is running", "No worker is running", "Nothing is waiting"]
        expect(page.locator(".empty strong")).to_have_text(empty)
        page.get_by_role("link", name="Results").click()
        page.reload()
        expect(page.locator(".empty strong")).to_have_text("No results yet")
        expect(page.locator(".empty")).to_contain_text("capture() writes one from a PyTorch model")
        page.goto("/#/results/1")
        expect(page.get_by_role("alert")).to_contain_text("no result has the id")
        page.goto("/#/playground")
        expect(card(page, "From a shell")).to_contain_text("$TILEWRIGHT_READ_TOKEN")
        assert READ not in page.content()

        page.get_by_role("link", name="Sweeps").click()
        expect(page.locator(".empty strong")).to_have_text("No sweeps yet")
        page.get_by_label("SoC").select_option(SOC)
        page.get_by_role("textbox", name="Workloads").fill(json.dumps(CLAMP))
        button(page, "Start sweep").click()
        enter("mistyped", "may only read")
        expect(page.get_by_role("dialog")).to_contain_text("did not accept")
        button(page.get_by_role("dialog"), "Cancel").click()
        expect(card(page, "New sweep").get_by_role("alert")).to_contain_text("needs the write token")
        button(page, "Start sweep").click()
        enter(WRITE, "may only read")  # so the tab still has the read token
        expect(card(page, "Progress")).to_contain_text("no worker serves the simulator")
        page.get_by_role("link", name="Overview").click()
        expect(card(page, "Running sweeps")).to_contain_text("Queued")
        assert not [url for url in page.requested if READ in url or WRITE in url]

        # Whoever declines is not asked again by each poll, but can ask to be.
        button(page, "Forget token").click()
        button(page.get_by_role("dialog"), "Cancel").click()
        expect(card(page, "Devices").get_by_role("alert")).to_contain_text("token")
        button(card(page, "Devices"), "Try again").click()
        enter(READ, "needs its read token")
        expect(card(page, "Running sweeps")).to_contain_text("Queued")

        page.context.set_offline(True)
        expect(card(page, "Devices").get_by_role("alert")).to_contain_text("The service does not answer")
        page.context.set_offline(False)
        expect(card(page, "Devices")).to_contain_text("No worker is running")
