"""Each script runs at a toy size, and its figures add up. No test here judges a speed."""

import pytest

from .. import city
from ..helpers import ROOT, TINY_MODEL, errors_km
from .scripts import rows_of, run, table


def test_a_faster_feed_loses_nothing_and_a_slower_one_does(data):
    rows = table("feeds.py", data, "--model", TINY_MODEL)
    assert rows["5 s"]["Median km"] == rows["15 s"]["Median km"]
    assert rows["60 s"] != rows["15 s"]


def test_calibration_bins_every_case_and_gains_from_a_destination(data):
    binned, _, rest = run("calibration.py", data, "--model", TINY_MODEL).out.partition("gap")
    counts = [line.split("|")[1] for line in binned.splitlines() if line.startswith("|")][2:]
    assert sum(map(int, counts)) == 300
    assert float(rest.split()[0]) < 0.15
    times = next(rows_of(text) for text in rest.split("\n\n") if "| Destination" in text)
    assert float(times["ratio"]["Mean time error, s"]) < 1


def test_a_plan_is_timed_and_held_to_the_exact_pairing(data):
    options = "--model", TINY_MODEL, "--seconds", 0.05, "--scale", 0.05, "--against", ROOT
    rows = table("dispatch.py", data, *options)
    assert list(rows) == ["city", "metropolis", "stadium", "spread"]
    assert all(float(row["Gain lost"].rstrip("%")) < 0.5 for row in rows.values())


def test_drives_on_a_grid_are_timed_better_than_by_their_length(data):
    rows = table("drives.py", data, "--only", "porto")
    assert float(rows["porto"]["Ratio"]) < 1


def test_the_soak_makes_the_predictions_asked_for_and_keeps_its_fleet():
    options = "--predictions", 20_000, "--cabs", 20, "--hours", 10
    predicted, lived, _ = run("soak.py", "--model", TINY_MODEL, *options).out.split("\n\n")
    assert 20_000 <= int([*rows_of(predicted)][-1].replace(",", "")) < 25_000
    assert 20 <= int(rows_of(lived)["10.0"]["Cabs on the road"]) <= 22


def test_scale_costs_every_stage(data):
    out = run("scale.py", data, "--copies", 2, "--prefixes", 1000, "--fixes", 2000).out
    rows = {k: v for text in out.strip().split("\n\n")[1:] for k, v in rows_of(text).items()}
    assert {"read", "cluster", "train", "predict"} <= rows["2"].keys()
    timed, weighed = rows["A log of 2,000 fixes"]["Trips"], rows["20,000"]["Training trips"]
    assert 5 * int(timed) < int(weighed.replace(",", "")) < 10 * int(timed)


def test_san_francisco_scores_every_fix_of_a_log(tiny, tmp_path):
    trips = city.simulate(20, 5)
    city.write_rows(tmp_path / "sf-test.csv", city.fix_rows(trips))
    row = table("san_francisco.py", tmp_path, TINY_MODEL)["every fix"]
    asked = [
        (city.Trip(t.points[:count], start_time=t.start_time, taxi_id=t.taxi_id), t.points[-1])
        for t in trips
        for count in range(1, len(t.points) + 1)
    ]
    partial_trips, destinations = zip(*asked, strict=True)
    expected_km = errors_km(tiny.predict_batch(partial_trips), destinations).mean()
    assert int(row["Cases"]) == len(asked)
    assert float(row["Mean km"]) == pytest.approx(expected_km, abs=1e-3)
