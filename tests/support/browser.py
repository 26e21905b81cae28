"""The dashboard in a real Chromium."""

import shutil
from contextlib import contextmanager

import pytest

# Without these, Chromium calls its makers' hosts in the background.
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PATIENCE_MS = 60_000  # only ends a hang: it is no measure of speed


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session: while Playwright runs, no other test could start an event loop."""
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or pytest.skip("needs chromium on PATH")
    playwright.expect.set_options(timeout=PATIENCE_MS)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=FLAGS)


@contextmanager
def visit(browser, server, path="", charts=True, **options):
    """Fails if the page asks another origin for anything, throws, or breaks its security policy."""
    faults = []
    with browser.new_context(base_url=server.url, **options) as context:
        context.set_default_timeout(PATIENCE_MS)
        if not charts:  # their library takes most of a page's time
            context.route("**/plotly.min.js", lambda route: route.abort())
        page = context.new_page()
        page.requested = []
        context.on("request", lambda request: page.requested.append(request.url))
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda message: faults.append(message.text))
        page.goto(f"/#/{path}")
        yield page
    assert [url for url in page.requested if not url.startswith(f"{server.url}/")] == []
    assert [fault for fault in faults if not fault.startswith("Failed to load resource")] == []


def card(page, title):
    return page.get_by_role("region", name=title, exact=True)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def exported(page):
    """The text of the file that the open dialog saves."""
    with page.expect_download() as download:
        button(page, "Download").click()
    return download.value.path().read_bytes().decode()


def traces(page, title):
    """What Plotly has drawn in a card."""
    plot = card(page, title).locator(".js-plotly-plot:has(.main-svg .trace)")
    return plot.evaluate("plot => plot.data")
