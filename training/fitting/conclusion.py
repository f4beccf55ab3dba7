"""What a finished run has to say for itself."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..data.dataset import Dataset
from ..data.split import MIN_DAYS_TO_HOLD_OUT_LATEST
from ..evaluation.verdict import is_useful, verdict
from .checkpoint import Checkpoint
from .device import CPU
from .validation import Validation

_GROUP_FIGURES = ("trips", "radius_coverage", "time_coverage")


def conclusion(state: Checkpoint, data: Dataset, folder: Path) -> Iterator[str]:
    """Figures, a verdict and the next step: from the days kept out, if there are any."""
    groups = {
        name: dict(zip(_GROUP_FIGURES, values, strict=True))
        for name, values in state.spec.coverage.items()
    }
    source = "validation"
    figures: dict[str, Any] = {**state.spec.info.validation, "coverage_by_group": groups}
    yield _errors(source, figures)
    if data.holdout is not None:
        source = "the days kept out"
        figures |= Validation(data.holdout, state.spec, CPU).figures(state.network)
        yield _errors(source, figures)
    yield f"\nThe verdict, from {source}:"
    yield from verdict(figures)
    if not state.refreshed and data.span_days() < MIN_DAYS_TO_HOLD_OUT_LATEST:
        yield "It has learnt under a week, so other days may go worse: add some when you can."
    if is_useful(figures):
        yield f"\nnext: python -m export {folder} -o model.onnx"


def _errors(source: str, figures: dict[str, Any]) -> str:
    return (
        f"{source}: mean error {figures['mean_km']:.3f} km, median {figures['median_km']:.3f} km; "
        f"staying at the last position: {figures['last_position_mean_km']:.3f} km, "
        f"{figures['last_position_median_km']:.3f} km"
    )
