"""What a plan costs: its time beside the forecast's, and its memory for a very large fleet.

The cabs are real cases, a fifth of them idle, and the jobs are other cases' pickups.
What a plan is worth comes from `python -m training.simulate`.
"""

import sys
from pathlib import Path

import click
import numpy as np

if not __package__:  # Run by its path.
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks import common, inputs, timing
from runtime import Forecast, Job, Predictor, Trip, Trips
from runtime.commands import cli

NOW_S = 1_408_039_200
IDLE_SHARE = 0.2
LONGEST_WAIT_S = 300


class Moment:
    def __init__(self, predictor: Predictor, cases: Trips, cabs: int, jobs: int) -> None:
        random = np.random.default_rng(0)
        drawn = inputs.as_objects(cases.take(random.integers(len(cases), size=cabs + jobs)))
        idle, interval_s = round(IDLE_SHARE * cabs), predictor.info.interval_s
        self._predictor = predictor
        self._idle = {f"idle {row}": list(trip.points[-1]) for row, trip in enumerate(drawn[:idle])}
        self._busy = [
            Trip(trip.points, start_time=NOW_S - interval_s * len(trip.points), taxi_id=row)
            for row, trip in enumerate(drawn[idle:cabs])
        ]
        self.jobs = [
            Job(
                row,
                longitude=trip.points[0][0],
                latitude=trip.points[0][1],
                requested_at=NOW_S - random.uniform(0, LONGEST_WAIT_S),
            )
            for row, trip in enumerate(drawn[cabs:])
        ]

    def forecast(self) -> Forecast:
        return self._predictor.forecast(self._busy, now=NOW_S, idle=self._idle)


@click.command(help=__doc__)
@inputs.data_folder
@inputs.model_option
@click.option("--seconds", type=cli.POSITIVE, default=2.0, help="For each timing.")
@click.option("--scale", type=cli.POSITIVE, default=1.0, help="Of the cabs and the jobs.")
def main(data: Path, model: Path, seconds: float, scale: float) -> None:
    predictor, cases = Predictor(model), inputs.porto_cases(data).trips

    def row(cabs: int, jobs: int) -> list[object]:
        moment = Moment(predictor, cases, cabs, jobs)
        # A new forecast each time, so that no plan finds work left done by the one before.
        work: dict[str, timing.Work] = {
            "forecast": moment.forecast,
            "both": lambda: moment.forecast().assign(moment.jobs),
        }
        forecast_ms, both_ms = (
            t["p50_us"] / 1000 for t in timing.interleaved(work, seconds).values()
        )
        plan_ms, memory_mb = both_ms - forecast_ms, common.peak_memory_mb()
        figures = f"{forecast_ms:.1f}", f"{plan_ms:.1f}", f"{plan_ms / forecast_ms:.2f}"
        return [f"{jobs:,}", f"{cabs:,}", *figures, f"{memory_mb:.0f}"]

    print(common.hardware(), end="\n\n")
    common.print_table(
        ["Jobs", "Cabs", "Forecast, ms", "assign, ms", "Ratio", "Process's peak, MB"],
        [row(round(scale * cabs), round(scale * jobs)) for cabs, jobs in ((448, 50), (5000, 500))],
    )


if __name__ == "__main__":
    cli.run(main)
