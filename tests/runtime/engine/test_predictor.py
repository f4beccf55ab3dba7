import math
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from runtime import DeviceError, InputError, ModelError, Predictor, Trip, Trips
from runtime.core.geo import haversine_km

from ... import city
from ...helpers import ROOT, assert_same, errors_km

TRIPS = [
    replace(trip, points=trip.points[: 1 + row % 20])
    for row, trip in enumerate(city.simulate(600, 5))
]
HERE = (10.0, 50.0)
DRIVE = [(10.0 + 0.002 * step, 50.0) for step in range(12)]
START = city.FIRST_START


def test_the_bundled_model_follows_a_real_trip(porto):
    points = [
        (-8.611794, 41.140557),
        (-8.613702, 41.140341),
        (-8.614395, 41.141979),
        (-8.612793, 41.143851),
    ]
    answer = porto.predict(Trip(points, times=[1408039037 + s for s in (0, 60, 135, 165)]))
    assert (answer.ok, answer.status, answer.as_of) == (True, "ok", 1408039202)
    ended = np.array([-8.589402, 41.163309])
    assert errors_km(answer, ended) < haversine_km(np.array(points[-1]), ended)
    assert 500 < answer.radius_m < 6000
    assert 0 < answer.remaining_low_s < answer.remaining_s < answer.remaining_high_s < 3600


def test_an_answer_does_not_depend_on_its_batch(tiny):
    alone = [tiny.predict(trip) for trip in TRIPS]
    assert_same(tiny.predict_batch(TRIPS), alone)
    assert_same(tiny.predict_batch(TRIPS[:5]), alone[:5])
    assert_same(tiny.predict_batch(TRIPS[::-7]), alone[::-7])
    assert_same(tiny.predict_batch(TRIPS * 15)[-600:], alone)


def test_a_short_list_from_a_model_with_no_radius_or_times():
    paper = Predictor(ROOT / "reference" / "release-0.1.0" / "paper.onnx")
    answers = paper.predict_batch(TRIPS[:3])
    assert_same(answers, paper.predict_batch(iter(TRIPS[:3])))
    assert answers.ok.all()
    assert np.isnan(answers.radius_m).all()


def test_arrays_give_the_answers_of_objects(tiny):
    trips = [Trip(t.points, start_time=t.start_time, taxi_id=t.taxi_id) for t in TRIPS]
    columns = Trips(
        np.concatenate([trip.points for trip in trips]),
        np.array([len(trip.points) for trip in trips]),
        start_time=np.array([trip.start_time for trip in trips], dtype="datetime64[s]"),
        taxi_id=np.array([trip.taxi_id for trip in trips]),
    )
    assert_same(tiny.predict_batch(columns), tiny.predict_batch(trips))


@pytest.mark.parametrize(
    "arguments",
    [
        {"points": [HERE], "lengths": [2]},
        {"points": [HERE], "lengths": [1.5]},
        {"points": [["a", "b"]], "lengths": [1]},
        {"points": [HERE], "lengths": [1], "times": [1, 2]},
        {"points": [HERE], "lengths": [1], "taxi_id": "7"},
    ],
)
def test_columns_that_do_not_fit_together_are_refused(arguments):
    with pytest.raises(InputError):
        Trips(**arguments)


@pytest.mark.parametrize(
    ("trip", "status", "hint"),
    [
        (Trip([]), "empty_trace", "no fixes"),
        (Trip(None), "empty_trace", "no fixes"),
        (Trip([*DRIVE * 5, (math.nan, 50), *DRIVE * 5]), "not_finite", "fix 61"),
        (Trip([HERE, (10, math.inf)]), "not_finite", "fix 2"),
        (Trip([HERE, (190, 50)]), "out_of_range", "fix 2"),
        (Trip([(-74, 40.7)]), "outside_area", "latitude"),
        (Trip([(50, 10)]), "outside_area", "swapping longitude and latitude"),
        (Trip([(10, 50, 3)]), "malformed", "pairs"),
        (Trip([("10", "50")]), "malformed", "pairs"),
        pytest.param(
            Trip([np.array([[10.0], [50.0]])]),
            "malformed",
            "pairs",
            marks=pytest.mark.skipif(
                np.lib.NumpyVersion(np.__version__) < "2.4.0",
                reason="this numpy takes an array of one for a number",
            ),
        ),
        (Trip([HERE], times=np.array([15], "m8[s]")), "bad_time", "neither"),
        (Trip([10, 50]), "malformed", "pairs"),
        (Trip([HERE] * 100_001), "too_many_fixes", "100,000"),
        (Trip([HERE], start_time=START * 1000), "bad_time", "milliseconds"),
        (Trip([HERE], start_time=datetime(2014, 6, 2)), "bad_time", "time zone"),
        (Trip([HERE], times=[START, START]), "bad_time", "one value for each"),
        (Trip([HERE] * 3, times=[START, math.nan, START]), "bad_time", "Unix seconds"),
    ],
)
def test_a_bad_trip_gets_a_status_and_spares_its_neighbours(tiny, trip, status, hint):
    before, bad, after = tiny.predict_batch([TRIPS[3], trip, TRIPS[4]])
    assert bad == tiny.predict(trip) == tiny.predict_batch([*TRIPS[:99], trip, *TRIPS])[99]
    assert (bad.ok, bad.status, bad.latitude, bad.radius_m) == (False, status, None, None)
    assert hint in bad.message
    assert_same([before, after], map(tiny.predict, TRIPS[3:5]))


@pytest.mark.parametrize(
    "fixes",
    [
        [[10, 50], (10.001, 50.0)],
        [[np.float64(10), np.float32(50)], np.array(HERE)],
        [[Decimal(10), Decimal(50)]],
        [[10.0], [50.0, 10.0, 50.0]],  # As long as two good ones.
        [["8 letter", 50.0]],  # Likewise.
        [[10.0, None], {10.0: 50.0}],
        [[10.0, 10**400]],
        [HERE, memoryview(np.array([10.0, 0.0, 50.0]))[::2]],
        [DRIVE] * 3,
        [["\ud800", 50.0]],
    ],
)
def test_odd_fixes_are_read_in_a_long_list_as_they_are_alone(tiny, fixes):
    trips = [*TRIPS[:60], Trip(fixes), *TRIPS[60:70]]
    assert_same(tiny.predict_batch(trips), map(tiny.predict, trips))


def test_float32_coordinates_are_widened_before_any_arithmetic(tiny):
    narrow, times = np.array(DRIVE, np.float32), [START + 13 * i for i in range(len(DRIVE))]
    answer = tiny.predict(Trip(list(narrow), times=times))
    assert answer == tiny.predict_batch(iter([Trip(narrow.tolist(), times=times)]))[0]


def test_spellings_of_one_id_agree(tiny):
    spellings = [2003, "2003", 2003.0, " 2003.0", np.int64(2003), b"2003"]
    answers = [tiny.predict(Trip([HERE], caller_id=value)) for value in spellings]
    assert answers == answers[:1] * len(spellings)
    anonymous = tiny.predict(Trip([HERE]))
    assert answers[0] != anonymous
    assert [tiny.predict(Trip([HERE], caller_id=value)) for value in ("NA", 9, math.nan)] == [
        anonymous
    ] * 3


def test_spellings_of_one_instant_agree(tiny):
    moment = datetime.fromtimestamp(START, UTC)
    spellings = [
        START,
        float(START),
        np.int64(START),
        Decimal(START),
        np.datetime64(START * 10**9, "ns"),
        moment,
        moment.astimezone(timezone(timedelta(hours=-7))),
    ]
    answers = [tiny.predict(Trip(DRIVE, start_time=value)) for value in spellings]
    answers.append(
        tiny.predict(Trip(DRIVE, times=[moment + timedelta(seconds=15 * i) for i in range(12)]))
    )
    for value, beside, count in product(spellings, (START, None), (1, 40)):
        others = [Trip(DRIVE, start_time=beside)] * count
        answers.append(tiny.predict_batch([*others, Trip(DRIVE, start_time=value)])[-1])
    assert_same(answers, answers[:1] * len(answers))
    assert answers[0].as_of == START + 165


@pytest.mark.parametrize("interval_s", [1, 5, 30, 60])
def test_another_rate_of_fixes_is_brought_to_the_models(tiny, interval_s):
    def steady(step_s):
        seconds = range(0, 301, step_s)
        return Trip(
            [(10 + s * 1e-4, 50 - s * 5e-5) for s in seconds], times=[START + s for s in seconds]
        )

    assert_same([tiny.predict(steady(interval_s))], [tiny.predict(steady(15))])


def test_predictions_are_columns_and_a_sequence(tiny):
    answers = tiny.predict_batch([Trip([HERE], trip_id=7), Trip([])])
    assert answers.ok.tolist() == [True, False]
    assert np.isnan(answers.latitude[1])
    assert answers.trip_id.tolist() == ["7", None]
    assert answers[0].as_of is None
    assert list(answers) == [answers[0], answers[-1]] == answers[:]
    assert len(tiny.predict_batch([])) == 0


def test_a_missing_setting_never_means_porto():
    with pytest.raises(ModelError, match="path"):
        Predictor(None)
    with pytest.raises(DeviceError, match="cpu, cuda, auto"):
        Predictor(device="gpu")


numbers = st.floats() | st.integers() | st.just(10**400)
fixes = st.tuples(st.floats(5, 15), st.floats(45, 55)) | st.tuples(numbers, numbers) | st.just(HERE)
instants = st.floats(0, 2e9) | st.integers(START, START + 100) | numbers


@st.composite
def any_trips(draw):
    points = draw(st.lists(fixes, max_size=6))
    times = draw(st.none() | st.lists(instants, min_size=len(points), max_size=len(points)))
    return Trip(points, times=times, start_time=draw(st.none() | instants), taxi_id=draw(numbers))


@pytest.mark.filterwarnings("error")
@given(st.lists(any_trips(), max_size=8))
def test_no_numbers_crash_it_or_leave_nan_in_an_answer(tiny, trips):
    for trip, answer in zip(trips, tiny.predict_batch(trips), strict=True):
        assert answer.status == tiny.predict(trip).status
        assert answer.ok == (answer.status == "ok")
        if answer.ok:
            assert abs(answer.latitude) <= 90
            assert abs(answer.longitude) <= 180
            assert 0 < answer.radius_m < math.inf
            assert (
                0
                <= answer.remaining_low_s
                <= answer.remaining_s
                <= answer.remaining_high_s
                < math.inf
            )


@given(
    st.lists(st.lists(st.integers(0, 900), min_size=1, max_size=20), min_size=1, max_size=4),
    st.randoms(),
)
def test_one_trip_and_a_batch_read_irregular_times_alike(tiny, clocks, random):
    trips = [
        Trip(
            [(random.uniform(9.97, 10.03), random.uniform(49.98, 50.02)) for _ in clock],
            times=[START + s for s in sorted(clock)],
        )
        for clock in clocks
    ] + TRIPS[:2]
    assert_same(tiny.predict_batch(iter(trips)), map(tiny.predict, trips))
