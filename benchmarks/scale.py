"""What large inputs cost: reading them, holding a long log, and each stage of training.

The inputs are jittered copies of the Porto trips, and show cost only. Each size runs in new
processes, and memory is the peak so far.
"""

import csv
import json
import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np

if not __package__:  # Run by its path.
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks import common, inputs, reading
from runtime.commands import cli, predict
from runtime.engine.session import DEVICES
from runtime.files.options import ReadOptions
from runtime.files.reader import Reader

PARTS = ("reading", "memory", "stages")
LOGS_IN_THE_LONG_ONE = 10

Costs = dict[str, tuple[float, float]]


def write_copies(source: Path, folder: Path, count: int) -> list[Path]:
    """Each copy moves every trip by some metres, and starts it a few seconds later."""
    trips, random = inputs.finished_trips(source), np.random.default_rng(0)
    paths = [folder / f"copy-{copy}.csv" for copy in range(1, count)]
    for copy, path in enumerate(paths, start=1):
        shifts = np.repeat(random.normal(0, 2e-4, (len(trips), 2)), trips.lengths, axis=0)
        traces = np.split((trips.points + shifts).round(6), trips.ends[:-1])
        polylines = (json.dumps(trace.tolist(), separators=(",", ":")) for trace in traces)
        starts = (trips.start_time + copy).astype(np.int64)
        with path.open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["TRIP_ID", "TAXI_ID", "TIMESTAMP", "POLYLINE"])
            writer.writerows(
                zip(
                    trips.labels["trip_id"], trips.labels["taxi_id"], starts, polylines, strict=True
                )
            )
    return [source, *paths]


def timed(costs: Costs, stage: str, work: Callable[[], Any]) -> Any:
    began_s = time.perf_counter()
    result = work()
    costs[stage] = time.perf_counter() - began_s, common.peak_memory_mb()
    return result


def train(files: list[Path], prefixes: int, device: str) -> Costs:
    from training.data import dataset
    from training.data.describe import describe
    from training.fitting import run
    from training.fitting.device import choose_device
    from training.recipes import DEFAULT

    costs: Costs = {}
    recipe, reader = replace(DEFAULT, prefixes=prefixes), Reader(ReadOptions(), inputs.PORTO_ZONE)
    data = timed(costs, "read", lambda: dataset.load(reader.finished(files)))
    state = timed(
        costs,
        "cluster",
        lambda: run.start(data, describe(data, recipe, inputs.PORTO_ZONE, ""), recipe, 0),
    )
    timed(
        costs,
        "train",
        lambda: run.finish(state, data, None, lambda _: None, choose_device(device)),
    )
    return costs


def answer(files: list[Path]) -> Costs:
    costs: Costs = {}
    arguments = [*map(str, files), "-o", os.devnull]
    timed(costs, "predict", lambda: predict.main(arguments, standalone_mode=False))
    return costs


def load_log(files: list[Path]) -> list[str]:
    from training.data import dataset

    costs: Costs = {}
    reader = Reader(ReadOptions(), inputs.PORTO_ZONE)
    data = timed(costs, "read", lambda: dataset.load(reader.finished(files)))
    return [f"{len(data):,}", *(f"{figure:,.0f}" for figure in costs["read"])]


def print_stages(costs: dict[int, Costs]) -> None:
    common.print_table(
        ["Copies", *next(iter(costs.values()))],
        (
            [count, *(f"{s:.0f} s, {mb:,.0f} MB" for s, mb in stages.values())]
            for count, stages in costs.items()
        ),
    )


@click.command(help=__doc__)
@inputs.data_folder
@click.option("--only", type=click.Choice(PARTS), multiple=True, help="Run just these parts.")
@click.option("--against", type=cli.FOLDER, help="Also read with this checkout of another release.")
@click.option(
    "--fixes",
    type=click.IntRange(min=1),
    default=10_000_000,
    help="In the log that is timed. The one that is weighed has ten times as many.",
)
@click.option("--copies", type=click.IntRange(min=1), multiple=True, default=(1, 6, 10))
@click.option(
    "--prefixes", type=click.IntRange(min=1), default=500_000, help="To train on, at every size."
)
@click.option("--device", type=click.Choice(DEVICES), default="cpu", help="To train on.")
def main(
    data: Path,
    only: tuple[str, ...],
    against: Path | None,
    fixes: int,
    copies: tuple[int, ...],
    prefixes: int,
    device: str,
) -> None:
    context, parts, source = (
        multiprocessing.get_context("spawn"),
        only or PARTS,
        data / "porto-train.csv",
    )
    print(f"{common.hardware()}\n")
    with tempfile.TemporaryDirectory() as folder, context.Pool(1, maxtasksperchild=1) as pool:
        count = LOGS_IN_THE_LONG_ONE if "memory" in parts else int("reading" in parts)
        logs = pool.apply(reading.write_logs, (source, Path(folder), fixes, count)) if count else []
        if "reading" in parts:
            reading.race({source.name: source, f"A log of {fixes:,} fixes": logs[0]}, against)
        if "memory" in parts:
            row = [f"{fixes * count:,}", *pool.apply(load_log, (logs,))]
            common.print_table(["Fixes", "Training trips", "Seconds", "Peak MB"], [row])
        if "stages" in parts:
            files, costs = pool.apply(write_copies, (source, Path(folder), max(copies))), {}
            for count in copies:
                costs[count] = pool.apply(train, (files[:count], prefixes, device))
                costs[count] |= pool.apply(answer, (files[:count],))
                cli.notice(f"{count}x is done")
            print_stages(costs)


if __name__ == "__main__":
    cli.run(main)
