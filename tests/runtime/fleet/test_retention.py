"""What a fleet discards, and what it must not."""

import pytest

from runtime import Fleet
from runtime.fleet import roster

from ...helpers import assert_same
from .driving import HERE, START, drive, east, send, shift

YEARS_AHEAD = START + 10**9
DAY_S = 86_400


@pytest.fixture(autouse=True)
def short_rounds(monkeypatch):
    monkeypatch.setattr(roster, "_SHORTEST_ROUND", 200)
    monkeypatch.setattr(roster, "_UNDER_WAY_EVENTS", 50)


def chatter(fleet, first_s, last_s, *, cabs=6, step_s=600):
    """Other cabs, which keep the fleet's clock going."""
    for time in range(first_s, last_s, step_s):
        for cab in range(cabs):
            fleet.fix(f"other {cab}", time=time, occupied=False, **HERE)


@pytest.mark.parametrize("now", [0, YEARS_AHEAD])
def test_a_query_with_a_wrong_now_erases_nothing(tiny, now):
    fleet = Fleet(tiny)
    last = drive(fleet, 7, "111")
    before = fleet.cabs(now=last)
    assert fleet.states(now=now) == {}
    assert len(fleet) == (now < START)
    assert fleet.cabs(now=last) == before
    assert len(fleet) == 1


def test_sweeps_change_no_answer_about_the_present(tiny, monkeypatch):
    events = shift(6, 30, flagged=(100, 101))
    events = [event for event in events if not (event[2] in (101, 102) and 3 < hour(event) < 5.5)]
    # A vacant flicker in many trips, so that some lie across a sweep's cut.
    for time, _, cab, arguments in events:
        if cab == 100 and time // 15 % 5 == 0:
            arguments["occupied"] = False
    swept = Fleet(tiny)
    with monkeypatch.context() as patch:
        patch.setattr(roster, "_SHORTEST_ROUND", 10**9)
        whole = Fleet(tiny)
    for first in range(0, len(events), 97):
        part = events[first : first + 97]
        now = part[-1][0]
        # A sweep changes which cabs share a batch, and some onnxruntimes then round differently.
        assert_same(*(send(fleet, part).predict(now=now) for fleet in (swept, whole)))
        assert whereabouts(swept, now) == whereabouts(whole, now)
    assert swept.stats(now=now) == whole.stats(now=now)
    assert len(swept.snapshot()) < len(whole.snapshot()) * 0.6


def whereabouts(fleet, now):
    return [(cab.taxi_id, cab.state, cab.longitude, cab.as_of) for cab in fleet.cabs(now=now)]


def hour(event):
    return (event[0] - START) / 3600


@pytest.mark.parametrize("others", [0, 1, 8])
@pytest.mark.parametrize("wild_s", [1000, YEARS_AHEAD])
def test_no_single_cab_moves_the_clock(tiny, others, wild_s):
    fleet = Fleet(tiny)
    for cab in range(others + 1):
        now = drive(fleet, cab, "111")
    before = fleet.cabs(now=now)
    for step in range(2000):
        fleet.fix(0, time=wild_s + step * 15, **HERE)
        if step % 2:
            fleet.trip_ended(0, time=wild_s + step * 15)
    assert fleet.cabs(now=now) == before


def test_a_flood_of_new_ids_from_the_future_neither_erases_nor_stays(tiny):
    fleet = Fleet(tiny)
    for cab in range(8):
        now = drive(fleet, cab, "111")
    before = fleet.cabs(now=now)
    for ghost in range(3000):
        fleet.fix(f"ghost {ghost}", time=YEARS_AHEAD + ghost, **HERE)
    assert fleet.cabs(now=now) == before
    assert len(fleet) < 150


@pytest.mark.parametrize(
    "trouble", ["none", "new ids", "future fixes", "future ends", "all future", "stuck flag"]
)
def test_what_is_held_stops_growing(tiny, trouble, monkeypatch):
    monkeypatch.setattr(roster, "_FEWEST_RESTING", 50)
    monkeypatch.setattr(roster, "_RESTING_PER_CAB", 1)
    monkeypatch.setattr(roster, "_PERHAPS_AHEAD", roster._Cap(200, 50))
    fleet, sizes = Fleet(tiny), []
    for step in range(2400 if trouble == "stuck flag" else 1200):
        time = START + 60 * step
        for cab in range(6):
            if trouble == "future fixes":
                fleet.fix(cab, time=YEARS_AHEAD + step, **HERE)
            elif trouble == "future ends":
                fleet.trip_ended(cab, time=YEARS_AHEAD + step)
            name = f"{cab} {step // 10}" if trouble == "new ids" else cab
            fleet.fix(name, time=time, occupied=trouble == "stuck flag", **HERE)
            if trouble == "all future":  # The last word of every cab is wrong.
                fleet.fix(cab, time=YEARS_AHEAD + step, **HERE)
        if step % 37 == 0:
            sizes.append(len(fleet.snapshot()))
    third = len(sizes) // 3
    assert max(sizes[2 * third :]) < 1.2 * max(sizes[third : 2 * third])
    state = "stale" if trouble == "stuck flag" else "idle"
    assert list(fleet.states(now=time).values()).count(state) >= 6


@pytest.mark.parametrize(
    ("event", "days", "after"),
    [
        ("trip_ended", 3, "idle"),
        ("unavailable", 3, "unavailable"),
        ("trip_started", 3, "unknown"),
        ("trip_ended", 9, "unknown"),
    ],
)
def test_a_cabs_state_outlasts_its_fixes_by_a_week(tiny, event, days, after):
    fleet, back = Fleet(tiny), START + days * DAY_S
    getattr(fleet, event)(7, time=START)
    drive(fleet, 7, "---")
    chatter(fleet, START, back, step_s=1800)
    assert "7" not in fleet.states(now=START + 30)
    fleet = Fleet.restore(fleet.snapshot(), tiny)
    fleet.fix(7, time=back, **HERE)
    assert fleet.states(now=back)["7"] == after


def test_a_long_trip_keeps_its_whole_trace(tiny):
    fleet = Fleet(tiny)
    fleet.trip_started(7, time=START, trip_id="long")
    for step in range(720):
        chatter(fleet, START + 15 * step, START + 15 * step + 1)
        fleet.fix(7, time=START + 15 * step, **east(0.05 * step))
    trip = fleet.trip(7, now=START + 15 * step)
    assert (trip.trip_id, trip.start_time, len(trip.points)) == ("long", START, 720)


def test_a_fleet_recovers_after_every_clock_was_wrong(tiny):
    fleet = Fleet(tiny)
    chatter(fleet, YEARS_AHEAD, YEARS_AHEAD + DAY_S)
    chatter(fleet, START, START + DAY_S)
    now = drive(fleet, "other 0", "111", start=START + DAY_S)
    assert fleet.states(now=now)["other 0"] == "busy"
    assert fleet.states(now=START + DAY_S - 600)["other 1"] == "idle"


def test_the_first_cabs_back_after_an_outage_keep_their_trips(tiny):
    fleet = Fleet(tiny)
    chatter(fleet, START, START + 3600, cabs=20)
    now = drive(fleet, "other 0", "1" * 1500, start=START + 3 * DAY_S, step_s=1, step_km=0.01)
    assert len(fleet.trip("other 0", now=now).points) == 1500
