"""Bars, boxes and heatmaps for the terminal. Each item needs exactly one line, which a scaled canvas cannot promise."""

from collections.abc import Iterable

import numpy as np
from rich.cells import cell_len

from bertql.common.errors import BertqlError
from bertql.render.figures.grouping import Grouping, Panel
from bertql.render.figures.ink import USE_A_FILE, Ink, clipped, right_aligned
from bertql.render.figures.palette import Rgb
from bertql.render.figures.wording import number_text, x_title, y_title

SHADES = "·░▒▓█"
VIRIDIS_STOPS = np.array(
    [
        (68, 1, 84),
        (71, 45, 123),
        (59, 82, 139),
        (44, 114, 142),
        (33, 145, 140),
        (40, 174, 128),
        (94, 201, 98),
        (173, 220, 48),
        (253, 231, 37),
    ]
)


def bars(grouping: Grouping, panel: Panel, width: int, ink: Ink) -> list[str]:
    low, high = grouping.y_range
    low, high = min(low, 0), max(high, 0)
    items = sorted(
        ((int(x), series, y) for series in panel.series for x, y in zip(series.x, series.y, strict=True)),
        key=lambda item: item[0],
    )
    names, room = _row_names(grouping, panel, [(place, series.name) for place, series, _ in items], width)
    lines = [clipped(f"{y_title(grouping.chart)} by {x_title(grouping.chart)}", width)]
    for name, (_, series, y) in zip(names, items, strict=True):
        if np.isnan(y):
            lines.append(name)
            continue
        start, end = sorted(_cell(value, low, high, room + 1) for value in (0, y))
        lines.append(
            f"{name}{_number(grouping, y)} {' ' * start}{ink.series('█' * (end - start) or '▏', series.color)}"
        )
    return lines


def boxes(grouping: Grouping, panel: Panel, width: int, ink: Ink) -> list[str]:
    low, high = grouping.y_range
    samples = grouping.samples(panel)
    names, room = _row_names(grouping, panel, [(place, series.name) for place, series, _ in samples], width)
    lines = [clipped(f"{y_title(grouping.chart)} by {x_title(grouping.chart)}: median, quartiles and range", width)]
    for name, (_, series, values) in zip(names, samples, strict=True):
        quantiles = np.quantile(values, [0, 0.25, 0.5, 0.75, 1])
        least, lower, median, upper, most = (_cell(value, low, high, room) for value in quantiles)
        cells = [" "] * least + ["─"] * (most - least + 1)
        cells[least], cells[most] = "├", "┤"
        cells[lower : upper + 1] = "▒" * (upper - lower + 1)
        cells[median] = "█"
        lines.append(f"{name}{_number(grouping, quantiles[2])} {ink.series(''.join(cells), series.color)}")
    left, right = _number(grouping, low).strip(), _number(grouping, high).strip()
    indent = " " * (width - room)
    return [
        *lines,
        f"{indent}└{'─' * (room - 2)}┘",
        indent + clipped(left + " " + right.rjust(room - len(left) - 1), room),
    ]


def heatmap(grouping: Grouping, panel: Panel, width: int, ink: Ink) -> list[str]:
    chart, ticks = grouping.chart, panel.ticks or ()
    low, high = grouping.y_range
    margin = _widest(grouping.colors.names, width // 4)
    room = (width - margin - 1) // len(ticks)
    if room < 1:
        raise BertqlError(
            f"the terminal is too narrow for a heatmap of {len(ticks)} columns",
            USE_A_FILE,
        )
    needed = len(_number(grouping, high)) + 1
    is_written = room >= needed
    room = min(room, max(needed, *map(cell_len, ticks)) + 1)

    def shaded(value: float, size: int) -> str:
        shade = " " if ink.color else SHADES[_cell(value, low, high, len(SHADES))]
        return ink.on(shade * size, _viridis(value, low, high))

    def cell(value: float) -> str:
        if np.isnan(value):
            return " " * room
        if is_written:
            return ink.on(f"{_number(grouping, value)} ".rjust(room), _viridis(value, low, high))
        return shaded(value, room)

    lines = [clipped(f"{y_title(chart)} by {grouping.colors.title or 'pair'} and {x_title(chart)}", width)]
    for name, row in zip(grouping.colors.names, grouping.cells(panel), strict=True):
        lines.append(f"{right_aligned(name, margin)} {''.join(map(cell, row))}")
    stride = 1 if is_written else _widest(ticks, 8) // room + 1
    names = (clipped(tick, stride * room - 1) for tick in ticks[::stride])
    axis = "".join(
        right_aligned(name, room - 1) + " " if stride == 1 else name + " " * (stride * room - cell_len(name))
        for name in names
    )
    lines.append(clipped((" " * (margin + 1) + axis).rstrip(), width))
    if ink.color or not is_written:
        scale = "".join(shaded(value, 2) for value in np.linspace(low, high, len(SHADES)))
        lines.append(f"{' ' * margin} {_number(grouping, low)} {scale} {_number(grouping, high)}")
    return lines


def _row_names(grouping: Grouping, panel: Panel, rows: list[tuple[int, str]], width: int) -> tuple[list[str], int]:
    """Each row's x and series in aligned columns, and the room that they and a number leave for drawing."""
    ticks = panel.ticks or ()
    # Measured over every panel, so that all have the same scale.
    tick_width = _widest((tick for other in grouping.panels for tick in other.ticks or ()), width // 4)
    series_width = _widest(grouping.colors.names, width // 4)
    names = [
        f"{right_aligned(ticks[place], tick_width)}  " + (f"{right_aligned(name, series_width)}  " * bool(series_width))
        for place, name in rows
    ]
    used = tick_width + 2 + (series_width + 2 if series_width else 0) + len(_number(grouping, 0)) + 1
    return names, max(width - used, 2)


def _widest(texts: Iterable[str], most: int) -> int:
    return min(max(map(cell_len, texts)), most)


def _number(grouping: Grouping, value: float) -> str:
    low, high = grouping.y_range
    largest = max(-low, high)
    return number_text(value, largest).rjust(max(len(number_text(end, largest)) for end in (low, high)))


def _fraction(value: float, low: float, high: float) -> float:
    return (value - low) / (high - low) if high > low else 0.5


def _cell(value: float, low: float, high: float, cells: int) -> int:
    return round(_fraction(value, low, high) * (cells - 1))


def _viridis(value: float, low: float, high: float) -> Rgb:
    stops = np.linspace(0, 1, len(VIRIDIS_STOPS))
    red, green, blue = (int(np.interp(_fraction(value, low, high), stops, channel)) for channel in VIRIDIS_STOPS.T)
    return red, green, blue
