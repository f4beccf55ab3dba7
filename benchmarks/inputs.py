"""The real trips and the models that the benchmarks run on."""

from pathlib import Path

import click
import numpy as np

from runtime import Trip, Trips
from runtime.commands import cli
from runtime.core.trips import concatenate
from runtime.files.options import ReadOptions
from runtime.files.reader import Reader
from runtime.predictor import BUNDLED_MODEL
from training.data.cases import Cases, with_answers

PORTO_ZONE = "Europe/Lisbon"

data_folder = click.argument(
    "data", type=click.Path(exists=True, file_okay=False, path_type=Path), envvar="DROPOFF_DATA"
)
model_option = click.option(
    "--model",
    type=cli.FILE,
    default=BUNDLED_MODEL,
    help="Instead of the bundled one.",
)


def finished_trips(path: Path) -> Trips:
    return concatenate(list(Reader(ReadOptions(), PORTO_ZONE).finished([path])))


def porto_cases(data: Path) -> Cases:
    asked = Reader(ReadOptions(), PORTO_ZONE).under_way([data / "porto-cases.csv"])
    return with_answers(concatenate(list(asked)), data / "porto-answers.csv")


def as_objects(trips: Trips, kind: type[Trip] = Trip) -> list[Trip]:
    """With plain lists of pairs, as a host would hold them."""
    labels = {name: column.tolist() for name, column in trips.labels.items()}
    return [
        kind(
            list(map(tuple, trips.points[first:stop].tolist())),
            times=None if trips.times is None else trips.times[first:stop].tolist(),
            start_time=None if np.isnan(start := trips.start_time[row]) else float(start),
            destination=None if trips.destination is None else trips.destination[row].tolist(),
            **{name: column[row] for name, column in labels.items()},
        )
        for row, (first, stop) in enumerate(zip(trips.starts, trips.ends, strict=True))
    ]


def as_arrays(trips: Trips, kind: type[Trips] = Trips) -> Trips:
    """With ids in plain arrays too, and none that is empty throughout."""
    labels = {name: column.astype(str) for name, column in trips.labels.items() if any(column)}
    return kind(
        trips.points, trips.lengths, times=trips.times, start_time=trips.start_time, **labels
    )
