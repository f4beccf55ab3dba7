"""Answers: one as an object, many as columns."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from .arrays import Bools, Floats, Objects, filled
from .ids import id_text
from .status import OK, STALE, Problem


@dataclass(slots=True)
class Prediction:
    """Where and when one cab comes free. What is not known is None."""

    trip_id: str | None
    taxi_id: str | None
    latitude: float | None
    longitude: float | None
    radius_m: float | None
    remaining_s: float | None
    remaining_low_s: float | None
    remaining_high_s: float | None
    as_of: float | None
    status: str
    message: str | None

    @property
    def ok(self) -> bool:
        """Whether there is an answer."""
        return self.latitude is not None


FIELDS = tuple(field.name for field in fields(Prediction))
NUMBER_FIELDS = FIELDS[2:-2]


class Predictions(Sequence[Prediction]):
    """An array for each field of Prediction, in the trips' order. An unknown number is NaN."""

    def __init__(
        self,
        numbers: Floats,
        labels: Mapping[str, NDArray[Any] | list[Any]],
        problems: Mapping[int, Problem],
    ) -> None:
        """`numbers` has a row for each of NUMBER_FIELDS. It keeps all three as they are."""
        self.numbers, self._labels, self.problems = numbers, labels, problems
        self.latitude: Floats = numbers[0]
        self.longitude: Floats = numbers[1]
        self.radius_m: Floats = numbers[2]
        self.remaining_s: Floats = numbers[3]
        self.remaining_low_s: Floats = numbers[4]
        self.remaining_high_s: Floats = numbers[5]
        self.as_of: Floats = numbers[6]

    @property
    def ok(self) -> Bools:
        return ~np.isnan(self.latitude)

    # Columns of objects are made only when they are read.
    @cached_property
    def status(self) -> Objects:
        return self._of_problems("status", OK)

    @cached_property
    def message(self) -> Objects:
        return self._of_problems("message", None)

    @cached_property
    def trip_id(self) -> Objects:
        return self._text("trip_id")

    @cached_property
    def taxi_id(self) -> Objects:
        return self._text("taxi_id")

    def __len__(self) -> int:
        return len(self.latitude)

    @overload
    def __getitem__(self, index: int) -> Prediction: ...
    @overload
    def __getitem__(self, index: slice) -> list[Prediction]: ...
    def __getitem__(self, index: int | slice) -> Prediction | list[Prediction]:
        if isinstance(index, slice):
            return [self[row] for row in range(len(self))[index]]
        return _prediction([getattr(self, name).item(index) for name in FIELDS])

    def __iter__(self) -> Iterator[Prediction]:
        columns = [getattr(self, name).tolist() for name in FIELDS]
        return map(_prediction, zip(*columns, strict=True))

    def _of_problems(self, field: str, otherwise: str | None) -> Objects:
        column = filled(len(self), otherwise)
        for row, problem in self.problems.items():
            column[row] = getattr(problem, field)
        return column

    def _text(self, name: str) -> Objects:
        if (ids := self._labels.get(name)) is None:
            return filled(len(self), None)
        plain = ids if isinstance(ids, list) else ids.tolist()
        return np.fromiter(map(id_text, plain), object, len(self))


def points_of(answers: Predictions) -> Floats:
    """A (longitude, latitude) row for each answer."""
    return np.column_stack([answers.longitude, answers.latitude])


def mark_stale(predictions: Predictions, now_s: float, stale_after_s: float) -> None:
    """Flag the answers whose last fix is too old to trust. They keep their numbers."""
    for row in (now_s - predictions.as_of > stale_after_s).nonzero()[0].tolist():
        predictions.status[row] = STALE
        predictions.message[row] = f"no fix for {now_s - predictions.as_of[row]:.0f} s"


def _prediction(values: Sequence[Any]) -> Prediction:
    known: list[Any] = [None if isinstance(v, float) and math.isnan(v) else v for v in values]
    return Prediction(*known)
