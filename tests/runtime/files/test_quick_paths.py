"""Whole columns are read by quicker means than single cells, and must come out the same."""

import json
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from runtime.core.errors import InputError
from runtime.files import csv_table
from runtime.files.cells import number, numbers
from runtime.files.options import ReadOptions
from runtime.files.reader import Reader
from runtime.files.times import TimeReader

from ... import city

ODD_CELLS = st.sampled_from(["", " ", "NA", "1,5", "null", "1.4E+09", "[1]", " 7 ", "1e999", "07"])
CLOCK_CHANGES = st.sampled_from([city.FIRST_START, 1_396_141_200, 1_414_285_200])
SPELLINGS = [
    str,
    lambda seconds: seconds * 1000,
    lambda seconds: str(seconds * 10**9),
    lambda seconds: datetime.fromtimestamp(seconds, UTC).isoformat(),
    lambda seconds: f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S.25}",
    lambda seconds: datetime.fromtimestamp(seconds, UTC).replace(tzinfo=None),
]


@given(st.lists(st.floats().map(str) | st.integers().map(str) | ODD_CELLS, max_size=4))
def test_numbers(cells):
    np.testing.assert_array_equal(numbers(cells), list(map(number, cells)))


@given(
    st.sampled_from(SPELLINGS),
    CLOCK_CHANGES,
    st.dictionaries(st.integers(0, 79), ODD_CELLS, max_size=2),
)
def test_times(spell, change_s, odd):
    cells = [odd.get(row, spell(change_s + 299 * (row - 30))) for row in range(80)]
    clock, problems, expected = TimeReader(ReadOptions(), city.ZONE), {}, {}

    def one(row):
        """Padding sends a cell the long way."""
        seconds = clock.column([f" {cells[row]}", "e"], "time", own := {})[0]
        expected.update({row: own[0]} if 0 in own else {})
        return seconds

    np.testing.assert_array_equal(clock.column(cells, "time", problems), list(map(one, range(80))))
    assert problems == expected


@given(
    st.lists(
        st.lists(st.tuples(st.floats(-180, 180), st.integers(-90, 90)), max_size=20), min_size=1
    )
)
def test_traces(tmp_path_factory, traces):
    path = tmp_path_factory.getbasetemp() / "traces.csv"
    city.write_rows(path, [["polyline"], *([json.dumps(trace)] for trace in traces)])
    (trips,) = Reader(ReadOptions(), "UTC").under_way([path])
    assert trips.lengths.tolist() == list(map(len, traces))
    assert trips.points.tolist() == [list(point) for trace in traces for point in trace]


@given(
    st.lists(
        st.lists(
            st.sampled_from(
                ["a", "", '"b"', ' "c"', '"d,e"', '"f', 'g"', '"h""i"', "polyline", '"j\nk"']
            ),
            min_size=2,
            max_size=2,
        ),
        min_size=1,
        max_size=4,
    )
)
def test_rows(rows):
    lines = "\n".join(map(",".join, rows)).split("\n")

    def split():
        def match(header, _):
            return {"trip_id": 0, "polyline": 1}

        table = csv_table.csv_table("", ["a,polyline"], iter([lines]), match, ReadOptions())
        try:
            return [(chunk.columns, chunk.problems) for chunk in table.chunks()]
        except InputError as error:
            return str(error)

    quick = split()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(csv_table, "_tidy", lambda *_: None)
        assert quick == split()
