"""Every flag, input column and output column of `python -m runtime.predict`."""

import gzip
import json
import subprocess
import sys
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import duckdb
from kit import MODEL, START, ZONES, fixes, output, refusal, save, table, under_way, write_table
from kit import write_trips as write

TRIPS = under_way(2)
LOG = list(fixes(TRIPS))
LOG_HEADER = ["trip_id", "taxi_id", "time", "latitude", "longitude", "occupied"]
LOG_ALIASES = {
    "trip_id": "trip, ride id, journey id",
    "taxi_id": "taxi, vehicle, vehicle id, cab, cab id, car id",
    "time": "timestamp, datetime, ts, epoch, unix time, gps time, fix time, Recorded-At (s)",
    "latitude": "lat, gps lat, gps latitude",
    "longitude": "lon, lng, long, gps lon, gps lng, gps longitude",
    "occupied": "occupancy, hired, is occupied, is hired",
}
TRIP_ALIASES = {
    "trip_id": "id",
    "caller_id": "caller, origin call",
    "stand_id": "stand, origin stand",
    "start_time": "start, start timestamp, started at, pickup time, pickup datetime, time, ts",
    "points": "polyline, trace, trajectory, coordinates",
    "times": "timestamps",
}


def predict(*arguments, **options):
    return output("runtime.predict", "--model", MODEL, *arguments, **options)


def from_json(text):
    return json.loads(text, object_hook=lambda of: {k: v for k, v in of.items() if k != "message"})


def formats():
    trips = write("trips.csv", [*TRIPS, TRIPS[0] | {"trip_id": "=1+1", "points": []}])
    Path("zones.json").write_text(json.dumps(ZONES))
    yield "csv", table(predict(trips))
    yield "kaggle", table(predict(trips, "--format", "kaggle", "--device", "cpu"))
    yield "csv: zones", table(predict(trips, "--format", "csv", "--zones", "zones.json"))
    lines = predict(trips, "--format", "jsonl", "--zones", "zones.json").splitlines()
    yield "jsonl: zones", [*map(from_json, lines), "message" in json.loads(lines[0])]
    yield "geojson", from_json(predict(trips, "--format", "geojson", "--device", "auto"))
    for flag in ("-o", "--output"):
        yield flag, [predict(trips, flag, "out.csv"), table(Path("out.csv").read_text())]
    for kind in ("png", "svg", "pdf", "jpg"):
        predict(trips, "--plot", picture := Path(f"picture.{kind}"))
        yield f"--plot {kind}", picture.read_bytes()[:3].hex()
    porto = write("porto.csv", [TRIPS[0] | {"points": [[-8.61, 41.14]]}])
    yield "the bundled model", table(output("runtime.predict", porto))[1]["status"]
    yield "no such file", refusal("runtime.predict", "absent.csv")
    yield "no such model", refusal("runtime.predict", trips, "--model", trips)
    yield "no such option", refusal("runtime.predict", trips, "--format", "morse")


def containers():
    text = Path(write("trips.csv", TRIPS)).read_text()
    Path("trips.csv.gz").write_bytes(gzip.compress(text.encode()))
    with zipfile.ZipFile("trips.zip", "w") as archive:
        archive.write("trips.csv")
    Path("trips.jsonl").write_text("\n".join(map(json.dumps, TRIPS)))
    duckdb.sql("copy (from 'trips.jsonl') to 'trips.parquet'")
    Path("saved.csv").write_text(f"\ufeffTrips of the day\n\n{text}\n", "utf-8", newline="\r\n")
    for name in ("trips.csv.gz", "trips.zip", "trips.jsonl", "trips.parquet", "saved.csv"):
        yield name, table(predict(name))
    yield "standard input", table(predict("-", stdin=text))
    yield "no file named", table(predict(stdin=text))
    yield "--column FIELD=", table(predict("trips.csv", "--column", "taxi_id="))
    yield "two files", table(predict("trips.csv", "trips.jsonl"))


def logs():
    def log(*flags, header=LOG_HEADER, rows=LOG, first=0, **dialect):
        write_table("log.csv", [row[first:] for row in (header, *rows)], **dialect)
        return table(predict("log.csv", *flags))

    def timed(spell):
        return [[*row[:2], spell(row[2]), *row[3:]] for row in LOG]

    def iso(seconds):
        return datetime.fromtimestamp(seconds, UTC).isoformat()

    yield "log: trip ids", (plain := log())
    yield "log: flags", (flagged := log(first=1))
    yield "--at", log("--at", iso(START + 40), first=1)
    yield "--stale-after-s", log("--stale-after-s", 60, first=1)
    late = timed(lambda time: time + 100 * (time > START + 40))
    yield "--max-gap-s", log("--max-gap-s", 60, rows=late, first=1)

    commas = [[str(cell).replace(".", ",") for cell in row] for row in LOG]
    dates = timed(lambda time: f"{datetime.fromtimestamp(time, UTC):%d/%m/%Y %H:%M:%S}")
    alike = {
        "newest first": log(rows=LOG[::-1]),
        "decimal commas": log(rows=commas, delimiter=";"),
        "tabs": log(delimiter="\t"),
        "pipes": log(delimiter="|"),
        "ISO 8601": log(rows=timed(iso)),
        "local time": log(rows=timed(lambda time: iso(time + 7200)[:19])),
        "--time-format": log(
            "--time-format", "%d/%m/%Y %H:%M:%S", "--input-timezone", "UTC", rows=dates
        ),
        "--column": log("--column", "trip_id=fare", header=["fare", *LOG_HEADER[1:]]),
    }
    for power in (3, 6, 9):
        alike[f"1e-{power} s"] = log(rows=timed((10**power).__mul__))
    yield "logs that read alike", {name: read == plain for name, read in alike.items()}

    found = {}
    for field, aliases in LOG_ALIASES.items():
        for alias in aliases.split(", "):
            header = [alias if name == field else name for name in LOG_HEADER]
            by_flag = field == "occupied"
            found[alias] = log(header=header, first=by_flag) == (flagged if by_flag else plain)
    yield "a log's column names", found

    def flagged_by(hired, vacant, *flags):
        before = ["", TRIPS[0]["taxi_id"], START - 15, 50, 10, vacant]
        return log(*flags, rows=[before, *([*row[:5], hired] for row in LOG)], first=1) == flagged

    words = "true/false t/f yes/no y/n hired/vacant occupied/free busy/empty 1/idle 1/available"
    yield "flags", {pair: flagged_by(*pair.split("/")) for pair in words.split()}
    yield "--hired and --vacant", flagged_by(3, 1, "--hired", "2,3", "--vacant", "0,1")


def trip_columns():
    times = [0, 10, 30, 35, 60, 75]
    trips = [trip | {"times": [trip["start_time"] + 5000 + t for t in times]} for trip in TRIPS]

    def read(field=None, alias=None):
        header = [alias if name == field else name for name in trips[0]]
        return table(predict(write_table("rows.csv", [header, *(t.values() for t in trips)])))

    yield "a row for each trip", (plain := read())
    pairs = [(field, name) for field, names in TRIP_ALIASES.items() for name in names.split(", ")]
    yield "a trip's column names", {alias: read(field, alias) == plain for field, alias in pairs}


def co_process():
    pickup = {"latitude": 50.0075, "longitude": 10.012}
    lines = {
        "every field": json.dumps(TRIPS[0]),
        "ISO times": json.dumps({"points": [[10, 50]], "times": ["2014-08-14T18:00:00Z"]}),
        "a bad line": "{",
        "a pickup": "\n" + json.dumps(TRIPS[1] | {"pickup": pickup}),
        "within_m": json.dumps(TRIPS[1] | {"pickup": pickup | {"within_m": 4000}}),
    }
    command = [sys.executable, "-m", "runtime.predict", "-", "--format", "jsonl", "--model", MODEL]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as pipe:
        for name, line in lines.items():
            print(line, file=pipe.stdin, flush=True)
            yield f"co-process: {name}", from_json(pipe.stdout.readline())
    yield "co-process: exit", pipe.returncode


save(seen for part in (formats, containers, logs, trip_columns, co_process) for seen in part())
