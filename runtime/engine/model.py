"""A loaded model file. It never changes, so a call that holds one sees one model throughout."""

import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.errors import InputError, ModelError
from ..core.geo import GLOBE
from ..core.packing import as_columns
from ..core.predictions import LABELS, Prediction, Predictions
from ..core.trips import Trip, Trips
from . import checksum, spec
from .clusters import Clusters
from .encoder import Encoder, Feed
from .one_trip import FEW_TRIPS, OneTrip
from .ride_time import ride_time
from .screening import screen
from .session import Session

MAX_MODEL_BYTES = 1 << 29

_BLOCK_TRIPS = 8192  # Bounds the scratch arrays of a very large batch.
_LAST, _DESTINATION = "last_km", "destination_km"

Outputs = dict[str, Floats]


class Distribution(NamedTuple):
    """A row for each trip, NaN where it has no answer. None if the model does not give it.

    The first three are the graph's outputs of those names.
    """

    probabilities: Floats | None  # All 0 where the destination is known.
    remaining_s: Floats | None
    ride_terms: Floats | None
    last_km: Floats | None
    destination_km: Floats | None  # NaN where it is not known.


class Model:
    def __init__(self, graph: bytes, device: str) -> None:
        checksum.verify(graph)
        self.graph = graph
        self.session = Session(graph, device)
        if spec.STANDALONE_KEY in self.session.metadata:
            raise ModelError("it is a standalone graph: use the model that it was made from")
        if spec.METADATA_KEY not in self.session.metadata:
            raise ModelError("it is an ONNX file, but not one that Dropoff exported")
        self.spec = spec.Spec.from_json(self.session.metadata[spec.METADATA_KEY])
        self._has_uncertainty = spec.RADIUS in self.session.widths
        self.outputs = [spec.POINT] + [spec.RADIUS, spec.REMAINING] * self._has_uncertainty
        try:
            self.plane = self.spec.plane
            self.encoder = Encoder(self.spec)
            self.one_trip = OneTrip(self.session, self.spec, self.encoder, self.outputs)
            # A file that cannot answer is refused now, before it replaces one that can.
            trial = self.predict(Trip([self.spec.origin]))
        except (InputError, LookupError, TypeError, ValueError, ArithmeticError) as error:
            raise ModelError(f"its metadata are damaged ({error})") from None
        if not trial.ok:
            raise ModelError("it is damaged: it gives no answer for a cab in its own city")

    @classmethod
    def load(cls, path: str | os.PathLike[str], device: str = "cpu") -> "Model":
        if not isinstance(path, str | os.PathLike):
            raise ModelError(f"the model must be a path, not {path!r:.40}; omit it for Porto")
        try:
            if os.path.getsize(path) > MAX_MODEL_BYTES:
                raise ModelError(f"it is over {MAX_MODEL_BYTES >> 20} MB")
            return cls(Path(path).read_bytes(), device)
        except OSError as error:
            raise ModelError(f"cannot load the model {path}: {error.strerror}") from None
        except ModelError as error:
            raise ModelError(f"cannot load the model {path}: {error}") from None

    @cached_property
    def clusters(self) -> Clusters:
        feed, _ = self.encoder.encode(Trips([self.spec.origin], [1]))
        return Clusters(self.plane, *self.session.run([spec.CENTRES, spec.SPREADS], feed))

    @property
    def takes_destinations(self) -> bool:
        """Whether it knows the time left given where a trip ends."""
        return spec.RIDE in self.session.widths

    def require_destinations(self, purpose: str) -> None:
        if self.takes_destinations:
            return
        upgrade = (
            "it has format 1. Upgrade it with `dropoff train TRIPS --init OLD_RUN --out NEW_RUN`, "
            "then export NEW_RUN; without OLD_RUN, train afresh"
            if self._has_uncertainty
            else f"its recipe, {self.spec.info.recipe!r}, gives no times. Train the default recipe"
        )
        raise ModelError(f"{purpose} needs a model that knows place and time together: {upgrade}")

    def columns(self, trips: Iterable[Trip] | Trips) -> Trips:
        """With only the labels that the model or the answers use."""
        return as_columns(trips, {*LABELS, *self.spec.vocabularies})

    def predict(self, trip: Trip) -> Prediction:
        return self.one_trip.predict(trip) or self.predict_many(self.columns([trip]))[0][0]

    def predict_batch(self, trips: Iterable[Trip] | Trips) -> Predictions:
        answers = None
        if isinstance(trips, list | tuple) and 0 < len(trips) <= FEW_TRIPS:
            answers = self.one_trip.predict_few(trips)
        return answers or self.predict_many(self.columns(trips))[0]

    def predict_many(
        self, trips: Trips, *, with_distribution: bool = False
    ) -> tuple[Predictions, Distribution]:
        answers = Predictions(len(trips), trips.labels)
        widths = self._distribution_widths if with_distribution else {}
        kept = {name: np.empty((len(trips), width), np.float32) for name, width in widths.items()}
        for first in range(0, len(trips), _BLOCK_TRIPS):
            block = (
                trips.between(first, first + _BLOCK_TRIPS) if len(trips) > _BLOCK_TRIPS else trips
            )
            self._answer_block(block, first, answers, kept)
        return answers, Distribution(*map(kept.get, Distribution._fields))

    @cached_property
    def _distribution_widths(self) -> dict[str, int]:
        widths = self.session.widths | (
            {_LAST: 2, _DESTINATION: 2} if self.takes_destinations else {}
        )
        return {name: widths[name] for name in Distribution._fields if name in widths}

    def _answer_block(
        self, block: Trips, first: int, answers: Predictions, kept: dict[str, Floats]
    ) -> None:
        trips, rows, problems = screen(block, self.spec.info.area, self.spec.info.interval_s)
        for row, problem in problems.items():
            answers.status[first + row], answers.message[first + row] = problem
            for array in kept.values():
                array[first + row] = np.nan
        if not len(rows):
            return
        rows = rows + first
        feed, answers.as_of[rows] = self.encoder.encode(trips)
        ends = np.full((len(rows), 2), np.nan) if trips.destination is None else trips.destination
        known = np.flatnonzero(~np.isnan(ends[:, 0]))
        if len(known):
            self.require_destinations("a known destination")

        wanted = {*self.outputs, *kept, *([spec.RIDE] if len(known) else [])}
        outputs = self._run([name for name in self.session.widths if name in wanted], feed)
        if spec.RIDE in outputs:
            outputs[_LAST] = self.plane.to_km(trips.points[trips.ends - 1])
            outputs[_DESTINATION] = self.plane.to_km(ends)
        if len(known):
            self._settle(outputs, known)
        is_whole = len(rows) == len(answers)  # The usual case, which needs no copies.
        self._fill(answers, slice(None) if is_whole else rows, outputs)
        if len(known):
            answers.longitude[rows[known]], answers.latitude[rows[known]] = ends[known].T
        for name, array in kept.items():
            if is_whole:
                kept[name] = outputs[name].astype(np.float32, copy=False)
            else:
                array[rows] = outputs[name]

    def _run(self, names: list[str], feed: Feed) -> Outputs:
        return dict(zip(names, self.session.run_in_chunks(names, feed), strict=True))

    def _settle(self, outputs: Outputs, known: Ints) -> None:
        """Where the destination is known, only the time to get there is still in doubt."""
        terms, last_km, end_km = (outputs[name][known] for name in (spec.RIDE, _LAST, _DESTINATION))
        ride = ride_time(self.spec, terms, last_km, end_km[:, None])
        outputs[spec.REMAINING][known] = np.hstack([*map(ride.quantile_s, spec.TIME_LEVELS)])
        outputs[spec.RADIUS][known] = 0
        if spec.PROBABILITIES in outputs:
            outputs[spec.PROBABILITIES][known] = 0

    def _fill(self, answers: Predictions, rows: Ints | slice, outputs: Outputs) -> None:
        """The graph's outputs in users' units. `OneTrip` does the same for a few rows."""
        # numpy is slow to broadcast along an axis of two, unless that axis is the outer one.
        points = self.plane.to_degrees(np.asfortranarray(outputs[spec.POINT], np.float64))
        answers.longitude[rows] = points[:, 0].clip(GLOBE.west, GLOBE.east)
        answers.latitude[rows] = points[:, 1].clip(GLOBE.south, GLOBE.north)
        if self._has_uncertainty:
            remaining_s = outputs[spec.REMAINING]
            answers.radius_m[rows] = outputs[spec.RADIUS][:, 0].astype(np.float64) * 1000
            answers.remaining_s[rows] = remaining_s[:, spec.MEDIAN]
            answers.remaining_low_s[rows] = remaining_s[:, spec.LOW]
            answers.remaining_high_s[rows] = remaining_s[:, spec.HIGH]
