"""Which column holds which field."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from ..core.errors import InputError
from ..core.trips import LABEL_FIELDS
from .cells import is_missing
from .geometry import LINE, POINT, kind_of
from .options import ReadOptions

# Names are compared in lower case, with only their letters and digits.
ALIASES = {
    "polyline": "polyline points trace trajectory coordinates",
    "times": "times timestamps coordtimes",
    "start_time": "starttime start starttimestamp startedat pickuptime pickupdatetime",
    "time": "time timestamp datetime ts epoch unixtime gpstime fixtime recordedat",
    "latitude": "latitude lat gpslat gpslatitude geometryy",
    "longitude": "longitude lon lng long gpslon gpslng gpslongitude geometryx",
    "occupied": "occupied occupancy hired isoccupied ishired",
    "trip_id": "tripid trip rideid journeyid tripids",
    "taxi_id": "taxiid taxi vehicleid vehicle cabid cab carid",
    "call_type": "calltype",
    "caller_id": "callerid caller origincall",
    "stand_id": "standid stand originstand",
    "day_type": "daytype",
    "missing_data": "missingdata",
    "geometry": "geometry geom thegeom wkbgeometry wkt wkb geog geography shape position location "
    "point linestring encodedpolyline overviewpolyline",
    "date": "date gpsdate fixdate startdate pickupdate day",
    "valid": "valid isvalid gpsvalid fixvalid",
    "destination": "destination",
    "destination_latitude": "destinationlatitude destinationlat",
    "destination_longitude": "destinationlongitude destinationlon destinationlng",
}
DESTINATION_FIELDS = ("destination", "destination_longitude", "destination_latitude")
_FIELD_OF_ALIAS = {alias: field for field, names in ALIASES.items() for alias in names.split()}
_FIX_FIELDS = {"latitude", "longitude", "geometry", "occupied", "valid", "time"}
_TRIP_FIELDS = {"polyline", "times", "start_time", "missing_data"}
_NOT_IN_A_NAME = re.compile(r"\((?![-\s]*\d)[^()]*\)|[\W_]")  # A unit goes, but not "POINT (1 2)".
_NESTED = 2  # From this rank on, only the end of a dotted name says what it is.

# Each column's first cells, or nothing if they are not known yet.
Samples = Sequence[Sequence[Any]]
# Finds the wanted fields among a header's names: {field: place}, or None if this is no header.
Matcher = Callable[[Sequence[str], Samples], dict[str, int] | None]
_Places = dict[str, list[int]]


@lru_cache(maxsize=256)
def plain(name: str) -> str:
    return _NOT_IN_A_NAME.sub("", name).casefold()


def field_named(name: str) -> str | None:
    return _meaning(name)[0]


def match_trip_columns(
    header: Sequence[str], samples: Samples, options: ReadOptions
) -> dict[str, int] | None:
    chosen = options.columns
    places = _by_name(header, chosen)
    named, places["geometry"] = places["geometry"], []
    if samples:
        _place_geometry(places, named, samples, chosen)
    is_header = places["polyline"] or places["geometry"] or _has_axes(places)
    if is_header or (samples and sum(map(bool, places.values())) >= 2):
        for field, column in chosen.items():
            if column and plain(column) not in map(plain, header):
                there = f"there is no such column; there are {', '.join(header):.1000}"
                raise InputError(f"--column {field}={column}: {there}")
    if not is_header:
        return None

    unused = set() if options.known_destinations else set(DESTINATION_FIELDS)
    if places["polyline"]:
        unused |= _FIX_FIELDS
        # Here a row's time is the trip's start, and a bare "id" can only be the trip's.
        places["start_time"] = places["start_time"] or places["time"]
        if not (places["trip_id"] or "trip_id" in chosen or "id" in map(plain, chosen.values())):
            places["trip_id"] = [p for p, name in enumerate(header) if plain(name) == "id"][:1]
    else:
        unused |= _TRIP_FIELDS
        if not places["time"] and "time" not in chosen:
            places["time"], places["date"] = places["date"], []
    found = {field: where for field, where in places.items() if where and field not in unused}
    for field, where in found.items():
        if len(where) > 1:
            rivals = " and ".join(repr(header[place].strip()) for place in where)
            raise InputError(f"{rivals} could each be the {field}: add --column {field}=NAME")
    if ("destination_latitude" in found) != ("destination_longitude" in found):
        raise InputError("a destination needs destination_latitude and destination_longitude")
    return {field: where[0] for field, where in found.items()}


def _meaning(name: str) -> tuple[str | None, int]:
    """The field that a name stands for, and how far its best reading is from the whole name."""
    steps = name.split(".")
    for rank, end in (("." in name, steps), (_NESTED, steps[-2:]), (_NESTED + 1, steps[-1:])):
        if field := _FIELD_OF_ALIAS.get(plain("".join(end))):
            return field, rank
    return None, 0


def _by_name(header: Sequence[str], chosen: Mapping[str, str]) -> _Places:
    """Each field's best columns. Of the chosen ones, that is the exact name, or else a like one."""
    ranked: dict[str | None, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for place, name in enumerate(header):
        fields = [f for f, column in chosen.items() if column and plain(column) == plain(name)]
        for field in fields:
            ranked[field][name.strip() != chosen[field].strip()].append(place)
        meaning, rank = _meaning(name)
        if not fields and meaning not in chosen:
            ranked[meaning][rank].append(place)
    best = {field: min(ranked[field].items(), default=(0, [])) for field in ALIASES}
    places = {field: where if rank < _NESTED else [] for field, (rank, where) in best.items()}
    is_complete = _is_complete(places)
    for field, (_, where) in best.items():
        if field in ("date", "valid"):  # Most files do without these, so rivals stop no read.
            where = sorted(where, key=lambda place: plain(header[place]) != field)[:1]
        # A file that reads without its nested names takes no more from them than labels.
        is_label = len(where) == 1 and field in (*LABEL_FIELDS, "valid", *DESTINATION_FIELDS)
        if places[field] or is_label or not is_complete:
            places[field] = where
    return places


def _has_axes(places: _Places) -> bool:
    return bool(places["latitude"] and places["longitude"])


def _could_be_log(places: _Places) -> bool:
    return bool(places["time"] and (places["trip_id"] or places["occupied"]))


def _is_complete(places: _Places) -> bool:
    return bool(places["polyline"]) or (_has_axes(places) and _could_be_log(places))


def _place_geometry(
    places: _Places, named: list[int], samples: Samples, chosen: Mapping[str, str]
) -> None:
    """A geometry's cells say what it is: a point makes a log, and a line a file of trips."""
    is_log, is_chosen = _could_be_log(places), "geometry" in chosen
    if is_chosen and named:
        places["latitude"] = places["longitude"] = places["polyline"] = []
    elif (traces := places["polyline"]) and is_log:
        if kind_of(samples[traces[0]], is_named=True) == POINT:
            places["polyline"], places["geometry"] = [], [] if _has_axes(places) else traces
        return
    elif _is_complete(places) or is_chosen or not (named or any(places.values())):
        return

    kinds = {p: kind for p in named if (kind := kind_of(samples[p], is_named=True))}
    if not (kinds or is_chosen):
        kinds = {p: kind for p, c in enumerate(samples) if (kind := kind_of(c, is_named=False))}
    if not (kinds or places["latitude"]) and (is_log or places["start_time"] or is_chosen):
        # Where the first cells are empty, the other columns have to tell.
        blank = [place for place in named if is_chosen or all(map(is_missing, samples[place]))]
        kinds = dict.fromkeys(blank, POINT if is_log else LINE)
    if lines := [place for place, kind in kinds.items() if kind == LINE]:
        places["polyline"] = [] if "polyline" in chosen else lines
    elif not _has_axes(places):
        places["geometry"] = list(kinds)
