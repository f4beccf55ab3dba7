"""Print the reference vectors of a model: python -m reference.write_vectors MODEL.onnx"""

import json
import math
import sys
from datetime import datetime
from typing import Any

from runtime import Predictor, Trip
from runtime.core.geo import KM_PER_DEGREE
from runtime.core.predictions import NUMBER_FIELDS
from runtime.engine.loop import Batch
from runtime.engine.model import Model
from runtime.engine.spec import ELAPSED, IDS, INPUTS, WINDOW
from runtime.predictor import model_of

TOLERANCES = (
    dict.fromkeys(NUMBER_FIELDS, 0.5)
    | {"latitude": 1e-5, "longitude": 1e-5, "radius_m": 1.0, "as_of": 1e-3}
    | {WINDOW: 1e-4, ELAPSED: 1e-3, IDS: 0}
)


def instant(text: str) -> int:
    return int(datetime.fromisoformat(text).timestamp())


def raw_trips(model: Model) -> dict[str, dict[str, Any]]:
    start, (longitude, latitude) = instant("2014-08-14T17:57:17Z"), model.spec.origin
    known = {name: ids[0] for name, ids in model.spec.vocabularies.items()}

    def drive(fixes: int, **fields: Any) -> dict[str, Any]:
        curve = [(longitude + 0.0008 * i, latitude + 0.004 * math.sin(i / 6)) for i in range(fixes)]
        return {
            "points": [[round(x, 6), round(y, 6)] for x, y in curve],
            "start_time": start,
        } | fields

    def timed(*seconds: float) -> dict[str, Any]:
        return drive(len(seconds), times=[start + s for s in seconds], start_time=None)

    points, far = drive(9)["points"], [longitude, round(model.spec.info.area.north + 0.5, 6)]
    nearer = [longitude, round(latitude + 0.2, 6)]
    away_s = round((far[1] - latitude) * KM_PER_DEGREE / 120 * 3600)
    return {
        **{f"{count} fixes": drive(count, **known) for count in (1, 2, 4, 12, 45)},
        "no ids and no clock": drive(12, start_time=None),
        "unknown ids": drive(12, **dict.fromkeys(known, "never seen")),
        "ids spelled loosely": drive(
            12, **{k: f" {v.lower()}{'.0' * v.isdigit()}" for k, v in known.items()}
        ),
        "before the clocks go forward": drive(8, start_time=instant("2014-03-30T00:59:00Z")),
        "after the clocks go forward": drive(8, start_time=instant("2014-03-30T01:01:00Z")),
        "before the clocks go back": drive(8, start_time=instant("2014-10-26T00:30:00Z")),
        "after the clocks go back": drive(8, start_time=instant("2014-10-26T01:30:00Z")),
        "week 53": drive(8, start_time=instant("2016-01-01T12:00:00Z")),
        "one timed fix": timed(0),
        "a fix every 5 s": timed(*range(0, 200, 5)),
        "a fix every 60 s": timed(*range(0, 400, 60)),
        "irregular fixes": timed(0, 7.5, 31, 32, 80, 141, 150.25),
        "fixes out of order, and a repeated time": timed(45, 0, 15, 70, 15, 30),
        "a wild fix": drive(0, points=[*points[:4], [0, 0], *points[5:]]),
        "a wild last fix": drive(0, points=[*points, [0, 0]]),
        "a last fix that jumps": drive(0, points=[*points, far]),
        "a first fix that jumps": drive(0, points=[far, *points]),
        "a jump and back": drive(0, points=[*points[:-1], far, points[-1]]),
        "a jump that the next fix bears out": drive(0, points=[*points, nearer, nearer]),
        "a leap that the next fix repeats": drive(0, points=[*points, far, far]),
        "a leap and back": drive(0, points=[*points[:5], far, far, *points[7:]]),
        "two fixes, a jump apart": drive(0, points=[far, points[0]]),
        "leaving the area at 120 km/h": timed(0, 15, away_s) | {"points": [*points[:2], far]},
        "a fix dated 1970": timed(0, 15, -start, 45, 60),
        "a fix dated one GPS rollover ahead": timed(0, 15, 30, 45, 1024 * 7 * 86_400),
        "two clocks and a start time": timed(0, -86_400) | {"start_time": start},
        "two clocks and no start time": timed(0, -86_400),
        "empty": drive(0),
        "longitude and latitude swapped": drive(0, points=[point[::-1] for point in points]),
        "beyond the pole": drive(0, points=[*points, [longitude, 91]]),
        "milliseconds": drive(3, start_time=start * 1000),
        "a wild destination": drive(9, destination=[0, 0]),
        "a swapped destination": drive(9, destination=points[0][::-1]),
    } | {
        f"a known destination {name}": drive(9, destination=place, **known)
        for name, place in {"here": points[-1], "behind": points[0], "out of town": far}.items()
        if model.takes_destinations
    }


def case(predictor: Predictor, name: str, fields: dict[str, Any]) -> dict[str, Any]:
    trip, inputs = Trip(**fields), None
    if (answer := predictor.predict(trip)).ok:
        batch = Batch(model_of(predictor).spec, 1, {})
        batch.fill([trip], 0, 1)
        inputs = {key: [round(n, 6) for n in batch.tensors[key][0].tolist()] for key in INPUTS}
    numbers = {
        field: (value := getattr(answer, field)) and round(value, 7) for field in NUMBER_FIELDS
    }
    return {
        "name": name,
        "trip": fields,
        "inputs": inputs,
        "answer": {"status": answer.status, **numbers},
    }


if __name__ == "__main__":
    served = Predictor(sys.argv[1])
    cases = (json.dumps(case(served, *item)) for item in raw_trips(model_of(served)).items())
    print(f'{{"model_id": "{served.info.id}", "tolerances": {json.dumps(TOLERANCES)}, "cases": [')
    print(",\n".join(cases), "]}", sep="\n")
