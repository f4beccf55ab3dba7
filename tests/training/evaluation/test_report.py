"""The evaluation's page, in a real browser."""

from dataclasses import replace

import pytest

from ... import city
from ...browser import LAPTOP, PHONE, TABLET, chromium, new_tab, overflow_px  # noqa: F401
from ...helpers import TINY_MODEL, command

A4_TEXT = {"width": 672, "height": 1001}  # Within the margins, at 96 pixels to the inch.


@pytest.fixture(scope="module")
def report(chromium, tmp_path_factory):  # noqa: F811
    """Of a log from the training dates, with a clash of fixes and a long name for a cab."""
    folder = tmp_path_factory.mktemp("report")
    trips = [
        replace(trip, start_time=city.FIRST_START + 3600 * row, taxi_id="f" * 64)
        for row, trip in enumerate(city.simulate(40))
    ]
    clash = replace(trips[0], points=[[10.001, 50.001]])
    rows = city.fix_rows(trips) + city.fix_rows([clash])[1:2]
    log = city.write_rows(folder / "log & more.csv", rows)
    result = command("training.evaluate", TINY_MODEL, log, "--report", folder)
    with new_tab(chromium, has_touch=True) as tab:
        tab.goto((folder / "index.html").as_uri())
        yield tab, result


def test_it_opens_with_the_terminals_answer_and_carries_its_warnings(report):
    tab, result = report
    headline, reasons, *_ = result.out.split("\n\n")
    assert tab.get_by_role("heading").first.inner_text() == headline
    assert tab.locator("#verdict h1 ~ p").all_inner_texts() == reasons.splitlines()
    *warnings, _ = (line.partition(": ")[2] + "." for line in result.err.splitlines())
    assert len(warnings) >= 2  # The reader's, and the evaluation's own.
    assert tab.locator("#warnings li").all_inner_texts() == warnings


def test_it_names_its_files_its_dates_and_a_logs_trips(report):
    tab, _ = report
    sources = tab.locator("#sources").inner_text()
    assert "log & more.csv, of 2014-06-02 to 2014-06-03" in sources
    assert str(TINY_MODEL) in sources
    assert tab.get_by_role("rowheader", name="from 2014-06-0").count() == 15


def test_every_chart_has_a_caption(report):
    tab, _ = report
    captions = tab.locator("figure:has(img) figcaption").all_inner_texts()
    assert len(captions) == tab.locator("img").count() == 7
    assert all(caption.endswith(".") for caption in captions)


@pytest.mark.parametrize(
    ("size", "media"),
    [(PHONE, "screen"), (TABLET, "screen"), (LAPTOP, "screen"), (A4_TEXT, "print")],
)
def test_it_fits_with_its_answer_in_sight(report, size, media):
    tab, _ = report
    tab.set_viewport_size(size)
    tab.emulate_media(media=media)
    assert overflow_px(tab) == 0
    first = "#verdict h1 + p" if size == PHONE else "#warnings"
    assert tab.locator(first).evaluate("e => e.offsetTop + e.offsetHeight") < size["height"]


def test_a_table_too_wide_for_a_phone_scrolls_by_keyboard(report):
    tab, _ = report
    tab.set_viewport_size(PHONE)
    tab.emulate_media(media="screen")
    tab.get_by_role("region", name="The worst cases").press("ArrowRight")
    tab.wait_for_function("document.activeElement.scrollLeft > 0")
