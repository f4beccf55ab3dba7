"""python -m export"""

from pathlib import Path

import click

from runtime import Trips
from runtime.commands import cli, reader_flags
from runtime.commands.whole_file import refuse_to_overwrite, whole_file
from runtime.core.trips import concatenate
from runtime.engine.model import Model
from runtime.files.options import ReadOptions
from runtime.files.reader import Reader


@click.command()
@click.argument("source", type=click.Path(path_type=Path), metavar="RUN_OR_MODEL")
@click.option("-o", "--output", required=True, type=cli.FILE)
@click.option(
    "--standalone", is_flag=True, help="Write a graph that takes a raw trace, for other languages."
)
@click.option("--int8", is_flag=True, help="Do the large matrix products in 8-bit integers.")
@click.option(
    "--refit", is_flag=True, help="Learn the drive times and the demand afresh; keep the network."
)
@click.option(
    "--trips",
    "trip_files",
    multiple=True,
    metavar="FILE",
    help="Finished trips, for --refit and --int8. Repeatable.",
)
@reader_flags.read_options
def main(
    source: Path,
    output: Path,
    standalone: bool,
    int8: bool,
    refit: bool,
    trip_files: tuple[str, ...],
    reading: ReadOptions,
) -> None:
    """Write a finished run as one ONNX file, once it is shown to agree with PyTorch.

    --standalone, --int8 and --refit also take a model that was exported before.
    """
    if (int8 or refit) != bool(trip_files):
        raise click.UsageError("--trips goes with --int8 or --refit: each needs finished trips")
    # A model may well be written into its run's folder, and written again.
    refuse_to_overwrite(output, *([] if source.is_dir() else [source]), *trip_files)
    with whole_file(output) as file:
        is_model = source.is_file() or (source.suffix == ".onnx" and not source.is_dir())
        if is_model and not (standalone or int8 or refit):
            raise click.UsageError(f"{source} is not a run: add --standalone, --int8 or --refit")
        model, proofs = (Model.load(source), []) if is_model else _frozen(source, output)
        if refit:
            from .refit import refitted

            model, news = refitted(model, trip_files, reading)
            proofs.append(news)
        if int8:
            from .int8_gate import account, gated_int8

            chunks = Reader(reading, model.spec.info.timezone).finished(trip_files)
            model, changes = gated_int8(model, concatenate([Trips([], []), *chunks]))
            proofs.append(f"in int8 {account(changes)}")
        graph = model.graph
        if standalone:
            from .standalone import standalone_graph
            from .standalone_host import require_agreement

            graph = standalone_graph(model)
            proofs.append(f"within {require_agreement(graph, model):.3f} m of the runtime")
        file.write(graph)
    click.echo(f"wrote {output}: {len(graph) / 1e6:.2f} MB, {'; '.join(proofs)}")
    if callers := model.spec.vocabularies.get("caller_id"):
        cli.notice(
            f"note: the file holds {len(callers):,} caller ids in the clear; "
            "to be without them, train afresh and leave out --with-callers"
        )


def _frozen(run: Path, output: Path) -> tuple[Model, list[str]]:
    from training.fitting.checkpoint import FILE_NAME, Checkpoint

    from .freeze import proven

    refuse_to_overwrite(output, run / FILE_NAME)
    graph, gap_m = proven(Checkpoint.load(run))
    return Model(graph, "cpu"), [f"within {gap_m:.3f} m of PyTorch"]


if __name__ == "__main__":
    cli.run(main)
