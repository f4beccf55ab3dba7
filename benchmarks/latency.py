"""Time Dropoff end to end on one thread, beside the 2015 network when PyTorch is installed."""

import json
import sys
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click
import numpy as np

if not __package__:  # Run by its path.
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks import common, inputs, overheads
from benchmarks.timing import Work, interleaved, rotating
from runtime import DeviceError, InputError, Predictor, Trip, Trips
from runtime.commands import cli
from runtime.core.trips import concatenate
from runtime.engine import spec
from runtime.engine.random_trips import random_trips
from runtime.engine.screening import screen
from runtime.engine.session import ONNXRUNTIME_VERSION, PROVIDERS
from runtime.files.options import ReadOptions
from runtime.files.reader import Reader
from runtime.predictor import model_of

FLEET = 448
BATCHES = (1, 4, 16, 64, FLEET, 1024, 4096)
OURS, BARE, ONNX_2015, TORCH_2015 = "Dropoff", "bare run", "2015, onnxruntime", "2015, PyTorch"

Row = dict[str, Any]


def load_trips(predictor: Predictor, path: Path | None) -> Trips:
    """Answerable trips, at least as many as the largest batch."""
    info = predictor.info
    if path is None:
        return random_trips(model_of(predictor).spec, BATCHES[-1])
    read = concatenate([Trips([], []), *Reader(ReadOptions(), info.timezone).under_way([path])])
    trips = screen(read, info.area, info.interval_s)[0]
    if not len(trips):
        raise InputError(f"the model answers no trip in {path}")
    return trips.take(np.arange(BATCHES[-1]) % len(trips))


def as_arrays(trips: Trips) -> Trips:
    """With ids in plain arrays too, and none that is empty throughout."""
    labels = {name: column.astype(str) for name, column in trips.labels.items() if any(column)}
    return Trips(
        trips.points, trips.lengths, times=trips.times, start_time=trips.start_time, **labels
    )


def rivals(predictor: Predictor) -> dict[str, Any]:
    if not all(map(find_spec, ("torch", "onnxscript"))):
        cli.notice("note: the train extra is not installed, so Dropoff is timed alone")
        return {}
    import torch

    from benchmarks import baseline

    device = predictor.device
    engines = {ONNX_2015: baseline.on_onnxruntime(device)}
    if device == "cpu" or torch.cuda.is_available():
        engines[TORCH_2015] = baseline.on_pytorch(device)
    return {
        name: baseline.Served(engine, model_of(predictor).spec, device)
        for name, engine in engines.items()
    }


def our_work(predictor: Predictor, batches: list[Any], columns: list[Trips]) -> dict[str, Work]:
    """The whole call, and its floor: onnxruntime alone, on tensors that are ready."""
    model = model_of(predictor)
    if len(columns[0]) > 1:
        feeds = [model.encoder.encode(part)[0] for part in columns]
        bare = rotating(partial(model.session.run_in_chunks, model.outputs), feeds)
        return {OURS: rotating(predictor.predict_batch, batches), BARE: bare}
    singles = [trip for (trip,) in batches]
    ready = model.one_trip.encode(Trip([model.spec.origin]))[0]
    return {OURS: rotating(predictor.predict, singles), BARE: partial(model.one_trip.bind(), ready)}


def time_batches(predictor: Predictor, trips: Trips, seconds: float) -> list[Row]:
    others, objects, arrays, rows = (
        rivals(predictor),
        inputs.as_objects(trips),
        as_arrays(trips),
        [],
    )
    workloads = [("Trip", size) for size in BATCHES] + [("arrays", FLEET), ("arrays", BATCHES[-1])]
    for kind, size in workloads:
        firsts = range(0, len(trips) - size + 1, size)
        columns = [arrays.between(first, first + size) for first in firsts]
        batches: list[Any] = [objects[i : i + size] for i in firsts] if kind == "Trip" else columns
        contenders = our_work(predictor, batches, columns)
        for name, rival in others.items():
            serve = rival.from_objects if kind == "Trip" else rival.from_arrays
            contenders[name] = rotating(serve, batches)
        timings = interleaved(contenders, seconds)
        ours, bare_us = timings.pop(OURS), timings.pop(BARE)["p50_us"]
        for theirs in timings.values():
            theirs["ratio"] = theirs["p50_us"] / ours["p50_us"]
        rows.append(
            {
                "provider": PROVIDERS[predictor.device],
                "input": kind,
                "batch": size,
                **ours,
                "trips_per_s": size / ours["p50_us"] * 1e6,
                "bare_run_us": bare_us,
                "outside_run_us": ours["p50_us"] - bare_us,
                "rivals": timings,
            }
        )
    return rows


def gpu_wins_from(rows: list[Row]) -> int | None:
    """The smallest batch of `Trip`s from which the GPU is always the faster."""
    p50_us = {
        (row["provider"], row["batch"]): row["p50_us"] for row in rows if row["input"] == "Trip"
    }
    lost = [
        n
        for n in BATCHES
        if p50_us.get((PROVIDERS["cuda"], n), np.inf) >= p50_us[PROVIDERS["cpu"], n]
    ]
    return min((size for size in BATCHES if size > max(lost, default=0)), default=None)


def draw(rows: list[Row], path: Path) -> None:
    from training.evaluation.charts import canvas

    figure, axes = canvas("trips in the batch", "median latency, µs")
    lines: dict[str, list[tuple[int, float]]] = {}
    for row in (row for row in rows if row["input"] == "Trip"):
        timings = {OURS: row["p50_us"], BARE: row["bare_run_us"]}
        for name, p50_us in (
            timings | {k: of["p50_us"] for k, of in row["rivals"].items()}
        ).items():
            device = row["provider"].removesuffix("ExecutionProvider")
            lines.setdefault(f"{name} ({device})", []).append((row["batch"], p50_us))
    for name, points in lines.items():
        axes.loglog(
            *zip(*points, strict=True), "o:" if BARE in name else "o-", markersize=4, label=name
        )
    axes.legend(frameon=False)
    figure.savefig(path)


def print_report(report: dict[str, Any]) -> None:
    print(f"{report['hardware']}; onnxruntime {report['onnxruntime']}; model {report['model']}\n")
    for provider in dict.fromkeys(row["provider"] for row in report["batches"]):
        rows = [row for row in report["batches"] if row["provider"] == provider]
        print(f"{provider}, one thread, in µs\n")
        figures = {
            "p50": "p50_us",
            "p95": "p95_us",
            "p99": "p99_us",
            "Trips/s": "trips_per_s",
            "Bare run": "bare_run_us",
            "Outside run": "outside_run_us",
        }
        common.print_table(
            ["Batch", *figures, "Peak MB", *rows[0]["rivals"]],
            (
                [
                    f"{row['batch']:,} {row['input']}",
                    *(f"{row[key]:,.0f}" for key in figures.values()),
                    f"{row['memory_mb']:.0f}" if "memory_mb" in row else "",
                    *(f"{of['p50_us']:,.0f} ({of['ratio']:.1f}x)" for of in row["rivals"].values()),
                ]
                for row in rows
            ),
        )
    for topic, value in report.items():
        if isinstance(value, dict):
            print(
                f"{topic}: "
                + ", ".join(
                    f"{name} {number:,.{0 if number > 50 else 2}f}"
                    for name, number in value.items()
                )
            )
    print(f"Python lines run for one trip: {report['python_lines']}")
    print(report.get("no_gpu") or f"the GPU wins from a batch of: {report['gpu_wins_from']}")


@click.command(help=__doc__)
@click.option("--trips", "trips_file", type=cli.FILE, help="Partial trips.  [default: simulated]")
@inputs.model_option
@click.option("--seconds", default=0.6, show_default=True, help="For each contender and batch.")
@click.option("--plot", type=cli.FILE, help="Draw latency against batch size.")
@click.option("--json", "as_json", is_flag=True)
def main(
    trips_file: Path | None, model: Path, seconds: float, plot: Path | None, as_json: bool
) -> None:
    predictor = Predictor(model)
    trips = load_trips(predictor, trips_file)
    objects = inputs.as_objects(trips)
    report: dict[str, Any] = {
        "hardware": common.hardware(),
        "onnxruntime": ONNXRUNTIME_VERSION,
        "model": predictor.info.id,
        "start_up": overheads.start_up(model),
        "file": overheads.file_rates(model, objects),
        "python_lines": overheads.statements_per_call(predictor, objects[0]),
        "batches": time_batches(predictor, trips, seconds),
    }
    for row in report["batches"]:
        if row["input"] == "Trip":
            row["memory_mb"] = overheads.memory_mb(model, row["batch"])
    if spec.RADIUS in model_of(predictor).session.widths:
        report["ranking"] = overheads.ranking_cost(predictor, objects[:FLEET], seconds)
    if find_spec("onnx"):
        report["arithmetic_floor"] = overheads.arithmetic_floor(predictor)
    try:
        report["batches"] += time_batches(Predictor(model, device="cuda"), trips, seconds)
        report["hardware"] += f"; {common.gpu_name()}"
        report["gpu_wins_from"] = gpu_wins_from(report["batches"])
    except DeviceError as error:
        report["no_gpu"] = f"CUDA was not timed: {error}"
    if plot:
        draw(report["batches"], plot)
    if as_json:
        print(json.dumps(report, indent=2))
    else:
        print_report(report)


if __name__ == "__main__":
    cli.run(main)
