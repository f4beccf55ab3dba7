"""Destinations that are known in advance."""

import json
from math import inf, nan

import numpy as np
import pytest

from runtime.files.options import ReadOptions
from runtime.files.reader import Reader

from ... import city
from ...helpers import predict

COLUMNS = ["destination_longitude", "Destination Latitude"]
TRACE = "[[10, 50]]"


def destinations(path, **options):
    (trips,) = Reader(ReadOptions(**options), "UTC").under_way([path])
    return trips.destination


def test_they_are_read_only_when_asked_for(tmp_path):
    ends = [[10.01, 50.02], ["", "NA"], [10.01, ""], ["soon", "there"]]
    rows = [["polyline", "destination", *COLUMNS], *([TRACE, "Airport", *end] for end in ends)]
    path = city.write_rows(tmp_path / "trips.csv", rows)
    assert destinations(path) is None
    np.testing.assert_array_equal(
        destinations(path, known_destinations=True),
        [[10.01, 50.02], [nan, nan], [inf, inf], [inf, inf]],
    )


def test_a_trip_in_a_log_has_the_last_that_it_gave(tmp_path):
    ends = {"a": [(10.1, 50), (10.2, 50), ("", "")], "b": [("", "")]}
    rows = [["cab", "time", "lat", "lon", "hired", *COLUMNS]] + [
        [cab, city.FIRST_START + 15 * step, 50, 10, 1, *end]
        for cab in ends
        for step, end in enumerate(ends[cab])
    ]
    path = city.write_rows(tmp_path / "log.csv", rows)
    assert destinations(path) is None
    np.testing.assert_array_equal(
        destinations(path, known_destinations=True), [[10.2, 50], [nan, nan]]
    )


@pytest.mark.parametrize("end", [[10.01, 50.02], {"latitude": 50.02, "longitude": 10.01}])
def test_json_may_hold_a_pair_or_an_object(tmp_path, end):
    lines = [{"points": [[10, 50]]}, {"points": [[10, 50]], "destination": end}]
    (path := tmp_path / "trips.jsonl").write_text("\n".join(map(json.dumps, lines)))
    assert destinations(path) is None
    np.testing.assert_array_equal(
        destinations(path, known_destinations=True), [[nan, nan], [10.01, 50.02]]
    )


@pytest.mark.parametrize(("latitude_first", "pair"), [(False, "[10.1, 50]"), (True, "[50, 10.1]")])
def test_a_log_may_hold_pairs_and_a_broken_one_is_no_name(tmp_path, latitude_first, pair):
    rows = [["cab", "time", "lat", "lon", "hired", "destination", *COLUMNS]] + [
        [cab, city.FIRST_START, 50, 10, 1, end, "", ""]
        for cab, end in enumerate([pair, "Terminal 2", "[10.1]"])
    ]
    path = city.write_rows(tmp_path / "log.csv", rows)
    np.testing.assert_array_equal(
        destinations(path, known_destinations=True, latitude_first=latitude_first),
        [[10.1, 50], [nan, nan], [inf, inf]],
    )


def test_each_record_may_have_its_own_form(tmp_path):
    ends = [[10.01, 50.02], {"latitude": 50.03, "longitude": 10.04}, None, [10]]
    lines = [json.dumps({"points": [[10, 50]], "destination": end}) for end in ends]
    (path := tmp_path / "trips.jsonl").write_text("\n".join(lines))
    np.testing.assert_array_equal(
        destinations(path, known_destinations=True),
        [[10.01, 50.02], [10.04, 50.03], [nan, nan], [np.inf, np.inf]],
    )


@pytest.mark.parametrize("cells", ["10.01,", "Airport,North"])
def test_one_that_cannot_be_read_is_not_quoted_as_a_number(cells):
    table = f'polyline,{",".join(COLUMNS)}\n"{TRACE}",{cells}'
    row = predict("--known-destinations", stdin=table).out.splitlines()[1]
    assert "the destination must be a pair of numbers" in row


def test_a_file_without_them_says_so():
    assert "found neither" in predict("--known-destinations", stdin=f'polyline\n"{TRACE}"').err
    half = f'polyline,destination_latitude\n"{TRACE}",50'
    predict("--known-destinations", stdin=half).assert_refused("destination_longitude")
