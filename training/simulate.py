"""python -m training.simulate"""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import click
import numpy as np

from runtime import InputError, Predictor, Trips
from runtime.commands import cli, reader_flags
from runtime.core.trips import concatenate
from runtime.files.options import ReadOptions
from runtime.files.reader import Reader

_COUNT = click.IntRange(min=1)
_Day = TypeVar("_Day")


@click.command()
@click.argument("model", type=cli.FILE)
@click.argument("files", nargs=-1, required=True, metavar="TRIPS...")
@click.option(
    "--cabs",
    type=click.IntRange(1, 50_000),
    required=True,
    help="The normal fleet. The tight one has a tenth fewer, and the slack one a tenth more.",
)
@click.option(
    "--tune-on",
    multiple=True,
    metavar="FILE",
    help="Trips to tune the rules on. Repeatable.  [default: the first third of the days]",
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
@click.option("--workers", type=_COUNT, help="Processes.  [default: one for each core]")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@click.option(
    "--report", type=cli.FOLDER, help="Write index.html here, with every setting charted."
)
@reader_flags.read_options
def main(
    model: Path,
    files: tuple[str, ...],
    cabs: int,
    tune_on: tuple[str, ...],
    overlay: int,
    days: int,
    tuning_days: int,
    workers: int | None,
    as_json: bool,
    report: Path | None,
    reading: ReadOptions,
) -> None:
    """Replay finished TRIPS as days of jobs, and compare ways of dispatching them.

    TRIPS must span two dates or more, and should be trips that MODEL was not trained on. Each day
    is played dozens of times, so a large fleet takes a long while: try --days 2
    --tuning-days 1 first.
    """
    from .evaluation.replay.demand import Day, days_of
    from .evaluation.replay.report import write_report
    from .evaluation.replay.study import Study
    from .evaluation.replay.tables import as_text

    predictor = Predictor(model)
    predictor.forecast([]).assign([])  # A model that cannot plan says so before any long work.
    if report:
        report.mkdir(parents=True, exist_ok=True)

    def read(paths: Sequence[str]) -> list[Day]:
        reader = Reader(reading, predictor.info.timezone)
        trips = concatenate([Trips([], []), *reader.finished(paths)])
        try:
            return days_of(trips, predictor.info, overlay, reader.left_out)
        finally:  # If nothing is left, these say why.
            for reason, count in (+reader.left_out).items():
                cli.notice(f"note: {count:,} trips are not replayed: {reason}")

    reported = read(files)
    if tune_on:
        dates = {date for day in reported for date in day.dates}
        tuning = [day for day in read(tune_on) if dates.isdisjoint(day.dates)]
    else:
        third = (len(reported) + 1) // 3
        tuning, reported = reported[:third], reported[third:]
    if not tuning:
        raise InputError(
            "the rules need another day to be tuned on: give trips of more dates, "
            "in TRIPS or with --tune-on"
        )
    reported, tuning = _spread(reported, days), _spread(tuning, tuning_days)

    study = Study(predictor, tuning, reported, cabs, workers or os.cpu_count() or 1)
    if cabs > max(map(len, reported)):
        cli.notice("note: there are more cabs than jobs in a day: lower --cabs, or use --overlay")
    figures = study.run(with_trade_offs=report is not None)
    click.echo(json.dumps(figures, indent=2) if as_json else as_text(figures))
    if report:
        cli.notice(f"wrote {write_report(figures, report)}")


def _spread(days: list[_Day], most: int) -> list[_Day]:
    """At most so many, each from the middle of an equal run."""
    runs = np.array_split(range(len(days)), min(most, len(days)))
    return [days[run[len(run) // 2]] for run in runs]


if __name__ == "__main__":
    cli.run(main)
