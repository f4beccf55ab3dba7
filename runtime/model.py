"""A loaded model file. It never changes, so a call that holds one sees one model throughout."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from . import spec
from .arrays import Floats
from .clusters import Clusters
from .encoder import Encoder
from .errors import InputError, ModelError
from .geo import GLOBE
from .one_trip import OneTrip
from .predictions import Prediction, Predictions
from .screening import screen
from .session import Session
from .trips import Trip, Trips, as_columns

_BLOCK_TRIPS = 8192  # Bounds the scratch arrays of a very large batch.


class Distribution(NamedTuple):
    """A row for each trip, NaN where it has no answer. None if the model does not give it."""

    probabilities: Floats | None
    remaining_s: Floats | None


class Model:
    def __init__(self, graph: bytes, device: str) -> None:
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

    @cached_property
    def clusters(self) -> Clusters:
        feed, _ = self.encoder.encode(Trips([self.spec.origin], [1]))
        return Clusters(self.plane, *self.session.run([spec.CENTRES, spec.SPREADS], feed))

    def predict(self, trip: Trip) -> Prediction:
        return self.one_trip.predict(trip) or self.predict_many(as_columns([trip]))[0][0]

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
        outputs = dict(zip(names, self.session.run_in_chunks(names, feed), strict=True))

        longitude, latitude = self.plane.to_degrees(outputs[spec.POINT]).T
        answers.longitude[rows] = longitude.clip(GLOBE.west, GLOBE.east)
        answers.latitude[rows] = latitude.clip(GLOBE.south, GLOBE.north)
        if self._has_uncertainty:
            answers.radius_m[rows] = outputs[spec.RADIUS][:, 0].astype(np.float64) * 1000
            answers.remaining_s[rows] = outputs[spec.REMAINING][:, spec.MEDIAN]
            answers.remaining_low_s[rows] = outputs[spec.REMAINING][:, spec.LOW]
            answers.remaining_high_s[rows] = outputs[spec.REMAINING][:, spec.HIGH]
        for name, array in kept.items():
            if len(rows) == len(answers):
                kept[name] = outputs[name]  # The usual case, which needs no copy.
            else:
                array[rows] = outputs[name]
