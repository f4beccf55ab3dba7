"""The value in one cell, however it was spelled."""

import json
import math
import re
from datetime import UTC, datetime
from typing import Any

from ..core import status
from ..core.clock import LATEST_S, time_zone
from ..core.errors import InputError
from ..core.ids import MISSING_WORDS, id_key
from ..core.status import BadTripError
from .options import ReadOptions

TRUE_WORDS = frozenset({"1", "TRUE", "T", "YES", "Y"})
FALSE_WORDS = frozenset({"0", "FALSE", "F", "NO", "N"})

# From 1990 to 2100, each unit has a range of its own. Day counts and 20140304 are in none.
_EARLIEST_S = 631_152_000
_UNITS_PER_SECOND = (1, 10**3, 10**6, 10**9)
_LOCAL_DATE = re.compile(r"\d{1,2}[/.-]\d{1,2}[/.-]\d{2,4}\b|(?=.*\d\d\d\d).*[A-Za-z]{3}.*\d:\d\d")
_YEAR_FIRST = re.compile(r"^(\d{4})[/.](\d\d)[/.](\d\d)")
_ROUNDED_BY_A_SPREADSHEET = re.compile(r"\d[.,]?\d{0,8}e\+?\d+", re.IGNORECASE)
_TUPLES_AS_LISTS = str.maketrans("()\N{MINUS SIGN}", "[]-")
_MISSING_NUMBER = re.compile(r"\b(nan|null|none|na)\b", re.IGNORECASE)


def is_missing(cell: object) -> bool:
    if isinstance(cell, str):
        return cell.strip() in MISSING_WORDS
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


def is_true(cell: object) -> bool:
    return id_key(cell) in TRUE_WORDS


def number(cell: Any) -> float:
    """NaN if the cell holds none. A comma is a decimal point: no field here runs to thousands."""
    try:
        return float(cell)
    except (TypeError, ValueError, OverflowError):
        try:
            return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        except (AttributeError, TypeError, ValueError):
            return math.nan


def listed(cell: Any) -> Any:
    """A list from JSON or Python text. Parquet and JSON files hold real lists already."""
    if not isinstance(cell, str):
        return cell
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        if is_missing(cell):
            return None
    try:
        return json.loads(_MISSING_NUMBER.sub("NaN", cell.strip().translate(_TUPLES_AS_LISTS)))
    except (ValueError, RecursionError):
        raise BadTripError(status.MALFORMED, f"not a JSON list: {cell[:30]!r}") from None


def polyline(cell: Any) -> Any:
    """A list of fixes, whose numbers some programs write as text."""
    points = listed(cell)
    match points:
        case [[str(), *_], *_]:
            return [[*map(number, fix)] if isinstance(fix, list) else fix for fix in points]
    return points


class TimeReader:
    """Unix seconds from numbers in any unit, ISO 8601 text, or text in the user's format."""

    def __init__(self, options: ReadOptions, model_timezone: str) -> None:
        self._zone = time_zone(options.input_timezone or model_timezone)
        self._format = options.time_format
        self._notify = options.notify
        self._notice_due = options.input_timezone is None

    def seconds(self, cell: Any, column: str) -> float:
        """NaN for an empty cell.

        Raises BadTripError for a bad one, and InputError if the whole column is ambiguous.
        """
        if isinstance(cell, datetime):
            return self._placed(cell)
        if self._format and isinstance(cell, str) and not is_missing(cell):
            try:
                return self._placed(datetime.strptime(cell.strip(), self._format))
            except (ValueError, re.error):
                raise _bad_time(
                    cell, column, f"does not fit --time-format {self._format}"
                ) from None
        if not math.isnan(value := number(cell)):
            return _from_number(value, cell, column)
        if is_missing(cell):
            return math.nan

        text = re.sub(r"\s*(UTC|GMT)$", "Z", str(cell).strip())
        try:
            moment = datetime.fromisoformat(_YEAR_FIRST.sub(r"\1-\2-\3", text))
        except ValueError:
            if _LOCAL_DATE.match(text[:60]):
                raise InputError(
                    f"column {column!r} holds dates like {text[:40]!r}, which are not ISO 8601: "
                    "say how to read them, as in --time-format '%d/%m/%Y %H:%M:%S'"
                ) from None
            raise _bad_time(cell, column, "is not a time; see --time-format") from None
        if len(text) <= len("2014-03-04"):
            raise _bad_time(cell, column, "has no time of day")
        return self._placed(moment)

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
        seconds = (moment - datetime(1970, 1, 1, tzinfo=UTC)).total_seconds()
        if not 0 <= seconds <= LATEST_S:
            raise BadTripError(status.BAD_TIME, f"{moment:%Y-%m-%d} is outside 1970 to 2100")
        return seconds


def _from_number(value: float, cell: object, column: str) -> float:
    if (
        isinstance(cell, str)
        and not cell.isdigit()
        and _ROUNDED_BY_A_SPREADSHEET.fullmatch(cell.strip())
    ):
        raise _bad_time(cell, column, "was rounded by a spreadsheet")
    for units in _UNITS_PER_SECOND:
        if _EARLIEST_S * units <= value <= LATEST_S * units:
            return value / units
    raise _bad_time(cell, column, "is not a Unix time from 1990 to 2100; see --time-format")


def _bad_time(cell: object, column: str, fault: str) -> BadTripError:
    return BadTripError(status.BAD_TIME, f"{cell!r:.40} in column {column!r} {fault}")
