import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

# The first fit of a kind may have to compile its solver.
PATIENCE = 120_000
SCREENS = {
    "desktop": {"viewport": {"width": 1366, "height": 768}},
    "tablet": {"viewport": {"width": 820, "height": 1100}, "has_touch": True},
    "phone": {"viewport": {"width": 360, "height": 700}, "has_touch": True},
}


@pytest.fixture(scope="session")
def browser():
    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if program is None:
        pytest.fail("Install chromium, or put the path of a Chromium or Chrome in CHROMIUM.")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """Open a page. The test fails if a script does, or if the page asks for anything elsewhere."""
    contexts, faults = [], []

    def visit(address, screen="desktop"):
        context = browser.new_context(**SCREENS[screen])
        contexts.append(context)
        context.set_default_timeout(PATIENCE)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Failed to load" in line.text or faults.append(line.text))
        page.on("request", lambda sent: sent.url.startswith(address) or faults.append(sent.url))
        page.goto(address)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def overflow():
    """Measure how far a page can be scrolled sideways."""
    return lambda page: page.evaluate("() => document.documentElement.scrollWidth - innerWidth")
