"""The figures of the evaluation report and of the rate sweep."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from runtime.core.arrays import Floats
from runtime.engine.spec import RADIUS_COVERAGE

from .metrics import tenths
from .scoring import Scores

MODEL_COLOUR, RIVAL_COLOUR = "#b3123c", "#6b7785"
_INCHES = (6.4, 4.2)
# Its lettering can be read on a phone, and two fit across a laptop or an A4 page.
REPORT_INCHES = (4.6, 3.2)


def canvas(xlabel: str, ylabel: str, inches: tuple[float, float] = _INCHES) -> tuple[Figure, Axes]:
    figure = Figure(figsize=inches, dpi=130, layout="constrained")
    axes = figure.add_subplot(xlabel=xlabel, ylabel=ylabel)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def name_lines(figure: Figure, columns: int = 2) -> None:
    """A key above the chart, where it covers nothing. Lines with one label are named once."""
    handles, labels = figure.axes[0].get_legend_handles_labels()
    named = dict(zip(labels, handles, strict=True))
    figure.legend(named.values(), named, loc="outside upper center", ncols=columns, frameon=False)


def learning_curves(
    curves: Mapping[str, list[list[float]]],
    legend: str | None = None,
    inches: tuple[float, float] = _INCHES,
) -> Figure:
    figure, axes = canvas("partial trips learnt from", "mean validation error, km", inches)
    drawn = {label: np.array(curve) for label, curve in curves.items() if curve}
    for label, curve in drawn.items():
        axes.plot(curve[:, 0], curve[:, 2], marker=".", label=label)
    axes.xaxis.set_major_formatter(EngFormatter())
    best_km = min(curve[:, 2].min() for curve in drawn.values())
    if axes.get_ylim()[1] > 1.6 * best_km:  # One run that blew up would flatten the others.
        axes.set_ylim(0.97 * best_km, 1.6 * best_km)
    if legend:
        axes.legend(title=legend, frameon=False, ncols=2)
    return figure


def error_by(scores: Scores, bins: Floats, label: str) -> Figure:
    """The mean error of the answered cases, for each distinct value of `bins`."""
    figure, axes = canvas(label, "mean error, km", REPORT_INCHES)
    bins = np.where(scores.predictions.ok, bins, np.nan)
    values = np.unique(bins[~np.isnan(bins)])
    for name, errors_km, colour, style in (
        ("Model", scores.errors_km, MODEL_COLOUR, "o-"),
        ("Last position", scores.staying_km, RIVAL_COLOUR, "s--"),
    ):
        means_km = [errors_km[bins == value].mean() for value in values]
        axes.plot(values, means_km, style, markersize=4, color=colour, label=name)
    axes.set_ylim(bottom=0)
    axes.locator_params("x", integer=True, steps=[1, 2, 4, 10])
    name_lines(figure)
    return figure


def coverage_by_size(scores: Scores, claims: Floats, measure: str, label: str) -> Figure:
    """Whether small and large claims both come true as often as they should."""
    figure, axes = canvas(label, "how often it held", REPORT_INCHES)
    groups = tenths(claims)
    shares = [scores.coverage(rows)[measure] for rows in groups]
    axes.axhline(RADIUS_COVERAGE, color=RIVAL_COLOUR, linestyle="--", label="Promised")
    axes.plot(
        [np.median(claims[rows]) for rows in groups],
        np.array(shares, float),
        "o-",
        color=MODEL_COLOUR,
        label="Measured",
    )
    axes.set_ylim(0, 1)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    name_lines(figure)
    return figure


def cluster_map(centres_km: Floats, spreads_km: Floats, reach_km: float) -> Figure:
    figure, axes = _map(reach_km)
    dots = axes.scatter(
        centres_km[:, 0],
        centres_km[:, 1],
        c=spreads_km.clip(0.01),
        s=4,
        norm=LogNorm(),
        cmap="viridis",
    )
    figure.colorbar(dots, label="spread, km", format="%g")
    return figure


def error_map(positions_km: Floats, errors_km: Floats, reach_km: float) -> Figure:
    figure, axes = _map(reach_km)
    cells = axes.hexbin(
        positions_km[:, 0],
        positions_km[:, 1],
        errors_km,
        reduce_C_function=np.median,
        gridsize=36,
        extent=(-reach_km, reach_km, -reach_km, reach_km),
        cmap="YlOrRd",
        vmin=0,
        vmax=float(np.quantile(errors_km, 0.9)),
    )
    figure.colorbar(cells, label="median error, km", extend="max")
    return figure


def _map(reach_km: float) -> tuple[Figure, Axes]:
    figure, axes = canvas("km east of the centre", "km north of the centre", REPORT_INCHES)
    axes.set(aspect="equal", xlim=(-reach_km, reach_km), ylim=(-reach_km, reach_km))
    return figure, axes
