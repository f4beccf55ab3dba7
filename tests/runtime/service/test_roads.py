import pytest

from runtime import Job
from runtime.osrm import Osrm

from ...osrm_mock import MockOsrm
from ...osrm_server import ON_THE_ISLAND, build_map, serving
from .sidecar import NOW, PICKUP, Service, as_json, fix, fleet_of, morning

JOBS = [{"job_id": "a", **PICKUP}, {"job_id": "b", "latitude": 41.16, "longitude": -8.63}]


@pytest.fixture(scope="module")
def forecast(porto):
    return fleet_of(porto, morning()).forecast(now=NOW)


def plan(service):
    return service.ask("/v1/assign", {"jobs": JOBS, "now": NOW})


def steps(forecast, **options):
    return as_json(forecast.assign([Job(**job) for job in JOBS], **options))


def test_plans_go_by_road_wherever_the_map_reaches(forecast, tmp_path):
    with (
        serving(build_map(tmp_path)) as url,
        Service("--osrm", url, "--osrm-timeout-s", 60) as service,
    ):
        north = {"latitude": 41.3, "longitude": -8.61}
        service.send([fix("north", NOW, occupied=False) | north])
        reply = service.ask("/v1/rank", {**north, "now": NOW})
        assert (reply["travel_times"], len(reply["cabs"])) == ("model", 1)
        assert "another region" in reply["message"]
        assert "another region" in service.log

        service.send(morning())
        reply = plan(service)
        assert (reply["travel_times"], reply["message"]) == ("osrm", None)
        assert reply["steps"] == steps(forecast, travel_times=Osrm(url, timeout_s=60))
        assert reply["steps"] != steps(forecast)
        island = dict(zip(("longitude", "latitude"), ON_THE_ISLAND, strict=True))
        assert service.ask("/v1/rank", {**island, "now": NOW})["cabs"] == []


def test_a_slow_server_is_given_up_on_and_left_alone(forecast):
    with MockOsrm() as mock, Service("--osrm", mock.url, "--osrm-timeout-s", 0.2) as service:
        mock.delay_s = 600
        service.send(morning())
        for _ in range(2):
            reply = plan(service)
            assert (reply["travel_times"], reply["steps"]) == ("model", steps(forecast))
            assert "OSRM took over 0.2 s" in reply["message"]
        assert service.log.count("OSRM took over") == 1
        assert service.metrics()["dropoff_osrm_fallbacks_total"] == 2
