"""The evaluation as text for a terminal."""

from typing import Any

from .verdict import verdict


def as_text(figures: dict[str, Any]) -> str:
    def estimate(of: dict[str, Any], name: str, sign: str = "") -> str:
        low, high = of[f"{name}_interval"]
        return f"{of[name]:{sign}.3f} ({low:{sign}.3f} to {high:{sign}.3f})"

    def share(value: float | None) -> str:
        return "" if value is None else f"{value:.1%}"

    lines = [
        f"{figures['cases']:,} cases from {figures['trips']:,} trips, with 95% intervals",
        f"{'':15}{'mean km':28}median km",
        *(
            f"{name:15}{estimate(figures, f'{prefix}mean_km'):28}"
            f"{estimate(figures, f'{prefix}median_km')}"
            for name, prefix in (("model", ""), ("last position", "last_position_"))
        ),
    ]
    if "against" in figures:
        lines += [f"{'model - old':15}{estimate(figures['against'], 'difference_km', '+')}"]
    if figures["time_error_s"] is not None:
        lines += [
            f"\ntime left: mean absolute error {figures['time_error_s'] / 60:.2f} min; "
            f"root mean squared log error (RMSLE) of the total {figures['total_time_rmsle']:.3f}"
        ]
    if figures["radius_coverage"] is not None:
        lines += [f"\n{'coverage':22}{'cases':>8}{'80% radius':>12}{'10-90% time':>13}"]
        lines += [
            f"{name:22}{of['cases']:8,}{share(of['radius_coverage']):>12}{share(of['time_coverage']):>13}"
            for name, of in ({"all": figures} | figures["coverage_by_group"]).items()
            if of["cases"]
        ]
    if shares := [f"{x:.0%}" for x in figures["time_coverage_by_tenth"] if x is not None]:
        lines += [f"time band, from the least time predicted to the most: {' '.join(shares)}"]
    if refused := {name: n for name, n in figures["status_counts"].items() if name != "ok"}:
        lines += [
            "\nunanswered, and charged the last position's error: "
            + ", ".join(f"{n:,} {name}" for name, n in refused.items())
        ]
    return "\n".join([*lines, "", *verdict(figures)])
