"""The map, in a real browser, against the real service."""

import json
import re
import socket
import time
from contextlib import closing
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from ...browser import chromium, page  # noqa: F401
from ...helpers import command
from .sidecar import NOW, PICKUP, START, TOKEN, ZONES, Service, event, fix, morning, until

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=30_000)

MARKUP = '<img src=x onerror="document.title=1">'
JOBS = [{"job_id": MARKUP, **PICKUP}, {"job_id": "nowhere", "latitude": 200, "longitude": 0}]


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    zones = json.loads(json.dumps(ZONES).replace('"east"', json.dumps(MARKUP)))
    (path := tmp_path_factory.mktemp("map") / "zones.json").write_text(json.dumps(zones))
    with Service("--zones", path) as running:
        running.send([*morning(), fix("lost"), event("trip_ended", "lost"), fix("new", NOW)])
        running.send([fix(MARKUP, NOW, occupied=False, longitude=-8.59, latitude=41.14)])
        running.send([fix(cab, NOW, latitude=41.17) for cab in ("sent", "home")])
        running.send(
            [event("sent", "sent", NOW, job_id=9, **PICKUP), event("off_duty", "home", NOW)]
        )
        running.ask("/v1/assign", {"jobs": JOBS, "now": NOW})
        yield running


@pytest.fixture
def tab(page, service):  # noqa: F811
    return opened(page, service)


def opened(tab, service, now=NOW):
    tab.goto(f"{service.url}/?now={now}")
    tab.wait_for_selector("#counts button")
    return tab


def poll_now(tab):
    tab.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def tab_to(tab, selector):
    for _ in range(200):
        if tab.evaluate("selector => document.activeElement.matches(selector)", selector):
            return
        tab.keyboard.press("Tab")
    pytest.fail(f"the Tab key never reaches {selector}")


def rows(tab, table):
    return tab.locator(f"#{table} tbody tr")


def painted(tab, pane):
    """How many pixels of one of the map's canvases are drawn on."""
    return tab.evaluate(
        """async (pane) => {
          await new Promise(requestAnimationFrame);
          const canvas = document.querySelector(`.leaflet-${pane}-pane canvas`);
          const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
          return data.filter((value, place) => place % 4 === 3 && value).length;
        }""",
        pane,
    )


def test_it_shows_the_fleet_the_plan_and_the_model_from_our_server_alone(page, service):  # noqa: F811
    asked, complaints = [], []
    page.on("request", lambda request: asked.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    tab, stats = opened(page, service), service.ask(f"/v1/stats?now={NOW}")
    assert all(stats["cabs"].values())
    counts = [
        f"{count} {state.replace('_', ' ').capitalize()}" for state, count in stats["cabs"].items()
    ]
    expect(tab.locator("#counts button")).to_have_text(counts)
    assert (
        len(set(tab.eval_on_selector_all("#counts path", "all => all.map(p => p.outerHTML)"))) == 7
    )
    assert painted(tab, "cabs") > 500

    steps = service.ask("/v1/plan")["steps"]
    expect(rows(tab, "plan")).to_contain_text([steps[0]["taxi_id"], steps[1]["message"]])
    expect(tab.locator("#model-note")).to_contain_text(f"last {stats['trips_scored']} trips")
    expect(tab.locator("#demo")).to_be_hidden()
    assert all(url.startswith((service.url, "data:")) for url in asked)
    assert not [text for text in complaints if "Content Security Policy" in text]


def test_supply_is_shown_for_each_zone(tab, service):
    zones = service.ask(f"/v1/supply?within_s=300&now={NOW}")["zones"]
    assert len(zones) == 2
    texts = [f"{z['name']}{z['idle']}{z['expected']:.1f}" for z in zones]
    expect(rows(tab, "zones")).to_have_text(texts)


def test_a_busy_cab_shows_its_trace_its_radius_and_its_time(tab, service):
    before = painted(tab, "lines")
    tab.get_by_role("button", name="cab 0", exact=True).first.click()
    answer = service.ask(f"/v1/cab?taxi_id=cab+0&now={NOW}")["prediction"]
    minutes = round((answer["as_of"] + answer["remaining_s"] - NOW) / 60)
    radius_m = answer["radius_m"]
    radius = f"{radius_m / 1000:.1f} km" if radius_m >= 950 else f"{round(radius_m, -1):.0f} m"
    expect(tab.locator("#cab-facts dd")).to_contain_text(["Busy", f"in {minutes} min", radius])
    free_s = 60 * round((answer["as_of"] + answer["remaining_s"]) / 60)
    free_at = datetime.fromtimestamp(free_s, ZoneInfo("Europe/Lisbon"))
    expect(tab.locator("#cab-facts dt")).to_contain_text([f"Free at {free_at:%H:%M}"])
    expect(tab.locator(".label.chance")).to_have_count(3)
    assert painted(tab, "lines") > before + 1000


def test_a_cab_is_chosen_on_the_map_and_its_id_stays_text(tab):
    tab.fill("#search", "<img")
    tab.keyboard.press("Enter")
    place = tab.locator(".label.chosen").bounding_box()
    tab.keyboard.press("Escape")
    expect(tab.locator("#chosen")).to_be_hidden()
    tab.mouse.move(place["x"], place["y"])
    expect(tab.locator(".leaflet-tooltip")).to_have_text(f"{MARKUP}: idle")
    tab.mouse.click(place["x"], place["y"])
    expect(tab.locator("#chosen-title")).to_have_text(f"Cab {MARKUP}")
    expect(tab.locator(".leaflet-tooltip")).to_have_count(0)
    expect(tab.locator(".label.zone")).to_have_text(["west", MARKUP])
    expect(rows(tab, "plan").first).to_contain_text(MARKUP)
    assert (tab.locator("img[onerror]").count(), tab.title()) == (0, "Dropoff")


def test_a_stale_cab_says_why(tab):
    tab.get_by_role("button", name="1 Stale").click()
    expect(rows(tab, "cabs")).to_have_text([f"lostno usable fix for {NOW - START} s"])


def test_a_new_search_replaces_the_last_and_escape_ends_them_all(tab):
    tab.get_by_role("button", name="Busy").click()
    for name in ("cab 0", "cab 6"):
        tab.keyboard.type(f"/{name}\n")
        expect(tab.locator("#chosen-title")).to_have_text(f"Cab {name}")
    tab.keyboard.press("Escape")
    expect(tab.locator("#cabs-title")).to_have_text("Free soonest")
    expect(tab.locator("#search")).to_have_value("")


def test_an_old_plan_leaves_the_map_but_not_its_panel(tab, service):
    assert painted(tab, "marks")
    opened(tab, service, NOW + 180)
    expect(tab.locator("#plan-note")).to_have_text("2 jobs, 3 min ago")
    expect(tab.locator(".leaflet-marks-pane canvas")).to_have_count(0)


def test_an_empty_map_says_why_and_the_whole_fleet_includes_its_outliers(page):  # noqa: F811
    with Service() as service:
        service.send([fix("ahead", NOW + 3600)])
        expect(opened(page, service).get_by_role("status")).to_contain_text("times are wrong")
        service.send([fix("swapped", NOW, latitude=-8.6, longitude=41.15, occupied=False)])
        poll_now(page)
        expect(page.get_by_role("status")).to_contain_text("latitude and longitude are swapped")

        service.ask("/v1/events", {"events": [fix("abroad", NOW, latitude=0, longitude=0)]})
        poll_now(page)
        expect(page.get_by_role("status")).to_contain_text("2 of the last 3 fixes are outside")

        service.send([*(fix(n, NOW) for n in range(30)), fix("far", NOW, latitude=41.55)])
        poll_now(page)
        scale = page.locator(".leaflet-control-scale")
        expect(page.locator("#notice")).to_be_hidden()
        expect(scale).to_have_text("500 m")
        page.get_by_role("button", name="Whole fleet").click()
        expect(scale).to_have_text(re.compile(r"(5|10) km"))


def test_the_keyboard_alone_ranks_a_place_and_opens_a_cab(tab):
    tab_to(tab, "#map")
    expect(tab.get_by_text("Arrows move the map")).to_be_visible()
    with tab.expect_response("**/v1/rank") as reply:
        tab.keyboard.press("Enter")
    ranked = reply.value.json()["cabs"]
    expect(rows(tab, "ranking")).to_contain_text([cab["taxi_id"] for cab in ranked])
    expect(rows(tab, "ranking").first).to_contain_text(re.compile(r"\d–\d+ min$"))  # noqa: RUF001

    tab_to(tab, "#ranking button")
    with tab.expect_response("**/v1/fleet*"):
        poll_now(tab)  # New answers must not take the focus away.
    tab.keyboard.press("Enter")
    expect(tab.locator("#chosen-title")).to_have_text(f"Cab {ranked[0]['taxi_id']}")


def test_a_tablet_fits_it_and_a_tap_ranks_a_place(chromium, service):  # noqa: F811
    size = {"width": 768, "height": 1024}
    with closing(chromium.new_context(viewport=size, has_touch=True, is_mobile=True)) as tablet:
        tab = opened(tablet.new_page(), service)
        tab.locator("#map").tap(position={"x": 60, "y": 200})
        expect(rows(tab, "ranking")).to_have_count(5)
        assert tab.evaluate("document.documentElement.scrollWidth") == size["width"]
        assert (
            min(button.bounding_box()["height"] for button in tab.locator("#ranking button").all())
            >= 44
        )


def test_it_asks_for_the_token_waits_for_cabs_and_outlives_the_server(page):  # noqa: F811
    with Service(token=TOKEN) as first:
        page.goto(f"{first.url}/?now={NOW}")
        for token in ("wrong", TOKEN):
            page.get_by_label("needs its token").fill(token)
            page.keyboard.press("Enter")
            if token == "wrong":
                expect(page.get_by_role("alert")).to_have_text("The service refused that token.")
        expect(page.get_by_role("status")).to_contain_text("No cabs yet")
        expect(page.locator("#sign-in")).to_be_hidden()
        first.send(morning())
        poll_now(page)
        expect(page.locator("#notice")).to_be_hidden()
        assert TOKEN not in page.url

    poll_now(page)
    expect(page.get_by_role("status")).to_contain_text("Lost the server")
    with Service("--port", first.port, token=TOKEN) as second:
        second.send([fix("back", NOW, occupied=True)])
        expect(rows(page, "cabs")).to_have_text([re.compile("^back")])
        expect(page.locator("#notice")).to_be_hidden()


def test_the_demo_is_labelled_and_tiles_come_from_where_they_were_asked(page):  # noqa: F811
    # The port is ours, and the browser's requests to it are answered before they leave.
    with socket.create_server(("127.0.0.1", 0)) as held:
        tiles = f"http://127.0.0.1:{held.getsockname()[1]}/{{z}}/{{x}}/{{y}}.svg"
        blank = '<svg xmlns="http://www.w3.org/2000/svg" width="256" height="256"/>'
        page.route(
            re.compile(r"/\d+/\d+/\d+\.svg"),
            lambda route: route.fulfill(body=blank, content_type="image/svg+xml"),
        )
        options = "--demo", "--tiles", tiles, "--tiles-credit", MARKUP
        with Service(*options, token=TOKEN) as demo:
            until(lambda: (demo.ask("/v1/plan")["now"] or 0) > time.time() - 30)
            stats = demo.ask("/v1/stats")
            assert min(stats["cabs"][state] for state in ("busy", "en_route")) > 5
            assert (stats["events_refused"], stats["trips_scored"] > 50) == (0, True)

            page.goto(demo.url)
            page.get_by_label("needs its token").fill(TOKEN)
            page.keyboard.press("Enter")
            expect(page.get_by_text("Demo: simulated cabs and jobs")).to_be_visible()
            expect(page.locator(".leaflet-tile-loaded").first).to_be_attached()
            expect(page.locator(".leaflet-control-attribution")).to_have_text(MARKUP)
            expect(page.locator(".label.zone")).to_contain_text(["Baixa"])
            demo.process.terminate()
            assert demo.process.wait(120) == 0
            assert "missed a step" not in demo.log


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--tiles", "tiles.example.org/{z}/{x}/{y}.png"], "--tiles must be like"),
        (
            ["--tiles", "https://tiles.example.org/{z}/{x}/{y}.png?key={key}"],
            "--tiles must be like",
        ),
        (["--demo", "--state", "never-made.db"], "made-up cabs"),
        (["--no-state", "--state", "never-made.db"], "contradict"),
    ],
)
def test_options_that_cannot_work_are_refused(options, words):
    command("runtime.serve", "--port", 0, *options).assert_refused(words)
