"""When one model may carry on where another left off."""

from collections.abc import Sequence

import numpy as np

from ..core.errors import ModelError
from ..core.geo import haversine_km
from .spec import Spec

# A model's area reaches 200 km out, and so holds the next towns too. Its origin is downtown.
_SAME_CITY_KM = 30.0
_NO_ZONE = ("UTC", "Etc/UTC")  # What a model has when its training named no zone.


def is_same_city(origin: Sequence[float], other: Sequence[float]) -> bool:
    return bool(haversine_km(np.array(origin), np.array(other)) <= _SAME_CITY_KM)


def place_text(point: Sequence[float]) -> str:
    longitude, latitude = point
    return f"{abs(latitude):.2f} {'NS'[latitude < 0]} {abs(longitude):.2f} {'EW'[longitude < 0]}"


def check_successor(old: Spec, new: Spec) -> None:
    if not is_same_city(old.origin, new.origin):
        raise ModelError(
            f"the new model is of another city, at {place_text(new.origin)} and not "
            f"{place_text(old.origin)}: to change cities, make a new Predictor or restart"
        )
    if (zone := old.info.timezone) not in (new.info.timezone, *_NO_ZONE):
        raise ModelError(
            f"the new model's time zone is {new.info.timezone}, and the city's is {zone}: "
            f"train it with --timezone {zone}"
        )
