"""Score and calibrate a network on the held-out trips, fed to it exactly as the runtime would."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from runtime.core.arrays import Floats
from runtime.core.errors import InputError
from runtime.core.geo import haversine_km
from runtime.core.trips import Trips
from runtime.engine.encoder import Encoder
from runtime.engine.screening import screen
from runtime.engine.spec import HIGH, INPUTS, LOW, MEDIAN, RADIUS_COVERAGE, TIME_LEVELS, Spec

from ..data.cases import cut
from ..data.clustering import nearest
from ..model.losses import pinball
from ..model.network import Network, Outputs

_CURVE_CASES = 5_000
_ROWS_AT_ONCE = 1024
_SHARPNESSES = np.geomspace(0.5, 1.25, 25)
_SMALLEST_SCALE = 0.01
_RIDGE_TRIPS = 130  # The fewer the trips, the more the radius correction is held to zero.


class Validation:
    def __init__(self, finished: Trips, spec: Spec, device: torch.device) -> None:
        cases = cut(finished, spec.info.interval_s)
        trips, rows, _ = screen(cases.trips, spec.info.area, spec.info.interval_s)
        if not len(rows):
            raise InputError("none of the latest trips, which are held out, lies in the city")
        feed, _ = Encoder(spec).encode(trips)
        self._inputs = [torch.from_numpy(feed[name]).to(device) for name in INPUTS]
        self._plane, self._trip_count = spec.plane, len(np.unique(cases.sources))
        self._destinations, self._remaining_s = cases.destinations[rows], cases.remaining_s[rows]
        self._last_position_km = haversine_km(cases.last_positions()[rows], self._destinations)

    def mean_km(self, network: Network) -> float:
        """On a sample, for the learning curve."""
        sample = slice(None, None, max(len(self._destinations) // _CURVE_CASES, 1))
        return float(self._errors_km(self._run(network, sample), sample).mean())

    def calibrate(self, network: Network) -> None:
        """Set the network's sharpness and scales so that what it claims comes true here."""
        if network.recipe.label_clusters:
            network.sharpness.fill_(self._best_sharpness(network))
        if network.focus is None:
            return
        network.focus.stretch_radius(self._radius_correction(network))
        outputs = self._run(network)
        assert outputs.radius_km is not None
        assert outputs.remaining_s is not None
        scales: list[float] = [
            np.quantile(self._errors_km(outputs) / _array(outputs.radius_km)[:, 0], RADIUS_COVERAGE)
        ]
        # Each quantile is a step above the last, so scaling the steps keeps them in order.
        reached_s = np.zeros(len(self._remaining_s))
        steps_s = np.diff(_array(outputs.remaining_s), prepend=0).clip(min=1e-3)
        for level, step_s in zip(TIME_LEVELS, steps_s.T, strict=True):
            scales.append(
                max(np.quantile((self._remaining_s - reached_s) / step_s, level), _SMALLEST_SCALE)
            )
            reached_s = reached_s + scales[-1] * step_s
        network.scales.copy_(torch.tensor(scales))

    def figures(self, network: Network) -> dict[str, float]:
        outputs = self._run(network)
        errors_km = self._errors_km(outputs)
        figures = {
            "cases": len(errors_km),
            "mean_km": errors_km.mean(),
            "median_km": np.median(errors_km),
            "last_position_mean_km": self._last_position_km.mean(),
            "last_position_median_km": np.median(self._last_position_km),
        }
        if outputs.radius_km is not None and outputs.remaining_s is not None:
            low_s, median_s, high_s = _array(outputs.remaining_s)[:, [LOW, MEDIAN, HIGH]].T
            figures |= {
                "radius_coverage": (errors_km <= _array(outputs.radius_km)[:, 0]).mean(),
                "time_coverage": (
                    (low_s <= self._remaining_s) & (self._remaining_s <= high_s)
                ).mean(),
                "time_error_s": np.abs(median_s - self._remaining_s).mean(),
            }
        return {name: round(float(value), 4) for name, value in figures.items()}

    def _radius_correction(self, network: Network) -> Tensor:
        """Weights on the hidden layer that say where the radius is too small or too large.

        A network is too sure of rare trips, such as those far out of town, because it remembers
        the few that it trained on. One scale for all trips cannot mend that.
        """
        outputs = self._run(network)
        assert outputs.radius_km is not None
        with torch.no_grad():
            hidden = network.represent(*self._inputs)
        errors_km = torch.from_numpy(self._errors_km(outputs) + 1e-3).to(hidden)
        misses = (errors_km / outputs.radius_km[:, 0]).log()
        weights, shift = (hidden.new_zeros(n, requires_grad=True) for n in (hidden.shape[1], 1))
        optimiser = torch.optim.Adam([weights, shift], lr=0.003)
        for _ in range(150):
            optimiser.zero_grad()
            loss = pinball(misses - hidden @ weights - shift, RADIUS_COVERAGE).mean()
            (loss + _RIDGE_TRIPS / self._trip_count * weights.square().sum()).backward()
            optimiser.step()
        return weights.detach()

    def _best_sharpness(self, network: Network) -> float:
        destinations_km = self._plane.to_km(self._destinations)
        truth = torch.from_numpy(nearest(destinations_km, _array(network.centres_km), 1)[1][:, 0])
        losses = np.zeros(len(_SHARPNESSES))
        for outputs, clusters in zip(
            self._chunks(network), truth.split(_ROWS_AT_ONCE), strict=True
        ):
            assert outputs.logits is not None
            logits = outputs.logits.cpu()
            losses += [
                float(torch.nn.functional.cross_entropy(logits * s, clusters, reduction="sum"))
                for s in _SHARPNESSES
            ]
        return float(_SHARPNESSES[losses.argmin()])

    @torch.no_grad()
    def _chunks(self, network: Network, rows: slice = slice(None)) -> Iterator[Outputs]:
        network.eval()
        for inputs in zip(
            *(tensor[rows].split(_ROWS_AT_ONCE) for tensor in self._inputs), strict=True
        ):
            yield network(*inputs)

    def _run(self, network: Network, rows: slice = slice(None)) -> Outputs:
        """All outputs but the probabilities, which are too many to keep."""
        chunks = [
            chunk._replace(logits=None, probabilities=None) for chunk in self._chunks(network, rows)
        ]
        point_km, *others = (
            None if parts[0] is None else torch.cat(parts) for parts in zip(*chunks, strict=True)
        )
        assert point_km is not None
        return Outputs(point_km, *others)

    def _errors_km(self, outputs: Outputs, rows: slice = slice(None)) -> Floats:
        return haversine_km(
            self._plane.to_degrees(_array(outputs.point_km)), self._destinations[rows]
        )


def _array(tensor: Tensor) -> Floats:
    return tensor.detach().cpu().double().numpy()
