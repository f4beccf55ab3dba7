"""The state file: a fleet's snapshot, and the events taken since, in SQLite.

docs/formats.md specifies the format. SQLite has no checksums, and after a crash it drops the
end of a damaged write-ahead log without a word. So this keeps no such log, and seals every row.
"""

import json
import os
import sqlite3
import struct
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..core.errors import DropoffError, InputError
from ..engine.same_city import is_same_city, place_text
from ..engine.spec import Spec

FORMAT_VERSION = 2
_APPLICATION_ID = int.from_bytes(b"DROP")
_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS snapshot (part INTEGER PRIMARY KEY, data BLOB NOT NULL)",
    "DROP TABLE IF EXISTS batches",
    "CREATE TABLE batches (number INTEGER PRIMARY KEY, received_at REAL, events BLOB, crc INTEGER)",
    "CREATE TABLE summary (json BLOB, crc INTEGER)",
    "INSERT INTO summary DEFAULT VALUES",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
_SETTINGS = """
    PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
    PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY;
"""
_PART_BYTES = 1 << 24  # SQLite holds at most 1 GB in one value.
_LEAST_BACKLOG_BYTES = 1 << 22
_ELSEWHERE = "name another with --state FILE, or keep nothing with --no-state"


class StorageError(DropoffError):
    """The state file could not be written, and is as it was."""


class Batch(NamedTuple):
    received_at: float
    events: bytes  # A JSON array.


@dataclass(frozen=True)
class _Summary:
    """What the other tables should hold. Each commit rewrites it."""

    origin: Sequence[float] | None = None  # The model's. Before any event, any city will do.
    saved_at: float = 0.0
    snapshot_crc: int = 0
    batches: int = 0
    events: int = 0


class Journal:
    """One thread at a time may use it: `read`, then `replace`, and from then on also `append`."""

    def __init__(self, path: Path, spec: Spec) -> None:
        self._path, self._spec = path.resolve(), spec
        self._summary, self._version = _Summary(), 0
        self._snapshot_bytes = self._backlog_bytes = 0
        try:
            self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
            os.close(os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600))
        except OSError as error:
            raise InputError(f"it cannot be written ({error.strerror}): {_ELSEWHERE}") from None
        self._database = sqlite3.connect(
            self._path, timeout=2, isolation_level=None, check_same_thread=False
        )

    def read(self) -> tuple[bytes, list[Batch]]:
        """The snapshot, which is empty in a new file, and the batches since. Takes the lock."""
        try:
            self._database.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
            if self._number("PRAGMA page_count") > 1:
                return self._read()
            return b"", []
        except InputError:
            raise
        except (sqlite3.Error, struct.error, LookupError, TypeError, ValueError) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code == sqlite3.SQLITE_BUSY:
                raise InputError(f"another process is using it: {_ELSEWHERE}") from None
            if code in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY):
                raise InputError(f"it cannot be written ({error}): {_ELSEWHERE}") from None
            raise _damage(f"none of it can be trusted ({error!s:.80})") from None

    def append(self, batches: Sequence[Batch], events: int) -> None:
        """Returns once they are on the disk. `events` is how many they hold."""
        last = self._summary
        summary = replace(
            last,
            origin=self._spec.origin,
            batches=last.batches + len(batches),
            events=last.events + events,
        )
        with self._commit(summary):
            self._database.executemany(
                "INSERT INTO batches VALUES (?, ?, ?, ?)",
                [(n, *batch, _crc(n, *batch)) for n, batch in enumerate(batches, last.batches + 1)],
            )
        self._backlog_bytes += sum(len(batch.events) for batch in batches)

    @property
    def wants_snapshot(self) -> bool:
        """Snapshots then write no more than the events do, and the file stays near twice one."""
        return self._backlog_bytes > max(self._snapshot_bytes, _LEAST_BACKLOG_BYTES)

    def replace(self, snapshot: bytes) -> None:
        """Overwrite everything with a snapshot that covers it, in one transaction."""
        self._backlog_bytes = 0  # Even if this fails, so that each event does not try again.
        whole = memoryview(snapshot)
        parts = ([whole[at : at + _PART_BYTES]] for at in range(0, len(whole), _PART_BYTES))
        with self._commit(_Summary(self._summary.origin, time.time(), zlib.crc32(snapshot))):
            for statement in _SCHEMA if self._version < FORMAT_VERSION else ():
                self._database.execute(statement)
            self._database.execute("DELETE FROM batches")
            self._database.execute("DELETE FROM snapshot")
            self._database.executemany("INSERT INTO snapshot (data) VALUES (?)", parts)
        self._snapshot_bytes, self._version = len(snapshot), FORMAT_VERSION

    def take_over(self, snapshot: bytes) -> None:
        """The first `replace`. Until now nothing was changed, in case the file was refused."""
        try:
            for ending in ("", "-journal", "-wal", "-shm"):  # They hold people's positions.
                with suppress(FileNotFoundError):
                    os.chmod(f"{self._path}{ending}", 0o600)
            self._database.executescript(_SETTINGS)
            if self._version == 1:  # Its free pages hold what it deleted.
                self._database.execute("VACUUM")
            self.replace(snapshot)
        except (OSError, sqlite3.Error, StorageError) as error:
            cause = error.__context__ or error
            raise InputError(f"it cannot be written ({cause}): {_ELSEWHERE}") from None

    def close(self) -> None:
        self._database.close()

    def _read(self) -> tuple[bytes, list[Batch]]:
        if self._number("PRAGMA application_id") != _APPLICATION_ID:
            raise InputError(f"it is another program's database: {_ELSEWHERE}")
        self._version = self._number("PRAGMA user_version")
        if self._version > FORMAT_VERSION:
            raise InputError(f"it has format {self._version}, which is newer: upgrade Dropoff")
        parts = self._database.execute("SELECT data FROM snapshot ORDER BY part")
        snapshot = b"".join(data for (data,) in parts)
        batches = self._format_1(snapshot) if self._version == 1 else self._format_2(snapshot)
        if (fault := self._database.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
            raise sqlite3.DatabaseError(fault)
        if (origin := self._summary.origin) and not is_same_city(origin, self._spec.origin):
            raise InputError(
                f"it is another city's, at {place_text(origin)}, and the model is for "
                f"{place_text(self._spec.origin)}: give that city's --model, or delete the file, "
                f"or {_ELSEWHERE}"
            )
        return snapshot, batches

    def _format_2(self, snapshot: bytes) -> list[Batch]:
        ((text, crc),) = self._database.execute("SELECT json, crc FROM summary")
        if zlib.crc32(text) != crc:
            raise _damage("its summary fails its checksum, so any of it may be missing")
        self._summary = summary = _Summary(**json.loads(text))
        if zlib.crc32(snapshot) != summary.snapshot_crc:
            raise _damage(f"its snapshot is lost, with all before {_utc(summary.saved_at)}")
        rows = self._database.execute(
            "SELECT number, CAST(ifnull(received_at, 0) AS REAL), CAST(events AS BLOB), crc "
            "FROM batches ORDER BY number"
        )
        sound = [Batch(at, data) for n, at, data, crc in rows if data and _crc(n, at, data) == crc]
        if len(sound) != summary.batches:
            lost = summary.events - sum(len(json.loads(batch.events)) for batch in sound)
            raise _damage(
                f"{lost:,} of the {summary.events:,} events since {_utc(summary.saved_at)} are lost"
            )
        return sound

    def _format_1(self, snapshot: bytes) -> list[Batch]:
        """It has no times of receipt, and only its fixes tell its city."""
        rows = self._database.execute("SELECT * FROM batches ORDER BY number")
        batches = [Batch(time.time(), events) for _, events in rows]
        events = (event for batch in batches for event in json.loads(batch.events))
        points = [(e["longitude"], e["latitude"]) for e in events if "latitude" in e]
        if snapshot:  # Of the first format too: a header, a JSON index, the times, the points.
            end = 28 + struct.unpack_from("<Q", snapshot, 20)[0]
            index = json.loads(snapshot[28:end])
            count = sum(entry["fixes"] for entry in index["cabs"] + index["outcomes"])
            points += (
                np.frombuffer(snapshot, "<f8", 2 * count, end + 8 * count).reshape(-1, 2).tolist()
            )
        if points:
            is_ours = any(map(self._spec.info.area.holds_one, points))
            self._summary = _Summary(self._spec.origin if is_ours else points[-1])
        return batches

    @contextmanager
    def _commit(self, summary: _Summary) -> Iterator[None]:
        if not os.path.exists(self._path):  # SQLite would go on writing where no restart looks.
            raise StorageError("the state file cannot be written (it was moved or deleted)")
        text = json.dumps(asdict(summary)).encode()
        try:
            with self._database:
                self._database.execute("BEGIN")
                yield
                self._database.execute(
                    "UPDATE summary SET json = ?, crc = ?", (text, zlib.crc32(text))
                )
        except sqlite3.Error as error:
            raise StorageError(f"the state file cannot be written ({error})") from error
        self._summary = summary

    def _number(self, query: str) -> int:
        return int(self._database.execute(query).fetchone()[0])


def _damage(loss: str) -> InputError:
    return InputError(
        f"it is damaged: {loss}. Move it aside to start with no cabs, "
        "and then post the last hour's events again"
    )


def _crc(number: int, received_at: float, events: bytes) -> int:
    return zlib.crc32(events, zlib.crc32(struct.pack("<qd", number, received_at)))


def _utc(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(seconds))
