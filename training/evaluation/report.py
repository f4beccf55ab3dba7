"""The evaluation as one HTML page that needs no other file."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from runtime.core.clock import LATEST_S, time_zone
from runtime.core.ids import id_text
from runtime.engine import spec

from . import charts
from .pages import as_base64, write_page
from .scoring import Scores
from .verdict import verdict

_WORST_CASES = 15


def write_report(scores: Scores, figures: dict[str, Any], folder: Path) -> Path:
    return write_page(
        folder,
        "report.html",
        info=scores.predictor.info,
        figures=figures,
        charts=[(title, as_base64(chart)) for title, chart in _charts(scores, figures)],
        worst=_worst_cases(scores),
        verdict=verdict(figures),
    )


def _charts(scores: Scores, figures: dict[str, Any]) -> Iterator[tuple[str, Figure]]:
    model, answers = scores.model, scores.predictions
    driven = scores.elapsed_s / np.maximum(scores.elapsed_s + scores.cases.remaining_s, 1)
    if not np.isnan(driven).all():
        tenths = np.minimum(driven * 10 // 1, 9) * 10 + 5
        yield (
            "Error by share of the trip driven",
            charts.error_by(scores, tenths, "% of the trip's time"),
        )
    if not np.isnan(hours := scores.local_hours()).all():
        yield "Error by hour", charts.error_by(scores, hours, "local hour at the start")
    if figures["radius_coverage"] is not None:
        yield (
            "Calibration of the radius",
            charts.coverage_by_size(
                scores, answers.radius_m / 1000, "radius_coverage", "radius, km"
            ),
        )
    if figures["time_coverage"] is not None:
        yield (
            "Calibration of the 10 to 90% time band",
            charts.coverage_by_size(
                scores, answers.remaining_s / 60, "time_coverage", "predicted time left, min"
            ),
        )

    positions_km = model.plane.to_km(scores.cases.last_positions()[answers.ok])
    reach_km = max(float(np.quantile(np.abs(positions_km), 0.985)), 1.0)
    if spec.CENTRES in model.session.widths:
        yield (
            "Clusters",
            charts.cluster_map(model.clusters.centres_km, model.clusters.spreads_km, reach_km),
        )
    yield (
        "Where the errors are",
        charts.error_map(positions_km, scores.errors_km[answers.ok], reach_km),
    )
    if model.spec.learning_curve:
        yield "Learning curve", charts.learning_curves({"": model.spec.learning_curve})


def _worst_cases(scores: Scores) -> list[dict[str, Any]]:
    """One for each trip, or a single long trip would fill the table."""
    order = np.argsort(-scores.errors_km)
    first_of_trip = np.sort(np.unique(scores.cases.sources[order], return_index=True)[1])
    return [
        {
            "trip": _trip_name(scores, row),
            "answer": scores.predictions[row],
            "error_km": scores.errors_km[row],
            "staying_km": scores.staying_km[row],
            "elapsed_min": scores.elapsed_s[row] / 60,
            "destination": scores.cases.destinations[row],
        }
        for row in order[first_of_trip[:_WORST_CASES]].tolist()
    ]


def _trip_name(scores: Scores, row: int) -> str:
    """A log's trips have no ids, and are found by their taxi and the local time of their start."""
    if trip_id := id_text(scores.predictions[row].trip_id):
        return trip_id
    start_s = scores.cases.trips.between(row, row + 1).begin_times()[0]
    if not 0 <= start_s <= LATEST_S:
        return "unnamed"
    start = datetime.fromtimestamp(start_s, time_zone(scores.predictor.info.timezone))
    return f"from {start:%Y-%m-%d %H:%M:%S}"
