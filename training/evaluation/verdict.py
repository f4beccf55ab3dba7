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
    sentences = [_on_the_point(figures)]
    if "against" in figures:
        sentences.append(_on_the_old_model(figures["against"]))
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


def _on_the_old_model(against: Mapping[str, Any]) -> str:
    low_km, high_km = against["difference_km_interval"]
    amount = f"{1000 * abs(against['difference_km']):,.0f} m on average"
    if low_km > 0:
        return f"It is worse than the old model, by {amount}: keep the old one."
    if high_km < 0:
        return f"It is better than the old model, by {amount}."
    return "These trips cannot tell it from the old model."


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
