"""OSRM's times while it answers, and the model's own while it does not."""

import logging
import time
from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

import numpy as np

from ..core.arrays import Floats
from ..core.errors import OffTheMapError, OsrmError
from ..osrm import Osrm
from .replies import TimesUsed

_REST_S = 10  # After a failure, so that not every request waits out the timeout.
_REMEMBERED = 4096
_Answer = TypeVar("_Answer")

log = logging.getLogger(__name__)


class Roads:
    def __init__(self, osrm: Osrm | None) -> None:
        self._osrm = osrm
        self._fault: str | None = None
        self._retry_at_s = 0.0
        self.fallbacks = 0
        # For the fleet, which asks about every sent cab whenever it is looked at.
        self.for_arrivals = self._remembered if osrm else None
        self._cached = lru_cache(_REMEMBERED)(self._table)

    def ask(self, query: Callable[[Osrm | None], _Answer]) -> tuple[_Answer, TimesUsed]:
        """Run a query with the best `travel_times` to be had."""
        if not self._osrm:
            return query(None), {"travel_times": "model", "message": None}
        try:
            return self._try(query), {"travel_times": "osrm", "message": None}
        except OsrmError as error:
            message = f"{error}: these are the model's own times"
        return query(None), {"travel_times": "model", "message": message}

    def _remembered(self, origins: Floats, pickups: Floats) -> Floats:
        return self._cached(origins.tobytes(), pickups.tobytes())

    def _table(self, *places: bytes) -> Floats:
        origins, pickups = (np.frombuffer(each).reshape(-1, 2) for each in places)
        return self._try(lambda osrm: osrm(origins, pickups))

    def _try(self, query: Callable[[Osrm], _Answer]) -> _Answer:
        assert self._osrm
        if time.monotonic() < self._retry_at_s:
            self.fallbacks += 1
            raise OsrmError(self._fault)
        try:
            answer = query(self._osrm)
        except OsrmError as error:
            if str(error) != self._fault:
                log.warning("%s: using the model's own times", error)
            self._fault = str(error)
            if not isinstance(error, OffTheMapError):  # The next query's places may be on it.
                self._retry_at_s = time.monotonic() + _REST_S
            self.fallbacks += 1
            raise
        if self._fault:
            log.info("OSRM answers again")
        self._fault = None
        return answer
