"""Score MODEL, trained on sf-train.csv, on sf-test.csv, with the trips cut in several ways.

The first row is `training.evaluate`'s. The last two take every occupied run of two or more fixes:
they mend no flag, split no run at a gap, and keep those that the log's end cuts off.
"""

import math
import sys
from pathlib import Path

import click
import numpy as np

if not __package__:  # Run by its path.
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks import common, inputs
from runtime import Predictor
from runtime.commands import cli
from runtime.core.trips import concatenate
from runtime.files.options import ReadOptions
from runtime.files.reader import Reader
from training.data.cases import Cases, at_fixes, cut
from training.evaluation.scoring import Scores


@click.command(help=__doc__)
@inputs.data_folder
@click.argument("model", type=cli.FILE)
def main(data: Path, model: Path) -> None:
    predictor, log = Predictor(model), [data / "sf-test.csv"]
    zone, interval_s = predictor.info.timezone, predictor.info.interval_s

    def finished(options: ReadOptions) -> Cases:
        return cut(concatenate(list(Reader(options, zone).finished(log))), interval_s)

    reader = Reader(ReadOptions(max_gap_s=math.inf, keep_flickers=True), zone)
    runs = concatenate([*reader.finished(log), *reader.under_way(log)])
    runs = runs.take(np.flatnonzero(runs.lengths >= 2))
    assert runs.times is not None
    cuts = {
        "finished trips": finished(ReadOptions()),
        "flickers kept": finished(ReadOptions(keep_flickers=True)),
        "every fix": at_fixes(runs, np.arange(len(runs.times)), runs.times),
        "evenly in time": cut(runs, interval_s),
    }
    figures = {name: Scores(predictor, cases).summary() for name, cases in cuts.items()}
    header = ["Cut", "Cases", "Mean km", "Last position km", "Ratio", "In the radius"]
    common.print_table(
        [*header, "In the time band, by tenth"],
        (
            [
                name,
                f"{of['cases']:,}",
                f"{of['mean_km']:.3f}",
                f"{of['last_position_mean_km']:.3f}",
                f"{of['mean_km'] / of['last_position_mean_km']:.3f}",
                f"{of['radius_coverage']:.1%}",
                "{:.1%} to {:.1%}".format(*np.quantile(of["time_coverage_by_tenth"], [0, 1])),
            ]
            for name, of in figures.items()
        ),
    )


if __name__ == "__main__":
    cli.run(main)
