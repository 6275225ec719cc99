"""Charts as text for the terminal."""

import string

from rich.cells import cell_len

from bertql.common.errors import BertqlError
from bertql.render.figures import text_rows
from bertql.render.figures.canvas import HIGHEST, LOWEST, Symbols, canvas
from bertql.render.figures.chart import Chart
from bertql.render.figures.grouping import Grouping, group
from bertql.render.figures.ink import USE_A_FILE, Ink, clipped

MIN_WIDTH = 40
MAX_WIDTH = 120
# Every series has a symbol of its own, so that a plot reads without colour.
SYMBOLS = "●○■□◆◇▲△×+" + string.ascii_uppercase + string.ascii_lowercase


def render(chart: Chart, width: int, color: bool) -> str:
    grouping = group(chart)
    width = min(max(width, MIN_WIDTH), MAX_WIDTH)
    ink = Ink(color)
    if chart.kind in ("line", "scatter"):
        symbols = _symbols(grouping)
        drawings = [canvas(grouping, panel, symbols, width, color) for panel in grouping.panels]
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
        raise BertqlError(f"the plot has {len(styles)} series, and the terminal can show {len(SYMBOLS)}", USE_A_FILE)
    return dict(zip(styles, SYMBOLS, strict=False))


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
