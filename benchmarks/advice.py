"""How well the pickups are foreseen, and what advice to idle cabs costs.

The demand is learnt from the training days. It is scored on each hour of the test days that has a
training day a week before. What advice is worth comes from `dropoff simulate`.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import click
import numpy as np

if not __package__:  # Run by its path.
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks import common, inputs, timing
from benchmarks.dispatch import NOW_S
from runtime import Forecast, Predictor, Trips
from runtime.commands import cli
from runtime.core.arrays import Floats
from runtime.dispatch.pickups import Outlook
from runtime.engine.model import Model
from runtime.engine.spec import Spec
from runtime.predictor import model_of
from training.fitting.demand import learn_demand

HOUR_S, WEEK_S = 3600, 7 * 86_400
WEEKS = 4
SQUARE_KM = 1.0
FLEETS = (448, 0.2), (448, 0.6), (5000, 0.2), (5000, 0.6)  # Cabs, and the share that is idle.
JOBS_AN_HOUR = 1  # For each cab.


def pickups_of(path: Path, spec: Spec) -> Floats:
    """Rows of time, longitude and latitude."""
    trips = inputs.finished_trips(path)
    rows = np.flatnonzero(trips.lengths)
    pickups = np.column_stack([trips.begin_times()[rows], trips.points[trips.starts[rows]]])
    return pickups.compress(spec.info.area.holds(pickups[:, 1:]), axis=0)


def errors(learnt: Floats, tested: Floats, spec: Spec) -> Iterator[list[str]]:
    """Of the pickups in each square in each hour."""

    def hour(pickups: Floats, start_s: float, weight: float = 1) -> Floats:
        is_then = (start_s <= pickups[:, 0]) & (pickups[:, 0] < start_s + HOUR_S)
        return np.insert(spec.plane.to_km(pickups[is_then, 1:]), 2, weight, axis=1)

    def foreseen(start_s: float, watched_s: float) -> Floats:
        assert spec.demand
        due = Outlook(spec.demand, spec, start_s, tested, watched_s).within(HOUR_S)
        return np.column_stack([due.places_km, due.pickups])

    known_s, hours_s = (set(of[:, 0] // HOUR_S * HOUR_S) for of in (learnt, tested))
    misses: dict[str, list[float]] = {}
    scored = 0
    for start_s in sorted(hours_s):
        weeks_s = [start_s - WEEK_S * week for week in range(1, WEEKS + 1)]
        if weeks_s[0] not in known_s:
            continue
        weeks_s = [week_s for week_s in weeks_s if week_s in known_s]
        truth = hour(tested, start_s, -1)
        scored += len(truth)
        for name, guess in {
            "The same hour last week": hour(learnt, weeks_s[0]),
            f"Its mean over {WEEKS} weeks": np.concatenate(
                [hour(learnt, week_s, 1 / len(weeks_s)) for week_s in weeks_s]
            ),
            "The learnt demand": foreseen(start_s, 0),
            "With the hour before": foreseen(start_s, HOUR_S * (start_s - HOUR_S in hours_s)),
        }.items():
            both = np.concatenate([guess, truth])
            squares = np.unique(both[:, :2] // SQUARE_KM @ [1, 1j], return_inverse=True)[1]
            misses.setdefault(name, []).extend(np.bincount(squares, both[:, 2]))
    first = next(iter(misses.values()))
    for name, gaps in misses.items():
        ratio = np.linalg.norm(gaps) / np.linalg.norm(first)
        yield [name, f"{np.abs(gaps).sum() / scored:.3f}", f"{ratio:.3f}"]


def costs(model: Model, cases: Trips, cabs: int, idle_share: float, seconds: float) -> list[str]:
    """Each advice is on a new forecast, so that none finds work left done by the one before."""
    random, idle = np.random.default_rng(0), round(idle_share * cabs)
    drawn = cases.take(random.integers(len(cases), size=cabs))
    trips = inputs.as_objects(drawn)
    for trip in trips:
        trip.start_time = NOW_S - model.spec.info.interval_s * len(trip.points)
    points = cases.points[random.choice(cases.starts, JOBS_AN_HOUR * cabs)]
    seen = np.column_stack([NOW_S - random.uniform(0, HOUR_S, len(points)), points])
    assert model.spec.demand
    hubs = dict(enumerate(model.plane.to_degrees(model.spec.demand.hubs_km).tolist()))

    def advice_ns(stands: dict[str, list[float]] | None) -> int:
        forecast = Forecast(
            model,
            *model.distribution(trips[idle:]),
            now_s=NOW_S,
            idle_ids=np.arange(idle).astype(str).astype(object),
            idle_points=drawn.points[drawn.ends[:idle] - 1],
            recent_pickups=lambda: seen,
            watched_s=HOUR_S,
        )
        return timing.duration_ns(lambda: forecast.advise(stands=stands))

    turns_ns: list[list[int]] = []
    while len(turns_ns) < 3 or np.sum(turns_ns) < seconds * 1e9:
        from_scratch_ns = timing.duration_ns(lambda: model.distribution(trips))
        stands = {str(number): point for number, point in hubs.items()}
        turns_ns.append([from_scratch_ns, advice_ns(stands), advice_ns(None)])
    forecast_ms, *advice_ms = np.median(turns_ns, axis=0) / 1e6
    cells = [cell for ms in advice_ms for cell in (f"{ms:.1f}", f"{ms / forecast_ms:.2f}")]
    return [f"{cabs:,}, {idle_share:.0%} idle", f"{forecast_ms:.1f}", *cells]


@click.command(help=__doc__)
@inputs.data_folder
@inputs.model_option
@click.option("--seconds", type=cli.POSITIVE, default=2.0, help="For each fleet.")
def main(data: Path, model: Path, seconds: float) -> None:
    engine = model_of(Predictor(model))
    spec = replace(engine.spec, demand=None)
    learnt, tested = (pickups_of(data / f"porto-{part}.csv", spec) for part in ("train", "test"))
    engine.spec = spec = replace(spec, demand=learn_demand(learnt[:, 1:], learnt[:, 0], spec))
    header = ["Forecast", "Absolute error for each pickup", "Root mean square, to the first"]
    common.print_table(header, errors(learnt, tested, spec))

    print(common.hardware(), end="\n\n")
    cases = inputs.porto_cases(data).trips
    header = ["Cabs", "Forecast of all, ms", "With stands, ms", "Ratio", "Without, ms", "Its ratio"]
    common.print_table(header, (costs(engine, cases, *fleet, seconds) for fleet in FLEETS))


if __name__ == "__main__":
    cli.run(main)
