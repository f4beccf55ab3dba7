"""The state file: a fleet's snapshot, and the events taken since, in SQLite."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..core.errors import DropoffError, InputError

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"DROP")
_SCHEMA = f"""
    BEGIN;
    CREATE TABLE snapshot (part INTEGER PRIMARY KEY, data BLOB NOT NULL);
    CREATE TABLE batches (number INTEGER PRIMARY KEY, events BLOB NOT NULL);
    PRAGMA application_id = {_APPLICATION_ID};
    PRAGMA user_version = {FORMAT_VERSION};
    COMMIT;
"""
_PART_BYTES = 1 << 24  # SQLite holds at most 1 GB in one value.
_LEAST_BACKLOG_BYTES = 1 << 22
_KEPT_LOG_BYTES = 1 << 23


class StorageError(DropoffError):
    """The state file could not be written, and is as it was."""


class Journal:
    """One thread at a time may use it, and one process may have the file open."""

    def __init__(self, path: Path) -> None:
        # It holds people's positions. SQLite gives its log the same mode.
        os.close(os.open(path, os.O_RDWR | os.O_CREAT, 0o600))
        self._database = sqlite3.connect(
            path.absolute(), timeout=2, isolation_level=None, check_same_thread=False
        )
        try:
            self._prepare()
        except (sqlite3.Error, InputError) as error:
            self.close()
            busy = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY
            raise InputError("another process is using it" if busy else str(error)) from None

    def _prepare(self) -> None:
        self._database.execute("PRAGMA locking_mode = EXCLUSIVE")
        is_new = not self._number("SELECT count(*) FROM sqlite_master")
        if not is_new and self._number("PRAGMA application_id") != _APPLICATION_ID:
            raise InputError("it is another program's database")
        if (version := self._number("PRAGMA user_version")) > FORMAT_VERSION:
            raise InputError(f"it has format {version}, which is newer: upgrade Dropoff")
        # A commit is with the operating system at once, so it outlives this process. Waiting
        # for the disk too would cost milliseconds an event.
        self._database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
            f"PRAGMA journal_size_limit = {_KEPT_LOG_BYTES};"
            + (_SCHEMA if is_new else "BEGIN EXCLUSIVE; COMMIT;")
        )
        self._snapshot_bytes = self._number("SELECT total(length(data)) FROM snapshot")
        self._backlog_bytes = self._number("SELECT total(length(events)) FROM batches")

    def snapshot(self) -> bytes:
        """Empty if none has been taken yet."""
        parts = self._database.execute("SELECT data FROM snapshot ORDER BY part")
        return b"".join(data for (data,) in parts)

    def batches(self) -> Iterator[bytes]:
        rows = self._database.execute("SELECT events FROM batches ORDER BY number")
        return (events for (events,) in rows)

    def append(self, events: bytes) -> None:
        try:
            self._database.execute("INSERT INTO batches (events) VALUES (?)", (events,))
        except sqlite3.Error as error:
            raise _storage_error(error) from None
        self._backlog_bytes += len(events)

    @property
    def wants_snapshot(self) -> bool:
        """Snapshots then write no more than the events do, and the file stays near twice one."""
        return self._backlog_bytes > max(self._snapshot_bytes, _LEAST_BACKLOG_BYTES)

    def replace(self, snapshot: bytes) -> None:
        """Swap everything for a snapshot that covers it, in one transaction."""
        self._backlog_bytes = 0  # Even if this fails, so that each event does not try again.
        whole = memoryview(snapshot)
        parts = (
            [whole[first : first + _PART_BYTES]] for first in range(0, len(whole), _PART_BYTES)
        )
        with self._transaction():
            self._database.execute("DELETE FROM batches")
            self._database.execute("DELETE FROM snapshot")
            self._database.executemany("INSERT INTO snapshot (data) VALUES (?)", parts)
        self._snapshot_bytes = len(snapshot)

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        try:
            with self._database:
                self._database.execute("BEGIN")
                yield
        except sqlite3.Error as error:
            raise _storage_error(error) from None

    def _number(self, query: str) -> int:
        return int(self._database.execute(query).fetchone()[0])


def _storage_error(error: sqlite3.Error) -> StorageError:
    return StorageError(f"the state file cannot be written ({error})")
