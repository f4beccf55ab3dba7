"""One wrong clock does not move a log's end."""

import pytest

from ... import city
from ...helpers import predict

START, HOUR = city.FIRST_START, 3600


def driving(cab, first_s, last_s, hired=1):
    return [[cab, START + s, 50 + s % 600 / 1e5, 10, hired] for s in range(first_s, last_s + 1, 60)]


def answers(folder, rows, *options):
    path = city.write_rows(folder / "log.csv", [["cab", "time", "lat", "lon", "hired"], *rows])
    result = predict(path, *options)
    return {row["taxi_id"]: row for row in result.rows}, result.err


@pytest.mark.parametrize("ahead_s", [1900, HOUR, 5 * HOUR, 23 * HOUR])
@pytest.mark.parametrize(("cab", "hired"), [("a", 1), ("a", 0), ("z", 1), ("z", 0)])
def test_a_row_that_is_ahead_changes_no_answer(tmp_path, ahead_s, cab, hired):
    rows = driving("a", 0, 300) + driving("b", 0, 300)
    found, notes = answers(tmp_path, [*rows, [cab, START + 300 + ahead_s, 50, 10, hired]])
    assert found == answers(tmp_path, rows)[0]
    assert "1 fixes were skipped" in notes


@pytest.mark.parametrize("length_s", [300, 4 * HOUR])
@pytest.mark.parametrize("fast", [{"x": HOUR}, {"x": HOUR, "y": 3 * HOUR}])
def test_fast_clocks_make_no_other_trip_stale(tmp_path, length_s, fast):
    rows = [row for cab in "abcde" for row in driving(cab, 0, length_s)]
    rows += driving("silent", -HOUR, -HOUR + 300)
    rows += [row for cab, s in fast.items() for row in driving(cab, s, s + length_s)]
    found, notes = answers(tmp_path, rows)
    expected = dict.fromkeys([*"abcde", *fast], "ok") | {"silent": "stale"}
    assert {cab: row["status"] for cab, row in found.items()} == expected
    assert f"{len(fast)} cabs report after" in notes


@pytest.mark.parametrize("hired", [0, 1])
def test_two_trips_outvote_one_fast_clock(tmp_path, hired):
    rows = driving("a", 0, 300) + driving("b", 0, 300) + driving("x", HOUR, HOUR + 300, hired)
    assert [row["status"] for row in answers(tmp_path, rows)[0].values()] == ["ok"] * (2 + hired)


def test_trips_that_fall_silent_while_another_cab_drives_on_are_stale(tmp_path):
    rows = [row for cab in "abcde" for row in driving(cab, 0, 300)] + driving("on", 0, HOUR)
    assert [row["status"] for row in answers(tmp_path, rows)[0].values()] == ["stale"] * 5 + ["ok"]


def test_the_end_of_a_shift_is_not_the_end_of_the_log(tmp_path):
    rows = [row for cab in "abcde" for row in driving(cab, 0, 300, hired=0)]
    found, _ = answers(
        tmp_path, rows + driving("stuck", 0, 300) + driving("night", HOUR, HOUR + 300)
    )
    assert [row["status"] for row in found.values()] == ["ok", "stale"]


def test_a_single_cab_may_come_back_from_a_break(tmp_path):
    found, notes = answers(tmp_path, driving("a", 0, 300, hired=0) + driving("a", HOUR, HOUR))
    assert (found["a"]["as_of"], notes) == (str(START + HOUR), "")
