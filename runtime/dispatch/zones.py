"""Zones from GeoJSON, and the share of each cluster that lies in each."""

import json
import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import astuple
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import shapely
from shapely.geometry import shape

from ..core.arrays import Bools, Floats
from ..core.errors import InputError
from ..core.geo import GLOBE, Area
from ..core.ids import id_text
from ..engine.clusters import Clusters

MAX_ZONE_FILE_BYTES = 1 << 28


class Zones:
    """Polygons and multipolygons from GeoJSON: a file's path, or the parsed object.

    A zone's name is its `name` property, else its `id`, else its number. Zones may overlap.
    """

    def __init__(self, geojson: str | os.PathLike[str] | Mapping[str, Any]) -> None:
        try:
            document = geojson if isinstance(geojson, Mapping) else _read(Path(geojson))
            features = document.get("features", [document])
            self.names = tuple(_name(feature, row) for row, feature in enumerate(features))
            self.shapes = list(map(_polygon, features, self.names))
        except InputError:
            raise
        except OSError as error:
            raise InputError(f"cannot read the zones in {geojson}: {error.strerror}") from None
        except (
            AttributeError,
            LookupError,
            RecursionError,
            TypeError,
            ValueError,
            shapely.errors.ShapelyError,
        ) as error:
            raise InputError(f"the zones are not valid GeoJSON: {error}") from None
        if not self.names:
            raise InputError("the GeoJSON holds no zones")
        name, count = Counter(self.names).most_common(1)[0]
        if count > 1:
            raise InputError(f"{count} zones are named {name!r}: rename or merge them")
        self._cache: WeakKeyDictionary[Clusters, Floats] = WeakKeyDictionary()

    def cluster_shares(self, clusters: Clusters, area: Area) -> Floats:
        """(cluster, zone): the share of each cluster inside each zone."""
        if clusters not in self._cache:
            samples = shapely.points(clusters.plane.to_degrees(clusters.samples_km))
            zones, inside = shapely.STRtree(samples.ravel()).query(self.shapes, "contains")
            shares = np.zeros((len(samples), len(self.names)), dtype=np.float32)
            np.add.at(shares, (inside // samples.shape[1], zones), 1 / samples.shape[1])
            if not shapely.intersects(self.shapes, shapely.box(*astuple(area))).any():
                raise InputError("no zone touches the model's area: GeoJSON is longitude first")
            self._cache[clusters] = shares
        return self._cache[clusters]

    def hold(self, points: Floats) -> Bools:
        """(point, zone): which zones each (longitude, latitude) row lies in."""
        zones, inside = shapely.STRtree(shapely.points(points)).query(self.shapes, "contains")
        held = np.zeros((len(points), len(self.names)), dtype=bool)
        held[inside, zones] = True
        return held

    def __getstate__(self) -> tuple[tuple[str, ...], list[Any]]:
        return self.names, self.shapes

    def __setstate__(self, state: tuple[tuple[str, ...], list[Any]]) -> None:
        self.names, self.shapes = state
        self._cache = WeakKeyDictionary()


def _read(path: Path) -> Any:
    if path.stat().st_size > MAX_ZONE_FILE_BYTES:
        raise InputError(f"{path} is over {MAX_ZONE_FILE_BYTES >> 20} MB")
    return json.loads(path.read_bytes())


def _name(feature: Mapping[str, Any], row: int) -> str:
    properties = {key.lower(): value for key, value in (feature.get("properties") or {}).items()}
    names = (properties.get("name"), feature.get("id"), properties.get("id"), row + 1)
    return next(filter(None, map(id_text, names)))


def _polygon(feature: Mapping[str, Any], name: str) -> Any:
    geometry = feature.get("geometry", feature)
    if not geometry or geometry["type"] not in ("Polygon", "MultiPolygon"):
        raise InputError(f"zone {name!r} is not a Polygon or a MultiPolygon")
    polygon = shape(geometry)
    if not GLOBE.holds(shapely.get_coordinates(polygon)).all():
        raise InputError(f"zone {name!r} is not in degrees: save it as WGS 84 (EPSG:4326)")
    # Hand-drawn outlines often cross themselves.
    return shapely.make_valid(polygon, method="structure", keep_collapsed=False)
