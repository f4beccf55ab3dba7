import json
import re
from dataclasses import replace

import numpy as np
import pytest

from runtime import Trip

from ... import city
from ...helpers import FORMAT_1_MODEL, TINY_MODEL, command, errors_km

LATER = city.FIRST_START + 10**7
TRIPS = city.simulate(120, 8, first_start=LATER, first_taxi=105)
PARTIAL = [replace(trip, points=trip.points[:3]) for trip in TRIPS]
ANSWERS = [
    ["TRIP_ID", "LATITUDE", "LONGITUDE"],
    *([t.trip_id, *t.points[-1][::-1]] for t in TRIPS[::-1]),
]


def evaluate(tmp_path, trips, *options, answers=None, model=TINY_MODEL):
    if answers:
        options += ("--answers", city.write_rows(tmp_path / "answers.csv", answers))
    file = city.write_rows(tmp_path / "trips.csv", city.trip_rows(trips))
    return command("training.evaluate", model, file, *options)


def test_partial_trips_are_matched_to_their_answers_by_id(tiny, tmp_path):
    figures = json.loads(evaluate(tmp_path, PARTIAL, "--json", answers=ANSWERS).out)
    expected_km = errors_km(tiny.predict_batch(PARTIAL), [trip.points[-1] for trip in TRIPS])
    assert (figures["mean_km"], figures["median_km"]) == pytest.approx(
        (expected_km.mean(), np.median(expected_km))
    )
    low, high = figures["mean_km_interval"]
    assert (high - low) / 2 == pytest.approx(1.96 * expected_km.std() / len(TRIPS) ** 0.5, rel=0.2)
    assert (
        figures["median_km_interval"][0] < figures["median_km"] < figures["median_km_interval"][1]
    )
    assert (figures["time_error_s"], figures["unknown_id_share"]["taxi_id"]) == (None, 0.5)


def test_a_missing_or_repeated_answer_is_refused(tmp_path):
    evaluate(tmp_path, PARTIAL, answers=ANSWERS[:-1]).assert_refused("no answer", "'t0'")
    evaluate(tmp_path, PARTIAL, answers=ANSWERS + ANSWERS[-1:]).assert_refused("more than once")


def test_every_moment_of_driving_counts_alike(tmp_path):
    standing, moving = Trip([[10, 50]] * 30), Trip([[10, 50 + step / 100] for step in range(10)])
    figures = json.loads(evaluate(tmp_path, [standing, moving], "--json").out)
    assert (figures["cases"], figures["trips"]) == (40, 2)
    assert figures["last_position_mean_km"] == pytest.approx(45 * 1.11195 / 40, rel=1e-4)


def test_a_finished_trips_end_can_be_its_known_destination(tmp_path):
    blind = json.loads(evaluate(tmp_path, TRIPS, "--json").out)
    result = evaluate(tmp_path, TRIPS, "--json", "--known-destinations")
    told = json.loads(result.out)
    assert (blind["known_destination_share"], told["known_destination_share"]) == (0, 1)
    assert (told["cases"], result.err) == (blind["cases"] - len(TRIPS), "")  # Not the last fixes.
    assert told["mean_km"] < 1e-6
    assert told["time_error_s"] < blind["time_error_s"]

    text = evaluate(tmp_path, TRIPS, "--known-destinations", "--report", tmp_path / "report").out
    assert f"the time left is off by {told['time_error_s'] / 60:.1f} min" in text
    assert "better than the last position" not in text
    evaluate(tmp_path, TRIPS, "--known-destinations", model=FORMAT_1_MODEL).assert_refused("--init")
    evaluate(tmp_path, [Trip([[10, 50]])], "--known-destinations").assert_refused("before its end")


def test_an_unanswered_case_is_charged_and_counted(tmp_path):
    lost = replace(PARTIAL[0], points=[[-74, 40.7]])
    figures = json.loads(evaluate(tmp_path, [lost, *PARTIAL[1:]], "--json", answers=ANSWERS).out)
    assert figures["status_counts"] == {"ok": 119, "outside_area": 1}
    assert figures["mean_km"] > 6000 / 120


def test_a_paired_difference_can_gate_a_release(workshop, tmp_path):
    worse = json.loads(
        evaluate(
            tmp_path, TRIPS, "--json", "--against", TINY_MODEL, model=workshop.model("direct")
        ).out
    )
    assert worse["against"]["difference_km"] == pytest.approx(
        worse["mean_km"] - worse["against"]["mean_km"]
    )
    assert worse["against"]["difference_km_interval"][0] > 0
    assert "+0.000 (+0.000 to +0.000)" in evaluate(tmp_path, TRIPS, "--against", TINY_MODEL).out


def test_trips_from_the_training_dates_get_a_warning(tmp_path):
    assert "training dates" in evaluate(tmp_path, city.simulate(20)).err
    assert evaluate(tmp_path, TRIPS).err == ""


@pytest.mark.parametrize(("recipe", "images"), [("default", 7), ("direct", 4)])
def test_the_report_is_one_page_in_which_ids_stay_text(workshop, tmp_path, recipe, images):
    trips = [replace(trip, taxi_id="<script>") for trip in TRIPS]
    assert (
        evaluate(
            tmp_path, trips, "--report", tmp_path / "report", model=workshop.model(recipe)
        ).code
        == 0
    )
    (page,) = (path.read_text(encoding="utf-8") for path in (tmp_path / "report").iterdir())
    assert page.count('src="data:image/png') == page.count("src=") == images
    assert "<script" not in page
    assert "&lt;script&gt;" in page


def opening(result):
    """The headline, and the sentence on how much was answered."""
    headline, _, scope, *_ = result.out.splitlines()
    assert "can be trusted" not in result.out
    return headline, scope


def test_trips_outside_the_area_are_in_the_verdict_and_flatter_no_group(tmp_path):
    abroad = [replace(trip, points=[[x + 30, y] for x, y in trip.points]) for trip in TRIPS]
    trips = [*TRIPS, *abroad, Trip([[10.3, 50]])]
    result = evaluate(tmp_path, trips)
    headline, scope = opening(result)
    assert headline == "Do not use this model for these trips: 50% of the cases got no answer."
    assert "no answer in 50% of them" in scope
    assert re.search(r"out of town +[\d,]+ +under 1% +too few +too few", result.out)
    group = json.loads(evaluate(tmp_path, trips, "--json").out)["coverage_by_group"]["out of town"]
    assert (0.99 < group["unanswered_share"] < 1, group["radius_coverage"]) == (True, None)


def test_unreadable_trips_are_in_the_verdict(tmp_path):
    trips = [*TRIPS, *[replace(TRIPS[0], points="lost")] * 360]
    headline, scope = opening(evaluate(tmp_path, trips))
    assert headline == "No verdict: 75% of the trips could not be scored."
    assert "480 trips given, 75% could not be scored: 360 empty or unreadable" in scope
    figures = json.loads(evaluate(tmp_path, trips, "--json").out)
    assert (figures["decision"], figures["verdict"][:2]) == ("cannot_tell", [headline, scope])
    assert figures["warnings"] == ["360 trips are not scored: empty or unreadable."]


def test_one_trip_gets_no_verdict_and_no_interval(tmp_path):
    result = evaluate(tmp_path, TRIPS[:1], "--against", TINY_MODEL)
    assert opening(result)[0] == "No verdict: 1 trip cannot show how good a model is."
    assert not re.search(r"\(\S+ to \S+\)|confidence", result.out)


def test_unfinished_trips_are_called_that_and_finished_ones_are_not(tmp_path):
    halves = [replace(trip, points=trip.points[: len(trip.points) // 2]) for trip in TRIPS]
    result = evaluate(tmp_path, halves)
    assert opening(result)[0] == "No verdict: these trips look unfinished."
    assert "--answers" in result.out
    assert evaluate(tmp_path, TRIPS).out.startswith("Use this model")
