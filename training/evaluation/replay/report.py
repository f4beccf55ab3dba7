"""A study as one HTML page that needs no other file, and its chart as a picture."""

from itertools import groupby
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from runtime.files.whole_file import whole_file

from ..pages import as_base64, write_page
from . import tables
from .runs import CAPPED, DROPOFF, PAIRING, TRUE_ENDINGS
from .study import Figures

_STYLES: dict[str, dict[str, Any]] = {
    CAPPED: {"color": "#6b7785", "marker": "s", "markersize": 3, "linewidth": 1},
    DROPOFF: {"color": "#b3123c", "marker": "o", "markersize": 4},
    TRUE_ENDINGS: {"color": "#1b6ca8", "marker": "^", "markersize": 4, "linestyle": ":"},
}


def write_report(figures: Figures, folder: Path) -> Path:
    chart = trade_off_chart(figures)
    page = write_page(
        folder, "replay/report.html", figures=figures, tables=tables, chart=as_base64(chart)
    )
    with whole_file(folder / "trade-off.png") as file:
        chart.savefig(file, format="png")
    return page


def trade_off_chart(figures: Figures) -> Figure:
    """Wait against the way to the pickup as each rule's setting moves. Lower left is better."""
    figure = Figure(figsize=(12, 4.2), dpi=110, layout="constrained")
    for axes, fleet in zip(
        figure.subplots(1, len(figures["fleets"])), figures["fleets"], strict=True
    ):
        axes.set(title=tables.heading(fleet), xlabel="km to the pickup, with lost jobs charged")
        axes.spines[["top", "right"]].set_visible(False)
        # The cap has two settings, and a line for each value of the second.
        for (rule, _), entries in groupby(
            fleet["trade_offs"], lambda entry: (entry["rule"], entry["setting"].get("growth"))
        ):
            _draw(axes, list(entries), tables.NAMES[rule], **_STYLES[rule])
        for entry in fleet["rules"]:
            if entry["rule"] == PAIRING:
                _draw(axes, [entry], tables.NAMES[PAIRING], color="black", marker="x", linewidth=0)
            elif entry["rule"] in (CAPPED, DROPOFF) and entry["known_share"] == 0:
                ring = {"color": "black", "fillstyle": "none", "markersize": 10, "linewidth": 0}
                _draw(axes, [entry], "A setting in the table", marker="o", **ring)
    first = figure.axes[0]
    first.set_ylabel("mean wait, min")
    handles, labels = first.get_legend_handles_labels()
    legend = dict(zip(labels, handles, strict=True))
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=5, frameon=False)
    return figure


def _draw(axes: Axes, entries: list[Figures], label: str, **style: Any) -> None:
    waits_min = [entry["mean_wait_s"] / 60 for entry in entries]
    axes.plot([entry["empty_km"] for entry in entries], waits_min, label=label, **style)
