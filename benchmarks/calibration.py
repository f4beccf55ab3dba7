"""Is the probability of ending within 1 km of a pickup honest?

Each cab's pickup is a cluster drawn from its own distribution, plus 500 m of noise on each axis.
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
from runtime.core.geo import haversine_km
from runtime.predictor import model_of
from training.evaluation.charts import canvas

WITHIN_M, NOISE_KM, BINS = 1000, 0.5, 10


@click.command(help=__doc__)
@inputs.data_folder
@inputs.model_option
@click.option("--plot", type=cli.FILE, help="Draw the bins.")
def main(data: Path, model: Path, plot: Path | None) -> None:
    cases, random = inputs.porto_cases(data), np.random.default_rng(0)
    predictor = Predictor(model)
    forecast, clusters = predictor.forecast(cases.trips), model_of(predictor).clusters
    _, distribution = model_of(predictor).predict_many(cases.trips, with_distribution=True)
    assert distribution.probabilities is not None
    cumulative = distribution.probabilities.cumsum(axis=1)
    drawn = (cumulative < random.random((len(cases), 1)) * cumulative[:, -1:]).sum(axis=1)
    pickups_km = clusters.centres_km[drawn] + random.normal(0, NOISE_KM, (len(cases), 2))
    pickups = clusters.plane.to_degrees(pickups_km)

    said = forecast.probability_near(
        longitude=pickups[:, 0], latitude=pickups[:, 1], within_m=WITHIN_M
    )
    happened = 1000 * haversine_km(pickups, cases.destinations) <= WITHIN_M
    bins = np.minimum(said * BINS // 1, BINS - 1)
    filled = [bins == value for value in np.unique(bins[forecast.predictions.ok])]
    counts, claims, shares = np.array(
        [(m.sum(), said[m].mean(), happened[m].mean()) for m in filled]
    ).T
    gaps = np.abs(claims - shares)

    common.print_table(
        ["Cases", "Said", "Happened"],
        (
            [f"{n:,.0f}", f"{claim:.3f}", f"{share:.3f}"]
            for n, claim, share in zip(counts, claims, shares, strict=True)
        ),
    )
    print(f"count-weighted gap {np.average(gaps, weights=counts):.4f}")
    print(f"worst bin: said {claims[gaps.argmax()]:.3f}, happened {shares[gaps.argmax()]:.3f}")
    if plot:
        figure, axes = canvas("probability given of ending within 1 km", "share that did")
        axes.axline((0, 0), slope=1, color="grey", linestyle="--", linewidth=1)
        axes.errorbar(claims, shares, 1.96 * np.sqrt(shares * (1 - shares) / counts), fmt="o-")
        axes.set(xlim=(0, 1), ylim=(0, 1))
        figure.savefig(plot)


if __name__ == "__main__":
    cli.run(main)
