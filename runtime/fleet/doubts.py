"""Signs that a cab is not where, or not doing what, its events say. Each gives its words."""

from bisect import bisect_right
from math import isnan

import numpy as np

from ..core.arrays import Floats
from ..core.fix_order import Point
from ..core.geo import Area, apart_km, haversine_km
from ..engine.loop import Trace
from ..engine.spec import WILD_BEYOND_KM
from .duty import Ride
from .track import LONGEST_RIDE_S, Track

# What `Cab.troubles` may hold, and `FleetStats.troubles` counts.
TROUBLES = ("outside_area", "no_position", "bad_clock", "off_course", "overdue")
OUTSIDE_AREA, NO_POSITION, BAD_CLOCK, OFF_COURSE, OVERDUE = TROUBLES
OUT_OF_TOWN = {OUTSIDE_AREA: "it is outside the model's area, and gets no job"}
UNSEEN_RIDE = {NO_POSITION: "it has had no usable fix since its last trip began"}

PARKED_S, _PARKED_WITHIN_KM = 1800.0, 0.15
_LONGEST_DRIFT_S = 120.0  # Among buildings, a standing receiver throws the odd fix much further.

# How much further from its goal than it has been a cab may get. Of the training trips, 4.5% in
# Porto and 1.0% in San Francisco turn that far from their ends, and then are only predicted.
_FROM_DESTINATION_KM, _FROM_PICKUP_KM, _DETOUR_SHARE = 2.0, 1.0, 0.25
_LATE_FACTOR, _BOARDING_S = 1.5, 300.0  # On top of the band's high end.
_LONGEST_ERRAND_S = 3600.0  # For a cab that never had a band.


def lost_end(ride: Ride, track: Track, rows: range, trace: Trace) -> str | None:
    """Why a ride with these fixes has probably ended without our being told."""
    if not rows or (lasted_s := track.times[rows[-1]] - ride.start_s) < PARKED_S:
        return None
    if _is_parked(track, rows, trace):
        return f"parked for {PARKED_S / 60:.0f} minutes or more: the trip's end may have been lost"
    if lasted_s > LONGEST_RIDE_S:
        return f"on one trip for over {LONGEST_RIDE_S / 3600:.0f} hours: its end may have been lost"
    return None


def left_destination(fixes: Floats, destination: Point) -> dict[str, str]:
    if away_km := _away_km(fixes[:, :2], destination, _FROM_DESTINATION_KM):
        why = f"it has driven {away_km:.1f} km away from its destination, so its end is predicted"
        return {OFF_COURSE: why}
    return {}


def left_pickup(set_out_from: Point, fixes: Floats, pickup: Point) -> dict[str, str]:
    if away_km := _away_km(np.vstack([set_out_from, fixes[:, :2]]), pickup, _FROM_PICKUP_KM):
        return {OFF_COURSE: f"it has driven {away_km:.1f} km away from its pickup"}
    return {}


def overdue(taken_s: float, high_s: float, is_there: bool) -> str | None:
    """`high_s` is the end of the band that it had when it set out."""
    if not taken_s > (_LONGEST_ERRAND_S if isnan(high_s) else _LATE_FACTOR * high_s + _BOARDING_S):
        return None
    if is_there:
        return f"it is at its pickup, with no trip {taken_s / 60:.0f} minutes after it set out"
    due = "" if isnan(high_s) else f", and was due within {max(high_s / 60, 1):.0f}"
    return f"it is overdue: it set out {taken_s / 60:.0f} minutes ago{due}"


def passed_over(point: Point, area: Area) -> dict[str, str]:
    """Why a cab's latest report, at `point`, was not believed."""
    if isnan(point[0]):
        return {NO_POSITION: "its tracker reports no exact position"}
    if point == (0, 0):
        return {NO_POSITION: "its tracker reports the position 0, 0"}
    if area.grown(WILD_BEYOND_KM).holds_one(point):
        return {NO_POSITION: "its fixes jump further than a cab can drive"}
    hint = ", and swapping longitude and latitude would fit" * area.holds_one(point[::-1])
    return {OUTSIDE_AREA: f"its fixes are far outside the model's area{hint}"}


def fast_clock(ahead_s: float) -> dict[str, str]:
    return {
        BAD_CLOCK: f"its clock is {_span(ahead_s)} fast, so its fixes are dated at their receipt"
    }


def slow_clock(late_s: float) -> dict[str, str]:
    return {BAD_CLOCK: f"its reports arrive {_span(late_s)} late: its clock may be slow"}


def _span(seconds: float) -> str:
    return f"{seconds / 60:.0f} minutes" if seconds < 172_800 else f"{seconds / 86_400:,.0f} days"


def _away_km(points: Floats, goal: Point, slack_km: float) -> float:
    """How far the cab has driven away from a place, or 0 if that may be a detour."""
    if len(points) < 2:
        return 0
    gaps_km = haversine_km(points, np.array(goal))
    nearest_km: float = np.fmin.reduce(gaps_km).item()
    away_km: float = gaps_km.item(-1) - nearest_km
    return away_km if away_km > slack_km + _DETOUR_SHARE * nearest_km else 0


def _is_parked(track: Track, rows: range, trace: Trace) -> bool:
    """Whether these fixes end with PARKED_S in one place, but for short drifts."""
    first = bisect_right(track.times, track.times[rows[-1]] - PARKED_S) - 1
    if first < rows.start or len(fixes := track.believed(range(first, rows.stop), trace)) < 4:
        return False
    (*earliest, first_s), (*second, _) = fixes[:2].tolist()
    for *spot, last_s in fixes[-2:].tolist():
        # If it has only just come, or has driven off, both fixes at that end are somewhere else.
        gap_km = min(apart_km(earliest, spot), apart_km(second, spot))
        if gap_km <= _PARKED_WITHIN_KM and last_s - first_s > PARKED_S / 2:
            (near,) = np.nonzero(haversine_km(fixes[:, :2], np.array(spot)) <= _PARKED_WITHIN_KM)
            if not ((np.diff(near) > 2) & (np.diff(fixes[near, 2]) > _LONGEST_DRIFT_S)).any():
                return True
    return False
