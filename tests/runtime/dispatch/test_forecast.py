import json
import pickle

import numpy as np
import pytest

from runtime import InputError, Trip
from runtime.core.geo import haversine_km
from runtime.zones import Zones

from ... import city

START = city.FIRST_START
# A caller always goes to the place of the same number.
CABS = [
    Trip([(10.0, 50.0)], start_time=START, taxi_id=f"cab {n}", call_type="A", caller_id=2000 + n)
    for n in (3, 7)
]


def at(place):
    return {"longitude": city.PLACES[place][0], "latitude": city.PLACES[place][1]}


def square(place, half):
    return (
        city.PLACES[place] + half * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1], [-1, -1]])
    ).tolist()


def collection(**geometries):
    features = [
        {
            "type": "Feature",
            "properties": {"name": name},
            "geometry": {"type": kind, "coordinates": rings},
        }
        for name, (kind, rings) in geometries.items()
    ]
    return {"type": "FeatureCollection", "features": features}


@pytest.fixture(scope="module")
def forecast(tiny):
    return tiny.forecast([*CABS, Trip([])])


def test_likely_areas_merge_clusters_and_come_in_order(forecast):
    areas = forecast.likely_areas(3)
    best = np.column_stack([areas.longitude[:2, 0], areas.latitude[:2, 0]])
    assert haversine_km(best, city.PLACES[[3, 7]]).max() < 0.3
    assert (areas.probability[:2, 0] > 0.7).all()
    assert (np.diff(areas.probability[:2]) <= 0).all()
    assert (areas.probability[:2].sum(axis=1) <= 1 + 1e-6).all()
    assert np.isnan(areas.probability[2]).all()


def test_probability_near_a_pickup(forecast):
    near = forecast.probability_near(**at(3), within_m=400)
    assert near[0] > 0.7 > 0.1 > near[1]
    assert np.isnan(near[2])
    assert forecast.probability_near(**at(3), within_m=1e5)[:2] == pytest.approx(1, abs=1e-5)
    longitudes, latitudes = city.PLACES[[3, 7, 0]].T
    each = forecast.probability_near(longitude=longitudes, latitude=latitudes, within_m=400)
    assert each[:2] == pytest.approx(
        [near[0], forecast.probability_near(**at(7), within_m=400)[1]], abs=1e-6
    )


def test_zones_honour_holes_and_multipolygons(forecast, tmp_path):
    path = tmp_path / "zones.geojson"
    document = collection(
        third=("Polygon", [square(3, 0.004)]),
        elsewhere=("Polygon", [square(3, 1), square(3, 0.004)]),
        both=("MultiPolygon", [[square(3, 0.004)], [square(7, 0.004)]]),
    )
    path.write_text(json.dumps(document), encoding="utf-8-sig")
    zones = Zones(path)
    assert zones.names == ("third", "elsewhere", "both")
    third, elsewhere, both = forecast.probability_in(zones)[:2].T
    assert third[0] > 0.7 > 0.1 > third[1]
    assert third + elsewhere == pytest.approx(1, abs=1e-5)
    assert (both > 0.7).all()
    assert (
        forecast.probability_in(pickle.loads(pickle.dumps(zones)))[:2, 0].tolist() == third.tolist()
    )


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (collection(a=("Point", [10, 50])), "not a Polygon"),
        (collection(a=("Polygon", [square(3, 5000)])), "WGS 84"),
        (collection(a=("Polygon", [[point[::-1] for point in square(3, 0.1)]])), "longitude first"),
        (collection(a=("Polygon", [[[10, 50]]])), "not valid GeoJSON"),
        (collection(), "no zones"),
    ],
)
def test_bad_zones_name_their_cause(forecast, document, cause):
    with pytest.raises(InputError, match=cause):
        forecast.probability_in(Zones(document))


def test_probability_free_passes_through_the_quantiles(forecast):
    answer = forecast.predictions[0]
    waits_s = (0, answer.remaining_low_s, answer.remaining_s, answer.remaining_high_s, 1e9)
    chances = [forecast.probability_free(within_s=wait_s)[0] for wait_s in waits_s]
    assert chances == pytest.approx([0, 0.1, 0.5, 0.9, 1], abs=1e-5)


def test_time_since_the_last_fix_counts_and_the_cab_is_known_to_be_still_busy(tiny):
    answer = tiny.predict(CABS[0])
    later = tiny.forecast(CABS, now=START + answer.remaining_s)
    wait_s = answer.remaining_high_s - answer.remaining_s
    assert later.probability_free(within_s=wait_s)[0] == pytest.approx(0.4 / 0.5, abs=1e-4)
    assert np.isfinite(tiny.forecast(CABS, now=START + 10**7).rank(**at(3)).arrival_s).all()


def test_expected_arrival_is_the_mean_time_left_plus_the_drive(forecast):
    still_busy = [1 - forecast.probability_free(within_s=s + 1)[0] for s in range(0, 4000, 2)]
    ranking = forecast.rank(
        **at(3), travel_times=lambda origins, _: np.full((len(origins), 1), 100)
    )
    assert ranking.arrival_s[ranking.row == 0] == pytest.approx(2 * sum(still_busy) + 100, abs=1)


def test_ranking_mixes_busy_and_idle_cabs_with_one_call_for_travel_times(tiny):
    calls = []

    def crawl(origins, pickups):
        calls.append((origins.shape[1], pickups.tolist()))
        return haversine_km(origins[:, None], pickups) * 1000

    forecast = tiny.forecast([*CABS, Trip([])], idle={"far": (10.5, 50), 12: city.PLACES[7]})
    for ranking in (forecast.rank(**at(7), travel_times=crawl), forecast.rank(**at(7))):
        assert ranking.taxi_id.tolist() == ["12", "cab 7", "cab 3", "far"]
        assert ranking.busy.tolist() == [False, True, True, False]
        assert ranking.row.tolist() == [-1, 1, 0, -1]
    assert calls == [(2, [city.PLACES[7].tolist()])]


@pytest.mark.parametrize(
    "query",
    [
        lambda f: f.probability_near(latitude=np.nan, longitude=10),
        lambda f: f.probability_near(latitude=[50, 50], longitude=[10, 10]),
        lambda f: f.probability_near(latitude=[[50], 50], longitude="x"),
        lambda f: f.probability_near(latitude=50, longitude=10, within_m=-1),
        lambda f: f.probability_free(within_s="soon"),
        lambda f: f.likely_areas(0),
        lambda f: f.rank(latitude=95, longitude=10),
        lambda f: f.rank(latitude=50, longitude=10, travel_times=lambda *_: [1]),
    ],
)
def test_bad_arguments_raise_our_own_error(forecast, query):
    with pytest.raises(InputError):
        query(forecast)


def test_no_cabs_give_empty_answers(tiny):
    forecast = tiny.forecast([])
    assert forecast.likely_areas().probability.shape == (0, 3)
    assert len(forecast.probability_near(**at(0))) == len(forecast.rank(**at(0)).taxi_id) == 0


def test_a_zone_may_be_numbered_zero_and_hold_no_destination(forecast):
    document = collection(a=("Polygon", [[[11, 50], [11.001, 50], [11, 50.001], [11, 50]]]))
    document["features"][0]["properties"]["name"] = 0
    assert Zones(document).names == ("0",)
    assert forecast.probability_in(Zones(document))[:2].tolist() == [[0], [0]]


def test_a_ranking_has_a_length_and_iterates_by_cab(tiny):
    ranking = tiny.forecast(CABS, idle={"near": city.PLACES[7] + 0.001}).rank(**at(7))
    assert len(ranking) == 3
    assert [(cab.taxi_id, cab.busy, cab.row) for cab in ranking][:2] == [
        ("near", False, -1),
        ("cab 7", True, 1),
    ]
    assert all(cab.arrival_low_s < cab.arrival_s < cab.arrival_high_s for cab in ranking)


def test_a_swapped_pickup_is_refused_and_a_distant_one_is_not(forecast):
    for query in (forecast.rank, forecast.probability_near):
        with pytest.raises(InputError, match="swapping"):
            query(latitude=10, longitude=50)
        query(latitude=55, longitude=10)
    with pytest.raises(InputError, match="swapping"):
        forecast.probability_near(latitude=[50, 10, 50], longitude=[10, 50, 10])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("no_way", [np.inf, np.nan, None])
def test_an_origin_with_no_way_to_the_pickup_is_left_out(tiny, no_way):
    def island(origins, _):
        return [[no_way if km < 0.5 else 100] for km in haversine_km(origins, city.PLACES[3])]

    forecast = tiny.forecast(CABS, idle={"marooned": city.PLACES[3], "ashore": city.PLACES[0]})
    everywhere = forecast.rank(**at(7), travel_times=lambda origins, _: [[100]] * len(origins))
    ranking = forecast.rank(**at(7), travel_times=island)
    assert ranking.taxi_id.tolist() == ["ashore", "cab 7"]
    assert ranking.arrival_s[1] == pytest.approx(
        everywhere.arrival_s[everywhere.row == 1], abs=0.01
    )
    assert not forecast.rank(**at(7), travel_times=lambda origins, _: [[no_way]] * len(origins))
