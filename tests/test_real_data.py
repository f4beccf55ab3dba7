"""The bundled model on the real test trips, when DROPOFF_DATA names their folder."""

import csv
import json

import pytest

from runtime.predictor import BUNDLED_MODEL

from .helpers import command

pytestmark = pytest.mark.real_data


def test_the_bundled_model_is_accurate_and_calibrated(real_data):
    files = (real_data / "porto-cases.csv", "--answers", real_data / "porto-answers.csv")
    figures = json.loads(command("training.evaluate", BUNDLED_MODEL, *files, "--json").out)
    assert figures["status_counts"] == {"ok": 20_107}
    assert figures["last_position_mean_km"] == pytest.approx(3.117, abs=5e-4)
    assert figures["mean_km"] <= 2.42
    assert figures["median_km"] <= 1.02
    assert 0.78 <= figures["radius_coverage"] <= 0.82
    assert 0.77 <= figures["time_coverage"] <= 0.83
    assert figures["time_error_s"] <= 5.85 * 60


def test_the_competitions_file_gives_a_whole_submission(real_data):
    rows = command("runtime.predict", real_data / "kaggle-test.csv", "--format", "kaggle").rows
    with (real_data / "kaggle-test.csv").open() as file:
        assert [row["TRIP_ID"] for row in rows] == [row["TRIP_ID"] for row in csv.DictReader(file)]
    assert all(
        40 < float(row["LATITUDE"]) < 42 and -9 < float(row["LONGITUDE"]) < -7 for row in rows
    )


def test_the_competitions_first_days_have_a_row_out_for_each_row_in(real_data):
    rows = command("runtime.predict", real_data / "porto-first-days.csv").rows
    assert len(rows) == 7732
    assert {row["status"] for row in rows} == {"ok", "empty_trace"}


def test_another_citys_log_gets_a_status_for_each_hired_cab(real_data):
    rows = command("runtime.predict", real_data / "sf-test.csv").rows
    assert len({row["taxi_id"] for row in rows}) == len(rows) > 33
    assert {row["status"] for row in rows} == {"outside_area"}
