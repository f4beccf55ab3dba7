"""The evaluation as text for a terminal, and the parts of it that the page repeats."""

from collections.abc import Sequence

from runtime.engine.spec import ModelInfo

from .verdict import MIN_TRIPS
from .wording import Figures, percent

_MOST_FILES = 8


def as_text(figures: Figures, info: ModelInfo) -> str:
    headline, *reasons = figures["verdict"]
    parts = [
        [headline],
        reasons,
        [f"{label}: {source}" for label, source in sources(figures, info).items()],
        _errors(figures),
        _aligned(coverage_table(figures)),
    ]
    shares = [f"{x:.0%}" for x in figures["time_coverage_by_tenth"] if x is not None]
    if shares and figures["trips"] >= MIN_TRIPS:
        parts[-1] += [f"time band, from the least time predicted to the most: {' '.join(shares)}"]
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def sources(figures: Figures, info: ModelInfo) -> dict[str, str]:
    files = figures["files"]
    names = ["standard input" if name == "-" else name for name in files["trips"]]
    if len(names) > _MOST_FILES:
        names[_MOST_FILES - 1 :] = [f"and {len(names) - _MOST_FILES + 1:,} more files"]
    listed = {
        "Trips": f"{', '.join(names)}, {_dates(figures['first_date'], figures['last_date'])}",
        "Their ends": files["answers"],
        "Model": f"{files['model']} (id {info.id}, {info.recipe} recipe), "
        f"which learnt from trips {_dates(info.first_date, info.last_date)}",
        "Old model": files["against"],
    }
    return {label: source for label, source in listed.items() if source}


def coverage_table(figures: Figures) -> list[list[str]]:
    """A header, then a row for all cabs and one for each group that has any."""
    promises = {"Radius held": "radius_coverage", "Time band held": "time_coverage"}
    if figures["known_destination_share"] == 1:
        del promises["Radius held"]
    promises = {title: key for title, key in promises.items() if figures[key] is not None}

    def held(of: Figures, key: str) -> str:
        return "too few" if of[key] is None or of["trips"] < MIN_TRIPS else f"{of[key]:.1%}"

    return [["Cabs", "Cases", "Answered", *promises]] + [
        [name, f"{of['cases']:,}", percent(1 - of["unanswered_share"])]
        + [held(of, key) for key in promises.values()]
        for name, of in {"all": figures, **figures["coverage_by_group"]}.items()
        if of["cases"]
    ]


def _dates(first: str | None, last: str | None) -> str:
    if first is None:
        return "with no dates"
    return f"of {first}" if first == last else f"of {first} to {last}"


def _errors(figures: Figures) -> list[str]:
    def estimate(of: Figures, name: str, sign: str = "") -> str:
        low, high = of[f"{name}_interval"]
        interval = (
            f" ({low:{sign}.3f} to {high:{sign}.3f})" if figures["trips"] >= MIN_TRIPS else ""
        )
        return f"{of[name]:{sign}.3f}{interval}"

    rows = [["Error (95% interval)", "Mean, km", "Median, km"]] + [
        [name, estimate(figures, f"{prefix}mean_km"), estimate(figures, f"{prefix}median_km")]
        for name, prefix in (("model", ""), ("last position", "last_position_"))
    ]
    if "against" in figures:
        rows.append(["model - old", estimate(figures["against"], "difference_km", "+"), ""])
    lines = _aligned(rows)
    if figures["unanswered_share"]:
        lines.append("a case with no answer is charged the last position's error")
    if figures["time_error_s"] is not None:
        lines.append(
            f"time left: mean absolute error {figures['time_error_s'] / 60:.2f} min; "
            f"root mean squared log error (RMSLE) of the total {figures['total_time_rmsle']:.3f}"
        )
    return lines


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    return [
        "   ".join([name.ljust(first), *map(str.rjust, cells, others)]).rstrip()
        for name, *cells in rows
    ]
