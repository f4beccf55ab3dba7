"""What became of a trip: the `status` codes, and the hints that go with them."""

from typing import NamedTuple

OK = "ok"
STALE = "stale"
EMPTY_TRACE = "empty_trace"
MALFORMED = "malformed"
TOO_MANY_FIXES = "too_many_fixes"
NOT_FINITE = "not_finite"
OUT_OF_RANGE = "out_of_range"
OUTSIDE_AREA = "outside_area"
BAD_TIME = "bad_time"
BAD_DESTINATION = "bad_destination"


class Problem(NamedTuple):
    """Why a trip gets no answer."""

    status: str
    message: str
    is_swapped: bool = False  # The trace would fit as (latitude, longitude).


class BadTripError(Exception):
    """Carries a Problem out of the code that found it. Callers only ever see the status."""

    def __init__(self, status: str, message: str, is_swapped: bool = False) -> None:
        self.problem = Problem(status, message, is_swapped)
