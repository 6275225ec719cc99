"""Charts as text for the terminal."""

import string

from rich.cells import cell_len

from bertql.common.errors import BertqlError
from bertql.common.text import printable
from bertql.render.figures import text_rows
from bertql.render.figures.ansi import USE_A_FILE, Painter, clipped
from bertql.render.figures.canvas import Symbols, canvas
from bertql.render.figures.chart import Chart
from bertql.render.figures.grouping import group
from bertql.render.figures.heatmaps import heatmap_of
from bertql.render.figures.series import Grouping

MIN_WIDTH = 40
MAX_WIDTH = 120
# Every series has a symbol of its own, so that a plot reads without colour.
SYMBOLS = "●○■□◆◇▲△×+" + string.ascii_uppercase + string.ascii_lowercase


def render(chart: Chart, width: int, color: bool) -> str:
    width = min(max(width, MIN_WIDTH), MAX_WIDTH)
    painter = Painter(color)
    if chart.kind == "heatmap":
        heatmap = heatmap_of(chart)
        drawings = [(matrix.title, text_rows.shaded_rows(heatmap, matrix, width, painter)) for matrix in heatmap.panels]
    elif chart.kind in ("line", "scatter"):
        symbols = _symbols(grouping := group(chart))
        drawings = [(panel.title, canvas(grouping, panel, symbols, width, color)) for panel in grouping.panels]
        drawings[-1][1].extend(_legend(grouping, symbols, width, painter))
    else:
        grouping, rows = group(chart), text_rows.bars if chart.kind == "bar" else text_rows.boxes
        drawings = [(panel.title, rows(grouping, panel, width, painter)) for panel in grouping.panels]
    blocks = [[clipped(f"── {title} ──", width), *lines] if title else lines for title, lines in drawings]
    if chart.title:
        blocks.insert(0, [clipped(printable(chart.title), width)])
    return "\n\n".join("\n".join(line.rstrip() for line in block) for block in blocks)


def _symbols(grouping: Grouping) -> Symbols:
    styles = sorted({(series.color, series.pattern) for series in grouping.series})
    if len(styles) > len(SYMBOLS):
        raise BertqlError(f"the plot has {len(styles)} series, and the terminal can show {len(SYMBOLS)}", USE_A_FILE)
    return dict(zip(styles, SYMBOLS, strict=False))


def _legend(grouping: Grouping, symbols: Symbols, width: int, painter: Painter) -> list[str]:
    ordered = sorted(grouping.series, key=lambda series: (series.level, series.pattern_level))
    names = {(series.color, series.pattern): series.name for series in ordered if series.name}
    entries = [(painter.series(symbols[style], style[0]), name) for style, name in names.items()] + grouping.marks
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
