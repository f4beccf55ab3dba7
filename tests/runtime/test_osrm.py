import json
import os

import numpy as np
import pytest

from runtime import InputError
from runtime.osrm import Osrm, OsrmError

from ..helpers import ROOT, python
from ..osrm_mock import ON_THE_ISLAND, MockOsrm, road_times


@pytest.fixture
def mock():
    with MockOsrm() as server:
        yield server


def places(count, seed=0):
    return np.random.default_rng(seed).uniform([-8.68, 41.12], [-8.55, 41.24], (count, 2))


@pytest.mark.parametrize("shape", [(1, 1), (7, 3), (3000, 1), (900, 50), (3, 450), (130, 130)])
def test_a_matrix_of_any_shape_fits_the_default_limits(mock, shape):
    origins, pickups = places(shape[0]), places(shape[1], seed=1)
    seconds = Osrm(mock.url, timeout_s=60)(origins, pickups)
    np.testing.assert_allclose(seconds, road_times(origins, pickups), atol=0.11)
    assert len(mock.targets) <= 12


def test_a_lower_limit_is_found_once(mock):
    mock.max_table_size = 10
    osrm, origins, pickups = Osrm(mock.url, timeout_s=60), places(60), places(12, seed=1)
    np.testing.assert_allclose(osrm(origins, pickups), road_times(origins, pickups), atol=0.11)
    searching = len(mock.targets)
    osrm(origins, pickups)
    assert len(mock.targets) - searching < searching


def test_a_repeated_place_is_asked_for_once(mock):
    origins = np.tile(places(3), (500, 1))
    np.testing.assert_allclose(
        Osrm(mock.url)(origins, origins[:4]), road_times(origins, origins[:4])
    )
    assert len(mock.targets) == 1


def test_no_way_and_off_the_map_are_nan(mock):
    points = [(-8.61, 41.15), ON_THE_ISLAND, (0, 0)]
    reachable = ~np.isnan(Osrm(mock.url)(points, points))
    assert reachable.tolist() == [[True, False, False], [False, True, False], [False] * 3]
    mock.reply = 400, b'{"code": "NoTable", "message": "No table found"}'
    assert np.isnan(Osrm(mock.url)(points, points)).all()


def test_nothing_is_asked_for_an_empty_matrix(mock):
    assert Osrm(mock.url)([], places(2)).shape == (0, 2)
    assert Osrm(mock.url)(places(2), np.empty((0, 2))).shape == (2, 0)
    assert not mock.targets


def test_a_server_under_a_path(mock):
    Osrm(mock.url + "/porto/")(places(1), places(1))
    assert mock.targets[0].startswith("/porto/table/v1/driving/-8.")


@pytest.mark.parametrize("fault", ["delay_s", "drip_s"])
def test_the_timeout_is_for_the_whole_matrix(mock, fault):
    setattr(mock, fault, {"delay_s": 60, "drip_s": 0.1}[fault])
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


@pytest.mark.parametrize("url", ["", "127.0.0.1:5000", "ftp://127.0.0.1", "http://", "http://a:b"])
def test_a_bad_address(url):
    with pytest.raises(InputError, match="must look like"):
        Osrm(url)


@pytest.mark.parametrize("points", [[(np.nan, 41)], [(-8, 91)], [-8.6, 41.1], "here"])
def test_bad_positions(mock, points):
    with pytest.raises(InputError, match="longitude, latitude"):
        Osrm(mock.url)(points, places(1))


def test_the_example_plans_by_road_and_does_without(mock):
    """The nearer cab has the longer way round on the mock's grid of streets."""

    def example():
        return python(
            "examples/road_times.py", mock.url, env=os.environ | {"PYTHONPATH": str(ROOT)}
        )

    assert example().out == "job a: send due north\n"
    mock.reply = 502, b"Bad Gateway"
    assert example().out.endswith("the model's own times\njob a: send diagonal\n")
