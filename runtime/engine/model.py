"""A loaded model file. It never changes, so a call that holds one sees one model throughout."""

import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..core import status
from ..core.arrays import Floats
from ..core.errors import InputError, ModelError
from ..core.ids import id_text
from ..core.predictions import NUMBER_FIELDS, Prediction, Predictions
from ..core.trips import Trip, Trips
from . import checksum, spec
from .clusters import Clusters
from .loop import Batch, encoded
from .session import CHUNK_ROWS, BoundRun, Session

MAX_MODEL_BYTES = 1 << 29


class Distribution(NamedTuple):
    """Tensors of these names with a row for each trip, NaN where it has no answer.

    Each is None if the model does not give it.
    """

    probabilities: Floats | None  # All 0 where the destination is known.
    remaining_s: Floats | None
    ride_terms: Floats | None
    last_km: Floats | None
    destination_km: Floats | None  # NaN where it is not known.


class _Worker(NamedTuple):
    """Buffers, and the graph bound to them. Each call takes its own, so threads share none."""

    batch: Batch
    run: BoundRun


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
        widths = self.session.widths
        self.has_uncertainty = spec.RADIUS in widths
        self.takes_destinations = spec.RIDE in widths  # It knows the time left, given the end.
        self.output_widths = {name: widths[name] for name in spec.OUTPUTS if name in widths}
        self._chunk_rows, self._spare_workers = CHUNK_ROWS[self.session.device], list[_Worker]()
        try:
            self.plane = self.spec.plane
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

    def predict(self, trip: Trip) -> Prediction:
        if not isinstance(trip, Trip):
            raise InputError(
                f"predict takes one Trip, not {_kind(trip)}: for many, use predict_batch"
            )
        worker = self._take_worker()
        batch = self._answer(worker, [trip], 0, 1)
        fields: list[Any] = [id_text(trip.trip_id), id_text(trip.taxi_id), *batch.first_answer()]
        fields += batch.problems[0][:2] if batch.problems else (status.OK, None)
        self._spare_workers.append(worker)
        return Prediction(*fields)

    def predict_batch(
        self, trips: Iterable[Trip] | Trips, kept: dict[str, Floats] | None = None
    ) -> Predictions:
        """`kept` has an array, with a row for each trip, for each tensor that is wanted too."""
        labels: dict[str, Any]
        if isinstance(trips, Trips):
            labels = {name: ids.copy() for name, ids in trips.labels.items()}
        else:
            trips = _listed(trips)
            labels = {
                "trip_id": [trip.trip_id for trip in trips],
                "taxi_id": [trip.taxi_id for trip in trips],
            }
        total, worker = len(trips), self._take_worker()
        numbers, problems = np.empty((len(NUMBER_FIELDS), total)), {}
        for first in range(0, total, self._chunk_rows):
            count = min(total - first, self._chunk_rows)
            batch = self._answer(worker, trips, first, count)
            numbers[:, first : first + count] = batch.numbers[:, :count]
            for row, problem in batch.problems.items():
                problems[first + row] = problem
            if kept:
                _keep(batch, kept, slice(first, first + count))
        self._spare_workers.append(worker)
        return Predictions(numbers, labels, problems)

    def distribution(self, trips: Iterable[Trip] | Trips) -> tuple[Predictions, Distribution]:
        trips = trips if isinstance(trips, Trips) else _listed(trips)
        places = {spec.LAST: 2, spec.DESTINATION: 2} if self.takes_destinations else {}
        kept = {
            name: np.empty((len(trips), width), np.float32)
            for name, width in (self.output_widths | places).items()
            if name in Distribution._fields
        }
        return self.predict_batch(trips, kept), Distribution(*map(kept.get, Distribution._fields))

    @cached_property
    def clusters(self) -> Clusters:
        feed, _ = encoded(self.spec, Trips([self.spec.origin], [1]))
        return Clusters(self.plane, *self.session.run([spec.CENTRES, spec.SPREADS], feed))

    def require_destinations(self, purpose: str) -> None:
        if self.takes_destinations:
            return
        upgrade = (
            "it has format 1. Upgrade it with `dropoff train TRIPS --init OLD_RUN --out NEW_RUN`, "
            "then export NEW_RUN; without OLD_RUN, train afresh"
            if self.has_uncertainty
            else f"its recipe, {self.spec.info.recipe!r}, gives no times. Train the default recipe"
        )
        raise ModelError(f"{purpose} needs a model that knows place and time together: {upgrade}")

    def _take_worker(self) -> _Worker:
        try:
            return self._spare_workers.pop()
        except IndexError:
            batch = Batch(self.spec, self._chunk_rows, self.output_widths)
            return _Worker(
                batch, BoundRun(self.session, batch.tensors, spec.INPUTS, self.output_widths)
            )

    def _answer(self, worker: _Worker, trips: list[Trip] | Trips, first: int, count: int) -> Batch:
        batch, run = worker
        batch.fill(trips, first, count)
        if batch.known:
            self.require_destinations("a known destination")
        run(count)
        batch.answer(count)
        return batch


def _keep(batch: Batch, kept: dict[str, Floats], rows: slice) -> None:
    for name, whole in kept.items():
        part = whole[rows]
        part[:] = batch.tensors[name][: len(part)]
        if name == spec.PROBABILITIES and batch.known:
            part[batch.known] = 0
        if batch.problems:
            part[list(batch.problems)] = np.nan


def _listed(trips: Iterable[Trip]) -> list[Trip]:
    """A list of our own, which no other thread can change."""
    try:
        each = iter(trips)
    except TypeError:
        hint = ": for one, use predict" if isinstance(trips, Trip) else ""
        raise InputError(f"expected Trip objects or one Trips, not {_kind(trips)}{hint}") from None
    listed = list(each)
    for trip in listed:
        if not isinstance(trip, Trip):
            raise InputError(f"expected Trip objects or one Trips, but one is {_kind(trip)}")
    return listed


def _kind(value: object) -> str:
    return "None" if value is None else f"a {type(value).__name__}"
