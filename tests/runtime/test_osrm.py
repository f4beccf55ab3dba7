import json
import os

import numpy as np
import pytest

from runtime import InputError, Job, Trip
from runtime.osrm import Osrm, OsrmError

from ..helpers import ROOT, python
from ..osrm_mock import MockOsrm
from ..osrm_server import HALF_KM, ON_THE_ISLAND, PLANE, SECONDS_PER_KM, build_map, serving


@pytest.fixture(scope="module")
def built_map(tmp_path_factory):
    return build_map(tmp_path_factory.mktemp("map"))


@pytest.fixture(scope="module")
def url(built_map):
    with serving(built_map, "--default-radius=1000") as url:
        yield url


@pytest.fixture
def osrm(url):
    return Osrm(url, timeout_s=60)


@pytest.fixture
def mock():
    with MockOsrm() as server:
        yield server


def at(*places_km):
    return PLANE.to_degrees(np.array(places_km, dtype=float))


def places(count, seed=0):
    """All on one street, so that a drive's length is plain."""
    return at(*np.random.default_rng(seed).uniform([-HALF_KM, 0], [HALF_KM, 0], (count, 2)))


def assert_along_the_street(osrm, origins, pickups):
    apart_km = np.abs(PLANE.to_km(origins)[:, :1] - PLANE.to_km(pickups)[:, 0])
    np.testing.assert_allclose(osrm(origins, pickups), SECONDS_PER_KM * apart_km, rtol=0.01, atol=2)


@pytest.mark.parametrize("shape", [(1, 1), (7, 3), (900, 1), (250, 50), (3, 450), (130, 130)])
def test_a_matrix_of_any_shape_fits_the_default_limits(osrm, shape):
    assert_along_the_street(osrm, places(shape[0]), places(shape[1], seed=1))


def test_a_lower_limit_is_found(built_map):
    with serving(built_map, "--max-table-size=10") as url:
        assert_along_the_street(Osrm(url, timeout_s=60), places(60), places(12, seed=1))


def test_a_repeated_place_has_one_answer(osrm):
    origins = np.tile(places(3), (500, 1))
    assert_along_the_street(osrm, origins, origins[:4])


def test_no_way_and_off_the_map_are_nan(osrm):
    points = [PLANE.origin, ON_THE_ISLAND, (0, 0)]
    reachable = ~np.isnan(osrm(points, points))
    assert reachable.tolist() == [[True, False, False], [False, True, False], [False] * 3]


def test_the_way_to_a_road_takes_time(osrm):
    edge, (in_a_field, down_the_road) = at((HALF_KM, 0)), at((HALF_KM + 0.92, 0), (HALF_KM, 0.22))
    for seconds in osrm([in_a_field, down_the_road], edge), osrm(edge, [in_a_field, down_the_road]):
        assert seconds.ravel() == pytest.approx([230, 0.22 * SECONDS_PER_KM], rel=0.03)


def test_another_regions_map_is_an_error(osrm):
    with pytest.raises(OsrmError, match="another region"):
        osrm(places(5) + np.array([0, -2.4]), places(2) + np.array([0, -2.4]))


def hired(porto, count):
    starts_km = np.random.default_rng(0).uniform(-4, 4, (count, 2))
    trips = [Trip(at(km, km + 0.1, km + 0.2), taxi_id=row) for row, km in enumerate(starts_km)]
    return porto.forecast(trips, idle={"idle": PLANE.origin})


def test_busy_cabs_are_ranked_though_some_clusters_are_off_the_map(osrm, porto):
    ranking = hired(porto, 3).rank(longitude=-8.61, latitude=41.15, travel_times=osrm)
    assert set(ranking.taxi_id) == {"0", "1", "2", "idle"}


def test_a_router_is_asked_only_about_places_that_matter(porto):
    asked = []

    def roads(origins, pickups):
        asked.append(len(origins))
        return SECONDS_PER_KM * np.abs(PLANE.to_km(origins)[:, None] - PLANE.to_km(pickups)).sum(2)

    fleet = hired(porto, 440)
    jobs = [Job(row, longitude=x, latitude=y) for row, (x, y) in enumerate(places(20))]
    fleet.rank(longitude=-8.61, latitude=41.15, allowed=[7], travel_times=roads)
    fleet.arrivals(jobs, travel_times=roads)
    steps = fleet.assign(jobs, travel_times=roads)
    for_one_cab, for_all, for_the_plan = asked
    assert for_one_cab <= 16
    assert for_the_plan < 0.75 * for_all
    assert all(step.taxi_id for step in steps)
    (step,) = fleet.assign(
        [Job("a", longitude=-8.7, latitude=41.3, allowed=[7])], travel_times=roads
    )
    assert step.taxi_id == "7"


def test_the_example_plans_by_road(url):
    """The nearer cab has the longer way round on a grid of streets."""
    assert example(url).out == "job a: send due north\n"


def test_the_example_does_without(mock):
    mock.reply = 502, b"Bad Gateway"
    assert example(mock.url).out.endswith("the model's own times\njob a: send due north\n")


def example(url):
    return python("examples/road_times.py", url, env=os.environ | {"PYTHONPATH": str(ROOT)})


def test_no_table_is_no_way(mock):
    mock.reply = 400, b'{"code": "NoTable", "message": "No table found"}'
    assert np.isnan(Osrm(mock.url, timeout_s=60)(places(2), places(2))).all()


def test_requests_suit_a_proxy_and_go_nowhere_else(mock, monkeypatch):
    mock.reply = 400, b'{"code": "NoTable"}'
    with MockOsrm() as elsewhere:
        monkeypatch.setenv("http_proxy", elsewhere.url)
        monkeypatch.setenv("no_proxy", "")
        far_west = np.tile(places(500) - np.array([110, 80]), (3, 1))  # The longest to write.
        Osrm(mock.url + "/porto/", timeout_s=60)(far_west, far_west[:1])
    assert (len(mock.targets), elsewhere.targets) == (3, [])
    assert all(target.startswith("/porto/table/v1/driving/-1") for target in mock.targets)
    assert max(map(len, mock.targets)) < 8000


def test_nothing_is_asked_for_an_empty_matrix(mock):
    assert Osrm(mock.url)([], places(2)).shape == (0, 2)
    assert Osrm(mock.url)(places(2), np.empty((0, 2))).shape == (2, 0)
    assert not mock.targets


@pytest.mark.parametrize("fault", ["delay_s", "drip_s"])
def test_the_timeout_is_for_the_whole_matrix(mock, fault):
    mock.reply = 200, b" " * 1_000_000
    setattr(mock, fault, {"delay_s": 600, "drip_s": 0.1}[fault])
    with pytest.raises(OsrmError, match=r"took over 0\.3 s"):
        Osrm(mock.url, timeout_s=0.3)(places(5000), places(50))


@pytest.mark.parametrize(
    ("status", "body", "words"),
    [
        (400, {"code": "InvalidUrl", "message": "close to -8.61,41.15"}, "answered InvalidUrl$"),
        (400, {"code": "NoSegment"}, "answered NoSegment"),
        (400, {"code": "TooBig"}, "answered TooBig"),
        (200, {"code": "Ok", "durations": [[1, 2]]}, "not a table"),
        (200, [], "not a table"),
        (502, "Bad Gateway", "HTTP 502"),
    ],
)
def test_a_bad_reply_is_an_error_with_no_position(mock, status, body, words):
    mock.reply = status, json.dumps(body).encode()
    with pytest.raises(OsrmError, match=words):
        Osrm(mock.url, timeout_s=60)(places(1), places(1))


def test_a_server_that_is_down():
    down = MockOsrm()
    down.socket.shutdown(2)  # The port stays ours, and refuses connections.
    with down.socket, pytest.raises(OsrmError, match="cannot reach OSRM"):
        Osrm(down.url)(places(1), places(1))


@pytest.mark.parametrize(
    "url", ["", "127.0.0.1:5000", "ftp://127.0.0.1", "http://", "http://a:b", None]
)
def test_a_bad_address(url):
    with pytest.raises(InputError, match="must look like"):
        Osrm(url)


@pytest.mark.parametrize("points", [[(np.nan, 41)], [(-8, 91)], [-8.6, 41.1], "here"])
def test_bad_positions(mock, points):
    with pytest.raises(InputError, match="longitude, latitude"):
        Osrm(mock.url)(points, places(1))
