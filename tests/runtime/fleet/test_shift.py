"""What a cab's events mean over a real shift."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from runtime import Fleet, InputError, ModelError, Predictor
from runtime.core.meter import flickers

from ...helpers import FORMAT_1_MODEL, TINY_MODEL, assert_same
from .driving import HERE, NULL_ISLAND, START, drive, east, offered

DOWNTOWN = {"longitude": -8.61, "latitude": 41.15}
AIRPORT = {"longitude": -8.67, "latitude": 41.24}


@pytest.fixture
def fleet(tiny):
    return Fleet(tiny)


def state(fleet, now):
    (only,) = fleet.states(now=now).values()
    return only


@pytest.mark.parametrize(
    ("event", "after"),
    [("available", "idle"), ("trip_started", "busy"), ("trip_ended", "idle")],
)
def test_an_unavailable_cab_moves_but_is_not_offered_until_told(fleet, event, after):
    fleet.trip_ended(7, time=START)
    fleet.unavailable(7, time=START)  # Sent to a job in the second that it came free.
    now = drive(fleet, 7, "----")
    (cab,) = fleet.cabs(now=now)
    assert (cab.state, cab.longitude) == ("unavailable", pytest.approx(east(0.45)["longitude"]))
    assert offered(fleet, now) == []
    getattr(fleet, event)(7, time=now)
    assert (state(fleet, now), offered(fleet, now)) == (after, ["7"])


@pytest.mark.parametrize(
    ("flags", "expected"),
    [("0000", "unavailable"), ("0011", "busy"), ("0100", "unavailable"), ("1100", "idle")],
)
def test_only_a_real_change_of_flag_makes_a_cab_available(fleet, flags, expected):
    fleet.unavailable(7, time=START - 1)
    assert state(fleet, drive(fleet, 7, flags)) == expected


def test_an_unavailable_cab_on_a_trip_is_predicted_but_not_offered(fleet):
    now = drive(fleet, 7, "1111")
    fleet.unavailable(7, time=now - 1)
    assert (state(fleet, now), offered(fleet, now)) == ("unavailable", [])
    assert fleet.predict(now=now)[0].status == "ok"
    fleet.available(7, time=now)
    assert (state(fleet, now), offered(fleet, now)) == ("busy", ["7"])


def test_a_cab_on_a_break_with_its_tracker_off_is_not_stale(fleet):
    fleet.unavailable(7, time=START)
    assert state(fleet, START + 1800) == "unavailable"


def test_flags_give_the_trips_that_events_would(tiny):
    flagged, told = Fleet(tiny), Fleet(tiny)
    now = drive(flagged, 7, "0011100111")
    drive(told, 7, "-" * 10)
    for step, event in [(0, "ended"), (2, "started"), (5, "ended"), (7, "started")]:
        getattr(told, f"trip_{event}")(7, time=START + 15 * step)
    for moment in range(START, now + 1, 5):
        assert flagged.cabs(now=moment) == told.cabs(now=moment)


def test_a_flag_that_lags_behind_the_events_does_not_undo_them(fleet):
    fleet.trip_started(7, time=START + 20, trip_id="a")
    fleet.trip_ended(7, time=START + 80)
    now = drive(fleet, 7, "00011111")
    assert fleet.predict(now=START + 70)[0].trip_id == "a"
    assert state(fleet, now) == "idle"


def test_a_flicker_is_believed_only_until_the_next_fix(tiny):
    fleet, steady, raw = Fleet(tiny), Fleet(tiny), Fleet(tiny, keep_flickers=True)
    now = drive(fleet, 7, "111101")
    drive(steady, 7, "111111")
    drive(raw, 7, "111101")
    assert state(fleet, now - 1) == "idle"
    assert fleet.cabs(now=now) == steady.cabs(now=now)
    assert raw.trip(7, now=now).start_time == now


def test_one_vacant_fix_at_a_standstill_is_a_change_of_passenger(fleet):
    now = drive(fleet, 7, "111101", step_s=60, step_km=0.01)
    assert fleet.trip(7, now=now).start_time == now


@given(st.text("01", min_size=1, max_size=14), st.sampled_from([5, 15, 90]), st.randoms())
def test_flags_in_any_order_give_the_trip_that_a_log_would(tiny, flags, step_s, random):
    times = START + step_s * np.arange(len(flags), dtype=float)
    places = [east(km) for km in np.cumsum([random.choice([0, 0.3]) for _ in flags])]
    hired, fleet = np.array([flag == "1" for flag in flags]), Fleet(tiny)
    for row in random.sample(range(len(flags)), len(flags)):
        fleet.fix(7, time=times[row], occupied=hired[row], **places[row])
        fleet.states(now=times[row])
    hired[flickers(times, np.array([[*place.values()] for place in places]), hired)] ^= True
    trip, under_way = fleet.trip(7, now=times[-1]), np.cumprod(hired[::-1])[::-1] > 0
    assert ([] if trip is None else trip.times.tolist()) == times[under_way].tolist()


@pytest.mark.parametrize("occupied", ["false", 2, float("nan"), []])
def test_a_flag_that_is_neither_true_nor_false_is_refused(fleet, occupied):
    with pytest.raises(InputError, match="occupied"):
        fleet.fix(7, time=START, occupied=occupied, **HERE)
    assert len(fleet) == 0


@pytest.mark.parametrize(
    ("events", "trip_id"),
    [
        ([("started", 9, "a"), ("ended", 9, "a")], None),
        ([("started", 9, "a"), ("ended", 9, None)], "a"),
        ([("started", 0, "a"), ("ended", 9, "a"), ("started", 9, "b")], "b"),
        ([("started", 0, "a"), ("ended", 9, "a"), ("started", 9, "a")], "a"),
        ([("started", 0, "a"), ("started", 5, "b"), ("ended", 9, "a")], "b"),
        ([("started", 9, "a"), ("ended", 9, "a"), ("started", 9, "b")], "b"),
        ([("started", 0, 7), ("ended", 9, "7.0")], None),
        ([("started", 0, None), ("ended", 9, "a")], None),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_an_end_with_a_trip_id_ends_that_trip(fleet, events, trip_id, order):
    for event, second, name in events[::order]:
        getattr(fleet, f"trip_{event}")(7, time=START + second, trip_id=name)
    assert fleet.predict(now=START + 9).trip_id.tolist() == [trip_id] * (trip_id is not None)


@pytest.mark.parametrize("stray_every", range(2, 62))
def test_a_parked_cab_whose_end_was_lost_goes_stale_until_it_drives_on(fleet, stray_every):
    fleet.trip_started(7, time=START)
    parked = drive(fleet, 7, "-" * 20)
    for step, drift_km in enumerate(np.random.default_rng(0).normal(0, 0.02, 200), start=1):
        stray_km = 0.5 * (step % stray_every == 0)
        fleet.fix(7, time=parked + 15 * step, **east(2.85 + drift_km + stray_km))
    assert state(fleet, parked + 1200) == "busy"
    assert {state(fleet, parked + 15 * step) for step in range(121, 201)} == {"stale"}
    now = parked + 3000
    (cab,) = fleet.cabs(now=now)
    assert (cab.state, cab.prediction.status, offered(fleet, now)) == ("stale", "stale", [])
    assert "parked" in cab.message
    assert cab.prediction.message == cab.message
    # Its first step is to where its strays fall. With half its fixes there, that may be its spot.
    for step in range(1, 4 if stray_every == 2 else 3):
        fleet.fix(7, time=now + 15 * step, **east(3.2 + 0.2 * step))
    assert state(fleet, now + 15 * step) == "busy"


def test_a_trip_that_never_ends_goes_stale_though_the_cab_drives(fleet):
    now = drive(fleet, 7, "1" * 146, step_s=300, step_km=0.3)
    assert state(fleet, now - 600) == "busy"
    assert "over 12 hours" in fleet.predict(now=now)[0].message
    assert state(fleet, now) == "stale"


@pytest.mark.parametrize(
    ("event", "after"),
    [("trip_ended", "idle"), ("unavailable", "unavailable"), ("trip_started", "unknown")],
)
def test_a_cab_comes_back_from_a_long_silence(fleet, event, after):
    getattr(fleet, event)(7, time=START)
    fleet.fix(7, time=START, **HERE)
    assert fleet.states(now=START + 7000) == {}
    fleet.fix(7, time=START + 7200, **HERE)
    assert state(fleet, START + 7200) == after
    assert offered(fleet, START + 7200) == ["7"] * (after == "idle")


def test_a_cab_that_fell_silent_on_a_trip_is_idle_when_it_signs_on_again(fleet):
    drive(fleet, 7, "111")
    fleet.available(7, time=START + 7200)
    assert state(fleet, START + 7200) == "idle"


def test_late_fixes_show_that_there_was_no_silence(fleet):
    drive(fleet, 7, "111")
    fleet.available(7, time=START + 5000)
    assert state(fleet, START + 5000) == "idle"
    drive(fleet, 7, "1" * 50, start=START + 100, step_s=100)
    assert state(fleet, START + 5000) == "busy"


def test_a_hired_flag_after_a_long_silence_is_a_new_trip(fleet):
    drive(fleet, 7, "111")
    now = drive(fleet, 7, "111", start=START + 7200)
    assert fleet.trip(7, now=now).start_time == START + 7200


@pytest.mark.parametrize("flag", "01")
@pytest.mark.parametrize("wild_s", [0, START - 1024 * 7 * 86_400, 2_000_000_000])
@pytest.mark.parametrize("wild_flag", [False, True])
def test_a_wild_time_changes_nothing(tiny, flag, wild_s, wild_flag):
    fleet, clean = Fleet(tiny), Fleet(tiny)
    now = drive(clean, 7, flag * 6)
    drive(fleet, 7, flag * 6)
    fleet.fix(7, time=wild_s, occupied=wild_flag, **east(3))
    for moment in (now, now + 400):
        assert fleet.cabs(now=moment) == clean.cabs(now=moment)


@pytest.mark.parametrize("wild", [NULL_ISLAND, {"longitude": 120, "latitude": 60}])
@pytest.mark.parametrize("order", [1, -1])
def test_a_wild_position_never_replaces_a_good_one(fleet, wild, order):
    for place in [HERE, wild][::order]:
        fleet.fix(7, time=START, **place)
    assert fleet.cabs(now=START)[0].longitude == HERE["longitude"]


@pytest.mark.parametrize("event", ["trip_ended", "trip_started"])
def test_a_cab_that_sends_only_wild_positions_goes_stale(fleet, event):
    getattr(fleet, event)(7, time=START)
    fleet.fix(7, time=START, **HERE)
    for second in range(15, 400, 15):
        fleet.fix(7, time=START + second, **NULL_ISLAND)
    assert offered(fleet, START + 300) == ["7"]
    (cab,) = fleet.cabs(now=START + 390)
    assert (cab.state, cab.as_of) == ("stale", START)
    assert cab.message == "no usable fix for 390 s; its tracker reports the position 0, 0"
    assert offered(fleet, START + 390) == []


def test_an_idle_cabs_jump_is_believed_once_a_second_fix_agrees(fleet):
    now = drive(fleet, 7, "000", step_km=0)
    for second, km in [(15, 0), (30, 50)]:
        fleet.fix(7, time=now + second, **east(50))
        assert fleet.cabs(now=now + second)[0].longitude == pytest.approx(east(km)["longitude"])


@pytest.mark.parametrize("flag", "01")
@pytest.mark.parametrize(
    ("place", "words"),
    [(east(250), "outside"), (east(5000), "outside"), ({"longitude": 50, "latitude": 10}, "swap")],
)
def test_a_cab_outside_the_area_gets_no_job_and_says_why(fleet, flag, place, words):
    for now in range(START, START + 60, 15):
        fleet.fix(7, time=now, occupied=flag == "1", **place)
    assert words in fleet.cab(7, now=now).message
    assert offered(fleet, now) == []
    assert fleet.stats(now=now).troubles["outside_area"] == 1


def test_the_meter_alone_starts_and_ends_trips_and_keeps_a_cab_listed(tiny):
    fleet, plain = Fleet(tiny), Fleet(tiny)
    now = drive(fleet, 7, "00")
    fleet.meter(7, time=now + 5, occupied=True)
    assert (state(fleet, now + 5), offered(fleet, now + 5)) == ("busy", [])
    assert fleet.cab(7, now=now + 5).message == "the trace has no fixes"
    plain.trip_started(7, time=now + 5)
    for each in (fleet, plain):
        last = drive(each, 7, "111", start=now + 15)
    for second in (-7, 0, 1):
        fleet.meter(7, time=last + second, occupied=True)
    assert fleet.cabs(now=last + 1) == plain.cabs(now=last + 1)
    fleet.meter(7, time=last + 5, occupied=False)
    assert (state(fleet, last + 5), offered(fleet, last + 5)) == ("idle", ["7"])

    for now in range(last + 600, last + 7201, 600):
        fleet.meter(7, time=now)
    cab = fleet.cab(7, now=now)
    assert (cab.state, cab.troubles, offered(fleet, now)) == ("stale", ("no_position",), [])


def test_a_stray_future_fix_keeps_no_silent_cab_counted(fleet):
    now = drive(fleet, 7, "000") + 7200
    fleet.fix(7, time=2_000_000_000, **HERE)
    assert (fleet.states(now=now), len(fleet)) == ({}, 0)
    fleet.fix(7, time=now + 15, **HERE)
    assert len(fleet) == 1


@pytest.mark.parametrize("name", ["stale_after_s", "expire_after_s", "max_cabs"])
@pytest.mark.parametrize("value", [None, "soon", np.nan, -1])
def test_a_bad_setting_is_named(tiny, name, value):
    with pytest.raises(InputError, match=name):
        Fleet(tiny, **{name: value})


def test_a_forecast_does_not_change_with_the_fleet(fleet):
    now = drive(fleet, 7, "111")
    forecast = fleet.forecast(now=now)
    before = forecast.rank(**HERE).arrival_s.tolist(), list(forecast.predictions)
    fleet.predict(now=now).latitude[:] = 0
    assert_same(fleet.predict(now=now), before[1])
    fleet.forecast(now=drive(fleet, 7, "1" * 9))
    assert (forecast.rank(**HERE).arrival_s.tolist(), list(forecast.predictions)) == before


def test_a_reloaded_model_answers_at_once(tiny):
    predictor = Predictor(FORMAT_1_MODEL)
    fleet = Fleet(predictor)
    fleet.fix(7, time=START, occupied=True, **HERE)
    before = fleet.predict(now=START)[0]
    predictor.reload(TINY_MODEL)
    assert fleet.predict(now=START)[0] == tiny.predict(fleet.trip(7, now=START)) != before


def bound_for_airport(fleet, now):
    (answer,) = fleet.predict(now=now)
    return {"longitude": answer.longitude, "latitude": answer.latitude} == AIRPORT


def test_a_destination_holds_from_its_time_until_its_trip_ends(porto):
    fleet = Fleet(porto)
    fleet.destination_known(7, time=START + 10, **AIRPORT)
    for start in (START, START + 60):
        fleet.trip_started(7, time=start)
        fleet.fix(7, time=start, **DOWNTOWN)
    assert [bound_for_airport(fleet, START + s) for s in (5, 10, 60)] == [False, True, False]
    assert_same(fleet.predict(now=START + 10), [porto.predict(fleet.trip(7, now=START + 10))])


@pytest.mark.parametrize(("event", "holds"), [("unavailable", True), ("available", False)])
def test_a_destination_before_the_pickup_is_the_next_trips_if_the_cab_was_sent(porto, event, holds):
    fleet = Fleet(porto)
    getattr(fleet, event)(7, time=START)
    fleet.destination_known(7, time=START, **AIRPORT)
    fleet.fix(7, time=START + 100, occupied=False, **DOWNTOWN)
    fleet.fix(7, time=START + 200, occupied=True, **DOWNTOWN)
    assert bound_for_airport(fleet, START + 200) == holds


def test_a_destination_may_come_just_before_the_first_hired_fix(porto):
    fleet = Fleet(porto)
    fleet.fix(7, time=START, occupied=False, **DOWNTOWN)
    fleet.destination_known(7, time=START + 5, **AIRPORT)
    fleet.fix(7, time=START + 15, occupied=True, **DOWNTOWN)
    assert bound_for_airport(fleet, START + 15)


def test_a_destination_that_the_cab_drives_away_from_is_doubted(tiny):
    fleet, untold = Fleet(tiny), Fleet(tiny)
    fleet.destination_known(7, time=START, **east(-1))
    now = drive(fleet, 7, "1" * 30)
    drive(untold, 7, "1" * 30)
    assert fleet.predict(now=START + 150)[0].radius_m == 0
    cab, (expected,) = fleet.cab(7, now=now), untold.predict(now=now)
    assert (cab.state, cab.troubles, offered(fleet, now)) == ("busy", ("off_course",), ["7"])
    assert "4.3 km away from its destination" in cab.message
    assert_same(fleet.predict(now=now), [replace(expected, message=cab.message)])
    assert fleet.trip(7, now=now).destination is None


def test_a_far_destination_keeps_its_note(tiny):
    fleet = Fleet(tiny)
    fleet.destination_known(7, time=START, **east(500))
    (answer,) = fleet.predict(now=(now := drive(fleet, 7, "111")))
    assert answer.message == tiny.predict(fleet.trip(7, now=now)).message is not None


def test_a_destination_that_cannot_be_used_is_refused_and_costs_nothing(format_1):
    fleet = Fleet(format_1)
    now = drive(fleet, 7, "111")
    with pytest.raises(InputError, match="swapping"):
        fleet.destination_known(7, time=now, longitude=50, latitude=10)
    with pytest.raises(ModelError, match="format 1"):
        fleet.destination_known(7, time=now, **HERE)
    assert fleet.predict(now=now)[0].status == "ok"
