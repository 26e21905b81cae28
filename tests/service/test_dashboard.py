"""What the dashboard shows of stored results, and the playground."""

import csv
import json
import re
import shutil
import subprocess

import pytest
import sqlalchemy as sa

from support.browser import button, card, exported, traces, visit
from support.server import Server, run_cli
from support.stored import SOC, strided_copy, swept
from support.vectors import OP_NAMES
from tilewright.db import tables
from tilewright.db.database import Database
from tilewright.db.transfer import import_results, servable_results

expect = pytest.importorskip("playwright.sync_api").expect

HTML = '<img src=x onerror="throw 1"><a href="#/sweeps">bold</a> &amp;'
SWIN = {"op": "view_copy", "dtype": "float32", "src": {"size": [24, 49, 49], "stride": [1, 1176, 24]}}
ROWS = 120


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("dashboard")) as running:
        running.tuned = running.sweep(SOC, [SWIN | {"name": HTML, "count": 1000}, {"op": HTML[:30]}])["id"]
        with Database(running.db) as db:
            copies = [strided_copy(100, name=f"copy {number:03}", count=number + 1) for number in range(ROWS)]
            running.many = swept(db, copies, times=(10, 5))[0].sweep
        yield running


def results(server, **query):
    return server.http.get("/results", params=query).raise_for_status().json()["items"]


def names(page):
    return page.locator("tbody tr td:first-child a")


def test_the_overview_adds_up_what_the_api_returns(browser, server):
    with visit(browser, server) as page:
        summaries = server.http.get("/overview").json()["speedups"]
        estimates = [summary for summary in summaries if summary["source"] == "simulated"]
        saved_ms = sum(summary["saved_us"] for summary in estimates) / 1000
        expect(page.get_by_label("Estimated totals")).to_contain_text(f"≈ {saved_ms:.3g} ms")
        bars = [bar for bar in traces(page, "Speed-up by op and SoC") if bar["marker"]["pattern"]["shape"]]
        assert sorted(1 + bar["x"][0] for bar in bars) == pytest.approx(
            sorted(s["speedup"] for s in estimates)
        )
        expect(card(page, "Devices")).to_contain_text("Simulator")

        card(page, "Time saved").get_by_role("row").filter(has_text="Estimated").get_by_role(
            "link"
        ).first.click()
        expect(page.get_by_label("Times")).to_have_value("simulated")


def test_a_requested_workload_is_tuned_with_one_click(browser, server):
    request = {"soc": "Ascend910B2", "dtype": "float16", "shape": [3000], "min": 0, "name": HTML, "count": 7}
    server.http.post("/tiling/clamp", json=request).raise_for_status()
    with visit(browser, server) as page:
        expect(card(page, "What to tune next").get_by_role("link")).to_have_text(HTML)
        button(page, "Tune 1 workload").click()
        expect(card(page, "Progress")).to_have_text("Done1 of 1")
        expect(page.get_by_role("heading", level=1)).to_have_text("What to tune next")
        expect(names(page)).to_have_text([HTML])
    assert server.http.get("/wanted").json()["total"] == 0


def test_results_are_filtered_sorted_and_paged_by_a_url_that_can_be_shared(browser, server):
    with visit(browser, server, f"results?sweep={server.many}") as page:
        expect(names(page)).to_have_text([f"copy {ROWS - 1 - place:03}" for place in range(50)])
        button(page, "Workload").press("Enter")
        expect(names(page).first).to_have_text("copy 000")
        expect(button(page, "Workload")).to_be_focused()
        button(page, "Last").click()
        expect(page.get_by_label("Paging")).to_contain_text(f"101\N{EN DASH}{ROWS} of {ROWS}")
        expect(button(page, "Next")).to_be_disabled()

        page.get_by_label("Name").fill("COPY 01")
        page.get_by_label("Outcome").select_option("gain")
        matching = [f"copy {number:03}" for number in range(10, 20)]
        expect(names(page)).to_have_text(matching)
        page.reload()
        expect(names(page)).to_have_text(matching)
        expect(page.get_by_label("Outcome")).to_have_value("gain")

        page.get_by_label("Op", exact=True).select_option("clamp")
        page.get_by_role("link", name="Clear the filters").click()
        expect(names(page)).to_have_count(50)
        assert not [url for url in page.requested if "plotly" in url]
        assert all("limit=50" in url for url in page.requested if f"{server.url}/results" in url)


def test_a_workload_named_with_html_shows_its_name_and_every_trial(browser, server):
    tuned, refused = results(server, sweep=server.tuned)
    detail = server.http.get(f"/results/{tuned['id']}").json()
    with visit(browser, server, f"results?sweep={server.tuned}") as page:
        expect(page.locator("tbody tr").last).to_contain_text(refused["error"])
        page.get_by_role("link", name=HTML).click()
        expect(page.get_by_role("heading", level=1)).to_have_text(HTML)
        expect(page).to_have_title(f"{HTML} · tilewright")
        expect(page.locator(".stats")).to_contain_text(f"≈ {tuned['speedup']:.2f}")

        for title, field in [
            ("Convergence", "number"),
            ("Time over blockDim", "block_dim"),
            ("Time over tile size", "tile_bytes"),
        ]:
            points = [trace for trace in traces(page, title) if trace["mode"] == "markers"]
            drawn = sorted(point for trace in points for point in zip(trace["x"], trace["y"], strict=True))
            assert drawn == sorted((trial[field], trial["time_us"]) for trial in detail["trial_list"])
            assert [trace["y"] for trace in points[1:]] == [[tuned["default_us"]], [tuned["best_us"]]]
            assert all(trace["marker"]["symbol"].endswith("-open") for trace in points)
        curve = traces(page, "Convergence")[0]["y"]
        assert curve == sorted(curve, reverse=True) and curve[0] == tuned["default_us"] > curve[-1]
        assert page.locator("main img").count() == 0
        page.get_by_text(f"All {tuned['trials']} trials").click()
        expect(page.locator("details tbody tr")).to_have_count(len(detail["trial_list"]))

        page.get_by_role("link", name="Draw the tuned").click()
        expect(page.locator(".stats")).to_contain_text(re.compile(f"Your knobs.*{tuned['best_us']:.2f}"))
        page.goto(f"/#/results/{refused['id']}")
        expect(page.get_by_role("alert")).to_have_text(refused["error"])


def test_measurements_look_different_and_dropped_candidates_say_why(browser, server, standin):
    host = standin(SOC)
    host.inject(None, "wrong", "crash")
    tune = ("tune", "-", "--soc", SOC, "--device", "npu:0", "--trials", 5, "--json", "--db", server.db)
    done = run_cli(*tune, stdin=json.dumps(strided_copy(40, name="on the NPU")))
    detail = server.http.get(f"/results/{json.loads(done.stdout)['id']}").json()
    failed = [trial for trial in detail["trial_list"] if trial["status"] in ("wrong", "crashed")]
    assert len(failed) == 2

    with visit(browser, server, f"results/{detail['id']}") as page:
        dropped = card(page, "Dropped candidates").get_by_role("row")
        for trial, outcome in zip(failed, ("Wrong output", "Crashed"), strict=True):
            expect(dropped.filter(has_text=outcome)).to_contain_text(trial["reason"])
        curve, *points = traces(page, "Convergence")
        assert curve["line"]["dash"] == "solid"
        assert not any(trace["marker"]["symbol"].endswith("-open") for trace in points)
        expect(page.locator("main")).to_contain_text("Measured time")
        expect(page.locator("main")).not_to_contain_text(re.compile("≈|Estimated"))

        page.goto("/#/")
        expect(page.get_by_label("Measured totals").locator(".value").first).to_have_text("1")
        expect(page.get_by_label("Measured totals")).not_to_contain_text("≈")
        measured, *estimated = traces(page, "Speed-up by op and SoC")
        assert not measured["marker"]["pattern"]["shape"]
        assert all(bar["marker"]["pattern"]["shape"] and "≈" in bar["text"][0] for bar in estimated)


def test_a_default_that_stays_says_which_faster_candidates_were_doubted(browser, server):
    sweep = server.sweep(SOC, [{"op": "view_copy", "dtype": "int64", "dst": {"size": [4, 200]}}])
    [result] = results(server, sweep=sweep["id"])
    trials = server.http.get(f"/results/{result['id']}").json()["trial_list"]
    faster = [str(trial["number"]) for trial in trials if trial["time_us"] < result["default_us"]]
    assert faster and result["speedup"] == 1
    with visit(browser, server, f"results/{result['id']}") as page:
        expect(card(page, "Default against tuned")).to_contain_text("The default stays")
        expect(card(page, "Dropped candidates")).to_contain_text("beyond doubt if it is at least 20%")
        doubted = card(page, "Dropped candidates").locator("tr", has_text="not beyond doubt")
        expect(doubted.locator("td:first-child")).to_have_text(faster)


def test_a_result_says_when_its_trials_were_pruned_or_never_came(browser, server, tmp_path):
    with Database(f"sqlite:///{tmp_path}/other.db") as other, Database(server.db) as db:
        swept(other, [strided_copy(102, name="from elsewhere")])
        import_results(db, servable_results(other))
        [pruned] = swept(db, [strided_copy(103)], times=(10, 5, 7, 8))
        with db.write() as connection:  # as pruning would, but sparing the other tests' trials
            study = sa.select(tables.results.c.study).where(tables.results.c.id == pruned.id)
            connection.execute(
                tables.trials.delete().where(tables.trials.c.study.in_(study), tables.trials.c.number > 1)
            )
    [imported] = results(server, name="from elsewhere")
    with visit(browser, server, f"results/{imported['id']}") as page:
        expect(card(page, "Trials")).to_contain_text("No trials are stored")
        expect(card(page, "Default against tuned").locator("mark").first).to_be_visible()
        page.goto(f"/#/results/{pruned.id}")
        expect(page.get_by_role("status")).to_contain_text("Pruning has removed 2 trials")


def test_a_result_is_revoked_only_once_that_is_confirmed(browser, server):
    with Database(server.db) as db:
        [result] = swept(db, [strided_copy(101)])
    with visit(browser, server, f"results/{result.id}") as page:
        button(page, "Revoke").click()
        expect(page.get_by_role("dialog")).to_be_visible()  # it first asks which workloads share the result
        page.keyboard.press("Escape")
        expect(page.get_by_role("dialog")).to_be_hidden()
        assert not server.http.get(f"/results/{result.id}").json()["revoked"]
        button(page, "Revoke").click()
        button(page.get_by_role("dialog"), "Revoke").click()
        expect(page.get_by_role("status")).to_contain_text("This result is revoked")
        expect(button(page, "Revoke")).to_have_count(0)
    assert server.http.get(f"/results/{result.id}").json()["revoked"]


def test_a_sweep_is_exported_and_a_header_holds_estimates_only_if_asked(browser, server):
    def ask_for(page, format):
        button(page, "Export").click()
        page.get_by_label("Format").select_option(format)
        return page

    def served(**query):
        return server.http.get("/export", params={"sweep": server.tuned, **query}).text

    with visit(browser, server, f"sweeps/{server.tuned}") as page:
        [row] = csv.DictReader(exported(ask_for(page, "csv")).lstrip("\ufeff").splitlines())
        assert row["name"] == HTML
        assert exported(ask_for(page, "jsonl")) == served()
        button(ask_for(page, "header"), "Download").click()
        expect(page.get_by_role("alert")).to_contain_text("estimates, which were not asked for")
        page.get_by_label("Include estimated results").check()
        assert exported(page) == served(format="header", use="best") != served(format="header")


def test_the_playground_draws_each_op_as_the_api_answers(browser, server):
    examples = {op["name"]: op["example"] for op in server.http.get("/ops").json()["items"]}
    with visit(browser, server, "playground") as page:
        for op in reversed(OP_NAMES):  # so that each choice is a change
            drawing = server.http.post(f"/tiling/{op}/timeline", json=examples[op]).json()
            tiling = drawing["tiling"]
            page.get_by_label("Op", exact=True).select_option(op)
            expect(card(page, "Tiling struct").locator("pre")).to_have_text(tiling["tiling_hex"])
            expect(card(page, "Tiling struct").locator("dt")).to_have_text(list(tiling["tiling_data"]))
            buffers = [name for name, size in tiling["ub"].items() if size]
            expect(card(page, "UB map").get_by_role("listitem")).to_contain_text(buffers)
            assert (
                len(traces(page, "Each core\N{RIGHT SINGLE QUOTATION MARK}s share")[0]["y"])
                == tiling["block_dim"]
            )
            starts = [start for bars in traces(page, "Timeline")[1::2] for start in bars["base"]]
            assert sorted(starts) == sorted(span["start_us"] for span in drawing["timeline"]["spans"])
            expect(card(page, "Timeline")).to_contain_text("Estimated time")
    assert server.http.get("/wanted").json()["total"] == 0


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_a_request_is_edited_shared_and_copied_as_a_command(browser, server, tmp_path):
    bound, name = 2**63 - 1, "it's $(touch made) `touch made` \\ \" !"
    request = {"soc": SOC, "dtype": "uint64", "shape": [50000], "max": bound, "name": name, "use": "default"}
    with visit(
        browser, server, "playground?op=clamp", permissions=["clipboard-read", "clipboard-write"]
    ) as page:
        body = page.get_by_label("Body")
        body.fill(json.dumps(request | {"shape": [-1]}))
        expect(page.get_by_role("alert")).to_contain_text("shape")
        body.fill(json.dumps(request))
        expect(card(page, "Tiling struct")).to_contain_text(str(bound))
        expect(page.get_by_role("alert")).to_have_count(0)

        button(page, "Edit these knobs").click()
        edited = json.loads(body.input_value())
        assert edited.pop("knobs") and edited == request
        body.fill(json.dumps(request | {"knobs": {"cores": 3}}, indent=2))
        expect(page.locator(".stats")).to_contain_text(re.compile("Your knobs.*blockDim3"))
        page.reload()
        button(page, "Copy").click()
        expect(button(page, "Copied")).to_be_visible()
        command = page.evaluate("navigator.clipboard.readText()")

        page.get_by_label("SoC").select_option("Ascend910B2")
        expect(page.get_by_role("alert")).to_contain_text("uint64")

    done = subprocess.run(
        ["sh", "-c", f"{command} --noproxy '*'"], cwd=tmp_path, capture_output=True, check=True
    )
    answer = json.loads(done.stdout)
    assert (answer["block_dim"], answer["tiling_data"]["max_bits"]) == (3, bound)
    assert not list(tmp_path.iterdir())


def test_no_page_is_wider_than_a_phone_and_charts_follow_the_colour_scheme(browser, server):
    tuned, _ = results(server, sweep=server.tuned)
    paths = ["sweeps", f"sweeps/{server.tuned}", "results", f"results/{tuned['id']}", "playground", ""]
    with visit(browser, server, "nowhere", viewport={"width": 360, "height": 740}) as page:
        expect(page.get_by_role("heading", level=1)).to_have_text("No such page")
        for path in paths:
            title = page.title()
            page.goto(f"/#/{path}")
            expect(page).not_to_have_title(title)
            expect(page.locator(".loading, tw-chart:empty")).to_have_count(0)
            assert page.evaluate("document.documentElement.scrollWidth") == 360, path
            assert page.locator(".table").evaluate_all(
                "all => all.every(t => t.scrollWidth <= t.clientWidth)"
            ), path
            if path.startswith("results/"):
                page.get_by_text(f"All {tuned['trials']} trials").click()
                expect(page.locator("details tbody code").first).to_be_visible()
                assert page.locator("details .table").evaluate("t => t.scrollWidth <= t.clientWidth")
        label = card(page, "Speed-up by op and SoC").locator(".xtick text").first
        light = label.evaluate("text => getComputedStyle(text).fill")
        page.emulate_media(color_scheme="dark")
        expect(label).not_to_have_css("fill", light)


def test_files_are_kept_by_the_browser_and_the_policy_allows_nothing_inline(server):
    policy = server.http.get("/").headers["content-security-policy"]
    assert "default-src 'self'" in policy and "unsafe" not in policy
    for path in ("/static/plotly.min.js", "/static/dashboard/main.js"):
        first = server.http.get(path).raise_for_status()
        assert first.headers["cache-control"] == "no-cache"
        assert server.http.get(path, headers={"If-None-Match": first.headers["etag"]}).status_code == 304
    packed, plain = (
        server.http.get("/static/plotly.min.js", headers={"Accept-Encoding": name})
        for name in ("gzip", "identity")
    )
    assert packed.content == plain.content
    assert packed.num_bytes_downloaded < plain.num_bytes_downloaded / 2
