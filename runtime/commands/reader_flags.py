"""The flags that say how files are read, for every command that reads trips."""

import functools
from collections.abc import Callable
from dataclasses import fields
from datetime import date, datetime
from typing import Any

import click

from ..files.columns import ALIASES
from ..files.options import ReadOptions
from .cli import POSITIVE, notice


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
