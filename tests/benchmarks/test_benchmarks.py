"""The scripts run and report sane things. No test here judges a speed."""

import json

import pytest

from .. import city
from ..helpers import ROOT, TINY_MODEL, python


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """The simulated city, under the names of the Porto files."""
    folder, later = tmp_path_factory.mktemp("data"), city.simulate(300, 1)
    for row, trip in enumerate(later):
        trip.start_time = city.FIRST_START + 10**7 + 30 * row
    city.write_rows(folder / "porto-train.csv", city.trip_rows(city.simulate(600)))
    city.write_rows(folder / "porto-test.csv", city.trip_rows(later))
    answers = [[t.trip_id, *t.points[-1], 15 * len(t.points[4:])] for t in later]
    city.write_rows(
        folder / "porto-answers.csv",
        [["TRIP_ID", "LONGITUDE", "LATITUDE", "REMAINING_S"], *answers],
    )
    for trip in later:
        trip.points = trip.points[:4]
    city.write_rows(folder / "porto-cases.csv", city.trip_rows(later))
    return folder


def table(script, *arguments):
    result = python(ROOT / "benchmarks" / script, *arguments)
    assert result.code == 0, result.err
    rows = [
        [cell.strip() for cell in line.split("|")[1:-1]]
        for line in result.out.splitlines()
        if line[:1] == "|"
    ]
    return {name: cells for name, *cells in rows[2:]}


def test_latency_times_every_batch_beside_both_rivals():
    result = python("benchmarks/latency.py", "--json", "--seconds", 0.01, "--model", TINY_MODEL)
    rows = json.loads(result.out)["batches"]
    assert {1, 448, 4096} <= {row["batch"] for row in rows}
    assert all(0 < row["p50_us"] <= row["p95_us"] <= row["p99_us"] for row in rows)
    assert list(rows[0]["rivals"]) == ["2015, onnxruntime", "2015, PyTorch"]


def test_no_dispatch_policy_beats_the_truth(data):
    waits = {
        name: float(cells[0].split()[0])
        for name, cells in table("dispatch.py", data, "--model", TINY_MODEL).items()
    }
    assert waits["The truth"] <= waits["Dropoff"] < waits["Current position"]


def test_a_faster_feed_loses_nothing(data):
    rows = table("feeds.py", data, "--model", TINY_MODEL)
    assert rows["5 s"][1:] == rows["15 s"][1:]


def test_calibration_bins_every_case(data):
    result = python("benchmarks/calibration.py", data, "--model", TINY_MODEL)
    assert float(result.out.partition("count-weighted gap")[2].split()[0]) < 0.15


def test_the_ladder_takes_up_where_it_stopped(data, tmp_path):
    options = (data, "--out", tmp_path, "--prefixes", 5000, "--model", TINY_MODEL)
    first = table("accuracy.py", *options, "--only", "nearest-trips", "--only", "default")
    second = table("accuracy.py", *options, "--only", "default", "--only", "boosted-trees")
    assert second.items() > first.items()
    assert all(
        float(second[peer][0]) < float(second["last position"][0])
        for peer in ("nearest-trips", "boosted-trees")
    )
