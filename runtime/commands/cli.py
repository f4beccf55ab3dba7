"""What every command shares: the options for reading files, and failing in one line."""

import copy
import functools
import io
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from datetime import date, datetime
from pathlib import Path
from typing import Any, NoReturn

import click

from ..core.errors import DropoffError
from ..engine.session import silence_onnxruntime
from ..files.columns import ALIASES
from ..files.options import ReadOptions

# Which extra brings each optional package.
_EXTRAS = {"matplotlib": "plot"} | dict.fromkeys(
    ("torch", "sklearn", "onnx", "onnxscript", "tqdm", "jinja2"), "train"
)
_EXTRAS |= dict.fromkeys(
    ("anyio", "fastapi", "prometheus_client", "pydantic", "starlette", "uvicorn", "xstatic"),
    "serve",
)


class _Positive(click.FloatRange):
    """click's ranges let NaN through."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        return number if number > 0 else self.fail(f"{value} is not a number", param, ctx)


POSITIVE = _Positive(min=0, max=1e15, min_open=True)
FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)


def notice(text: str) -> None:
    click.echo(text, err=True)


def run(command: click.Command) -> NoReturn:
    """Run a command. An expected failure is one line on stderr and a non-zero exit."""
    silence_onnxruntime()
    if isinstance(sys.stdout, io.TextIOWrapper):  # Windows's encodings lack most letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with _tidy_if_stopped():
            with_version(command).main(standalone_mode=False)
        sys.stdout.flush()
    except BrokenPipeError:
        # Its reader has all that it wanted, and Python would complain at exit of what is left.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except click.Abort:
        _fail("interrupted", 130)
    except DropoffError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        if package not in _EXTRAS:
            raise
        _fail(
            f'{package} is missing; in the Dropoff folder, run: pip install ".[{_EXTRAS[package]}]"'
        )
    sys.exit(0)


@contextmanager
def _tidy_if_stopped() -> Iterator[None]:
    """A request to stop unwinds the stack, which removes temporary files, and is then obeyed."""
    stopped_by = []

    def unwind(number: int, _: object) -> NoReturn:
        stopped_by.append(number)
        sys.exit(128 + number)

    is_main = threading.current_thread() is threading.main_thread()
    stops = [s for s in signal.Signals if is_main and s.name in ("SIGTERM", "SIGHUP")]
    stops = [stop for stop in stops if signal.getsignal(stop) == signal.SIG_DFL]
    for stop in stops:
        signal.signal(stop, unwind)
    try:
        yield
    finally:
        for stop in stops:
            signal.signal(stop, signal.SIG_DFL)
        if stopped_by:
            signal.raise_signal(stopped_by[0])


def _show_version(context: click.Context, _: click.Parameter, is_asked: bool) -> None:
    if is_asked:
        from importlib import metadata

        try:
            click.echo(f"dropoff {metadata.version('dropoff')}")
        except metadata.PackageNotFoundError:
            click.echo("dropoff, not installed: its version is in pyproject.toml")
        context.exit()


_version_option = click.option(
    "--version",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_show_version,
    help="Show the version and exit.",
)


def with_version(command: click.Command) -> click.Command:
    """A copy that also takes --version."""
    versioned = copy.copy(command)
    versioned.params = [*command.params]
    return _version_option(versioned)


def _fail(message: str, code: int = 1) -> NoReturn:
    notice(f"error: {' '.join(message.split())}")
    sys.exit(code)


def _mapping(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    mapping = {field: column for field, _, column in (pair.partition("=") for pair in pairs)}
    if not (mapping.keys() <= ALIASES.keys() and all("=" in pair for pair in pairs)):
        raise click.BadParameter(f"write FIELD=COLUMN, with FIELD one of {', '.join(ALIASES)}")
    return mapping


def _codes(_: click.Context, __: click.Parameter, lists: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(code for codes in lists for code in codes.split(","))


def _names(_: click.Context, __: click.Parameter, names: str | None) -> tuple[str, ...]:
    return tuple(map(str.strip, names.split(","))) if names else ()


def _day(_: click.Context, __: click.Parameter, moment: datetime | None) -> date | None:
    return moment.date() if moment else None


# Not among the options of every reader: in training, an archive's destinations are answers.
known_destinations = click.option(
    "--known-destinations",
    is_flag=True,
    help="Take the destination, as a pair or as a latitude and a longitude, as known in advance.",
)
_READ_OPTIONS = (
    click.option(
        "--column",
        "columns",
        multiple=True,
        callback=_mapping,
        metavar="FIELD=COLUMN",
        help="The column that holds a field; leave COLUMN empty to ignore the field. Repeatable.",
    ),
    click.option(
        "--header",
        callback=_names,
        metavar="NAME,...",
        help="The columns of a file with no header.",
    ),
    click.option(
        "--taxi-from-filename", is_flag=True, help="Each file is one vehicle, and is named for it."
    ),
    click.option(
        "--latitude-first", is_flag=True, help="Points and traces are (latitude, longitude)."
    ),
    click.option(
        "--hired", multiple=True, callback=_codes, metavar="CODES", help="Flags that mean hired."
    ),
    click.option(
        "--vacant", multiple=True, callback=_codes, metavar="CODES", help="Flags that mean vacant."
    ),
    click.option(
        "--keep-flickers", is_flag=True, help="Believe a flag that changes for a single fix."
    ),
    click.option(
        "--date",
        type=click.DateTime(["%Y-%m-%d"]),
        callback=_day,
        metavar="YYYY-MM-DD",
        help="The day of times that have no date.",
    ),
    click.option(
        "--input-timezone",
        metavar="ZONE",
        help="The zone of times that have no offset.  [default: the model's]",
    ),
    click.option(
        "--time-format", metavar="FORMAT", help="For times not in ISO 8601: '%d/%m/%Y %H:%M:%S'."
    ),
    click.option(
        "--max-gap-s",
        type=POSITIVE,
        default=ReadOptions.max_gap_s,
        show_default=True,
        help="Split a log's trips where fixes are further apart than this.",
    ),
)


def read_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the readers' flags to a command, which receives them as one argument, `reading`."""

    @functools.wraps(command)
    def gather(**arguments: Any) -> Any:
        flags = {f.name: arguments.pop(f.name) for f in fields(ReadOptions) if f.name in arguments}
        return command(reading=ReadOptions(**flags, notify=notice), **arguments)

    for option in reversed(_READ_OPTIONS):
        gather = option(gather)
    return gather
