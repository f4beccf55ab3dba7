"""Unix seconds from numbers in any unit, ISO 8601 text, or text in the user's format."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from itertools import repeat
from operator import contains, sub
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
_UNITS_PER_SECOND = (1, 10**3, 10**6, 10**9)
_EPOCH = datetime(1970, 1, 1)
# The days on which spreadsheets, `strptime` and databases put a time that has no date.
_NO_DATES = {date(1899, 12, 30), date(1899, 12, 31), date(1900, 1, 1), date(1970, 1, 1)}
_FIRST_SPREADSHEET_DAY, _LAST_SPREADSHEET_DAY = 32_874, 73_051  # 1990 to 2100.
_FEW_CELLS = 16
_LOCAL_DATE = re.compile(r"\d{1,2}[/.-]\d{1,2}[/.-]\d{2,4}\b|(?=.*\d\d\d\d).*[A-Za-z]{3}.*\d:\d\d")
_YEAR_FIRST = re.compile(
    r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:(?:T|\s+)(\d\d?):(\d\d?)(?::(\d\d?))?)?"
)
_TIME_OF_DAY = re.compile(
    r"\s*\d\d?:\d\d?(:\d\d?([.,]\d+)?)?\s*+([AP]M|Z|UTC|[+-][\d:]+)?\s*", re.I
)
_MIDNIGHT = re.compile(r"[T ]0?0:00(:00(\.0+)?)?$")
_ROUNDED_BY_A_SPREADSHEET = re.compile(r"\d[.,]?\d{0,8}e\+?\d+", re.IGNORECASE)


def unix_times(values: Floats) -> Floats:
    """Seconds from numbers in any unit, and NaN for a number that is no Unix time."""
    seconds = np.full(values.shape, np.nan)
    for units in _UNITS_PER_SECOND:
        fits = (values >= float(EARLIEST_S * units)) & (values <= float(LATEST_S * units))
        np.divide(values, units, out=seconds, where=fits)
    return seconds


class TimeReader:
    def __init__(self, options: ReadOptions, model_timezone: str) -> None:
        self._zone = time_zone(options.input_timezone or model_timezone)
        self._format, self._date = options.time_format, options.date
        self._notify = options.notify
        self._notice_due = options.input_timezone is None
        # The cabs of a log report at the same times, and `strptime` is slow.
        self._moment = lru_cache(maxsize=1024)(self._parsed)
        self._offset_s = lru_cache(maxsize=65_536)(self._quarter_offset_s)

    def column(
        self,
        cells: Sequence[Any],
        name: str,
        problems: dict[int, Problem],
        dates: Sequence[Any] | None = None,
    ) -> Floats:
        """`seconds` of each cell. A bad one is NaN, and its row's problem is noted."""
        seconds = self._quick_seconds(cells, dates)
        for row in np.flatnonzero(np.isnan(seconds)).tolist():
            try:
                seconds[row] = self.seconds(cells[row], name, dates[row] if dates else None)
            except BadTripError as error:
                problems.setdefault(row, error.problem)
        return seconds

    def seconds(self, cell: Any, column: str, day: Any = None) -> float:
        """NaN for an empty cell. A time of day falls on `day`, or else on the date given for all.

        Raises BadTripError for a bad cell, and InputError if the whole column is ambiguous.
        """
        if is_missing(cell):
            return math.nan
        is_formatted = self._format and isinstance(cell, str)
        if not is_formatted and not math.isnan(value := number(cell)):
            return _from_number(value, cell, column)
        day = id_text(self._date if is_missing(day) else day)
        day = day and _MIDNIGHT.sub("", day)
        moment = (
            cell if isinstance(cell, datetime) else self._moment(str(cell).strip(), day, column)
        )
        if moment.date() in _NO_DATES and (day or moment.year < 1970):
            moment = _iso(str(moment.timetz()), day, column)
        return self._placed(moment)

    def _quick_seconds(self, cells: Sequence[Any], dates: Sequence[Any] | None) -> Floats:
        """NaN leaves a cell to `seconds`. An odd cell slows only the few around it."""
        if len(cells) <= _FEW_CELLS or self._format:
            return np.full(len(cells), np.nan)
        with suppress(TypeError, ValueError):
            return self._plain_seconds(cells, dates)
        halves = (slice(len(cells) // 2), slice(len(cells) // 2, None))
        return np.concatenate([self._quick_seconds(cells[h], dates and dates[h]) for h in halves])

    def _plain_seconds(self, cells: Sequence[Any], dates: Sequence[Any] | None) -> Floats:
        """A column of numbers or of strict ISO 8601, at once."""
        first = cells[0]
        if not isinstance(first, str) and set(map(type, cells)) <= {int, float}:
            return unix_times(numbers(cells))
        if isinstance(first, str) and ":" not in first:
            if "e" in (text := "".join(cells)) or "E" in text or ":" in text:
                raise ValueError("some are dates, or a spreadsheet may have rounded them")
            return unix_times(numbers(cells))
        if isinstance(first, str):
            if _TIME_OF_DAY.fullmatch(first):
                days = dates or [str(self._date)] * len(cells)
                cells = list(map("T".join, zip(days, cells, strict=True)))
            if not all(map(contains, cells, repeat(":"))):
                raise ValueError("some are dates or numbers")
            cells = list(map(datetime.fromisoformat, cells))
        is_local = getattr(cells[0], "tzinfo", None) is None
        since_1970 = map(sub, cells, repeat(_EPOCH if is_local else _EPOCH.replace(tzinfo=UTC)))
        seconds = np.fromiter(map(timedelta.total_seconds, since_1970), np.float64, len(cells))
        if is_local:
            quarters, rows = np.unique(seconds // QUARTER_HOUR_S, return_inverse=True)
            seconds -= np.array(list(map(self._offset_s, quarters.tolist())))[rows]
        return np.where((seconds >= EARLIEST_S) & (seconds <= LATEST_S), seconds, np.nan)

    def _quarter_offset_s(self, quarter: float) -> float:
        """How far the zone's clocks are ahead through a local quarter hour. NaN if they change."""
        with suppress(BadTripError, OverflowError):
            ends_s = (quarter * QUARTER_HOUR_S, (quarter + 1) * QUARTER_HOUR_S - 1)
            first, last = (s - self._placed(_EPOCH + timedelta(seconds=s)) for s in ends_s)
            if first == last:
                return first
        return math.nan

    def _parsed(self, text: str, day: str | None, column: str) -> datetime:
        if self._format:
            return _formatted(text, day, self._format, column)
        return _iso(text, day, column)

    def _placed(self, moment: datetime) -> float:
        if moment.tzinfo is None:
            if self._notice_due:
                self._notice_due = False
                self._notify(
                    f"note: times with no offset are read as {self._zone.key}; "
                    "--input-timezone changes that"
                )
            moment = moment.replace(tzinfo=self._zone)
            if moment.utcoffset() != moment.replace(fold=1).utcoffset():
                raise BadTripError(
                    status.BAD_TIME,
                    f"{moment:%Y-%m-%d %H:%M} is in a clock change in {self._zone.key}: "
                    "add an offset, or use --input-timezone",
                )
        seconds = (moment - _EPOCH.replace(tzinfo=UTC)).total_seconds()
        if not 0 <= seconds <= LATEST_S:
            raise BadTripError(status.BAD_TIME, f"{moment:%Y-%m-%d} is outside 1970 to 2100")
        return seconds


def _iso(text: str, day: str | None, column: str) -> datetime:
    if _TIME_OF_DAY.fullmatch(text):
        if not day:
            advice = "give its day with --date YYYY-MM-DD, or --column date=NAME"
            raise _bad_time(text, column, f"is not a time without a date: {advice}")
        text = f"{day} {text}"
    try:
        moment = datetime.fromisoformat(strict := _strict(text))
    except ValueError:
        has_half_day = text.upper().endswith(("AM", "PM"))
        if _LOCAL_DATE.match(text[:60]) or has_half_day:
            clock = "%I:%M:%S %p" if has_half_day else "%H:%M:%S"
            raise InputError(
                f"column {column!r} holds dates like {text[:40]!r}, which are not ISO 8601: "
                f"say how to read them, as in --time-format '%d/%m/%Y {clock}'"
            ) from None
        raise _bad_time(text, column, "is not a time; see --time-format") from None
    if len(strict) <= len("2014-03-04"):
        raise _bad_time(text, column, "has no time of day")
    return moment


def _strict(text: str) -> str:
    """2014/2/4 8:59:3 UTC as 2014-02-04T08:59:03Z."""
    if found := _YEAR_FIRST.match(text):
        parts = [part.zfill(2) for part in found.groups() if part]
        text = f"{'-'.join(parts[:3])}T{':'.join(parts[3:])}".rstrip("T") + text[found.end() :]
    return text[:-3].rstrip() + "Z" if text.endswith(("UTC", "GMT")) else text


def _formatted(text: str, day: str | None, pattern: str, column: str) -> datetime:
    """The pattern may cover the cell, or the date and the cell."""
    try:
        with suppress(ValueError):
            return datetime.strptime(text, pattern)
        return datetime.strptime(f"{day} {text}", pattern)
    except (ValueError, re.error):
        shown = f"{day} {text}" if day else text
        raise _bad_time(shown, column, f"does not fit --time-format {pattern}") from None


def _from_number(value: float, cell: object, column: str) -> float:
    if (
        isinstance(cell, str)
        and not cell.isdigit()
        and _ROUNDED_BY_A_SPREADSHEET.fullmatch(cell.strip())
    ):
        raise _bad_time(cell, column, "was rounded by a spreadsheet")
    for units in _UNITS_PER_SECOND:
        if EARLIEST_S * units <= value <= LATEST_S * units:
            return value / units
    advice = "see --time-format"
    if _FIRST_SPREADSHEET_DAY < value < _LAST_SPREADSHEET_DAY and value % 1:
        advice = "if it is a spreadsheet's count of days, format it as yyyy-mm-dd hh:mm:ss"
    raise _bad_time(cell, column, f"is not a Unix time from 1990 to 2100; {advice}")


def _bad_time(cell: object, column: str, fault: str) -> BadTripError:
    return BadTripError(status.BAD_TIME, f"{cell!r:.40} in column {column!r} {fault}")
