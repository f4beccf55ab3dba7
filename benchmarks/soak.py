"""Memory over a million predictions in batches of random size, and the CPU used while idle."""

import sys
import time
from pathlib import Path

import click
import numpy as np
import psutil

if not __package__:  # Run by its path.
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks import common, inputs
from runtime import Predictor
from runtime.commands import cli
from runtime.engine.random_trips import random_trips
from runtime.predictor import model_of

LARGEST_BATCH, STAGES, IDLE_S = 4096, 5, 2.0


@click.command(help=__doc__)
@inputs.model_option
@click.option(
    "--predictions", type=click.IntRange(min=STAGES), default=1_000_000, show_default=True
)
def main(model: Path, predictions: int) -> None:
    predictor, random = Predictor(model), np.random.default_rng(0)
    trips = inputs.as_objects(random_trips(model_of(predictor).spec, LARGEST_BATCH))
    done, rows = 0, []
    for stage in range(1, STAGES + 1):
        while done < predictions * stage / STAGES:
            size = int(LARGEST_BATCH ** random.random())  # As many small batches as large ones.
            first = int(random.integers(LARGEST_BATCH - size + 1))
            done += len(predictor.predict_batch(trips[first : first + size]))
            done += predictor.predict(trips[first]).ok
        rows.append([f"{done:,}", f"{psutil.Process().memory_info().rss / 1e6:.1f}"])
    common.print_table(["Predictions", "Resident MB"], rows)

    before_s = time.process_time()
    time.sleep(IDLE_S)
    print(f"idle: {(time.process_time() - before_s) / IDLE_S:.2%} of a core")


if __name__ == "__main__":
    cli.run(main)
