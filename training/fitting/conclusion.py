"""What a finished run has to say for itself."""

from typing import Any

from runtime.core.trips import Trips

from ..data.dataset import Dataset
from ..data.split import MIN_DAYS_TO_HOLD_OUT_LATEST, are_new
from ..evaluation.intervals import paired
from ..evaluation.verdict import beats_the_old_model, verdict
from .checkpoint import Checkpoint
from .device import CPU
from .validation import Validation

_GROUP_FIGURES = ("trips", "radius_coverage", "time_coverage")


def conclusion(
    state: Checkpoint, data: Dataset, start: Checkpoint | None
) -> tuple[dict[str, Any], list[str]]:
    """Figures, and lines that end in a verdict: from the days kept out, if there are any.

    A refresh is also compared with its `start`.
    """
    groups = {
        name: dict(zip(_GROUP_FIGURES, values, strict=True))
        for name, values in state.spec.coverage.items()
    }
    source, trips = "validation", data.validation
    figures: dict[str, Any] = {**state.spec.info.validation, "coverage_by_group": groups}
    lines = [_errors(source, figures)]
    if data.holdout is not None:
        source, trips = "the days kept out", data.holdout
        figures |= Validation(trips, state.spec, CPU).figures(state.network)
        lines.append(_errors(source, figures))
    if start:
        figures["against"] = _against(state, start, trips)
        if not beats_the_old_model(figures):  # It will not serve, so its promises do not matter.
            figures |= {"radius_coverage": None, "time_coverage": None}
    lines += [f"\nThe verdict, from {source}:", *verdict(figures)]
    if start and not are_new(trips.begin_times(), start.spec.info).all():
        lines.append("The old model may have learnt some of these trips: give more of later days.")
    if not state.refreshed and data.span_days() < MIN_DAYS_TO_HOLD_OUT_LATEST:
        lines.append(
            "It has learnt under a week, so other days may go worse: add some when you can."
        )
    return figures, lines


def _against(state: Checkpoint, start: Checkpoint, trips: Trips) -> dict[str, Any]:
    """The two share an area and an interval, so they are asked the very same cases."""
    errors_km = []
    for model in (state, start):
        cases = Validation(trips, model.spec, CPU)
        errors_km.append(cases.errors_km(cases.run(model.network)))
    return paired(errors_km[0], errors_km[1], cases.sources)


def _errors(source: str, figures: dict[str, Any]) -> str:
    return (
        f"{source}: mean error {figures['mean_km']:.3f} km, median {figures['median_km']:.3f} km; "
        f"staying at the last position: {figures['last_position_mean_km']:.3f} km, "
        f"{figures['last_position_median_km']:.3f} km"
    )
