"""Make a model's int8 form on half of some real trips, and hold it to the original on the rest."""

from typing import NamedTuple

import numpy as np

from runtime import Trips
from runtime.core.arrays import Floats, Ints
from runtime.core.errors import InputError, ModelError
from runtime.core.geo import haversine_km
from runtime.core.predictions import points_of
from runtime.engine.loop import encoded
from runtime.engine.model import Model
from training.data.cases import Cases, cut
from training.evaluation.metrics import Outcomes

from .quantise import quantised

MIN_TRIPS = 200
_SCALE_CASES = 10_000


class Limit(NamedTuple):
    most: float
    unit: str


# How much worse each figure may get.
LIMITS = {
    "mean error": Limit(5.0, "m"),
    "time error": Limit(2.0, "s"),
    "radius coverage": Limit(1.0, "points"),
    "time coverage": Limit(1.0, "points"),
    "probability moved": Limit(5.0, "points"),
}


def gated_int8(model: Model, finished: Trips) -> tuple[Model, dict[str, float]]:
    """The int8 model, and the change in each figure that the model has."""
    cases = cut(finished, model.spec.info.interval_s)
    feed, rows = encoded(model.spec, cases.trips)
    if (count := len(np.unique(cases.sources[rows]))) < MIN_TRIPS:
        raise InputError(f"int8 needs {MIN_TRIPS} finished trips of the model's city, not {count}")
    is_judged = np.unique(cases.sources[rows], return_inverse=True)[1] % 2 == 1
    examples = np.random.default_rng(0).permutation(np.flatnonzero(~is_judged))[:_SCALE_CASES]
    narrow = Model(quantised(model, {name: of[examples] for name, of in feed.items()}), "cpu")

    changes = _changes(model, narrow, cases, rows[is_judged])
    if broken := {name: of for name, of in changes.items() if not of <= LIMITS[name].most}:
        raise ModelError(f"nothing was written: int8 costs this model too much ({account(broken)})")
    return narrow, changes


def account(changes: dict[str, float]) -> str:
    return ", ".join(f"{name} {of:+.1f} {LIMITS[name].unit}" for name, of in changes.items())


def _changes(wide: Model, narrow: Model, cases: Cases, rows: Ints) -> dict[str, float]:
    before, probabilities = _figures(wide, cases, rows)
    after, moved = _figures(narrow, cases, rows)
    change = {name: after[name] - before[name] for name in before}
    changes = {"mean error": 1000 * change["mean_km"]}
    if "time_error_s" in change:
        changes["time error"] = change["time_error_s"]
        changes["radius coverage"] = 100 * abs(change["radius_coverage"])
        changes["time coverage"] = 100 * abs(change["time_coverage"])
    if probabilities is not None and moved is not None:
        changes["probability moved"] = float(50 * np.abs(moved - probabilities).sum(axis=1).mean())
    return changes


def _figures(model: Model, cases: Cases, rows: Ints) -> tuple[dict[str, float], Floats | None]:
    answers, distribution = model.distribution(cases.trips.take(rows))
    errors_km = haversine_km(points_of(answers), cases.destinations[rows])
    staying_km = haversine_km(cases.last_positions()[rows], cases.destinations[rows])
    band_s = np.column_stack(
        [answers.remaining_low_s, answers.remaining_s, answers.remaining_high_s]
    )
    outcomes = Outcomes(
        errors_km, staying_km, answers.radius_m / 1000, band_s, cases.remaining_s[rows]
    )
    known = {name: value for name, value in outcomes.figures().items() if value is not None}
    return known, distribution.probabilities
