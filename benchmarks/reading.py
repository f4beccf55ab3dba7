"""The parts of scale.py that time the readers, and weigh a very long log."""

import json
import os
import subprocess
import sys
from pathlib import Path

import duckdb
import numpy as np

from benchmarks import common, inputs
from runtime.core.arrays import spans

INTERVAL_S = 15

# It runs in the checkout that is being timed.
_TIME_A_READ = """
import json, sys, time
from runtime.files.options import ReadOptions
from runtime.files.reader import Reader
began = time.perf_counter(), time.process_time()
trips = sum(map(len, Reader(ReadOptions(), "UTC").finished([sys.argv[1]])))
print(json.dumps([time.perf_counter() - began[0], time.process_time() - began[1], trips]))
"""


def write_logs(source: Path, folder: Path, fixes: int, count: int) -> list[Path]:
    """Logs of `fixes` rows in order of time, each of its own cabs, made from the source's trips.

    Only one row after each trip is vacant, so training has to keep nearly all of them.
    """
    trips, random = inputs.finished_trips(source), np.random.default_rng(0)
    trips = trips.take(np.flatnonzero(trips.lengths > 0))
    rounds = fixes // len(trips.points) + 1
    chosen = np.tile(np.arange(len(trips)), rounds)
    chosen = chosen[: (trips.lengths[chosen] + 1).cumsum().searchsorted(fixes) + 1]
    lengths = trips.lengths[chosen]
    steps = spans(np.zeros_like(lengths), lengths + 1)[:fixes]
    owners = np.repeat(np.arange(len(chosen)), lengths + 1)[:fixes]
    times = (trips.start_time[chosen[owners]] + INTERVAL_S * steps).astype(np.int64)
    order = times.argsort(kind="stable")
    times, steps, owners = times[order], steps[order], owners[order]
    rows = chosen[owners]
    points = trips.points[trips.starts[rows] + np.minimum(steps, trips.lengths[rows] - 1)]
    taxis, cabs = np.unique(trips.labels["taxi_id"].astype(str), return_inverse=True)
    cabs = cabs[rows] + len(taxis) * (owners // len(trips))

    paths = [folder / f"log-{copy}.csv" for copy in range(count)]
    for copy, path in enumerate(paths):
        moved = (points + random.normal(0, 2e-4, (len(chosen), 2))[owners]).round(6)
        columns = {
            "taxi_id": 20_000_000 + cabs + copy * rounds * len(taxis),
            "time": times,
            "latitude": moved[:, 1].copy(),
            "longitude": moved[:, 0].copy(),
            "occupied": (steps < trips.lengths[rows]).astype(np.int8),
        }
        with duckdb.connect() as database:
            database.execute("SET enable_progress_bar = false")
            database.register("fixes", columns)
            database.sql("FROM fixes").write_csv(str(path))
    return paths


def race(files: dict[str, Path], against: Path | None) -> None:
    """Each read has a new process, and the ratio is of CPU time."""
    rows = []
    for name, path in files.items():
        wall_s, cpu_s, trips = _read(path, common.ROOT)
        rows.append([name, f"{trips:,}", f"{wall_s:.1f}", f"{cpu_s:.1f}"])
        if against:
            older_s = _read(path, against)[1]
            rows[-1] += [f"{older_s:.1f}", f"{older_s / cpu_s:.1f}"]
    header = ["File", "Trips", "Seconds", "CPU s", "The other's CPU s", "Times as fast"]
    common.print_table(header[: len(rows[0])], rows)


def _read(path: Path, checkout: Path) -> list[float]:
    output = subprocess.check_output(
        [sys.executable, "-c", _TIME_A_READ, path.resolve()],
        cwd=checkout,
        env=os.environ | {"PYTHONPATH": str(checkout.resolve())},
    )
    figures: list[float] = json.loads(output)
    return figures
