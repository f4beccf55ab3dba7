"""Does it help? Replay real trips, and give each pickup to a busy cab under three policies.

\b
Assumptions:
- The test trips are a fifth of the fleet's, so five days at a time are laid over each other.
- A job is a real trip's start. Only busy cabs compete for it, and jobs do not affect each other.
- The wait is the cab's true time left, plus a straight drive from its true destination at the
  speed that the model stores. Every policy is charged in that one way.
"""

import sys
from pathlib import Path

import click
import numpy as np

if not __package__:  # Run by its path.
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks import common, inputs
from runtime import Predictor
from runtime.commands import cli
from runtime.core.arrays import Floats
from runtime.core.geo import haversine_km
from runtime.predictor import model_of
from training.evaluation.intervals import mean_interval

DAY_S = 86_400
POLICIES = ("Current position", "Dropoff", "The truth")


@click.command(help=__doc__)
@inputs.data_folder
@inputs.model_option
@click.option("--jobs", type=click.IntRange(min=1), default=10_000, show_default=True)
@click.option(
    "--days", type=click.IntRange(min=1), default=5, help="How many to lay over each other."
)
def main(data: Path, model: Path, jobs: int, days: int) -> None:
    predictor, trips = Predictor(model), inputs.finished_trips(data / "porto-test.csv")
    interval_s, speed_m_per_s = predictor.info.interval_s, model_of(predictor).spec.speed_m_per_s
    day, begins_s = np.divmod(trips.start_time, DAY_S)
    replay = np.unique(day, return_inverse=True)[1] // days
    ends_s = begins_s + (trips.lengths - 1) * interval_s

    waits_min, hours, fleets = [], [], []
    for job in np.random.default_rng(0).permutation(len(trips))[:jobs]:
        now_s, pickup = begins_s[job], trips.points[trips.starts[job]]
        busy = np.flatnonzero((replay == replay[job]) & (begins_s < now_s) & (now_s < ends_s))
        seen = trips.take(busy, ((now_s - begins_s[busy]) // interval_s).astype(np.int64) + 1)
        ranking = predictor.forecast(seen).rank(longitude=pickup[0], latitude=pickup[1])
        if len(ranking.row) < 2:
            continue
        drive_s = 1000 * haversine_km(trips.points[trips.ends[busy] - 1], pickup) / speed_m_per_s
        wait_min = (ends_s[busy] - now_s + drive_s) / 60
        nearest = haversine_km(seen.points[seen.ends - 1], pickup).argmin()
        waits_min.append(wait_min[[nearest, ranking.row[0], wait_min.argmin()]])
        hours.append(replay[job] * 24 + int(now_s // 3600))  # Jobs close in time share their cabs.
        fleets.append(len(busy))

    def estimate(values: Floats) -> str:
        return "{:.2f} ({:.2f} to {:.2f})".format(
            values.mean(), *mean_interval(values, np.array(hours))
        )

    print(__doc__.partition("\b\n")[2])
    print(f"{len(hours):,} jobs, with {np.mean(fleets):.0f} busy cabs on average; 95% intervals\n")
    waits = np.array(waits_min).T
    common.print_table(
        ["Pick by", "Mean wait, min", "Saved, min", "Median", "90th percentile"],
        (
            [
                name,
                estimate(wait),
                estimate(waits[0] - wait),
                *(f"{q:.1f}" for q in np.quantile(wait, [0.5, 0.9])),
            ]
            for name, wait in zip(POLICIES, waits, strict=True)
        ),
    )


if __name__ == "__main__":
    cli.run(main)
