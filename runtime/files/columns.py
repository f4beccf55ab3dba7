"""Which column holds which field."""

import re
from collections.abc import Callable, Sequence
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
# Names that count only in a file that cannot be read without them.
_FIELD_OF_LAST_RESORT = _FIELD_OF_ALIAS | {
    "timeofday": "time",
    "tripids": "trip_id",  # The Mobility Data Specification's list.
    "geometryx": "longitude",  # GeoArrow's points.
    "geometryy": "latitude",
    "coordtimes": "times",  # GeoJSON that was made from GPX.
}
# Most files do without these, so of two that could be one, the earlier alias is taken.
_MINOR_FIELDS = {"date", "valid"}
_FIX_FIELDS = {"latitude", "longitude", "geometry", "occupied", "valid", "time"}
_TRIP_FIELDS = {"polyline", "times", "start_time", "missing_data"}
_NOT_IN_A_NAME = re.compile(r"\(.*?\)|[\W_]")
_WKT_VALUE = re.compile(r"\s*(POINT|LINESTRING)\s*\(\s*-?\d", re.IGNORECASE)
_LONGEST_NAME = 256  # A line of data, tried as a header, may have far longer cells.
_AS_NAMED, _DOTTED, _INNER_PAIR, _INNERMOST = range(4)

# Each column's first cells, or nothing if they are not known yet.
Samples = Sequence[Sequence[Any]]
# Finds the wanted fields among a header's names: {field: place}, or None if this is no header.
Matcher = Callable[[Sequence[str], Samples], dict[str, int] | None]
_Places = dict[str, list[int]]


def plain(name: str) -> str:
    return _NOT_IN_A_NAME.sub("", name[-_LONGEST_NAME:]).casefold()


def field_named(name: str) -> str | None:
    return _meaning(name[-_LONGEST_NAME:])[0]


def match_trip_columns(
    header: Sequence[str], samples: Samples, options: ReadOptions
) -> dict[str, int] | None:
    chosen = options.columns
    taken = set(map(plain, chosen.values()))
    places, nested = _by_name(header, taken)
    for field, column in chosen.items():
        exact = [place for place, name in enumerate(header) if name.strip() == column.strip()]
        alike = [place for place, name in enumerate(header) if plain(name) == plain(column)]
        places[field] = (exact or alike) if column else []

    is_complete = _is_complete(places)
    for field, where in nested.items():
        # A file that reads without its nested names takes no more from them than labels.
        is_label = len(where) == 1 and field in (*LABEL_FIELDS, "valid", *DESTINATION_FIELDS)
        if not places[field] and field not in chosen and (is_label or not is_complete):
            places[field] = where
    if samples:
        _place_geometry(places, samples, is_complete, chosen_fields=set(chosen))
    else:
        places["geometry"] = []

    has_positions = (places["latitude"] and places["longitude"]) or places["geometry"]
    is_header = bool(places["polyline"] or has_positions)
    if is_header or (samples and sum(map(bool, places.values())) >= 2):
        _require_chosen(header, options)
    if not is_header:
        return None

    unused = set() if options.known_destinations else set(DESTINATION_FIELDS)
    if places["polyline"]:
        unused |= _FIX_FIELDS
        # Here a row's time is the trip's start, and a bare "id" can only be the trip's.
        places["start_time"] = places["start_time"] or places["time"]
        if "trip_id" not in chosen and not places["trip_id"] and "id" not in taken:
            places["trip_id"] = [p for p, name in enumerate(header) if plain(name) == "id"][:1]
    else:
        unused |= _TRIP_FIELDS
        if not places["time"] and "time" not in chosen:
            places["time"], places["date"] = places["date"], []
    return _only_places({f: w for f, w in places.items() if w and f not in unused}, header)


@lru_cache(maxsize=4096)
def _meaning(name: str) -> tuple[str | None, int]:
    """The field that a name stands for, and how much of a dotted path says so."""
    if _WKT_VALUE.match(name):  # Less its brackets, a row's "POINT (1 2)" would be a name.
        return None, _INNERMOST
    if field := _FIELD_OF_ALIAS.get(plain(name)):
        return field, _DOTTED if "." in name else _AS_NAMED
    for rank, steps in ((_INNER_PAIR, 2), (_INNERMOST, 1)):
        if field := _FIELD_OF_LAST_RESORT.get(plain("".join(name.split(".")[-steps:]))):
            return field, rank
    return None, _INNERMOST


def _by_name(header: Sequence[str], taken: set[str]) -> tuple[_Places, _Places]:
    """Each field's best columns: among the whole names, and among the ends of dotted ones."""
    ranked: dict[str, list[tuple[int, int]]] = {}
    for place, name in enumerate(header):
        field, rank = _meaning(name[-_LONGEST_NAME:])
        if field and plain(name) not in taken:
            ranked.setdefault(field, []).append((rank, place))
    whole: _Places = {field: [] for field in ALIASES}
    nested: _Places = {}
    for field, found in ranked.items():
        best = min(found)[0]
        where = [place for rank, place in found if rank == best]
        if field in _MINOR_FIELDS:
            order = {alias: turn for turn, alias in enumerate(ALIASES[field].split())}
            where = [min(where, key=lambda place: order.get(plain(header[place]), 0))]
        (whole if best <= _DOTTED else nested)[field] = where
    return whole, nested


def _is_complete(places: _Places) -> bool:
    has_fixes = places["latitude"] and places["longitude"] and places["time"]
    return bool(places["polyline"] or (has_fixes and (places["trip_id"] or places["occupied"])))


def _place_geometry(
    places: _Places, samples: Samples, is_complete: bool, chosen_fields: set[str]
) -> None:
    """A geometry's cells say what it is: a point makes a log, and a line a file of trips."""
    named, places["geometry"] = places["geometry"], []
    could_be_log = places["time"] and (places["trip_id"] or places["occupied"])
    if "geometry" in chosen_fields and named:
        places["latitude"] = places["longitude"] = places["polyline"] = []
    elif traces := places["polyline"]:
        if could_be_log and kind_of(samples[traces[0]], is_named=True) == POINT:
            places["polyline"] = []
            places["geometry"] = [] if places["latitude"] and places["longitude"] else traces
        return
    elif is_complete or "geometry" in chosen_fields or (not any(places.values()) and not named):
        return

    kinds = {place: kind for place in named if (kind := kind_of(samples[place], is_named=True))}
    if not kinds and "geometry" not in chosen_fields:
        others = {place: kind_of(cells, is_named=False) for place, cells in enumerate(samples)}
        kinds = {place: kind for place, kind in others.items() if kind}
    if not (kinds or places["latitude"]) and (could_be_log or places["start_time"]):
        # Where the first cells are empty, the other columns have to tell.
        blank = [place for place in named if all(map(is_missing, samples[place]))]
        kinds = dict.fromkeys(blank, POINT if could_be_log else LINE)
    if lines := [place for place, kind in kinds.items() if kind == LINE]:
        places["polyline"] = [] if "polyline" in chosen_fields else lines
    elif not (places["latitude"] and places["longitude"]):
        places["geometry"] = list(kinds) or (named if "geometry" in chosen_fields else [])


def _require_chosen(header: Sequence[str], options: ReadOptions) -> None:
    names = set(map(plain, header))
    for field, column in options.columns.items():
        if column and plain(column) not in names:
            there = ", ".join(name.strip() for name in header if name.strip())
            raise InputError(
                f"--column {field}={column}: there is no such column; there are {there:.1000}"
            )


def _only_places(found: _Places, header: Sequence[str]) -> dict[str, int]:
    for field, where in found.items():
        if len(where) > 1:
            rivals = " and ".join(repr(header[place].strip()) for place in where)
            raise InputError(
                f"{rivals} could each be the {field}: choose with --column {field}=NAME"
            )
    return {field: where[0] for field, where in found.items()}
