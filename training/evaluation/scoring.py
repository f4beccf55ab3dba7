"""How well a model file answers some cases."""

from collections import Counter
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from runtime import Predictor, Trips
from runtime.core.arrays import Bools, Floats, Ints
from runtime.core.clock import calendars, local_date, time_zone
from runtime.core.errors import InputError
from runtime.core.geo import GLOBE, haversine_km
from runtime.core.ids import UNKNOWN_ROW, Vocabulary, id_text
from runtime.core.predictions import points_of
from runtime.core.status import Problem
from runtime.engine.screening import in_time_order
from runtime.predictor import model_of

from ..data.cases import Cases
from .intervals import mean_interval, median_interval, paired
from .metrics import Outcomes, known_mean, tenths

TOWN_RADIUS_KM = 15.0
ELAPSED_BANDS_MIN = (0, 2, 5, 10, 20, 40)


def case_groups(elapsed_s: Floats, in_town: Bools) -> dict[str, Bools]:
    minutes = elapsed_s / 60
    groups = {
        f"{low} to {high} min driven": (minutes >= low) & (minutes < high)
        for low, high in pairwise(ELAPSED_BANDS_MIN)
    }
    groups[f"over {ELAPSED_BANDS_MIN[-1]} min driven"] = minutes >= ELAPSED_BANDS_MIN[-1]
    return groups | {"in town": in_town, "out of town": ~in_town}


class UnansweredError(InputError):
    def __init__(self, first: Problem) -> None:
        super().__init__(message := f"the model answers none of the trips: {first.message}")
        self.problem = first._replace(message=message)


class Scores:
    """A case that the model does not answer is charged the last position's error, not dropped."""

    def __init__(self, predictor: Predictor, cases: Cases) -> None:
        last_positions = cases.last_positions()
        self.cases, self.predictor, self.model = cases, predictor, model_of(predictor)
        self.predictions = answers = predictor.predict_batch(cases.trips)
        self.points = points_of(answers)
        if not answers.ok.any():
            raise UnansweredError(answers.problems[0])
        # With no usable last fix either, the fairest blind guess is the middle of the city.
        origin = self.model.plane.origin
        last_positions[~GLOBE.holds(last_positions)] = origin
        self.points[~answers.ok] = last_positions[~answers.ok]
        self.errors_km = haversine_km(self.points, cases.destinations)
        self.staying_km = haversine_km(last_positions, cases.destinations)
        self.in_town: Bools = haversine_km(last_positions, origin) <= TOWN_RADIUS_KM
        self.elapsed_s = cases.elapsed_s(predictor.info.interval_s)
        band_s = [answers.remaining_low_s, answers.remaining_s, answers.remaining_high_s]
        self.outcomes = Outcomes(
            self.errors_km,
            self.staying_km,
            answers.radius_m / 1000,
            np.column_stack(band_s),
            cases.remaining_s,
        )

    def summary(self) -> dict[str, Any]:
        sources = self.cases.sources
        figures: dict[str, Any] = {"trips": len(np.unique(sources)), **self.outcomes.figures()}
        for prefix, values in (("", self.errors_km), ("last_position_", self.staying_km)):
            figures[f"{prefix}mean_km_interval"] = mean_interval(values, sources)
            figures[f"{prefix}median_km_interval"] = median_interval(values, sources)
        total_s = self.elapsed_s + self.cases.remaining_s
        predicted_total_s = self.elapsed_s + self.predictions.remaining_s
        squared_log_error = known_mean((np.log1p(predicted_total_s) - np.log1p(total_s)) ** 2)
        return figures | {
            "gain_km_interval": mean_interval(self.staying_km - self.errors_km, sources),
            "in_town_mean_km": known_mean(self.errors_km[self.in_town]),
            "mean_remaining_s": known_mean(self.cases.remaining_s[self.predictions.ok]),
            "early_end_share": known_mean(
                np.heaviside(self.predictions.remaining_low_s - self.cases.remaining_s, 0)
            ),
            "total_time_rmsle": squared_log_error and squared_log_error**0.5,
            "coverage_by_group": {name: self._group(rows) for name, rows in self.groups().items()},
            "time_coverage_by_tenth": [
                self.coverage(rows)["time_coverage"]
                for rows in tenths(self.predictions.remaining_s)
            ],
            "known_destination_share": self._known_destination_share(),
            "status_counts": dict(Counter(self.predictions.status)),
            "unanswered_share": float((~self.predictions.ok).mean()),
            "first_date": min(self._dates, default=None),
            "last_date": max(self._dates, default=None),
            "unknown_id_share": self._unknown_id_shares(),
            "training_overlap_share": self.training_overlap(),
        }

    def against(self, old: "Scores") -> dict[str, Any]:
        difference = paired(self.errors_km, old.errors_km, self.cases.sources)
        return difference | {"training_overlap_share": old.training_overlap()}

    def coverage(self, rows: Bools | Ints) -> dict[str, float | None]:
        return self.outcomes.coverage(rows)

    def groups(self) -> dict[str, Bools]:
        return case_groups(self.elapsed_s, self.in_town)

    def local_hours(self) -> Floats:
        """When each trip began. NaN if that is not known."""
        zone = time_zone(self.predictor.info.timezone)
        starts = np.where(self.predictions.ok, self.cases.trips.begin_times(), np.nan)
        quarters = calendars(starts, zone)[:, -1]
        return np.where(quarters > 0, (quarters - 1) // 4, np.nan)

    def _group(self, rows: Bools) -> dict[str, float | None]:
        unanswered = known_mean(1.0 * ~self.predictions.ok[rows])
        coverage = self.coverage(rows)
        return {
            "cases": int(rows.sum()),
            "trips": len(np.unique(self.cases.sources[rows])),
            "unanswered_share": unanswered,
            # The few that were answered say nothing of a group that seldom was.
            **(dict.fromkeys(coverage) if unanswered and unanswered > 0.75 else coverage),
        }

    def _known_destination_share(self) -> float:
        known = self.cases.trips.destination
        return 0.0 if known is None else float((~np.isnan(known[:, 0])).mean())

    def _unknown_id_shares(self) -> dict[str, float | None]:
        """Of the ids that were given."""
        shares = {}
        for name, known in self.model.spec.vocabularies.items():
            given = [value for value in self.cases.trips.labels.get(name, ()) if id_text(value)]
            shares[name] = known_mean(1.0 * (Vocabulary(known).rows(given) == UNKNOWN_ROW))
        return shares

    def training_overlap(self) -> float | None:
        first, last = self.predictor.info.first_date, self.predictor.info.last_date
        if first is None or last is None:
            return None
        return known_mean(np.array([first <= date <= last for date in self._dates], float))

    @cached_property
    def _dates(self) -> list[str]:
        """The local date of each case that has one, and was answered."""
        starts = self.cases.trips.begin_times()[self.predictions.ok]
        zone = time_zone(self.predictor.info.timezone)
        return [local_date(start, zone) for start in starts[~np.isnan(starts)]]


def slowing_share(finished: Trips, interval_s: float) -> float | None:
    """How many trips end slower than they were halfway. Of traces that are cut short, half do."""
    trips = in_time_order(finished, interval_s)
    trips = trips.take(np.flatnonzero(trips.lengths >= 4))

    def speeds(fixes: Ints) -> Floats:
        assert trips.times is not None
        steps_km = haversine_km(trips.points[fixes - 1], trips.points[fixes])
        return steps_km / np.maximum(trips.times[fixes] - trips.times[fixes - 1], 1)

    if not len(trips):
        return None
    halfway = trips.starts + trips.lengths // 2
    return known_mean(np.heaviside(speeds(halfway) - speeds(trips.ends - 1), 0.5))
