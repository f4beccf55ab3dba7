"""Prometheus metrics. Every label comes from a fixed list, never from a request."""

import time
from collections.abc import Iterable, Iterator, Mapping
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..fleet.scores import MODEL_STATES
from .sidecar import Sidecar

_BUCKETS_S = (0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10)
# A field of FleetStats, then its metric's name and help.
_GAUGES = {
    "model_age_s": ("model_age_seconds", "Since the last trip that the model was trained on."),
    "trips_scored": ("trips_scored", "Recent trips behind the errors and coverages."),
    "mean_error_m": ("mean_error_meters", "From predicted to real destination."),
    "median_error_m": ("median_error_meters", "From predicted to real destination."),
    "last_position_error_m": ("last_position_error_meters", "The mean, with no model at all."),
    "radius_coverage": ("radius_coverage_ratio", "Trips that ended inside the radius: 0.8 is due."),
    "band_coverage": ("band_coverage_ratio", "Trips that ended inside the time band: 0.8 is due."),
    "arrival_error_s": ("arrival_error_seconds", "The median, from a send to its pickup."),
    "arrival_coverage": ("arrival_coverage_ratio", "Pickups inside their band: 0.8 is due."),
}


def registry_of(sidecar: Sidecar) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_SidecarCollector(sidecar))
    ProcessCollector(registry=registry)
    return registry


class _SidecarCollector(Collector):
    def __init__(self, sidecar: Sidecar) -> None:
        self._sidecar = sidecar

    def collect(self) -> Iterator[Metric]:
        sidecar, intake, archive = self._sidecar, self._sidecar.intake, self._sidecar.archive
        stats = sidecar.stats(time.time())
        yield _by("state", "cabs", "Cabs in each state.", stats.cabs)
        yield _by("trouble", "troubled_cabs", "Cabs with each trouble.", stats.troubles)
        yield _by("field", "unknown_id_ratio", "Ids new to the model.", stats.unknown_id_share)
        yield _by("id", "model_info", "The model that is serving.", {sidecar.predictor.info.id: 1})
        is_in = {state: state == stats.model_state for state in MODEL_STATES}
        yield _by("state", "model_state", "1 for the state that the model is in.", is_in)
        for key, (name, help_text) in _GAUGES.items():
            if (value := getattr(stats, key)) is not None:
                yield GaugeMetricFamily(f"dropoff_{name}", help_text, value)
        # Prometheus takes any fall in a counter for a new start from 0, so these do start there.
        for name, help_text, count in (
            ("events_taken", "Events that the fleet took.", intake.events_taken),
            ("events_refused", "Events that were refused one by one.", intake.events_refused),
            ("osrm_fallbacks", "Answers that did without OSRM.", sidecar.roads.fallbacks),
            ("trips_archived", "Written by --archive.", archive.trips_written if archive else 0),
        ):
            yield CounterMetricFamily(f"dropoff_{name}", help_text, count)
        for name, help_text, value in (
            ("reload_failed", "1 if the last SIGHUP kept the old model.", sidecar.reload_failed),
            ("state_failed", "1 if the state file cannot be written.", bool(intake.storage_fault)),
            ("archive_failed", "1 if it cannot be written.", bool(archive and archive.has_failed)),
            ("meter_missing", "1 if --traccar-meter never came.", bool(sidecar.traccar.warning)),
            ("outside_area_ratio", "Of recent fixes.", intake.area_watch.outside_share),
        ):
            yield GaugeMetricFamily(f"dropoff_{name}", help_text, float(value))


def _by(label: str, name: str, help_text: str, values: Mapping[str, float]) -> Metric:
    gauge = GaugeMetricFamily(f"dropoff_{name}", help_text, labels=[label])
    for key, value in values.items():
        gauge.add_metric([key], float(value))
    return gauge


class Measured:
    """Counts and times requests, those that the guard refuses included."""

    def __init__(self, app: ASGIApp, registry: CollectorRegistry, paths: Iterable[str]) -> None:
        self._app, self._paths = app, frozenset(paths)
        counts = Counter("dropoff_requests", "Requests.", ["route", "status"], registry=registry)
        times = Histogram(
            "dropoff_request_seconds",
            "From a request's headers to the end of its reply.",
            ["route"],
            registry=registry,
            buckets=_BUCKETS_S,
        )
        self._count, self._time = cache(counts.labels), cache(times.labels)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        route = scope["path"] if scope["path"] in self._paths else "other"
        began_s, status = time.perf_counter(), 500

        async def send_noted(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            return await self._app(scope, receive, send_noted)
        finally:
            self._count(route, status).inc()
            self._time(route).observe(time.perf_counter() - began_s)
