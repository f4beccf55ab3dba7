"""Events on their way into the fleet: written down first, applied next, acknowledged last."""

import asyncio
import json
import logging
import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from pydantic_core import to_json

from ..core.errors import DropoffError, InputError
from ..dispatch.drives import TravelTimes
from ..fleet.fleet import Fleet
from ..predictor import Predictor, model_of
from .area_watch import AreaWatch
from .journal import Batch, Journal, StorageError
from .replies import Receipt, Refusal
from .requests import EVENT_TYPES, Unreadable

# What the fleet has forgotten is gone from the state file so much later, at most.
CHECKPOINT_EVERY_S = 600.0

Events = Sequence[Mapping[str, Any] | Unreadable]

log = logging.getLogger(__name__)


class _Post(NamedTuple):
    events: Events
    received_at: float
    receipt: Future[Receipt]


class Intake:
    """Owns the fleet, and the state file if there is one. One thread writes to both."""

    def __init__(
        self,
        predictor: Predictor,
        state: Path | None,
        stale_after_s: float,
        travel_times: TravelTimes | None = None,
        keep_finished: bool = False,
    ) -> None:
        self._applying = threading.local()
        settings: dict[str, Any] = {
            "stale_after_s": stale_after_s,
            "travel_times": travel_times,
            "keep_finished": keep_finished,
        }
        self.fleet = Fleet(predictor, clock=self._clock, **settings)
        self.area_watch = AreaWatch(predictor)
        # Since this process began, unlike the fleet's own counts, which a snapshot keeps.
        self.events_taken = self.events_refused = 0
        self.unreadable_events = 0  # Those of the refused that the fleet never saw.
        self.storage_fault: str | None = None
        self._failed_bytes = 0
        self._journal: Journal | None = None
        if state:
            try:
                self._journal = Journal(state, model_of(predictor).spec)
                snapshot, batches = self._journal.read()
                if snapshot:
                    self.fleet = Fleet.restore(snapshot, predictor, clock=self._clock, **settings)
                for batch in batches:  # The fleet refuses again what it refused the first time.
                    self._apply(self._stored(batch), batch.received_at)
                self._journal.take_over(self.fleet.snapshot())
            except InputError as error:
                if self._journal:
                    self._journal.close()
                raise InputError(f"cannot use the state file {state}: {error}") from None
        self._posts: SimpleQueue[_Post | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="intake", daemon=True)
        self._thread.start()

    async def take(self, events: Events) -> Receipt:
        """Raises StorageError, with none of the events taken, if they cannot be kept."""
        self._posts.put(post := _Post(events, time.time(), Future()))
        return await asyncio.wrap_future(post.receipt)

    def close(self) -> None:
        self._posts.put(None)
        self._thread.join()
        if self._journal:
            self._journal.close()

    def _clock(self) -> float:
        """An event is heard when it was received, even if a restart applies it again."""
        return getattr(self._applying, "received_at", None) or time.time()

    def _work(self) -> None:
        """Whatever arrived during one commit shares the next."""
        due_s, is_closing = time.monotonic() + CHECKPOINT_EVERY_S, False
        while not is_closing:
            posts = []
            with suppress(Empty):
                posts.append(self._posts.get(timeout=max(due_s - time.monotonic(), 0)))
            posts += [self._posts.get() for _ in range(self._posts.qsize())]
            is_closing = None in posts
            self._take([p for p in posts if p and p.receipt.set_running_or_notify_cancel()])
            is_outgrown = self._journal and self._journal.wants_snapshot
            if is_closing or is_outgrown or time.monotonic() >= due_s:
                due_s = time.monotonic() + CHECKPOINT_EVERY_S
                self._checkpoint()

    def _take(self, posts: Sequence[_Post]) -> None:
        try:
            if self._journal and posts:
                self._write(self._journal, posts)
            receipts = [self._apply(post.events, post.received_at) for post in posts]
        except Exception as error:  # It is the senders' to hear, and this thread must go on.
            for post in posts:
                post.receipt.set_exception(error)
            return
        for post, receipt in zip(posts, receipts, strict=True):
            self.events_taken += receipt["accepted"]
            self.events_refused += len(receipt["refused"])
            post.receipt.set_result(receipt)

    def _write(self, journal: Journal, posts: Sequence[_Post]) -> None:
        readable = [[e for e in post.events if not isinstance(e, Unreadable)] for post in posts]
        count = sum(map(len, readable))
        if not (count or self.storage_fault):
            return
        # After a fault, an empty post tries the size that failed: that is how health is checked.
        least_bytes = 0 if count else self._failed_bytes
        batches = [
            Batch(post.received_at, to_json(events).ljust(least_bytes))
            for post, events in zip(posts, readable, strict=True)
        ]
        try:
            journal.append(batches, count)
        except StorageError as error:
            if not self.storage_fault:
                log.error("%s: events are refused until it can", error)
            self.storage_fault = str(error)
            self._failed_bytes = max(len(batch.events) for batch in batches)
            raise
        if self.storage_fault:
            log.info("the state file can be written again")
            self.storage_fault = None

    def _apply(self, events: Events, received_at: float) -> Receipt:
        refused: list[Refusal] = []
        fixes = []
        self._applying.received_at = received_at
        for index, event in enumerate(events):
            if isinstance(event, Unreadable):
                self.unreadable_events += 1
                refused.append({"index": index, "message": event.message})
            elif why := self._tell(event):
                refused.append({"index": index, "message": why})
            elif event["type"] == "fix":
                fixes.append(event)
        del self._applying.received_at
        self.area_watch.see(fixes, received_at)
        return {"accepted": len(events) - len(refused), "refused": refused}

    def _tell(self, event: Mapping[str, Any]) -> str | None:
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

    def _stored(self, batch: Batch) -> Events:
        events: list[dict[str, Any]] = json.loads(batch.events)
        if not all(event.get("type") in EVENT_TYPES for event in events):
            raise InputError("an event's type is unknown: it is damaged, or a later Dropoff's")
        return events

    def _checkpoint(self) -> None:
        try:
            if self._journal:
                self._journal.replace(self.fleet.snapshot())
        except StorageError as error:
            log.warning("%s: it keeps its events instead of a new snapshot", error)
        except Exception:  # The events are safe, and this thread must go on.
            log.exception("a snapshot met a fault")
