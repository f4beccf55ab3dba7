"""Positions and traces in one cell: JSON lists, GeoJSON, WKT, WKB and encoded polylines.

shapely is imported only for a file that needs it.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import polyline

from ..core import status
from ..core.arrays import Floats
from ..core.geo import GLOBE
from ..core.status import BadTripError
from ..core.trips import MAX_FIXES, TOO_LONG
from .cells import is_missing, listed, numbers

POINT, LINE = "point", "line"

_WKT = re.compile(r"\s*(?:SRID=\d+;\s*)?((?:MULTI)?(?:POINT|LINESTRING)Z?M?\b.*)", re.I | re.S)
_BARE_PAIR = re.compile(r"\s*(-?\d+\.\d+)(?:\s*[,;]\s*|\s+)(-?\d+\.\d+)\s*")
_HEX = re.compile(r"\s*(?:\\x|0x)?(0[01](?:[0-9a-f]{2}){8,}+)\s*", re.IGNORECASE)
_ENCODED = re.compile(r"(?:(?:[_-~]{0,6}+[?-^]){2})++")  # Pairs of numbers, five bits a letter.
_GEOJSON_TYPES = ("Point", "LineString", "MultiPoint", "MultiLineString")
_WKB_POINT, _WKB_LINE, _WKB_MULTIPOINT, _WKB_MULTILINE = 1, 2, 4, 5


def is_geojson(value: object) -> bool:
    return isinstance(value, dict) and "coordinates" in value and "type" in value


def kind_of(cells: Sequence[Any], *, is_named: bool) -> str | None:
    """Whether a column's first cells are points or lines. Bare lists count only under a name."""
    kinds = set()
    for cell in cells:
        with suppress(BadTripError):
            if (shape := _shapes([cell])[0]) is not None:
                parts = getattr(shape, "geoms", [shape])
                kinds.add(POINT if [part.geom_type for part in parts] == ["Point"] else LINE)
            elif is_geojson(value := _value(cell)):
                if value["type"] in _GEOJSON_TYPES:
                    kinds.add(POINT if value["type"] == "Point" else LINE)
            elif is_named and isinstance(value, list | tuple) and value:
                kinds.add(POINT if _is_position(value) else LINE)
    return LINE if LINE in kinds else next(iter(kinds), None)


def positions(cells: Sequence[Any], latitude_first: bool) -> Floats:
    """A (longitude, latitude) row for each cell, NaN if it holds no point."""
    import shapely

    shapes = _shapes(cells)
    is_point = shapely.get_num_coordinates(shapes) == 1
    points = np.full((len(cells), 2), np.nan)
    points[is_point] = shapely.get_coordinates(shapes[is_point])
    for row in np.flatnonzero(shapely.is_missing(shapes)).tolist():
        with suppress(BadTripError):
            value = _value(cells[row])
            if _is_position(value := value["coordinates"] if is_geojson(value) else value):
                points[row] = numbers(value[:2])
    return points[:, ::-1] if latitude_first else points


def fixes(cell: Any, latitude_first: bool) -> Any:
    """A trace's fixes as written, with any altitudes and times after their two coordinates."""
    if isinstance(cell, str | bytes) and (shape := _shapes([cell])[0]) is not None:
        import shapely

        found = shapely.get_coordinates(shape, include_z=shape.has_z, include_m=shape.has_m)
        return found.tolist()
    if isinstance(cell, str) and (decoded := _decoded(cell)):
        # The format fixes its own order, which the caller's swap must not undo.
        return [fix[::-1] for fix in decoded] if latitude_first else decoded
    if isinstance(cell, str) and not (
        is_missing(cell) or cell.lstrip().startswith(("[", "(", "{"))
    ):
        message = f"not a JSON list, WKT, WKB or an encoded polyline: {cell[:30]!r}"
        raise BadTripError(status.MALFORMED, message)
    match value := listed(cell):
        case {"type": "Point", "coordinates": point}:
            return [point]
        case {"type": "LineString" | "MultiPoint", "coordinates": line}:
            return line
        case {"type": "MultiLineString", "coordinates": [*lines]}:
            return [fix for line in lines if isinstance(line, list) for fix in line]
    return value


def _value(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    pair = _BARE_PAIR.fullmatch(cell)
    return pair.groups() if pair else _decoded(cell) or listed(cell)


def _is_position(value: Any) -> bool:
    is_short_list = isinstance(value, list | tuple) and 2 <= len(value) <= 4
    return is_short_list and isinstance(value[0], int | float | str)


def _shapes(cells: Sequence[Any]) -> Any:
    """shapely's geometry for each cell of WKT or WKB, and None for the others."""
    shapes = np.full(len(cells), None)
    texts = list(map(_wkt, cells))
    binaries = [None if text else _wkb(cell) for cell, text in zip(cells, texts, strict=True)]
    if any(texts) or any(binaries):
        import shapely

        with np.errstate(invalid="ignore", over="ignore"):
            from_text = shapely.from_wkt(np.array(texts, object), on_invalid="ignore")
            from_binary = shapely.from_wkb(np.array(binaries, object), on_invalid="ignore")
        shapes = np.where(shapely.is_missing(from_text), from_binary, from_text)
    return shapes


def _wkt(cell: Any) -> str | None:
    found = _WKT.match(cell) if isinstance(cell, str) else None
    return found[1].replace("\N{NO-BREAK SPACE}", " ") if found else None


def _wkb(cell: Any) -> bytes | None:
    """A point or a line, alone or as the only part. GEOS crashes on parts nested deeply."""
    if isinstance(cell, str) and (found := _HEX.fullmatch(cell)):
        cell = bytes.fromhex(found[1])
    if not isinstance(cell, bytes):
        return None

    def word(place: int, start: int = 0) -> int:
        return int.from_bytes(
            cell[place : place + 4], "little" if any(cell[start : start + 1]) else "big"
        )

    def kind(start: int) -> int:
        return (word(start + 1, start) & 0xFFFF) % 1000  # The rest marks Z, M and an SRID.

    part = 0
    if kind(0) in (_WKB_MULTIPOINT, _WKB_MULTILINE):
        count_at = 9 if word(1) & 0x20000000 else 5
        part = count_at + 4 if word(count_at) == 1 else 0
    return cell if kind(part) in (_WKB_POINT, _WKB_LINE) else None


def _decoded(text: str) -> list[tuple[float, float]] | None:
    """Google's five decimals, or six if five would leave the globe."""
    if not _ENCODED.fullmatch(text := text.strip()):
        return None
    if len(text) > 14 * MAX_FIXES:
        raise BadTripError(*TOO_LONG)
    for decimals in (5, 6):
        points: list[tuple[float, float]] = polyline.decode(text, decimals, geojson=True)
        if GLOBE.holds_one(points[0]):
            # Short words decode too, but to the sea around (0, 0).
            return points if max(map(abs, points[0])) > 1 else None
    return None
