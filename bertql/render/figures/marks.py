"""One panel of each kind, on matplotlib axes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from bertql.render.figures.chart import Kind
from bertql.render.figures.factors import Floats
from bertql.render.figures.grouping import Grouping, Panel
from bertql.render.figures.looks import HIGHEST, LOWEST, color_of, fill_look, line_look, point_look
from bertql.render.figures.palette import is_dark
from bertql.render.figures.wording import number_text

MAX_WRITTEN_COLUMNS = 21
MAX_WRITTEN_ROWS = 25
VIOLIN_SPAN = 0.86
DENSITY_BINS = 200


def has_written_cells(grouping: Grouping) -> bool:
    rows, columns = grouping.cells(grouping.panels[0]).shape
    return rows <= MAX_WRITTEN_ROWS and columns <= MAX_WRITTEN_COLUMNS


def _lines(axes: Axes, grouping: Grouping, panel: Panel) -> None:
    for line in panel.series:
        axes.plot(line.x, line.y, **line_look(line.color, line.pattern))
        for index, look in ((line.highest, HIGHEST), (line.lowest, LOWEST)):
            if index is not None:
                axes.plot(line.x[index], line.y[index], color=color_of(line.color), **look)
    axes.margins(y=0.07)
    _x_ticks(axes, grouping, panel)


def _scatter(axes: Axes, grouping: Grouping, panel: Panel) -> None:
    count = sum(len(series.x) for series in panel.series)
    size = float(np.clip(110 / np.sqrt(count), 2.2, 7))
    for series in panel.series:
        look = point_look(series.color, series.pattern if grouping.patterns.varies else None)
        axes.plot(series.x, series.y, markersize=size, alpha=0.9 if count < 200 else 0.65, **look)
    if any(series.labels for series in panel.series):
        axes.margins(0.12)
    if grouping.chart.is_map:
        axes.set(xticks=[], yticks=[])
        axes.spines[:].set(visible=True, color="0.7")
    else:
        _x_ticks(axes, grouping, panel)


def _violins(axes: Axes, grouping: Grouping, panel: Panel) -> None:
    count = len(grouping.colors.names)
    low, high = grouping.y_range
    for place, series, values in grouping.samples(panel):
        if count == 2:
            centre = float(place)
            left, right = (0, VIOLIN_SPAN / 2) if series.color else (VIOLIN_SPAN / 2, 0)
        else:
            centre = place + VIOLIN_SPAN * ((series.color + 0.5) / count - 0.5)
            left = right = 0.47 * VIOLIN_SPAN / count
        # Values that differ only by rounding would make a violin too flat to see.
        if np.ptp(values) <= max((high - low) / 500, 1e-9 * np.abs(values).max()):
            axes.hlines(values[0], centre - left, centre + right, color=color_of(series.color), linewidth=2.5)
            continue
        heights, widths = _density(values)
        axes.fill_betweenx(heights, centre - left * widths, centre + right * widths, **fill_look(series.color))
        quartiles = np.quantile(values, [0.25, 0.5, 0.75])
        reach = np.interp(quartiles, heights, widths)
        dashes: Any = [(0, (1.5, 1.5)), (0, (4, 1.5)), (0, (1.5, 1.5))]
        axes.hlines(quartiles, centre - left * reach, centre + right * reach, "black", dashes, linewidth=0.8)
    axes.set_xlim(-0.6, len(panel.ticks or ()) - 0.4)
    _x_ticks(axes, grouping, panel)


def _density(values: Floats) -> tuple[Floats, Floats]:
    """A Gaussian density with Scott's bandwidth and a peak of 1, cut at the data so that no cosine passes 1."""
    counts, edges = np.histogram(values, bins=DENSITY_BINS)
    centres = (edges[:-1] + edges[1:]) / 2
    bandwidth = max(values.std() * len(values) ** -0.2, edges[1] - edges[0])
    density = np.exp(-0.5 * ((edges[:, None] - centres) / bandwidth) ** 2) @ counts
    return edges, density / density.max()


def _heatmap(axes: Axes, grouping: Grouping, panel: Panel) -> None:
    cells = grouping.cells(panel)
    low, high = grouping.y_range
    image = axes.imshow(cells, cmap="viridis", vmin=low, vmax=high, aspect="auto", interpolation="none")
    axes.set_yticks(range(len(cells)), grouping.colors.names)
    axes.spines[:].set_visible(False)
    _x_ticks(axes, grouping, panel)
    if has_written_cells(grouping):
        backgrounds = image.to_rgba(cells, bytes=True)
        for row, column in np.argwhere(~np.isnan(cells)):
            ink = "white" if is_dark(tuple(backgrounds[row, column, :3])) else "black"
            text = number_text(cells[row, column], max(-low, high))
            axes.text(column, row, text, ha="center", va="center", color=ink, fontsize=7, in_layout=False)


def _bars(axes: Axes, grouping: Grouping, panel: Panel) -> None:
    for series in panel.series:
        axes.barh(series.x, series.y, height=0.72, **fill_look(series.color))
    ticks = panel.ticks or ()
    axes.set_yticks(range(len(ticks)), ticks)
    axes.set_ylim(len(ticks) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)


def _x_ticks(axes: Axes, grouping: Grouping, panel: Panel) -> None:
    if panel.ticks is not None:
        axes.set_xticks(range(len(panel.ticks)), panel.ticks)
    elif grouping.has_integer_x:
        axes.xaxis.set_major_locator(MaxNLocator(nbins=14, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))


PAINTERS: dict[Kind, Callable[[Axes, Grouping, Panel], None]] = {
    "line": _lines,
    "scatter": _scatter,
    "violin": _violins,
    "heatmap": _heatmap,
    "bar": _bars,
}
