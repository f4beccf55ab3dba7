"""Unix seconds from numbers in any unit, ISO 8601 text, or text in the user's format."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import Any

import numpy as np

from ..core import status
from ..core.arrays import Floats
from ..core.clock import LATEST_S, QUARTER_HOUR_S, time_zone
from ..core.errors import InputError
from ..core.ids import id_text
from ..core.status import BadTripError, Problem
from .cells import is_missing, number, numbers
from .options import ReadOptions

# From 1990 to 2100, each unit has a range of its own. Day counts and 20140304 are in none.
EARLIEST_S = 631_152_000
_UNITS_PER_SECOND = np.array([1, 1e3, 1e6, 1e9])
_DATE_LENGTH = len("2014-03-04")
_EPOCH = datetime(1970, 1, 1)
# The days on which spreadsheets, `strptime` and databases put a time that has no date.
_NO_DATES = {date(1899, 12, 30), date(1899, 12, 31), date(1900, 1, 1), date(1970, 1, 1)}
_LOCAL_DATE = re.compile(r"\d{1,2}[/.-]\d{1,2}[/.-]\d{2,4}\b|(?=.*\d\d\d\d).*[A-Za-z]{3}.*\d:\d\d")
_YEAR_FIRST = re.compile(
    r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:(?:T|\s+)(\d\d?):(\d\d?)(?::(\d\d?))?)?"
)
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d?(:\d\d?([.,]\d+)?)?\s*+([AP]M|Z|UTC|[+-][\d:]+)?", re.I)
_MIDNIGHT = re.compile(r"[T ]0?0:00(:00(\.0+)?)?$")
_ROUNDED = re.compile(r"\d[.,]?\d{0,8}e\+?\d+", re.IGNORECASE)


def unix_times(values: Floats) -> Floats:
    """Seconds from numbers in any unit, and NaN for a number that is no Unix time."""
    seconds = values / _UNITS_PER_SECOND[np.searchsorted((1e10, 1e13, 1e16), values)]
    return np.where((seconds >= EARLIEST_S) & (seconds <= LATEST_S), seconds, np.nan)


class TimeReader:
    def __init__(self, options: ReadOptions, model_timezone: str) -> None:
        self._zone = time_zone(options.input_timezone or model_timezone)
        self._options, self._notice_due = options, options.input_timezone is None
        self._offset_s = lru_cache(maxsize=65_536)(self._quarter_offset_s)
        self._seconds = lru_cache(maxsize=1024)(self._cell_seconds)  # Cabs share their times.

    def column(
        self,
        cells: Sequence[Any],
        name: str,
        problems: dict[int, Problem],
        dates: Sequence[Any] | None = None,
    ) -> Floats:
        """NaN for an empty cell, and for a bad one, whose row's problem is noted.

        A time of day falls on its date, or else on the one given for all. Raises InputError if
        the whole column is ambiguous.
        """
        try:
            text = "".join(cells)
        except TypeError:
            text = "".join([cell for cell in cells if isinstance(cell, str)])
        seconds = np.full(len(cells), np.nan)
        if not (text and (self._options.time_format or any(mark in text for mark in ":eE"))):
            seconds = unix_times(numbers(cells))
        elif not self._options.time_format:
            with suppress(TypeError, ValueError, BadTripError):  # Any odd cell needs the long way.
                days, texts = dates or [str(self._options.date)] * len(cells), cells
                if _TIME_OF_DAY.fullmatch(cells[0]):
                    texts = list(map("T".join, zip(days, cells, strict=True)))
                if min(map(len, texts)) > _DATE_LENGTH:
                    moments = map(datetime.fromisoformat, texts)
                    seconds = unix_times(np.fromiter(map(self._placed, moments), float))
        for row in np.flatnonzero(np.isnan(seconds)).tolist():
            day = str(dates[row]) if dates else None
            try:
                seconds[row] = self._seconds(str(cells[row]).strip(), day, name)
            except BadTripError as error:
                problems.setdefault(row, error.problem)
        return seconds

    def _cell_seconds(self, text: str, day: str | None, column: str) -> float:
        day = id_text(self._options.date if is_missing(day) else day)
        day = day and _MIDNIGHT.sub("", day)
        if is_missing(text):
            return math.nan
        if pattern := self._options.time_format:
            moment = _formatted(text, day, pattern, column)
        elif ":" not in text and not math.isnan(number(text)):
            return _from_number(text, column)
        else:
            moment = _iso(text, day, column)
        if moment.date() in _NO_DATES and (day or moment.year < 1970):
            moment = _iso(str(moment.timetz()), day, column)
        if not 0 <= (seconds := self._placed(moment)) <= LATEST_S:
            raise _bad_time(text, column, "is outside 1970 to 2100")
        return seconds

    def _placed(self, moment: datetime) -> float:
        if moment.tzinfo:
            return moment.timestamp()
        local_s = (moment - _EPOCH).total_seconds()
        return local_s - self._offset_s(local_s // QUARTER_HOUR_S)

    def _quarter_offset_s(self, quarter: float) -> float:
        """How far the zone's clocks are ahead of UTC. They change only on a quarter hour."""
        if self._notice_due:
            self._notice_due = False
            note = f"times with no offset are read as {self._zone}; --input-timezone changes that"
            self._options.notify(f"note: {note}")
        moment = _EPOCH + timedelta(seconds=quarter * QUARTER_HOUR_S)
        if (offset := self._zone.utcoffset(moment)) != self._zone.utcoffset(moment.replace(fold=1)):
            fault = f"{self._zone}'s clocks change around {moment:%Y-%m-%d %H:%M}"
            raise BadTripError(status.BAD_TIME, f"{fault}: add an offset, or use --input-timezone")
        return (offset or timedelta()).total_seconds()


def _iso(text: str, day: str | None, column: str) -> datetime:
    if _TIME_OF_DAY.fullmatch(text):
        if not day:
            advice = "give its day with --date YYYY-MM-DD, or --column date=NAME"
            raise _bad_time(text, column, f"is not a time without a date: {advice}")
        text = f"{day} {text}"
    # 2014/2/4 8:59:3 UTC is read as 2014-02-04T08:59:03Z.
    strict = text[:-3].rstrip() + "Z" if text.endswith(("UTC", "GMT")) else text
    if found := _YEAR_FIRST.match(text):
        parts = [part.zfill(2) for part in found.groups() if part]
        strict = f"{'-'.join(parts[:3])}T{':'.join(parts[3:])}".rstrip("T") + strict[found.end() :]
    with suppress(ValueError):
        if len(strict) > _DATE_LENGTH:
            return datetime.fromisoformat(strict)
    has_half_day = text.upper().endswith(("AM", "PM"))
    if _LOCAL_DATE.match(text[:60]) or has_half_day:
        clock = "%I:%M:%S %p" if has_half_day else "%H:%M:%S"
        raise InputError(
            f"column {column!r} holds dates like {text[:40]!r}, which are not ISO 8601: "
            f"say how to read them, as in --time-format '%d/%m/%Y {clock}'"
        )
    raise _bad_time(text, column, "is not a date with a time of day; see --time-format")


def _formatted(text: str, day: str | None, pattern: str, column: str) -> datetime:
    """The pattern may cover the cell, or the date and the cell."""
    for spelling in (text, f"{day} {text}" if day else text):
        with suppress(ValueError, re.error):
            return datetime.strptime(spelling, pattern)
    raise _bad_time(spelling, column, f"does not fit --time-format {pattern}")


def _from_number(text: str, column: str) -> float:
    if _ROUNDED.fullmatch(text):
        raise _bad_time(text, column, "was rounded by a spreadsheet")
    if math.isnan(seconds := unix_times(numbers([text])).item()):
        advice = "see --time-format, or give a spreadsheet's count of days as yyyy-mm-dd hh:mm:ss"
        raise _bad_time(text, column, f"is not a Unix time from 1990 to 2100; {advice}")
    return seconds


def _bad_time(text: str, column: str, fault: str) -> BadTripError:
    return BadTripError(status.BAD_TIME, f"{text!r:.40} in column {column!r} {fault}")
