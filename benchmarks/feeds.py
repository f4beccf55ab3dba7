"""What does a feed that is faster or slower than the model's interval cost?

Every feed is asked at the same moment, and has a fix at that moment and at the trip's start. The
5 s feed is drawn between the real 15 s fixes, so it can show only that resampling loses nothing.
"""

import sys
from pathlib import Path

import click
import numpy as np

if not __package__:  # Run by its path.
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks import common, inputs
from runtime import Predictor, Trip
from runtime.commands import cli
from runtime.core.arrays import Floats
from runtime.core.geo import haversine_km
from runtime.core.predictions import points_of
from training.evaluation.intervals import mean_interval

REAL_INTERVAL_S = 15


def fed_every(interval_s: int, points: Floats, start_s: float, taxi_id: str) -> Trip:
    real_s = np.arange(len(points)) * REAL_INTERVAL_S
    wanted_s = np.union1d(np.arange(real_s[-1], 0, -interval_s), [0])
    sampled = np.column_stack([np.interp(wanted_s, real_s, axis) for axis in points.T])
    return Trip(sampled, times=start_s + wanted_s, taxi_id=taxi_id)


@click.command(help=__doc__)
@inputs.data_folder
@inputs.model_option
def main(data: Path, model: Path) -> None:
    predictor, cases = Predictor(model), inputs.porto_cases(data)
    trips, rows = cases.trips, []
    real = list(
        zip(
            np.split(trips.points, trips.ends[:-1]),
            trips.start_time,
            trips.labels["taxi_id"],
            strict=True,
        )
    )
    real_km = None
    for interval_s in (REAL_INTERVAL_S, 5, 30, 60):
        answers = predictor.predict_batch(fed_every(interval_s, *trip) for trip in real)
        errors_km = haversine_km(points_of(answers), cases.destinations)
        real_km = errors_km if real_km is None else real_km
        cost_km = errors_km - real_km
        rows.append(
            [
                f"{interval_s} s",
                "{:+.3f} ({:+.3f} to {:+.3f})".format(
                    cost_km.mean(), *mean_interval(cost_km, cases.sources)
                ),
                f"{np.median(errors_km):.3f}",
                f"{(1000 * errors_km <= answers.radius_m).mean():.1%}",
                f"{np.abs(answers.remaining_s - cases.remaining_s).mean() / 60:.2f}",
            ]
        )
    common.print_table(
        ["A fix every", "Change in the mean, km", "Median km", "In the radius", "Time min"], rows
    )


if __name__ == "__main__":
    cli.run(main)
