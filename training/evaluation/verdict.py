"""What a model's figures mean, in plain words, and what to do about them."""

from collections.abc import Iterator, Mapping
from typing import Any

from runtime.engine.spec import RADIUS_COVERAGE

# Bad enough to come from a rate that blew the weights up, and not from too little data.
_BLOWN_UP_RATIO = 5.0
_SMALL_GAIN = 0.05
_FEW_TRIPS = 200
# A promise counts as kept if it comes true this near to 80% of the time; a group is let off more.
_LEEWAY, _GROUP_LEEWAY = 0.05, 0.10
_MIN_GROUP_TRIPS = 30
_PROMISES = {"radius_coverage": "radius", "time_coverage": "time band"}


def verdict(figures: Mapping[str, Any]) -> list[str]:
    """A few sentences on a run's validation figures, or on those of `Scores.summary`."""
    if figures.get("known_destination_share") == 1:  # Then only the time is predicted.
        figures = {**figures, "radius_coverage": None}
        sentences = [_on_the_time(figures)]
    else:
        sentences = [_on_the_point(figures)]
        sentences += [_on_the_old_model(figures)] if "against" in figures else []
    if is_useful(figures):
        made = [key for key in _PROMISES if figures.get(key) is not None]
        sentences += [" ".join(_on_a_promise(figures, key)) for key in made]
        if any(_gap(figures[key]) < -_LEEWAY for key in made):
            sentences.append(
                "Refresh the model on recent trips with --init, to calibrate it again."
            )
    if figures.get("trips", _FEW_TRIPS) < _FEW_TRIPS:
        sentences.append(
            f"All this rests on only {figures['trips']:,.0f} trips, so it is rough: "
            "check it on more with training.evaluate."
        )
    return sentences


def is_useful(figures: Mapping[str, Any]) -> bool:
    return bool(figures["mean_km"] < figures["last_position_mean_km"])


def beats_the_old_model(figures: Mapping[str, Any]) -> bool:
    return bool(figures["against"]["difference_km_interval"][1] < 0)


def _on_the_time(figures: Mapping[str, Any]) -> str:
    if (error_s := figures["time_error_s"]) is None:
        return "Every destination is known, and the answers have no REMAINING_S to score."
    return f"With the destination known, the time left is off by {error_s / 60:.2f} min on average."


def _on_the_point(figures: Mapping[str, Any]) -> str:
    mean_km, staying_km = figures["mean_km"], figures["last_position_mean_km"]
    errors = f"{mean_km:.2f} km from the true end on average, against {staying_km:.2f} km"
    if not is_useful(figures):
        remedy = (
            "train with a lower --rate, and on this city's trips"
            if mean_km > _BLOWN_UP_RATIO * staying_km
            else "train on more of this fleet's trips, and check with --dry-run how they are read"
        )
        return f"The model is no better than the last position: {errors}. Do not use it; {remedy}."
    gain = 1 - mean_km / staying_km
    if gain < _SMALL_GAIN:
        return (
            f"The model is barely better than the last position: {errors}. "
            "Train on more trips; tens of thousands, over some weeks, make a good model."
        )
    return f"The model is {gain:.0%} better than the last position: {errors}."


def _on_the_old_model(figures: Mapping[str, Any]) -> str:
    against = figures["against"]
    low_m, high_m = (1000 * bound_km for bound_km in against["difference_km_interval"])
    errors = (
        f"{figures['mean_km']:.3f} km against {against['mean_km']:.3f} km on the same trips "
        f"({1000 * against['difference_km']:+,.0f} m; 95% interval {low_m:+,.0f} to {high_m:+,.0f})"
    )
    if beats_the_old_model(figures):
        return f"It is better than the old model: {errors}."
    finding = "It is worse than" if low_m > 0 else "These trips cannot tell it from"
    return f"{finding} the old model: {errors}. Keep the old one."


def _gap(coverage: float) -> float:
    return round(coverage - RADIUS_COVERAGE, 2)


def _on_a_promise(figures: Mapping[str, Any], key: str) -> Iterator[str]:
    held = f"it held {figures[key]:.0%} of the time, and promises {RADIUS_COVERAGE:.0%}."
    name, gap = _PROMISES[key], _gap(figures[key])
    if gap < -_LEEWAY:
        yield f"The {name} is too narrow to trust: {held}"
        return
    yield f"The {name} {'is wider than it need be' if gap > _LEEWAY else 'can be trusted'}: {held}"
    weak = [
        f"{group} ({of[key]:.0%})"
        for group, of in figures.get("coverage_by_group", {}).items()
        if of["trips"] >= _MIN_GROUP_TRIPS
        and of[key] is not None
        and of[key] < RADIUS_COVERAGE - _GROUP_LEEWAY
    ]
    if weak:
        yield f"Allow more than it says for these cabs: {', '.join(weak)}."
