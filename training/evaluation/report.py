"""The evaluation as one HTML page that needs no other file."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from runtime.core.clock import LATEST_S, time_zone
from runtime.core.ids import id_text
from runtime.engine import spec

from . import charts, text
from .pages import write_page
from .scoring import TOWN_RADIUS_KM, Scores
from .verdict import MIN_TRIPS
from .wording import Figures

_WORST_CASES = 15


def write_report(scores: Scores, figures: Figures, folder: Path) -> Path:
    return write_page(
        folder,
        "report.html",
        figures=figures,
        notes=figures["warnings"],
        sources=text.sources(figures, scores.predictor.info),
        credit=scores.predictor.info.credit,
        coverage=text.coverage_table(figures),
        charts=dict(_charts(scores, figures)),
        worst=_worst_cases(scores),
        town_km=TOWN_RADIUS_KM,
        min_trips=MIN_TRIPS,
    )


def _charts(scores: Scores, figures: Figures) -> Iterator[tuple[str, Figure]]:
    """Those that the cases allow, by the names under which the page has their captions."""
    model, answers = scores.model, scores.predictions
    if figures["time_coverage"] is not None:
        minutes, label = answers.remaining_s / 60, "predicted time left, min"
        yield "band", charts.coverage_by_size(scores, minutes, "time_coverage", label)
    if figures["known_destination_share"] == 1:
        return
    if figures["radius_coverage"] is not None:
        radii_km = answers.radius_m / 1000
        yield "radius", charts.coverage_by_size(scores, radii_km, "radius_coverage", "radius, km")
    driven = scores.elapsed_s / np.maximum(scores.elapsed_s + scores.cases.remaining_s, 1)
    if not np.isnan(driven).all():
        tenths = np.minimum(driven * 10 // 1, 9) * 10 + 5
        yield "driven", charts.error_by(scores, tenths, "% of the trip's time gone")
    if not np.isnan(hours := scores.local_hours()).all():
        yield "hour", charts.error_by(scores, hours, "local hour at the start")

    positions_km = model.plane.to_km(scores.cases.last_positions()[answers.ok])
    reach_km = max(float(np.quantile(np.abs(positions_km), 0.985)), 1.0)
    yield "map", charts.error_map(positions_km, scores.errors_km[answers.ok], reach_km)
    if spec.CENTRES in model.session.widths:
        clusters = model.clusters
        yield "clusters", charts.cluster_map(clusters.centres_km, clusters.spreads_km, reach_km)
    if curve := model.spec.learning_curve:
        figure = charts.learning_curves({"Model": curve}, inches=charts.REPORT_INCHES)
        figure.axes[0].lines[0].set_color(charts.MODEL_COLOUR)
        charts.name_lines(figure)
        yield "learning", figure


def _worst_cases(scores: Scores) -> list[list[str]]:
    """One for each trip, or a single long trip would fill the table."""
    order = np.argsort(-scores.errors_km)
    first_of_trip = np.sort(np.unique(scores.cases.sources[order], return_index=True)[1])
    return [_worst_case(scores, row) for row in order[first_of_trip[:_WORST_CASES]].tolist()]


def _worst_case(scores: Scores, row: int) -> list[str]:
    answer, (longitude, latitude) = scores.predictions[row], scores.cases.destinations[row]
    radius = "" if answer.radius_m is None else f"{answer.radius_m / 1000:,.1f}"
    return [
        _trip_name(scores, row),
        id_text(answer.taxi_id) or "",
        f"{scores.elapsed_s[row] / 60:,.0f}",
        f"{scores.errors_km[row]:,.1f}" if answer.ok else "no\N{NO-BREAK SPACE}answer",
        f"{scores.staying_km[row]:,.1f}",
        radius,
        f"{latitude:.4f},\N{NO-BREAK SPACE}{longitude:.4f}",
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
