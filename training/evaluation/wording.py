"""Counts, shares and statuses, as a reader would say them."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from runtime.core import status

Figures = Mapping[str, Any]

_STATUSES = {
    status.OUTSIDE_AREA: "outside the model's area",
    status.EMPTY_TRACE: "with no position",
    status.BAD_TIME: "with an impossible time",
    status.BAD_DESTINATION: "with an unusable destination",
    status.TOO_MANY_FIXES: "with too many positions",
}


def scope(figures: Figures) -> str:
    """How much was asked, and how much of it went unanswered or unscored."""
    causes: Counter[str] = Counter()
    for name, count in figures["status_counts"].items():
        causes[_STATUSES.get(name, "unreadable")] += count * (name != status.OK)
    share = percent(figures["unanswered_share"])
    answered = (
        f"gave no answer in {share} of them: {_listed(causes)}" if +causes else "always answered"
    )
    text = (
        f"The model was asked at {counted(figures['cases'], 'moment')} (cases) "
        f"of {counted(figures['trips'], 'trip')}, and {answered}."
    )
    if left_out := figures["left_out"]:
        text += (
            f" Of the {figures['trips_in_files']:,} trips given, "
            f"{percent(figures['unscored_share'])} could not be scored: {_listed(left_out)}."
        )
    return text


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def percent(share: float) -> str:
    """Rounding never makes some into none, or most into all."""
    if 0 < share < 0.01:
        return "under 1%"
    return "over 99%" if 0.99 < share < 1 else f"{share:.0%}"


def _listed(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in (+Counter(counts)).most_common())
