"""Bars, boxes and heatmaps for the terminal. Each item needs exactly one line, which a scaled canvas cannot promise."""

from itertools import zip_longest

import numpy as np
from rich.cells import cell_len, chop_cells, set_cell_size

from bertql.common.errors import BertqlError
from bertql.render.figures.ansi import USE_A_FILE, Painter, clipped, right_aligned, widest
from bertql.render.figures.heatmaps import Cells, Heatmap
from bertql.render.figures.series import Grouping, Panel
from bertql.render.figures.titles import number_text, x_title, y_title

SHADES = "·░▒▓█"
OUTLINE, ZERO_LINE = "●", "┊"
MAX_TICK_WIDTH = 12  # a longer name of a heatmap's column is cut


def bars(grouping: Grouping, panel: Panel, width: int, painter: Painter) -> list[str]:
    low, high = grouping.y_range
    low, high = min(low, 0), max(high, 0)
    items = sorted(
        ((int(x), series, index) for series in panel.series for index, x in enumerate(series.x)),
        key=lambda item: item[0],
    )
    names, space = _row_names(grouping, panel, [(place, series.name) for place, series, _ in items], width)
    lines = [clipped(f"{y_title(grouping.chart)} by {x_title(grouping.chart)}", width)]
    for name, (_, series, index) in zip(names, items, strict=True):
        if np.isnan(y := series.y[index]):
            lines.append(name)
            continue
        start, end = sorted(_cell(value, low, high, space + 1) for value in (0, y))
        bar = list((" " * start + ("█" * (end - start) or "▏")).ljust(space)[:space])
        if series.has_interval[index]:
            ends = (series.low[index], y, series.high[index])
            left, middle, right = (_cell(value, low, high, space) for value in ends)
            bar[left : right + 1] = "─" * (right + 1 - left)
            bar[left], bar[right], bar[middle] = "├", "┤", "●"
        if grouping.has_zero_line and bar[zero := min(_cell(0, low, high, space + 1), space - 1)] == " ":
            bar[zero] = ZERO_LINE
        lines.append(f"{name}{_number(grouping, y)} {painter.series(''.join(bar).rstrip(), series.color)}")
    return lines


def boxes(grouping: Grouping, panel: Panel, width: int, painter: Painter) -> list[str]:
    low, high = grouping.y_range
    samples = panel.samples()
    names, space = _row_names(grouping, panel, [(place, series.name) for place, series, _ in samples], width)
    lines = [clipped(f"{y_title(grouping.chart)} by {x_title(grouping.chart)}: median, quartiles and range", width)]
    for name, (_, series, values) in zip(names, samples, strict=True):
        quantiles = np.quantile(values, [0, 0.25, 0.5, 0.75, 1])
        least, lower, median, upper, most = (_cell(value, low, high, space) for value in quantiles)
        cells = [" "] * least + ["─"] * (most - least + 1)
        cells[least], cells[most] = "├", "┤"
        cells[lower : upper + 1] = "▒" * (upper - lower + 1)
        cells[median] = "█"
        if grouping.has_zero_line and not least <= (zero := _cell(0, low, high, space)) <= most:
            cells += " " * (zero - most)
            cells[zero] = ZERO_LINE
        lines.append(f"{name}{_number(grouping, quantiles[2])} {painter.series(''.join(cells), series.color)}")
    left, right = _number(grouping, low).strip(), _number(grouping, high).strip()
    indent = " " * (width - space)
    return [
        *lines,
        f"{indent}└{'─' * (space - 2)}┘",
        indent + clipped(left + " " + right.rjust(space - len(left) - 1), space),
    ]


def shaded_rows(heatmap: Heatmap, matrix: Cells, width: int, painter: Painter) -> list[str]:
    chart, scale, ticks = heatmap.chart, heatmap.scale, matrix.column_names
    margin = widest(matrix.row_names, width // 4)
    space = (width - margin - 1) // len(ticks)
    if space < 1:
        raise BertqlError(f"the terminal is too narrow for a heatmap of {len(ticks)} columns", USE_A_FILE)
    needed = widest(matrix.texts.ravel(), width) + 1
    is_written = space >= needed and not chart.tick_labels
    space = min(space, 3 if chart.tick_labels else max(needed, *map(cell_len, ticks)) + 1)

    def shaded(value: float, size: int, symbol: str = "") -> str:
        shade = " " if painter.color else SHADES[_cell(value, scale.low, scale.high, len(SHADES))]
        return painter.on(symbol.center(size, shade), scale.at(value))

    def cell(value: float, text: str, is_outlined: bool) -> str:
        if np.isnan(value):
            return " " * space
        if is_written:
            return painter.on(right_aligned(text + (OUTLINE if is_outlined else " "), space), scale.at(value))
        return shaded(value, space, OUTLINE * bool(is_outlined))

    lines = [clipped(f"{y_title(chart)} by {heatmap.row_title or 'pair'} and {heatmap.column_title}", width)]
    for name, *row in zip(matrix.row_names, matrix.values, matrix.texts, matrix.outlined, strict=True):
        lines.append(f"{right_aligned(name, margin)} {''.join(map(cell, *row, strict=True))}")
    # A name that is wider than its column goes on in the lines below.
    tick_width = max(space - 1, 1)
    pieces = [chop_cells(clipped(tick, max(tick_width, MAX_TICK_WIDTH)), tick_width) for tick in ticks]
    for line in zip_longest(*pieces, fillvalue=""):
        lines.append(" " * (margin + 1) + "".join(set_cell_size(right_aligned(p, tick_width), space) for p in line))
    if painter.color or not is_written:
        key = "".join(shaded(value, 2) for value in np.linspace(scale.low, scale.high, len(SHADES)))
        lines.append(
            f"{' ' * margin} {number_text(scale.low, scale.largest)} {key} {number_text(scale.high, scale.largest)}"
        )
    return lines


def _row_names(grouping: Grouping, panel: Panel, rows: list[tuple[int, str]], width: int) -> tuple[list[str], int]:
    """Each row's x and series in aligned columns, and the space that they and a number leave for drawing."""
    ticks = panel.ticks or ()
    # Measured over every panel, so that all have the same scale.
    tick_width = widest((tick for other in grouping.panels for tick in other.ticks or ()), width // 4)
    series_width = widest((series.name for series in grouping.series), width // 4)
    names = [
        f"{right_aligned(ticks[place], tick_width)}  " + (f"{right_aligned(name, series_width)}  " * bool(series_width))
        for place, name in rows
    ]
    used = tick_width + 2 + (series_width + 2 if series_width else 0) + len(_number(grouping, 0)) + 1
    return names, max(width - used, 2)


def _number(grouping: Grouping, value: float) -> str:
    low, high = grouping.y_range
    largest = max(-low, high)
    return number_text(value, largest).rjust(max(len(number_text(end, largest)) for end in (low, high)))


def _cell(value: float, low: float, high: float, cells: int) -> int:
    return round(((value - low) / (high - low) if high > low else 0.5) * (cells - 1))
