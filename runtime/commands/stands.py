"""A file of taxi stands."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..core.errors import InputError
from ..core.geo import GLOBE
from ..core.ids import id_text
from ..files.cells import numbers
from ..files.columns import Samples, field_named, plain
from ..files.geometry import positions
from ..files.tables import open_table

_NAMES = ("name", "standname", "stand", "standid", "id")
_MAX_ROWS = 10_000  # More is some other kind of file.


def read_stands(path: str | Path) -> dict[str, tuple[float, float]]:
    """Each stand's (longitude, latitude), from a table or from GeoJSON points.

    A stand is called by its name, else its id, else its row's number.
    """
    stands: dict[str, tuple[float, float]] = {}
    with open_table(path, _match, "stands with a latitude and a longitude") as table:
        for chunk in table.chunks():
            cells = chunk.columns
            if "geometry" in cells:
                points = positions(cells["geometry"], latitude_first=False)
            else:
                points = np.column_stack([numbers(cells["longitude"]), numbers(cells["latitude"])])
            for row, (longitude, latitude) in enumerate(points.tolist()):
                labels = (id_text(cells[field][row]) for field in _NAMES if field in cells)
                name = next(filter(None, labels), str(len(stands) + 1))
                if not GLOBE.holds_one((longitude, latitude)):
                    problem = chunk.problems.get(row)
                    fault = problem.message if problem else "it has no position in degrees"
                    raise InputError(f"stand {name!r:.60}: {fault}")
                if name in stands:
                    raise InputError(f"two stands are named {name!r:.60}: rename one")
                stands[name] = longitude, latitude
            if len(stands) > _MAX_ROWS:
                raise InputError(f"over {_MAX_ROWS:,} rows are too many to be stands")
        if not stands:
            raise InputError("it lists no stands")
    return stands


def _match(header: Sequence[str], _: Samples) -> dict[str, int] | None:
    places = {field_named(name): place for place, name in enumerate(header)}
    for fields in ("longitude", "latitude"), ("geometry",):
        if all(field in places for field in fields):
            names = {
                plain(name): place for place, name in enumerate(header) if plain(name) in _NAMES
            }
            return names | {field: places[field] for field in fields}
    return None
