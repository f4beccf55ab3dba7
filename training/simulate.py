"""dropoff simulate"""

import json
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click
import numpy as np

from runtime import InputError, Predictor, Trips
from runtime.commands import cli, reader_flags
from runtime.commands.stands import read_stands
from runtime.core.trips import concatenate
from runtime.dispatch.advice import checked_stands
from runtime.dispatch.planning import EMPTY_WEIGHT
from runtime.engine.demand import Demand
from runtime.engine.spec import Spec
from runtime.files.options import ReadOptions
from runtime.files.reader import Reader
from runtime.predictor import model_of

from .evaluation.notes import Notes
from .evaluation.wording import counted

if TYPE_CHECKING:
    from .evaluation.replay.days import Day

_COUNT, _SHARE = click.IntRange(min=1), click.FloatRange(0, 1)
_SLACK_JOBS_EACH = 20
_OVERRUN_LOST_SHARE = 0.1


@click.command()
@click.argument("model", type=cli.FILE)
@click.argument("files", nargs=-1, required=True, metavar="TRIPS...")
@click.option(
    "--cabs",
    type=click.IntRange(1, 50_000),
    multiple=True,
    help="Your fleet. Repeat it for other sizes.  [default: the cabs at work in TRIPS]",
)
@click.option("--stands", "stands_file", type=cli.FILE, help="Where cabs wait, as CSV or GeoJSON.")
@click.option(
    "--tune-on",
    multiple=True,
    metavar="FILE",
    help="Trips to tune the rivals on. Repeatable.  [default: the first third of the days]",
)
@click.option(
    "--overlay",
    type=_COUNT,
    default=1,
    help="Lay this many dates over each other for one day's jobs, if TRIPS is a sample.",
)
@click.option("--days", type=_COUNT, default=8, show_default=True, help="The most days to report.")
@click.option(
    "--tuning-days", type=_COUNT, default=3, show_default=True, help="The most days to tune on."
)
@click.option("--known-share", type=_SHARE, default=0.0, help="Of jobs, with a known destination.")
@click.option("--ignore-share", type=_SHARE, default=0.0, help="Of drivers, who ignore advice.")
@click.option(
    "--empty-weight", type=float, default=EMPTY_WEIGHT, show_default=True, help="Dropoff's own."
)
@click.option("--workers", type=_COUNT, help="Processes.  [default: one for each core]")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@click.option("--report", type=cli.FOLDER, help="Write simulation.html here.")
@reader_flags.read_options
def main(
    model: Path,
    files: tuple[str, ...],
    cabs: tuple[int, ...],
    stands_file: Path | None,
    tune_on: tuple[str, ...],
    overlay: int,
    days: int,
    tuning_days: int,
    known_share: float,
    ignore_share: float,
    empty_weight: float,
    workers: int | None,
    as_json: bool,
    report: Path | None,
    reading: ReadOptions,
) -> None:
    """Replay finished TRIPS as days of jobs, to see what Dropoff's plans and advice would save.

    TRIPS should be six dates or more that MODEL was not trained on.
    """
    from .evaluation.replay import report as page
    from .evaluation.replay import words
    from .evaluation.replay.days import days_of
    from .evaluation.replay.shift import Streets
    from .evaluation.replay.study import Study
    from .evaluation.replay.traffic import Traffic

    # All that can be refused is refused before any long work.
    predictor, notes = Predictor(model), Notes()
    predictor.forecast([]).assign([], empty_weight=empty_weight)
    spec, info = model_of(predictor).spec, predictor.info
    if np.isnan([known_share, ignore_share]).any():
        raise InputError("--known-share and --ignore-share must be from 0 to 1")
    if known_share:
        model_of(predictor).require_destinations("--known-share")
    stands = read_stands(stands_file) if stands_file else None
    stand_points = checked_stands(stands, info.area) if stands else None
    if report:
        report.mkdir(parents=True, exist_ok=True)

    def read(paths: Sequence[str], use: str) -> list["Day"]:
        reader = Reader(replace(reading, notify=notes), info.timezone, info.area)
        trips = concatenate([Trips([], []), *reader.finished(paths)])
        try:
            return days_of(trips, info, overlay, reader.left_out)
        finally:  # If nothing is left, these say why.
            for reason, count in (+reader.left_out).items():
                notes(f"note: {counted(count, 'trip')} not {use}: {reason}")

    given = read(files, "replayed")
    tuning, reported = _apart(given, read(tune_on, "tuned on") if tune_on else None)
    demand = spec.demand or _demand_of(tuning, spec, notes)
    tuning, reported = _spread(tuning, tuning_days), _spread(reported, days)
    dates = [[str(date) for date in day.dates] for day in reported]
    if any(
        (info.first_date or "z") <= date <= (info.last_date or "") for of in dates for date in of
    ):
        notes(
            "warning: some replayed dates lie between the model's first and last training days; "
            "unless these trips were held out, Dropoff looks better than it would be"
        )

    if stand_points is None:
        stand_points = spec.plane.to_degrees(demand.hubs_km)
    streets = Streets(Traffic(reported, spec.plane), stand_points, known_share, ignore_share)
    study = Study(predictor, demand, streets, stands, empty_weight, workers or os.cpu_count() or 1)
    fleets = study.run(_sizes(cabs, reported, notes), tuning, reported)
    if (lost := min(of["lost_share"] for of in fleets[0]["rules"].values())) > _OVERRUN_LOST_SHARE:
        notes(f"warning: in your fleet every rule loses {lost:.0%} of the jobs; try more cabs")

    figures = {
        "warnings": notes,
        "files": {
            "model": str(model),
            "trips": files,
            "tune_on": tune_on,
            "stands": stands_file and str(stands_file),
        },
        "model_id": info.id,
        "jobs": sum(map(len, reported)),
        "days": dates,
        "tuning_days": [[str(date) for date in day.dates] for day in tuning],
        "known_share": known_share,
        "ignore_share": ignore_share,
        "empty_weight": empty_weight,
        "fleets": fleets,
    }
    figures = dict(zip(("decision", "verdict"), words.verdict(figures), strict=True)) | figures
    click.echo(json.dumps(figures, indent=2) if as_json else words.as_text(figures))
    if report:
        cli.notice(f"wrote {page.write_report(figures, report)}")


def _apart(days: list["Day"], others: list["Day"] | None) -> tuple[list["Day"], list["Day"]]:
    """The days to tune on, and those to report. No date is in both."""
    if others is None:
        third = (len(days) + 1) // 3
        others, days = days[:third], days[third:]
    dates = {date for day in days for date in day.dates}
    if not (tuning := [day for day in others if dates.isdisjoint(day.dates)]):
        raise InputError(
            "the rivals need another day to be tuned on: give trips of more dates, "
            "in TRIPS or with --tune-on"
        )
    return tuning, days


def _spread(days: list["Day"], most: int) -> list["Day"]:
    """At most so many, each from the middle of an equal run."""
    runs = np.array_split(range(len(days)), min(most, len(days)))
    return [days[run[len(run) // 2]] for run in runs]


def _demand_of(days: list["Day"], spec: Spec, notes: Notes) -> Demand:
    from .fitting.demand import learn_demand

    pickups = np.concatenate([day.pickups for day in days])
    demand = learn_demand(pickups, np.concatenate([day.trips.start_time for day in days]), spec)
    if demand is None:
        raise InputError("the model has no demand, and the tuning days have too few trips for one")
    notes(
        "note: the model has no demand, so one was learnt from the tuning days; to advise real "
        "cabs, add one with `dropoff export MODEL --refit --trips TRIPS -o NEW`"
    )
    return demand


def _sizes(given: Sequence[int], days: list["Day"], notes: Notes) -> list[int]:
    """The reader's own fleet first. Real fleets are slack, so one such is always played."""
    from .evaluation.replay.days import cabs_at_work

    slack = max(round(sum(map(len, days)) / len(days) / _SLACK_JOBS_EACH), 1)
    if at_work := cabs_at_work(days):
        why = "so many have a fare in a usual day's busiest three hours"
    else:
        why = f"they have no taxi ids, and that gives each cab {_SLACK_JOBS_EACH} jobs a day"
    (cli.notice if given else notes)(f"note: the trips suggest --cabs {at_work or slack}: {why}")
    sizes = list(dict.fromkeys(given or [at_work or slack]))
    return sizes + [slack] * (max(sizes) < 0.9 * slack)


if __name__ == "__main__":
    cli.run(main)
