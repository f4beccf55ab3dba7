"""The one way in for files, shared by training, evaluation and prediction."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from ..core.errors import InputError
from ..core.trips import Trips
from .cells import TimeReader
from .columns import match_trip_columns
from .fix_log import FixLog
from .options import ReadOptions
from .tables import open_table
from .trip_rows import trip_chunks

Source = str | Path
_WANTED = "polyline column, nor latitude and longitude (name them with --column)"


class Reader:
    """Reads files with a row for each trip, or with a row for each fix. "-" is standard input."""

    def __init__(self, options: ReadOptions, timezone: str) -> None:
        self._options = options
        self.clock = TimeReader(options, timezone)
        # Filled in as files are read.
        self.mappings: dict[str, dict[str, str]] = {}
        self.left_out: Counter[str] = Counter()
        self.now_s: float | None = None

    def finished(self, sources: Iterable[Source]) -> Iterator[Trips]:
        """Trips whose last fix is their destination. The others are counted in `left_out`."""
        log = FixLog(self._options, self.clock)
        yield from self._read(sources, log, self.left_out)
        if log:
            yield log.finished_trips(self.left_out)

    def under_way(self, sources: Iterable[Source], at_s: float | None = None) -> Iterator[Trips]:
        """Trips to predict: every row of a file of trips, and those of a log as of `at_s`."""
        log = FixLog(self._options, self.clock)
        for trips in self._read(sources, log, None):
            if at_s is not None:
                raise InputError("--at needs a log with a row for each fix")
            yield trips
        if log:
            trips, self.now_s = log.trips_at(at_s)
            yield trips

    def _read(
        self, sources: Iterable[Source], log: FixLog, left_out: Counter[str] | None
    ) -> Iterator[Trips]:
        match = partial(match_trip_columns, chosen=self._options.columns)
        for source in sources:
            with open_table(source, match, _WANTED) as table:
                self.mappings[str(source)] = table.mapping
                if "polyline" in table.mapping:
                    yield from trip_chunks(table, self.clock, left_out)
                else:
                    log.add(table)
