"""python -m training.train

PyTorch is imported only where it is needed, so that --help and --dry-run start quickly.
"""

import math
import shlex
import sys
import time
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from runtime.commands import cli, reader_flags
from runtime.commands.cli import notice
from runtime.core.errors import InputError
from runtime.engine.session import DEVICES
from runtime.files.options import ReadOptions

from .data import dataset
from .data.dataset import City, Dataset
from .data.describe import describe, is_trained_on
from .data.reading import Reading, read
from .evaluation.verdict import beats_the_old_model, is_useful
from .recipes import DEFAULT, OPTIMISERS, RECIPES, SCHEDULES, Recipe

if TYPE_CHECKING:
    from .fitting.checkpoint import Checkpoint

NOT_BETTER = 3  # The exit status of a refresh that lost. Errors have 1 and 2.
_RECIPE_DEFAULT = "[default: the recipe's]"
_OVERRIDES = ("prefixes", "batch_size", "optimiser", "schedule", "rate")


@dataclass(frozen=True)
class Request:
    """What to learn from, and how. None is an option that was not given."""

    files: tuple[str, ...]
    reading: ReadOptions
    recipe: str | None
    timezone: str | None
    interval_s: float | None
    holdout_days: float | None
    all_days: bool
    with_callers: bool
    credit: str
    seed: int | None
    prefixes: int | None
    batch_size: int | None
    optimiser: str | None
    schedule: str | None
    rate: float | None

    def applied_to(self, recipe: Recipe) -> Recipe:
        given = {name: value for name in _OVERRIDES if (value := getattr(self, name)) is not None}
        min_steps = 0 if self.batch_size else recipe.min_steps
        return replace(recipe.with_callers(self.with_callers), min_steps=min_steps, **given)

    def require_unchanged(self, run: "Checkpoint", *names: str) -> None:
        """Any run's recipe, time zone and interval are settled, and `names` are too."""
        stored = vars(run) | vars(run.recipe) | vars(run.spec.info)
        for name in ("recipe", "timezone", "interval_s", *names):
            if getattr(self, name) not in (None, stored[name]):
                flag = f"--{name.replace('_', '-')}"
                had = f"no {flag}" if stored[name] is None else f"{flag} {stored[name]}"
                raise InputError(f"that run has {had}, which cannot change")


class _Command(click.Command):
    """Its help has what an operator needs first, and the rest under headings."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        method = ("recipe", *_OVERRIDES, "interval_s", "seed", "compiled")
        headings = dict.fromkeys((field.name for field in fields(ReadOptions)), "Reading the files")
        headings |= dict.fromkeys(method, "Recipes and optimisers")
        sections: dict[str, list[tuple[str, str]]] = {}
        for option in self.get_params(ctx):
            if isinstance(option, click.Option) and (row := option.get_help_record(ctx)):
                sections.setdefault(headings.get(option.name or "", "Options"), []).append(row)
        for heading, rows in sections.items():
            with formatter.section(heading):
                formatter.write_dl(rows, col_max=22)


@click.command(cls=_Command)
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--out", "folder", type=cli.FOLDER, metavar="RUN", help="A new folder for the run.")
@click.option("--dry-run", is_flag=True, help="Show how the files are read, and stop.")
@click.option(
    "--holdout-days",
    type=cli.POSITIVE,
    help="Keep the last days out, and end by scoring on them.",
)
@click.option(
    "--all-days",
    is_flag=True,
    help="Learn the newest days too, for a model to serve. Otherwise they are its validation.",
)
@click.option("--minutes", type=cli.POSITIVE, help="Do the best that fits in about this time.")
@click.option(
    "--init",
    type=click.Path(path_type=Path),
    metavar="RUN",
    help=f"Refresh this finished run. If that is no better, keep it and exit with {NOT_BETTER}.",
)
@click.option("--resume", is_flag=True, help="Go on with the run in --out, from the same files.")
@click.option(
    "--timezone", metavar="ZONE", help="As in Europe/Lisbon.  [default: from the city's position]"
)
@click.option(
    "--with-callers",
    is_flag=True,
    help="Learn caller ids, and store them in the clear.",
)
@click.option("--credit", default="", help="Where the data came from; stored in the model.")
@click.option("--device", type=click.Choice(DEVICES), default="auto", show_default=True)
@click.option(
    "--recipe",
    type=click.Choice(list(RECIPES)),
    metavar="NAME",
    help=f"One of {', '.join(RECIPES)}.",
)
@click.option(
    "--prefixes",
    type=click.IntRange(min=1),
    metavar="N",
    help="Make one run, on this many partial trips.  [default: validation decides]",
)
@click.option("--batch-size", type=click.IntRange(min=1), metavar="N", help=_RECIPE_DEFAULT)
@click.option("--optimiser", type=click.Choice(OPTIMISERS), help=_RECIPE_DEFAULT)
@click.option("--schedule", type=click.Choice(SCHEDULES), help=_RECIPE_DEFAULT)
@click.option("--rate", type=cli.POSITIVE, help=_RECIPE_DEFAULT)
@click.option(
    "--interval-s",
    type=cli.POSITIVE,
    help="Seconds between the model's fixes.  [default: the log's, or 15]",
)
@click.option("--seed", type=click.IntRange(0, 2**31), metavar="N", help="[default: 0]")
@click.option(
    "--compile", "compiled", is_flag=True, help="Use torch.compile, with CUDA graphs on a GPU."
)
@reader_flags.read_options
def main(
    folder: Path | None,
    minutes: float | None,
    device: str,
    resume: bool,
    init: Path | None,
    dry_run: bool,
    compiled: bool,
    **options: Any,
) -> None:
    """Train a model on the finished trips in each FILE."""
    request = Request(**options)
    deadline_s = time.monotonic() + 60 * (minutes or math.inf)
    if minutes and request.prefixes:
        raise click.UsageError("--minutes and --prefixes both set the length: give one of them")
    if dry_run:
        start = _run_to_refresh(request, init) if init else None
        click.echo(_read(request, start=start).account)
        return
    if folder is None:
        raise click.UsageError("name a folder for the run with --out")

    from .fitting import run, search
    from .fitting.checkpoint import CANDIDATE_FOLDER, FILE_NAME, START_FOLDER, Checkpoint
    from .fitting.device import choose_device, require_compiler, within_gpu_memory

    torch_device = choose_device(device)
    if compiled:
        require_compiler(torch_device)
    start, work = None, folder
    if resume and (folder / START_FOLDER / FILE_NAME).exists():
        start, work = Checkpoint.load(folder / START_FOLDER), folder / CANDIDATE_FOLDER
    if resume and (work / FILE_NAME).exists():
        state, data = _resumed(request, work, start)
    else:
        if not start:
            _require_unused(folder)
            start = _run_to_refresh(request, init) if init else None
        state, data = _refreshed(request, start) if start else _fresh(request)
        state.searching, state.holdout_days = not request.prefixes, request.holdout_days
        if start:
            start.save(folder / START_FOLDER)
            work = folder / CANDIDATE_FOLDER

    if not state.finished:
        notice(
            f"training {state.recipe.name!r} on {torch_device}: "
            f"{len(state.network.centres_km):,} clusters, "
            f"inputs {', '.join(('trace', *state.spec.info.inputs))}"
        )
        try:
            with within_gpu_memory():
                if state.searching:
                    state = search.settle(
                        state, data, work, notice, torch_device, compiled, deadline_s
                    )
                run.finish(state, data, work, notice, torch_device, compiled=compiled)
        except KeyboardInterrupt:
            notice("\nto go on from the last checkpoint, repeat the command with --resume")
            raise
    _conclude(state, data, start, folder)


def _conclude(state: "Checkpoint", data: Dataset, start: "Checkpoint | None", folder: Path) -> None:
    from .fitting.conclusion import conclusion

    figures, lines = conclusion(state, data, start)
    has_lost = start is not None and not beats_the_old_model(figures)
    if start:
        (start if has_lost else state).save(folder)
    click.echo("\n".join(lines))
    if has_lost:
        click.echo(f"\nThe refresh does not replace it: {folder} holds the old model, unchanged.")
        sys.exit(NOT_BETTER)
    if is_useful(figures):
        click.echo(f"\nnext: dropoff export {shlex.quote(str(folder))} -o model.onnx")
    else:
        notice("warning: the model is no better than staying at the last position")


def _fresh(request: Request) -> tuple["Checkpoint", Dataset]:
    from .fitting import run

    reading = _read(request)
    data, recipe = _enough(reading), request.applied_to(RECIPES[request.recipe or DEFAULT.name])
    spec = describe(data, recipe, reading.timezone, request.credit)
    notice("clustering the destinations")
    return run.start(data, spec, recipe, request.seed or 0), data


def _refreshed(request: Request, start: "Checkpoint") -> tuple["Checkpoint", Dataset]:
    from .fitting import run

    reading = _read(request, start=start)
    points = reading.data.validation.points
    if len(points) and not start.spec.info.area.holds(points).any():
        longitude, latitude = start.spec.origin
        raise InputError(
            f"these trips are not in the city of that run, at longitude {longitude} and latitude "
            f"{latitude}: train without --init, or check the order of their axes"
        )
    data, recipe = _enough(reading), request.applied_to(start.recipe.refreshing())
    if callers := start.spec.vocabularies.get("caller_id"):
        adds = "adds the new ones" if request.with_callers else "adds none without --with-callers"
        notice(
            f"note: the refresh keeps that run's {len(callers):,} caller ids, in the clear, and "
            f"{adds}; to be without them, train afresh"
        )
    spec = describe(data, recipe, reading.timezone, request.credit)
    return run.refresh(start, data, spec, recipe, request.seed or 0, notice), data


def _resumed(
    request: Request, folder: Path, start: "Checkpoint | None"
) -> tuple["Checkpoint", Dataset]:
    from .fitting.checkpoint import Checkpoint

    state = Checkpoint.load(folder)
    if request.prefixes and state.searching:
        raise InputError("that run has no --prefixes, which cannot change")
    if request.all_days and state.hold_out_latest:
        raise InputError("that run has no --all-days, which cannot change")
    request.require_unchanged(state, "seed", "holdout_days", *_OVERRIDES)
    data = _enough(_read(replace(request, holdout_days=state.holdout_days), state, start))
    if not is_trained_on(state.spec, state.fingerprint, data):
        raise InputError(f"{folder} was begun on other trips: give the same files and options")
    return state, data


def _run_to_refresh(request: Request, folder: Path) -> "Checkpoint":
    from .fitting.checkpoint import Checkpoint

    if folder.is_file():
        raise InputError(
            f"--init needs a run's folder, and {folder} is a file. A model file cannot be "
            "refreshed: without its run, train afresh"
        )
    old = Checkpoint.load(folder)
    request.require_unchanged(old)
    if not old.finished:
        raise InputError(f"{folder} is unfinished: go on with it by --resume first")
    return old


def _require_unused(folder: Path) -> None:
    # A kill during the first save leaves only a hidden draft, in a refresh's subfolder.
    if any(path.is_file() or path.is_symlink() for path in folder.rglob("[!.]*")):
        raise InputError(f"{folder} is not empty: choose a new folder, or go on with --resume")


def _read(
    request: Request, resumed: "Checkpoint | None" = None, start: "Checkpoint | None" = None
) -> Reading:
    """A run that is `resumed`, or is the `start` of a refresh, keeps its city and its clock."""
    load = partial(dataset.load, interval_s=request.interval_s, holdout_days=request.holdout_days)
    if not (earlier := resumed or start):
        load = partial(load, hold_out_latest=False if request.all_days else None)
        return read(request.files, request.reading, request.timezone, load)
    info = earlier.spec.info
    load = partial(
        load,
        city=City(earlier.spec.origin, info.area, info.interval_s),
        hold_out_latest=resumed.hold_out_latest if resumed else False,
        refreshed=start.spec.info if start else None,
    )
    return read(request.files, request.reading, info.timezone, load, info.area)


def _enough(reading: Reading) -> Dataset:
    notice(reading.account)
    reading.data.require_enough()
    return reading.data


if __name__ == "__main__":
    cli.run(main)
