"""dropoff evaluate"""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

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
from .evaluation.notes import Notes
from .evaluation.scoring import Scores, UnansweredError, slowing_share
from .evaluation.text import as_text
from .evaluation.verdict import decision, verdict
from .evaluation.wording import percent, scope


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

        report.mkdir(parents=True, exist_ok=True)  # A bad folder is refused before any work.
    notes = Notes()
    predictor = Predictor(model)
    old = Predictor(against) if against else None
    # A finished trip's destination is its end, whatever its columns say.
    options = replace(reading, known_destinations=bool(answers) and reading.known_destinations)
    reader = Reader(replace(options, notify=notes), predictor.info.timezone, predictor.info.area)
    interval_s = predictor.info.interval_s
    if answers:
        cases = with_answers(concatenate([Trips([], []), *reader.under_way(files)]), answers)
        given, slowing = len(np.unique(cases.sources)), None
    else:
        trips = concatenate([Trips([], []), *reader.finished(files)])
        given, slowing = len(trips) + reader.left_out.total(), slowing_share(trips, interval_s)
        try:
            cases = cut(trips, interval_s, left_out=reader.left_out)
        finally:  # If nothing is left, these say why.
            for reason, count in (+reader.left_out).items():
                notes(f"note: {count:,} trips are not scored: {reason}")
        if reading.known_destinations:
            cases = _told_their_ends(cases)

    try:
        scores = Scores(predictor, cases)
    except UnansweredError as error:
        if not reader.has_pairs:
            raise
        raise InputError(with_order_option(error.problem, reading.latitude_first)) from None
    figures: dict[str, Any] = scores.summary() | {
        "trips_in_files": given,
        "left_out": dict(+reader.left_out),
        "unscored_share": reader.left_out.total() / given,
        "slowing_share": slowing,
    }
    if old:
        figures["against"] = scores.against(Scores(old, cases))
    for path, of_model in ((model, figures), (against, figures.get("against", {}))):
        if share := of_model.get("training_overlap_share"):
            notes(
                f"warning: {percent(share)} of the cases fall within the training dates of {path}; "
                "if it learnt these very trips, its figures flatter it"
            )
    code, headline, _ = decision(figures)
    figures = {
        "decision": code,
        "verdict": [headline, scope(figures), *verdict(figures)],
        "warnings": notes,
        "files": {
            "model": str(model),
            "trips": files,
            "answers": answers and str(answers),
            "against": against and str(against),
        },
        **figures,
    }
    click.echo(json.dumps(figures, indent=2) if as_json else as_text(figures, predictor.info))
    if report:
        cli.notice(f"wrote {write_report(scores, figures, report)}")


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
