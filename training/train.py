"""python -m training.train

PyTorch is imported only where it is needed, so that --help and --dry-run start quickly.
"""

import math
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from runtime.commands import cli, reader_flags
from runtime.commands.cli import notice
from runtime.core.errors import InputError
from runtime.engine.session import DEVICES
from runtime.files.options import ReadOptions
from runtime.files.reader import Reader

from .data import dataset
from .data.account import account_of
from .data.dataset import City, Dataset
from .data.describe import describe, is_trained_on
from .evaluation.verdict import is_useful
from .recipes import DEFAULT, OPTIMISERS, RECIPES, SCHEDULES, Recipe

if TYPE_CHECKING:
    from .fitting.checkpoint import Checkpoint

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
    without_callers: bool
    credit: str
    seed: int | None
    prefixes: int | None
    batch_size: int | None
    optimiser: str | None
    schedule: str | None
    rate: float | None

    def applied_to(self, recipe: Recipe) -> Recipe:
        given = {name: value for name in _OVERRIDES if (value := getattr(self, name)) is not None}
        inputs = tuple(n for n in recipe.inputs if not (self.without_callers and n == "caller_id"))
        min_steps = 0 if self.batch_size else recipe.min_steps
        return replace(recipe, inputs=inputs, min_steps=min_steps, **given)

    def require_unchanged(self, run: "Checkpoint", *names: str) -> None:
        """Any run's recipe, time zone and interval are settled, and `names` are too."""
        stored = vars(run) | vars(run.recipe) | vars(run.spec.info)
        for name in ("recipe", "timezone", "interval_s", *names):
            if getattr(self, name) not in (None, stored[name]):
                flag = f"--{name.replace('_', '-')}"
                had = f"no {flag}" if stored[name] is None else f"{flag} {stored[name]}"
                raise InputError(f"that run has {had}, which cannot change")
        if self.without_callers and "caller_id" in run.spec.info.inputs:
            raise InputError("that run has learnt callers: train afresh to be without them")


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--out", "folder", type=cli.FOLDER, metavar="RUN", help="A new folder for the run.")
@click.option(
    "--recipe",
    type=click.Choice(list(RECIPES)),
    metavar="NAME",
    help=f"One of {', '.join(RECIPES)}.",
)
@click.option("--timezone", metavar="ZONE", help="The city's, as in Europe/Lisbon.  [default: UTC]")
@click.option("--minutes", type=cli.POSITIVE, help="Do the best that fits in about this time.")
@click.option(
    "--holdout-days", type=cli.POSITIVE, help="Keep the last days out, and end by scoring on them."
)
@click.option("--device", type=click.Choice(DEVICES), default="auto", show_default=True)
@click.option("--resume", is_flag=True, help="Go on with the run in --out, from the same files.")
@click.option(
    "--init",
    type=click.Path(path_type=Path),
    metavar="RUN",
    help="Refresh this finished run on the files.",
)
@click.option("--dry-run", is_flag=True, help="Show how the files are read, and stop.")
@click.option("--without-callers", is_flag=True, help="Neither learn nor store caller ids.")
@click.option(
    "--interval-s", type=cli.POSITIVE, help="Seconds between fixes.  [default: the log's, or 15]"
)
@click.option("--credit", default="", help="Where the data came from; stored in the model.")
@click.option("--seed", type=click.IntRange(0, 2**31), help="[default: 0]")
@click.option(
    "--prefixes",
    type=click.IntRange(min=1),
    help="Make one run, on this many partial trips.  [default: validation decides]",
)
@click.option("--batch-size", type=click.IntRange(min=1), help=_RECIPE_DEFAULT)
@click.option("--optimiser", type=click.Choice(OPTIMISERS), help=_RECIPE_DEFAULT)
@click.option("--schedule", type=click.Choice(SCHEDULES), help=_RECIPE_DEFAULT)
@click.option("--rate", type=cli.POSITIVE, help=_RECIPE_DEFAULT)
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
        click.echo(_read(request, _run_to_refresh(request, init) if init else None)[1])
        return
    if folder is None:
        raise click.UsageError("name a folder for the run with --out")

    from .fitting import run, search
    from .fitting.checkpoint import FILE_NAME
    from .fitting.conclusion import conclusion
    from .fitting.device import choose_device, require_compiler

    torch_device = choose_device(device)
    if compiled:
        require_compiler(torch_device)
    if resume and (folder / FILE_NAME).exists():
        state, data = _resumed(request, folder)
    else:
        _require_unused(folder)
        state, data = _refreshed(request, init) if init else _fresh(request)
        state.searching, state.holdout_days = not request.prefixes, request.holdout_days

    if not state.finished:
        notice(
            f"training {state.recipe.name!r} on {torch_device}: "
            f"{len(state.network.centres_km):,} clusters, "
            f"inputs {', '.join(('trace', *state.spec.info.inputs))}"
        )
        try:
            if state.searching:
                state = search.settle(
                    state, data, folder, notice, torch_device, compiled, deadline_s
                )
            run.finish(state, data, folder, notice, torch_device, compiled=compiled)
        except KeyboardInterrupt:
            notice("\nto go on from the last checkpoint, repeat the command with --resume")
            raise
    click.echo("\n".join(conclusion(state, data, folder)))
    if not is_useful(state.spec.info.validation):
        notice("warning: the model is no better than staying at the last position")


def _fresh(request: Request) -> tuple["Checkpoint", Dataset]:
    from .fitting import run

    data = _enough(*_read(request))
    recipe = request.applied_to(RECIPES[request.recipe or DEFAULT.name])
    spec = describe(data, recipe, request.timezone or "UTC", request.credit)
    notice("clustering the destinations")
    return run.start(data, spec, recipe, request.seed or 0), data


def _refreshed(request: Request, folder: Path) -> tuple["Checkpoint", Dataset]:
    from .fitting import run

    old = _run_to_refresh(request, folder)
    data, account = _read(request, old)
    if not old.spec.info.area.holds(data.validation.points).any() and len(data.validation.points):
        raise InputError(
            f"these trips are not in the city of {folder}, at longitude {old.spec.origin[0]} and "
            f"latitude {old.spec.origin[1]}: train without --init, or check the order of their axes"
        )
    data = _enough(data, account)
    recipe = request.applied_to(old.recipe.refreshing())
    spec = describe(data, recipe, old.spec.info.timezone, request.credit)
    return run.refresh(old, data, spec, recipe, request.seed or 0, notice), data


def _resumed(request: Request, folder: Path) -> tuple["Checkpoint", Dataset]:
    from .fitting.checkpoint import Checkpoint

    state = Checkpoint.load(folder)
    if request.prefixes and state.searching:
        raise InputError("that run has no --prefixes, which cannot change")
    request.require_unchanged(state, "seed", "holdout_days", *_OVERRIDES)
    request = replace(request, holdout_days=state.holdout_days)
    data = _enough(*_read(request, state, hold_out_latest=state.hold_out_latest))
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
    # A kill during the first save leaves only a hidden draft.
    if folder.exists() and any(not entry.name.startswith(".") for entry in folder.iterdir()):
        raise InputError(f"{folder} is not empty: choose a new folder, or go on with --resume")


def _read(
    request: Request, earlier: "Checkpoint | None" = None, *, hold_out_latest: bool = False
) -> tuple[Dataset, str]:
    """The trips, and an account of them. An `earlier` run keeps its city and its clock."""
    if earlier:
        info = earlier.spec.info
        timezone, city = info.timezone, City(earlier.spec.origin, info.area, info.interval_s)
    else:
        timezone, city = request.timezone or "UTC", None
        if not request.timezone:
            notice("note: the time zone is UTC; name the city's with --timezone")
    reader = Reader(request.reading, timezone, city.area if city else None)
    data = dataset.load(
        reader.finished(request.files),
        interval_s=request.interval_s,
        city=city,
        hold_out_latest=hold_out_latest if earlier else None,
        holdout_days=request.holdout_days,
    )
    data.dropped += reader.left_out
    return data, account_of(reader, data)


def _enough(data: Dataset, account: str) -> Dataset:
    notice(account)
    data.require_enough()
    return data


if __name__ == "__main__":
    cli.run(main)
