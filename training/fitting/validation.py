"""Score a network on held-out trips, fed to it exactly as the runtime would."""

import copy
from collections.abc import Iterator

import numpy as np
import torch

from runtime.core.arrays import Floats
from runtime.core.errors import InputError
from runtime.core.geo import haversine_km
from runtime.core.ids import UNKNOWN_ROW
from runtime.core.trips import Trips
from runtime.engine.loop import encoded
from runtime.engine.spec import HIGH, INPUTS, LOW, MEDIAN, Spec

from ..data.cases import MAX_CASES, cut
from ..evaluation.metrics import Outcomes
from ..model.network import Network, Outputs

_CURVE_CASES = 5_000
_ROWS_AT_ONCE = 1024


class Validation:
    def __init__(
        self, finished: Trips, spec: Spec, device: torch.device, max_cases: int = MAX_CASES
    ) -> None:
        cases = cut(finished, spec.info.interval_s, max_cases=min(max_cases, MAX_CASES))
        feed, rows = encoded(spec, cases.trips)
        if not len(rows):
            raise InputError("none of the trips that are held out lies in the city")
        self.inputs = [torch.from_numpy(feed[name]).to(device) for name in INPUTS]
        self.sources, self.fixes_per_case = cases.sources[rows], len(finished.points) / len(cases)
        self._plane, self._destinations = spec.plane, cases.destinations[rows]
        self.destinations_km = spec.plane.to_km(self._destinations)
        self.remaining_s = cases.remaining_s[rows]
        self.last_position_km = haversine_km(cases.last_positions()[rows], self._destinations)

    def mean_km(self, network: Network) -> float:
        """On a sample, for the learning curve."""
        sample = slice(None, None, max(len(self._destinations) // _CURVE_CASES, 1))
        return float(self.errors_km(self.run(network, sample), sample).mean())

    def figures(self, network: Network) -> dict[str, float | None]:
        outputs = self.run(network)
        radius_km, band_s = (
            np.full(len(self.sources), np.nan),
            np.full((len(self.sources), 3), np.nan),
        )
        if outputs.radius_km is not None and outputs.remaining_s is not None:
            radius_km = outputs.radius_km[:, 0].cpu().numpy()
            band_s = outputs.remaining_s[:, [LOW, MEDIAN, HIGH]].cpu().numpy()
        outcomes = Outcomes(
            self.errors_km(outputs), self.last_position_km, radius_km, band_s, self.remaining_s
        )
        return outcomes.figures() | {"trips": len(np.unique(self.sources))}

    def hiding(self, column: int) -> "Validation":
        """The same cases, with one of their ids unknown."""
        blind, (*trace, ids) = copy.copy(self), self.inputs
        blind.inputs = [*trace, ids.clone()]
        blind.inputs[-1][:, column] = UNKNOWN_ROW
        return blind

    @torch.no_grad()
    def chunks(self, network: Network, rows: slice = slice(None)) -> Iterator[Outputs]:
        network.eval()
        for inputs in zip(
            *(tensor[rows].split(_ROWS_AT_ONCE) for tensor in self.inputs), strict=True
        ):
            yield network(*inputs)

    def run(self, network: Network, rows: slice = slice(None)) -> Outputs:
        """All outputs but the probabilities, which are too many to keep."""
        chunks = [
            chunk._replace(logits=None, probabilities=None) for chunk in self.chunks(network, rows)
        ]
        point_km, *others = (
            None if parts[0] is None else torch.cat(parts) for parts in zip(*chunks, strict=True)
        )
        assert point_km is not None
        return Outputs(point_km, *others)

    def errors_km(self, outputs: Outputs, rows: slice = slice(None)) -> Floats:
        points_km = outputs.point_km.cpu().double().numpy()
        return haversine_km(self._plane.to_degrees(points_km), self._destinations[rows])
