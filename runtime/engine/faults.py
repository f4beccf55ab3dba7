"""The words for what is wrong with a trip, or with a call."""

import numpy as np

from ..core import status
from ..core.arrays import Floats
from ..core.errors import InputError, ModelError
from ..core.geo import GLOBE, Area
from ..core.status import Problem
from .spec import WILD_GAP_S, Spec

EMPTY = Problem(status.EMPTY_TRACE, "the trace has no fixes")
BAD_TIME = Problem(
    status.BAD_TIME, "each time must be Unix seconds from 1970 to 2100, not milliseconds"
)
UNPAIRED_TIMES = "times must hold one value for each of {} fixes"
TWO_CLOCKS = Problem(
    status.BAD_TIME,
    f"the fixes are dated over {WILD_GAP_S / 3600:.0f} hours apart, "
    "and no start time says which are right",
)
_SWAP_HINT = "; swapping longitude and latitude would fit"


def of_trace(points: Floats, area: Area) -> Problem:
    """For one with a fix that is off the globe, or with none in the area."""
    if not (finite := np.isfinite(points).all(axis=1)).all():
        return Problem(status.NOT_FINITE, f"fix {finite.argmin() + 1} is NaN or infinite")
    is_swapped = bool(area.holds(points[:, ::-1]).any() and not area.holds(points).any())
    if not (legal := GLOBE.holds(points)).all():
        code = status.OUT_OF_RANGE
        message = f"fix {legal.argmin() + 1} is beyond longitude 180 or latitude 90"
    else:
        code, message = status.OUTSIDE_AREA, f"no fix is in the model's area ({area})"
    return Problem(code, message + _SWAP_HINT * is_swapped, is_swapped)


def of_destination(longitude: float, latitude: float, is_swapped: bool) -> Problem:
    if not np.isfinite([longitude, latitude]).all():  # Also how an unreadable one is marked.
        message = "the destination must be a pair of numbers: a longitude and a latitude"
    else:
        place = f"longitude {longitude:g}, latitude {latitude:g}"
        message = f"the destination ({place}) is no place that a fare here goes to"
    return Problem(status.BAD_DESTINATION, message + _SWAP_HINT * is_swapped)


def of_a_far_destination(distance_km: float) -> str:
    """A note on an answer, and no fault."""
    return (
        f"the destination is {distance_km:.0f} km away, far beyond the trips that the model has "
        "learnt: the time assumes a motorway"
    )


def wrong_type(expected: str, given: object, advice: str = "") -> InputError:
    found = "None" if given is None else f"a {type(given).__name__}"
    return InputError(f"expected {expected}, not {found}{advice}")


def needs_ride_times(purpose: str, model: Spec, has_uncertainty: bool) -> ModelError:
    upgrade = (
        "it has format 1. Upgrade it with `dropoff train TRIPS --init OLD_RUN --out NEW_RUN`, "
        "then export NEW_RUN; without OLD_RUN, train afresh"
        if has_uncertainty
        else f"its recipe, {model.info.recipe!r}, gives no times. Train the default recipe"
    )
    return ModelError(f"{purpose} needs a model that knows place and time together: {upgrade}")
