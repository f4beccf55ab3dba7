"""Does what a model says of the Porto cases come true? Its chances, its times and its radius."""

import copy
import sys
from pathlib import Path

import click
import numpy as np

if not __package__:  # Run by its path.
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks import common, inputs
from runtime import Forecast, Predictor
from runtime.commands import cli
from runtime.core.arrays import Floats, Ints
from runtime.core.geo import haversine_km
from training.evaluation.charts import canvas
from training.evaluation.intervals import mean_interval
from training.evaluation.scoring import Scores

WITHIN_M, NOISE_KM, BINS = 1000, 0.5, 10
RINGS_KM = ((0, 1), (1, 2), (2, 4))
HORIZONS_MIN = (3, 5, 10)


def place(scores: Scores, forecast: Forecast, plot: Path | None) -> None:
    """Each cab's pickup is a cluster drawn from its own distribution, plus noise on each axis."""
    cases, clusters, random = scores.cases, scores.model.clusters, np.random.default_rng(0)
    _, distribution = scores.model.distribution(cases.trips)
    assert distribution.probabilities is not None
    cumulative = distribution.probabilities.cumsum(axis=1)
    drawn = (cumulative < random.random((len(cases), 1)) * cumulative[:, -1:]).sum(axis=1)
    pickups_km = clusters.centres_km[drawn] + random.normal(0, NOISE_KM, (len(cases), 2))
    pickups = clusters.plane.to_degrees(pickups_km)

    said = _chance_near(forecast, pickups)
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
    print(f"worst bin: said {claims[gaps.argmax()]:.3f}, happened {shares[gaps.argmax()]:.3f}\n")
    if plot:
        figure, axes = canvas("probability given of ending within 1 km", "share that did")
        axes.axline((0, 0), slope=1, color="grey", linestyle="--", linewidth=1)
        axes.errorbar(claims, shares, 1.96 * np.sqrt(shares * (1 - shares) / counts), fmt="o-")
        axes.set(xlim=(0, 1), ylim=(0, 1))
        figure.savefig(plot)


def place_and_time(scores: Scores, forecast: Forecast) -> None:
    """Each cab's pickup lies in any direction from it, and anywhere in a ring."""
    cases, plane, random = scores.cases, scores.model.plane, np.random.default_rng(0)
    answered, rows = forecast.predictions.ok, []
    for inner_km, outer_km in RINGS_KM:
        angles = random.uniform(0, 2 * np.pi, len(cases))
        away_km = random.uniform(inner_km, outer_km, (len(cases), 1))
        offsets_km = away_km * np.column_stack([np.cos(angles), np.sin(angles)])
        pickups = plane.to_degrees(plane.to_km(cases.last_positions()) + offsets_km)
        pickups[~answered] = plane.origin
        ended_near = 1000 * haversine_km(pickups, cases.destinations) <= WITHIN_M
        for minutes in HORIZONS_MIN:
            seconds = 60 * minutes
            apart = _chance_near(forecast, pickups) * forecast.probability_free(within_s=seconds)
            said = _chance_near(forecast, pickups, seconds)
            happened = ended_near & (cases.remaining_s <= seconds)
            shares = [values[answered].mean() for values in (said, happened, apart)]
            rows.append([f"{inner_km} to {outer_km} km", minutes, *(f"{s:.3f}" for s in shares)])
    common.print_table(["Pickup from the cab", "Minutes", "Said", "Happened", "Multiplied"], rows)


def out_of_town(scores: Scores, forecast: Forecast) -> None:
    """Clusters are few there. Each cab's pickup is at its last fix."""
    cases, rows = scores.cases, []
    here = cases.last_positions()
    is_far = scores.predictions.ok & ~scores.in_town
    here[~is_far] = scores.model.plane.origin
    sources = cases.sources[is_far]
    for seconds in (300, None):
        in_time = cases.remaining_s <= (seconds or np.inf)
        happened = ((1000 * scores.staying_km <= WITHIN_M) & in_time)[is_far]
        said = _chance_near(forecast, here, seconds)[is_far].mean()
        rows.append([seconds or "any", f"{said:.1%}", _share(1.0 * happened, sources)])
    common.print_table(["Out of town: seconds", "Said", "Happened"], rows)


def known_destinations(scores: Scores) -> None:
    told = copy.copy(scores.cases)
    told.trips = copy.copy(told.trips)
    told.trips.destination = told.destinations
    rows, errors_s = [], []
    for name, of in (("unknown", scores), ("known", Scores(scores.predictor, told))):
        misses_s = np.abs(of.predictions.remaining_s - told.remaining_s)
        errors_s.append(np.array([np.nanmean(misses_s), np.nanmedian(misses_s)]))
        held = np.nanmean(of.outcomes.in_band())
        rows.append([name, *(f"{seconds:.1f}" for seconds in errors_s[-1]), f"{held:.1%}"])
    rows.append(["ratio", *(f"{ratio:.3f}" for ratio in errors_s[1] / errors_s[0]), ""])
    common.print_table(["Destination", "Mean time error, s", "Median, s", "In the band"], rows)


def coverage(scores: Scores) -> None:
    """The out-of-fold columns are stored in the model by the run that calibrated it."""
    held, sources = (scores.outcomes.in_radius(), scores.outcomes.in_band()), scores.cases.sources
    rows = []
    for name, group in ({"all": scores.predictions.ok} | scores.groups()).items():
        if (group := group & scores.predictions.ok).any():
            row = [name, f"{len(np.unique(sources[group])):,}"]
            row += [_share(values[group], sources[group]) for values in held]
            if stored := scores.model.spec.coverage.get(name):
                row += [f"{stored[0]:,.0f}", f"{stored[1]:.1%}", f"{stored[2]:.1%}"]
            rows.append(row + [""] * (7 - len(row)))
    header = ["Cases", "Trips", "In the radius", "In the band"]
    common.print_table([*header, "Out of fold: trips", "Radius", "Band"], rows)


def _chance_near(forecast: Forecast, pickups: Floats, seconds: float | None = None) -> Floats:
    return forecast.probability_near(
        longitude=pickups[:, 0], latitude=pickups[:, 1], within_m=WITHIN_M, free_within_s=seconds
    )


def _share(held: Floats, sources: Ints) -> str:
    low, high = mean_interval(held, sources)
    return f"{held.mean():.1%} ({100 * low:.1f} to {100 * high:.1f})"


@click.command(help=__doc__)
@inputs.data_folder
@inputs.model_option
@click.option("--plot", type=cli.FILE, help="Draw the chances of ending near a pickup.")
def main(data: Path, model: Path, plot: Path | None) -> None:
    scores = Scores(Predictor(model), inputs.porto_cases(data))
    forecast = scores.predictor.forecast(scores.cases.trips)
    place(scores, forecast, plot)
    place_and_time(scores, forecast)
    out_of_town(scores, forecast)
    known_destinations(scores)
    coverage(scores)


if __name__ == "__main__":
    cli.run(main)
