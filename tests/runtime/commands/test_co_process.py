"""Single lines to the co-process."""

import json

import pytest

from ...helpers import FORMAT_1_MODEL, predict

TRIP = {"trip_id": "a", "points": [[10, 50], [10, 50.001]]}


def ask(*lines, options=()):
    text = "\n".join(line if isinstance(line, str) else json.dumps(line) for line in lines)
    result = predict("-", "--format", "jsonl", *options, stdin=text)
    assert (result.code, result.err) == (0, "")
    return list(map(json.loads, result.out.splitlines()))


def test_a_key_that_is_not_used_is_named_and_changes_nothing_else():
    plain, misspelt = ask(TRIP, TRIP | {"txi_id": 7, "timestmps": [1, 2], "more": {"speed": 1}})
    assert plain["message"] is None
    assert misspelt == plain | {"message": "not used: 'txi_id', 'timestmps', 'more.speed'"}


def test_unused_keys_are_named_beside_a_lines_own_fault():
    empty, pointless = ask({"points": [], "txi_id": 7}, {"trip_id": "a", "pionts": [[10, 50]]})
    assert empty["message"] == "the trace has no fixes; not used: 'txi_id'"
    assert pointless["message"] == """the line has no "points"; not used: 'pionts'"""


@pytest.mark.parametrize("key", ["trip_id", "taxi_id", "start_time", "times", "pickup", "other"])
def test_no_depth_of_nesting_stops_it(key):
    lines = [
        f'{{"points": [[10, 50]], "{key}": {left * depth}0{right * depth}}}'
        for depth in range(850, 1050)
        for left, right in (("[", "]"), ('{"a":', "}"))
    ]
    assert [answer["status"] for answer in ask(*lines, TRIP)] == ["malformed"] * len(lines) + ["ok"]


def test_a_feature_is_a_trip():
    line = {"type": "LineString", "coordinates": TRIP["points"]}
    feature = {"type": "Feature", "geometry": line, "properties": {"trip_id": "a"}}
    assert ask(feature) == ask(TRIP)


def test_one_time_from_a_reset_clock_is_passed_over():
    points = [[10, 50 + step / 1000] for step in range(5)]
    times = [1_401_660_000 + 15 * step for step in range(5)]
    (answer,) = ask({"points": points, "times": [*times[:2], 12, *times[3:]]})
    assert [answer] == ask({"points": points[:2] + points[3:], "times": times[:2] + times[3:]})


COLUMNS = {"destination_longitude": 10.01, "destination_latitude": 50.02}


def test_a_destination_is_the_answer_and_a_bad_one_is_a_status():
    ends = [[10.01, 50.02], {"latitude": 50.02, "longitude": 10.01}, [50, 10], "home", [10], None]
    pair, named, *bad, unknown = ask(*(TRIP | {"destination": e} for e in ends))
    assert (pair["longitude"], pair["latitude"], pair["message"]) == (10.01, 50.02, None)
    assert named == pair
    assert [answer["status"] for answer in bad] == ["bad_destination"] * 3
    assert [unknown] == ask(TRIP)


def test_an_archives_destination_columns_need_their_option():
    (plain,), (ignored,) = ask(TRIP), ask(TRIP | COLUMNS)
    assert (ignored["latitude"], "not used" in ignored["message"]) == (plain["latitude"], True)
    (known,) = ask(TRIP | COLUMNS, options=["--known-destinations"])
    assert (known["longitude"], known["latitude"]) == (10.01, 50.02)


def test_a_pickup_may_have_a_deadline():
    pickup = {"latitude": 50, "longitude": 10, "within_m": 50_000}
    extras = [{}, {"free_within_s": 240}, {"free_within_s": 0}, {"free_witin_s": 240}]
    lines = (TRIP | {"pickup": pickup | extra} for extra in extras)
    *answers, misspelt = ask(*lines)
    ever, soon, at_once = (answer["pickup_probability"] for answer in answers)
    assert ever > soon > at_once == 0
    assert '"free_within_s"' in misspelt["message"]


def test_an_older_model_says_how_to_take_a_destination():
    refused, plain = ask(
        TRIP | {"destination": [10.01, 50.02]}, TRIP, options=["--model", FORMAT_1_MODEL]
    )
    assert ("--init" in refused["message"], plain["status"]) == (True, "ok")
