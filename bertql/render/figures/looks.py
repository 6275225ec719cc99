"""How a series looks in matplotlib, and the legend that explains it."""

from typing import Any

from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from bertql.render.figures.grouping import DASHED, Grouping
from bertql.render.figures.palette import COLORS, shade

Look = dict[str, Any]

LINE_STYLES = (
    "-",
    "--",
    ":",
    "-.",
    (0, (7, 1.5)),
    (0, (4, 1, 1, 1, 1, 1)),
    (0, (1, 3)),
    (0, (2.5, 3.5)),
)
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*", "<", ">", "p", "d", "+", "x", "1", "|")
HATCHES = (None, "///", "...")
HIGHEST: Look = {"marker": "*", "markersize": 13, "markeredgecolor": "black", "markeredgewidth": 0.5, "zorder": 3}
LOWEST: Look = {**HIGHEST, "marker": "v", "markersize": 8}
NEUTRAL = "0.35"


def color_of(color: int) -> str:
    return "#" + bytes(COLORS[color]).hex()


def line_look(color: int, pattern: int) -> Look:
    # The markers keep a point visible when it is alone or between two gaps.
    marker = MARKERS[shade(color)]
    return {"color": color_of(color), "linestyle": LINE_STYLES[pattern], "marker": marker, "markersize": 3.5}


def point_look(color: int, pattern: int | None) -> Look:
    marker = MARKERS[shade(color) if pattern is None else pattern]
    is_stroke = marker not in Line2D.filled_markers
    return {"color": color_of(color), "linestyle": "", "marker": marker, "markeredgewidth": 1.2 if is_stroke else 0}


def fill_look(color: int) -> Look:
    return {"facecolor": (color_of(color), 0.8), "edgecolor": "0.2", "linewidth": 0.5, "hatch": HATCHES[shade(color)]}


def add_legend(figure: Figure, grouping: Grouping) -> Legend | None:
    """One legend beside the panels, with a section each for colours, patterns and marked points."""
    handles: list[Artist] = []
    texts: list[str] = []
    headings = []
    for title, entries in _sections(grouping):
        gap = [""] if texts else []
        for text in gap + ([title] if title else []):
            headings.append(len(texts))
            handles.append(Patch(visible=False))
            texts.append(text)
        texts.extend(text for text, _ in entries)
        handles.extend(handle for _, handle in entries)
    if not texts:
        return None
    # The text goes in afterwards, since matplotlib gives a leading underscore a meaning.
    legend = figure.legend(
        handles,
        [""] * len(texts),
        loc="outside right upper",
        frameon=False,
        fontsize=9,
        handlelength=2.8 if grouping.chart.kind == "line" else 1.4,
    )
    for index, (artist, text) in enumerate(zip(legend.get_texts(), texts, strict=True)):
        artist.set(text=text, fontweight="bold" if index in headings else "normal")
    return legend


def _sections(grouping: Grouping) -> list[tuple[str, list[tuple[str, Artist]]]]:
    if grouping.chart.kind == "heatmap":
        return []
    colors, patterns = grouping.colors, grouping.patterns
    sections = []
    if any(colors.names):
        entries = [(name, _color_sample(grouping, color)) for color, name in enumerate(colors.names)]
        sections.append((colors.title, entries))
    if patterns.varies:
        entries = [(name, _pattern_sample(grouping, pattern)) for pattern, name in enumerate(patterns.names)]
        sections.append((patterns.title, entries))
    marks: list[tuple[str, Artist]] = []
    if any(line.highest is not None for line in grouping.series):
        marks.append(("highest", Line2D([], [], linestyle="", color="white", **HIGHEST)))
    if any(line.lowest is not None for line in grouping.series):
        marks.append(("lowest", Line2D([], [], linestyle="", color="white", **LOWEST)))
    return [*sections, ("", marks)] if marks else sections


def _color_sample(grouping: Grouping, color: int) -> Artist:
    if grouping.chart.kind == "line":
        is_dashed = color in grouping.colors.within and not grouping.patterns.varies
        return Line2D([], [], **line_look(color, DASHED if is_dashed else 0))
    if grouping.chart.kind != "scatter":
        return Patch(**fill_look(color))
    if grouping.patterns.varies:
        return Patch(color=color_of(color))  # a circle would read as one of the shapes
    return Line2D([], [], markersize=7, **point_look(color, None))


def _pattern_sample(grouping: Grouping, pattern: int) -> Artist:
    if grouping.chart.kind == "line":
        look: Look = line_look(0, pattern) | {"marker": ""}
    else:
        look = point_look(0, pattern) | {"markersize": 7}
    look["color"] = NEUTRAL
    return Line2D([], [], **look)
