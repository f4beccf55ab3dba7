"""A loaded model file. It never changes, so a call that holds one sees one model throughout."""

import os
from collections.abc import Iterable
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.errors import InputError, ModelError
from ..core.geo import GLOBE
from ..core.predictions import LABELS, Prediction, Predictions
from ..core.trips import Trip, Trips, as_columns
from . import checksum, spec
from .clusters import Clusters
from .encoder import Encoder
from .one_trip import OneTrip
from .screening import screen
from .session import Session

MAX_MODEL_BYTES = 1 << 29

_SOUTH_WEST, _NORTH_EAST = np.array([[GLOBE.west, GLOBE.south], [GLOBE.east, GLOBE.north]])
_FEW_TRIPS = 48  # Up to here, plain Python encodes them faster than numpy can start.
_BLOCK_TRIPS = 8192  # Bounds the scratch arrays of a very large batch.


class Distribution(NamedTuple):
    """A row for each trip, NaN where it has no answer. None if the model does not give it."""

    probabilities: Floats | None
    remaining_s: Floats | None


class Model:
    def __init__(self, graph: bytes, device: str) -> None:
        checksum.verify(graph)
        self.graph = graph
        self.session = Session(graph, device)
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

    def predict(self, trip: Trip) -> Prediction:
        return self.one_trip.predict(trip) or self.predict_many(as_columns([trip]))[0][0]

    def predict_batch(self, trips: Iterable[Trip] | Trips) -> Predictions:
        if (
            isinstance(trips, list | tuple)
            and 0 < len(trips) <= _FEW_TRIPS
            and (encoded := self.one_trip.encode_few(trips))
        ):
            labels = {name: np.fromiter(map(attrgetter(name), trips), object) for name in LABELS}
            answers = Predictions(len(trips), labels)
            feed, answers.as_of[:] = encoded
            self._fill(answers, slice(None), self.session.run(self.outputs, feed))
            return answers
        return self.predict_many(as_columns(trips))[0]

    def predict_many(
        self, trips: Trips, *, with_distribution: bool = False
    ) -> tuple[Predictions, Distribution]:
        answers = Predictions(len(trips), trips.labels)
        wanted = (spec.PROBABILITIES, spec.REMAINING) if with_distribution else ()
        kept = {
            name: np.empty((len(trips), self.session.widths[name]), np.float32)
            for name in wanted
            if name in self.session.widths
        }
        for first in range(0, len(trips), _BLOCK_TRIPS):
            block = (
                trips.between(first, first + _BLOCK_TRIPS) if len(trips) > _BLOCK_TRIPS else trips
            )
            self._answer_block(block, first, answers, kept)
        return answers, Distribution(kept.get(spec.PROBABILITIES), kept.get(spec.REMAINING))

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
        names = self.outputs + [name for name in kept if name not in self.outputs]
        outputs = self.session.run_in_chunks(names, feed)
        self._fill(answers, rows, outputs)
        for name, array in kept.items():
            if len(rows) == len(answers):
                kept[name] = outputs[names.index(name)]  # The usual case, which needs no copy.
            else:
                array[rows] = outputs[names.index(name)]

    def _fill(self, answers: Predictions, rows: Ints | slice, outputs: list[Floats]) -> None:
        """`outputs` begins with those named in `self.outputs`."""
        points = np.minimum(np.maximum(self.plane.to_degrees(outputs[0]), _SOUTH_WEST), _NORTH_EAST)
        answers.longitude[rows], answers.latitude[rows] = points.T
        if self._has_uncertainty:
            radius_km, remaining_s = outputs[1:3]
            answers.radius_m[rows] = radius_km[:, 0].astype(np.float64) * 1000
            answers.remaining_s[rows] = remaining_s[:, spec.MEDIAN]
            answers.remaining_low_s[rows] = remaining_s[:, spec.LOW]
            answers.remaining_high_s[rows] = remaining_s[:, spec.HIGH]
