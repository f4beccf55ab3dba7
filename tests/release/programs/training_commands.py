"""Every flag and JSON key of training, export and evaluation, and the runs that a user stored."""

import json
import shutil
from datetime import UTC, datetime
from pathlib import Path

from kit import (
    MODEL,
    RUN,
    STORED,
    drives,
    fixes,
    output,
    refusal,
    save,
    table,
    under_way,
    write_table,
    write_trips,
)

from runtime import Predictor, Trip

RECIPES = (
    "default small distilled paper paper-adamw logistic direct classifier classifier-mean "
    "paper-no-embeddings paper-k1 paper-k10 paper-haversine learnt-centres sampled-path recurrent"
)
TRAIN, LATER = write_trips("train.csv", drives(200)), write_trips("later.csv", drives(30, 1))
ASKED = write_trips("asked.csv", under_way(3, 1))


def odd_log():
    """A log that needs each of the readers' options, and those options."""
    rows = [
        [cab, f"{datetime.fromtimestamp(time, UTC):%d/%m/%Y %H:%M:%S}", *position, 1 + hired]
        for _, cab, time, *position, hired in fixes(drives(200), finished=True)
    ]
    return [
        write_table("log.csv", [["unit", "time", "lat", "lon", "occupied"], *rows]),
        *("--column", "taxi_id=unit", "--hired", "2,3", "--vacant", "0,1", "--max-gap-s", 300),
        *("--input-timezone", "UTC", "--time-format", "%d/%m/%Y %H:%M:%S"),
    ]


def exported(run, flag="-o"):
    output("export", run, flag, model := f"{Path(run).name}.onnx")
    return model


def described(model):
    info = (predictor := Predictor(model)).info
    names = ("recipe", "timezone", "first_date", "last_date", "interval_s", "credit")
    return {name: getattr(info, name) for name in names} | {
        "knows": {name: name in info.inputs for name in ("taxi_id", "caller_id", "stand_id")},
        "validation": dict.fromkeys(info.validation),
        "answers": predictor.predict(Trip([(10, 50)])).ok,
    }


def stored_runs():
    for run in (RUN, STORED / "map-squares", STORED / "paper"):
        answers = output("runtime.predict", ASKED, "--model", exported(run, "--output"))
        yield f"exported: {run.name}", table(answers)
    shutil.copytree(STORED / "unfinished", "resumed")
    yield "exported too soon", refusal("export", "resumed", "-o", "early.onnx")
    output("training.train", TRAIN, "--out", "resumed", "--resume", "--device", "cpu")
    yield "--resume", described(exported("resumed"))
    refresh = ("--init", STORED / "map-squares", "--prefixes", 2000, "--device", "cpu")
    output("training.train", TRAIN, "--out", "refreshed", *refresh)
    yield "--init", described(exported("refreshed"))


def training():
    settings = (
        "--recipe small --timezone Europe/Berlin --device auto --interval-s 15 --without-callers "
        "--credit simulated --seed 3 --prefixes 2000 --batch-size 100 --rate 0.01 "
        "--optimiser adagrad --schedule exponential --resume"
    )
    output("training.train", TRAIN, "--out", "fresh", *settings.split())
    yield "every setting", described(exported("fresh"))
    yield "a folder in use", refusal("training.train", TRAIN, "--out", "fresh")
    choices = [("--recipe", name) for name in RECIPES.split()] + [("--compile",)]
    choices += [("--optimiser", name) for name in ("sgd", "adagrad", "adamw")]
    choices += [("--schedule", name) for name in ("constant", "exponential", "one-cycle")]
    dry = {
        " ".join(flags): output("training.train", TRAIN, "--dry-run", *flags) for flags in choices
    }
    yield "accepted", {flags: "POLYLINE" in account for flags, account in dry.items()}
    yield "--dry-run of a log", "unit" in output("training.train", *odd_log(), "--dry-run")
    sweep = (
        "--recipe paper --optimiser adamw --schedule constant --prefixes 400 --seed 1 "
        "--timezone Europe/Berlin --device cpu --plot rates.png"
    )
    said = output("training.sweep", *odd_log(), *sweep.split())
    yield "sweep", ["--rate 0." in said, Path("rates.png").read_bytes()[1:4].decode()]


def evaluation():
    def figures(*arguments):
        return json.loads(output("training.evaluate", MODEL, *arguments, "--json"))

    yield "finished trips", figures(LATER, "--against", STORED / "paper.onnx", "--report", "page")
    yield "--report", Path("page/index.html").read_text("utf-8").lower().startswith("<!doctype")
    yield "a log", {key: figures(*odd_log())[key] for key in ("trips", "mean_km")}
    endings = [
        [trip["trip_id"], *trip["points"][-1], 15 * len(trip["points"][6:]), trip["taxi_id"]]
        for trip in drives(3, 1)
    ]
    header = ["TRIP_ID", "LONGITUDE", "LATITUDE", "REMAINING_S", "SOURCE_TRIP"]
    yield "--answers", figures(ASKED, "--answers", write_table("ends.csv", [header, *endings]))
    yield "as text", "last position" in output("training.evaluate", MODEL, LATER)


save(seen for part in (stored_runs, training, evaluation) for seen in part())
