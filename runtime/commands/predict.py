"""The `predict` command."""

import io
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import click

from ..core.clock import required_seconds
from ..core.errors import InputError
from ..core.predictions import Predictions, mark_stale
from ..core.status import STALE, Problem
from ..core.trips import Trips
from ..engine.session import DEVICES
from ..files.options import ReadOptions
from ..files.reader import Reader
from ..predictor import BUNDLED_MODEL, Predictor
from . import cli, reader_flags
from .answering import answer, suggest_order
from .co_process import CoProcess
from .whole_file import refuse_to_overwrite, whole_file
from .writers import WRITERS, Batch


@click.command()
@click.argument("files", nargs=-1, metavar="[FILE|FOLDER|-]...")
@click.option("--model", type=cli.FILE, default=BUNDLED_MODEL, help="[default: the Porto model]")
@click.option("--device", type=click.Choice(DEVICES), default="cpu", show_default=True)
@click.option(
    "--format", "form", type=click.Choice(list(WRITERS)), default="csv", show_default=True
)
@click.option("-o", "--output", type=cli.FILE, help="Write here instead of to standard output.")
@click.option(
    "--zones", "zones_file", type=cli.FILE, help="Add a probability for each GeoJSON zone."
)
@click.option("--plot", type=cli.FILE, help="Draw the first answers to this image file.")
@click.option("--at", metavar="TIME", help="Answer a log as of this time.  [default: its end]")
# A fleet waits 300 s, as it would send a passenger that cab. Here the status is only a label, and
# an export's cabs end minutes apart, since their trackers upload in batches.
@click.option(
    "--stale-after-s",
    type=cli.POSITIVE,
    default=1800.0,
    show_default=True,
    help="Mark a log's trips as stale after so long a silence.",
)
@reader_flags.known_destinations
@reader_flags.read_options
def main(
    files: tuple[str, ...],
    model: Path,
    device: str,
    form: str,
    output: Path | None,
    zones_file: Path | None,
    plot: Path | None,
    at: str | None,
    stale_after_s: float,
    reading: ReadOptions,
) -> None:
    """Say where and when each trip in FILE will end.

    With "-" and --format jsonl, each JSON line on standard input is answered as it arrives.
    """
    if not files and sys.stdin.isatty():
        raise InputError("name a file of trips, or pipe one in; --help lists the options")
    files = files or ("-",)
    for target in (output, plot):
        refuse_to_overwrite(target, *files, model, zones_file or "")
    if output and plot and output.resolve() == plot.resolve():
        raise InputError(f"two outputs would both be written to {plot}: give each its own file")
    predictor = Predictor(model, device=device)
    reader = Reader(reading, predictor.info.timezone, predictor.info.area)
    zones = None
    if zones_file:
        from ..dispatch.zones import Zones

        zones = Zones(zones_file)
        predictor.forecast([]).probability_in(zones)  # Fail before any trip is read.
    if plot:
        from .plot import Picture

        picture = Picture(predictor, plot)

    def answers(chunks: Iterator[Trips]) -> Iterator[Batch]:
        for trips in chunks:
            batch = answer(predictor, trips, zones)
            if reader.now_s is not None:
                mark_stale(batch[0], reader.now_s, stale_after_s)
                if at is None:
                    _note_staleness(batch[0])
            if reader.has_pairs:
                suggest_order(batch[0], reading.latitude_first)
            if plot:
                picture.add(trips, batch[0])
            yield batch

    with ExitStack() as stack:
        if files == ("-",) and form == "jsonl" and not (output or plot or at or reading.header):
            server = CoProcess(predictor, zones, reader.clock, reading)
            header = server.serve(sys.stdin.buffer)
            if header is None:
                return
            files = (_spooled(header, stack),)
        file = stack.enter_context(whole_file(output))
        out = io.TextIOWrapper(file, "utf-8", "backslashreplace", newline="")
        stack.callback(out.detach)
        WRITERS[form](answers(reader.under_way(files, _instant(at, reader))), out)
        if plot:
            picture.save()


def _note_staleness(predictions: Predictions) -> None:
    if (stale := int((predictions.status == STALE).sum())) >= max(len(predictions) / 2, 1):
        cli.notice(
            f"note: {stale:,} of {len(predictions):,} trips had gone silent by the log's end, and "
            "are stale; --at TIME answers the log as it stood earlier"
        )


def _spooled(first_line: bytes, stack: ExitStack) -> str:
    path = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "standard-input"
    with path.open("wb") as file:
        file.write(first_line)
        shutil.copyfileobj(sys.stdin.buffer, file)
    return str(path)


def _instant(text: str | None, reader: Reader) -> float | None:
    if text is None:
        return None
    problems: dict[int, Problem] = {}
    (seconds,) = reader.clock.column([text], "--at", problems)
    if problems:
        raise InputError(problems[0].message)
    return required_seconds(seconds)
