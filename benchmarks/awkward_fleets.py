"""Does the default run match the best of several run lengths, on fleets that are hard to learn?

Each fleet is cut from a training file, and scored on the test file of the same city. The rival is
the best length as the test trips themselves judge it, which no user could know.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import click
import numpy as np

if not __package__:  # Run by its path.
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks import common, inputs
from runtime import Trips
from runtime.commands import cli
from runtime.core.arrays import Floats
from runtime.engine.screening import in_time_order
from training.data import dataset
from training.data.describe import describe
from training.data.split import DAY_S
from training.evaluation.intervals import mean_interval
from training.fitting import run
from training.fitting.device import CPU, training_arithmetic
from training.fitting.search import Search
from training.fitting.trials import Plan, Trials
from training.fitting.validation import Validation
from training.recipes import DEFAULT

ZONES = {"porto": inputs.PORTO_ZONE, "sf": "America/Los_Angeles"}
TRIPS_PER_CAB = 6

# From a fleet's training trips and its test trips, to the same two made awkward.
Change = Callable[[Trips, Trips], tuple[Trips, Trips]]


def sample(count: int) -> Change:
    def change(training: Trips, test: Trips) -> tuple[Trips, Trips]:
        rows = np.random.default_rng(1).permutation(len(training))[:count]
        return training.take(np.sort(rows)), test

    return change


def middle_day(training: Trips, test: Trips) -> tuple[Trips, Trips]:
    from_middle_s = training.start_time - np.median(training.start_time)
    return training.take(np.flatnonzero(np.abs(from_middle_s) < DAY_S / 2)), test


def laid_on_one_day(training: Trips, test: Trips) -> tuple[Trips, Trips]:
    """The test trips keep their own days."""
    training.start_time = training.start_time % DAY_S + training.start_time.min() // DAY_S * DAY_S
    return training, test


def many_cabs(training: Trips, test: Trips) -> tuple[Trips, Trips]:
    """Each cab's trips are dealt out among several."""
    random = np.random.default_rng(1)
    hands = max(len(training) // len(set(training.labels["taxi_id"])) // TRIPS_PER_CAB, 1)
    for trips in (training, test):
        cabs = [f"{cab}-{random.integers(hands)}" for cab in trips.labels["taxi_id"]]
        trips.labels["taxi_id"] = np.array(cabs, dtype=object)
    return training, test


def a_fix_a_minute(training: Trips, test: Trips) -> tuple[Trips, Trips]:
    def thinned(trips: Trips) -> Trips:
        trips = in_time_order(trips.take(np.flatnonzero(trips.lengths)), 15)
        kept = (np.arange(len(trips.points)) - np.repeat(trips.starts, trips.lengths)) % 4 == 0
        kept[trips.ends - 1] = True
        lengths = np.add.reduceat(kept, trips.starts, dtype=np.int64)
        return trips.rearranged(np.arange(len(trips)), np.flatnonzero(kept), lengths)

    return thinned(training), thinned(test)


@dataclass(frozen=True)
class Fleet:
    city: str
    changes: tuple[Change, ...]
    lengths: tuple[int, ...] = (25_000, 75_000, 225_000, 675_000)


FLEETS = {
    "few-hundred-trips": Fleet("porto", (sample(400),), (8_000, 25_000, 75_000, 225_000)),
    "one-day": Fleet("sf", (middle_day,)),
    "few-trips-a-cab": Fleet("porto", (sample(8_000), many_cabs)),
    "fix-a-minute": Fleet("porto", (sample(8_000), a_fix_a_minute)),
    "all-three": Fleet("porto", (sample(20_000), laid_on_one_day, many_cabs, a_fix_a_minute)),
}


def compare(
    training: Trips, test: Trips, zone: str, lengths: tuple[int, ...], seed: int
) -> list[str]:
    """A row of the table. Calibration moves no point, so it is left out."""
    data = dataset.load([training])
    origin = run.start(data, describe(data, DEFAULT, zone, ""), DEFAULT, seed)
    trials = Trials(origin, data, None, cli.notice, CPU)
    trials.run = cache(trials.run)  # type: ignore[method-assign]  # Some rivals are trials too.
    cases = {origin.spec.info.inputs: (every := Validation(test, origin.spec, CPU))}

    @cache
    def errors_km(plan: Plan) -> Floats:
        state = trials.run(plan).state
        if (names := state.spec.info.inputs) not in cases:
            cases[names] = Validation(test, state.spec, CPU)
        return cases[names].errors_km(cases[names].run(state.network))

    def against_best_length(plan: Plan) -> str:
        rivals = [errors_km(replace(plan, prefixes=prefixes)) for prefixes in lengths]
        best_km = min(rivals, key=np.mean)
        shares = (errors_km(chosen.plan) - best_km) / best_km.mean()
        low, high = mean_interval(shares, every.sources)
        return f"{shares.mean():+.1%} ({low:+.1%} to {high:+.1%})"

    with training_arithmetic():
        chosen = Search(trials, origin.recipe, len(data)).best()
        return [
            f"{len(data):,}",
            str(chosen.plan),
            f"{errors_km(chosen.plan).mean() / every.last_position_km.mean():.3f}",
            against_best_length(Plan(0, strength=0)),
            against_best_length(chosen.plan),
        ]


@click.command(help=__doc__)
@inputs.data_folder
@click.option("--only", type=click.Choice(list(FLEETS)), multiple=True, help="Repeatable.")
@click.option(
    "--length", type=int, multiple=True, help="In place of the rival lengths; repeatable."
)
@click.option("--seed", default=0, show_default=True)
def main(data: Path, only: tuple[str, ...], length: tuple[int, ...], seed: int) -> None:
    read, rows = cache(inputs.finished_trips), []
    for name in only or FLEETS:
        cli.notice(name)
        fleet = FLEETS[name]
        files = (read(data / f"{fleet.city}-{part}.csv") for part in ("train", "test"))
        training, test = (trips.take(np.arange(len(trips))) for trips in files)
        for change in fleet.changes:
            training, test = change(training, test)
        row = compare(training, test, ZONES[fleet.city], length or fleet.lengths, seed)
        rows.append([name, *row])
    header = ["Fleet", "Trips", "The default chose", "÷ last position"]
    common.print_table(
        [*header, "Against the best `--prefixes`", "The same, regularised alike"], rows
    )


if __name__ == "__main__":
    cli.run(main)
