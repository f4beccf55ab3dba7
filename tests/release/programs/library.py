"""Every name, argument and field of the library."""

import dataclasses
import json
import math
import pickle
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from kit import MODEL, START, STORED, ZONES, save, under_way

from runtime import (
    DeviceError,
    DropoffError,
    Fleet,
    Forecast,
    InputError,
    ModelError,
    Prediction,
    Predictions,
    Predictor,
    Trip,
    Trips,
)
from runtime.zones import Zones

ANSWER = (
    "ok trip_id taxi_id latitude longitude radius_m remaining_s remaining_low_s remaining_high_s "
    "as_of status"
)
INFO = "id recipe timezone first_date last_date interval_s inputs validation credit"
RANKING = "taxi_id arrival_s busy row"
PICKUP = {"latitude": 50.0075, "longitude": 10.012}
FIELDS = under_way(3)
TRIPS = [Trip(**fields) for fields in FIELDS]
TRACE = FIELDS[0]["points"]


def read(thing, names=ANSWER):
    return {name: getattr(thing, name) for name in names.split()}


def raised(call):
    kinds = (DropoffError, InputError, ModelError, DeviceError, ValueError)
    try:
        call()
    except Exception as error:
        return [kind.__name__ for kind in kinds if isinstance(error, kind)]
    return "nothing"


def one_trip(predictor):
    uneven = [START + seconds for seconds in (0, 9, 41, 30, 62, 80.5)]
    trips = {
        "every field": TRIPS[0],
        "points alone": Trip(points=TRACE),
        "an array of points": Trip(np.array(TRACE)),
        "uneven times": Trip(TRACE, times=uneven),
        "datetimes": Trip(TRACE, times=[datetime.fromtimestamp(time, UTC) for time in uneven]),
        "loose ids": Trip(TRACE, taxi_id=100.0, call_type="a", caller_id=" 2003", stand_id="new"),
        "a wild fix": Trip([*TRACE[:3], (0, 0), *TRACE[4:]]),
        "no fixes": Trip([]),
        "not pairs": Trip([(10, 50, 0)]),
        "not finite": Trip([(10, math.nan)]),
        "off the globe": Trip([(10, 91)]),
        "swapped": Trip([(50, 10)]),
        "a naive time": Trip(TRACE, start_time=datetime(2014, 1, 1)),
        "too long": Trip([(10, 50)] * 100_001),
    }
    for name, trip in trips.items():
        yield f"predict: {name}", read(predictor.predict(trip=trip))
    answer = predictor.predict(TRIPS[0])
    yield "a Prediction", [isinstance(answer, Prediction), dataclasses.asdict(answer)]
    yield "a message", isinstance(predictor.predict(Trip([])).message, str)


def batches(predictor):
    answers = predictor.predict_batch(trips=[*TRIPS, Trip([])])
    yield "batch: columns", read(answers)
    yield "batch: rows", [read(answer) for answer in answers]
    yield "batch: indexed", [len(answers), read(answers[-1]), list(map(read, answers[1:2]))]
    yield "batch: kinds", [isinstance(answers, Predictions), answers.message[0]]
    yield "batch: a generator", read(predictor.predict_batch(trip for trip in TRIPS))
    columns = {name: [fields[name] for fields in FIELDS] for name in FIELDS[0]}
    points = np.concatenate(columns.pop("points"))
    yield "arrays", read(predictor.predict_batch(Trips(points, [6, 6, 6], **columns)))
    times = np.datetime64("2014-08-14T18:00") + np.arange(18) * np.timedelta64(20, "s")
    timed = Trips(points=points, lengths=np.array([6, 6, 6]), times=times)
    yield "arrays: times", read(predictor.predict_batch(timed))


def models(predictor):
    yield "info", read(predictor.info, INFO)
    yield "area", read(predictor.info.area, "west south east north")
    yield "device", [predictor.device, Predictor(MODEL, device="auto").device in ("cpu", "cuda")]
    yield "pickled", read(pickle.loads(pickle.dumps(predictor)).predict(TRIPS[0]))
    swapped = Predictor()
    porto = Trip([(-8.611794, 41.140557), (-8.612001, 41.140566)], start_time=START)
    yield "bundled", [swapped.predict(porto).status, swapped.info.timezone]
    for name in ("map-squares", "paper"):
        swapped.reload(model=STORED / f"{name}.onnx")
        yield f"reloaded: {name}", read(swapped.predict_batch(TRIPS))
    yield "no probabilities", raised(lambda: swapped.forecast(TRIPS).likely_areas())
    yield "no model", raised(lambda: Predictor(None))
    yield "a foreign file", raised(lambda: swapped.reload(__file__))
    yield "no such device", raised(lambda: Predictor(str(MODEL), device="abacus"))


def queries(predictor):
    trips = [Trip(**fields | {"start_time": START}) for fields in FIELDS] + [Trip([])]
    forecast = predictor.forecast(trips=trips, now=START + 90, idle={"idle": (10.03, 50.0)})
    yield "forecast", [isinstance(forecast, Forecast), read(forecast.predictions)]
    areas = "latitude longitude probability"
    yield "areas", read(predictor.forecast(TRIPS[:1]).likely_areas(), areas)
    yield "areas: wide", read(forecast.likely_areas(count=1, within_m=2000), areas)
    yield "near", forecast.probability_near(**PICKUP)
    each = {name: np.full(4, degrees) for name, degrees in PICKUP.items()}
    yield "near: each", forecast.probability_near(**each, within_m=3000)
    Path("zones.json").write_text(json.dumps(ZONES))
    for kind, zones in {"object": Zones(geojson=ZONES), "path": Zones("zones.json")}.items():
        yield f"zones: {kind}", [list(zones.names), forecast.probability_in(zones=zones)]
    yield "free", [forecast.probability_free(within_s=seconds) for seconds in (60, 150)]
    yield "rank", read(forecast.rank(**PICKUP), RANKING)
    calls = []

    def by_blocks(origins, pickup):
        calls.append([origins.shape, origins[-1], list(pickup)])
        return np.abs(origins - pickup).sum(axis=1) * 9000

    yield "rank: roads", [read(forecast.rank(**PICKUP, travel_time=by_blocks), RANKING), calls]
    yield "a bad pickup", raised(lambda: forecast.rank(latitude=91, longitude=0))
    yield "bad zones", raised(lambda: Zones({"type": "Point", "coordinates": [10, 50]}))


def live(predictor):
    fleet = Fleet(predictor=predictor, stale_after_s=100, expire_after_s=1000)
    ids = {"trip_id": "t", "call_type": "A", "caller_id": 2001, "stand_id": 3, "day_type": "A"}
    fleet.trip_started(taxi_id=100, time=START, **ids)
    fleet.trip_started("silent", time=datetime.fromtimestamp(START - 60, UTC))
    fleet.fix("silent", time=START - 50, latitude=50.01, longitude=10.0)
    fleet.trip_ended(taxi_id="idle", time=START)
    for step in (1, 0, 2, 2, 4, 3, 5):
        longitude, latitude = TRACE[step]
        for cab in (100, "idle", "unannounced"):
            fleet.fix(taxi_id=cab, time=START + 14 * step, latitude=latitude, longitude=longitude)
    yield "fleet: fixes wait for their time", read(fleet.predict(now=START + 45))
    yield "fleet: states", [len(fleet), dict(fleet.states(now=START + 75))]
    yield "fleet: predict", read(fleet.predict(now=START + 75))
    yield "fleet: rank", read(fleet.forecast(now=START + 75).rank(**PICKUP), RANKING)
    fleet.trip_ended(100, time=START + 80)
    fleet.trip_started("unannounced", time=START)
    yield "fleet: later", read(fleet.predict(now=START + 85))
    yield "fleet: a bad event", raised(lambda: fleet.fix(1, time=START, latitude=91, longitude=0))
    yield "fleet: expired", [len(fleet.states(now=START + 2000)), len(fleet), len(Fleet(predictor))]


stored = Predictor(model=MODEL, device="cpu")
save(seen for part in (one_trip, batches, models, queries, live) for seen in part(stored))
