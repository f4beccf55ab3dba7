"""Pictures of trips and their predictions. This module needs matplotlib."""

import math
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Rectangle

from ..core.arrays import Floats
from ..core.errors import InputError
from ..core.predictions import Prediction, Predictions, points_of
from ..core.status import STALE
from ..core.trips import Trips, concatenate
from ..engine.screening import screen
from ..predictor import Predictor, model_of
from .whole_file import whole_file

MAX_PANELS = 12
_INK, _CITY, _CLOUD, _ANSWER = "#14213d", "#d5d9df", "#f2711c", "#b3123c"
_FADED = "#6b7280"


def image_format(path: Path) -> str:
    if (form := path.suffix[1:].lower()) not in ("png", "svg", "pdf", "jpg", "jpeg"):
        raise InputError(f"cannot draw {path}: end its name in .png, .svg, .pdf or .jpg")
    return form


class Picture:
    """A panel for each of the first trips that have an answer, all on one scale.

    Stale answers are faded and say so, and get only the panels that fresh ones leave.
    """

    def __init__(self, predictor: Predictor, path: Path) -> None:
        self._format = image_format(path)
        self._model, self._path = model_of(predictor), path
        self._fresh, self._stale = Trips([], []), Trips([], [])
        self._why_stale: list[str] = []

    def add(self, trips: Trips, answers: Predictions) -> None:
        is_stale = answers.status == STALE
        fresh = np.flatnonzero(answers.ok & ~is_stale)[: MAX_PANELS - len(self._fresh)]
        self._fresh = concatenate([self._fresh, trips.take(fresh)])
        stale = np.flatnonzero(answers.ok & is_stale)[: MAX_PANELS - len(self._stale)]
        self._stale = concatenate([self._stale, trips.take(stale)])
        self._why_stale += answers.message[stale].tolist()

    def save(self) -> None:
        why_stale = ([""] * len(self._fresh) + self._why_stale)[:MAX_PANELS]
        if not why_stale:
            raise InputError("no trip has an answer, so there is nothing to draw")
        info, plane = self._model.spec.info, self._model.plane
        trips = concatenate([self._fresh, self._stale]).take(np.arange(len(why_stale)))
        answers, (probabilities, *_) = self._model.distribution(trips)
        trips = screen(trips, info.area, info.interval_s)[0]
        traces_km = np.split(plane.to_km(trips.points), trips.ends[:-1])
        points_km = plane.to_km(points_of(answers))
        margin_km = np.nan_to_num(answers.radius_m / 1000, nan=1.0)[:, None]
        shown_km = np.concatenate([*traces_km, points_km - margin_km, points_km + margin_km])
        middle_km = (shown_km.min(axis=0) + shown_km.max(axis=0)) / 2
        reach_km = max(np.ptp(shown_km, axis=0).max() * 0.55, 2.0)

        across = min(len(trips), 4)
        down = math.ceil(len(trips) / across)
        side_inches = 7 if len(trips) == 1 else 3.6
        figure = Figure(
            figsize=(side_inches * across, (side_inches + 0.5) * down + 0.7), layout="constrained"
        )
        for row, answer in enumerate(answers):
            axes = figure.add_subplot(down, across, row + 1, aspect="equal", xticks=[], yticks=[])
            if probabilities is not None:
                self._draw_cloud(axes, probabilities[row])
            _draw_trip(axes, traces_km[row], points_km[row], answer)
            if why := why_stale[row]:
                _fade(axes, f"stale: {why}")
            axes.set_xlim(middle_km[0] - reach_km, middle_km[0] + reach_km)
            axes.set_ylim(middle_km[1] - reach_km, middle_km[1] + reach_km)
        figure.legend(
            *axes.get_legend_handles_labels(),
            loc="outside lower center",
            ncols=5,
            frameon=False,
            title=f"north is up; {2 * reach_km:.0f} km across",
        )
        with whole_file(self._path) as file:
            figure.savefig(file, format=self._format, dpi=110)

    def _draw_cloud(self, axes: Axes, probabilities: Floats) -> None:
        clusters = self._model.clusters
        east, north = clusters.samples_km.reshape(-1, 2).T
        axes.scatter(east, north, s=2, color=_CITY, linewidths=0)
        east, north = clusters.centres_km.T
        axes.scatter(east, north, s=probabilities * 2500, color=_CLOUD, alpha=0.6, linewidths=0)
        axes.scatter(
            [], [], color=_CLOUD, alpha=0.6, linewidths=0, label="probability, by dot size"
        )


def _draw_trip(axes: Axes, trace_km: Floats, point_km: Floats, answer: Prediction) -> None:
    axes.plot(
        *trace_km.T,
        color=_INK,
        linewidth=1.6,
        marker="o",
        markevery=[-1],
        markersize=5,
        label="trace",
    )
    axes.plot(*point_km, "X", color=_ANSWER, markersize=9, markeredgecolor="white", label="point")
    title = (answer.trip_id or answer.taxi_id or "")[:30]
    if answer.radius_m is not None and answer.remaining_s is not None:
        centre, radius_km = (point_km[0], point_km[1]), answer.radius_m / 1000
        axes.add_patch(Circle(centre, radius_km, fill=False, color=_ANSWER, label="80% radius"))
        title += f"\nwithin {answer.radius_m:,.0f} m, free in {answer.remaining_s / 60:.0f} min"
    axes.set_title(title, fontsize=10, parse_math=False)
    axes.spines[:].set_color(_CITY)


def _fade(axes: Axes, caption: str) -> None:
    veil = Rectangle((0, 0), 1, 1, transform=axes.transAxes, color="white", alpha=0.65, zorder=9)
    axes.add_patch(veil)
    name = axes.get_title().partition("\n")[0]
    axes.set_title(f"{name}\n{caption}", fontsize=10, parse_math=False, color=_FADED)
