import numpy as np

from benchmarks import awkward_fleets

from .. import city
from ..helpers import as_columns
from .scripts import table


def test_the_default_is_set_against_runs_of_fixed_lengths(data):
    options = ("--only", "few-hundred-trips", "--length", 500, "--length", 1000)
    row = table("awkward_fleets.py", data, *options)["few-hundred-trips"]
    assert row["Trips"] == "360"
    assert float(row["÷ last position"]) < 0.5
    # Runs of one or two steps have learnt nothing.
    assert float(row["Against the best `--prefixes`"].partition("%")[0]) < -50


def test_the_hardest_fleet_is_one_day_of_many_cabs_with_a_fix_a_minute():
    trips = as_columns(city.simulate(600)), as_columns(city.simulate(20, 1))
    for change in awkward_fleets.FLEETS["all-three"].changes:
        trips = change(*trips)
    training = trips[0]
    assert np.ptp(training.start_time) < 86_400
    assert len(set(training.labels["taxi_id"])) > 90
    assert np.median(np.diff(training.times)) == 60
