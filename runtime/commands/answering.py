"""Answers for the `predict` command, with the columns that zones and a pickup add."""

from typing import TYPE_CHECKING, Any

from ..core.errors import InputError
from ..core.predictions import Predictions
from ..core.status import Problem
from ..core.trips import Trips
from ..predictor import Predictor
from .writers import Batch, rounded

if TYPE_CHECKING:
    from ..dispatch.zones import Zones

_PROBABILITY_DECIMALS = 4
_PICKUP_KEYS = {"latitude", "longitude"}
_ALL_PICKUP_KEYS = {*_PICKUP_KEYS, "within_m", "free_within_s"}


def answer(predictor: Predictor, trips: Trips, zones: "Zones | None", pickup: Any = None) -> Batch:
    if zones is None and pickup is None:
        return predictor.predict_batch(trips), {}
    forecast = predictor.forecast(trips)
    extra: dict[str, list[Any]] = {}
    if zones is not None:
        rows = rounded(forecast.probability_in(zones), _PROBABILITY_DECIMALS)
        extra["zones"] = [dict(zip(zones.names, row, strict=True)) for row in rows]
    if pickup is not None:
        if not (isinstance(pickup, dict) and _PICKUP_KEYS <= pickup.keys() <= _ALL_PICKUP_KEYS):
            raise InputError(
                'a pickup is {"latitude": ..., "longitude": ...}, and may have only "within_m" '
                'and "free_within_s" besides'
            )
        near = forecast.probability_near(**pickup)
        extra["pickup_probability"] = rounded(near, _PROBABILITY_DECIMALS)
    return forecast.predictions, extra


def suggest_order(predictions: Predictions, latitude_first: bool) -> None:
    for row, problem in predictions.problems.items():
        predictions.message[row] = with_order_option(problem, latitude_first)


def with_order_option(problem: Problem, latitude_first: bool) -> str:
    """Its message, which names the option if the trace is the wrong way round."""
    advice = "leave out --latitude-first" if latitude_first else "try --latitude-first"
    return f"{problem.message}: {advice}" if problem.is_swapped else problem.message
