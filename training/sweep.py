"""python -m training.sweep"""

from dataclasses import replace
from pathlib import Path

import click

from runtime.commands import cli, reader_flags
from runtime.commands.whole_file import refuse_to_overwrite, whole_file
from runtime.core.errors import InputError
from runtime.engine.session import DEVICES
from runtime.files.options import ReadOptions

from .data.describe import describe
from .data.reading import read
from .recipes import DEFAULT, OPTIMISERS, RECIPES, SCHEDULES

RATES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3)


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option(
    "--recipe", "name", type=click.Choice(list(RECIPES)), default=DEFAULT.name, metavar="NAME"
)
@click.option("--optimiser", type=click.Choice(OPTIMISERS), help="[default: the recipe's]")
@click.option("--schedule", type=click.Choice(SCHEDULES), help="[default: the recipe's]")
@click.option("--prefixes", type=click.IntRange(min=1), default=200_000, show_default=True)
@click.option("--batch-size", type=click.IntRange(min=1), help="[default: the recipe's]")
@click.option("--timezone", metavar="ZONE", help="[default: that of the city's position]")
@click.option("--device", type=click.Choice(DEVICES), default="auto", show_default=True)
@click.option("--seed", type=click.IntRange(0, 2**31), default=0, show_default=True)
@click.option(
    "--plot",
    type=cli.FILE,
    default="sweep.png",
    show_default=True,
)
@reader_flags.read_options
def main(
    files: tuple[str, ...],
    name: str,
    optimiser: str | None,
    schedule: str | None,
    prefixes: int,
    batch_size: int | None,
    timezone: str | None,
    device: str,
    seed: int,
    plot: Path,
    reading: ReadOptions,
) -> None:
    """Try six learning rates on short runs, draw how they converge, and name the best."""
    from runtime.commands.plot import image_format

    from .evaluation import charts
    from .fitting import run
    from .fitting.device import choose_device, within_gpu_memory
    from .fitting.loop import DivergedError

    refuse_to_overwrite(plot, *files)
    form, torch_device = image_format(plot), choose_device(device)
    recipe = RECIPES[name]
    recipe = replace(
        recipe,
        optimiser=optimiser or recipe.optimiser,
        schedule=schedule or recipe.schedule,
        prefixes=prefixes,
        batch_size=batch_size or recipe.batch_size,
    )
    with whole_file(plot) as file, within_gpu_memory():
        data, timezone, account = read(files, reading, timezone)
        cli.notice(account)
        data.require_enough()
        spec = describe(data, recipe, timezone, "")
        centres_km, curves, errors_km = None, {}, {}
        for rate in RATES:
            state = run.start(
                data, replace(spec, learning_curve=[]), replace(recipe, rate=rate), seed, centres_km
            )
            centres_km = state.network.centres_km.detach().double().numpy()
            try:
                run.finish(state, data, None, lambda _: None, torch_device)
                errors_km[rate] = state.spec.info.validation["mean_km"]
            except DivergedError:
                pass
            curves[f"{rate:g}"] = state.spec.learning_curve
            click.echo(
                f"rate {rate:<6g} "
                + (f"{errors_km[rate]:.3f} km" if rate in errors_km else "diverged")
            )
        if not errors_km:
            raise InputError("every rate diverged: try another optimiser")
        charts.learning_curves(curves, legend="rate").savefig(file, format=form)
    click.echo(f"best: --rate {min(errors_km, key=errors_km.__getitem__):g}; curves are in {plot}")


if __name__ == "__main__":
    cli.run(main)
