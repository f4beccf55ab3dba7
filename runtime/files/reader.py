"""The one way in for files, shared by training, evaluation and prediction."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from ..core.errors import InputError
from ..core.geo import Area
from ..core.trips import Trips
from .chunks import NoRowsError
from .columns import match_trip_columns
from .fix_log import FixLog
from .options import ReadOptions
from .sources import Source, files_in, is_folder, named_by_file
from .tables import open_table
from .times import TimeReader
from .trip_rows import trip_chunks

_WANTED = "polyline column, nor latitude and longitude, nor a geometry (name them with --column)"


class Reader:
    """Reads files with a row for each trip, or with a row for each fix. "-" is standard input.

    `area` is the model's, if there is one yet.
    """

    def __init__(self, options: ReadOptions, timezone: str, area: Area | None = None) -> None:
        if options.taxi_from_filename:
            options = replace(options, columns={**options.columns, "taxi_id": ""})
        self._options, self._area = options, area
        self.clock = TimeReader(options, timezone)
        # Filled in as files are read.
        self.mappings: dict[str, dict[str, str]] = {}
        self.left_out: Counter[str] = Counter()
        self.now_s: float | None = None

    @property
    def has_pairs(self) -> bool:
        """Whether the latest file's positions are pairs, whose order an option can change."""
        latest = next(reversed(self.mappings.values()), {})
        return "polyline" in latest or "geometry" in latest

    def finished(self, sources: Iterable[Source]) -> Iterator[Trips]:
        """Trips whose last fix is their destination. The others are counted in `left_out`."""
        with FixLog(self._options, self.clock, self._area) as log:
            yield from self._read(sources, log, self.left_out)
            if log:
                yield from log.finished_trips(self.left_out)

    def under_way(self, sources: Iterable[Source], at_s: float | None = None) -> Iterator[Trips]:
        """Trips to predict: every row of a file of trips, and those of a log as of `at_s`."""
        with FixLog(self._options, self.clock, self._area) as log:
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
        for source in sources:
            if not is_folder(source):
                yield from self._read_file(source, log, left_out)
                continue
            # A vehicle that never reported must not stop the rest of its fleet being read.
            paths, faults = files_in(source), []
            for path in paths:
                try:
                    yield from self._read_file(path, log, left_out)
                except NoRowsError as error:
                    faults.append(str(error))
            if len(faults) == len(paths):
                raise InputError(faults[0] if faults else f"{source}: the folder has no files")
            if faults:
                self._options.notify(
                    f"note: {len(faults):,} of {len(paths):,} files were skipped, first {faults[0]}"
                )

    def _read_file(
        self, source: Source, log: FixLog, left_out: Counter[str] | None
    ) -> Iterator[Trips]:
        match = partial(match_trip_columns, options=self._options)
        with open_table(source, match, _WANTED, self._options) as table:
            if self._options.taxi_from_filename:
                table = named_by_file(table, source)
            self.mappings[str(source)] = table.mapping
            if self._options.known_destinations:
                self._check_destinations(table.name, table.mapping)
            if "polyline" in table.mapping:
                yield from trip_chunks(table, self._options, self.clock, left_out)
            else:
                log.add(table)

    def _check_destinations(self, name: str, mapping: dict[str, str]) -> None:
        halves = sum(f"destination_{axis}" in mapping for axis in ("latitude", "longitude"))
        need = "--known-destinations needs destination_latitude and destination_longitude"
        if halves == 1:
            raise InputError(need)
        if not halves and "destination" not in mapping:
            self._options.notify(
                f"note: {name}: {need}, or a destination pair, and found neither in the first rows"
            )
