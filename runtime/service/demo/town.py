"""A town made from a model alone: its common destinations, joined by made-up streets."""

import heapq
from typing import Any

import numpy as np
import shapely

from ...core.arrays import Floats
from ...core.trips import Trip
from ...predictor import Predictor, model_of

_RADIUS_KM = 11.0
_SHORT_STREETS = 1.4  # A street costs its length to this power, which keeps cabs to built-up parts.
_PICKUP_FALL_OFF_KM = 4.0
_OUTSKIRTS_KM = 0.7
_PORTO = {
    "Baixa": (-8.611, 41.147),
    "Boavista": (-8.637, 41.160),
    "Foz": (-8.672, 41.156),
    "Campanhã": (-8.578, 41.152),
    "Paranhos": (-8.603, 41.178),
    "Matosinhos": (-8.675, 41.190),
    "Gaia": (-8.615, 41.120),
    "Maia": (-8.630, 41.228),
}


class Town:
    """Places are numbered, and positions are kilometres on the model's plane."""

    def __init__(self, predictor: Predictor) -> None:
        model = model_of(predictor)
        self.plane, self.taxi_ids = model.plane, model.spec.vocabularies.get("taxi_id", [])
        in_town = np.flatnonzero(np.hypot(*model.clusters.centres_km.T) <= _RADIUS_KM)
        self.places_km = model.clusters.centres_km[in_town]
        self.takes_destinations = model.takes_destinations

        points = shapely.multipoints(self.places_km)
        edges_km = shapely.get_coordinates(shapely.delaunay_triangles(points, only_edges=True))
        place_at = {tuple(point): place for place, point in enumerate(self.places_km.tolist())}
        ends = [place_at[tuple(point)] for point in edges_km.tolist()]
        costs = np.hypot(*(edges_km[::2] - edges_km[1::2]).T) ** _SHORT_STREETS
        self._streets: list[dict[int, float]] = [{} for _ in self.places_km]
        for one, other, cost in zip(ends[::2], ends[1::2], costs.tolist(), strict=True):
            self._streets[one][other] = self._streets[other][one] = cost

        # (from, to): where the model expects a trip to end when it has only just begun.
        starts = [Trip([point]) for point in model.clusters.centres[in_town].tolist()]
        _, distribution = model.distribution(starts)
        assert distribution.probabilities is not None  # It has clusters.
        chances = distribution.probabilities[:, in_town].astype(np.float64)
        np.fill_diagonal(chances, 0)
        self.fares: Floats = chances / chances.sum(axis=1, keepdims=True)
        # Pickups are where fares go, but crowd more towards the middle of town.
        popularity = np.linalg.matrix_power(self.fares, 4).mean(axis=0)
        popularity *= np.exp(-np.hypot(*self.places_km.T) / _PICKUP_FALL_OFF_KM)
        self.demand: Floats = popularity / popularity.sum()

    def route(self, start: int, end: int) -> list[int]:
        """The places after `start` on the cheapest way to `end`."""
        onward: dict[int, int] = {}
        queue = [(0.0, end, end)]
        while start not in onward:
            cost, place, towards = heapq.heappop(queue)
            if place not in onward:
                onward[place] = towards
                for neighbour, more in self._streets[place].items():
                    heapq.heappush(queue, (cost + more, neighbour, place))
        places = [start]
        while places[-1] != end:
            places.append(onward[places[-1]])
        return places[1:]

    def position(self, point_km: Floats) -> dict[str, float]:
        longitude, latitude = self.plane.to_degrees(point_km).round(6).tolist()
        return {"latitude": latitude, "longitude": longitude}

    def districts(self) -> dict[str, Any] | None:
        """Rough zones around Porto's districts, as GeoJSON. None for a model of another city."""
        built_up = shapely.concave_hull(shapely.multipoints(self.places_km), ratio=0.35)
        land = built_up.buffer(_OUTSKIRTS_KM)
        middles = shapely.multipoints(self.plane.to_km(np.array([*_PORTO.values()])))
        if not land.intersects(middles):
            return None
        cells = shapely.voronoi_polygons(middles, extend_to=land, ordered=True).geoms
        shapes = [shapely.transform(cell & land, self.plane.to_degrees) for cell in cells]
        features = [
            {"type": "Feature", "properties": {"name": name}, "geometry": shape.__geo_interface__}
            for name, shape in zip(_PORTO, shapes, strict=True)
            if shape.area
        ]
        return {"type": "FeatureCollection", "features": features}
