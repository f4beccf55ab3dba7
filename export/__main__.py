"""python -m export"""

from pathlib import Path

import click

from runtime.commands import cli
from runtime.files.whole_file import refuse_to_overwrite


@click.command()
@click.argument("run", type=cli.FOLDER)
@click.option("-o", "--output", required=True, type=cli.FILE)
def main(run: Path, output: Path) -> None:
    """Write the finished RUN as one ONNX file, once it is shown to agree with PyTorch."""
    from training.fitting.checkpoint import FILE_NAME, Checkpoint

    from .freeze import export

    refuse_to_overwrite(output, run / FILE_NAME)
    state = Checkpoint.load(run)
    gap_m = export(state, output)
    click.echo(
        f"wrote {output}: {output.stat().st_size / 1e6:.2f} MB, within {gap_m:.3f} m of PyTorch"
    )
    if callers := state.spec.vocabularies.get("caller_id"):
        cli.notice(
            f"note: the file holds {len(callers):,} caller ids; if they are phone numbers, "
            "pseudonymise them or train with --without-callers"
        )


if __name__ == "__main__":
    cli.run(main)
