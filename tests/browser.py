"""A real browser for the tests of pages: the Chromium on PATH, driven by Playwright."""

import shutil
from contextlib import contextmanager

import pytest

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
PHONE, TABLET, LAPTOP = (
    {"width": width, "height": height} for width, height in ((360, 740), (768, 1024), (1280, 720))
)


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
    with new_tab(chromium) as tab:
        yield tab


@contextmanager
def new_tab(browser, **options):
    """An exception in its scripts fails the test."""
    tab, errors = browser.new_page(**options), []
    tab.on("pageerror", lambda error: errors.append(error))
    yield tab
    tab.close()
    assert not errors


def overflow_px(tab):
    """How far the page scrolls sideways."""
    return tab.evaluate("document.documentElement.scrollWidth - innerWidth")
