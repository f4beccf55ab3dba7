"""Which column holds which field."""

import re
from collections.abc import Callable, Mapping, Sequence

from ..core.errors import InputError

# Names are compared in lower case, with only their letters and digits.
ALIASES = {
    "polyline": "polyline points trace trajectory coordinates",
    "times": "times timestamps",
    "start_time": "starttime start starttimestamp startedat pickuptime pickupdatetime",
    "time": "time timestamp datetime ts epoch unixtime gpstime fixtime recordedat",
    "latitude": "latitude lat gpslat gpslatitude",
    "longitude": "longitude lon lng long gpslon gpslng gpslongitude",
    "occupied": "occupied occupancy hired isoccupied ishired",
    "trip_id": "tripid trip rideid journeyid",
    "taxi_id": "taxiid taxi vehicleid vehicle cabid cab carid",
    "call_type": "calltype",
    "caller_id": "callerid caller origincall",
    "stand_id": "standid stand originstand",
    "day_type": "daytype",
    "missing_data": "missingdata",
}
_FIX_FIELDS = {"latitude", "longitude", "occupied"}
_TRIP_FIELDS = {"polyline", "times", "start_time", "missing_data"}
_NOT_IN_A_NAME = re.compile(r"\(.*?\)|[\W_]")

# Finds the wanted fields among a header's names: {field: place}, or None if this is no header.
Matcher = Callable[[Sequence[str]], dict[str, int] | None]


def plain(name: str) -> str:
    return _NOT_IN_A_NAME.sub("", name).casefold()


def match_trip_columns(header: Sequence[str], chosen: Mapping[str, str]) -> dict[str, int] | None:
    names = [plain(name) for name in header]
    taken = {plain(column) for column in chosen.values()}
    places = {
        field: [
            place
            for place, name in enumerate(names)
            if name in aliases.split() and name not in taken
        ]
        for field, aliases in ALIASES.items()
    }
    for field, column in chosen.items():
        exact = [place for place, name in enumerate(header) if name.strip() == column.strip()]
        alike = [place for place, name in enumerate(names) if name == plain(column)]
        places[field] = (exact or alike) if column else []

    if places["polyline"]:
        unused = _FIX_FIELDS
        # Here a row's time is the trip's start, and a bare "id" can only be the trip's.
        places["start_time"] = places["start_time"] or places["time"]
        places["time"] = []
        if "trip_id" not in chosen and not places["trip_id"] and "id" in set(names) - taken:
            places["trip_id"] = [names.index("id")]
    elif places["latitude"] and places["longitude"]:
        unused = _TRIP_FIELDS
    else:
        return None

    for field, column in chosen.items():
        if column and plain(column) not in names:
            raise InputError(f"--column {field}={column}: there is no such column")
    found = {field: where for field, where in places.items() if where and field not in unused}
    for field, where in found.items():
        if len(where) > 1:
            rivals = " and ".join(repr(header[place].strip()) for place in where)
            raise InputError(
                f"{rivals} could each be the {field}: choose with --column {field}=NAME"
            )
    return {field: where[0] for field, where in found.items()}
