"""A study's figures in words and rows, for the terminal and for the report."""

from collections.abc import Iterator

from .runs import CAPPED, DROPOFF, FIRST_COME, PAIRING, TRUE_ENDINGS
from .shift import DRIFT_KM_PER_S, LOST_EMPTY_KM, LOST_WAIT_S, PATIENCE_S, PLAN_EVERY_S
from .study import Figures

NAMES = {
    FIRST_COME: "First come, nearest cab",
    PAIRING: "Best pairing",
    CAPPED: "Pairing with a cap",
    DROPOFF: "Dropoff",
    TRUE_ENDINGS: "Dropoff, told the endings",
}
HEADER = (
    "Rule",
    "Setting",
    "Mean wait, min",
    "90% wait",
    "Km to the pickup",
    "Lost",
    "Wait against the cap",
    "Km against it",
    "Lost, points",
    "Hold band",
)
METHOD = (
    f"Each rule plans every {PLAN_EVERY_S} s. A job that gets no cab in {PATIENCE_S // 60} minutes "
    f"is lost, and is charged a wait of {LOST_WAIT_S // 60} minutes and {LOST_EMPTY_KM:g} km; "
    "no job counts for more. So a rule that loses fewer jobs can show fewer km, and yet drive "
    "further. The km are the straight way to each pickup, which is only part of the empty driving. "
    "Brackets are 95% intervals, paired by day. The hold band is the share of held cabs whose "
    "arrival fell in its 10 to 90% band."
)
LEFT_OUT = (
    "Roads and traffic: a drive to a pickup takes the model's usual time for its straight length "
    "and hour, and every rule knows that time exactly.",
    "Drivers: every cab works all day and takes every job. An idle cab drifts back towards a "
    f"pickup place at {DRIFT_KM_PER_S * 3600:g} km/h, which is not counted.",
    "Customers: every trip is a call for a cab at once. There are no street hails, ranks, bookings "
    "or cancellations, and demand does not answer to the wait.",
    "Jobs that your fleet never served are not in its trips.",
    "The model is not told the real cab's id, and dates that are laid over each other all take the "
    "first one's calendar.",
)
_OVERRUN_LOST_SHARE = 0.1


def heading(fleet: Figures) -> str:
    each = fleet["jobs_per_cab"]
    jobs = _counted(round(each) if each >= 1 else round(each, 2), "job")
    return f"A {fleet['size']} fleet: {_counted(fleet['cabs'], 'cab')}, {jobs} each"


def scope(figures: Figures) -> str:
    days, tuning_days = len(figures["days"]), len(figures["tuning_days"])
    return (
        f"{_counted(figures['jobs'], 'job')} over {_counted(days, 'replayed day')}. Settings were "
        f"tuned on {_counted(tuning_days, 'other day')}, for the least mean wait plus "
        f"{figures['km_price_s']:.0f} s for each km to a pickup."
    )


def cautions(figures: Figures) -> Iterator[str]:
    """Reasons not to take these figures at their word."""
    if figures.get("dates_in_training_span"):
        yield (
            "Some replayed dates lie between the model's first and last training days. "
            "Unless these trips were held out, Dropoff looks better than it would be."
        )
    if len(figures["days"]) == 1:
        yield "One day gives no interval, so any difference may be chance."
    least_lost = min(entry["lost_share"] for entry in figures["fleets"][-1]["rules"])
    if least_lost > _OVERRUN_LOST_SHARE:
        yield (
            f"Even in the slack fleet every rule loses {least_lost:.0%} of the jobs or more, so "
            "the charge for lost jobs rules these figures. Try more cabs."
        )


def rows(fleet: Figures) -> list[list[str]]:
    rival = next(entry for entry in fleet["rules"] if entry["rule"] == CAPPED)

    def change(entry: Figures, measure: str, unit: float, suffix: str) -> str:
        if entry is rival or not unit:
            return ""
        paired = entry["minus_capped"][measure]
        text = f"{100 * paired['mean'] / unit:+.1f}{suffix}"
        if paired["interval"] is None:
            return text
        return text + " ({:+.1f} to {:+.1f})".format(*(100 * x / unit for x in paired["interval"]))

    return [
        [
            NAMES[entry["rule"]]
            + (f", {share:.0%} known" if (share := entry["known_share"]) else ""),
            _setting(entry),
            f"{entry['mean_wait_s'] / 60:.2f}",
            f"{entry['p90_wait_s'] / 60:.1f}",
            f"{entry['empty_km']:.3f}",
            f"{entry['lost_share']:.2%}",
            change(entry, "mean_wait_s", rival["mean_wait_s"], "%"),
            change(entry, "empty_km", rival["empty_km"], "%"),
            change(entry, "lost_share", 1, ""),
            "" if entry["hold_coverage"] is None else f"{entry['hold_coverage']:.0%}",
        ]
        for entry in fleet["rules"]
    ]


def as_text(figures: Figures) -> str:
    lines = [scope(figures), *cautions(figures)]
    for fleet in figures["fleets"]:
        cells = [list(HEADER), *rows(fleet)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines += ["", heading(fleet)]
        lines += ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    return "\n".join(
        [*lines, "", METHOD, "", "The replay leaves out:", *(f"- {x}" for x in LEFT_OUT)]
    )


def _counted(count: float, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _setting(entry: Figures) -> str:
    setting = entry["setting"]
    if "cap_s" in setting:
        return f"{setting['cap_s']:g} s + {setting['growth']:g} x waited"
    return f"{setting['empty_weight']:g}, {entry['chosen']}" if setting else ""
