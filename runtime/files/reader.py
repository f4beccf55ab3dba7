"""The one way in for files, shared by training, evaluation and prediction."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ..core.errors import InputError
from ..core.geo import Area
from ..core.trips import Trips
from .chunks import NoRowsError
from .columns import Samples, match_trip_columns
from .fix_log import FixLog
from .options import ReadOptions
from .tables import open_table
from .times import TimeReader
from .trip_rows import holds_fixes, trips_of
from .unpack import Source, files_in

_WANTED = "polyline column, nor latitude and longitude, nor a geometry (name them with --column)"
_ENDINGS = re.compile(r"(\.[a-z]\w*)?(\.gz|\.zip)?$", re.IGNORECASE)


class Reader:
    """Reads files with a row for each trip, or for each fix. `area` is the model's, if any."""

    def __init__(self, options: ReadOptions, timezone: str, area: Area | None = None) -> None:
        if options.taxi_from_filename:
            options = replace(options, columns={**options.columns, "taxi_id": ""})
        self._options, self._area, self._advice = options, area, ""
        self.clock = TimeReader(options, timezone)
        # Filled in as files are read.
        self.mappings: dict[str, dict[str, str]] = {}
        self.left_out: Counter[str] = Counter()
        self.now_s: float | None = None

    @property
    def has_pairs(self) -> bool:
        """Whether the latest file's positions are pairs, whose order an option can change."""
        return "latitude" not in next(reversed(self.mappings.values()), ["latitude"])

    def finished(self, sources: Iterable[Source]) -> Iterator[Trips]:
        """Trips whose last fix is their destination. The others are counted in `left_out`."""
        with self._log() as log:
            for source in sources:
                yield from self._read(source, log, self.left_out)
            if log.piles.rows:
                yield from log.finished_trips(self.left_out)

    def under_way(self, sources: Iterable[Source], at_s: float | None = None) -> Iterator[Trips]:
        """Trips to predict: every row of a file of trips, and those of a log as of `at_s`."""
        with self._log() as log:
            for trips in (trips for source in sources for trips in self._read(source, log, None)):
                if at_s is not None:
                    raise InputError("--at needs a log with a row for each fix")
                yield trips
            if log.piles.rows:
                trips, self.now_s = log.trips_at(at_s)
                yield trips

    @contextmanager
    def _log(self) -> Iterator[FixLog]:
        try:
            with (log := FixLog(self._options, self.clock, self._area)).piles:
                yield log
        except InputError as error:
            raise InputError(f"{error}{self._advice}") from None
        for what, count in (+log.notes).items():
            self._options.notify(f"note: {count:,} {what}")

    def _read(self, source: Source, log: FixLog, left_out: Counter[str] | None) -> Iterator[Trips]:
        """A vehicle that never reported must not stop the rest of its folder being read."""
        paths, faults = files_in(source), []
        for path in paths:
            try:
                yield from self._file(path, log, left_out)
            except NoRowsError as error:
                faults.append(str(error))
        if len(faults) == len(paths):
            raise InputError(faults[0] if faults else f"{source}: the folder has no files")
        if faults:
            note = f"{len(faults):,} of {len(paths):,} files were skipped, first {faults[0]}"
            self._options.notify(f"note: {note}")

    def _file(self, path: Source, log: FixLog, left_out: Counter[str] | None) -> Iterator[Trips]:
        with open_table(path, self._match, _WANTED, self._options) as table:
            mapping, chunks = table.mapping, table.chunks
            if self._options.taxi_from_filename:
                if path == "-":
                    raise InputError("--taxi-from-filename needs a file or a folder")
                mapping["taxi_id"], name = "the file's name", _ENDINGS.sub("", Path(path).name, 1)
                table.chunks = lambda: (
                    replace(c, columns=c.columns | {"taxi_id": [name] * len(c)}) for c in chunks()
                )
            self.mappings[str(path)] = mapping
            if self._options.known_destinations and not any("destination" in f for f in mapping):
                note = "--known-destinations found neither a destination nor its coordinates"
                self._options.notify(f"note: {table.name}: {note}")
            if "polyline" not in mapping:
                return log.add(table)
            self._advice = ""
            for chunk in table.chunks():
                yield trips_of(chunk, mapping, self._options, self.clock, left_out)

    def _match(self, header: Sequence[str], samples: Samples) -> dict[str, int] | None:
        for name, cells in zip(header, samples, strict=False):
            if "polyline" not in self._options.columns and any(map(holds_fixes, cells)):
                self._advice = f"; if {name!r} is a trip's trace, add --column polyline={name}"
        return match_trip_columns(header, samples, self._options)
