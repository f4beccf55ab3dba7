"""What the programs share. It never changes, so that neither do their inputs."""

import csv
import io
import json
import random
import runpy
import sys
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from unittest import mock

REFERENCE = Path(__file__).resolve().parents[3] / "reference"
MODEL, RUN = REFERENCE / "format-1" / "model.onnx", REFERENCE / "format-1"
STORED = REFERENCE / "release-0.1.0"
START = 1_408_039_037
PLACES = [(10.02, 50.01), (9.97, 49.98), (10.04, 49.97), (9.96, 50.03)]


def box(west, south, east, north):
    return [[west, south], [east, south], [east, north], [west, north], [west, south]]


def feature(kind, coordinates, **fields):
    return {"type": "Feature", "geometry": {"type": kind, "coordinates": coordinates}} | fields


ZONES = {
    "type": "FeatureCollection",
    "features": [
        feature("Polygon", [box(10, 49.9, 10.1, 50.1)], properties={"name": "east"}),
        feature("Polygon", [box(9.9, 49.9, 10.1, 50.1), box(10.012, 50, 10.05, 50.05)], id="ring"),
        feature("MultiPolygon", [[box(9.9, 49.9, 10, 50)], [box(10, 50, 10.1, 50.1)]]),
    ],
}


def drives(count, seed=0):
    """The fields of finished trips, in the city of the stored models."""
    draw = random.Random(seed).random
    for row in range(count):
        place, fixes = int(draw() * len(PLACES)), 12 + int(draw() * 12)
        start = 9.95 + draw() / 10, 49.97 + draw() / 16
        end = [degrees + draw() / 1000 for degrees in PLACES[place]]
        yield {
            "trip_id": f"t{row}",
            "taxi_id": 100 + row % 5,
            "call_type": "AB"[row % 2],
            "caller_id": None if row % 2 else 2000 + place,
            "stand_id": 1 + place if row % 2 else None,
            "day_type": "A",
            "start_time": START + seed * 10**6 + 600 * row,
            "points": [
                [round(a + (b - a) * step / fixes, 6) for a, b in zip(start, end, strict=True)]
                for step in range(fixes + 1)
            ],
        }


def under_way(count, seed=0):
    return [drive | {"points": drive["points"][:6]} for drive in drives(count, seed)]


def write_table(name, rows, **dialect):
    with open(name, "w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows(rows)
    return name


def write_trips(name, trips):
    """In the competition's columns."""
    header = "TRIP_ID TAXI_ID CALL_TYPE ORIGIN_CALL ORIGIN_STAND DAY_TYPE TIMESTAMP POLYLINE"
    rows = [[*trip.values(), False] for trip in trips]
    return write_table(name, [[*header.split(), "MISSING_DATA"], *rows])


def fixes(trips, finished=False):
    """Rows of trip id, taxi id, time, latitude, longitude and flag."""
    for trip in trips:
        for step, (longitude, latitude) in enumerate(
            trip["points"] + trip["points"][-1:] * finished
        ):
            time, hired = trip["start_time"] + 15 * step, int(step < len(trip["points"]))
            yield [trip["trip_id"], trip["taxi_id"], time, latitude, longitude, hired]


def python_m(module, *arguments, stdin=""):
    """Run a command in this process, which spares its imports. Gives its code and its output."""
    out, err, given = (
        io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8") for text in ("", "", stdin)
    )
    code, argv = 0, [module, *map(str, arguments)]
    with (
        mock.patch.multiple(sys, argv=argv, stdin=given),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            runpy.run_module(module, run_name="__main__")
        except SystemExit as stop:
            code = stop.code or 0
    out.seek(0)
    err.seek(0)
    return code, out.read(), err.read()


def output(module, *arguments, **options):
    code, out, err = python_m(module, *arguments, **options)
    assert code == 0, f"{module} {arguments}: {err}"
    return out


def refusal(module, *arguments):
    code, out, err = python_m(module, *arguments)
    return {"fails": code != 0, "stdout": out, "stderr ends": err.splitlines()[-1][:6]}


def table(text):
    """CSV, with the header as it is. Messages are for people, so their words are no promise."""
    header, *rows = csv.reader(io.StringIO(text))

    def cell(name, value):
        with suppress(ValueError):
            return value if name.lower().endswith("_id") else float(value)
        return value

    named = (zip(header, row, strict=True) for row in rows)
    return [header, *({k: cell(k, v) for k, v in row if k != "message"} for row in named)]


def save(observations):
    """To the file that the program's one argument names, an observation on each line."""
    lines = (
        f"{json.dumps(name)}: {json.dumps(value, default=lambda array: array.tolist())}"
        for name, value in observations
    )
    Path(sys.argv[1]).write_text("{\n" + ",\n".join(lines) + "\n}\n")
