"""Memory over a million predictions and over days of a live fleet, and the CPU used while idle."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
import psutil

if not __package__:  # Run by its path.
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks import common, inputs
from export.random_trips import random_trips
from runtime import Fleet, Predictor
from runtime.commands import cli
from runtime.predictor import model_of

LARGEST_BATCH, STAGES, IDLE_S = 4096, 5, 2.0
START_S, FAR_FUTURE_S, FIX_EVERY_S = 1_404_115_200, 3_000_000_000, 15
HIRED_FIXES, CYCLE_FIXES = 48, 80


@click.command(help=__doc__)
@inputs.model_option
@click.option(
    "--predictions", type=click.IntRange(min=STAGES), default=1_000_000, show_default=True
)
@click.option("--cabs", type=click.IntRange(min=2), default=448, show_default=True)
@click.option("--hours", type=cli.POSITIVE, default=48, show_default=True, help="Of the fleet.")
def main(model: Path, predictions: int, cabs: int, hours: float) -> None:
    predictor = Predictor(model)
    common.print_table(["Predictions", "Resident MB"], list(predicting(predictor, predictions)))
    common.print_table(
        ["Hours", "Events", "Cabs on the road", "Snapshot MB", "Resident MB"],
        list(dispatching(predictor, cabs, hours)),
    )
    before_s = time.process_time()
    time.sleep(IDLE_S)
    print(f"idle: {(time.process_time() - before_s) / IDLE_S:.2%} of a core")


def predicting(predictor: Predictor, predictions: int) -> Iterator[list[str]]:
    """Batches of random size."""
    random, done = np.random.default_rng(0), 0
    trips = inputs.as_objects(random_trips(model_of(predictor).spec, LARGEST_BATCH))
    for stage in range(1, STAGES + 1):
        while done < predictions * stage / STAGES:
            size = int(LARGEST_BATCH ** random.random())  # As many small batches as large ones.
            first = int(random.integers(LARGEST_BATCH - size + 1))
            done += len(predictor.predict_batch(trips[first : first + size]))
            done += predictor.predict(trips[first]).ok
        yield [f"{done:,}", resident_mb()]


def dispatching(predictor: Predictor, cabs: int, hours: float) -> Iterator[list[str]]:
    """A fleet that is asked for a forecast every few minutes, now and then with a wrong `now`."""
    now_s, random = START_S, np.random.default_rng(0)
    fleet = Fleet(predictor, clock=lambda: now_s)
    steps = round(hours * 3600 / FIX_EVERY_S / STAGES)
    for stage in range(STAGES):
        for step in range(stage * steps, (stage + 1) * steps):
            now_s = START_S + step * FIX_EVERY_S
            send_faulty_feed(fleet, step, cabs, model_of(predictor).spec.origin, random)
            if step % 20 == 0:
                fleet.forecast(now=now_s if step % 1000 else FAR_FUTURE_S)
        stats = fleet.stats(now=now_s)
        yield [
            f"{(stage + 1) * hours / STAGES:.1f}",
            f"{stats.events_taken:,}",
            f"{stats.cabs['busy'] + stats.cabs['idle']:,}",
            f"{len(fleet.snapshot()) / 1e6:.1f}",
            resident_mb(),
        ]


def send_faulty_feed(
    fleet: Fleet, step: int, cabs: int, centre: tuple[float, float], random: np.random.Generator
) -> None:
    """A fix from each cab. Half have a meter flag, and a tenth change their id every hour.

    One fix in fifty has a twin dated years ahead, and each step brings a new id from the future.
    """
    now_s = START_S + step * FIX_EVERY_S
    phases = (step + np.arange(cabs)) % CYCLE_FIXES
    points = centre + 0.0005 * phases[:, None] + random.normal(0, 0.0001, (cabs, 2))
    for cab, (phase, (x, y)) in enumerate(zip(phases.tolist(), points.tolist(), strict=True)):
        name = f"cab {cab}" if cab % 10 else f"cab {cab} at {now_s // 3600}"
        if cab % 2 and phase in (0, HIRED_FIXES):
            (fleet.trip_ended if phase else fleet.trip_started)(name, time=now_s)
        occupied = None if cab % 2 else phase < HIRED_FIXES
        fleet.fix(name, time=now_s, longitude=x, latitude=y, occupied=occupied)
        if (step + 7 * cab) % 50 == 0:
            fleet.fix(name, time=FAR_FUTURE_S + step, longitude=x, latitude=y)
    fleet.trip_started(f"ghost {step}", time=FAR_FUTURE_S + step)


def resident_mb() -> str:
    return f"{psutil.Process().memory_info().rss / 1e6:.1f}"


if __name__ == "__main__":
    cli.run(main)
