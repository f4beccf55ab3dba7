"""Events on their way into the fleet: written down first, applied next, acknowledged last."""

import asyncio
import json
import logging
import sqlite3
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from ..core.errors import DropoffError, InputError
from ..fleet.fleet import Fleet
from ..predictor import Predictor
from .journal import Journal, StorageError
from .replies import Receipt, Refusal
from .requests import Unreadable

_FEW_EVENTS = 1000  # Up to here, a batch is over too soon to hold up other requests.

log = logging.getLogger(__name__)


class Intake:
    """Owns the fleet, and the state file if there is one."""

    def __init__(self, predictor: Predictor, state: Path | None, stale_after_s: float) -> None:
        self.fleet = Fleet(predictor, stale_after_s=stale_after_s)
        # Since this process began, unlike the fleet's own counts, which a snapshot keeps.
        self.events_taken = self.events_refused = 0
        self.unreadable_events = 0  # Those of the refused that the fleet never saw.
        self.storage_fault: str | None = None
        self._failed_bytes = 0
        self._journal: Journal | None = None
        self._turn = asyncio.Lock()  # The journal's order must be the fleet's.
        if state:
            try:
                self._journal = Journal(state)
                if snapshot := self._journal.snapshot():
                    self.fleet = Fleet.restore(snapshot, predictor, stale_after_s=stale_after_s)
                self._replay(self._journal)
            except (InputError, sqlite3.Error) as error:
                if self._journal:
                    self._journal.close()
                raise InputError(f"cannot use the state file {state}: {error}") from None

    async def take(self, events: Sequence[Mapping[str, Any] | Unreadable]) -> Receipt:
        """Raises StorageError, with none of the events taken, if they cannot be kept."""
        async with self._turn:
            if self._journal and self._journal.wants_snapshot:
                await asyncio.to_thread(self._compact, self._journal)
            if len(events) <= _FEW_EVENTS:
                return self._take(events)
            return await asyncio.to_thread(self._take, events)

    async def check_storage(self) -> None:
        """After a fault, try an empty batch of the size that failed: senders may have stopped."""
        if self._journal and self.storage_fault:
            async with self._turn:
                self._write(self._journal, b"[]".ljust(self._failed_bytes))

    def close(self) -> None:
        if self._journal:
            self._compact(self._journal)
            self._journal.close()

    def _take(self, events: Sequence[Mapping[str, Any] | Unreadable]) -> Receipt:
        readable = [event for event in events if not isinstance(event, Unreadable)]
        if self._journal:
            self._write(self._journal, to_json(readable))
        self.unreadable_events += len(events) - len(readable)
        refused: list[Refusal] = []
        for index, event in enumerate(events):
            if why := event.message if isinstance(event, Unreadable) else self._apply(event):
                refused.append({"index": index, "message": why})
        accepted = len(events) - len(refused)
        self.events_taken += accepted
        self.events_refused += len(refused)
        return {"accepted": accepted, "refused": refused}

    def _apply(self, event: Mapping[str, Any]) -> str | None:
        """Why the fleet refuses the event, if it does."""
        arguments = dict(event)
        tell = getattr(self.fleet, arguments.pop("type"))
        try:
            tell(**arguments)
        except DropoffError as error:
            return str(error)
        except Exception:  # The event is in the journal, where it would stop every later start.
            log.exception("an event met a fault")
            return "the service has a fault: see its log"
        return None

    def _write(self, journal: Journal, batch: bytes) -> None:
        try:
            journal.append(batch)
        except StorageError as error:
            if not self.storage_fault:
                log.error("%s: events are refused until it can", error)
            self.storage_fault, self._failed_bytes = str(error), len(batch)
            raise
        if self.storage_fault:
            log.info("the state file can be written again")
            self.storage_fault = None

    def _replay(self, journal: Journal) -> None:
        """The fleet refuses again whatever it refused the first time."""
        try:
            for batch in journal.batches():
                for event in json.loads(batch):
                    self._apply(event)
        except (AttributeError, LookupError, TypeError, ValueError):
            raise InputError("its events are damaged") from None

    def _compact(self, journal: Journal) -> None:
        try:
            journal.replace(self.fleet.snapshot())
        except StorageError as error:
            log.warning("%s: it keeps its events instead of a new snapshot", error)
