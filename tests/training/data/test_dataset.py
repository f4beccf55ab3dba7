from dataclasses import replace

import numpy as np
import pytest

from runtime import InputError
from training.data import dataset
from training.data.describe import describe
from training.recipes import DEFAULT

from ... import city
from ...helpers import as_columns, command, python

DAY_S, YEAR_S = 86_400, 365 * 86_400


def spaced(count, every_s):
    trips = city.simulate(count)
    return [replace(t, start_time=city.FIRST_START + every_s * n) for n, t in enumerate(trips)]


def loaded(trips, **options):
    return dataset.load([as_columns(trips)], **options)


def days(trips):
    return (trips.begin_times() - city.FIRST_START) / DAY_S


@pytest.mark.parametrize("off_s", [19 * YEAR_S, 60 * DAY_S, 20 * DAY_S, -20 * YEAR_S])
@pytest.mark.parametrize("holdout_days", [None, 2])
def test_a_trip_with_a_wild_date_costs_only_itself(off_s, holdout_days):
    trips = spaced(300, 3600)
    wild = replace(trips[7], start_time=city.FIRST_START + off_s)
    clean, data = (loaded(each, holdout_days=holdout_days) for each in (trips, [wild, *trips]))
    assert data.dropped == {"dated far from the others": 1}
    assert data.fingerprint() == clean.fingerprint()
    assert days(data.validation).tolist() == days(clean.validation).tolist()
    assert describe(data, DEFAULT, city.ZONE, "").info.first_date == "2014-06-02"


def test_two_real_periods_a_year_apart_are_both_kept():
    trips = spaced(300, 3600)
    earlier = [replace(trip, start_time=trip.start_time - YEAR_S) for trip in trips[:10]]
    assert not loaded(earlier + trips).dropped
    assert not loaded(spaced(120, 40 * DAY_S)).dropped


def test_the_last_days_are_kept_out_and_validation_comes_just_before_them():
    data = loaded(spaced(481, 3600), holdout_days=3)
    assert (days(data.holdout) * 24).round().tolist() == list(range(409, 481))
    assert (days(data.validation) * 24).round().tolist() == list(range(368, 409))
    assert len(data) == 368


def test_days_cannot_be_kept_out_of_too_short_a_log_or_one_with_no_times():
    with pytest.raises(InputError, match=r"nothing to learn: the trips span 2\.0 days"):
        loaded(spaced(49, 3600), holdout_days=2)
    with pytest.raises(InputError, match="needs the trips' times"):
        loaded([replace(trip, start_time=None) for trip in spaced(49, 0)], holdout_days=2)


@pytest.mark.parametrize(
    ("hours", "clock"), [(6, ()), (24, ("quarter_hour",)), (150, ("weekday", "quarter_hour"))]
)
def test_a_short_log_validates_on_all_its_hours_and_learns_only_a_clock_it_has_seen(hours, clock):
    data = loaded(spaced(300, hours * 12))
    assert np.ptp(days(data.validation)) * 24 > 0.8 * hours
    inputs = describe(data, DEFAULT, city.ZONE, "").info.inputs
    assert tuple(name for name in inputs if name in ("weekday", "quarter_hour")) == clock


def test_how_the_reader_divides_the_trips_changes_nothing():
    trips = spaced(300, 3600)
    trips.append(trips[3])
    whole = loaded(trips)
    pieces = dataset.load(as_columns(trips[first : first + 50]) for first in range(0, 301, 50))
    assert (pieces.city, pieces.fingerprint()) == (whole.city, whole.fingerprint())
    assert pieces.dropped == whole.dropped == {"repeated": 1}
    trips[0] = replace(trips[0], taxi_id="another")
    assert loaded(trips).fingerprint() != whole.fingerprint()


def test_one_row_of_a_log_dated_years_ahead_leaves_the_split_as_it_was(tmp_path):
    rows = city.fix_rows(spaced(300, 3600))
    wild = [rows[5][0], rows[5][1] + 19 * YEAR_S, *rows[5][2:]]
    accounts = [
        command(
            "training.train",
            city.write_rows(tmp_path / "log.csv", each),
            "--dry-run",
            "--holdout-days",
            2,
        ).out.splitlines()[:6]
        for each in (rows, [*rows, wild])
    ]
    assert accounts[0] == accounts[1]
    assert accounts[0][-1].split()[0] == "48"


def test_a_dry_run_needs_no_pytorch_and_shows_any_column_name_under_cp1252(tmp_path, monkeypatch):
    rows = city.trip_rows(city.simulate(20))
    rows[0][4] = "такси"
    file = city.write_rows(tmp_path / "trips.csv", rows)
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    options = (file, "--dry-run", "--column", "taxi_id=такси")
    result = python("-X", "importtime", "-m", "training.train", *options)
    assert result.code == 0
    assert r"taxi_id = '\u0442\u0430" in result.out
    assert "torch" not in result.err.split()
