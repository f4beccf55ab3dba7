"""python -m training.train"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from runtime.commands import cli
from runtime.commands.cli import notice
from runtime.core.errors import InputError
from runtime.engine.session import DEVICES
from runtime.engine.spec import Spec
from runtime.files.options import ReadOptions
from runtime.files.reader import Reader

from .data import dataset
from .data.dataset import City, Dataset
from .data.describe import describe
from .recipes import DEFAULT, OPTIMISERS, RECIPES, SCHEDULES, Recipe

# A refreshed network starts near a good answer, and a full rate would throw that away.
REFRESH_RATE_SHARE = 0.1

_RECIPE_DEFAULT = "[default: the recipe's]"


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--out", "folder", type=cli.FOLDER, metavar="RUN", help="A new folder for the run.")
@click.option(
    "--recipe",
    "recipe_name",
    type=click.Choice(list(RECIPES)),
    metavar="NAME",
    help=f"One of {', '.join(RECIPES)}.",
)
@click.option("--timezone", metavar="ZONE", help="The city's, as in Europe/Lisbon.  [default: UTC]")
@click.option("--device", type=click.Choice(DEVICES), default="auto", show_default=True)
@click.option("--resume", is_flag=True, help="Go on with the run in --out, from the same files.")
@click.option(
    "--init", type=cli.FOLDER, metavar="RUN", help="Refresh this finished run on the files."
)
@click.option("--dry-run", is_flag=True, help="Show how the files are read, and stop.")
@click.option("--without-callers", is_flag=True, help="Neither learn nor store caller ids.")
@click.option(
    "--interval-s", type=cli.POSITIVE, help="Seconds between fixes.  [default: the log's, or 15]"
)
@click.option("--credit", default="", help="Where the data came from; stored in the model.")
@click.option("--seed", type=click.IntRange(0, 2**31), help="[default: 0]")
@click.option(
    "--prefixes", type=click.IntRange(min=1), help="How many to train on.  [default: by the data]"
)
@click.option("--batch-size", type=click.IntRange(min=1), help=_RECIPE_DEFAULT)
@click.option("--optimiser", type=click.Choice(OPTIMISERS), help=_RECIPE_DEFAULT)
@click.option("--schedule", type=click.Choice(SCHEDULES), help=_RECIPE_DEFAULT)
@click.option("--rate", type=cli.POSITIVE, help=_RECIPE_DEFAULT)
@click.option(
    "--compile", "compiled", is_flag=True, help="Use torch.compile, with CUDA graphs on a GPU."
)
@cli.read_options
def main(
    files: tuple[str, ...],
    folder: Path | None,
    recipe_name: str | None,
    timezone: str | None,
    device: str,
    resume: bool,
    init: Path | None,
    dry_run: bool,
    without_callers: bool,
    interval_s: float | None,
    credit: str,
    seed: int | None,
    compiled: bool,
    reading: ReadOptions,
    **settings: Any,
) -> None:
    """Train a model on the finished trips in each FILE."""
    from .fitting import run
    from .fitting.checkpoint import FILE_NAME, Checkpoint

    if folder is None and not dry_run:
        raise click.UsageError("name a folder for the run with --out")
    torch_device = run.choose_device(device)
    resumed = None
    if folder and not dry_run:
        if resume and (folder / FILE_NAME).exists():
            resumed = Checkpoint.load(folder)
        else:
            _require_unused(folder)
    earlier = resumed or (Checkpoint.load(init) if init else None)

    settings = {name: value for name, value in settings.items() if value is not None}
    if earlier:
        info = earlier.spec.info
        given = {"recipe": recipe_name, "timezone": timezone, "interval_s": interval_s}
        given |= settings | {"seed": seed} if resumed else {}
        _require_unchanged(given, vars(earlier.recipe) | vars(info) | {"seed": earlier.seed})
        if without_callers and "caller_id" in info.inputs:
            raise InputError("that run has learnt callers: train afresh to be without them")
        if not (resumed or earlier.finished):
            raise InputError(f"{init} is unfinished: go on with it by --resume first")
        timezone = info.timezone
    if timezone is None:
        notice("note: the time zone is UTC; name the city's with --timezone")
        timezone = "UTC"

    reader = Reader(reading, timezone)
    data = dataset.load(
        reader.finished(files),
        interval_s=interval_s,
        city=_city_of(earlier.spec) if earlier else None,
        hold_out_latest=resumed.hold_out_latest if resumed else not init,
    )
    data.dropped += reader.left_out
    (click.echo if dry_run else notice)(_account(reader, data))
    if dry_run:
        return
    data.require_enough()

    if resumed:
        if resumed.fingerprint != data.fingerprint():
            raise InputError(f"{folder} was begun on other trips: give the same files and options")
        state = resumed
    else:
        recipe = _refreshing(earlier.recipe) if earlier else RECIPES[recipe_name or DEFAULT.name]
        inputs = tuple(n for n in recipe.inputs if not (without_callers and n == "caller_id"))
        recipe = replace(recipe, inputs=inputs, **settings)
        spec = describe(data, recipe, timezone, credit)
        if earlier:
            state = run.refresh(earlier, data, spec, recipe, seed or 0, notice)
        else:
            notice("clustering the destinations")
            state = run.start(data, spec, recipe, seed or 0)

    if not state.finished:
        notice(
            f"training {state.recipe.name!r} on {torch_device}: "
            f"{state.recipe.prefixes:,} prefixes, "
            f"{len(state.network.centres_km):,} clusters, "
            f"inputs {', '.join(('trace', *state.spec.info.inputs))}"
        )
        try:
            run.finish(state, data, folder, notice, torch_device, compiled=compiled)
        except KeyboardInterrupt:
            notice("\nto go on from the last checkpoint, repeat the command with --resume")
            raise
    _conclude(state.spec.info.validation)
    click.echo(f"next: python -m export {folder} -o model.onnx")


def _require_unused(folder: Path) -> None:
    # A kill during the first save leaves only a hidden draft.
    if folder.exists() and any(not entry.name.startswith(".") for entry in folder.iterdir()):
        raise InputError(f"{folder} is not empty: choose a new folder, or go on with --resume")


def _require_unchanged(given: dict[str, Any], stored: dict[str, Any]) -> None:
    for name, value in given.items():
        if value is not None and value != stored[name]:
            raise InputError(
                f"that run has --{name.replace('_', '-')} {stored[name]}, which cannot change"
            )


def _city_of(spec: Spec) -> City:
    return City(spec.origin, spec.info.area, spec.info.interval_s)


def _refreshing(recipe: Recipe) -> Recipe:
    rate = RECIPES.get(recipe.name, recipe).rate * REFRESH_RATE_SHARE
    return replace(recipe, rate=rate, prefixes=None, teachers=0)


def _account(reader: Reader, data: Dataset) -> str:
    lines = [
        f"{source}: " + ", ".join(f"{field} = {column!r}" for field, column in mapping.items())
        for source, mapping in reader.mappings.items()
    ]
    longitude, latitude = data.city.origin
    timed = any(part.times is not None for part in data.training)
    lines += [
        f"the city is at longitude {longitude}, latitude {latitude}; fixes are "
        f"{'' if timed else 'taken to be '}{data.city.interval_s:g} s apart",
        f"{len(data):>11,} trips kept for training",
        f"{len(data.validation):>11,} held out for validation, uncleaned",
        *(f"{count:>11,} dropped: {reason}" for reason, count in data.dropped.most_common()),
    ]
    return "\n".join(lines)


def _conclude(figures: dict[str, float]) -> None:
    mean_km, staying_km = figures["mean_km"], figures["last_position_mean_km"]
    click.echo(
        f"validation: mean error {mean_km:.3f} km, median {figures['median_km']:.3f} km; "
        f"staying at the last position: {staying_km:.3f} km, "
        f"{figures['last_position_median_km']:.3f} km"
    )
    if mean_km >= staying_km:
        remedy = "a lower --rate" if mean_km > 5 * staying_km else "more trips or more training"
        notice(f"warning: the model is no better than staying at the last position; try {remedy}")


if __name__ == "__main__":
    cli.run(main)
