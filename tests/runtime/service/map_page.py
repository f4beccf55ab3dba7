"""Driving the map in a browser."""

import pytest

from ...browser import LAPTOP, PHONE, TABLET
from .sidecar import NOW

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=30_000)

MARKUP = '<img src=x onerror="document.title=1">'
SCREENS = {
    "laptop": {"viewport": LAPTOP},
    "tablet": {"viewport": TABLET, "has_touch": True, "is_mobile": True},
    "phone": {"viewport": PHONE, "has_touch": True, "is_mobile": True},
}

# Leaflet's own hook, so that tests can ask where a position is on the screen.
_KEEP_THE_MAP = """document.addEventListener("load", ({ target }) => {
  if (target.src?.endsWith("leaflet.js")) L.Map.addInitHook(function () { window.leaflet = this; });
}, true)"""


def watched(tab):
    tab.add_init_script(_KEEP_THE_MAP)
    return tab


def opened(tab, service, now=NOW):
    tab.goto(f"{service.url}/?now={now}" if now else service.url)
    tab.wait_for_selector("#counts button, #token:visible")
    return tab


def sign_in(tab, token):
    tab.get_by_label("needs its token").fill(token)
    tab.keyboard.press("Enter")


def poll_now(tab):
    tab.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def tab_to(tab, selector):
    for _ in range(200):
        if tab.evaluate("selector => document.activeElement.matches(selector)", selector):
            return
        tab.keyboard.press("Tab")
    pytest.fail(f"the Tab key never reaches {selector}")


def find(tab, taxi_id):
    tab.keyboard.type(f"/{taxi_id}\n")
    expect(tab.locator("#cab-title")).to_have_text(f"Cab {taxi_id}")
    expect(tab.locator("#cab-facts")).to_be_visible()


def rows(tab, name):
    return tab.locator(f"#{name} > li, #{name} tbody tr")


def spot(tab, place):
    """Where a position is in the window."""
    return tab.evaluate(
        """({ latitude, longitude }) => {
          const { x, y } = leaflet.latLngToContainerPoint([latitude, longitude]);
          const { left, top } = leaflet.getContainer().getBoundingClientRect();
          return [left + x, top + y];
        }""",
        place,
    )


def is_in_view(tab, place):
    """On the map, and under nothing."""
    return tab.evaluate(
        "at => document.elementFromPoint(...at) === leaflet.getContainer()", spot(tab, place)
    )


def painted(tab, pane):
    """How many pixels of one of the map's canvases are drawn on."""
    return tab.evaluate(
        """async (pane) => {
          await new Promise(requestAnimationFrame);
          const canvas = document.querySelector(`.leaflet-${pane}-pane canvas`);
          const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
          let count = 0;
          for (let alpha = 3; alpha < data.length; alpha += 4) count += data[alpha] > 0;
          return count;
        }""",
        pane,
    )
