"""Trackers as Traccar forwards them."""

from datetime import UTC, datetime

import pytest

from .sidecar import PICKUP, START, Service, as_json, event, fix, fleet_of


@pytest.fixture(scope="module")
def service():
    with Service("--traccar-meter", "in1") as running:
        yield running


def forwarded(device, second, meter, *, fixed=None, fast_s=0, **changes):
    """The keys of Traccar's Position and Device classes, as its JSON forwarder writes them.

    A status message repeats the fix of the second `fixed`.
    """

    def stamp(second):
        return datetime.fromtimestamp(START + second, UTC).isoformat(timespec="milliseconds")

    fixed = second if fixed is None else fixed
    position = {
        "id": 0,
        "attributes": {"sat": 9, "ignition": True} | ({} if meter is None else {"in1": meter}),
        "deviceId": 3,
        "protocol": "teltonika",
        "serverTime": stamp(second),
        "deviceTime": stamp(second + fast_s),
        "fixTime": stamp(fixed + fast_s),
        "valid": True,
        "latitude": 41.146,
        "longitude": -8.611 + fixed / 15_000,
        "altitude": 80.0,
        "speed": 0.4,
        "course": 90.0,
        "address": None,
        "accuracy": 0.0,
        "network": None,
        "geofenceIds": None,
    }
    about = {"id": 3, "attributes": {}, "groupId": 0, "name": "Cab 7", "uniqueId": device}
    return {"position": position | changes, "device": about | {"status": "online", "phone": None}}


def play(service, messages, second):
    """The cab at that second, and whether it could get a job."""
    for body in messages:
        assert service.ask("/v1/traccar", body) == {"accepted": 1, "refused": []}
    name, now = body["device"]["uniqueId"], START + second
    ranked = service.ask("/v1/rank", {**PICKUP, "now": now, "allowed": [name]})["cabs"]
    return service.ask(f"/v1/cab?taxi_id={name}&now={now}"), bool(ranked)


@pytest.mark.parametrize("zone_s", [0, 7200, -7200])
def test_positions_are_fixes_even_if_the_device_keeps_local_time(service, porto, zone_s):
    name, flags = f"3563070424{zone_s}", [False, 0, False, True, None, 1, "unplugged", "true"]
    bodies = [
        forwarded(name, 30 * n, flag, speed=17.3, deviceTime=START + 30 * n + zone_s)
        for n, flag in enumerate(flags)
    ]
    events = []
    for step, (flag, body) in enumerate(zip(flags, bodies, strict=True)):
        place = {key: body["position"][key] for key in PICKUP}
        occupied = None if flag in (None, "unplugged") else bool(flag)
        events.append(fix(name, START + 30 * step, **place, occupied=occupied))
    (expected,) = fleet_of(porto, events).cabs(now=START + 250)
    assert expected.state == "busy"
    assert play(service, bodies, 250)[0].items() >= as_json(expected).items()
    assert "in1 is not always true or false" in service.log


@pytest.mark.parametrize("after_s", [2, 40, 100])
@pytest.mark.parametrize("marks", [{}, {"outdated": True}, {"valid": False}, {"speed": 20}])
def test_a_status_message_tells_the_meter_at_its_own_time(service, after_s, marks):
    for was_hired in (True, False):
        name = f"status-{after_s}-{was_hired}-{''.join(marks)}"
        messages = [forwarded(name, second, was_hired) for second in (0, 30, 60)]
        messages.append(forwarded(name, 60 + after_s, not was_hired, fixed=60, **marks))
        assert play(service, messages, 59 + after_s)[0]["state"] == ("idle", "busy")[was_hired]
        assert play(service, messages, 60 + after_s)[0]["state"] == ("busy", "idle")[was_hired]


@pytest.mark.parametrize(
    ("speed", "hired_s", "state"), [(0, (), "idle"), (20, (), "stale"), (0, (360, 540), "stale")]
)
def test_status_messages_keep_a_cab_fresh_only_if_it_is_parked(service, speed, hired_s, state):
    name = f"parked-{speed}-{len(hired_s)}"
    messages = [forwarded(name, s, s in hired_s, fixed=0, speed=speed) for s in range(0, 1300, 180)]
    cab, is_offered = play(service, messages, 1300)
    assert (cab["state"], is_offered) == (state, state == "idle")


@pytest.mark.parametrize(
    "marks",
    [
        {"valid": False},
        {"valid": False, "latitude": 0, "longitude": 0, "fixTime": 0, "deviceTime": 0},
        {"accuracy": 1500},
    ],
)
@pytest.mark.parametrize("is_hired", [True, False])
def test_a_position_that_is_invalid_or_coarse_wins_no_job(service, marks, is_hired):
    name = f"blind-{len(marks)}-{next(iter(marks))}-{is_hired}"
    messages = [forwarded(name, second, is_hired, **marks) for second in (15, 30)]
    cab, is_offered = play(service, [forwarded(name, 0, False)] * is_hired + messages, 35)
    assert (cab["state"], is_offered) == ("busy" if is_hired else "idle", False)
    assert is_hired or cab["message"] == "its tracker reports no exact position"


def test_a_fast_clock_is_judged_by_the_servers_time(service):
    messages = [forwarded("fast", s, s > 1800, fast_s=3600) for s in range(0, 4000, 120)]
    cab, _ = play(service, messages, 3965)
    assert (cab["state"], cab["as_of"], cab["troubles"]) == ("busy", START + 3960, ["bad_clock"])
    assert service.ask(f"/v1/stats?now={START + 3965}")["troubles"]["bad_clock"] == 1


@pytest.mark.parametrize("order", ["a retry", "newest first", "in one second"])
def test_a_fast_clocks_fixes_keep_their_order(service, order):
    name, seconds = order.replace(" ", "-"), range(0, 900, 60)
    messages = [forwarded(name, s, s > 200, fast_s=3600) for s in seconds]
    if order == "a retry":
        messages.append(forwarded(name, 0, False, fast_s=3600))
    elif order == "newest first":
        messages.reverse()
    for late in messages[len(seconds) if order == "a retry" else 0 :]:
        late["position"]["serverTime"] = START + 850
    cab, _ = play(service, messages, 855)
    assert (cab["state"], cab["longitude"]) == ("busy", -8.611 + 840 / 15_000)


@pytest.mark.parametrize("slow_s", [600, 3600, 1024 * 7 * 86_400])
def test_a_slow_clock_gets_no_job_and_is_reported(service, slow_s):
    messages = [forwarded(f"slow{slow_s}", s, False, fast_s=-slow_s) for s in range(0, 300, 60)]
    cab, is_offered = play(service, messages, 245)
    assert (cab["troubles"], is_offered) == (["bad_clock"], False)


def test_a_fare_that_only_the_dispatcher_tells_also_outdates_a_parked_position(service):
    service.send(
        [event("trip_started", "told", START + 100), event("trip_ended", "told", START + 900)]
    )
    messages = [forwarded("told", s, None, fixed=0) for s in range(0, 1300, 180)]
    assert play(service, messages, 1300)[1] is False


@pytest.mark.parametrize("position", [{}, {"position": None}])
def test_an_event_with_no_position_is_no_error(service, position):
    body = {"event": {"type": "deviceOnline"}, "device": {"uniqueId": "7"}, **position}
    assert service.ask("/v1/traccar", body) == {"accepted": 0, "refused": []}


def test_a_meter_that_never_arrives_is_reported():
    with Service("--traccar-meter", "in2", "--traccar-id", "name") as service:
        receipts = [service.ask("/v1/traccar", forwarded("7", s, True)) for s in range(5)]
        assert "--traccar-meter" in receipts[-1]["warning"]
        assert "'in1'" in receipts[-1]["warning"] in service.log
        assert service.ask("/healthz")["status"] == "degraded"
        assert service.metrics()["dropoff_meter_missing"] == 1
        service.ask("/v1/traccar", forwarded("7", 9, None, attributes={"in2": 0}))
        assert service.ask("/healthz") == {"status": "ok"}
        assert service.ask(f"/v1/cab?taxi_id=Cab%207&now={START + 9}")["state"] == "idle"
