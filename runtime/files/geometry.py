"""Positions and traces in one cell: JSON lists, GeoJSON, WKT, WKB and encoded polylines."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import polyline

from ..core.arrays import Floats
from ..core.geo import GLOBE
from ..core.status import BadTripError
from ..core.trips import MAX_FIXES, TOO_LONG
from .cells import listed, numbers

POINT, LINE = "point", "line"

_WKT = re.compile(r"\s*(?:SRID=\d+;\s*)?((?:MULTI)?(?:POINT|LINESTRING)Z?M?\b.*)", re.I | re.S)
_BARE_PAIR = re.compile(r"\s*(-?\d+\.\d+)(?:\s*[,;]\s*|\s+)(-?\d+\.\d+)\s*")
_HEX = re.compile(r"\s*(?:\\x|0x)?(0[01](?:[0-9a-f]{2}){8,}+)\s*", re.IGNORECASE)
# WKB's code for a point or a line, with any Z or M, in either order of bytes.
_WKB_SIMPLE = rb"(\x01[\x01\x02\xe9\xea\xd1\xd2\xb9\xba]|\0...[\x01\x02\xe9\xea\xd1\xd2\xb9\xba])"
# That alone, or as the only part after a type and any SRID. GEOS crashes on parts nested deeply.
_WKB = re.compile(rb"(.{5}(.{4})?(\x01\0\0\0|\0\0\0\x01))??" + _WKB_SIMPLE, re.DOTALL)
_ENCODED = re.compile(r"(?:(?:[_-~]{0,6}+[?-^]){2})++")  # Pairs of numbers, five bits a letter.


def is_geojson(value: object) -> bool:
    return isinstance(value, dict) and "coordinates" in value and "type" in value


def kind_of(cells: Sequence[Any], *, is_named: bool) -> str | None:
    """Whether a column's first cells are points or lines. Bare lists count only under a name."""
    kinds = set()
    for cell in cells:
        with suppress(BadTripError):
            is_shape = bool(_shape(cell)) or is_geojson(cell) or '"coordinates"' in str(cell)
            if (is_shape or is_named) and isinstance(found := fixes(cell), list | tuple) and found:
                kinds.add(POINT if _is_position(found) or (is_shape and len(found) == 1) else LINE)
    return LINE if LINE in kinds else next(iter(kinds), None)


def positions(cells: Sequence[Any], latitude_first: bool) -> Floats:
    """A (longitude, latitude) row for each cell, NaN if it holds no point."""
    import shapely

    shapes = _shapes(list(map(_shape, cells)))
    is_point = shapely.get_num_coordinates(shapes) == 1
    points = np.full((len(cells), 2), np.nan)
    points[is_point] = shapely.get_coordinates(shapes[is_point])
    for row in np.flatnonzero(shapely.is_missing(shapes)).tolist():
        with suppress(BadTripError):
            value = fixes(cells[row])
            value = value[0] if isinstance(value, list) and len(value) == 1 else value
            if _is_position(value):
                points[row] = numbers(value[:2])
    return points[:, ::-1] if latitude_first else points


def fixes(cell: Any, latitude_first: bool = False) -> Any:
    """A trace's fixes as written, with any altitudes and times after their two coordinates."""
    if (source := _shape(cell)) and (shape := _shapes([source])[0]) is not None:
        import shapely

        return shapely.get_coordinates(shape, include_z=shape.has_z, include_m=shape.has_m).tolist()
    if isinstance(cell, str) and (pair := _BARE_PAIR.fullmatch(cell)):
        return pair.groups()
    if isinstance(cell, str) and (decoded := _decoded(cell.strip())):
        # The format fixes its own order, which the caller's swap must not undo.
        return [fix[::-1] for fix in decoded] if latitude_first else decoded
    match value := listed(cell):
        case {"type": "Point", "coordinates": point}:
            return [point]
        case {"type": "LineString" | "MultiPoint", "coordinates": line}:
            return line
        case {"type": "MultiLineString", "coordinates": [*lines]}:
            return [fix for line in lines if isinstance(line, list) for fix in line]
    return value


def _is_position(value: Any) -> bool:
    is_short_list = isinstance(value, list | tuple) and 2 <= len(value) <= 4
    return is_short_list and isinstance(value[0], int | float | str)


def _shape(cell: Any) -> str | bytes | None:
    """The cell's WKT or WKB, if it has any."""
    if isinstance(cell, str) and (found := _WKT.match(cell)):
        return found[1].replace("\N{NO-BREAK SPACE}", " ")
    if isinstance(cell, str) and (found := _HEX.fullmatch(cell)):
        cell = bytes.fromhex(found[1])
    return cell if isinstance(cell, bytes) and _WKB.match(cell) else None


def _shapes(sources: list[str | bytes | None]) -> Any:
    import shapely  # Only for a file that needs it.

    texts, binaries = ([s if type(s) is kind else None for s in sources] for kind in (str, bytes))
    with np.errstate(invalid="ignore", over="ignore"):
        from_text = shapely.from_wkt(np.array(texts, object), on_invalid="ignore")
        from_binary = shapely.from_wkb(np.array(binaries, object), on_invalid="ignore")
    return np.where(shapely.is_missing(from_text), from_binary, from_text)


def _decoded(text: str) -> list[tuple[float, float]]:
    """Google's five decimals, or six if five would leave the globe."""
    for decimals in (5, 6) if _ENCODED.fullmatch(text) else ():
        if len(text) > 14 * MAX_FIXES:
            raise BadTripError(*TOO_LONG)
        points: list[tuple[float, float]] = polyline.decode(text, decimals, geojson=True)
        # Short words decode too, but to the sea around (0, 0).
        if GLOBE.holds_one(points[0]) and max(map(abs, points[0])) > 1:
            return points
    return []
