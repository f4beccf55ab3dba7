"""Which trips are learnt from, which validate and which are kept back, from their start times."""

from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np

from runtime.core.arrays import Bools, Floats
from runtime.core.clock import time_zone
from runtime.core.errors import InputError
from runtime.engine.spec import ModelInfo

DAY_S = 86_400
VALIDATION_SHARE = 0.1
MAX_VALIDATION_TRIPS = 15_000
# In a shorter log the latest tenth is a few hours of one day, unlike the hours that are learnt.
MIN_DAYS_TO_HOLD_OUT_LATEST = 7
# A refresh validates on trips that are new to its starting model, and learns most of them.
_MIN_NEW_TRIPS, _MAX_SHARE_OF_NEW = 100, 0.25
# So few trips, so long before or after the others, come from a wrong clock.
_WILD_GAP_S, _WILD_SHARE = 30 * DAY_S, 0.01
_LONE_GAP_S, _LONE_TRIPS = 2 * DAY_S, 2


class Split(NamedTuple):
    training: Bools
    validation: Bools
    holdout: Bools
    hold_out_latest: bool


def wildly_dated(starts_s: Floats) -> Bools:
    few = max(1, _WILD_SHARE * np.count_nonzero(~np.isnan(starts_s)))
    lone = min(few, _LONE_TRIPS)
    return _outlying(starts_s, _WILD_GAP_S, few) | _outlying(starts_s, _LONE_GAP_S, lone)


def _outlying(starts_s: Floats, gap_s: float, few: float) -> Bools:
    """The trips before and after all the periods that have more than a few."""
    ordered_s = np.sort(starts_s[~np.isnan(starts_s)])
    periods = np.split(ordered_s, np.flatnonzero(np.diff(ordered_s) > gap_s) + 1)
    real = [period for period in periods if len(period) > few]
    if 2 * sum(map(len, real)) <= len(ordered_s):  # The trips are thin on the ground throughout.
        return np.zeros(len(starts_s), dtype=bool)
    wild: Bools = (starts_s < real[0][0]) | (starts_s > real[-1][-1])
    return wild


def split(
    starts_s: Floats,
    usable: Bools,
    hold_out_latest: bool | None,
    holdout_days: float | None,
    refreshed: ModelInfo | None = None,
) -> Split:
    """Validation is the latest trips, or else a draw from all the days. None goes by their span."""
    holdout = np.zeros(len(usable), dtype=bool)
    if holdout_days:
        holdout = usable & (starts_s > _end_of_learning_s(starts_s[usable], holdout_days))
    training = usable & ~holdout
    if hold_out_latest is None:
        hold_out_latest = not span_days(starts_s[training]) < MIN_DAYS_TO_HOLD_OUT_LATEST

    by_time = np.argsort(np.nan_to_num(starts_s), kind="stable")
    by_time = by_time[training[by_time]]
    count = min(round(len(by_time) * VALIDATION_SHARE), MAX_VALIDATION_TRIPS)
    if refreshed and len(new := by_time[are_new(starts_s[by_time], refreshed)]) >= _MIN_NEW_TRIPS:
        by_time, count = new, min(count, round(len(new) * _MAX_SHARE_OF_NEW))
    last_first = by_time[::-1] if hold_out_latest else np.random.default_rng(0).permutation(by_time)
    validation = np.zeros(len(usable), dtype=bool)
    validation[last_first[:count]] = True
    return Split(training & ~validation, validation, holdout, hold_out_latest)


def are_new(starts_s: Floats, model: ModelInfo) -> Bools:
    """Whether each trip is dated outside the days that the model has learnt."""
    if not (model.first_date and model.last_date):
        return np.zeros(len(starts_s), dtype=bool)
    first, last = (
        datetime.fromisoformat(day).replace(tzinfo=time_zone(model.timezone))
        for day in (model.first_date, model.last_date)
    )
    return (starts_s < first.timestamp()) | (starts_s >= (last + timedelta(days=1)).timestamp())


def span_days(starts_s: Floats) -> float:
    """NaN if no trip has a date."""
    dated_s = starts_s[~np.isnan(starts_s)]
    return float(np.ptp(dated_s)) / DAY_S if len(dated_s) else np.nan


def _end_of_learning_s(starts_s: Floats, holdout_days: float) -> float:
    if np.isnan(days := span_days(starts_s)):
        raise InputError("--holdout-days needs the trips' times, and the files have none")
    if days <= holdout_days:
        raise InputError(
            f"--holdout-days {holdout_days:g} leaves nothing to learn: "
            f"the trips span {days:.1f} days"
        )
    return float(np.nanmax(starts_s)) - holdout_days * DAY_S
