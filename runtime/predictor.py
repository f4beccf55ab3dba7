"""The class that a host embeds."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from .core.arrays import Floats
from .core.clock import Instant, required_seconds
from .core.errors import InputError
from .core.geo import positions
from .core.ids import Id, id_text
from .core.predictions import Prediction, Predictions
from .core.trips import Trip, Trips
from .dispatch.drives import Drives
from .dispatch.forecast import Forecast
from .engine.model import Model
from .engine.same_city import check_successor
from .engine.spec import ModelInfo

BUNDLED_MODEL = Path(__file__).parent / "models" / "porto.onnx"


class Predictor:
    """Answers trips with one model: the bundled Porto one, unless another file is named.

    It may be shared between threads, pickled and, on the CPU, forked.
    """

    def __init__(
        self, model: str | os.PathLike[str] = BUNDLED_MODEL, *, device: str = "cpu"
    ) -> None:
        self._requested_device = device
        self._model = Model.load(model, device)

    @property
    def info(self) -> ModelInfo:
        return self._model.spec.info

    @property
    def device(self) -> str:
        """Where the model really runs: "cpu" or "cuda"."""
        return self._model.session.device

    def predict(self, trip: Trip) -> Prediction:
        """Answer one trip. A bad trip gets a status, never an exception."""
        return self._model.predict(trip)

    def predict_batch(self, trips: Iterable[Trip] | Trips) -> Predictions:
        """Answer many trips, in their order."""
        return self._model.predict_batch(trips)

    def forecast(
        self,
        trips: Iterable[Trip] | Trips,
        *,
        now: Instant | None = None,
        idle: Mapping[Id, Sequence[float]] | Mapping[str, Sequence[float]] | None = None,
    ) -> Forecast:
        """Predict the trips and keep their whole distributions, for dispatch queries.

        Times count from `now`, or without it from each trip's last fix. `idle` maps the taxi ids
        of free cabs to their (longitude, latitude), so that they can be ranked too.
        """
        now_s = None if now is None else required_seconds(now)
        idle, model = {} if idle is None else idle, self._model
        return Forecast(
            model,
            *model.distribution(trips),
            now_s=now_s,
            idle_ids=np.fromiter(map(id_text, idle), object, len(idle)),
            idle_points=positions(lambda: list(idle.values()), "idle positions"),
        )

    def drive_times(
        self, origins: ArrayLike, pickups: ArrayLike, *, at: Instant | None = None
    ) -> Floats:
        """(origin, pickup): the median seconds of a drive between (longitude, latitude) pairs.

        It sets out at the time `at`, or without it at no special hour.
        """
        spec, at_s = self._model.spec, None if at is None else required_seconds(at)
        starts, ends = positions(lambda: origins, "origins"), positions(lambda: pickups, "pickups")
        if spec.info.area.holds_only_swapped(np.concatenate([starts, ends])).any():
            raise InputError("a place is in the model's area only with its axes swapped")
        return Drives(spec, at_s, None).from_both(starts[:0], starts, ends)[1]

    def reload(self, model: str | os.PathLike[str]) -> None:
        """Switch to another model of the same city. Calls under way finish on the old one.

        If the file is refused, the old model goes on serving.
        """
        successor = Model.load(model, self._requested_device)
        check_successor(self._model.spec, successor.spec)
        self._model = successor

    # The graph itself travels, so a worker needs no access to the file.
    def __getstate__(self) -> tuple[bytes, str]:
        return self._model.graph, self._requested_device

    def __setstate__(self, state: tuple[bytes, str]) -> None:
        graph, self._requested_device = state
        self._model = Model(graph, self._requested_device)


def model_of(predictor: Predictor) -> Model:
    """The engine that a predictor serves now, for this project's own tools. It is not public."""
    return predictor._model
