"""The archive: finished trips as JSON Lines, in a file for each day. docs/formats.md specifies it.

The fleet keeps a trip, in its snapshots too, until it is on the disk here, so none is lost. After
a kill the fleet may offer one again, and the files themselves say that it is no longer new.
"""

import logging
import os
import sqlite3
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date, datetime
from functools import lru_cache
from itertools import groupby
from pathlib import Path

import msgspec
import numpy as np

from ..core.clock import time_zone
from ..core.errors import InputError
from ..core.trips import LABEL_FIELDS, Trip
from ..fleet.fleet import Fleet
from ..fleet.outbox import Span, overlaps
from ..fleet.track import LONGEST_RIDE_S

WRITE_EVERY_S = 10.0
_DAY_FILES = "trips-????-??-??.jsonl"

log = logging.getLogger(__name__)


class _Line(msgspec.Struct):
    """As much of one as tells its trip from others."""

    taxi_id: str
    times: list[float]


class Archive:
    """One thread at a time may use it."""

    def __init__(self, folder: Path, timezone: str, keep_days: float, with_callers: bool) -> None:
        self._folder, self._zone, self._keep_s = folder, time_zone(timezone), keep_days * 86_400
        self._labels = [name for name in LABEL_FIELDS if with_callers or name != "caller_id"]
        self._spans = lru_cache(maxsize=4)(self._read_spans)
        self.trips_written, self.has_failed = 0, False
        try:
            folder.mkdir(0o700, parents=True, exist_ok=True)
            os.close(_private(str(folder / ".lock"), os.O_RDWR | os.O_CREAT))
            # SQLite's lock is portable, and ends with its process.
            self._lock = sqlite3.connect(folder / ".lock", timeout=2)
            self._lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
            for path in folder.glob(_DAY_FILES):
                _mend(path)
        except (OSError, sqlite3.Error) as error:
            is_busy = getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_BUSY
            why = "another service is writing to it" if is_busy else error
            raise InputError(f"cannot use the archive {folder}: {why}") from None

    @contextmanager
    def following(self, fleet: Fleet) -> Iterator[None]:
        """Write the fleet's trips as they settle, and on leaving all that have ended."""
        stop = threading.Event()

        def follow() -> None:
            while not stop.is_set():
                self.take_from(fleet)
                stop.wait(WRITE_EVERY_S)

        (thread := threading.Thread(target=follow, name="archive")).start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
            self.take_from(fleet, at_once=True)

    def take_from(self, fleet: Fleet, *, at_once: bool = False) -> None:
        try:
            self._delete_old_days()
            with fleet.finished_trips(at_once=at_once) as trips:
                in_order = sorted(trips, key=_span)
                for day, same_day in groupby(in_order, lambda trip: self._day(_span(trip)[0])):
                    self._write(day, list(same_day))
        except Exception as error:  # The fleet still has the trips, and this thread must go on.
            if not self.has_failed:
                why = getattr(error, "strerror", None)
                message = "the archive cannot be written (%s): trips wait until it can"
                log.error(message, why or "a fault", exc_info=not why)
            self.has_failed = True
            self._spans.cache_clear()
        else:
            if self.has_failed:
                log.info("the archive can be written again")
            self.has_failed = False

    def close(self) -> None:
        self._lock.close()

    def _write(self, day: date, trips: Sequence[Trip]) -> None:
        lines = []
        for trip in trips:
            span, taxi_id = _span(trip), str(trip.taxi_id)
            days = set(map(self._day, (span[0] - LONGEST_RIDE_S, *span)))
            if not any(overlaps(span, self._spans(each)[taxi_id]) for each in days):
                self._spans(day)[taxi_id].append(span)
                lines.append(self._line(trip))
        if lines:
            self._folder.mkdir(0o700, exist_ok=True)
            _append(self._path(day), lines)
            self.trips_written += len(lines)

    def _line(self, trip: Trip) -> bytes:
        labels = {name: text for name in self._labels if (text := getattr(trip, name))}
        times, points = np.asarray(trip.times).tolist(), np.asarray(trip.points).tolist()
        fields = {**labels, "start_time": trip.start_time, "times": times, "polyline": points}
        return msgspec.json.encode(fields) + b"\n"

    def _read_spans(self, day: date) -> dict[str, list[Span]]:
        spans = defaultdict(list)
        with suppress(FileNotFoundError), self._path(day).open("rb") as file:
            for text in file:
                with suppress(msgspec.DecodeError, IndexError, UnicodeError):
                    line = msgspec.json.decode(text, type=_Line)
                    spans[line.taxi_id].append((line.times[0], line.times[-1]))
        return spans

    def _delete_old_days(self) -> None:
        for path in self._folder.glob(_DAY_FILES):
            with suppress(FileNotFoundError):
                if path.stat().st_mtime < time.time() - self._keep_s:
                    path.unlink()

    def _day(self, time_s: float) -> date:
        return datetime.fromtimestamp(time_s, self._zone).date()

    def _path(self, day: date) -> Path:
        return self._folder / f"trips-{day}.jsonl"


def _span(trip: Trip) -> Span:
    times = np.asarray(trip.times)
    return times.item(0), times.item(-1)


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _append(path: Path, lines: Sequence[bytes]) -> None:
    """All of them reach the disk, or none."""
    size = _mend(path) if path.exists() else 0
    try:
        with open(path, "ab", opener=_private) as file:
            file.writelines(lines)
            file.flush()
            os.fsync(file.fileno())
        if not size and os.name == "posix":  # A new file's name is its folder's to keep.
            folder = os.open(path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
    except OSError:
        with suppress(OSError):
            _cut(path, size)
        raise


def _mend(path: Path) -> int:
    """Cut off a line that a kill left unfinished. Returns the size that is left."""
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - 1, 0))
        if file.read() == b"\n":
            return size
        file.seek(0)
        size = sum(len(line) for line in file if line.endswith(b"\n"))
    _cut(path, size)
    return size


def _cut(path: Path, size: int) -> None:
    if size:
        os.truncate(path, size)
    else:
        path.unlink()
