"""Charts as matplotlib figures and as files."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text

from bertql.render.figures.chart import Chart, check_image_path
from bertql.render.figures.grouping import Grouping, group
from bertql.render.figures.lettering import slant_crowded_ticks, write_words
from bertql.render.figures.looks import add_legend
from bertql.render.figures.marks import PAINTERS, has_written_cells
from bertql.render.figures.wording import x_title, y_title
from bertql.render.targets import writing

DPI = 200
# Sizes are in inches.
CHARACTER_WIDTH = 0.075
MAX_VIOLIN_PANEL_WIDTH = 20
GRID_WIDTH = 15
# Without a date, the same chart gives the same bytes.
_METADATA: dict[str, dict[str, None]] = {".png": {}, ".svg": {"Date": None}, ".pdf": {"CreationDate": None}}


@contextmanager
def _any_script() -> Iterator[None]:
    """A letter that the font lacks shows as a box, which says all that the warning would."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+ .*missing from|Matplotlib currently does not support")
        yield


class _QuietFigure(Figure):
    """Keeps quiet about missing letters also when the caller draws it."""

    def draw(self, renderer: RendererBase) -> None:
        with _any_script():
            super().draw(renderer)


@_any_script()
def draw(chart: Chart) -> Figure:
    grouping = group(chart)
    layout = ConstrainedLayoutEngine(w_pad=0.06, h_pad=0.06)
    figure = _QuietFigure(layout=layout)
    FigureCanvasAgg(figure)  # measuring text needs a renderer
    panels = list(zip(_grid(figure, grouping), grouping.panels, strict=True))
    for axes, panel in panels:
        PAINTERS[chart.kind](axes, grouping, panel)
        axes.set_title(panel.title, fontsize=10)
    if chart.kind == "heatmap":
        figure.colorbar(figure.axes[0].images[0], ax=figure.axes, label=y_title(chart), aspect=30)
    legend = add_legend(figure, grouping)
    for text in figure.findobj(Text):
        text.set_parse_math(False)
    if legend:
        width, height = figure.get_size_inches()
        legend_width, legend_height = (pixels / figure.dpi for pixels in legend.get_window_extent().size)
        figure.set_size_inches(width + legend_width, max(height, legend_height + 0.3))
    if any(series.labels for series in grouping.series):
        layout.execute(figure)
    for axes, panel in panels:
        slant_crowded_ticks(axes)
        write_words(axes, panel)
    return figure


def save(chart: Chart, path: Path) -> None:
    suffix = path.suffix.lower()
    check_image_path(str(path))
    figure = draw(chart)
    # The salt is random by default, and publishers refuse the default font type.
    with matplotlib.rc_context({"svg.hashsalt": "bertql", "pdf.fonttype": 42}), writing(path) as draft:
        figure.savefig(draft, format=suffix[1:], dpi=DPI, metadata=_METADATA[suffix])


def _grid(figure: Figure, grouping: Grouping) -> list[Axes]:
    """Size the figure and give it titled axes for each panel."""
    chart, count = grouping.chart, len(grouping.panels)
    width, height = _panel_size(grouping)
    columns = _columns(count, width)
    rows = math.ceil(count / columns)
    figure.set_size_inches(columns * width + 0.5, rows * height + 0.4)
    across, up = {
        "bar": (y_title(chart), x_title(chart)),
        "heatmap": (x_title(chart), grouping.colors.title),
    }.get(chart.kind, (x_title(chart), y_title(chart)))
    shares_x = chart.kind in ("line", "violin", "bar")
    shares_y = chart.kind in ("line", "violin")
    grid: list[Axes] = []
    for index in range(count):
        first = grid[0] if grid else None
        axes = figure.add_subplot(
            rows, columns, index + 1, sharex=first if shares_x else None, sharey=first if shares_y else None
        )
        is_leftmost, is_lowest = index % columns == 0, index + columns >= count
        axes.set(xlabel=across if is_lowest else "", ylabel=up if is_leftmost else "", axisbelow=True)
        axes.tick_params(labelsize=9, labelleft=is_leftmost or not shares_y)
        axes.spines[["top", "right"]].set_visible(False)
        if chart.kind != "heatmap":
            axes.grid(axis="x" if chart.kind == "bar" else "y", color="0.9")
        grid.append(axes)
    return grid


def _columns(count: int, panel_width: float) -> int:
    """A grid that is about square, with few empty places, and no wider than a page unless the panels are many."""
    square = math.ceil(math.sqrt(count))
    tidiest = min(square, square + 1, key=lambda columns: -count % columns)
    return max(1, min(tidiest, int(GRID_WIDTH * max(1, count / 16) / panel_width)))


def _panel_size(grouping: Grouping) -> tuple[float, float]:
    kind, panels = grouping.chart.kind, grouping.panels
    width, height = (5.4, 3.6) if len(panels) == 1 else (4.0, 2.8)
    width = max(width, CHARACTER_WIDTH * max(len(panel.title) for panel in panels) + 0.5)
    places = max(len(panel.ticks or ()) for panel in panels)
    tick_length = CHARACTER_WIDTH * max((len(tick) for panel in panels for tick in panel.ticks or ()), default=0)
    if kind == "bar":
        return width - 1 + tick_length, 0.24 * places + 0.6
    if kind == "heatmap":
        rows = grouping.colors.names
        cell_width, cell_height = (0.42, 0.27) if has_written_cells(grouping) else (0.18, 0.16)
        width = max(width, cell_width * places + 1.2) + CHARACTER_WIDTH * max(map(len, rows))
        height = max(1.8, cell_height * len(rows) + 0.6)
    elif kind == "violin":
        width = min(max(width, 0.24 * places * max(2, len(grouping.colors.names))), MAX_VIOLIN_PANEL_WIDTH)
    elif kind == "scatter":
        is_labelled = any(series.labels for series in grouping.series)
        width, height = (5.4, 4.8) if len(panels) == 1 or is_labelled else (max(3.0, width - 1), 2.9)
    # Long names along x will be slanted, and take height.
    return max(width, 0.16 * places), height + max(0, 0.7 * tick_length - 0.3)
