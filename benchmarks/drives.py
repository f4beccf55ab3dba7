"""How well drives are timed, on the test days, beside the power law of their straight length.

No data set records drives to pickups, so the rest of a trip from a random fix stands in for one.
Each fleet's times are fitted here, as training fits them. The awkward ones are awkward_fleets.py's.
"""

import sys
from collections import Counter
from dataclasses import replace
from functools import cache
from pathlib import Path

import click
import numpy as np

if not __package__:  # Run by its path.
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks import common, inputs
from benchmarks.awkward_fleets import FLEETS, ZONES, Fleet
from runtime import Trips
from runtime.commands import cli
from runtime.engine.drive_time import slowness
from training.data import dataset
from training.data.cleaning import clean
from training.data.describe import describe
from training.fitting.drives import fit_drive
from training.fitting.stretches import Stretches
from training.recipes import DEFAULT

ALL_FLEETS = {city: Fleet(city, ()) for city in ZONES} | FLEETS
LENGTHS_KM = {"0.3 to 5": (0.3, 5), "over 5": (5, np.inf)}
DRAWS = 4


def compare(training: Trips, test: Trips, zone: str) -> list[list[str]]:
    data = dataset.load([training])
    spec = describe(data, DEFAULT, zone, "")
    drive = fit_drive(data, spec)
    assert drive is not None
    ours, law = replace(spec, drive=drive), replace(spec, drive=replace(drive, map=None))
    test, _ = clean(test, spec.info.area, spec.info.interval_s, Counter())
    every, rows = Stretches.of([test], spec, DRAWS), []
    for name, (least_km, most_km) in LENGTHS_KM.items():
        some = every.take((least_km <= every.apart_km) & (every.apart_km < most_km))
        if not len(some):
            continue
        usual_s = some.usual_s(ours)
        error_s, law_error_s = (
            np.median(np.abs(guess_s - some.seconds)) for guess_s in (usual_s, some.usual_s(law))
        )
        low_s, high_s = usual_s * slowness(ours, np.array([[0.1], [0.9]]), usual_s)
        held = ((low_s <= some.seconds) & (some.seconds <= high_s)).mean()
        errors = f"{law_error_s:.0f}", f"{error_s:.0f}", f"{error_s / law_error_s:.3f}"
        rows.append([f"{len(data):,}", name, *errors, f"{held:.1%}"])
    return rows


@click.command(help=__doc__)
@inputs.data_folder
@click.option("--only", type=click.Choice(list(ALL_FLEETS)), multiple=True, help="Repeatable.")
def main(data: Path, only: tuple[str, ...]) -> None:
    read, rows = cache(inputs.finished_trips), []
    for name in only or ALL_FLEETS:
        cli.notice(name)
        fleet = ALL_FLEETS[name]
        files = (read(data / f"{fleet.city}-{part}.csv") for part in ("train", "test"))
        training, test = (trips.take(np.arange(len(trips))) for trips in files)
        for change in fleet.changes:
            training, test = change(training, test)
        rows += [[name, *row] for row in compare(training, test, ZONES[fleet.city])]
    errors = ["The power law's median error, s", "Dropoff's", "Ratio"]
    common.print_table(["Fleet", "Trips", "Straight km", *errors, "In the band"], rows)


if __name__ == "__main__":
    cli.run(main)
