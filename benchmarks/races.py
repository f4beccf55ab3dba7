"""Dropoff's calls, each timed in turn with the same work done by its rivals."""

import copy
import importlib.util
import math
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

import runtime
from benchmarks import common, inputs, live
from benchmarks.timing import Timing, Work, interleaved, rotating
from runtime import InputError, Predictor, Trips
from runtime.commands import cli
from runtime.engine import spec
from runtime.engine.loop import Batch
from runtime.engine.session import CHUNK_ROWS, PROVIDERS, BoundRun
from runtime.predictor import BUNDLED_MODEL, model_of

FLEET = 448  # Porto's.
BATCHES = (1, 4, 16, 64, FLEET, 1024, 4096)
UNEVEN, KNOWN, EVEN = "uneven times", "uneven times and a known destination", "no times"
# How the trips are held, what they come with, and how many go in one call.
WORKLOADS = (
    *(("Trip", UNEVEN, size) for size in BATCHES),
    ("arrays", UNEVEN, 4096),
    *(("Trip", KNOWN, size) for size in (1, FLEET)),
    *(("Trip", EVEN, size) for size in (1, FLEET)),
    ("arrays", EVEN, 4096),
)
OURS, BARE, OLDER = "Dropoff", "bare run", "older Dropoff"
_FLEET_SECONDS_PER_SECOND = 500

Row = dict[str, Any]


class Release:
    """A copy of the `runtime` package and a predictor of its own, used by public names alone."""

    def __init__(self, package: ModuleType, predictor: Any) -> None:
        self.package, self.predictor = package, predictor

    @classmethod
    def at(cls, path: Path, model: Path) -> "Release":
        """A model file on our code, or a checkout's code, whose bundled model races ours."""
        if path.is_file():
            return cls(runtime, Predictor(path))
        package = common.other_release(path)
        try:
            return cls(package, package.Predictor(*[model] * (model != BUNDLED_MODEL)))
        except package.ModelError as error:
            raise InputError(f"{path}: {error}") from None

    def batches(self, trips: Trips, kind: str, size: int) -> list[Any]:
        parts = _parts(trips, size)
        if kind == "arrays":
            return [inputs.as_arrays(part, self.package.Trips) for part in parts]
        objects = inputs.as_objects(trips, self.package.Trip)
        return [objects[part * size : (part + 1) * size] for part in range(len(parts))]

    def work(self, batches: list[Any]) -> Work:
        if len(batches[0]) == 1:
            return rotating(self.predictor.predict, [trip for (trip,) in batches])
        return rotating(self.predictor.predict_batch, batches)


def time_batches(
    predictor: Predictor, older: Release | None, trips: Trips, seconds: float
) -> list[Row]:
    ours, networks, rows = Release(runtime, predictor), _networks_of_2015(predictor), []
    timed = live.with_uneven_times(trips, predictor.info.interval_s)
    forms = {UNEVEN: timed, EVEN: trips}
    if model_of(predictor).takes_destinations:
        forms[KNOWN] = copy.copy(timed)
        forms[KNOWN].destination = np.roll(trips.points[trips.ends - 1], 1, axis=0)
    for kind, form, size in WORKLOADS:
        if (given := forms.get(form)) is None:
            continue
        batches = ours.batches(given, kind, size)
        contenders = {OURS: ours.work(batches), BARE: _bare_run(predictor, given.between(0, size))}
        for name, network in networks.items():
            serve = network.from_objects if kind == "Trip" else network.from_arrays
            contenders[name] = rotating(serve, batches)
        if older:
            contenders[OLDER] = older.work(older.batches(given, kind, size))
        timings = interleaved(contenders, seconds)
        bare_us, p50_us = timings.pop(BARE)["p50_us"], timings[OURS]["p50_us"]
        rows.append(
            {"provider": PROVIDERS[predictor.device], "input": kind, "with": form}
            | {"batch": size, "trips_per_s": size / p50_us * 1e6}
            | {"bare_run_us": bare_us, "outside_run_us": p50_us - bare_us}
            | _against_rivals(timings)
        )
    return rows


def time_fleet(
    predictor: Predictor, older: Release | None, trips: Trips, seconds: float
) -> list[Row]:
    """A second in the life of a fleet whose every cab is on a trip."""
    model, interval_s = model_of(predictor), predictor.info.interval_s
    fares = inputs.as_objects(live.with_uneven_times(trips, interval_s))
    events = live.script(fares, FLEET, math.ceil(seconds * _FLEET_SECONDS_PER_SECOND), interval_s)
    pickup = dict(zip(("longitude", "latitude"), model.spec.origin, strict=True))
    questions: dict[str, live.Question] = {"predict": lambda fleet, now: fleet.predict(now=now)}
    if model.has_uncertainty:
        questions["rank"] = lambda fleet, now: fleet.forecast(now=now).rank(**pickup)
    releases = {OURS: Release(runtime, predictor)} | ({OLDER: older} if older else {})
    rows = []
    for name, question in questions.items():
        fleets = {who: of.package.Fleet(of.predictor) for who, of in releases.items()}
        timings = live.race(fleets, events, question)
        rows.append({"question": name, "cabs": FLEET} | _against_rivals(timings))
    return rows


def _against_rivals(timings: dict[str, Timing]) -> Row:
    ours = timings.pop(OURS)
    rivals = {name: of | {"ratio": of["p50_us"] / ours["p50_us"]} for name, of in timings.items()}
    return {**ours, "rivals": rivals}


def _parts(trips: Trips, size: int) -> list[Trips]:
    return [trips.between(first, first + size) for first in range(0, len(trips) - size + 1, size)]


def _bare_run(predictor: Predictor, trips: Trips) -> Work:
    """The floor under a call: onnxruntime alone, on tensors that are ready."""
    model, rows = model_of(predictor), min(len(trips), CHUNK_ROWS[predictor.device])
    batch = Batch(model.spec, rows, model.output_widths)
    batch.fill(trips, 0, rows)
    run = BoundRun(model.session, batch.tensors, spec.INPUTS, model.output_widths).run
    chunks = [min(rows, len(trips) - first) for first in range(0, len(trips), rows)]
    return lambda: [*map(run, chunks)]


def _networks_of_2015(predictor: Predictor) -> dict[str, Any]:
    if not all(map(importlib.util.find_spec, ("torch", "onnxscript"))):
        cli.notice("note: the train extra is not installed, so the 2015 network is not timed")
        return {}
    import torch

    from benchmarks import baseline

    device, fewer = predictor.device, baseline.RETRAINED_CLUSTERS
    engines = {
        "2015, onnxruntime": baseline.on_onnxruntime(device),
        f"2015, {fewer:,} clusters": baseline.on_onnxruntime(device, fewer),
    }
    if device == "cpu" or torch.cuda.is_available():
        engines["2015, PyTorch"] = baseline.on_pytorch(device)
    return {
        name: baseline.Served(engine, model_of(predictor).spec, device)
        for name, engine in engines.items()
    }
