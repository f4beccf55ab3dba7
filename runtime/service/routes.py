"""The routes under /v1. Each is a call of the library, between JSON and JSON.

Those that are not `async` run on worker threads, so that events go on arriving meanwhile.
"""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, fields
from typing import Annotated, Any, TypeVar

import numpy as np
from fastapi import APIRouter, HTTPException, Query, Request

from .. import Job, ModelError, Prediction, Step, Trip
from ..core import status
from ..core.clock import required_seconds
from ..core.ids import id_text
from ..dispatch.jobs import WAIT
from ..dispatch.planning import EMPTY_WEIGHT
from . import replies, requests
from .bodies import JsonRoute
from .replies import Json
from .requests import Unreadable
from .sidecar import Sidecar
from .traccar import TraccarRequest

_RANKED = ("taxi_id", "arrival_s", "arrival_low_s", "arrival_high_s", "busy")
_Answer = TypeVar("_Answer")

Now = Annotated[
    requests.Time | None,
    Query(description="Unix seconds, or ISO 8601 with an offset. The server's clock by default."),
]

router = APIRouter(prefix="/v1", route_class=JsonRoute)


@router.post("/events", response_model=replies.Receipt)
async def events(body: requests.EventsRequest, request: Request) -> Json:
    """Tell the fleet what has happened, in any order. Sending an event twice does no harm."""
    return Json(await _sidecar(request).intake.take(body["events"]))


@router.post("/traccar", response_model=replies.Receipt)
async def traccar(body: TraccarRequest, request: Request) -> Json:
    """Take one position as Traccar forwards it."""
    sidecar = _sidecar(request)
    return Json(await sidecar.intake.take([sidecar.traccar.event(body)]))


@router.post("/predict", response_model=replies.PredictReply)
def predict(body: requests.PredictRequest, request: Request) -> Json:
    """Answer trips that are given whole, in their order. The fleet plays no part."""
    trips: list[Any] = body["trips"]
    answers = _sidecar(request).predictor.predict_batch([Trip(**trip) for trip in _readable(trips)])
    return Json({"predictions": _in_order(trips, answers, _unreadable_trip)})


@router.get("/fleet", response_model=replies.FleetReply)
def fleet(request: Request, now: Now = None) -> Json:
    """Every cab, with a prediction for those on a trip."""
    now_s = _now_s(now)
    return Json({"now": now_s, "cabs": _sidecar(request).intake.fleet.cabs(now=now_s)})


@router.get("/cab", response_model=replies.CabReply, responses={404: {"model": replies.Problem}})
def cab(request: Request, taxi_id: str, now: Now = None) -> Json:
    """One cab, with its trace and the areas where its trip is likeliest to end."""
    sidecar, now_s, name = _sidecar(request), _now_s(now), id_text(taxi_id)
    cabs = sidecar.intake.fleet.cabs(now=now_s)
    if not (found := next((cab for cab in cabs if cab.taxi_id == name), None)):
        raise HTTPException(404, "the fleet has no such cab")
    trace, areas = [], []
    if trip := sidecar.intake.fleet.trip(name, now=now_s):
        trace = np.asarray(trip.points).tolist()
        with suppress(ModelError):
            likely = sidecar.predictor.forecast([trip], now=now_s).likely_areas()
            areas = [
                {key: values.item(0, place) for key, values in vars(likely).items()}
                for place in np.flatnonzero(likely.probability[0] > 0)
            ]
    return Json({"now": now_s, **asdict(found), "trace": trace, "likely_areas": areas})


@router.post("/rank", response_model=replies.RankReply)
def rank(body: requests.RankRequest, request: Request) -> Json:
    """Busy and idle cabs, by how soon they could be at a pickup."""
    sidecar, now_s = _sidecar(request), _now_s(body.get("now"))
    forecast = sidecar.intake.fleet.forecast(now=now_s)
    ranking, times_used = sidecar.roads.ask(
        lambda roads: forecast.rank(
            latitude=body["latitude"], longitude=body["longitude"], travel_times=roads
        )
    )
    columns = (getattr(ranking, key)[: body.get("limit")].tolist() for key in _RANKED)
    cabs = [  # Spelt out, since dict(zip(...)) for each row is slower.
        {
            "taxi_id": name,
            "arrival_s": s,
            "arrival_low_s": low,
            "arrival_high_s": high,
            "busy": busy,
        }
        for name, s, low, high, busy in zip(*columns, strict=True)
    ]
    return Json({"now": now_s, "cabs": cabs, **times_used})


@router.post("/assign", response_model=replies.AssignReply)
def assign(body: requests.AssignRequest, request: Request) -> Json:
    """Plan all waiting jobs. This changes no cab: post `unavailable` for each one that you send."""
    sidecar, now_s = _sidecar(request), _now_s(body.get("now"))
    given: list[Any] = body["jobs"]
    jobs = [Job(**job) for job in _readable(given)]
    weight = EMPTY_WEIGHT if (asked := body.get("empty_weight")) is None else asked
    forecast = sidecar.intake.fleet.forecast(now=now_s)
    planned, times_used = sidecar.roads.ask(
        lambda roads: forecast.assign(jobs, travel_times=roads, empty_weight=weight)
    )
    steps = _in_order(given, planned, _unreadable_job)
    sidecar.latest_plan = {"now": now_s, "jobs": list(map(_pickup, steps, given)), "steps": steps}
    return Json({"now": now_s, "steps": steps, **times_used})


@router.get("/plan", response_model=replies.PlanReply)
def plan(request: Request) -> Json:
    """The latest answer of `/v1/assign`, with its pickups."""
    return Json(_sidecar(request).latest_plan)


@router.get("/supply", response_model=replies.SupplyReply)
def supply(request: Request, within_s: float = 300, now: Now = None) -> Json:
    """In each zone of `--zones`, the cabs idle now and those expected to be free in `within_s`."""
    sidecar, now_s = _sidecar(request), _now_s(now)
    if not sidecar.zones:
        return Json({"now": now_s, "zones": []})
    found = sidecar.intake.fleet.forecast(now=now_s).supply(sidecar.zones, within_s=within_s)
    return Json({"now": now_s, "zones": [zone._asdict() for zone in found]})


@router.get("/zones", response_model=replies.ZonesReply)
def zones(request: Request) -> Json:
    """The outlines of the zones."""
    held = _sidecar(request).zones
    features = [
        {"type": "Feature", "properties": {"name": name}, "geometry": shape.__geo_interface__}
        for name, shape in (zip(held.names, held._shapes, strict=True) if held else ())
    ]
    return Json({"type": "FeatureCollection", "features": features})


@router.get("/stats", response_model=replies.StatsReply)
def stats(request: Request, now: Now = None) -> Json:
    """The fleet's counts, and how the predictions for trips that have ended really did."""
    sidecar, now_s = _sidecar(request), _now_s(now)
    return Json({"now": now_s, **asdict(sidecar.stats(now_s)), "model": sidecar.predictor.info})


def _sidecar(request: Request) -> Sidecar:
    sidecar: Sidecar = request.app.state.sidecar
    return sidecar


def _now_s(now: float | None) -> float:
    return time.time() if now is None else required_seconds(now)


def _readable(items: Sequence[Any]) -> list[Any]:
    return [item for item in items if not isinstance(item, Unreadable)]


def _in_order(
    items: Sequence[Any], answers: Iterable[_Answer], refuse: Callable[[Unreadable], _Answer]
) -> list[_Answer]:
    """The readable items' answers, with a refusal in the place of each of the others."""
    remaining = iter(answers)
    return [refuse(item) if isinstance(item, Unreadable) else next(remaining) for item in items]


def _blank(kind: Any, item: Unreadable, labels: Sequence[str], **known: str) -> Any:
    values = {field.name: None for field in fields(kind)}
    ids = {key: id_text(item.label(key)) for key in labels}
    return kind(**{**values, **ids, **known, "message": item.message})


def _unreadable_trip(item: Unreadable) -> Any:
    return _blank(Prediction, item, ("trip_id", "taxi_id"), status=status.MALFORMED)


def _unreadable_job(item: Unreadable) -> Any:
    return _blank(Step, item, ("job_id",), action=WAIT)


def _pickup(step: Step, job: Any) -> replies.PlannedJob:
    place = {} if isinstance(job, Unreadable) else job
    return {
        "job_id": step.job_id,
        "latitude": place.get("latitude"),
        "longitude": place.get("longitude"),
    }
