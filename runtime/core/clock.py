"""Instants, and the local calendar that the network sees."""

import math
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from .arrays import Floats, Ints, as_float
from .errors import InputError

Instant = float | datetime

LATEST_S = 4_102_444_800  # The year 2100. Anything later is milliseconds, or a mistake.
QUARTER_HOUR_S = 900
# How many values each field has. They count from 1, as 0 means that the time is unknown.
CALENDAR_FIELDS = {"week": 53, "weekday": 7, "quarter_hour": 96}
UNKNOWN_CALENDAR = (0, 0, 0)


def unix_seconds(instant: object) -> float:
    """Unix seconds from a number or an aware datetime. None becomes NaN."""
    seconds = any_seconds(instant)
    if seconds < 0 or seconds > LATEST_S:
        raise InputError("a time is outside 1970 to 2100: give Unix seconds, not milliseconds")
    return seconds


def any_seconds(instant: object) -> float:
    """`unix_seconds`, in any range."""
    try:
        if type(instant) is float or type(instant) is int:
            return float(instant)
        if instant is None:
            return math.nan
        if isinstance(instant, np.datetime64):
            return float(since_1970_s(instant))
        if not isinstance(instant, datetime):
            return as_float(instant)
        if instant.tzinfo is not None:
            return instant.timestamp()
    except OverflowError:
        return math.inf
    except (TypeError, ValueError):
        raise InputError(f"{instant!r:.40} is neither Unix seconds nor a datetime") from None
    raise InputError("a datetime needs a time zone")


def since_1970_s(instants: Any) -> Any:
    """numpy's datetimes have no zone, and are read as UTC."""
    return (instants - np.datetime64(0, "s")) / np.timedelta64(1, "s")


def required_seconds(instant: object) -> float:
    seconds = unix_seconds(instant)
    if math.isnan(seconds):
        raise InputError("a time is needed, as Unix seconds or an aware datetime")
    return seconds


def time_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(f"unknown time zone {name!r}: use a name like Europe/Lisbon") from None


def local_date(seconds: float, zone: ZoneInfo) -> str:
    return datetime.fromtimestamp(seconds, zone).date().isoformat()


def calendar(seconds: float, zone: ZoneInfo) -> tuple[int, int, int]:
    """The CALENDAR_FIELDS of one instant.

    Zones differ from UTC by whole quarter hours, so all of a UTC quarter has the same ones.
    """
    if math.isnan(seconds):
        return UNKNOWN_CALENDAR
    local = datetime.fromtimestamp(seconds // QUARTER_HOUR_S * QUARTER_HOUR_S, zone)
    _, week, weekday = local.isocalendar()
    return week, weekday, 1 + local.hour * 4 + local.minute // 15


def calendars(seconds: Floats, zone: ZoneInfo) -> Ints:
    """The CALENDAR_FIELDS of many instants, a row each."""
    distinct, rows = np.unique(seconds // QUARTER_HOUR_S * QUARTER_HOUR_S, return_inverse=True)
    table = [calendar(instant, zone) for instant in distinct.tolist()]
    return np.array(table, np.int64).reshape(-1, len(CALENDAR_FIELDS))[rows]
