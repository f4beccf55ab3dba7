"""The time that it takes to drive to a pickup: by the caller's roads, or by the model."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import Floats
from ..core.errors import InputError
from ..core.geo import Area
from ..engine.drive_time import each_drive_s, every_drive_s, slowness
from ..engine.spec import Spec

# From (n, 2) origins and (m, 2) pickups, both longitude first, to (n, m) seconds.
TravelTimes = Callable[[Floats, Floats], ArrayLike]

MAX_DRIVES = 50_000_000
_ENDLESS_S = 1e18  # Some routers give the largest float for no way, and sums of it overflow.
SWAPPED = (
    "the pickup (longitude {:g}, latitude {:g}) is outside the model's area; "
    "swapping longitude and latitude would fit"
)


class Drives:
    def __init__(self, spec: Spec, now_s: float | None, travel_times: TravelTimes | None) -> None:
        if not (travel_times is None or callable(travel_times)):
            raise InputError("travel times must come from a function of origins and pickups")
        self._spec, self._now_s, self._travel_times = spec, now_s, travel_times

    def from_both(
        self, places: Floats, idle: Floats, pickups: Floats, ready: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """The drives from where busy cabs may end, and those from idle cabs, by one call.

        `ready` is the model's `cluster_ends`, if `places` begins with its clusters.
        """
        if (len(places) + len(idle)) * len(pickups) > MAX_DRIVES:
            raise InputError(f"cabs times jobs may be at most {MAX_DRIVES:,}: ask about fewer jobs")
        seconds = self._seconds(np.concatenate([places, idle]), pickups, ready)
        return seconds[: len(places)], seconds[len(places) :]

    def each(self, origins: Floats, pickups: Floats) -> Floats:
        """From each origin to its own pickup. A router is asked once for each distinct pickup."""
        if self._travel_times is None:
            return each_drive_s(self._spec, origins, pickups, self._now_s)
        seconds = np.empty(len(origins))
        for pickup in np.unique(pickups, axis=0):
            is_bound = (pickups == pickup).all(axis=1)
            distinct, rows = np.unique(origins[is_bound], axis=0, return_inverse=True)
            seconds[is_bound] = self._seconds(distinct, pickup[None])[rows.ravel(), 0]
        return seconds

    @property
    def is_routed(self) -> bool:
        return self._travel_times is not None

    def by_model(self) -> "Drives":
        return Drives(self._spec, self._now_s, None)

    def _seconds(self, origins: Floats, pickups: Floats, ready: Floats | None = None) -> Floats:
        """(origin, pickup): the usual time, which is infinite where there is no way."""
        if self._travel_times is None or not (len(origins) and len(pickups)):
            return every_drive_s(self._spec, origins, pickups, self._now_s, ready)
        given = self._travel_times(origins.copy(), pickups.copy())
        try:
            seconds = np.array(given, dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"the travel times are not an array of numbers ({error})") from None
        if seconds.shape != (wanted := (len(origins), len(pickups))):
            raise InputError(f"the travel times have shape {seconds.shape}, not {wanted}")
        seconds[~np.isfinite(seconds) | (seconds > _ENDLESS_S)] = np.inf
        if (seconds < 0).any():
            raise InputError("a travel time is negative: give NaN or infinity if there is no way")
        return seconds

    def slowness(self, levels: Floats, usual_s: Floats | None = None) -> Floats:
        """A drive's time at these quantiles, as a multiple of its usual time."""
        return slowness(self._spec, levels, None if self.is_routed else usual_s)


def refuse_swapped(pickups: Floats, area: Area) -> None:
    if (swapped := area.holds_only_swapped(pickups)).any():
        raise InputError(SWAPPED.format(*pickups[swapped.argmax()]))
