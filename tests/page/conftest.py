import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.conftest import need

PATIENCE = 60_000  # milliseconds; tests wait for states, so only a failure takes this long
expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="module")  # Playwright's event loop must not outlast the tests that use it
def browser():
    need(chromium := shutil.which("chromium"), "a browser: install Debian's chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser, tmp_path):
    """Open an alignment's page, or a file, from disk. Any error or request fails the test."""
    pages, faults = [], []

    def show(alignment, **options):
        path = alignment if isinstance(alignment, os.PathLike) else tmp_path / "page.html"
        if path is not alignment:
            alignment.write_page(path)
        pages.append(page := browser.new_page(**options))
        page.set_default_timeout(PATIENCE)
        own = (path.as_uri(), "blob:", "data:")
        page.on("request", lambda asked: asked.url.startswith(own) or faults.append(asked.url))
        page.on("console", lambda said: said.type == "error" and faults.append(said.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(path.as_uri())
        page.wait_for_selector("#detail[data-drawn]")
        return page

    show.faults = faults
    yield show
    for page in pages:
        page.close()
    assert not faults
