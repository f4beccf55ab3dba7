"""How a model did on ended trips, as numbers that name no cab, caller or place."""

from collections.abc import Mapping, Sequence
from math import nan
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Floats
from ..core.geo import haversine_km
from ..core.predictions import points_of
from ..engine.model import Model
from .outcomes import Outcome

MODEL_STATES = TOO_FEW_TRIPS, FINE, RETRAIN = "too_few_trips", "fine", "retrain"
LEAST_TRIPS = 300
_LONGEST_WEIGHT_S = 3600.0  # Or one fare to another city would swing every figure.
_DUE_COVERAGE = 0.8


class Score(NamedTuple):
    """A trip weighs as much as it lasted, so means are those of a busy cab at any moment."""

    end_s: float
    model_id: str
    weight_s: float
    error_m: float
    last_position_error_m: float
    in_radius: bool | None
    in_band: bool | None


def scored(model: Model, outcomes: Sequence[Outcome]) -> list[Score | None]:
    """None where the model has no answer."""
    if not outcomes:
        return []
    info = model.spec.info
    answers = model.predict_batch(
        each.ride.as_trip(each.taxi_id, each.times, each.points) for each in outcomes
    )
    ends, ends_s = np.array([o.end for o in outcomes]), np.array([o.end_s for o in outcomes])
    lasts = np.array([each.points[-1] for each in outcomes])
    for row in np.flatnonzero(answers.ok & ~info.area.holds(lasts)).tolist():  # As at 0, 0.
        points = outcomes[row].points
        lasts[row] = points[np.flatnonzero(info.area.holds(points)).max(initial=0)]
    errors_m, left_s = 1000 * haversine_km(points_of(answers), ends), ends_s - answers.as_of
    in_band = (answers.remaining_low_s <= left_s) & (left_s <= answers.remaining_high_s)
    held = np.array([errors_m <= answers.radius_m, in_band], object)
    held[:, np.isnan(answers.radius_m)] = None
    columns = (
        ends_s.tolist(),
        [info.id] * len(outcomes),
        np.minimum(ends_s - [each.ride.start_s for each in outcomes], _LONGEST_WEIGHT_S).tolist(),
        errors_m.tolist(),
        (1000 * haversine_km(lasts, ends)).tolist(),
        *held.tolist(),
    )
    return [
        score if ok else None for score, ok in zip(map(Score, *columns), answers.ok, strict=True)
    ]


def figures(scores: Sequence[Score], validation: Mapping[str, float]) -> dict[str, Any]:
    """Fields of FleetStats. `validation` is how the model did when it was trained."""
    if not scores:
        return {}
    weights, errors_m, lasts_m, in_radius, in_band = np.array([s[2:] for s in scores], float).T

    def mean(values: Floats) -> float | None:
        return None if np.isnan(values).any() else float(np.average(values, weights=weights))

    def median(values: Floats) -> float:
        order = values.argsort()
        return float(values[order[weights[order].cumsum().searchsorted(weights.sum() / 2)]])

    # Chosen on the training days of two cities: benchmarks/drift.py shows how much is to spare.
    slack, coverage = 0.05 + 2 / len(scores) ** 0.5, mean(in_radius)
    due = validation.get("median_km", nan) / (validation.get("last_position_median_km") or nan)
    is_worse = median(errors_m) > (np.fmin(due, 1) + 3 * slack) * median(lasts_m)
    is_too_sure = coverage is not None and coverage < _DUE_COVERAGE - slack
    state = RETRAIN if is_worse or is_too_sure else FINE
    return {
        "model_state": state if len(scores) >= LEAST_TRIPS else TOO_FEW_TRIPS,
        "trips_scored": len(scores),
        "mean_error_m": mean(errors_m),
        "median_error_m": median(errors_m),
        "last_position_error_m": mean(lasts_m),
        "radius_coverage": coverage,
        "band_coverage": mean(in_band),
    }
