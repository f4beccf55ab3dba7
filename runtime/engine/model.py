"""A loaded model file. It never changes, so a call that holds one sees one model throughout."""

import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..core.arrays import Floats
from ..core.errors import InputError, ModelError
from ..core.predictions import Prediction, Predictions
from ..core.trips import Trip, Trips
from . import checksum, faults, spec
from .clusters import Clusters
from .loop import Batch, encoded, listed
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
    own_place: Floats | None  # East, north and its chance: a destination, or a point out of town.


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
        self._spare_batches: list[Batch] = []  # Each call takes its own, so threads share none.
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
        batch = self._take_batch()
        answer = batch.predict(trip)
        self._spare_batches.append(batch)
        return answer

    def predict_batch(
        self, trips: Iterable[Trip] | Trips, kept: dict[str, Floats] | None = None
    ) -> Predictions:
        batch = self._take_batch()
        answers = batch.predict_many(trips, kept)
        self._spare_batches.append(batch)
        return answers

    def distribution(self, trips: Iterable[Trip] | Trips) -> tuple[Predictions, Distribution]:
        trips = trips if isinstance(trips, Trips) else listed(trips)
        places = {spec.LAST: 2, spec.DESTINATION: 2} if self.takes_destinations else {}
        places |= {spec.OWN: 3} if spec.PROBABILITIES in self.output_widths else {}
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

    @cached_property
    def cluster_ends(self) -> Floats | None:
        """The clusters as origins on the map of drives, which every ranking needs."""
        centres_km, drive = self.clusters.centres_km, self.spec.drive
        return drive.map.ends(centres_km, centres_km[:0])[0] if drive and drive.map else None

    def require_destinations(self, purpose: str) -> None:
        if not self.takes_destinations:
            raise faults.needs_ride_times(purpose, self.spec, self.has_uncertainty)

    def _take_batch(self) -> Batch:
        try:
            return self._spare_batches.pop()
        except IndexError:
            batch = Batch(self.spec, CHUNK_ROWS[self.session.device], self.output_widths)
            batch.run = BoundRun(self.session, batch.tensors, spec.INPUTS, self.output_widths).run
            if spec.PROBABILITIES in self.output_widths:
                patches_km = np.column_stack([self.clusters.centres_km, self.clusters.spreads_km])
                batch.clusters = patches_km.astype(np.float32).data
            return batch
