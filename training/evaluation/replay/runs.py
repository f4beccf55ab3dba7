"""Play many shifts, each once, on as many processes as are allowed."""

import multiprocessing
from collections.abc import Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from typing import NamedTuple

from tqdm import tqdm

from runtime import Predictor
from runtime.predictor import model_of

from . import rules
from .demand import Day
from .shift import Outcome, Rule, Shift

FIRST_COME, PAIRING, CAPPED = "first_come", "pairing", "capped_pairing"
DROPOFF, TRUE_ENDINGS = "dropoff", "true_endings"

Setting = tuple[tuple[str, float], ...]

_WEIGHTS: list[Setting] = [(("empty_weight", weight),) for weight in (0.25, 0.75, 1.5, 4)]
# What tuning chooses from, and what the trade-off chart runs through.
SETTINGS: dict[str, list[Setting]] = {
    CAPPED: [
        (("cap_s", cap_s), ("growth", growth))
        for growth, cap_s in product((0.5, 1, 2), (100, 175, 250, 350, 500))
    ],
    DROPOFF: _WEIGHTS,
    TRUE_ENDINGS: _WEIGHTS,
}


class Contender(NamedTuple):
    rule: str
    cabs: int
    setting: Setting = ()
    known_share: float = 0.0


def play(predictor: Predictor, day: Day, contender: Contender) -> Outcome:
    spec, setting = model_of(predictor).spec, dict(contender.setting)
    shift = Shift(day, contender.cabs, spec)
    rule: Rule
    if contender.rule == FIRST_COME:
        rule = rules.FirstCome(shift)
    elif contender.rule in (PAIRING, CAPPED):
        rule = rules.BestPairing(shift, **setting)
    elif contender.rule == DROPOFF:
        rule = rules.Dropoff(shift, predictor, known_share=contender.known_share, **setting)
    else:
        rule = rules.GivenEndings(shift, spec, **setting)
    return shift.run(rule)


def play_all(
    predictor: Predictor,
    days: Sequence[Day],
    contenders: Iterable[Contender],
    *,
    workers: int,
    title: str,
) -> dict[Contender, list[Outcome]]:
    """An outcome for each day."""
    outcomes: dict[Contender, list[Outcome]] = {contender: [] for contender in contenders}
    played, on_days = zip(*product(outcomes, days), strict=True)
    # Forking a process that has had threads can hang, so workers start afresh.
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        try:
            results = (pool.map if workers > 1 else map)(partial(play, predictor), on_days, played)
            bar = tqdm(results, title, len(played), unit="shift", leave=False, disable=None)
            for outcome, contender in zip(bar, played, strict=True):
                outcomes[contender].append(outcome)
        finally:
            pool.shutdown(cancel_futures=True)
    return outcomes
