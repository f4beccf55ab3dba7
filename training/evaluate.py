"""python -m training.evaluate"""

import json
from pathlib import Path
from typing import Any

import click

from runtime import Predictor, Trips
from runtime.commands import cli
from runtime.core.trips import concatenate
from runtime.files.options import ReadOptions
from runtime.files.reader import Reader

from .data.cases import cut, with_answers
from .evaluation.scoring import Scores


@click.command()
@click.argument("model", type=cli.FILE)
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option(
    "--answers", type=cli.FILE, help="Where each trip ended, if FILE holds partial trips."
)
@click.option("--against", type=cli.FILE, metavar="OLD.onnx", help="Compare with another model.")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@click.option("--report", type=cli.FOLDER, help="Write index.html here.")
@cli.read_options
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
    reader = Reader(reading, predictor.info.timezone)
    chunks = reader.under_way(files) if answers else reader.finished(files)
    trips = concatenate([Trips([], []), *chunks])
    cases = (
        with_answers(trips, answers)
        if answers
        else cut(trips, predictor.info.interval_s, left_out=reader.left_out)
    )
    for reason, count in reader.left_out.items():
        cli.notice(f"note: {count:,} trips are not scored: {reason}")

    scores = Scores(predictor, cases)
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
    click.echo(json.dumps(figures, indent=2) if as_json else _as_text(figures))


def _as_text(figures: dict[str, Any]) -> str:
    def estimate(of: dict[str, Any], name: str, sign: str = "") -> str:
        low, high = of[f"{name}_interval"]
        return f"{of[name]:{sign}.3f} ({low:{sign}.3f} to {high:{sign}.3f})"

    def share(value: float | None) -> str:
        return "" if value is None else f"{value:.1%}"

    lines = [
        f"{figures['cases']:,} cases from {figures['trips']:,} trips, with 95% intervals",
        f"{'':15}{'mean km':28}median km",
        *(
            f"{name:15}{estimate(figures, f'{prefix}mean_km'):28}"
            f"{estimate(figures, f'{prefix}median_km')}"
            for name, prefix in (("model", ""), ("last position", "last_position_"))
        ),
    ]
    if "against" in figures:
        lines += [f"{'model - old':15}{estimate(figures['against'], 'difference_km', '+')}"]
    if figures["time_error_s"] is not None:
        lines += [
            f"\ntime left: mean absolute error {figures['time_error_s'] / 60:.2f} min; "
            f"RMSLE of the total {figures['total_time_rmsle']:.3f}"
        ]
    if figures["radius_coverage"] is not None:
        lines += [f"\n{'coverage':22}{'cases':>8}{'80% radius':>12}{'10-90% time':>13}"]
        lines += [
            f"{name:22}{of['cases']:8,}{share(of['radius_coverage']):>12}{share(of['time_coverage']):>13}"
            for name, of in ({"all": figures} | figures["coverage_by_group"]).items()
            if of["cases"]
        ]
    if refused := {name: n for name, n in figures["status_counts"].items() if name != "ok"}:
        lines += [
            "\nunanswered, and charged the last position's error: "
            + ", ".join(f"{n:,} {name}" for name, n in refused.items())
        ]
    return "\n".join(lines)


if __name__ == "__main__":
    cli.run(main)
