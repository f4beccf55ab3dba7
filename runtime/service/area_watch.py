"""Notices a feed that is not of the model's city, which would otherwise pass for an idle one."""

import logging
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

from ..engine.same_city import place_text
from ..predictor import Predictor, model_of

_RECENT_FIXES = 500
_LOG_EVERY_S = 600

log = logging.getLogger(__name__)


class AreaWatch:
    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor
        self._is_outside: deque[bool] = deque(maxlen=_RECENT_FIXES)
        self._looks_swapped, self._logged_at = False, 0.0
        self.outside_share = 0.0
        self.warning: str | None = None

    def see(self, fixes: Sequence[Mapping[str, Any]], received_at: float) -> None:
        spec = model_of(self._predictor).spec
        holds = spec.info.area.holds_one
        for fix in fixes[-_RECENT_FIXES:]:
            point = fix["longitude"], fix["latitude"]
            self._is_outside.append(is_outside := not holds(point))
            if is_outside:
                self._looks_swapped = holds(point[::-1])
        outside, seen = self._is_outside.count(True), len(self._is_outside)
        self.outside_share = outside / max(seen, 1)
        if self.outside_share <= 0.5:
            self.warning = None
            return
        cure = "latitude and longitude look swapped" if self._looks_swapped else "check --model"
        self.warning = (
            f"{outside} of the last {seen} fixes are outside the model's area, around "
            f"{place_text(spec.origin)}, so their cabs get no jobs: {cure}"
        )
        if received_at >= self._logged_at + _LOG_EVERY_S:
            self._logged_at = received_at
            log.warning(self.warning)
