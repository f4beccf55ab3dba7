"""Drive times, and answers at the edge of what a model has learnt."""

import json
from dataclasses import replace

import numpy as np
import pytest

from runtime import InputError, Job, Predictor, Trip
from runtime.core.geo import haversine_km
from runtime.core.predictions import points_of
from runtime.engine.loop import Batch
from runtime.predictor import model_of

from ... import city
from ...helpers import ROOT, assert_same

SAMPLE = ROOT / "reference" / "drive-map"
NOW = 1_400_065_200  # A Wednesday noon in Porto.
ALIADOS, AIRPORT = (-8.611, 41.149), (-8.670, 41.237)
BRAGA, VIGO, LISBON, MADRID = (-8.42, 41.55), (-8.72, 42.23), (-9.14, 38.72), (-3.70, 40.42)


def km(first, second):
    return haversine_km(np.array(first), np.array(second))


def towards(place, driven_km, km_per_h=30, **fields):
    """From the middle of Porto, with its last fix at NOW."""
    along_km = np.arange(0, driven_km, km_per_h / 240)
    points = ALIADOS + np.outer(along_km / km(ALIADOS, place), np.subtract(place, ALIADOS))
    return Trip(points, start_time=NOW - 15 * (len(points) - 1), taxi_id="7", **fields)


def at(place):
    return {"longitude": place[0], "latitude": place[1]}


def test_the_stored_map_gives_the_drive_times_of_then():
    stored = json.loads((SAMPLE / "drives.json").read_text())
    places = stored["places"]
    found_s = Predictor(SAMPLE / "model.onnx").drive_times(places, places, at=stored["at"])
    assert found_s == pytest.approx(np.array(stored["seconds"]), rel=1e-3, abs=0.5)


def test_an_older_model_times_drives_by_their_length(tiny, format_1):
    apart_km, drive = km(*city.PLACES[:2]), model_of(tiny).spec.drive
    found_s = [of.drive_times(city.PLACES[:1], city.PLACES[1:2]).item() for of in (tiny, format_1)]
    at_one_speed_s = 1000 * apart_km / model_of(format_1).spec.speed_m_per_s
    expected_s = [drive.first_km_s * apart_km**drive.exponent, at_one_speed_s]
    assert found_s == pytest.approx(expected_s, rel=1e-3)


def test_rank_and_assign_go_by_the_drive_times(porto):
    (drive_s,), _ = porto.drive_times([ALIADOS, AIRPORT], [AIRPORT], at=NOW)
    forecast = porto.forecast([], now=NOW, idle={"7": ALIADOS})
    (step,) = forecast.assign([Job("a", **at(AIRPORT))])
    assert [step.arrival_s, *forecast.rank(**at(AIRPORT)).arrival_s] == pytest.approx([drive_s] * 2)
    assert step.arrival_low_s < drive_s < step.arrival_high_s
    assert porto.drive_times([ALIADOS], [AIRPORT], at=NOW - 8 * 3600) < drive_s  # At night.


def test_drive_times_takes_no_places_and_refuses_bad_ones(porto):
    assert porto.drive_times([], [AIRPORT]).shape == (0, 1)
    assert porto.drive_times([AIRPORT], []).shape == (1, 0)
    assert np.isfinite(porto.drive_times([(180, 90), (0, 0)], [AIRPORT, (-180, -90)])).all()
    for origins in [AIRPORT[::-1]], [(0, 91)], [(np.nan, 0)], AIRPORT, None:
        with pytest.raises(InputError):
            porto.drive_times(origins, [ALIADOS])
    with pytest.raises(InputError, match="milliseconds"):
        porto.drive_times([AIRPORT], [ALIADOS], at=NOW * 1000)


def test_a_further_destination_takes_longer_at_a_real_speed_and_says_that_it_is_far(porto):
    places = AIRPORT, BRAGA, VIGO, LISBON, MADRID
    trips = [towards(AIRPORT, 0.5, destination=place) for place in places]
    answers = porto.predict_batch(trips)
    assert_same(answers, map(porto.predict, trips))
    assert (np.diff(answers.remaining_s) > 0).all()
    assert (3600 * km(trips[0].points[-1], places) / answers.remaining_low_s <= 130).all()
    assert answers.status.tolist() == ["ok"] * 5
    assert [message and "far beyond" in message for message in answers.message] == [
        *[None] * 2,
        *[True] * 3,
    ]


@pytest.mark.parametrize("name", ["tiny", "porto"])
def test_no_quantile_of_any_ride_needs_over_130_km_an_hour(name, request):
    predictor = request.getfixturevalue(name)
    plane, random = model_of(predictor).plane, np.random.default_rng(0)
    ways_km = random.normal(size=(300, 2)) * np.geomspace(0.1, 150, 300)[:, None]
    trips = [Trip([plane.origin], destination=end) for end in plane.to_degrees(ways_km)]
    soonest_s = predictor.predict_batch(trips).remaining_low_s
    assert (3600 * np.hypot(*ways_km.T) / soonest_s <= 130.01).all()


@pytest.mark.parametrize("place", [AIRPORT, BRAGA, VIGO, MADRID])
def test_a_ride_and_a_drive_to_one_place_agree_within_a_quarter(porto, place):
    """With one fix, since a longer trace tells the ride things that no drive knows."""
    trip = Trip([ALIADOS], start_time=NOW, destination=place)
    ranking = porto.forecast([], now=NOW, idle={"8": ALIADOS}).rank(**at(place))
    assert porto.predict(trip).remaining_s == pytest.approx(ranking.arrival_s[0], rel=0.25)


@pytest.mark.parametrize("name", ["tiny", "porto"])
def test_no_point_is_out_of_reach_in_its_own_time(name, request):
    predictor = request.getfixturevalue(name)
    plane, random = model_of(predictor).plane, np.random.default_rng(0)
    lasts_km = random.normal(size=(300, 2)) * np.geomspace(1, 150, 300)[:, None]
    trips = [
        Trip(
            plane.to_degrees(np.outer([0, 1], last_km)), times=[NOW, NOW + 20 * np.hypot(*last_km)]
        )
        for last_km in lasts_km
    ]
    answers = predictor.predict_batch(trips)
    still_km = np.hypot(*(plane.to_km(points_of(answers)) - lasts_km).T)
    assert (still_km <= 2.01 + answers.remaining_s * 130 / 3600).all()


def test_a_wide_radius_is_cut_to_what_its_own_probabilities_bear_out(porto):
    """The graph's part is played here: 72% for an airport 20 km out, and a radius of 75 km."""
    model = model_of(porto)
    batch = Batch(model.spec, 1, model.output_widths | {"probabilities": 2})
    batch.clusters = memoryview(np.array([[0, -20, 0.2], [0, 0, 0.2]], np.float32))

    def radius_km(said_km):
        said = {"point_km": (0, -20), "probabilities": (0.72, 0.28), "remaining_s": 2400}
        for name, values in (said | {"radius_km": said_km}).items():
            batch.tensors[name][0] = values
        batch.run = lambda rows: None
        return batch.predict(Trip([model.spec.origin])).radius_m / 1000

    assert 20 < radius_km(75) < 25
    assert radius_km(21) == pytest.approx(21)


@pytest.mark.parametrize("place", [VIGO, LISBON, MADRID])
def test_out_of_town_dispatch_agrees_with_the_point(porto, place):
    in_town = replace(towards(AIRPORT, 2), taxi_id="8")
    forecast = porto.forecast([in_town, towards(place, 90, 100)], now=NOW)
    answer, areas = forecast.predictions[1], forecast.likely_areas()
    point = answer.longitude, answer.latitude
    assert km(point, (areas.longitude[1, 0], areas.latitude[1, 0])) < 0.01
    assert (np.diff(areas.probability) <= 0).all()
    assert (areas.probability.sum(axis=1) <= 1).all()

    back_s = answer.remaining_s + porto.drive_times([point], [ALIADOS], at=NOW).item()
    ranking = forecast.rank(**at(ALIADOS))
    assert ranking.taxi_id.tolist() == ["8", "7"]
    assert ranking.arrival_low_s[1] < back_s < ranking.arrival_high_s[1]
    (step,) = forecast.assign([Job("a", **at(ALIADOS), allowed=["7"])], max_drive_s=None)
    assert step.arrival_s == pytest.approx(back_s, rel=0.25)
    (step,) = forecast.assign([Job("a", **at(point))])
    assert (step.action, step.taxi_id) == ("hold", "7")
    assert answer.remaining_low_s < step.arrival_s < answer.remaining_high_s
