"""A town made from a model alone: its common destinations, joined by made-up streets."""

import heapq
from itertools import compress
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
_PORTO_STANDS = {
    "São Bento": (-8.611, 41.146),
    "Trindade": (-8.609, 41.153),
    "Marquês": (-8.604, 41.161),
    "Campo 24 de Agosto": (-8.598, 41.149),
    "Campanhã Station": (-8.586, 41.149),
    "Dragão": (-8.584, 41.162),
    "São João Hospital": (-8.602, 41.182),
    "Palácio de Cristal": (-8.625, 41.148),
    "Casa da Música": (-8.630, 41.159),
    "Carvalhido": (-8.624, 41.168),
    "Campo Alegre": (-8.642, 41.154),
    "Serralves": (-8.659, 41.161),
    "Passeio Alegre": (-8.670, 41.149),
    "Castelo do Queijo": (-8.688, 41.168),
    "Matosinhos Market": (-8.692, 41.186),
    "Viso": (-8.647, 41.177),
    "General Torres": (-8.607, 41.133),
    "Airport": (-8.670, 41.237),
}


class Town:
    """Places are numbered, and positions are kilometres on the model's plane."""

    def __init__(self, predictor: Predictor) -> None:
        model = model_of(predictor)
        self.plane, self.taxi_ids = model.plane, model.spec.vocabularies.get("taxi_id", [])
        in_town = np.flatnonzero(np.hypot(*model.clusters.centres_km.T) <= _RADIUS_KM)
        self.places_km = model.clusters.centres_km[in_town]
        self.takes_destinations = model.takes_destinations
        self.has_advice = model.spec.demand is not None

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

        built_up = shapely.concave_hull(points, ratio=0.35)
        self._land = built_up.buffer(_OUTSKIRTS_KM)

    def place_near(self, point_km: Floats) -> int:
        return int(np.hypot(*(self.places_km - point_km).T).argmin())

    def route(self, start_km: Floats, end_km: Floats) -> list[Floats]:
        """The corners of the cheapest way, and its end."""
        start, end = self.place_near(start_km), self.place_near(end_km)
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
        return [*self.places_km[places[1:-1]], end_km]

    def position(self, point_km: Floats) -> dict[str, float]:
        longitude, latitude = self.plane.to_degrees(point_km).round(6).tolist()
        return {"latitude": latitude, "longitude": longitude}

    def stands(self) -> dict[str, tuple[float, float]] | None:
        """Made-up stands at Porto's landmarks. None for a model of another city."""
        points = shapely.points(self.plane.to_km(np.array([*_PORTO_STANDS.values()])))
        return dict(compress(_PORTO_STANDS.items(), self._land.intersects(points))) or None

    def districts(self) -> dict[str, Any] | None:
        """Rough zones around Porto's districts, as GeoJSON. None for a model of another city."""
        land = self._land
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
