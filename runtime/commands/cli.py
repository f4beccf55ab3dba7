"""What every command shares: the options for reading files, and failing in one line."""

import functools
import sys
from collections.abc import Callable
from dataclasses import fields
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
    try:
        command.main(standalone_mode=False)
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
        "--hired", multiple=True, callback=_codes, metavar="CODES", help="Flags that mean hired."
    ),
    click.option(
        "--vacant", multiple=True, callback=_codes, metavar="CODES", help="Flags that mean vacant."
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


def read_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the readers' flags to a command, which receives them as one argument, `reading`."""

    @functools.wraps(command)
    def gather(**arguments: Any) -> None:
        flags = {f.name: arguments.pop(f.name) for f in fields(ReadOptions) if f.name in arguments}
        command(reading=ReadOptions(**flags, notify=notice), **arguments)

    for option in reversed(_READ_OPTIONS):
        gather = option(gather)
    return gather
