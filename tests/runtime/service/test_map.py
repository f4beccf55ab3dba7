"""The map, in a real browser, against the real service. Each scene has a day of its own."""

import json
import re
import socket
import time
from contextlib import ExitStack
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from runtime import Predictor

from ...browser import chromium, new_tab, overflow_px  # noqa: F401
from ...helpers import TINY_MODEL, command
from .map_page import (
    MARKUP,
    SCREENS,
    expect,
    find,
    is_in_view,
    opened,
    painted,
    poll_now,
    rows,
    sign_in,
    spot,
    tab_to,
    watched,
)
from .sidecar import NOW, PICKUP, TOKEN, ZONES, Service, event, fix, morning, until

DAY_S = 86_400
STANDS = {"Station": PICKUP, MARKUP: {"latitude": 41.158, "longitude": -8.63}}
LISBON = {"latitude": 38.72, "longitude": -9.14}
HELD = {"latitude": 41.2, "longitude": -8.64}
JOBS = [
    {"job_id": MARKUP, **PICKUP, "requested_at": NOW - 240},
    {"job_id": "nowhere", "latitude": 200, "longitude": 0},
    {"job_id": "held", **HELD, "requested_at": NOW - 30, "allowed": ["cab 0"]},
]


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("map")
    zones, stands = folder / "zones.json", folder / "stands.csv"
    zones.write_text(json.dumps(ZONES).replace('"east"', json.dumps(MARKUP)))
    lines = (f"{name},{at['latitude']},{at['longitude']}" for name, at in STANDS.items())
    stands.write_text("\n".join(["name,latitude,longitude", *lines]))
    with Service("--zones", zones, "--stands", stands) as running:
        running.send([*morning(), fix("new", NOW, latitude=41.16)])
        running.send([fix("lost", NOW - 1200, occupied=True)])
        running.send([fix(MARKUP, NOW, occupied=False, longitude=-8.59, latitude=41.14)])
        running.send([fix("sent", NOW, latitude=41.17), fix("home", NOW, latitude=41.175)])
        sent = event("sent", "sent", NOW, job_id=9, **STANDS[MARKUP])
        running.send([sent, event("off_duty", "home", NOW)])
        yield running


@pytest.fixture(scope="module")
def laptop(chromium):  # noqa: F811
    with new_tab(chromium, **SCREENS["laptop"]) as tab:
        yield watched(tab)


@pytest.fixture
def screen(chromium, laptop):  # noqa: F811
    def of_size(name="laptop"):
        if name == "laptop":
            return laptop
        return watched(tabs.enter_context(new_tab(chromium, **SCREENS[name])))

    with ExitStack() as tabs:
        yield of_size


@pytest.fixture
def plan(service):
    return service.ask("/v1/assign", {"jobs": JOBS, "now": NOW})["steps"]


@pytest.fixture
def tab(screen, service, plan):
    return opened(screen(), service)


def cab_of(service, taxi_id, now=NOW):
    return next(c for c in service.ask(f"/v1/fleet?now={now}")["cabs"] if c["taxi_id"] == taxi_id)


def scattered(cabs, now, spread_deg=0.01):
    places = np.random.default_rng(0).normal([41.155, -8.615], spread_deg, (cabs, 2)).tolist()
    return [
        fix(f"{now} {cab}", now, latitude=latitude, longitude=longitude, occupied=cab % 2 == 0)
        for cab, (latitude, longitude) in enumerate(places)
    ]


def sentence(text):
    return f"{text[0].upper()}{text[1:]}."


def test_it_shows_the_fleet_and_the_supply_from_our_server_alone(screen, service):
    tab, asked, complaints = screen(), [], []
    tab.on("request", lambda request: asked.append(request.url))
    tab.on("console", lambda message: complaints.append(message.text))
    opened(tab, service)
    stats = service.ask(f"/v1/stats?now={NOW}")
    assert all(stats["cabs"].values())
    counts = [f"{n} {state.replace('_', ' ').capitalize()}" for state, n in stats["cabs"].items()]
    expect(tab.locator("#counts button")).to_have_text(counts)
    shapes = tab.eval_on_selector_all("#counts path", "all => all.map(p => p.outerHTML)")
    assert len(set(shapes)) == len(counts)
    assert painted(tab, "signs") > 500

    zones = service.ask(f"/v1/supply?within_s=300&now={NOW}")["zones"]
    texts = [f"{z['name']}{z['idle']}{z['expected']:.1f}{z['pickups']:.1f}" for z in zones]
    expect(rows(tab, "zones")).to_have_text(texts)
    expect(tab.locator("#model-note")).to_contain_text(f"last {stats['trips_scored']} trips")
    for quiet in "#demo", "#troubles", "#notice":
        expect(tab.locator(quiet)).to_be_hidden()
    assert all(url.startswith((service.url, "data:")) for url in asked)
    assert not complaints


def test_the_plan_says_why_and_its_rows_and_marks_lead_to_each_other(tab, plan):
    send, wait, hold = plan
    assert [step["action"] for step in plan] == ["send", "wait", "hold"]
    expect(rows(tab, "plan")).to_contain_text([sentence(s["reason"]) for s in (send, hold, wait)])
    expect(rows(tab, "plan")).to_contain_text(
        ["waited 4 min · at Station", "waited 30 s · in west"]
    )
    expect(tab.get_by_text("Hold: send nobody yet")).to_be_visible()

    assert not is_in_view(tab, HELD)
    tab.get_by_role("button", name="held").click()
    expect(tab.locator("#place")).to_contain_text(sentence(hold["reason"]))
    until(lambda: is_in_view(tab, HELD), 30)
    expect(tab.locator(".label.caller")).to_have_text("held")
    tab.keyboard.press("Escape")
    rows(tab, "plan").nth(1).locator(".note").hover()
    expect(tab.locator(".label.pointed")).to_have_text("Job held")

    tab.mouse.move(*spot(tab, HELD))
    expect(tab.locator("#plan li[data-pointed]")).to_contain_text("held")
    tab.mouse.click(*spot(tab, HELD))
    expect(tab.locator("#place-title")).to_have_text("Job held")
    expect(tab.locator("#plan [aria-current=true]")).to_contain_text("held")
    tab.locator("#place-lines button").click()
    expect(tab.locator("#cab-lines")).to_contain_text("The plan holds it for")


def test_a_plan_is_shown_with_its_true_time_or_not_at_all(tab, service):
    opened(tab, service, NOW + 180)
    expect(tab.locator("#plan-note")).to_have_text("3 jobs at 19:01:50, 3 min ago")
    tab.get_by_role("button", name="Whole fleet").click()
    rows(tab, "plan").first.locator(".note").hover()
    expect(tab.locator(".label.pointed")).to_have_count(0)  # Its jobs have left the map.
    opened(tab, service, NOW - 600)
    expect(tab.locator("#plan-note")).to_have_text("None is kept from this time.")
    expect(rows(tab, "plan")).to_have_count(0)


def test_a_cab_shows_its_forecast_or_its_job_or_its_silence(tab, service):
    facts, lines = tab.locator("#cab-facts"), tab.locator("#cab-lines")
    before = painted(tab, "lines")
    find(tab, "cab 0")
    answer = cab_of(service, "cab 0")["prediction"]
    free_s, radius_m = answer["as_of"] + answer["remaining_s"], answer["radius_m"]
    radius = f"{radius_m / 1000:.1f} km" if radius_m >= 950 else f"{round(radius_m, -1):.0f} m"
    minutes = f"in {round((free_s - NOW) / 60)} min"
    expect(facts.locator("dd")).to_contain_text(["Busy", minutes, radius])
    free_at = datetime.fromtimestamp(60 * round(free_s / 60), ZoneInfo("Europe/Lisbon"))
    expect(facts).to_contain_text(f"Free at {free_at:%H:%M}")
    expect(lines).to_contain_text(re.compile("Now (in|near|at) .+; should end (in|near|at) "))
    expect(tab.locator(".label.chance")).to_have_count(3)
    assert painted(tab, "lines") > before + 1000

    find(tab, "sent")
    minutes = f"in {round(cab_of(service, 'sent')['arrival_s'] / 60)} min"
    expect(facts.locator("div")).to_contain_text(["En route", minutes])
    expect(lines).to_contain_text(f"Sent to9at {MARKUP}")
    lines.get_by_role("button").click()
    expect(tab.locator("#place-title")).to_have_text("Job 9")

    find(tab, "lost")
    expect(facts.locator("dd")).to_have_text(["Staleseen 20 min ago", "No forecast"])
    expect(lines).to_have_text("Silent for 20 min.Last seen at Station.")
    expect(tab.locator(".label.end")).to_have_count(0)


def test_it_shows_the_demand_the_stands_and_the_advice(tab, service, plan):
    demand = service.ask(f"/v1/map/outlook?now={NOW}")["demand"]
    service.request("/v1/map/outlook?nwo=0").assert_refused(422, "nwo")
    due = f"{round(sum(pickups for *_, pickups in demand))} pickups due in 30 min"
    expect(tab.locator("#key li")).to_contain_text(["Advised move", "Stand", due])
    assert painted(tab, "demand") > 10_000
    tab.get_by_label("Demand").uncheck()
    assert painted(tab, "demand") == 0
    tab.mouse.move(*spot(tab, STANDS[MARKUP]))
    expect(tab.locator(".label.pointed")).to_have_text("Job 9")  # Which is at that stand.

    advice = service.ask("/v1/advise", {"now": NOW})["advice"]
    advice = [each for each in advice if each["taxi_id"] != plan[0]["taxi_id"]]  # It has a job.
    moves = [each for each in advice if each["action"] == "move"]
    summary = f"{len(moves)} should move, {len(advice) - len(moves)} stay"
    expect(tab.locator("#advice-note")).to_have_text(summary)
    texts = [f"{move['taxi_id']}to {move['stand']}" for move in moves[:4]]
    expect(rows(tab, "advice")).to_contain_text(texts)
    with_moves = painted(tab, "lines")
    tab.get_by_label("Advice").uncheck()
    assert painted(tab, "lines") < with_moves
    rows(tab, "advice").get_by_role("button").first.click()
    expect(tab.locator("#cab-lines")).to_contain_text(sentence(moves[0]["reason"]))

    tab.get_by_role("button", name="Whole fleet").click()
    tab.mouse.click(*spot(tab, cab_of(service, MARKUP)))
    expect(tab.locator("#cab-title")).to_have_text(f"Cab {MARKUP}")
    expect(tab.locator(".label.zone")).to_have_text(["west", MARKUP])
    assert (tab.locator("img[onerror]").count(), tab.title()) == (0, "Dropoff")


def test_a_search_finds_any_cab_and_a_slash_starts_a_new_one(tab):
    tab.get_by_role("button", name="1 Stale").click()
    expect(rows(tab, "cabs")).to_have_text(["lostat StationSilent for 20 min."])
    for name in ("cab 1", "cab 6"):  # The first is also part of "cab 10".
        find(tab, name)
    for keys in ("", "/cab"):
        tab.keyboard.type(keys)
        tab.keyboard.press("Escape")
        expect(tab.locator("#cabs-title")).to_have_text("Free soonest")
        find(tab, "home")
        expect(tab.locator("#search")).to_have_value("home")
    tab.keyboard.press("Escape")
    for keys in ("/\n", "cab\n"):  # Neither names a cab.
        tab.keyboard.type(keys)
        expect(tab.locator("#cab")).to_be_hidden()


def test_the_keyboard_ranks_a_place_which_stays_when_a_cab_is_opened(tab, service):
    tab_to(tab, "#ask")
    tab.keyboard.press("Enter")
    expect(tab.get_by_text("Arrows move the map")).to_be_visible()
    tab.evaluate("leaflet.setZoom(17, { animate: false })")
    with tab.expect_response("**/v1/rank") as reply:
        tab.keyboard.press("Enter")
    ranked = [cab["taxi_id"] for cab in reply.value.json()["cabs"]]
    expect(rows(tab, "ranking")).to_contain_text(ranked)

    tab_to(tab, "#ranking button")
    with tab.expect_response("**/v1/fleet*"):
        poll_now(tab)  # New answers must not take the focus away.
    tab.keyboard.press("Enter")
    expect(tab.locator("#cab-title")).to_have_text(f"Cab {ranked[0]}")
    expect(tab.locator("#cab-facts")).to_be_visible()
    expect(rows(tab, "ranking")).to_contain_text(ranked)
    expect(tab.locator(".label.caller")).to_be_in_viewport()
    assert all(is_in_view(tab, cab_of(service, name)) for name in ranked)
    tab.keyboard.press("Escape")
    expect(tab.locator("#map")).to_be_focused()


def test_enter_opens_no_other_cab_when_the_focused_one_leaves_its_list(screen, service):
    now = NOW + DAY_S
    service.send([fix(name, now - 15, occupied=True) for name in "abc"])
    tab = opened(screen(), service, now)
    tab_to(tab, "#cabs [data-key='cab:b']")
    service.send([event("trip_ended", "b", now)])
    poll_now(tab)
    expect(rows(tab, "cabs")).to_have_count(2)
    tab.keyboard.press("Enter")
    expect(tab.locator("#list")).to_be_focused()
    expect(tab.locator("#cab")).to_be_hidden()


def test_a_planned_job_follows_its_cab_until_that_is_hired(screen, service):
    service.send([fix("only", now := NOW + 7 * DAY_S, latitude=41.16, occupied=False)])
    service.ask("/v1/assign", {"jobs": [{"job_id": "a", **PICKUP}], "now": now})
    tab = opened(screen(), service, now + 20)
    expect(tab.locator("#plan .action")).to_have_text("Send")
    sent = event("sent", "only", now + 5, job_id="a", **PICKUP)
    for news, words in (sent, "Sent"), (event("trip_started", "only", now + 15), "Since hired"):
        service.send([news])
        poll_now(tab)
        expect(tab.locator("#plan .action")).to_have_text(words)


def test_a_tap_opens_the_nearest_mark_and_any_place_can_be_asked_about(screen, service):
    service.send(cabs := scattered(150, now := NOW + 2 * DAY_S))
    tab = opened(screen("tablet"), service, now)
    spots = np.array([spot(tab, cab) for cab in cabs[:60]])
    gaps_px = np.sort(np.linalg.norm(spots[:, None] - spots, axis=2))[:, 1]
    crowded = [cabs[row] for row in np.flatnonzero((gaps_px > 3) & (gaps_px < 15))]
    assert len(crowded) >= 6
    for cab in crowded[:6]:
        tab.wait_for_timeout(300)  # Quicker taps are a double tap, which zooms.
        tab.touchscreen.tap(*spot(tab, cab))
        expect(tab.locator("#cab-title")).to_have_text(f"Cab {cab['taxi_id']}")
        expect(tab.locator("#cab-facts")).to_be_visible()

    tab.get_by_role("button", name="Who gets here first?").tap()
    with tab.expect_request("**/v1/rank") as asked:
        tab.touchscreen.tap(*spot(tab, crowded[0]))
    assert asked.value.post_data_json["latitude"] == pytest.approx(crowded[0]["latitude"], abs=5e-4)
    expect(rows(tab, "ranking")).to_have_count(5)
    expect(tab.locator("#ask")).to_have_attribute("aria-pressed", "false")
    assert min(row.bounding_box()["height"] for row in rows(tab, "ranking").all()) >= 44
    assert overflow_px(tab) == 0


@pytest.mark.parametrize("size", ["phone", "laptop"])
def test_long_ids_can_be_told_apart_and_a_cab_at_the_edge_comes_into_view(screen, service, size):
    now, names = NOW + 3 * DAY_S, [f"35693803564380{digit}" for digit in range(3)]
    service.send([fix(name, now, occupied=name == names[0]) for name in names])
    jobs = [{"job_id": f"{'booking-' * 8}{number}", **PICKUP} for number in range(2)]
    service.ask("/v1/assign", {"jobs": jobs, "now": now})
    tab = opened(screen(size), service, now)
    expect(tab.locator("#plan .time")).to_have_count(2)
    is_whole = """(node) => node.scrollWidth <= node.clientWidth + 1 && [...node.children].every(
        (child) => child.getBoundingClientRect().right <= innerWidth)"""
    assert tab.eval_on_selector_all("aside, .name, .line", f"all => all.every({is_whole})")
    assert overflow_px(tab) == 0

    box = tab.locator("#map").bounding_box()
    tab.locator("#map").dispatch_event("pointerdown")  # Or the view would follow the fleet.
    tab.evaluate("down => leaflet.panBy([0, -down], { animate: false })", box["height"] / 2 - 4)
    tab.locator("#cabs button").click()
    expect(tab.locator(".label.ringed span").first).to_be_in_viewport(ratio=1)
    expect(tab.locator("#cab-title")).to_be_in_viewport()
    for _ in range(2):  # With the key open, and shut.
        tab.locator("summary").click()
        box = tab.locator("#map").bounding_box()
        until(lambda box=box: spot(tab, PICKUP)[1] < box["y"] + box["height"] - 30, 30)
        assert is_in_view(tab, PICKUP)
        assert tab.locator("footer").bounding_box()["y"] >= box["y"] + box["height"] - 1


def test_it_frames_the_fleet_as_that_signs_on_until_the_view_is_taken_over(screen, service):
    tab = opened(screen(), service, now := NOW + 4 * DAY_S)
    expect(tab.get_by_role("status")).to_contain_text("times are wrong")
    far = fix("far", now, latitude=41.55)
    service.send([fix("Lisbon", now, **LISBON), far])
    poll_now(tab)
    until(lambda: is_in_view(tab, far), 30)
    service.send(cabs := scattered(40, now))
    poll_now(tab)
    expect(tab.locator("#counts")).to_contain_text("20 Busy")
    assert sum(is_in_view(tab, cab) for cab in cabs) >= 35
    assert tab.evaluate("leaflet.getZoom()") > 12

    tab.get_by_role("button", name="Whole fleet").click()
    with tab.expect_response("**/v1/fleet*"):
        poll_now(tab)
    assert [is_in_view(tab, place) for place in (far, cabs[0], LISBON)] == [True, True, False]
    tab.get_by_role("button", name="1 cab outside the area").click()
    expect(rows(tab, "cabs")).to_contain_text(["outside the model's area, and gets no job"])


def test_five_thousand_cabs_are_drawn_but_not_listed(screen, service):
    service.send(cabs := scattered(5000, now := NOW + 5 * DAY_S, 0.02))
    tab = opened(screen(), service, now)
    expect(tab.locator("#counts")).to_contain_text("2,500 Busy")
    find(tab, cabs[-1]["taxi_id"])
    assert painted(tab, "signs") > 30_000
    assert tab.locator("*").count() < 1000


def test_trouble_is_visible_and_a_new_token_clears_the_page(screen, tmp_path):
    tab, state = screen(), tmp_path / "fleet.db"
    troubles, notice = tab.locator("#troubles"), tab.locator("#notice")
    with Service("--state", state, token=TOKEN) as first:
        sign_in(opened(tab, first, now=None), "wrong")
        expect(tab.get_by_role("alert")).to_have_text("The service refused that token.")
        sign_in(tab, TOKEN)
        expect(notice).to_contain_text("No cabs yet")
        assert TOKEN not in tab.url
        first.request("/v1/map/outlook", headers={"Authorization": None}).assert_refused(401)

        swapped = fix("swapped", now := time.time(), latitude=-8.6, longitude=41.15)
        first.ask("/v1/events", {"events": [swapped, {"type": "nonsense"}]})
        poll_now(tab)
        expect(notice).to_contain_text("latitude and longitude are swapped")
        expect(troubles.locator("p")).to_contain_text(["look swapped", "1 event refused lately"])
        first.ask("/v1/events", {"events": [fix("ahead", now + 3600, occupied=True)]})
        poll_now(tab)
        troubles.get_by_role("button", name="1 cab with a bad clock").click()
        expect(rows(tab, "cabs")).to_contain_text(["Its clock is 60 minutes fast"])

        # These trips end where they began, which the model does not expect.
        meters = (200, True), (150, True), (100, True), (50, False), (35, False)
        first.send([fix(n, now - ago_s, occupied=on) for n in range(320) for ago_s, on in meters])
        assert first.ask("/v1/stats")["model_state"] == "retrain"
        poll_now(tab)
        expect(troubles).to_contain_text("retrain it")

        moved = state.rename(tmp_path / "moved")
        first.request("/v1/events", {"events": [fix("lost", now)]}).assert_refused(503)
        poll_now(tab)
        expect(troubles).to_contain_text(re.compile("No events are being taken.*state file"))
        expect(tab.locator("#clock")).to_contain_text("Not live")
        moved.rename(state)
        poll_now(tab)
        expect(tab.locator("#clock")).to_contain_text("Live")

    poll_now(tab)
    expect(notice).to_contain_text("Lost the server")
    assert "ahead" in tab.content()
    # This model has learnt no demand.
    with Service("--port", first.port, "--model", TINY_MODEL, token=TOKEN[::-1]) as second:
        expect(tab.get_by_role("alert")).to_be_visible()
        assert "ahead" not in tab.content()
        asked = []
        tab.on("request", lambda request: asked.append(request.url))
        for _ in range(3):
            poll_now(tab)  # As its timer does.
            tab.wait_for_timeout(50)
        assert not [url for url in asked if "/v1/" in url]

        longitude, latitude = second.ask("/v1/map")["centre"]
        second.send(
            [fix("back", time.time(), latitude=latitude, longitude=longitude, occupied=True)]
        )
        sign_in(tab, second.token)
        expect(rows(tab, "cabs")).to_contain_text(["back"])
        for unwanted in notice, troubles, tab.get_by_label("Demand"), tab.locator("#waiting"):
            expect(unwanted).to_be_hidden()


def test_the_demo_is_labelled_and_tiles_come_from_where_they_were_asked(screen):
    tab = screen()
    # The port is ours, and the browser's requests to it are answered before they leave.
    with socket.create_server(("127.0.0.1", 0)) as held:
        tiles = f"http://127.0.0.1:{held.getsockname()[1]}/{{z}}/{{x}}/{{y}}.svg"
        blank = '<svg xmlns="http://www.w3.org/2000/svg" width="256" height="256"/>'
        tab.route(
            re.compile(r"/\d+/\d+/\d+\.svg"),
            lambda route: route.fulfill(body=blank, content_type="image/svg+xml"),
        )
        with Service("--demo", "--tiles", tiles, "--tiles-credit", MARKUP, token=TOKEN) as demo:
            until(lambda: demo.ask("/v1/plan")["now"])
            sign_in(opened(tab, demo, now=None), TOKEN)
            expect(tab.get_by_text("Simulated demo")).to_be_visible()
            expect(tab.locator(".leaflet-tile-loaded").first).to_be_attached()
            expect(tab.locator(".leaflet-control-attribution")).to_have_text(MARKUP)
            expect(tab.locator(".label.zone")).to_contain_text(["Baixa"])
            assert "Trindade" in demo.ask("/v1/map")["stands"]
            demo.process.terminate()
            assert demo.process.wait(120) == 0
            assert "missed a step" not in demo.log


def test_the_demo_plays_a_whole_shift_and_calls_no_cab_twice_in_vain(service, monkeypatch):
    from runtime.service.demo.shift import Shift
    from runtime.service.demo.town import Town

    monkeypatch.setattr("runtime.service.demo.shift._SILENCE_RATE", 1 / 1500)
    events, sends, advice = [], [], []

    def post(route, body):
        reply = service.ask(route, body)
        assert not reply.get("refused")
        events.extend(body.get("events", []))
        sends.extend(step for step in reply.get("steps", []) if step["action"] == "send")
        if "advice" in reply:
            advice.append(reply["advice"])
        return reply

    town, start = Town(Predictor()), NOW + 6 * DAY_S
    shift = Shift(town, post)
    for now in range(start, start + 1200, 30):
        shift.advance(now, 30)
    assert {"sent", "released", "off_duty", "unavailable"} <= {each["type"] for each in events}
    assert len({(step["job_id"], step["taxi_id"]) for step in sends}) == len(sends) > 100
    heard = {(each["taxi_id"], each["time"]) for each in events if each["type"] == "fix"}
    calls = [(each["taxi_id"], each["time"]) for each in events if each["type"] == "sent"]
    silent = [taxi_id for taxi_id, time_s in calls if (taxi_id, time_s) not in heard]
    assert len(set(silent)) == len(silent) > 0
    # With stands, a cab is told to stay only once it has reached one.
    staying = [sum(each["action"] == "stay" for each in told) for told in advice]
    assert staying[-1] > staying[0] + 5
    assert "Trindade" in town.stands()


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
