"""Replay finished trips through a fleet, and see what `stats` says of the model as it goes.

A healthy model should never be told to retrain. Then the same trips are moved east, as if the
city had changed, and it should be.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np

if not __package__:  # Run by its path.
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks import common, inputs
from runtime import Fleet, FleetStats, Predictor, Trip
from runtime.commands import cli
from runtime.core.trips import concatenate
from runtime.files.options import ReadOptions
from runtime.files.reader import Reader
from runtime.fleet.outcomes import MAX_OUTCOMES
from runtime.fleet.scores import MODEL_STATES
from runtime.predictor import model_of


def looks(
    predictor: Predictor, trips: list[Trip], east_km: float, every: int
) -> Iterator[FleetStats]:
    """The fleet's clock follows the trips, so that old ones are discarded as in a live service."""
    now_s = 0.0
    fleet, interval_s = Fleet(predictor, clock=lambda: now_s), predictor.info.interval_s
    east = east_km / 111.2 / np.cos(np.radians(model_of(predictor).spec.origin[1]))
    timed = [
        (trip.times or trip.start_time + interval_s * np.arange(len(trip.points)), trip)  # type: ignore[operator]
        for trip in trips
        if len(trip.points)
    ]
    for count, (times, trip) in enumerate(sorted(timed, key=lambda pair: pair[0][-1]), start=1):
        cab, times_s = trip.taxi_id, np.asarray(times).tolist()
        now_s = times_s[-1]
        ids = {name: getattr(trip, name) for name in ("call_type", "caller_id", "stand_id")}
        fleet.trip_started(cab, time=times_s[0], **ids)
        for time_s, (longitude, latitude) in zip(times_s, trip.points, strict=True):
            fleet.fix(cab, time=time_s, longitude=longitude + east, latitude=latitude)
        fleet.trip_ended(cab, time=now_s)
        if not count % every:
            yield fleet.stats(now=now_s)


def row(stats: list[FleetStats]) -> list[object]:
    """The ranges are of the looks at a window that is at least nine tenths full, if any."""
    full = [each for each in stats if each.trips_scored >= 0.9 * MAX_OUTCOMES] or stats[-1:]
    fields = ("mean_error_m", "last_position_error_m", "radius_coverage")
    errors_m, lasts_m, held = np.array([[getattr(s, f) for s in full] for f in fields], float)
    return [
        *(sum(each.model_state == state for each in stats) for state in MODEL_STATES),
        f"{errors_m.min():,.0f} to {errors_m.max():,.0f}",
        *(f"{values.min():.2f} to {values.max():.2f}" for values in (errors_m / lasts_m, held)),
    ]


@click.command(help=__doc__)
@click.argument("file", type=cli.FILE)
@inputs.model_option
@click.option("--every", type=click.IntRange(min=1), default=100, show_default=True, help="Trips.")
@click.option("--east-km", type=float, multiple=True, default=(0, 1.5), show_default=True)
@click.option("--last", type=click.IntRange(min=1), help="Only so many of the latest trips.")
def main(file: Path, model: Path, every: int, east_km: tuple[float, ...], last: int | None) -> None:
    predictor = Predictor(model)
    read = concatenate(list(Reader(ReadOptions(), predictor.info.timezone).finished([file])))
    trips = inputs.as_objects(read.take(read.begin_times().argsort()[-(last or 0) :]))
    if len(trips) < 2 * every:
        raise click.UsageError(f"there are only {len(trips):,} trips: lower --every")
    rows = [[f"{km:g} km", *row(list(looks(predictor, trips, km, every)))] for km in east_km]
    header = ["Moved east", *MODEL_STATES, "Mean error, m", "÷ last position's", "Radius held"]
    common.print_table(header, rows)


if __name__ == "__main__":
    cli.run(main)
