import pytest

from training.evaluation.verdict import decision, verdict

GOOD = {
    "trips": 1000,
    "mean_km": 2.0,
    "last_position_mean_km": 3.0,
    "radius_coverage": 0.81,
    "time_coverage": 0.78,
}


def group(trips, radius):
    return {"trips": trips, "radius_coverage": radius, "time_coverage": None}


def test_a_good_model_gets_three_sentences_and_no_advice():
    point, radius, band = verdict(GOOD)
    assert point.startswith("The model is 33% better than the last position (the guess")
    assert point.endswith("2.00 km from the true end on average, against 3.00 km.")
    assert radius.startswith("The radius (the circle")
    assert radius.endswith("can be trusted: it held 81% of the time, and promises 80%.")
    assert band.startswith("The time band (the span")
    assert band.endswith("can be trusted: it held 78% of the time, and promises 80%.")


@pytest.mark.parametrize(
    ("change", "finding", "advice"),
    [
        ({"mean_km": 2.95}, "barely better", "more trips"),
        ({"mean_km": 3.0}, "no better", "--dry-run"),
        ({"mean_km": 30.0}, "no better", "--rate"),
        ({"radius_coverage": 0.6}, "to end) is too narrow", "--init"),
        ({"time_coverage": 0.7}, "come free) is too narrow", "--init"),
        ({"trips": 40}, "only 40 trips", "dropoff evaluate"),
    ],
)
def test_each_fault_comes_with_what_to_do(change, finding, advice):
    sentences = verdict(GOOD | change)
    (sentence,) = (sentence for sentence in sentences if finding in sentence)
    # The radius and the band share one piece of advice, which follows them both.
    assert advice in (sentences[-1] if "too narrow" in finding else sentence)


def test_advice_is_given_once_and_never_against_itself():
    narrow = GOOD | {"radius_coverage": 0.6, "time_coverage": 0.6}
    assert " ".join(verdict(narrow)).count("--init") == 1
    (only,) = verdict(narrow | {"mean_km": 3.5})
    assert "Do not use it" in only


@pytest.mark.parametrize(
    ("interval_km", "finding"),
    [
        ((0.01, 0.05), "worse than the old model: 2.000 km against 1.970 km"),
        ((-0.05, -0.01), "better than the old model: 2.000 km against 2.030 km"),
        ((-0.01, 0.05), "cannot tell"),
    ],
)
def test_a_comparison_with_the_old_model_is_judged_by_its_interval(interval_km, finding):
    against = {"difference_km": sum(interval_km) / 2, "difference_km_interval": interval_km}
    against["mean_km"] = GOOD["mean_km"] - against["difference_km"]
    sentence = verdict(GOOD | {"against": against})[1]
    assert finding in sentence
    assert ("Keep the old one" in sentence) == ("better" not in finding)


def test_a_weak_group_is_named_only_if_it_has_enough_trips_to_tell():
    groups = {"out of town": group(50, 0.15), "rare": group(5, 0.0), "in town": group(900, 0.8)}
    assert verdict(GOOD | {"coverage_by_group": groups})[1].endswith("cabs: out of town (15%).")


def test_a_model_that_promises_nothing_is_judged_on_its_point_alone():
    assert len(verdict({"mean_km": 1.0, "last_position_mean_km": 2.0, "time_coverage": None})) == 1


SCORED = GOOD | {
    "cases": 5000,
    "time_error_s": 200,
    "status_counts": {"ok": 5000},
    "unanswered_share": 0,
    "unscored_share": 0,
    "slowing_share": 0.8,
    "early_end_share": 0.1,
    "gain_km_interval": [0.9, 1.1],
}
NO_BETTER = {"mean_km": 1.99, "difference_km": 0.01, "difference_km_interval": [-0.01, 0.03]}


@pytest.mark.parametrize(
    ("change", "code", "words"),
    [
        ({}, "use", "Use this model to tell where and when cabs will come free."),
        ({"time_error_s": None, "time_coverage": None}, "use", "tell where cabs"),
        ({"known_destination_share": 1, "radius_coverage": 0}, "use", "a known destination."),
        ({"unanswered_share": 0.02}, "use", "come free."),
        ({"slowing_share": 0.5}, "use", "come free."),
        ({"early_end_share": 0.4, "time_coverage": 0.5}, "use_with_care", "on its time band."),
        ({"unanswered_share": 0.1}, "use_with_care", "but 10% of the cases got no answer."),
        ({"trips": 199}, "use_with_care", "more than these 199 trips"),
        ({"mean_km": 2.95}, "use_with_care", "expect little"),
        ({"mean_km": 3.5, "gain_km_interval": [-0.6, -0.4]}, "do_not_use", "Do not use"),
        ({"against": NO_BETTER}, "do_not_use", "Keep the old model"),
        ({"trips": 29}, "cannot_tell", "29 trips cannot show"),
        ({"trips": 29, "mean_km": 9, "against": NO_BETTER}, "cannot_tell", "29 trips"),
        ({"gain_km_interval": [-0.2, 1.5]}, "cannot_tell", "too few"),
        ({"unanswered_share": 0.15, "unscored_share": 0.15}, "cannot_tell", "scored and 15%"),
        ({"slowing_share": 0.5, "early_end_share": 0.4}, "cannot_tell", "unfinished"),
        ({"known_destination_share": 1, "time_error_s": None}, "cannot_tell", "nothing to score"),
    ],
)
def test_the_decision_says_what_the_model_is_good_for(change, code, words):
    figures = SCORED | change
    assert decision(figures).code == code
    assert words in decision(figures).headline
    if code == "cannot_tell":
        reasons = " ".join(verdict(figures))
        assert not any(word in reasons for word in ("trust", "better", "Do not use", "Keep"))
