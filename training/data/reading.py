"""From files to a dataset in the city's time zone, with an account of what became of every trip."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from runtime.core.errors import InputError
from runtime.core.geo import Area
from runtime.core.trips import Trips
from runtime.files.options import ReadOptions
from runtime.files.reader import Reader
from runtime.files.times import TimeReader

from . import dataset
from .dataset import City, Dataset

Load = Callable[[Iterable[Trips]], Dataset]


class Reading(NamedTuple):
    data: Dataset
    timezone: str
    account: str


def read(
    files: Sequence[str],
    options: ReadOptions,
    timezone: str | None,
    load: Load = dataset.load,
    area: Area | None = None,
) -> Reading:
    """With no `timezone`, it is that of the city's position."""
    options = replace(options, notify=cache(options.notify))  # A second pass repeats no note.
    reader = Reader(options, timezone or "UTC", area)
    notes_of_local_times: list[str] = []
    if not timezone:
        reader.clock = TimeReader(replace(options, notify=notes_of_local_times.append), "UTC")
    data = load(reader.finished(files))
    timezone = timezone or _timezone_of(data.city)

    if notes_of_local_times:  # Their zone is known only now.
        if not all(name != "-" and (Path(name).is_file() or Path(name).is_dir()) for name in files):
            raise InputError(
                f"the times have no offset, and a pipe cannot be read again: "
                f"give --timezone {timezone}"
            )
        del data
        reader = Reader(options, timezone, area)
        data = load(reader.finished(files))
    data.dropped += reader.left_out
    return Reading(data, timezone, _account(reader, data, timezone))


def _timezone_of(city: City) -> str:
    import tzfpy  # Of the train extra, which --help does without.

    return tzfpy.get_tz(*city.origin)


def _account(reader: Reader, data: Dataset, timezone: str) -> str:
    lines = [
        f"{source}: " + ", ".join(f"{field} = {column!r}" for field, column in mapping.items())
        for source, mapping in reader.mappings.items()
    ]
    longitude, latitude = data.city.origin
    timed = any(part.times is not None for part in data.training)
    lines += [
        f"the city is at longitude {longitude}, latitude {latitude}; fixes are "
        f"{'' if timed else 'taken to be '}{data.city.interval_s:g} s apart",
        f"the time zone is {timezone}{_doubt(timezone, _timezone_of(data.city))}",
        f"{len(data):>11,} trips kept for training",
        f"{len(data.validation):>11,} held out for validation, uncleaned",
    ]
    if data.holdout is not None:
        lines.append(f"{len(data.holdout):>11,} of the last days kept out to score on, uncleaned")
    lines += [f"{count:>11,} dropped: {reason}" for reason, count in data.dropped.most_common()]
    return "\n".join(lines)


def _doubt(timezone: str, of_position: str) -> str:
    if of_position.startswith("Etc/"):
        return ", but that position is at sea: are its latitude and longitude swapped?"
    return "" if timezone == of_position else f", though that position is in {of_position}"
