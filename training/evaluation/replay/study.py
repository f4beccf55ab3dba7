"""Tune each rule on some days, and compare the rules on others."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from runtime import Predictor
from runtime.core.arrays import Floats
from runtime.dispatch.planning import EMPTY_WEIGHT
from runtime.engine.drive_time import drive_time
from runtime.predictor import model_of

from .demand import Day
from .runs import CAPPED, DROPOFF, FIRST_COME, PAIRING, SETTINGS, TRUE_ENDINGS, Contender, play_all
from .shift import Outcome

FLEET_SIZES = {"tight": 0.9, "normal": 1.0, "slack": 1.1}
KNOWN_SHARES = (0.0, 0.5)
MEASURES = ("mean_wait_s", "p90_wait_s", "empty_km", "lost_share", "drift_km")

Figures = dict[str, Any]
Outcomes = dict[Contender, list[Outcome]]


@dataclass(frozen=True)
class Study:
    predictor: Predictor
    tuning_days: Sequence[Day]
    days: Sequence[Day]
    cabs: int
    workers: int = 1

    @property
    def sizes(self) -> dict[str, int]:
        return {size: max(round(self.cabs * share), 1) for size, share in FLEET_SIZES.items()}

    @property
    def km_price_s(self) -> float:
        """For tuning, a kilometre of empty driving is as bad as a wait of the time it takes."""
        return float(drive_time(model_of(self.predictor).spec, np.ones(1)).median_s.item())

    def run(self, *, with_trade_offs: bool) -> Figures:
        """`with_trade_offs` also plays every setting on the days that are reported."""
        trials = self._play(self.tuning_days, self._every_setting(), "tuning")
        entries = {size: self._entries(cabs, trials) for size, cabs in self.sizes.items()}
        wanted = [contender for listed in entries.values() for contender, _ in listed]
        curves = self._every_setting() if with_trade_offs else []
        outcomes = self._play(self.days, wanted + curves, "comparing")
        jobs = sum(map(len, self.days))
        return {
            "model_id": self.predictor.info.id,
            "jobs": jobs,
            "days": [list(map(str, day.dates)) for day in self.days],
            "tuning_days": [list(map(str, day.dates)) for day in self.tuning_days],
            "dates_in_training_span": self._dates_in_training_span(),
            "km_price_s": self.km_price_s,
            "fleets": [
                {
                    "size": size,
                    "cabs": cabs,
                    "jobs_per_cab": jobs / len(self.days) / cabs,
                    "rules": _compared(entries[size], outcomes),
                    "trade_offs": [_summary(c, outcomes[c]) for c in curves if c.cabs == cabs],
                }
                for size, cabs in self.sizes.items()
            ],
        }

    def _dates_in_training_span(self) -> int:
        """The model may have learnt these trips' endings, which no rival rule can gain by."""
        first, last = self.predictor.info.first_date, self.predictor.info.last_date
        if first is None or last is None:
            return 0
        return sum(first <= str(date) <= last for day in self.days for date in day.dates)

    def _every_setting(self) -> list[Contender]:
        return [
            Contender(rule, cabs, setting)
            for cabs in dict.fromkeys(self.sizes.values())
            for rule, settings in SETTINGS.items()
            for setting in settings
        ]

    def _entries(self, cabs: int, trials: Outcomes) -> list[tuple[Contender, str | None]]:
        """The contenders at one fleet size, each with how its setting was chosen."""

        def cost_s(contender: Contender) -> float:
            return sum(
                day.mean_wait_s + self.km_price_s * day.empty_km for day in trials[contender]
            )

        tuned = {
            rule: min((Contender(rule, cabs, setting) for setting in settings), key=cost_s)
            for rule, settings in SETTINGS.items()
        }
        default = Contender(DROPOFF, cabs, (("empty_weight", EMPTY_WEIGHT),))
        return [
            (Contender(FIRST_COME, cabs), None),
            (Contender(PAIRING, cabs), None),
            (tuned[CAPPED], "tuned"),
            *(
                (contender._replace(known_share=share), chosen)
                for share in KNOWN_SHARES
                for contender, chosen in {tuned[DROPOFF]: "tuned", default: "default"}.items()
            ),
            (tuned[TRUE_ENDINGS], "tuned"),
        ]

    def _play(self, days: Sequence[Day], contenders: list[Contender], title: str) -> Outcomes:
        return play_all(self.predictor, days, contenders, workers=self.workers, title=title)


def _compared(entries: list[tuple[Contender, str | None]], outcomes: Outcomes) -> list[Figures]:
    rival = next(outcomes[contender] for contender, _ in entries if contender.rule == CAPPED)
    return [
        _summary(contender, outcomes[contender])
        | {"chosen": chosen}
        | {
            "minus_capped": {
                name: _paired(_column(outcomes[contender], name) - _column(rival, name))
                for name in MEASURES
            }
        }
        for contender, chosen in entries
    ]


def _summary(contender: Contender, days: list[Outcome]) -> Figures:
    holds = sum(day.holds for day in days)
    return {
        "rule": contender.rule,
        "setting": dict(contender.setting),
        "known_share": contender.known_share,
        **{name: float(_column(days, name).mean()) for name in MEASURES},
        "hold_coverage": sum(day.holds_in_band for day in days) / holds if holds else None,
    }


def _column(days: list[Outcome], name: str) -> Floats:
    return np.array([getattr(day, name) for day in days])


def _paired(differences: Floats) -> Figures:
    """With Student's 95% interval, as days are too few to resample. One day gives none."""
    mean, days = float(differences.mean()), len(differences)
    if days < 2:
        return {"mean": mean, "interval": None}
    reach = float(stats.t.ppf(0.975, days - 1) * stats.sem(differences))
    return {"mean": mean, "interval": [mean - reach, mean + reach]}
