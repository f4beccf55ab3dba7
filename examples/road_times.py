"""Plan with road times from your OSRM server, and with the model's own if that fails.

python examples/road_times.py http://127.0.0.1:5000
"""

import sys

from runtime import Fleet, Job, Predictor
from runtime.osrm import Osrm, OsrmError

NOW = 1408039037

roads = Osrm(sys.argv[1], timeout_s=5)
fleet = Fleet(Predictor())
fleet.fix("diagonal", time=NOW, latitude=41.1540, longitude=-8.6040, occupied=False)
fleet.fix("due north", time=NOW, latitude=41.1565, longitude=-8.6100, occupied=False)
fleet.fix("hired", time=NOW, latitude=41.1600, longitude=-8.6400, occupied=True)

jobs = [Job("a", latitude=41.1495, longitude=-8.6100, requested_at=NOW - 60)]
forecast = fleet.forecast(now=NOW)
try:
    steps = forecast.assign(jobs, travel_times=roads)
except OsrmError as error:
    print(f"{error}: using the model's own times")
    steps = forecast.assign(jobs)

for step in steps:
    print(f"job {step.job_id}: {step.action} {step.taxi_id or ''}")
