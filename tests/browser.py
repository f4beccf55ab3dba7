"""A real browser for the tests of pages: the Chromium on PATH, driven by Playwright."""

import shutil

import pytest

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def chromium():
    playwright = pytest.importorskip("playwright.sync_api")
    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    if not (program := next(found, None)):
        pytest.skip("no Chromium is on PATH")
    with playwright.sync_playwright() as driver:
        yield (browser := driver.chromium.launch(executable_path=program, args=_QUIET))
        browser.close()


@pytest.fixture
def page(chromium):
    """A new tab. An exception in its scripts fails the test."""
    tab, errors = chromium.new_page(), []
    tab.on("pageerror", lambda error: errors.append(error))
    yield tab
    tab.close()
    assert not errors
