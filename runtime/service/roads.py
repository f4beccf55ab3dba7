"""OSRM's times while it answers, and the model's own while it does not."""

import logging
import time
from collections.abc import Callable
from typing import TypeVar

from ..osrm import OffTheMapError, Osrm, OsrmError
from .replies import TimesUsed

_REST_S = 10  # After a failure, so that not every request waits out the timeout.
_Answer = TypeVar("_Answer")

log = logging.getLogger(__name__)


class Roads:
    def __init__(self, osrm: Osrm | None) -> None:
        self._osrm = osrm
        self._fault: str | None = None
        self._retry_at_s = 0.0
        self.fallbacks = 0

    def ask(self, query: Callable[[Osrm | None], _Answer]) -> tuple[_Answer, TimesUsed]:
        """Run a query with the best `travel_times` to be had."""
        if not self._osrm:
            return query(None), {"travel_times": "model", "message": None}
        if time.monotonic() >= self._retry_at_s:
            try:
                answer = query(self._osrm)
            except OsrmError as error:
                if str(error) != self._fault:
                    log.warning("%s: using the model's own times", error)
                self._fault = str(error)
                if not isinstance(error, OffTheMapError):  # The next query's places may be on it.
                    self._retry_at_s = time.monotonic() + _REST_S
            else:
                if self._fault:
                    log.info("OSRM answers again")
                self._fault = None
                return answer, {"travel_times": "osrm", "message": None}
        self.fallbacks += 1
        message = f"{self._fault}: these are the model's own times"
        return query(None), {"travel_times": "model", "message": message}
