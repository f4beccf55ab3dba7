"""All that one running service holds."""

import logging
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from .. import Advice, FleetStats, Job, ModelError, Predictor
from ..dispatch.zones import Zones
from ..engine.same_city import check_successor
from ..predictor import model_of
from .archive import Archive
from .intake import Intake
from .replies import PlanReply, Warned
from .roads import Roads
from .shadow import Shadow
from .traccar import Traccar

log = logging.getLogger(__name__)


@dataclass
class Sidecar:
    model: Path
    predictor: Predictor
    intake: Intake
    zones: Zones | None
    stands: dict[str, tuple[float, float]] | None
    roads: Roads
    traccar: Traccar
    archive: Archive | None = None
    shadow: Shadow | None = None
    latest_plan: PlanReply = field(default_factory=lambda: PlanReply(now=None, jobs=[], steps=[]))
    latest_advice: list[Advice] = field(default_factory=list)  # Keeps the next steady.
    reload_failed: bool = False
    # Plans take turns on a thread of their own, and so hold up no other query.
    planner: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(1))

    @property
    def warning(self) -> Warned:
        """What every reply about the fleet must add."""
        texts = [self.intake.area_watch.warning, self.traccar.warning]
        if self.archive and self.archive.has_failed:
            texts.append("the archive cannot be written: finished trips wait in memory")
        text = "; ".join(filter(None, texts))
        return {"warning": text} if text else {}

    def stats(self, now_s: float) -> FleetStats:
        stats = self.intake.fleet.stats(now=now_s)
        return replace(stats, events_refused=stats.events_refused + self.intake.unreadable_events)

    def take_shadow(self, path: Path) -> None:
        """Only a model that could take over is worth comparing."""
        self._check(candidate := Predictor(path))
        if not (self.shadow and self.shadow.candidate.info.id == candidate.info.id):
            self.shadow = Shadow(path, candidate, self.intake.fleet)
            log.info("scoring the model %s in the shadow", candidate.info.id)

    def reload(self) -> None:
        """Switch to what the model's file holds now, unless that could not do the old one's job."""
        try:
            self._check(Predictor(self.model))
            self.predictor.reload(self.model)
        except Exception as error:  # This runs on a thread that nobody waits for.
            self.reload_failed = True
            log.error("keeping the model %s: %s", self.predictor.info.id, error)
        else:
            self.reload_failed = False
            log.info("now serving the model %s", self.predictor.info.id)
        if self.shadow:
            try:
                self.take_shadow(self.shadow.path)
            except Exception as error:
                self.reload_failed = True
                log.error("keeping the shadow %s: %s", self.shadow.candidate.info.id, error)

    def _check(self, candidate: Predictor) -> None:
        check_successor(model_of(self.predictor).spec, model_of(candidate).spec)
        if (fault := planning_fault(candidate)) and not planning_fault(self.predictor):
            raise ModelError(fault)
        if model_of(self.predictor).takes_destinations:
            model_of(candidate).require_destinations("taking over from this model")
        if self.latest_advice:
            candidate.forecast([]).advise(stands=self.stands)
        if self.zones:
            candidate.forecast([]).probability_in(self.zones)


def planning_fault(predictor: Predictor) -> str | None:
    """Why a model can give no plans, if it cannot. Some recipes give only a point."""
    longitude, latitude = middle = _middle(predictor)
    job = Job("trial", latitude=latitude, longitude=longitude)
    try:
        predictor.forecast([], idle={"trial": middle}).assign([job])
    except ModelError as error:
        return str(error)
    return None


def _middle(predictor: Predictor) -> tuple[float, float]:
    return model_of(predictor).spec.origin
