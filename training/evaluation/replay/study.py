"""Tune the rivals on some days, and compare every rule on others."""

import multiprocessing
from collections.abc import Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from copy import copy
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from tqdm import tqdm

from runtime import Predictor
from runtime.commands import cli
from runtime.core.arrays import Floats
from runtime.dispatch.advice import Stands
from runtime.dispatch.planning import EMPTY_WEIGHT
from runtime.engine.demand import Demand
from runtime.predictor import model_of

from . import rules
from .days import Day
from .shift import Outcome, Rule, Shift, Streets
from .traffic import Traffic

NEAREST, QUEUE = RIVALS = "nearest_stand", "queue_rule"
DEMAND, DRIVES, DROPOFF = "demand", "demand_and_drives", "dropoff"
CAPS_S, QUEUE_WEIGHTS = (250, 400, 650, 1100), (0.012, 0.03, 0.06, 0.1, 0.16, 0.25)
KM_PRICE_S = 180
LOST_PRICE_S = 3600  # Only in tuning, where losing the far jobs would otherwise pay.
LEAST_DAYS, _MOST_DAYS = 4, 365
_SHIFTS_A_LINE = 10

Figures = dict[str, Any]


class Contender(NamedTuple):
    rule: str
    cabs: int
    cap_s: float | None = None
    queue_weight: float | None = None


Outcomes = dict[Contender, list[Outcome]]


@dataclass(frozen=True)
class Study:
    predictor: Predictor
    demand: Demand
    streets: Streets
    stands: Stands | None  # Dropoff's. With none, its cabs may wait anywhere.
    empty_weight: float = EMPTY_WEIGHT
    workers: int = 1

    def run(
        self, sizes: Sequence[int], tuning: Sequence[Day], days: Sequence[Day]
    ) -> list[Figures]:
        """The figures of a fleet of each size."""
        traffic = Traffic(tuning, model_of(self.predictor).plane)
        tuner = replace(self, streets=replace(self.streets, traffic=traffic))
        middle_s = CAPS_S[(len(CAPS_S) - 1) // 2]
        queues = [[Contender(QUEUE, cabs, middle_s, w) for w in QUEUE_WEIGHTS] for cabs in sizes]
        rivals = [Contender(NEAREST, cabs) for cabs in sizes]
        rivals += tuner._best(queues, tuning, "1/3, tuning the queue rule")
        capped = [[rival._replace(cap_s=cap_s) for cap_s in CAPS_S] for rival in rivals]
        rivals = tuner._best(capped, tuning, "2/3, tuning the pairing")

        fleets, curves = [], []
        for nearest, queue in zip(rivals[: len(sizes)], rivals[len(sizes) :], strict=True):
            parts = [Contender(rule, queue.cabs, queue.cap_s) for rule in (DEMAND, DRIVES)]
            fleets.append([nearest, queue, *parts, Contender(DROPOFF, queue.cabs)])
            curves.append([queue._replace(queue_weight=weight) for weight in QUEUE_WEIGHTS])
        played = self.play_all(_flat(fleets + curves), days, "3/3, comparing")
        return [_fleet(*contenders, played) for contenders in zip(fleets, curves, strict=True)]

    def play(self, contender: Contender, day: Day) -> Outcome:
        name, cabs, cap_s, queue_weight = contender
        shift, model = Shift(day, cabs, self.streets), copy(model_of(self.predictor))
        model.spec = spec = replace(model.spec, demand=self.demand)
        if name in (NEAREST, DEMAND) and spec.drive:
            model.spec = replace(spec, drive=replace(spec.drive, map=None))
        rule: Rule
        if cap_s is None:
            rule = rules.Dropoff(shift, model, np.inf, self.stands, self.empty_weight)
        elif queue_weight is not None:
            rule = rules.QueueRule(shift, model, cap_s, queue_weight)
        elif name == NEAREST:
            rule = rules.NearestStand(shift, model, cap_s)
        else:
            rule = rules.Advised(shift, model, cap_s, self.stands, self.empty_weight)
        return shift.run(rule)

    def play_all(
        self, contenders: Iterable[Contender], days: Sequence[Day], title: str
    ) -> Outcomes:
        """An outcome for each day."""
        outcomes: Outcomes = {contender: [] for contender in contenders}
        played, on_days = zip(*product(outcomes, days), strict=True)
        # Forking a process that has had threads can hang, so workers start afresh.
        with ProcessPoolExecutor(self.workers, multiprocessing.get_context("spawn")) as pool:
            try:
                results = (pool.map if self.workers > 1 else map)(self.play, played, on_days)
                bar = tqdm(results, title, len(played), unit="shift", leave=False, disable=None)
                for done, (outcome, contender) in enumerate(zip(bar, played, strict=True)):
                    outcomes[contender].append(outcome)
                    if bar.disable and done % _SHIFTS_A_LINE == 0:  # A log has no bar.
                        cli.notice(f"{title}: shift {done + 1} of {len(played)}")
            finally:
                pool.shutdown(cancel_futures=True)
        return outcomes

    def _best(
        self, choices: list[list[Contender]], days: Sequence[Day], title: str
    ) -> list[Contender]:
        """One of each list."""
        played = self.play_all(_flat(choices), days, title)

        def cost_s(contender: Contender) -> float:
            of = _columns(played[contender])
            return float((of["score_s"] + LOST_PRICE_S * of["lost_share"]).sum())

        return [min(choice, key=cost_s) for choice in choices]


def paired(differences: Floats) -> Figures:
    """With Student's 95% interval, and how many days like these it takes to tell it from 0.

    Too few days give no interval. `days_needed` is None if a year of them would not do.
    """
    mean, days = float(differences.mean()), len(differences)
    spread = float(differences.std(ddof=1)) if days > 1 else 0

    def reach(days: Any) -> Any:
        return stats.t.ppf(0.975, days - 1) * spread / np.sqrt(days)

    counts = np.arange(LEAST_DAYS, max(_MOST_DAYS, days) + 1)
    enough = counts[reach(counts) < abs(mean)].tolist()
    interval = (
        [mean - float(reach(days)), mean + float(reach(days))] if days >= LEAST_DAYS else None
    )
    return {"mean": mean, "interval": interval, "days_needed": next(iter(enough), None)}


def _fleet(contenders: list[Contender], curve: list[Contender], played: Outcomes) -> Figures:
    def summary(contender: Contender) -> Figures:
        means = {name: float(of.mean()) for name, of in _columns(played[contender]).items()}
        return {"cap_s": contender.cap_s, "queue_weight": contender.queue_weight, **means}

    columns = {contender.rule: _columns(played[contender]) for contender in contenders}
    return {
        "cabs": contenders[0].cabs,
        "rules": {contender.rule: summary(contender) for contender in contenders},
        "dropoff_minus": {
            rule: {
                name: paired(columns[DROPOFF][name] - columns[rule][name])
                for name in ("wait_s", "empty_km", "lost_share", "score_s")
            }
            for rule in (*RIVALS, DRIVES)
        },
        "queue_curve": list(map(summary, curve)),
    }


def _columns(days: list[Outcome]) -> dict[str, Floats]:
    columns = dict(zip(Outcome._fields, np.array(days).T, strict=True))
    return columns | {"score_s": columns["wait_s"] + KM_PRICE_S * columns["empty_km"]}


def _flat(lists: list[list[Contender]]) -> list[Contender]:
    return [contender for listed in lists for contender in listed]
