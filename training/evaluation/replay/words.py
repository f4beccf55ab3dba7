"""A study's figures in words and rows, for the terminal and for the report."""

from collections.abc import Iterator
from itertools import pairwise

from ..wording import counted
from .rules import ADVISE_EVERY_S
from .shift import PATIENCE_S, PLAN_EVERY_S
from .study import DEMAND, DRIVES, DROPOFF, KM_PRICE_S, LEAST_DAYS, NEAREST, QUEUE, RIVALS, Figures

NAMES = {
    NEAREST: "Nearest stand",
    QUEUE: "Queue rule",
    DEMAND: "Demand alone",
    DRIVES: "Demand and drive times",
    DROPOFF: "Dropoff",
}
TERMS = (
    "The wait runs from a call until its cab arrives. Empty km are all that cabs drive with no "
    "customer, to pickups and to places to wait, in straight lines. Both are for each job served. "
    f"A job with no cab after {PATIENCE_S // 60} minutes is lost. The score is the wait plus "
    f"{KM_PRICE_S // 60} minutes for each empty km, so lower is better. “Demand alone” is "
    "Dropoff's advice with no learnt drive times and no predicted endings; the next row adds the "
    "drive times. A range is a 95% interval: how far chance alone could move the figure."
)
METHOD = (
    f"Every rule pairs jobs with cabs every {PLAN_EVERY_S} s, and Dropoff advises idle cabs every "
    f"{ADVISE_EVERY_S} s. The rivals pair all waiting jobs together, and their settings are tuned "
    "on other days. Dropoff's are not tuned on your trips.",
    "An empty drive takes as long as a like stretch of one of your trips did. No rule knows that.",
    "Every cab works all day and takes every job.",
    "Every trip is a call for a cab at once: there are no hails, bookings or cancellations. Demand "
    "does not answer to the wait, and jobs that your fleet never served are not in its trips.",
)
_SMALL_SHARE = 0.1
_VAGUE_SHARE = 0.5  # An interval that is wider, against the rival's figure, says nothing.

Table = list[list[str]]


def verdict(figures: Figures) -> tuple[str, list[str]]:
    """A code, and the answer for the first fleet: a headline, and then paragraphs."""
    fleet, days = figures["fleets"][0], len(figures["days"])
    cabs, jobs = counted(fleet["cabs"], "cab"), figures["jobs"] / days
    if fleet["cabs"] > jobs:
        return "too_many_cabs", [
            f"With {cabs} for {counted(jobs, 'job')} a day, no way of dispatching can be told from "
            "another.",
            "There are more cabs than jobs. Lower --cabs or, if the trips are a sample, use "
            "--overlay.",
        ]
    gap = fleet["dropoff_minus"][NEAREST]
    rival = "sending each free cab to the nearest stand"
    needed = gap["score_s"]["days_needed"]
    if needed is None and days >= LEAST_DAYS:
        return "no_difference", [
            f"With your {cabs}, these {days} days show no difference between Dropoff and {rival}.",
            "A year of such days would not show one either.",
        ]
    if (needed := needed or LEAST_DAYS) > days:
        return "too_few_days", [
            f"{counted(days, 'day')} {'is' if days == 1 else 'are'} too few to say what Dropoff "
            f"would save your {cabs}: it needs {'about' if needed > LEAST_DAYS else 'at least'} "
            f"{needed}.",
            "Give trips of more dates, and raise --days if it holds them back. Until then, any "
            "difference below may be chance.",
        ]

    daily = (gap["wait_s"], jobs / 60, "minutes of waiting"), (gap["empty_km"], jobs, "empty km")
    saved = " and ".join(
        f"{'saves' if of['mean'] < 0 else 'adds'} {_round(abs(of['mean']) * scale)} {unit}"
        for of, scale, unit in daily
    )
    saved = saved.replace(f"and {saved.split()[0]}", "and")  # One verb may serve both.
    ranges = " and ".join(
        "{} to {} {}".format(*(_round(-x * scale) for x in of["interval"][::-1]), unit)
        for of, scale, unit in daily
    )
    ours, theirs = fleet["rules"][DROPOFF], fleet["rules"][NEAREST]
    is_gain = gap["score_s"]["mean"] < 0
    return "saves" if is_gain else "costs", [
        f"With your {cabs}, Dropoff {saved} a day, against {rival}.",
        f"Over {days} replayed days of {jobs:,.0f} jobs each, the saving is 95% sure to be "
        f"{ranges}. A customer waits {ours['wait_s'] / 60:.1f} minutes in place of "
        f"{theirs['wait_s'] / 60:.1f}, and {ours['lost_share'] * jobs:,.1f} jobs a day get no cab "
        f"in place of {theirs['lost_share'] * jobs:,.1f}.",
        _against_queues(fleet, days),
        *([_credit(fleet)] if is_gain else []),
    ]


def heading(figures: Figures, fleet: Figures) -> str:
    each = figures["jobs"] / len(figures["days"]) / fleet["cabs"]
    whose = "Your fleet" if fleet is figures["fleets"][0] else "Another fleet"
    jobs = counted(round(each), "job") if each >= 1 else "under 1 job"
    return f"{whose}: {counted(fleet['cabs'], 'cab')}, with {jobs} a day each"


def results(fleet: Figures) -> Table:
    """Its first row is the header."""
    return [["Rule", "Mean wait, min", "9 in 10 within, min", "Empty km", "Jobs lost", "Score"]] + [
        [
            NAMES[rule],
            f"{of['wait_s'] / 60:.2f}",
            f"{of['p90_wait_s'] / 60:.1f}",
            f"{of['empty_km']:.2f}",
            f"{of['lost_share']:.2%}",
            f"{of['score_s'] / 60:.2f}",
        ]
        for rule, of in fleet["rules"].items()
    ]


def changes(fleet: Figures) -> Table:
    def change(rule: str, name: str) -> str:
        of = fleet["dropoff_minus"][rule][name]
        base, form = (1, "+.2f") if name == "lost_share" else (fleet["rules"][rule][name], "+.1f")
        if not (base and of["mean"]):
            return "none"
        mean = f"{100 * of['mean'] / base:{form}}{'' if name == 'lost_share' else '%'}"
        if not of["interval"] or of["interval"][1] - of["interval"][0] > _VAGUE_SHARE * base:
            return f"{mean} (too few days)"
        low, high = (100 * bound / base for bound in of["interval"])
        return f"{mean} ({low:{form}} to {high:{form}})"

    return [["Dropoff against", "Wait", "Empty km", "Jobs lost, points", "Score"]] + [
        [NAMES[rule], *(change(rule, name) for name in fleet["dropoff_minus"][rule])]
        for rule in RIVALS
    ]


def sources(figures: Figures) -> dict[str, str]:
    def dated(files: list[str], days: list[list[str]]) -> str:
        dates = sorted(date for day in days for date in day)
        laid = f", each of {len(days[0])} dates" * (len(days[0]) > 1)
        return f"{', '.join(files)}: {counted(len(days), 'day')}{laid}, {dates[0]} to {dates[-1]}"

    files = figures["files"]
    return {
        "Model": f"{files['model']} (id {figures['model_id']}), "
        f"with --empty-weight {figures['empty_weight']:g}",
        "Replayed": dated(files["trips"], figures["days"]),
        "Rivals tuned on": dated(files["tune_on"] or files["trips"], figures["tuning_days"]),
        "Stands": files["stands"] or "Derived from the pickups. Dropoff's cabs may wait anywhere.",
        "Assumed": f"{figures['known_share']:.0%} of destinations are known, and "
        f"{figures['ignore_share']:.0%} of drivers ignore advice, under every rule",
    }


def as_text(figures: Figures) -> str:
    headline, *answer = figures["verdict"]
    blocks = [[headline], answer, [f"{label}: {text}" for label, text in sources(figures).items()]]
    for fleet in figures["fleets"]:
        blocks += [[heading(figures, fleet), *_padded(results(fleet))], [*_padded(changes(fleet))]]
    return "\n\n".join(map("\n".join, [*blocks, [TERMS], [f"- {line}" for line in METHOD]]))


def _against_queues(fleet: Figures, days: int) -> str:
    gap = fleet["dropoff_minus"][QUEUE]["score_s"]
    share, needed = gap["mean"] / fleet["rules"][QUEUE]["score_s"], gap["days_needed"]
    if needed is None:
        found = "no difference shows"
    elif needed > days:
        found = f"{days} days are too few to tell the two apart; it needs about {needed}"
    else:
        found = f"Dropoff is {abs(share):.1%} {'better' if share < 0 else 'worse'}"
    return (
        "A harder rival is the queue rule: each driver knows every stand's queue and demand, and "
        f"picks the best. On the wait plus {KM_PRICE_S // 60} minutes for each empty km, {found}."
    )


def _credit(fleet: Figures) -> str:
    scores_s = [fleet["rules"][rule]["score_s"] for rule in (NEAREST, DEMAND, DRIVES, DROPOFF)]
    shares = [(a - b) / (scores_s[0] - scores_s[-1]) for a, b in pairwise(scores_s)]
    parts = "the demand", "the learnt drive times", "the predicted endings of busy cabs"
    listed = ", ".join(f"{round(100 * x)}% from {of}" for x, of in zip(shares, parts, strict=True))
    small = [of for x, of in zip(shares[1:], parts[1:], strict=True) if x < _SMALL_SHARE]
    remark = f" Here {' and '.join(small)} add little or nothing." * bool(small)
    return f"Where the gain over the nearest stand comes from: {listed}.{remark}"


def _round(amount: float) -> str:
    """To two figures, as a replay is no finer."""
    return f"{float(f'{amount:.2g}'):,g}" if abs(amount) < 1e5 else f"{round(amount, -4):,.0f}"


def _padded(table: Table) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ("  ".join(map(str.ljust, row, widths)).rstrip() for row in table)
