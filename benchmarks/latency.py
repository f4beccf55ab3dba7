"""Time Dropoff end to end on one thread, beside the 2015 network when PyTorch is installed."""

import json
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click
import numpy as np

if not __package__:  # Run by its path.
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks import common, inputs, overheads
from benchmarks.races import (
    BARE,
    BATCHES,
    FLEET,
    OURS,
    UNEVEN,
    Release,
    Row,
    time_batches,
    time_fleet,
)
from export.random_trips import random_trips
from runtime import DeviceError, InputError, Predictor, Trips
from runtime.commands import cli
from runtime.core.trips import concatenate
from runtime.engine import LOOP
from runtime.engine.screening import screen
from runtime.engine.session import ONNXRUNTIME_VERSION, PROVIDERS
from runtime.files.options import ReadOptions
from runtime.files.reader import Reader
from runtime.predictor import model_of

PARTS = ("batches", "fleet", "overheads")
_PERCENTILES = {"p50": "p50_us", "p95": "p95_us", "p99": "p99_us"}
_BATCH_FIGURES = _PERCENTILES | {
    "Trips/s": "trips_per_s",
    "Bare run": "bare_run_us",
    "Outside run": "outside_run_us",
}


def load_trips(predictor: Predictor, path: Path | None) -> Trips:
    """As many answerable trips as the largest batch holds, from all over the file."""
    info = predictor.info
    if path is None:
        return random_trips(model_of(predictor).spec, BATCHES[-1])
    read = concatenate([Trips([], []), *Reader(ReadOptions(), info.timezone).under_way([path])])
    # They are timed as they came: screening would sort them, and could give all of them times.
    if not len(rows := screen(read, info.area, info.interval_s)[1]):
        raise InputError(f"the model answers no trip in {path}")
    return read.take(np.resize(np.random.default_rng(0).permutation(rows), BATCHES[-1]))


def main_rows(rows: list[Row]) -> list[Row]:
    return [row for row in rows if row["input"] == "Trip" and row["with"] == UNEVEN]


def measure_overheads(model: Path, trips: Trips, seconds: float) -> dict[str, Any]:
    predictor, objects = Predictor(model), inputs.as_objects(trips)
    found: dict[str, Any] = {
        "start_up": overheads.start_up(model, seconds),
        "peak_mb_by_batch": {str(size): overheads.memory_mb(model, size) for size in BATCHES[::3]},
        "file": overheads.file_rates(model, objects, seconds),
        "python": {"lines_per_trip": overheads.statements_per_call(predictor, objects[0])},
    }
    if model_of(predictor).has_uncertainty:
        found["ranking"] = overheads.ranking_cost(predictor, objects[:FLEET], seconds)
    if find_spec("onnx"):
        found["arithmetic_floor"] = overheads.arithmetic_floor(predictor)
    return found


def gpu_wins_from(rows: list[Row]) -> int | None:
    """The smallest batch of `Trip`s from which the GPU is always the faster."""
    p50_us = {(row["provider"], row["batch"]): row["p50_us"] for row in main_rows(rows)}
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
    for row in main_rows(rows):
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


def print_race(title: str, rows: dict[str, Row], figures: dict[str, str]) -> None:
    common.print_table(
        [title, *figures, *next(iter(rows.values()))["rivals"]],
        (
            [
                name,
                *(f"{row[key]:,.0f}" for key in figures.values()),
                *(f"{of['p50_us']:,.0f} ({of['ratio']:.1f}x)" for of in row["rivals"].values()),
            ]
            for name, row in rows.items()
        ),
    )


def print_report(report: dict[str, Any]) -> None:
    print(f"{report['hardware']}; onnxruntime {report['onnxruntime']}; model {report['model']}")
    print("One thread, in µs\n")
    by_provider: dict[str, dict[str, Row]] = {}
    for row in report.get("batches", []):
        name = f"{row['batch']:,} {row['input']}, {row['with']}"
        by_provider.setdefault(row["provider"], {})[name] = row
    for provider, rows in by_provider.items():
        print_race(provider, rows, _BATCH_FIGURES)
    if "fleet" in report:
        rows = {f"events and `{row['question']}`": row for row in report["fleet"]}
        print_race(f"A second of {FLEET} cabs", rows, _PERCENTILES)
    for topic, figures in report.items():
        if isinstance(figures, dict):
            listed = (f"{name} {n:,.{0 if n > 50 else 2}f}" for name, n in figures.items())
            print(f"{topic}: {', '.join(listed)}")
    if by_provider:
        print(report.get("no_gpu") or f"the GPU wins from a batch of: {report['gpu_wins_from']}")


@click.command(help=__doc__)
@click.option("--trips", "trips_file", type=cli.FILE, help="Partial trips.  [default: simulated]")
@inputs.model_option
@click.option(
    "--against",
    type=click.Path(exists=True, path_type=Path),
    help="Also race a checkout of an older release, or another model file.",
)
@click.option("--only", type=click.Choice(PARTS), multiple=True, help="Run just these parts.")
@click.option(
    "--seconds", type=cli.POSITIVE, default=0.6, show_default=True, help="For each contender."
)
@click.option("--plot", type=cli.FILE, help="Draw latency against batch size.")
@click.option("--json", "as_json", is_flag=True)
def main(
    trips_file: Path | None,
    model: Path,
    against: Path | None,
    only: tuple[str, ...],
    seconds: float,
    plot: Path | None,
    as_json: bool,
) -> None:
    predictor, parts = Predictor(model), only or PARTS
    older = Release.at(against, model) if against else None
    trips = load_trips(predictor, trips_file)
    report: dict[str, Any] = {
        "hardware": common.hardware(),
        "onnxruntime": ONNXRUNTIME_VERSION,
        "loop": LOOP,
        "model": predictor.info.id,
    }
    if "overheads" in parts:
        report |= measure_overheads(model, trips, seconds)
    if "fleet" in parts:
        report["fleet"] = time_fleet(predictor, older, trips, seconds)
    if "batches" in parts or plot:
        report["batches"] = time_batches(predictor, older, trips, seconds)
        try:
            report["batches"] += time_batches(Predictor(model, device="cuda"), None, trips, seconds)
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
