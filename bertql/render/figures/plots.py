"""A chart as a matplotlib figure, drawn by plotnine."""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import pandas as pd
import plotnine as p9
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from plotnine._mpl.gridspec import p9GridSpec

from bertql.common.text import printable
from bertql.render.figures import layers
from bertql.render.figures.chart import Chart
from bertql.render.figures.grouping import group
from bertql.render.figures.heatmaps import Heatmap, heatmap_of
from bertql.render.figures.point_labels import write_labels
from bertql.render.figures.series import Grouping
from bertql.render.figures.titles import x_title, y_title

# Sizes are in inches.
CHARACTER_WIDTH = 0.075
LINE_HEIGHT = 0.24
MAX_VIOLIN_PANEL_WIDTH = 20
GRID_WIDTH = 15
_LAYERS = {"line": layers.lines, "scatter": layers.scatter, "violin": layers.violins, "bar": layers.bars}
_GREY = "#e5e5e5"


@contextmanager
def _any_text() -> Iterator[None]:
    """Dollar signs are not maths. A letter that the font lacks shows as a box, which says all that a warning would."""
    with warnings.catch_warnings(), matplotlib.rc_context({"text.parse_math": False}):
        warnings.filterwarnings("ignore", r"Glyph \d+ .*missing from|Matplotlib currently does not support")
        yield


class _PlainTextFigure(Figure):
    """Treats text in the same way also when the caller draws it."""

    def draw(self, renderer: RendererBase) -> None:
        with _any_text():
            super().draw(renderer)


class _Plot(p9.ggplot):
    def _create_figure(self) -> None:
        """Not through pyplot, which would choose the caller's backend and may open a window."""
        self.figure = _PlainTextFigure()
        FigureCanvasAgg(self.figure)
        self._gridspec = p9GridSpec(1, 1, self.figure)


@_any_text()
def figure_of(chart: Chart) -> Figure:
    grouping = None if chart.kind == "heatmap" else group(chart)
    plot = _series_plot(grouping) if grouping else _heatmap_plot(heatmap_of(chart))
    figure = plot.draw()
    for text in figure.findobj(Text):
        text.set_parse_math(False)
    if grouping and any(series.labels for series in grouping.series):
        figure.draw_without_rendering()  # the panels get their size
        for axes, panel in zip(plot.axs, grouping.panels, strict=True):
            write_labels(axes, panel)
    return figure


def _series_plot(grouping: Grouping) -> _Plot:
    chart, panels = grouping.chart, grouping.panels
    ticks = [tick for panel in panels for tick in panel.ticks or ()]
    places = max(len(panel.ticks or ()) for panel in panels)
    width, height = (5.4, 3.6) if len(panels) == 1 else (4.0, 2.8)
    if chart.kind == "bar":
        width, height = width - 1 + _width(ticks), LINE_HEIGHT * places + 0.6
    elif chart.kind == "violin":
        width = min(max(width, 0.24 * places * max(2, len(grouping.colors.names))), MAX_VIOLIN_PANEL_WIDTH)
    elif chart.kind == "scatter":
        is_labelled = any(series.labels for series in grouping.series)
        width, height = (5.4, 4.8) if len(panels) == 1 or is_labelled else (3.0, 2.9)
    shown = [factor for factor in (grouping.colors, grouping.patterns) if factor.varies] or [grouping.colors] * (
        len(chart.ys) > 1
    )
    legend = [text for factor in shown for text in (factor.title, *factor.names)]
    free = {"bar": "free_y", "scatter": "free"}.get(chart.kind, "fixed")
    x_ticks = [] if chart.kind == "bar" else panels[0].ticks or ()
    plot = _frame(chart, [panel.title for panel in panels], (width, height), free, legend, x_ticks)
    grid = p9.element_line(color=_GREY, size=0.8)
    if chart.kind == "bar":
        plot += [
            p9.labs(x=y_title(chart), y=x_title(chart)),
            p9.theme(panel_grid_major_x=grid, axis_ticks_y=p9.element_blank()),
        ]
    elif chart.is_map:
        border = p9.element_rect(color="#b3b3b3", fill="none", size=0.8)
        plot += [
            p9.labs(x=x_title(chart), y=y_title(chart)),
            p9.theme(panel_border=border, axis_line=p9.element_blank()),
        ]
    else:
        plot += [p9.labs(x=x_title(chart), y=y_title(chart)), p9.theme(panel_grid_major_y=grid)]
    if grouping.has_zero_line:
        look: dict[str, Any] = {"color": "#595959", "size": 0.5}
        plot += p9.geom_vline(xintercept=0, **look) if chart.kind == "bar" else p9.geom_hline(yintercept=0, **look)
    if grouping.marks:
        plot += p9.labs(caption="    ".join(" ".join(mark) for mark in grouping.marks))
    plot += _LAYERS[chart.kind](grouping)
    return plot


def _heatmap_plot(heatmap: Heatmap) -> _Plot:
    chart, matrices = heatmap.chart, heatmap.panels
    widest = max((matrix.column_names for matrix in matrices), key=lambda names: len(names) * _width(names))
    rows, columns = (max(matrix.values.shape[axis] for matrix in matrices) for axis in (0, 1))
    cell_width, cell_height = (0.42, 0.27) if heatmap.has_written_cells else (0.18, 0.16)
    if chart.square or chart.tick_labels:
        cell_width = cell_height = max(cell_width, 0.2)
    margin = _width([name for matrix in matrices for name in matrix.row_names])
    size = max(3.0, cell_width * columns + 0.5) + margin, max(1.8, cell_height * rows + 0.6)
    plot = _frame(chart, [matrix.title for matrix in matrices], size, "free", [y_title(chart)] * 8, widest, margin)
    plot += [
        *layers.tiles(heatmap),
        p9.labs(x=heatmap.column_title, y=heatmap.row_title),
        p9.theme(axis_line=p9.element_blank(), legend_key_width=12),
    ]
    return plot


def _frame(
    chart: Chart,
    titles: Sequence[str],
    panel_size: tuple[float, float],
    free_scales: str,
    legend: Sequence[str],
    x_ticks: Sequence[str],
    left_margin: float = 0,
) -> _Plot:
    """An empty plot with its panels, theme and size, which plotnine does not derive from the contents."""
    width, height = max(panel_size[0], _width(titles) + 0.5, 0.16 * len(x_ticks)), panel_size[1]
    spacing = (width - left_margin - 0.5) / max(len(x_ticks), 1)
    slant = 0 if _width(x_ticks) < spacing else 45 if spacing > 0.19 else 90
    height += _width(x_ticks) * math.sin(math.radians(slant)) + LINE_HEIGHT * any(titles)
    columns = _columns(len(titles), width)
    title = printable(chart.title or "")
    width = max(columns * width + 0.5 + (_width(legend) + 0.7) * bool(legend), 1.3 * _width([title]) + 1)
    height = max(math.ceil(len(titles) / columns) * height + 0.4, LINE_HEIGHT * len(legend) + 0.5) + 0.3 * bool(title)
    plot = _Plot(pd.DataFrame({"panel": range(len(titles))}))
    plot += p9.labs(color="", fill="", shape="", linetype="")
    plot += p9.theme_classic(base_size=10, base_family=matplotlib.rcParams["font.family"])
    plot += p9.theme(
        figure_size=(width, height),
        axis_text=p9.element_text(size=9, color="black"),
        axis_line=p9.element_line(size=0.8),
        axis_ticks=p9.element_line(size=0.8),
        axis_ticks_minor=p9.element_blank(),
        legend_text=p9.element_text(size=9),
        legend_title=p9.element_text(size=9, weight="bold"),
        legend_justification="top",
        legend_box_spacing=0.15 / width,
        panel_spacing=0.15 / width,
        plot_margin=0.1 / width,
        plot_caption=p9.element_text(size=9),
        strip_background=p9.element_blank(),
        strip_text=p9.element_text(size=10),
    )
    if slant:
        plot += p9.theme(axis_text_x=p9.element_text(rotation=slant, ha="right" if slant < 90 else "center"))
    if title:
        plot += p9.labs(title=title)
    if any(titles):
        plot += p9.geom_blank()  # keeps a panel that has no values
        facets: dict[str, Any] = {"ncol": columns, "scales": free_scales, "labeller": lambda panel: titles[int(panel)]}
        plot += p9.facet_wrap("panel", **facets)
    return plot


def _width(texts: Sequence[str]) -> float:
    return CHARACTER_WIDTH * max(map(len, texts), default=0)


def _columns(count: int, panel_width: float) -> int:
    """A grid that is about square, with few empty places, and no wider than a page unless the panels are many."""
    square = math.ceil(math.sqrt(count))
    tidiest = min(square, square + 1, key=lambda columns: -count % columns)
    return max(1, min(tidiest, int(GRID_WIDTH * max(1, count / 16) / panel_width)))
