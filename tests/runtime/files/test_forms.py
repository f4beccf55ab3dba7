"""Every form of a file gives what its clean form gives."""

import json

import click
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runtime.commands import reader_flags
from runtime.core.ids import id_text
from runtime.core.trips import concatenate
from runtime.files.reader import Reader

from ... import city
from ...helpers import predict
from . import forms


@click.command()
@click.argument("path")
@reader_flags.read_options
def finished(path, reading):
    reader = Reader(reading, city.ZONE)
    return concatenate(list(reader.finished([path])))


def read(*arguments):
    """Each finished trip's start, cab and points, in order of time."""
    trips = finished.main(list(map(str, arguments)), standalone_mode=False)
    assert not trips.problems
    traces = [trace.round(9).tolist() for trace in np.split(trips.points, trips.ends[:-1])]
    cabs = map(id_text, trips.labels["taxi_id"])
    return sorted(zip(trips.begin_times().tolist(), cabs, traces, strict=True))


def expected(trips):
    return [(trip.start_time, str(trip.taxi_id), trip.points) for trip in trips]


@pytest.mark.parametrize("form", forms.LOGS)
@settings(max_examples=3)
@given(count=st.integers(4, 12), seed=st.integers(0, 999))
def test_a_log_holds_the_trips_that_were_driven(tmp_path_factory, form, count, seed):
    trips = forms.simulate(count, seed)
    saved = forms.LOGS[form](tmp_path_factory.mktemp("log"), forms.log_rows(trips))
    assert read(*saved) == expected(trips)


@pytest.mark.parametrize("form", forms.TRIPS)
@settings(max_examples=3)
@given(count=st.integers(1, 20), seed=st.integers(0, 999))
def test_a_file_of_trips_holds_those_that_were_driven(tmp_path_factory, form, count, seed):
    trips = forms.simulate(count, seed)
    saved = forms.TRIPS[form](tmp_path_factory.mktemp("trips"), forms.trip_rows(trips))
    assert read(*saved) == expected(trips)


UNDER_WAY = forms.simulate(4, 1, every_s=15)
HIRED_ROWS = [row for row in forms.log_rows(UNDER_WAY) if row[-1]]


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    rows = predict(*forms.clean_log(tmp_path_factory.mktemp("clean"), HIRED_ROWS)).rows
    assert [row["status"] for row in rows] == ["ok"] * len(UNDER_WAY)
    return rows


@pytest.mark.parametrize("form", forms.LOGS)
def test_a_log_is_answered_as_its_clean_form(tmp_path, clean, form):
    assert predict(*forms.LOGS[form](tmp_path, HIRED_ROWS)).rows == clean


@pytest.mark.parametrize("form", forms.TRIPS)
def test_a_file_of_trips_is_answered_as_the_clean_log(tmp_path, clean, form):
    assert predict(*forms.TRIPS[form](tmp_path, forms.trip_rows(UNDER_WAY))).rows == clean


def test_a_list_of_trip_ids_names_its_trip_and_an_empty_one_none():
    fix = {"vehicle_id": "a", "location": {"lat": 50, "lng": 10}}
    records = [
        fix | {"timestamp": 1000 * (city.FIRST_START + second), "trip_ids": ids}
        for second, ids in enumerate([[], ["x"], ["x"], None])
    ]
    rows = predict(stdin=json.dumps({"telemetry": records})).rows
    assert [(row["trip_id"], row["as_of"]) for row in rows] == [("x", str(city.FIRST_START + 2))]


def test_a_valid_column_that_holds_no_flags_is_said_to_be_unused(tmp_path):
    result = predict(*forms.LOGS["valid holds no flag"](tmp_path, HIRED_ROWS))
    assert result.err.count("the valid column is not used") == 1
