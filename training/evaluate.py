"""python -m training.evaluate"""

import json
from dataclasses import replace
from pathlib import Path

import click
import numpy as np

from runtime import Predictor, Trips
from runtime.commands import cli, reader_flags
from runtime.commands.answering import with_order_option
from runtime.core.errors import InputError
from runtime.core.trips import concatenate
from runtime.files.options import ReadOptions
from runtime.files.reader import Reader

from .data.cases import Cases, cut, with_answers
from .evaluation.scoring import Scores, UnansweredError
from .evaluation.text import as_text


@click.command()
@click.argument("model", type=cli.FILE)
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option(
    "--answers", type=cli.FILE, help="Where each trip ended, if FILE holds partial trips."
)
@click.option("--against", type=cli.FILE, metavar="OLD.onnx", help="Compare with another model.")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@click.option("--report", type=cli.FOLDER, help="Write index.html here.")
@click.option(
    "--known-destinations",
    is_flag=True,
    help="Tell the model each destination: a finished trip's end, or a partial trip's columns.",
)
@reader_flags.read_options
def main(
    model: Path,
    files: tuple[str, ...],
    answers: Path | None,
    against: Path | None,
    as_json: bool,
    report: Path | None,
    reading: ReadOptions,
) -> None:
    """Score MODEL on finished trips, or on partial trips and their answers."""
    if report:
        from .evaluation.report import write_report

    predictor = Predictor(model)
    old = Predictor(against) if against else None
    # A finished trip's destination is its end, whatever its columns say.
    options = reading if answers else replace(reading, known_destinations=False)
    reader = Reader(options, predictor.info.timezone, predictor.info.area)
    if answers:
        cases = with_answers(concatenate([Trips([], []), *reader.under_way(files)]), answers)
    else:
        trips = concatenate([Trips([], []), *reader.finished(files)])
        cases = cut(trips, predictor.info.interval_s, left_out=reader.left_out)
        if reading.known_destinations:
            cases = _told_their_ends(cases)
    for reason, count in reader.left_out.items():
        cli.notice(f"note: {count:,} trips are not scored: {reason}")

    try:
        scores = Scores(predictor, cases)
    except UnansweredError as error:
        if not reader.has_pairs:
            raise
        raise InputError(with_order_option(error.problem, reading.latitude_first)) from None
    figures = scores.summary()
    if old:
        figures["against"] = scores.against(Scores(old, cases))
    for path, of_model in ((model, figures), (against, figures.get("against", {}))):
        if share := of_model.get("training_overlap_share"):
            cli.notice(
                f"warning: {share:.0%} of the cases fall within the training dates of {path}; "
                "if it learnt these very trips, its figures flatter it"
            )
    if report:
        cli.notice(f"wrote {write_report(scores, figures, report)}")
    click.echo(json.dumps(figures, indent=2) if as_json else as_text(figures))


def _told_their_ends(cases: Cases) -> Cases:
    """Less those at their trip's last fix, which would be asked the time to the cab's own place."""
    rows = np.flatnonzero(cases.remaining_s > 0)
    if not len(rows):
        raise InputError("no finished trip has a fix before its end")
    trips = cases.trips.take(rows)
    trips.destination = cases.destinations[rows]
    return Cases(trips, trips.destination, cases.remaining_s[rows], cases.sources[rows])


if __name__ == "__main__":
    cli.run(main)
