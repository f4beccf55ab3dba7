"""The routes under /v1. Each is a call of the library, between JSON and JSON.

Those that are not `async` run on worker threads, so that events go on arriving meanwhile.
"""

import asyncio
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, fields, replace
from typing import Annotated, Any, TypeVar

import numpy as np
from fastapi import APIRouter, Depends, HTTPException, Query, Request
from starlette.requests import ClientDisconnect

from .. import Job, ModelError, Prediction, Step, Trip
from ..core import status
from ..core.clock import required_seconds
from ..core.ids import id_text
from ..dispatch.steps import waiting
from . import replies, requests
from .replies import Json
from .requests import Narrow, Unreadable
from .sidecar import Sidecar
from .traccar import TraccarRequest

_RANKED = ("taxi_id", "arrival_s", "arrival_low_s", "arrival_high_s", "busy")
_FEW_EVENTS = 1000  # Up to here, a batch is read too soon to hold up other requests.
_Answer = TypeVar("_Answer")

Now = Annotated[
    requests.Time | None,
    Query(description="Unix seconds, or ISO 8601 with an offset. The server's clock by default."),
]


async def _no_stray_key(request: Request) -> None:
    """FastAPI would ignore it, and a lost `now` gives a wrong answer."""
    known = {field.alias for field in request.scope["route"].dependant.query_params}
    if stray := request.query_params.keys() - known:
        raise HTTPException(422, f"{min(stray):.40}: there is no such key in this query")


router = APIRouter(prefix="/v1", dependencies=[Depends(_no_stray_key)])


@router.post("/events", response_model=replies.Receipt)
async def events(body: Narrow[requests.EventsRequest], request: Request) -> Json:
    """Tell the fleet what has happened, in any order. Sending an event twice does no harm."""
    sidecar, given, read = _sidecar(request), body["events"], requests.EVENTS.read
    events = read(given) if len(given) <= _FEW_EVENTS else await asyncio.to_thread(read, given)
    return _reply(sidecar, **await sidecar.intake.take(events))


@router.post("/traccar", response_model=replies.Receipt)
async def traccar(body: TraccarRequest, request: Request) -> Json:
    """Take one position as Traccar forwards it."""
    sidecar = _sidecar(request)
    receipt = await sidecar.intake.take(sidecar.traccar.events(body))
    refused = [{**refusal, "index": 0} for refusal in receipt["refused"][:1]]  # It is one message.
    return _reply(sidecar, accepted=int(receipt["accepted"] > 0 and not refused), refused=refused)


@router.post("/predict", response_model=replies.PredictReply)
def predict(body: Narrow[requests.PredictRequest], request: Request) -> Json:
    """Answer trips that are given whole, in their order. The fleet plays no part."""
    trips = requests.TRIPS.read(body["trips"])
    answers = _sidecar(request).predictor.predict_batch([Trip(**trip) for trip in _readable(trips)])
    return Json({"predictions": _in_order(trips, answers, _unreadable_trip)})


@router.get("/fleet", response_model=replies.FleetReply)
def fleet(request: Request, now: Now = None) -> Json:
    """Every cab, with a prediction for those on a trip."""
    sidecar, now_s = _sidecar(request), _now_s(now)
    return _reply(sidecar, now=now_s, cabs=sidecar.intake.fleet.cabs(now=now_s))


@router.get("/cab", response_model=replies.CabReply, responses={404: {"model": replies.Problem}})
def cab(request: Request, taxi_id: str, now: Now = None) -> Json:
    """One cab, with its trace and the areas where its trip is likeliest to end."""
    sidecar, now_s, name = _sidecar(request), _now_s(now), id_text(taxi_id)
    if not (found := sidecar.intake.fleet.cab(name, now=now_s)):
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
    return _reply(sidecar, now=now_s, **asdict(found), trace=trace, likely_areas=areas)


@router.post("/rank", response_model=replies.RankReply)
def rank(body: Narrow[requests.RankRequest], request: Request) -> Json:
    """Busy and idle cabs, by how soon they could be at a pickup."""
    sidecar, now_s = _sidecar(request), _now_s(body.get("now"))
    forecast = sidecar.intake.fleet.forecast(now=now_s)
    asked = _given(body, "latitude", "longitude", "allowed", "excluded")
    ranking, times_used = sidecar.roads.ask(
        lambda roads: forecast.rank(**asked, travel_times=roads)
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
    return _reply(sidecar, now=now_s, cabs=cabs, **times_used)


@router.post("/assign", response_model=replies.AssignReply)
async def assign(body: Narrow[requests.AssignRequest], request: Request) -> Json:
    """Plan all waiting jobs. This changes no cab: post `sent` for each one that you send."""
    sidecar = _sidecar(request)
    planning = asyncio.wrap_future(sidecar.planner.submit(_plan, sidecar, body))
    plan, times_used = await _unless_abandoned(planning, request)
    sidecar.latest_plan = plan
    return _reply(sidecar, now=plan["now"], steps=plan["steps"], **times_used)


def _plan(
    sidecar: Sidecar, body: requests.AssignRequest
) -> tuple[replies.PlanReply, replies.TimesUsed]:
    given, now_s = requests.JOBS.read(body["jobs"]), _now_s(body.get("now"))
    jobs = [Job(**_given(job, *job)) for job in _readable(given)]
    settings = _given(body, "empty_weight")
    if "max_drive_s" in body:
        settings["max_drive_s"] = body["max_drive_s"]
    forecast = sidecar.intake.fleet.forecast(now=now_s)
    planned, times_used = sidecar.roads.ask(
        lambda roads: forecast.assign(jobs, travel_times=roads, **settings)
    )
    steps = _in_order(given, planned, _unreadable_job)
    return {"now": now_s, "jobs": list(map(_pickup, steps, given)), "steps": steps}, times_used


async def _unless_abandoned(work: asyncio.Future[_Answer], request: Request) -> _Answer:
    """If the client hangs up, work that has not begun never does."""
    hang_up = asyncio.ensure_future(request.receive())  # Nothing else can follow the body.
    try:
        either: list[asyncio.Future[Any]] = [work, hang_up]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not work.done():
            raise ClientDisconnect
        return work.result()
    finally:
        work.cancel()
        hang_up.cancel()


@router.post("/advise", response_model=replies.AdviseReply)
def advise(body: Narrow[requests.AdviseRequest], request: Request) -> Json:
    """Where each idle cab should wait: with `--stands`, only at one of those."""
    sidecar, now_s = _sidecar(request), _now_s(body.get("now"))
    forecast, settings = sidecar.intake.fleet.forecast(now=now_s), _given(body, "empty_weight")
    advice, times_used = sidecar.roads.ask(
        lambda roads: forecast.advise(
            stands=sidecar.stands, previous=sidecar.latest_advice, travel_times=roads, **settings
        )
    )
    sidecar.latest_advice = advice
    return _reply(sidecar, now=now_s, advice=advice, **times_used)


@router.get("/plan", response_model=replies.PlanReply)
def plan(request: Request) -> Json:
    """The latest answer of `/v1/assign`, with its pickups."""
    return Json(_sidecar(request).latest_plan)


@router.get("/supply", response_model=replies.SupplyReply)
def supply(request: Request, within_s: float = 300, now: Now = None) -> Json:
    """In each zone of `--zones`, the cabs idle now, and the cabs and pickups due in `within_s`."""
    sidecar, now_s = _sidecar(request), _now_s(now)
    if not sidecar.zones:
        return _reply(sidecar, now=now_s, zones=[])
    found = sidecar.intake.fleet.forecast(now=now_s).supply(sidecar.zones, within_s=within_s)
    rows = zip(found, found.pickups.tolist(), strict=True)
    return _reply(sidecar, now=now_s, zones=[z._asdict() | {"pickups": due} for z, due in rows])


@router.get("/zones", response_model=replies.ZonesReply)
def zones(request: Request) -> Json:
    """The outlines of the zones."""
    held = _sidecar(request).zones
    features = [
        {"type": "Feature", "properties": {"name": name}, "geometry": shape.__geo_interface__}
        for name, shape in (zip(held.names, held.shapes, strict=True) if held else ())
    ]
    return Json({"type": "FeatureCollection", "features": features})


@router.get("/stats", response_model=replies.StatsReply)
def stats(request: Request, now: Now = None) -> Json:
    """The fleet's counts, and how the predictions for trips that have ended really did."""
    sidecar, now_s = _sidecar(request), _now_s(now)
    models: dict[str, Any] = {"model": sidecar.predictor.info}
    if shadow := sidecar.shadow:
        models["shadow"] = shadow.against(sidecar.predictor, now_s)
    return _reply(sidecar, now=now_s, **asdict(sidecar.stats(now_s)), **models)


def _sidecar(request: Request) -> Sidecar:
    sidecar: Sidecar = request.app.state.sidecar
    return sidecar


def _reply(sidecar: Sidecar, **content: Any) -> Json:
    return Json({**content, **sidecar.warning})


def _now_s(now: float | None) -> float:
    return time.time() if now is None else required_seconds(now)


def _given(body: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    """Those that are neither left out nor null, so that the library's defaults hold."""
    return {key: body[key] for key in keys if body.get(key) is not None}


def _readable(items: Sequence[Any]) -> list[Any]:
    return [item for item in items if not isinstance(item, Unreadable)]


def _in_order(
    items: Sequence[Any], answers: Iterable[_Answer], refuse: Callable[[Unreadable], _Answer]
) -> list[_Answer]:
    """The readable items' answers, with a refusal in the place of each of the others."""
    remaining = iter(answers)
    return [refuse(item) if isinstance(item, Unreadable) else next(remaining) for item in items]


def _unreadable_trip(item: Unreadable) -> Prediction:
    values: dict[str, Any] = {field.name: None for field in fields(Prediction)}
    values |= {key: id_text(item.label(key)) for key in ("trip_id", "taxi_id")}
    return replace(Prediction(**values), status=status.MALFORMED, message=item.message)


def _unreadable_job(item: Unreadable) -> Step:
    return waiting(id_text(item.label("job_id")), item.message)


def _pickup(step: Step, job: Any) -> replies.PlannedJob:
    place = {} if isinstance(job, Unreadable) else job
    return {
        "job_id": step.job_id,
        "latitude": place.get("latitude"),
        "longitude": place.get("longitude"),
        "requested_at": place.get("requested_at"),
        "pickup_at": place.get("pickup_at"),
    }
