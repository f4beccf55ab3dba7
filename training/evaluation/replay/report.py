"""A study as one HTML page that needs no other file."""

from pathlib import Path

from matplotlib.figure import Figure

from .. import charts
from ..pages import write_page
from . import words
from .study import DROPOFF, NEAREST, QUEUE, Figures


def write_report(figures: Figures, folder: Path) -> Path:
    values = {"notes": figures["warnings"], "sources": words.sources(figures), "draw": trade_off}
    return write_page(
        folder, "replay/report.html", "simulation.html", figures=figures, words=words, **values
    )


def trade_off(fleet: Figures) -> Figure:
    figure, axes = charts.canvas("empty km a job", "mean wait, min", charts.REPORT_INCHES)
    for rule, entries, style, colour in (
        (NEAREST, [fleet["rules"][NEAREST]], "s", charts.RIVAL_COLOUR),
        (QUEUE, fleet["queue_curve"], ".-", charts.RIVAL_COLOUR),
        (DROPOFF, [fleet["rules"][DROPOFF]], "o", charts.MODEL_COLOUR),
    ):
        points = [of["empty_km"] for of in entries], [of["wait_s"] / 60 for of in entries]
        axes.plot(*points, style, color=colour, markersize=8, label=words.NAMES[rule])
    axes.margins(0.12)
    charts.name_lines(figure, columns=3)
    return figure
