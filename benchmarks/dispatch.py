"""What a plan costs, and how near its pairing comes to the best there is.

The cabs are real cases, a fifth of them idle. The jobs are other cases' pickups, or else a crowd
at the stadium. What a plan is worth comes from `dropoff simulate`.
"""

import sys
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from unittest import mock

import click
import numpy as np
import onnx

if not __package__:  # Run by its path.
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import runtime
from benchmarks import common, inputs, timing
from export.graphs import described_as
from runtime import Trips
from runtime.commands import cli
from runtime.dispatch import planning
from runtime.dispatch.pairing import best_pairs
from runtime.engine.model import Model

NOW_S = 1_408_039_200
IDLE_SHARE = 0.2
LONGEST_WAIT_S = 300
# In degrees. From Porto's median pickup this leads to the Dragão, and the crowd spreads over 200 m.
TO_THE_STADIUM, STADIUM_SPREAD = np.array([0.029, 0.008]), 0.002
SIZES = {  # Jobs and cabs.
    "city": (50, 448),
    "metropolis": (500, 5000),
    "stadium": (2000, 2000),
    "spread": (5000, 5000),
}


class Moment:
    """The same cabs and jobs, in the types of whichever release `package` is."""

    def __init__(
        self, package: ModuleType, model: Path, cases: Trips, case: str, scale: float
    ) -> None:
        random = np.random.default_rng(0)
        jobs, cabs = (max(round(scale * count), 1) for count in SIZES[case])
        drawn = inputs.as_objects(cases.take(random.integers(len(cases), size=cabs + jobs)))
        self._predictor = package.Predictor(model)
        idle, interval_s = round(IDLE_SHARE * cabs), self._predictor.info.interval_s
        self._idle = {f"idle {row}": list(trip.points[-1]) for row, trip in enumerate(drawn[:idle])}
        self._busy = [
            package.Trip(trip.points, start_time=NOW_S - interval_s * len(trip.points), taxi_id=row)
            for row, trip in enumerate(drawn[idle:cabs])
        ]
        pickups = np.array([trip.points[0] for trip in drawn[cabs:]])
        if case == "stadium":
            stadium = np.median(pickups, axis=0) + TO_THE_STADIUM
            pickups = random.normal(stadium, STADIUM_SPREAD, pickups.shape)
        times_s = NOW_S - random.uniform(0, LONGEST_WAIT_S, jobs)
        self.size = f"{jobs:,}", f"{cabs:,}"
        self._jobs = [
            package.Job(row, longitude=longitude, latitude=latitude, requested_at=time_s)
            for row, (longitude, latitude, time_s) in enumerate(np.c_[pickups, times_s].tolist())
        ]

    def fresh_plan(self) -> Callable[[], object]:
        """On a new forecast, so that no plan finds work left done by the one before."""
        forecast = self._predictor.forecast(self._busy, now=NOW_S, idle=self._idle)
        return lambda: forecast.assign(self._jobs)


def median_ms(moments: list[Moment], seconds: float) -> list[float]:
    """They take turns, so that a slow spell falls on all alike."""
    turns_ns: list[list[int]] = []
    deadline_s = time.perf_counter() + seconds * len(moments)
    while not turns_ns or time.perf_counter() < deadline_s:
        turns_ns.append([timing.duration_ns(moment.fresh_plan()) for moment in moments])
    return list(np.median(turns_ns, axis=0) / 1e6)


def longest_stall_ms(moment: Moment) -> float:
    """Of a thread that wakes every millisecond, while another plans."""
    planner = threading.Thread(target=moment.fresh_plan())
    times_s = [time.perf_counter()]
    planner.start()
    while planner.is_alive() or len(times_s) < 2:
        time.sleep(0.001)
        times_s.append(time.perf_counter())
    return float(np.diff(times_s).max() * 1000)


def gain_lost(moment: Moment) -> float:
    """The share of the best total gain, by SciPy's exact solver, that the main pairing misses."""
    from scipy.optimize import linear_sum_assignment

    with mock.patch.object(planning, "best_pairs", wraps=best_pairs) as solver:
        moment.fresh_plan()()
    gains, within = solver.call_args_list[0].args
    found, best = best_pairs(gains, within), linear_sum_assignment(gains, maximize=True)
    return float(1 - gains[found].sum(dtype=float) / gains[best].sum(dtype=float))


def without_map(model: Path, folder: Path) -> Path:
    """The same model, with drives timed by their length alone."""
    spec, path = Model.load(model).spec, folder / model.name
    spec = replace(spec, drive=spec.drive and replace(spec.drive, map=None, band=[]))
    path.write_bytes(described_as(onnx.load(model), spec))
    return path


@click.command(help=__doc__)
@inputs.data_folder
@inputs.model_option
@click.option("--seconds", type=cli.POSITIVE, default=2.0, help="For each timing.")
@click.option("--scale", type=cli.POSITIVE, default=1.0, help="Of the cabs and the jobs.")
@click.option("--only", type=click.Choice(list(SIZES)), multiple=True, help="Repeatable.")
@click.option(
    "--against",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A checkout of another release, whose libraries are installed.",
)
def main(
    data: Path,
    model: Path,
    seconds: float,
    scale: float,
    only: tuple[str, ...],
    against: Path | None,
) -> None:
    cases = inputs.porto_cases(data).trips
    folder = click.get_current_context().with_resource(tempfile.TemporaryDirectory())
    rivals = [(runtime, model), (runtime, without_map(model, Path(folder)))]
    rivals += [(common.other_release(against), model)] if against else []

    def row(case: str) -> list[object]:
        moments = [Moment(*rival, cases, case, scale) for rival in rivals]
        ours_ms, by_length_ms, *others_ms = median_ms(moments, seconds)
        stall_ms, lost = longest_stall_ms(moments[0]), gain_lost(moments[0])
        others = [cell for ms in others_ms for cell in (f"{ms:,.1f}", f"{ms / ours_ms:.2f}")]
        return [
            case,
            *moments[0].size,
            f"{ours_ms:,.1f}",
            f"{ours_ms / by_length_ms:.2f}",
            f"{lost:.4%}",
            f"{stall_ms:.0f}",
            *others,
        ]

    print(common.hardware(), end="\n\n")
    header = ["Case", "Jobs", "Cabs", "assign, ms", "÷ with no map of drives"]
    header += ["Gain lost", "Longest stall, ms"]
    header += ["The other, ms", "Times as fast"] if against else []
    common.print_table(header, map(row, only or SIZES))


if __name__ == "__main__":
    cli.run(main)
