"""What a fleet discards and what it must not, and how it goes by its clock."""

import struct
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runtime import DropoffError, Fleet, InputError
from runtime.fleet import roster

from ...helpers import assert_same
from .driving import HERE, START, Clock, any_event, drive, east, offered, roughly, send, shift

YEARS_AHEAD = START + 10**9
HOUR_S, DAY_S = 3600, 86_400


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def fleet(tiny, clock):
    return Fleet(tiny, clock=clock)


def chatter(fleet, clock, until_s, *, cabs=6, step_s=600):
    """Other cabs, live."""
    times = range(clock.now, until_s + 1, step_s)
    for clock.now in times:
        for cab in range(cabs):
            fleet.fix(f"other {cab}", time=clock.now, occupied=False, **HERE)


@pytest.mark.parametrize("now", [0, YEARS_AHEAD])
def test_a_query_with_a_wrong_now_erases_nothing(tiny, now):
    fleet = Fleet(tiny)
    last = drive(fleet, 7, "111")
    before = fleet.cabs(now=last)
    assert fleet.states(now=now) == {}
    assert len(fleet) == (now < START)
    assert fleet.cabs(now=last) == before
    assert len(fleet) == 1


@pytest.mark.parametrize("is_live", [True, False])
def test_discarding_changes_no_answer_about_the_present(tiny, clock, is_live, monkeypatch):
    monkeypatch.setattr(roster, "_TRIM_EVERY", 32)
    events = shift(6, 30, flagged=(100, 101))
    events = [event for event in events if not (event[2] in (101, 102) and 3 < hour(event) < 5.5)]
    # A vacant flicker in many trips, so that some lie across a cut.
    for time, _, cab, arguments in events:
        if cab == 100 and time // 15 % 5 == 0:
            arguments["occupied"] = False
    trimmed, whole = Fleet(tiny, clock=clock) if is_live else Fleet(tiny), Fleet(tiny)
    for first in range(0, len(events), 97):
        part = events[first : first + 97]
        clock.now = now = part[-1][0]
        with monkeypatch.context() as patch:
            patch.setattr(roster, "_TRIM_EVERY", 10**9)
            send(whole, part)
        assert_same(send(trimmed, part).predict(now=now), whole.predict(now=now))
        assert whereabouts(trimmed, now) == whereabouts(whole, now)
    assert trimmed.stats(now=now) == whole.stats(now=now)
    assert len(trimmed.snapshot()) < len(whole.snapshot()) * 0.6


def whereabouts(fleet, now):
    return [(cab.taxi_id, cab.state, cab.longitude, cab.as_of) for cab in fleet.cabs(now=now)]


def hour(event):
    return (event[0] - START) / HOUR_S


@settings(max_examples=15)
@given(st.randoms(use_true_random=True))
def test_whatever_some_cabs_send_changes_no_other(porto, random):
    clock = Clock()
    quiet, noisy = (Fleet(porto, clock=clock, expire_after_s=600) for _ in range(2))
    for _ in range(300):
        clock.now += random.choice([0, 5, 15, 15, 60] * 20 + [1500])
        events = [(quiet, event := any_event(random, clock.now)), (noisy, event)]
        for _ in range(random.choice([0, 1, 3] * 20 + [300])):
            near = random.choice(
                [clock.now, clock.now - 2 * DAY_S, random.randrange(100, 4 * 10**9)]
            )
            time, method, cab, arguments = any_event(random, near)
            events.append((noisy, (time, method, f"wild {cab}", arguments)))
        for fleet, event in random.sample(events, len(events)):
            with suppress(DropoffError):
                send(fleet, [event])
        if random.random() < 0.1:
            others = [cab for cab in noisy.cabs(now=clock.now) if "wild" not in cab.taxi_id]
            assert roughly(others) == roughly(quiet.cabs(now=clock.now), exact=True)


def test_uploads_of_old_fixes_touch_no_cab(tiny, fleet, clock):
    for cab in range(60):
        clock.now = drive(fleet, cab, "01"[cab % 2] * 3)
        if cab % 3 == 0:
            fleet.unavailable(cab, time=clock.now)
    before = fleet.cabs(now=clock.now)
    for cab in range(3):
        drive(fleet, cab, "0011" * 675, start=START - 2 * DAY_S, step_km=0)
    assert fleet.cabs(now=clock.now) == before
    assert Fleet.restore(fleet.snapshot(), tiny, clock=clock).cabs(now=clock.now) == before


@pytest.mark.parametrize("wild_s", [1000, YEARS_AHEAD])
def test_a_run_of_wild_times_costs_a_replayed_cab_nothing(tiny, wild_s):
    fleet = Fleet(tiny)
    fleet.trip_started(7, time=START, trip_id="a")
    before = fleet.cabs(now=(now := drive(fleet, 7, "111")))
    for step in range(2000):
        fleet.fix(7, time=wild_s + step * 15, **HERE)
        if step % 2:
            fleet.trip_ended(7, time=wild_s + step * 15)
    assert fleet.cabs(now=now) == before


@pytest.mark.parametrize("told_by", ["flag", "event"])
@pytest.mark.parametrize("fast_s", [180, HOUR_S, 10**9])
def test_a_fast_clock_is_judged_by_receipt_and_reported(fleet, clock, told_by, fast_s):
    for step, clock.now in enumerate(range(START, START + 4000, 60)):
        if step == 31 and told_by == "event":
            fleet.trip_started(7, time=clock.now + fast_s)
        occupied = step >= 31 if told_by == "flag" else None
        fleet.fix(7, time=clock.now + fast_s, occupied=occupied, **east(0.1 * step))
    cab = fleet.cab(7, now=clock.now)
    assert (cab.state, cab.as_of, cab.troubles) == ("busy", clock.now, ("bad_clock",))
    assert {180: "3 minutes", HOUR_S: "60 minutes", 10**9: "days"}[fast_s] + " fast" in cab.message
    assert fleet.trip(7, now=clock.now).start_time == START + 31 * 60
    assert fleet.stats(now=clock.now).troubles["bad_clock"] == 1

    clock.now += 400
    fleet.fix(7, time=clock.now + 100, **east(6.7))
    assert fleet.cab(7, now=clock.now + 100).message is None


@pytest.mark.parametrize("at_first_s", [HOUR_S + 300, 2 * HOUR_S, 11 * HOUR_S])
def test_a_fast_clock_that_is_put_back_is_followed(fleet, clock, at_first_s):
    for step, clock.now in enumerate(range(START, START + 300, 15)):
        fast_s = at_first_s if step < 10 else HOUR_S
        fleet.fix(7, time=clock.now + fast_s, occupied=step >= 10, **east(0.1 * step))
    cab = fleet.cab(7, now=clock.now)
    assert (cab.state, cab.as_of) == ("busy", clock.now)


def test_a_fare_in_a_fast_clocks_backlog_ends_its_job(fleet, clock):
    fleet.sent(7, time=START, job_id="a", **HERE)
    clock.now += 900
    drive(fleet, 7, "00" + "1" * 50 + "00", start=START + HOUR_S)
    cab = fleet.cab(7, now=clock.now)
    assert (cab.state, cab.longitude) == ("idle", east(53 * 0.15)["longitude"])


def test_a_fast_clocks_trip_start_may_come_again_much_later(fleet, clock):
    for clock.now in range(START, START + 2 * HOUR_S, 60):
        fleet.fix(7, time=clock.now + HOUR_S, **HERE)
        if clock.now in (START + 300, START + 1500):
            fleet.trip_started(7, time=START + 300 + HOUR_S)
        if clock.now == START + 900:
            fleet.trip_ended(7, time=clock.now + HOUR_S)
        assert clock.now < START + 900 or fleet.states(now=clock.now) == {"7": "idle"}


def test_a_clock_that_was_put_right_moves_no_planned_event(fleet, clock):
    for fast_s, clock.now in (HOUR_S, START), (0, START + 60):
        fleet.fix(7, time=clock.now + fast_s, occupied=False, **HERE)
    fleet.off_duty(7, time=clock.now + 3000)
    assert fleet.states(now=clock.now) == {"7": "idle"}


@pytest.mark.parametrize(("paying_s", "state"), [(60, "idle"), (240, "idle"), (600, "stale")])
def test_a_parked_position_outlasts_the_paying(fleet, clock, paying_s, state):
    parked_s = drive(fleet, 7, "11", start=START - 15)
    for clock.now in range(START + paying_s, START + 1500, 60):
        fleet.fix(7, time=clock.now, measured_at=parked_s, occupied=False, **east(0.15))
    assert fleet.states(now=clock.now) == {"7": state}


def test_a_fix_is_judged_by_its_own_time_of_receipt(tiny):
    fleet = Fleet(tiny)
    fleet.fix(7, time=START + HOUR_S, received_at=START, occupied=False, **HERE)
    fleet.fix(8, time=START + 120, received_at=START, occupied=False, **HERE)
    assert [cab.as_of for cab in fleet.cabs(now=START + 120)] == [START, START + 120]


@pytest.mark.parametrize("early_s", [0, 150])
def test_a_fast_clocks_trip_start_counts_even_before_its_first_fix(fleet, clock, early_s):
    fleet.trip_started(7, time=START + HOUR_S - early_s)
    fleet.fix(7, time=START + HOUR_S, **HERE)
    assert fleet.trip(7, now=START).start_time == START - early_s


def test_a_planned_change_of_duty_outlasts_a_silence(tiny, fleet, clock):
    drive(fleet, 7, "00")
    fleet.off_duty(7, time=START + 4 * HOUR_S)
    clock.now += 5 * HOUR_S
    fleet = Fleet.restore(fleet.snapshot(), tiny, clock=clock)
    assert fleet.states(now=drive(fleet, 7, "0", start=clock.now)) == {"7": "off_duty"}


def test_callers_go_even_if_the_trackers_clock_is_frozen(fleet, clock):
    fleet.trip_started(7, time=START, caller_id="351 of Ana")
    fleet.trip_ended(7, time=START + 60)
    for clock.now in range(START, START + DAY_S, 600):
        fleet.fix(7, time=1000, **HERE)
    assert b"Ana" not in fleet.snapshot()


def test_an_event_that_is_planned_ahead_waits_for_its_time(fleet, clock):
    fleet.off_duty(7, time=START + 5 * HOUR_S)
    for clock.now in range(START, START + 6 * HOUR_S, 60):
        fleet.fix(7, time=clock.now, occupied=False, **HERE)
        assert offered(fleet, clock.now) == ["7"] * (clock.now < START + 5 * HOUR_S)


@pytest.mark.parametrize("value", [None, "soon", float("nan"), START * 1000.0])
def test_a_bad_clock_is_refused(tiny, value):
    with pytest.raises(InputError, match="clock"):
        Fleet(tiny, clock=value)
    with pytest.raises(InputError, match="seconds"):
        Fleet(tiny, clock=lambda: value).fix(7, time=START, **HERE)


@pytest.mark.parametrize(
    "then", ["drives on", "never ends", "never boards", "silent", "all silent"]
)
def test_personal_data_is_gone_within_a_day(fleet, clock, then):
    place = east(1.2345)
    fleet.sent(7, time=START, job_id="job of Ana", **place)
    fleet.destination_known(7, time=START, **place)
    fleet.trip_started(7, time=YEARS_AHEAD, caller_id="351 of Ana")
    if then != "never boards":
        fleet.trip_started(7, time=START + 60, caller_id="351 of Ana", trip_id="trip of Ana")
    for clock.now in range(START, START + 300, 30):
        fleet.fix(7, time=clock.now, **place)
    if not then.startswith("never"):
        fleet.trip_ended(7, time=clock.now)
    secrets = b"Ana", str(place["longitude"]).encode(), struct.pack("<d", place["longitude"])
    assert all(secret in fleet.snapshot() for secret in secrets)

    for clock.now in range(START + 1200, START + DAY_S, 1200):
        if then != "all silent":
            fleet.fix(8 if then == "silent" else 7, time=clock.now, **HERE)
    assert not any(secret in fleet.snapshot() for secret in secrets)


@pytest.mark.parametrize("is_live", [True, False])
@pytest.mark.parametrize("trouble", ["none", "future fixes", "1970 fixes", "stuck flag"])
def test_what_is_held_stops_growing(tiny, clock, trouble, is_live):
    fleet, sizes = Fleet(tiny, clock=clock if is_live else Clock(START + 10**8)), []
    for step in range(2400 if trouble == "stuck flag" else 1200):
        clock.now = START + 60 * step
        fleet.fix(7, time=clock.now, occupied=trouble == "stuck flag", **HERE)
        if trouble == "future fixes":
            fleet.fix(7, time=YEARS_AHEAD + step, **HERE)
        elif trouble == "1970 fixes" and step % (2 if is_live else 300) == 0:
            fleet.fix(7, time=step, **HERE)
        sizes.append(len(fleet.snapshot()))
    third = len(sizes) // 3
    assert max(sizes[2 * third :]) < 1.2 * max(sizes[third : 2 * third])
    assert fleet.states(now=clock.now) == {"7": "stale" if trouble == "stuck flag" else "idle"}


def test_a_flood_of_marks_is_capped(fleet):
    for step in range(5000):
        fleet.trip_ended(7, time=YEARS_AHEAD + step)
    assert fleet.snapshot().count(b"trip_ended") < 1200


def test_a_flood_of_new_ids_neither_erases_nor_stays(fleet, clock):
    for ghost in range(3000):
        fleet.fix(f"ghost {ghost}", time=YEARS_AHEAD + ghost, **HERE)
    chatter(fleet, clock, START + 3 * HOUR_S)
    assert len(offered(fleet, clock.now)) == 6
    assert b"ghost" not in fleet.snapshot()


@pytest.mark.parametrize(
    ("event", "days", "after"),
    [
        ("trip_ended", 3, "idle"),
        ("unavailable", 3, "unavailable"),
        ("trip_started", 3, "unknown"),
        ("trip_ended", 9, "unknown"),
        ("off_duty", 30, "off_duty"),
    ],
)
def test_a_cabs_state_outlasts_its_fixes_by_a_week(tiny, fleet, clock, event, days, after):
    getattr(fleet, event)(7, time=START)
    drive(fleet, 7, "---")
    drive(fleet, 7, "---", start=START - 2 * DAY_S)
    chatter(fleet, clock, START + days * DAY_S, step_s=7200, cabs=1)
    assert "7" not in fleet.states(now=START + 30)
    fleet = Fleet.restore(fleet.snapshot(), tiny, clock=clock)
    fleet.fix(7, time=clock.now, **HERE)
    assert fleet.states(now=clock.now)["7"] == after


def test_a_restart_does_not_count_as_hearing_a_cab(tiny, fleet, clock):
    drive(fleet, 7, "111")
    for hours in (1, 2.5):
        clock.now = START + hours * HOUR_S
        fleet = Fleet.restore(fleet.snapshot(), tiny, clock=clock)
        assert len(fleet.states(now=START + 30)) == (hours < 2)


def test_a_long_trip_keeps_its_whole_trace(fleet, clock):
    fleet.trip_started(7, time=START, trip_id="long")
    for step in range(720):
        clock.now = START + 15 * step
        fleet.fix(7, time=clock.now, **east(0.05 * step))
    trip = fleet.trip(7, now=clock.now)
    assert (trip.trip_id, trip.start_time, len(trip.points)) == ("long", START, 720)


def test_a_replay_recovers_after_every_time_was_wrong(tiny):
    fleet = Fleet(tiny)
    chatter(fleet, Clock(YEARS_AHEAD), YEARS_AHEAD + DAY_S)
    chatter(fleet, Clock(), START + DAY_S)
    now = drive(fleet, "other 0", "111", start=START + DAY_S + 15)
    assert fleet.states(now=now)["other 0"] == "busy"
    assert fleet.states(now=START + DAY_S - 600)["other 1"] == "idle"


def test_the_first_cabs_back_after_an_outage_keep_their_trips(fleet, clock):
    chatter(fleet, clock, START + HOUR_S, cabs=20)
    clock.now = START + 3 * DAY_S + 1500
    now = drive(fleet, "other 0", "1" * 1500, start=START + 3 * DAY_S, step_s=1, step_km=0.01)
    assert len(fleet.trip("other 0", now=now).points) == 1500


def test_a_full_fleet_refuses_new_cabs_until_one_has_long_been_silent(tiny, clock):
    fleet = Fleet(tiny, clock=clock, max_cabs=2)
    drive(fleet, "live", "000")
    drive(fleet, "gone", "000")
    for clock.now, time in [
        (START + 60, START + 60),
        (START + 3000, YEARS_AHEAD),
        (START + 3000, 0),
    ]:
        with pytest.raises(InputError, match="full"):
            fleet.available("new", time=time)
    drive(fleet, "live", "000", start=clock.now)
    clock.now = START + 3700
    for cab in ("new", "live"):
        now = drive(fleet, cab, "000", start=clock.now)
    assert fleet.states(now=now) == {"live": "idle", "new": "idle"}
