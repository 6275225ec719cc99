"""Lines and scatters for the terminal, drawn by plotext."""

import math
from dataclasses import replace

import numpy as np
import plotext
from rich.cells import cell_len

from bertql.render.figures.ansi import clipped
from bertql.render.figures.factors import Floats
from bertql.render.figures.palette import COLORS
from bertql.render.figures.series import Grouping, Panel, Series
from bertql.render.figures.titles import x_title, y_title

BAND, ERROR_BAR, ZERO_LINE = "░", "│", "┄"
HEIGHT, PANEL_HEIGHT = 22, 16
Y_TICKS = 7
MIN_TICK_WIDTH = 4
SCATTER_ROUNDS = 16

Symbols = dict[tuple[int, int], str]  # by colour and pattern
Range = tuple[float, float]


def canvas(grouping: Grouping, panel: Panel, symbols: Symbols, width: int, color: bool) -> list[str]:
    chart, figure = grouping.chart, plotext.figure
    plotext.terminal.limit(False, False)
    figure.clear()
    figure.theme("colorless")
    height = HEIGHT if len(grouping.panels) == 1 else PANEL_HEIGHT
    figure.plot_size(width, height)
    on_axes = grouping.series if chart.kind == "line" else panel.series
    xs = np.concatenate([series.x for series in on_axes])
    x_range = _padded(xs)
    y_range = _padded(np.concatenate([y for series in on_axes for y in (series.y, series.low, series.high)]))
    if panel.ticks is not None:
        x_range = (-0.75, len(panel.ticks) - 0.25)  # plotext drops a name that would cross the frame
    elif any(map(grouping.dodge, on_axes)):
        x_range = (xs.min() - 0.5, xs.max() + 0.5)
    figure.ruler("x").lim(*x_range)
    figure.ruler("y").lim(*y_range)
    columns, rows = width - 2, height - 2
    if chart.is_map:
        figure.ruler("both").frequency(0)
    else:
        y_ticks, y_names = _round_ticks(*y_range, most=Y_TICKS, whole=False)
        figure.ruler("y").ticks(y_ticks, y_names)
        columns, rows = columns - max(map(len, y_names), default=0), rows - 1
        if panel.ticks is None:
            figure.ruler("x").ticks(*_round_ticks(*x_range, most=width // 5, whole=grouping.has_integer_x))
        else:
            # plotext drops a name that touches its neighbour.
            tick_width = max(columns // (len(panel.ticks) + 1), MIN_TICK_WIDTH)
            names = [clipped(tick.strip() or "·", tick_width) for tick in panel.ticks]
            figure.ruler("x").ticks(list(range(len(names))), names)
    panel = replace(panel, series=tuple(replace(line, x=line.x + grouping.dodge(line)) for line in panel.series))
    if grouping.has_zero_line and y_range[0] < 0 < y_range[1]:
        figure.draw(figure.signal(list(x_range), [0, 0], marker=ZERO_LINE).lines(True))
    for series in panel.series:
        _intervals(grouping, series, (x_range[1] - x_range[0]) / columns, (y_range[1] - y_range[0]) / rows)
    if chart.kind == "line":
        _lines(panel, symbols, columns, grouping.joins_points)
    else:
        _points(panel, symbols)
        _words(panel, x_range, y_range, columns, rows)
    drawing = figure.build().string(colorless=not color)
    return [clipped(y_title(chart), width), *drawing.splitlines(), x_title(chart).center(width)]


def _intervals(grouping: Grouping, series: Series, cell_width: float, cell_height: float) -> None:
    def fill(x: Floats, low: Floats, high: Floats, symbol: str) -> None:
        steps = math.ceil(np.abs(high - low).max() / cell_height) + 2
        _plot(series, np.tile(x, steps), np.linspace(low, high, steps).ravel(), symbol)

    for band in grouping.bands(series):
        known = series.x[band]
        x = np.linspace(known[0], known[-1], math.ceil(np.ptp(known) / cell_width) + 2)
        fill(x, np.interp(x, known, series.low[band]), np.interp(x, known, series.high[band]), BAND)
    if (alone := series.has_interval & ~grouping.in_band(series)).any():
        fill(series.x[alone], series.low[alone], series.high[alone], ERROR_BAR)


def _lines(panel: Panel, symbols: Symbols, columns: int, joined: bool) -> None:
    for line in panel.series if joined else ():
        # A NaN ends one stroke and starts the next.
        for stroke in np.split(np.arange(len(line.y)), np.flatnonzero(np.isnan(line.y))):
            _plot(line, line.x[stroke], line.y[stroke], "braille", joined=True)
    for line in panel.series:
        stride = math.ceil(3 * len(line.x) / columns)  # symbols side by side would hide the line
        _plot(line, line.x[::stride], line.y[::stride], symbols[line.color, line.pattern])
    for line in panel.series:
        for symbol, _, index in line.marks:
            _plot(line, line.x[[index]], line.y[[index]], symbol)


def _points(panel: Panel, symbols: Symbols) -> None:
    # A cell shows its last point, so the series take turns: otherwise the last would seem to own every overlap.
    for start in range(SCATTER_ROUNDS):
        share = slice(start, None, SCATTER_ROUNDS)
        for series in panel.series:
            _plot(series, series.x[share], series.y[share], symbols[series.color, series.pattern])


def _words(panel: Panel, x_range: Range, y_range: Range, columns: int, rows: int) -> None:
    """Write each word in free cells beside its point; a word without space is left out."""
    words = [
        (word, _cell(x, x_range, columns), _cell(y, y_range, rows))
        for series in panel.series
        for word, x, y in zip(series.labels, series.x, series.y, strict=False)
        if not np.isnan(y)
    ]
    taken = {(column, row) for _, column, row in words}
    for word, column, row in words:
        length = cell_len(word)
        beside = [(column + 2, row), (column - length - 1, row)]
        for start, level in [*beside, (column - length // 2, row + 1), (column - length // 2, row - 1)]:
            cells = {(cell, level) for cell in range(start - 1, start + length + 1)}
            if word.strip() and 0 <= start <= columns - length and 0 <= level < rows and not cells & taken:
                taken |= cells
                x, y = np.interp(start, (0, columns - 1), x_range), np.interp(level, (0, rows - 1), y_range)
                plotext.figure.draw(plotext.figure.text(float(x), float(y), word, alignment="left"))
                break


def _cell(value: float, span: Range, cells: int) -> int:
    """Rounds a half up, as plotext does."""
    return int(np.interp(value, span, (0, cells - 1)) + 0.5)


def _plot(series: Series, x: Floats, y: Floats, symbol: str, joined: bool = False) -> None:
    known = ~np.isnan(y)
    if known.any():
        marker = plotext.marker(symbol, plotext.pixel(foreground=COLORS[series.color]))
        plotext.figure.draw(plotext.figure.signal(x[known].tolist(), y[known].tolist(), marker=marker).lines(joined))


def _padded(values: Floats) -> Range:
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
