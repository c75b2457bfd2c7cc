import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    found = filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"]))
    if not (path := next(found, None)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(browser):
    """Opens a page, whose timers a test can run on. It must raise nothing and stay on its host."""
    pages, faults = [], []

    def open_page(client, path="/", phone=False, **options):
        options |= PHONE if phone else {}
        pages.append(page := browser.new_page(**options))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda sent: sent.url.startswith(client.url) or faults.append(sent.url))
        page.clock.install()
        page.goto(f"{client.url}{path}#token={client.token}")
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []
