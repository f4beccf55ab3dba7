"""What a model's figures mean, in plain words, and what to do about them.

The figures are those of `Scores.summary`, or a run's validation figures, which are fewer.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from runtime.core import status
from runtime.engine.spec import RADIUS_COVERAGE

from .wording import Figures, counted, percent

# Bad enough to come from a rate that blew the weights up, and not from too little data.
_BLOWN_UP_RATIO = 5.0
_SMALL_GAIN = 0.05
# Under the first there is no verdict, on a fleet or on a group. Under the second it is rough.
MIN_TRIPS, _FEW_TRIPS = 30, 200
# Shares of the driving with no score or no answer: one for the headline, and one that voids it.
_SOME_MISSING, _TOO_MUCH_MISSING = 0.05, 0.20
# In Porto and San Francisco, 78% of trips end slower than they were halfway; cut short, 50% do.
# And 10% of Porto's cases end before their time band; cut short, 40% do.
_MIN_SLOWING_SHARE, _MAX_EARLY_SHARE = 0.6, 0.2
# A promise counts as kept if it comes true this near to 80% of the time; a group is let off more.
_LEEWAY, _GROUP_LEEWAY = 0.05, 0.10
_PROMISES = {
    "radius_coverage": ("radius", "the circle in which it expects the trip to end"),
    "time_coverage": ("time band", "the span of time in which it expects the cab to come free"),
}
_STAYING = "last position (the guess that a cab comes free where it is now)"


class Decision(NamedTuple):
    code: Literal["use", "use_with_care", "do_not_use", "cannot_tell"]
    headline: str
    remedy: str = ""


def decision(figures: Figures) -> Decision:
    """Use this model, for what, or do not: in one sentence."""
    if obstacle := _obstacle(figures):
        return obstacle
    if _knows_the_ends(figures):
        use = "to tell when a cab will reach a known destination"
    elif not is_useful(figures):
        return Decision("do_not_use", "Do not use this model: it does not tell where trips end.")
    elif "against" in figures and not beats_the_old_model(figures):
        return Decision("do_not_use", "Keep the old model: this one has not proved better.")
    else:
        when = "" if figures.get("time_error_s") is None else " and when"
        use = f"to tell where{when} cabs will come free"
        use = f"in place of the old one, {use}" if "against" in figures else use
    if cautions := list(_cautions(figures)):
        return Decision("use_with_care", f"Use this model {use}, but {', and '.join(cautions)}.")
    return Decision("use", f"Use this model {use}.")


def verdict(figures: Figures) -> list[str]:
    """The reasons for the decision. Where the trips cannot bear one, it only gives the errors."""
    obstacle = _obstacle(figures)
    if _knows_the_ends(figures):
        sentences = []
    elif obstacle:
        sentences = [f"On these trips the model was {_errors(figures)} for the {_STAYING}."]
    else:
        sentences = [_on_the_point(figures)]
    if "against" in figures and not _knows_the_ends(figures):
        sentences.append(_on_the_old_model(figures))
    if obstacle:
        return [obstacle.remedy, *sentences]
    if is_useful(figures):
        sentences += _on_the_time(figures)
        sentences += [" ".join(_on_a_promise(figures, key)) for key in _made(figures)]
        if _too_narrow(figures):
            sentences.append(
                "Refresh the model on recent trips with --init, to calibrate it again."
            )
    if _is_rough(figures):
        sentences.append(
            f"All this rests on only {figures['trips']:,.0f} trips, so it is rough: "
            "check it on more with dropoff evaluate."
        )
    return sentences


def is_useful(figures: Figures) -> bool:
    return bool(figures["mean_km"] < figures["last_position_mean_km"])


def beats_the_old_model(figures: Figures) -> bool:
    return bool(figures["against"]["difference_km_interval"][1] < 0)


def _obstacle(figures: Figures) -> Decision | None:
    """Why these trips cannot show whether the model is good, if they cannot."""

    def no_verdict(reason: str, remedy: str) -> Decision:
        return Decision("cannot_tell", f"No verdict: {reason}.", remedy)

    if _missing_share(figures) > _TOO_MUCH_MISSING:
        if figures["status_counts"].get(status.OUTSIDE_AREA, 0) > (
            _TOO_MUCH_MISSING * figures["cases"]
        ):
            return Decision(
                "do_not_use",
                f"Do not use this model for these trips: {_missing(figures)}.",
                "Train one on trips from all of the fleet's area. "
                "If the fleet never goes there, the positions in the files are wrong.",
            )
        return no_verdict(
            _missing(figures),
            "The rest may not be typical, so mend the files first. "
            "To see how one is read, run: dropoff train FILE --dry-run",
        )
    if figures.get("trips", MIN_TRIPS) < MIN_TRIPS:
        return no_verdict(
            f"{counted(figures['trips'], 'trip')} cannot show how good a model is",
            f"There are too few trips to judge by: a rough verdict needs {MIN_TRIPS}, "
            f"and a firm one {_FEW_TRIPS} or more.",
        )
    if _look_unfinished(figures):
        return no_verdict(
            "these trips look unfinished",
            "Cabs slow down to drop off, and these traces stop at full speed, so their last "
            "positions are unlikely to be their ends. Give finished trips, or say where these "
            "ended with --answers.",
        )
    if _knows_the_ends(figures):
        if figures["time_error_s"] is None:
            return no_verdict(
                "there is nothing to score",
                "Every destination is known, and the answers have no REMAINING_S to score.",
            )
    elif "gain_km_interval" in figures:
        least_km, most_km = figures["gain_km_interval"]
        if least_km < 0 and most_km > _SMALL_GAIN * figures["last_position_mean_km"]:
            return no_verdict(
                "these trips are too few to show whether the model helps",
                "Its gain or loss could be chance: score it on more trips.",
            )
    return None


def _look_unfinished(figures: Figures) -> bool:
    """It takes two signs, since a tracker that reports seldom may miss the slowing down."""
    if (slowing := figures.get("slowing_share")) is None or slowing >= _MIN_SLOWING_SHARE:
        return False
    early = figures["early_end_share"]
    return _gain(figures) < _SMALL_GAIN if early is None else bool(early > _MAX_EARLY_SHARE)


def _cautions(figures: Figures) -> Iterator[str]:
    if _missing_share(figures) > _SOME_MISSING:
        yield _missing(figures)
    if _gain(figures) < _SMALL_GAIN:
        yield "expect little of it"
    if narrow := _too_narrow(figures):
        yield f"do not rely on its {' or its '.join(narrow)}"
    if _is_rough(figures):
        yield f"check it on more than these {figures['trips']:,.0f} trips"


def _missing_share(figures: Figures) -> float:
    scored = 1 - figures.get("unscored_share", 0)
    return float(1 - scored * (1 - figures.get("unanswered_share", 0)))


def _missing(figures: Figures) -> str:
    phrases = {
        "{} of the trips could not be scored": figures["unscored_share"],
        "{} of the cases got no answer": figures["unanswered_share"],
    }
    return " and ".join(
        phrase.format(percent(share)) for phrase, share in phrases.items() if share >= 0.01
    )


def _knows_the_ends(figures: Figures) -> bool:
    """Then only the time is predicted."""
    return bool(figures.get("known_destination_share") == 1)


def _is_rough(figures: Figures) -> bool:
    return bool(figures.get("trips", _FEW_TRIPS) < _FEW_TRIPS)


def _gain(figures: Figures) -> float:
    return 1 - figures["mean_km"] / figures["last_position_mean_km"] if is_useful(figures) else 0.0


def _errors(figures: Figures) -> str:
    mean_km, staying_km = figures["mean_km"], figures["last_position_mean_km"]
    return f"{mean_km:,.2f} km from the true end on average, against {staying_km:,.2f} km"


def _on_the_point(figures: Figures) -> str:
    than = f"better than the {_STAYING}: {_errors(figures)}."
    if not is_useful(figures):
        remedy = (
            "train with a lower --rate, and on this city's trips"
            if figures["mean_km"] > _BLOWN_UP_RATIO * figures["last_position_mean_km"]
            else "train on more of this fleet's trips, and check with --dry-run how they are read"
        )
        return f"The model is no {than} Do not use it; {remedy}."
    if _gain(figures) < _SMALL_GAIN:
        return (
            f"The model is barely {than} "
            "Train on more trips; tens of thousands, over some weeks, make a good model."
        )
    return f"The model is {_gain(figures):.0%} {than}"


def _on_the_time(figures: Figures) -> Iterator[str]:
    if figures.get("time_error_s") is not None and "mean_remaining_s" in figures:
        yield (
            f"{'With the destination known, the' if _knows_the_ends(figures) else 'The'} time left "
            f"is off by {figures['time_error_s'] / 60:.1f} min on average, for cabs with an "
            f"average of {figures['mean_remaining_s'] / 60:.1f} min to go."
        )


def _on_the_old_model(figures: Figures) -> str:
    against = figures["against"]
    low_m, high_m = (1000 * bound_km for bound_km in against["difference_km_interval"])
    errors = f"{figures['mean_km']:.3f} km against {against['mean_km']:.3f} km on the same trips"
    if _obstacle(figures):
        return f"Beside the old model: {errors}."
    errors += (
        f" ({1000 * against['difference_km']:+,.0f} m; "
        f"between {low_m:+,.0f} and {high_m:+,.0f} m, with 95% confidence)"
    )
    if beats_the_old_model(figures):
        return f"It is better than the old model: {errors}."
    finding = "It is worse than" if low_m > 0 else "These trips cannot tell it from"
    return f"{finding} the old model: {errors}. Keep the old one."


def _made(figures: Figures) -> list[str]:
    keys = ["time_coverage"] if _knows_the_ends(figures) else _PROMISES
    return [key for key in keys if figures.get(key) is not None]


def _gap(coverage: float) -> float:
    return round(coverage - RADIUS_COVERAGE, 2)


def _too_narrow(figures: Figures) -> list[str]:
    return [_PROMISES[key][0] for key in _made(figures) if _gap(figures[key]) < -_LEEWAY]


def _on_a_promise(figures: Figures, key: str) -> Iterator[str]:
    subject, gap = "The {} ({})".format(*_PROMISES[key]), _gap(figures[key])
    when = " when there was an answer" if figures.get("unanswered_share") else ""
    held = f"it held {figures[key]:.0%} of the time{when}, and promises {RADIUS_COVERAGE:.0%}."
    if gap < -_LEEWAY:
        yield f"{subject} is too narrow to trust: {held}"
        return
    kept = "seems right" if _is_rough(figures) else "can be trusted"
    yield f"{subject} {'is wider than it need be' if gap > _LEEWAY else kept}: {held}"
    weak = [
        f"{group} ({of[key]:.0%})"
        for group, of in figures.get("coverage_by_group", {}).items()
        if of["trips"] >= MIN_TRIPS
        and of[key] is not None
        and of[key] < RADIUS_COVERAGE - _GROUP_LEEWAY
    ]
    if weak:
        yield f"Allow more than it says for these cabs: {', '.join(weak)}."
