"""Charts as text for the terminal."""

import math
import string

import numpy as np
import plotext
from rich.cells import cell_len

from bertql.errors import BertqlError
from bertql.figures import text_rows
from bertql.figures.chart import Chart
from bertql.figures.factors import Floats
from bertql.figures.grouping import Grouping, Panel, Series, group
from bertql.figures.ink import USE_A_FILE, Ink, clipped
from bertql.figures.palette import COLORS
from bertql.figures.wording import x_title, y_title

MIN_WIDTH = 40
MAX_WIDTH = 120
# Every series has a symbol of its own, so that a plot reads without colour.
SYMBOLS = "●○■□◆◇▲△×+" + string.ascii_uppercase + string.ascii_lowercase
HIGHEST, LOWEST = "★", "▼"
Y_TICKS = 5

Symbols = dict[tuple[int, int], str]


def render(chart: Chart, width: int, color: bool) -> str:
    grouping = group(chart)
    width = min(max(width, MIN_WIDTH), MAX_WIDTH)
    ink = Ink(color)
    if chart.kind in ("line", "scatter"):
        symbols = _symbols(grouping)
        drawings = [_canvas(grouping, panel, symbols, width, color) for panel in grouping.panels]
        drawings[-1] += _legend(grouping, symbols, width, ink)
    else:
        rows = {"bar": text_rows.bars, "violin": text_rows.boxes, "heatmap": text_rows.heatmap}[chart.kind]
        drawings = [rows(grouping, panel, width, ink) for panel in grouping.panels]
    blocks = (
        [clipped(f"── {panel.title} ──", width), *lines] if panel.title else lines
        for panel, lines in zip(grouping.panels, drawings, strict=True)
    )
    return "\n\n".join("\n".join(line.rstrip() for line in block) for block in blocks)


def _symbols(grouping: Grouping) -> Symbols:
    styles = sorted({(series.color, series.pattern) for series in grouping.series})
    if len(styles) > len(SYMBOLS):
        raise BertqlError(f"The plot has {len(styles)} series, and the terminal can show {len(SYMBOLS)}.", USE_A_FILE)
    return dict(zip(styles, SYMBOLS, strict=False))


def _canvas(grouping: Grouping, panel: Panel, symbols: Symbols, width: int, color: bool) -> list[str]:
    chart, figure = grouping.chart, plotext.figure
    plotext.terminal.limit(False, False)
    figure.clear()
    figure.theme("colorless")
    height = 22 if len(grouping.panels) == 1 else 16
    figure.plot_size(width, height)
    if chart.kind == "line":
        for line in panel.series:
            # A NaN ends one stroke and starts the next.
            for stroke in np.split(np.arange(len(line.y)), np.flatnonzero(np.isnan(line.y))):
                _plot(line, line.x[stroke], line.y[stroke], "braille", joined=True)
    x_range = _padded(np.concatenate([series.x for series in (grouping if chart.kind == "line" else panel).series]))
    y_range = _padded(np.concatenate([series.y for series in (grouping if chart.kind == "line" else panel).series]))
    for series in panel.series:
        for label, x, y in zip(series.labels, series.x, series.y, strict=False):
            if not np.isnan(y):
                # Words run towards the middle, so that the frame cuts none.
                is_left = x < sum(x_range) / 2
                text, alignment = (f"  {label}", "left") if is_left else (f"{label}  ", "right")
                figure.draw(figure.text(float(x), float(y), text, alignment=alignment))
    for series in panel.series:
        if chart.kind == "scatter" or len(series.x) <= width // 2 or len(symbols) > 1:
            stride = 1 if chart.kind == "scatter" else math.ceil(len(series.x) / (width // 2))
            _plot(series, series.x[::stride], series.y[::stride], symbols[series.color, series.pattern])
    for series in panel.series:
        for index, symbol in ((series.highest, HIGHEST), (series.lowest, LOWEST)):
            if index is not None:
                _plot(series, series.x[[index]], series.y[[index]], symbol)
    figure.ruler("x").lim(*x_range)
    figure.ruler("y").lim(*y_range)
    if chart.is_map:
        figure.ruler("both").frequency(0)
    else:
        figure.ruler("y").ticks(*_round_ticks(*y_range, most=Y_TICKS + 2, whole=False))
        if panel.ticks is None:
            figure.ruler("x").ticks(*_round_ticks(*x_range, most=width // 5, whole=grouping.has_integer_x))
        else:
            figure.ruler("x").ticks(list(range(len(panel.ticks))), list(panel.ticks))
    drawing = figure.build().string(colorless=not color)
    return [clipped(y_title(chart), width), *drawing.splitlines(), x_title(chart).center(width)]


def _plot(series: Series, x: Floats, y: Floats, symbol: str, joined: bool = False) -> None:
    known = ~np.isnan(y)
    if known.any():
        marker = plotext.marker(symbol, plotext.pixel(foreground=COLORS[series.color]))
        plotext.figure.draw(plotext.figure.signal(x[known].tolist(), y[known].tolist(), marker=marker).lines(joined))


def _padded(values: Floats) -> tuple[float, float]:
    """The range of the values, widened when it is a single point."""
    known = values[~np.isnan(values)]
    low, high = (float(known.min()), float(known.max())) if known.size else (0, 0)
    return (low, high) if high - low > 1e-6 * abs(high) else (low - (abs(low) / 10 or 1), high + (abs(low) / 10 or 1))


def _round_ticks(low: float, high: float, most: int, whole: bool) -> tuple[list[float], list[str]]:
    """Multiples of 1, 2 or 5 times a power of ten; plotext's own ticks split the range evenly, at odd values."""
    least = max((high - low) / most, 1 if whole else 0)
    power = 10.0 ** math.floor(math.log10(least))
    step = next(multiple * power for multiple in (1, 2, 5, 10) if multiple * power >= least)
    ticks = [index * step for index in range(math.ceil(low / step), math.floor(high / step) + 1)]
    decimals = max(0, -math.floor(math.log10(step)))
    return ticks, [f"{tick:.{decimals}f}" if 1e-6 < step < 1e9 else f"{tick:.3g}" for tick in ticks]


def _legend(grouping: Grouping, symbols: Symbols, width: int, ink: Ink) -> list[str]:
    names = {(series.color, series.pattern): series.name for series in grouping.series}
    entries = [(ink.series(symbol, style[0]), names[style]) for style, symbol in symbols.items() if names[style]]
    if any(line.highest is not None for line in grouping.series):
        entries.append((HIGHEST, "highest"))
    if any(line.lowest is not None for line in grouping.series):
        entries.append((LOWEST, "lowest"))
    lines: list[str] = []
    used = width
    for symbol, name in entries:
        name = clipped(name, width - 2)
        if used + cell_len(name) + 2 > width:
            lines.append("")
            used = 0
        lines[-1] += f"{symbol} {name}   "
        used += cell_len(name) + 5
    return lines
