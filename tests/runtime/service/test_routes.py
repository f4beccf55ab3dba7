import json
import time
from datetime import UTC, datetime
from urllib.parse import quote

import pytest

from runtime import Job, Trip
from runtime.zones import Zones

from .sidecar import (
    NOW,
    PICKUP,
    START,
    ZONES,
    Service,
    as_json,
    event,
    fix,
    fleet_of,
    morning,
)

JOBS = [
    {"job_id": "a", **PICKUP, "requested_at": NOW - 60},
    {"job_id": 2, "latitude": 41.16, "longitude": -8.63, "allowed": ["cab 0", "cab 3"]},
    {"job_id": "urgent", **PICKUP, "priority": 2, "excluded": ["cab 5", "cab 11"]},
    {"job_id": "booked", **PICKUP, "pickup_at": NOW + 1800},
    {"job_id": "swapped", "latitude": -8.6, "longitude": 41.15},
    {"job_id": "no place", "latitude": 95.5, "longitude": 0.5},
]
TRACE = [[-8.611 + 0.001 * step, 41.146] for step in range(10)]


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """Holds the morning's fleet. No test may change it."""
    zones = tmp_path_factory.mktemp("zones") / "zones.geojson"
    zones.write_text(json.dumps(ZONES))
    with Service("--zones", zones) as running:
        running.send(morning())
        yield running


@pytest.fixture(scope="module")
def scratch():
    with Service() as running:
        yield running


@pytest.fixture(scope="module")
def fleet(porto):
    return fleet_of(porto, morning())


def ranked(ranking):
    keys = ("taxi_id", "arrival_s", "arrival_low_s", "arrival_high_s", "busy")
    return [{key: as_json(getattr(cab, key)) for key in keys} for cab in ranking]


def cab(service, taxi_id, now):
    return service.ask(f"/v1/cab?taxi_id={quote(taxi_id, safe='')}&now={now}")


def test_fleet(service, fleet):
    cabs = fleet.cabs(now=NOW)
    assert service.ask(f"/v1/fleet?now={NOW}") == {"now": NOW, "cabs": as_json(cabs)}
    assert {cab.state for cab in cabs} == {"busy", "idle", "unavailable"}


def test_cab(service, fleet, porto):
    busy, trip = cab(service, "cab 0", NOW), fleet.trip("cab 0", now=NOW)
    assert busy["prediction"] == as_json(fleet.cabs(now=NOW)[0].prediction)
    assert busy["trace"] == [list(point) for point in trip.points]
    likely = porto.forecast([trip], now=NOW).likely_areas()
    assert [area["probability"] for area in busy["likely_areas"]] == pytest.approx(
        likely.probability[0]
    )
    idle = cab(service, "cab 3", NOW)
    assert (idle["state"], idle["trace"], idle["likely_areas"]) == ("idle", [], [])
    service.request("/v1/cab?taxi_id=nobody").assert_refused(404, "no such cab")


def test_rank(service, fleet):
    expected = ranked(fleet.forecast(now=NOW).rank(**PICKUP))
    assert len(expected) == 11
    reply = service.ask("/v1/rank", {**PICKUP, "now": NOW})
    assert reply == {"now": NOW, "cabs": expected, "travel_times": "model", "message": None}
    assert service.ask("/v1/rank", {**PICKUP, "now": NOW, "limit": 2})["cabs"] == expected[:2]
    names = [cab["taxi_id"] for cab in expected]
    choice = {"allowed": names[2:6], "excluded": names[:3]}
    assert service.ask("/v1/rank", {**PICKUP, "now": NOW, **choice})["cabs"] == expected[3:6]


def test_null_stands_for_a_key_left_out(service):
    unset = dict.fromkeys(["requested_at", "pickup_at", "allowed", "excluded", "priority"])
    asked = {"jobs": [{"job_id": "a", **PICKUP}], "now": NOW}
    in_full = {"jobs": [asked["jobs"][0] | unset], "now": NOW, "empty_weight": None}
    assert service.ask("/v1/assign", in_full) == service.ask("/v1/assign", asked)


@pytest.mark.parametrize(
    "setting",
    [{}, {"empty_weight": 0}, {"empty_weight": 8}, {"max_drive_s": 60}, {"max_drive_s": None}],
)
def test_assign(service, fleet, setting):
    steps = fleet.forecast(now=NOW).assign([Job(**job) for job in JOBS], **setting)
    assert service.ask("/v1/assign", {"jobs": JOBS, "now": NOW, **setting})["steps"] == as_json(
        steps
    )
    plan = service.ask("/v1/plan")
    assert (plan["now"], plan["steps"]) == (NOW, as_json(steps))
    assert plan["jobs"][0] == JOBS[0] | {"pickup_at": None}


def test_supply_zones_and_stats(service, fleet, porto):
    supply = fleet.forecast(now=NOW).supply(Zones(ZONES), within_s=600)
    assert service.ask(f"/v1/supply?within_s=600&now={NOW}")["zones"] == [
        {"name": zone.name, "idle": zone.idle, "expected": as_json(zone.expected), "pickups": due}
        for zone, due in zip(
            supply, as_json([None if n != n else n for n in supply.pickups.tolist()]), strict=True
        )
    ]
    assert Zones(service.ask("/v1/zones")).names == ("west", "east")
    expected = {"now": NOW, **as_json(fleet.stats(now=NOW)), "model": as_json(porto.info)}
    assert service.ask(f"/v1/stats?now={NOW}") == expected


def test_predict(service, porto):
    trips = [
        {"points": TRACE, "trip_id": 1, "taxi_id": 20000589, "start_time": START, "call_type": "C"},
        {"points": TRACE, "times": [START + 20 * step for step in range(10)]},
        {"points": TRACE, "destination": [-8.67, 41.237]},
        {"points": []},
        {"points": [[41.15, -8.61]]},
        {"points": [[1, 2, 3]]},
        {"points": TRACE, "start_time": "yesterday"},
    ]
    answers = porto.predict_batch([Trip(**trip) for trip in trips])
    assert [answer.ok for answer in answers] == [True] * 3 + [False] * 4
    assert service.ask("/v1/predict", {"trips": trips})["predictions"] == as_json(list(answers))


@pytest.mark.parametrize(
    "now",
    [
        datetime.fromtimestamp(NOW, UTC).isoformat(),
        "2014-08-14T18:01:50Z",
        "2014-08-14T19:01:50.000+01:00",
        "2014-08-14T19:01:50+0100",
        f"{NOW}.0",
    ],
)
def test_spellings_of_a_time(service, now):
    assert service.ask(f"/v1/fleet?now={now}") == service.ask(f"/v1/fleet?now={NOW}")
    assert service.ask("/v1/rank", {**PICKUP, "now": now})["now"] == NOW
    trips = [{"points": TRACE, "start_time": start} for start in (now, NOW)]
    first, second = service.ask("/v1/predict", {"trips": trips})["predictions"]
    assert first == as_json(second)


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        ("/v1/fleet?now=2014-08-14T18:01:50", None, 422, "now: give Unix seconds"),
        (f"/v1/fleet?now={NOW}000", None, 422, "not milliseconds"),
        ("/v1/fleet?now=nan", None, 422, "a time is needed"),
        ("/v1/supply?within_s=soon", None, 422, "within_s: give a number"),
        ("/v1/supply?within=600", None, 422, "within: there is no such key"),
        (f"/v1/rank?now={NOW}", PICKUP, 422, "now: there is no such key in this query"),
        ("/v1/rank", {**PICKUP, "limit": 1.5}, 422, "limit: give a whole number"),
        ("/v1/assign", {"jobs": {}}, 422, "jobs: give a JSON array"),
        ("/v1/rank", {"lat": 41.15, "longitude": -8.6}, 422, "lat: there is no such key"),
        ("/v1/rank", {"latitude": 141.15, "longitude": -8.6}, 422, "not a position"),
        ("/v1/assign", {"jobs": [], "empty_weight": -1}, 422, "empty_weight"),
        ("/v1/events", fix("7"), 422, "events: this is needed"),
        ("/v1/events", [fix("7")], 422, "a JSON object"),
        ("/v1/events", "", 400, "a JSON object"),
        ("/v1/events", '{"events": [', 400, "not JSON"),
        ("/v1/events", "[" * 100_000, 400, "body"),
        ("/v1/events", None, 405, "Not Allowed"),
        ("/v2/events", None, 404, "Not Found"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_is_told_why(service, path, body, status, words):
    service.request(path, body).assert_refused(status, words)


def test_a_bad_trip_or_job_gets_its_own_answer(service):
    trips = [{"trip_id": 7, "polyline": TRACE}, {"points": TRACE}, None]
    first, good, last = service.ask("/v1/predict", {"trips": trips})["predictions"]
    assert [first["status"], good["status"], last["status"]] == ["malformed", "ok", "malformed"]
    assert (first["trip_id"], first["message"][:22]) == ("7", "points: this is needed")

    trips = [{"points": TRACE, "start_time": "2014-08-14T18:00:00"}]
    assert "time zone" in service.ask("/v1/predict", {"trips": trips})["predictions"][0]["message"]

    jobs = [{"job_id": "x", "latitude": "north", "longitude": 0}, JOBS[0], 5]
    first, good, last = service.ask("/v1/assign", {"jobs": jobs, "now": NOW})["steps"]
    assert (first["job_id"], first["action"], first["message"][:9]) == ("x", "wait", "latitude:")
    assert [good] == service.ask("/v1/assign", {"jobs": JOBS[:1], "now": NOW})["steps"]
    assert (last["job_id"], last["action"], last["reason"]) == (None, "wait", "give a JSON object")


def test_a_bad_event_is_refused_alone(scratch):
    bad = {
        "type: give fix": {"taxi_id": "x"},
        "or available": event("snapshot", "x"),
        "time: give": fix("x", "soon"),
        "offset": fix("x", "2014-08-14T18:00:00"),
        "milliseconds": fix("x", START * 1000),
        "not a position": fix("x", latitude=float("nan")),
        "ocupied: there is no such key": fix("x", ocupied=True),
        "occupied: give true or false": fix("x", occupied=2),
        "taxi id": fix(" "),
        "taxi_id: give": fix(True),
        "256": fix("x" * 257),
        "taxi_id": fix("\ud800"),
        "give a JSON object": "fix",
        "latitude: give a number": fix("x", latitude="north"),
    }
    before = scratch.ask("/v1/stats")["events_refused"]
    events = [fix("first"), *bad.values(), fix(7.0, str(START), latitude="41.15", occupied=0)]
    receipt = scratch.ask("/v1/events", {"events": events})
    assert receipt["accepted"] == 2
    for index, (words, refusal) in enumerate(zip(bad, receipt["refused"], strict=True), start=1):
        assert refusal["index"] == index
        assert words in refusal["message"]
    assert {"7", "first"} <= {c["taxi_id"] for c in scratch.ask(f"/v1/fleet?now={START}")["cabs"]}
    assert scratch.ask("/v1/stats")["events_refused"] == before + len(bad)


def test_another_citys_fixes_are_said_aloud_until_they_stop():
    san_francisco = {"latitude": 37.77, "longitude": -122.42}
    asked = [("/v1/rank", PICKUP), ("/v1/assign", {"jobs": JOBS}), ("/v1/events", {"events": []})]
    asked += [(f"/v1/{name}", None) for name in ("fleet", "stats", "supply")] + [("/healthz", None)]
    with Service() as service:
        assert "of Porto: for the city at 41.15 N 8.61 W, time zone Europe/Lisbon" in service.log
        service.send([fix(1), fix(2, **san_francisco)])
        receipt = service.ask("/v1/events", {"events": [fix(3, **san_francisco)]})
        assert receipt["accepted"] == 1
        assert "2 of the last 3 fixes are outside" in receipt["warning"]
        assert "check --model" in receipt["warning"]
        assert {service.ask(*request)["warning"] for request in asked} == {receipt["warning"]}
        assert service.ask("/healthz")["status"] == "degraded"
        assert service.metrics()["dropoff_outside_area_ratio"] == pytest.approx(2 / 3)

        swapped = [fix(4, START + n, latitude=-8.61, longitude=41.15) for n in range(600)]
        assert "look swapped" in service.ask("/v1/events", {"events": swapped})["warning"]
        assert service.log.count("WARNING") == service.log.count("outside the model's area") == 1
        service.send([fix(1, START + n) for n in range(250)])
        assert not [request for request in asked if "warning" in service.ask(*request)]
        assert service.ask("/healthz") == {"status": "ok"}


def test_ids_are_text(scratch):
    name = "<b>Zé/7 & ?#\"'\N{ONCOMING TAXI}"
    scratch.send([fix(name)])
    assert cab(scratch, name, START)["taxi_id"] == name


def test_without_now_it_is_the_servers_clock(scratch):
    sent_s = time.time()
    scratch.send([fix("live", sent_s, occupied=False)])
    reply = scratch.ask("/v1/rank", PICKUP)
    assert sent_s <= reply["now"] <= time.time()
    assert [cab["taxi_id"] for cab in reply["cabs"]] == ["live"]
    assert scratch.metrics()['dropoff_cabs{state="idle"}'] == 1


def test_nothing_to_answer_is_no_error(scratch):
    assert scratch.ask("/v1/plan") == {"now": None, "jobs": [], "steps": []}
    assert scratch.ask("/v1/supply")["zones"] == scratch.ask("/v1/zones")["features"] == []
    assert scratch.ask("/v1/predict", {"trips": []}) == {"predictions": []}
    assert scratch.ask("/v1/assign", {"jobs": []})["steps"] == []
    assert scratch.ask("/v1/assign", {"jobs": JOBS[:1], "now": 0})["steps"][0]["action"] == "wait"
    scratch.send([])
    assert scratch.ask("/healthz") == {"status": "ok"}
    assert scratch.request("/healthz", method="HEAD").status == 200


def test_metrics(service, porto):
    before = service.metrics()
    service.ask("/healthz")
    service.request("/cab/7")
    after = service.metrics()
    for name in (
        'dropoff_requests_total{route="/healthz",status="200"}',
        'dropoff_requests_total{route="other",status="404"}',
        'dropoff_request_seconds_count{route="/healthz"}',
    ):
        assert after[name] == before.get(name, 0) + 1
    assert after["dropoff_events_taken_total"] == len(morning())
    assert after[f'dropoff_model_info{{id="{porto.info.id}"}}'] == 1
