"""Each kind of figure as plotnine layers. Their data holds numbers, and users' text only labels them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import plotnine as p9
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from bertql.render.figures.factors import Floats
from bertql.render.figures.heatmaps import Heatmap
from bertql.render.figures.palette import is_dark, shade
from bertql.render.figures.scales import PANEL_STRIDE, color_scale, level_scale, named_axis, round_breaks, x_scale
from bertql.render.figures.series import STAR, TROUGH, Grouping, Series
from bertql.render.figures.titles import y_title

Components = list[Any]

LINE_STYLES = (
    "solid",
    "dashed",
    "dotted",
    "dashdot",
    (0, (7, 1.5)),
    (0, (4, 1, 1, 1, 1, 1)),
    (0, (1, 3)),
    (0, (2.5, 3.5)),
)
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*", "<", ">", "p", "d", "+", "x", "1", "|")
MANY_POINTS = 200
DOT_ROUNDS = 16
VIOLIN_SPAN = 0.86
DENSITY_BINS = 200
_FILLED = {"alpha": 0.8, "color": "#333333", "size": 0.3}
_OUTLINE = {"fill": "none", "width": 0.9, "height": 0.9}


class _Dots(p9.geom_point):
    """Draws points that look alike in one call, which is several times faster than giving each its own colour."""

    def draw_panel(self, data: pd.DataFrame, panel_params: Any, coord: Any, ax: Axes) -> None:
        # The series take turns, in a fixed random order: else the last would own every overlap.
        stage = np.random.default_rng(0).permutation(len(data)) % DOT_ROUNDS
        for (_, color, shape), dots in data.groupby([stage, "color", "shape"]):
            look = {"color": color, "marker": shape, "alpha": dots["alpha"].iloc[0], "zorder": self.params["zorder"]}
            edge = 0 if shape in Line2D.filled_markers else 1.2
            ax.plot(dots.x, dots.y, linestyle="", markersize=dots["size"].iloc[0], markeredgewidth=edge, **look)


def lines(grouping: Grouping) -> Components:
    points, all_series = _points(grouping), grouping.series
    margin = {"limits": (points.x.min() - 0.4, points.x.max() + 0.4)} if any(map(grouping.dodge, all_series)) else {}
    # A line is drawn in pieces, from one missing value to the next.
    points["piece"] = (points.y.isna() | points.series.diff().ne(0)).cumsum()
    points["band"] = (~points.in_band | points.series.diff().ne(0)).cumsum()
    known = points[points.y.notna()]
    joined = known[known.duplicated("piece", keep=False) & grouping.joins_points]
    pattern = "pattern_level" if grouping.patterns.varies else "level"
    styles = {getattr(series, pattern): LINE_STYLES[series.pattern] for series in all_series}
    components = [
        *_layer(
            p9.geom_ribbon,
            p9.aes("x", ymin="low", ymax="high", fill="level", group="band"),
            known[known.in_band],
            alpha=0.22,
            show_legend=False,
        ),
        *_error_bars(known),
        *_layer(p9.geom_line, p9.aes("x", "y", color="level", linetype=pattern, group="piece"), joined, size=0.85),
        # The markers keep a point visible when it is alone or between two gaps.
        *_layer(p9.geom_point, p9.aes("x", "y", color="level", shape="level"), known, size=2.3, stroke=0),
        color_scale(p9.scale_color_manual, grouping),
        color_scale(p9.scale_fill_manual, grouping),
        level_scale(
            p9.scale_shape_manual, grouping.colors, {s.level: MARKERS[shade(s.color)] for s in all_series}, grouping
        ),
        level_scale(
            p9.scale_linetype_manual,
            grouping.patterns if grouping.patterns.varies else grouping.colors,
            styles,
            grouping,
        ),
        x_scale(grouping, **margin),
        p9.scale_y_continuous(expand=(0.07, 0), breaks=round_breaks),
        p9.theme(legend_key_width=28),
    ]
    starts = np.cumsum([0, *(len(series.x) for series in all_series)])
    for symbol, shape, size in ((STAR, "*", 7), (TROUGH, "v", 4.2)):
        rows = [starts[n] + at for n, series in enumerate(all_series) for own, _, at in series.marks if own == symbol]
        look = {"shape": shape, "size": size, "color": "black", "stroke": 0.3, "show_legend": False}
        components += _layer(p9.geom_point, p9.aes("x", "y", fill="level"), points.iloc[rows], **look)
    return components


def scatter(grouping: Grouping) -> Components:
    points = _points(grouping).dropna(subset="y")
    count = points.panel.value_counts().max()
    if grouping.patterns.varies:
        shape, factor = "pattern_level", grouping.patterns
        markers = {series.pattern_level: MARKERS[series.pattern] for series in grouping.series}
    else:
        shape, factor = "level", grouping.colors
        markers = {series.level: MARKERS[shade(series.color)] for series in grouping.series}
    size = float(np.clip(110 / np.sqrt(count), 2.2, 7))
    mapping = p9.aes("x", "y", color="level", shape=shape)
    expand = (0.12 if any(series.labels for series in grouping.series) else 0.05, 0)
    key = {"size": 3.5, "alpha": 1}
    components = [
        *_error_bars(points),
        *_layer(_Dots, mapping, points, size=size, alpha=0.9 if count < MANY_POINTS else 0.65),
        color_scale(p9.scale_color_manual, grouping),
        level_scale(p9.scale_shape_manual, factor, markers, grouping),
        x_scale(grouping, expand=expand),
        p9.scale_y_continuous(expand=expand, breaks=False if grouping.chart.is_map else round_breaks),
    ]
    if grouping.colors.varies or len(grouping.chart.ys) > 1:
        # A circle would read as one of the shapes.
        swatch = {"shape": "s", "size": 6} if grouping.patterns.varies else {}
        components.append(p9.guides(color=p9.guide_legend(override_aes=key | swatch, order=1)))
    if grouping.patterns.varies:
        components.append(p9.guides(shape=p9.guide_legend(override_aes=key, order=2)))
    return components


def violins(grouping: Grouping) -> Components:
    """Not geom_violin, which takes seconds, estimates its quartiles, and drops a series whose values are all equal."""
    count = len(grouping.colors.names)
    low, high = grouping.y_range
    outlines: list[dict[str, Any]] = []
    quartiles, flat = [], []
    for number, panel in enumerate(grouping.panels):
        for place, series, values in panel.samples():
            centre, left, right = _violin_place(place, series, count)
            common = {"panel": number, "level": series.level}
            # Values that differ only by rounding would make a violin too flat to see.
            if np.ptp(values) <= max((high - low) / 500, 1e-9 * np.abs(values).max()):
                flat.append(common | {"x": centre - left, "xend": centre + right, "y": values[0]})
                continue
            y, widths = _density(values)
            x = np.concatenate([centre - left * widths, (centre + right * widths)[::-1]])
            outlines.append(common | {"x": x, "y": np.concatenate([y, y[::-1]]), "violin": len(outlines)})
            for level, style in zip(
                np.quantile(values, [0.25, 0.5, 0.75]), ("dotted", "dashed", "dotted"), strict=True
            ):
                reach = np.interp(level, y, widths)
                ends = {"x": centre - left * reach, "xend": centre + right * reach}
                quartiles.append(common | ends | {"y": level, "style": style})
    segment = {"x": "x", "xend": "xend", "y": "y", "yend": "y"}
    return [
        *_layer(p9.geom_polygon, p9.aes("x", "y", fill="level", group="violin"), _stacked(outlines), **_FILLED),
        *_layer(p9.geom_segment, p9.aes(**segment, linetype="style"), pd.DataFrame(quartiles), size=0.45),
        *_layer(p9.geom_segment, p9.aes(**segment, color="level"), pd.DataFrame(flat), size=1.4),
        p9.scale_linetype_identity(),
        p9.scale_y_continuous(breaks=round_breaks),
        color_scale(p9.scale_fill_manual, grouping),
        color_scale(p9.scale_color_manual, grouping),
        x_scale(grouping, limits=(-0.6, len(grouping.panels[0].ticks or ()) - 0.4), expand=(0, 0)),
        *([p9.guides(color="none")] if outlines else []),
    ]


def _density(values: Floats) -> tuple[Floats, Floats]:
    """A Gaussian density with Scott's bandwidth and a peak of 1, cut at the data so that no cosine passes 1."""
    counts, edges = np.histogram(values, bins=DENSITY_BINS)
    centres = (edges[:-1] + edges[1:]) / 2
    bandwidth = max(values.std() * len(values) ** -0.2, edges[1] - edges[0])
    heights = np.exp(-0.5 * ((edges[:, None] - centres) / bandwidth) ** 2) @ counts
    return edges, heights / heights.max()


def bars(grouping: Grouping) -> Components:
    points = _points(grouping)
    points["place"] = -(points.x + PANEL_STRIDE * points.panel)
    edges = p9.aes(xmin=0, xmax="y", ymin="place - 0.36", ymax="place + 0.36", fill="level")
    ends = p9.aes(y="place", xmin="low", xmax="high")
    return [
        p9.geom_blank(p9.aes(y="place"), points),
        *_layer(p9.geom_rect, edges, points.dropna(subset="y"), **_FILLED),
        *_layer(p9.geom_errorbarh, ends, points.dropna(subset="low"), height=0.3),
        color_scale(p9.scale_fill_manual, grouping),
        named_axis(p9.scale_y_continuous, [panel.ticks or () for panel in grouping.panels], -1, expand=(0, 0.24)),
    ]


def tiles(heatmap: Heatmap) -> Components:
    matrices, scale = heatmap.panels, heatmap.scale
    parts = []
    for number, matrix in enumerate(matrices):
        rows, columns = np.indices(matrix.values.shape).reshape(2, -1) + PANEL_STRIDE * number
        contents = {"value": matrix.values.ravel(), "text": matrix.texts.ravel(), "outlined": matrix.outlined.ravel()}
        parts.append({"panel": number, "x": columns, "y": -rows} | contents)
    cells = _stacked(parts)
    components = [
        p9.geom_tile(p9.aes("x", "y", fill="value"), cells, width=1, height=1),
        # White around black shows on any colour.
        *_layer(p9.geom_tile, p9.aes("x", "y"), cells[cells.outlined], color="white", size=1.6, **_OUTLINE),
        *_layer(p9.geom_tile, p9.aes("x", "y"), cells[cells.outlined], color="black", size=0.7, **_OUTLINE),
        p9.scale_fill_gradientn(scale.stops, limits=scale.limits, na_value="white", name=y_title(heatmap.chart)),
        named_axis(p9.scale_x_continuous, [matrix.column_names for matrix in matrices], 1, expand=(0, 0)),
        named_axis(p9.scale_y_continuous, [matrix.row_names for matrix in matrices], -1, expand=(0, 0)),
    ]
    if heatmap.has_written_cells:
        written = cells.dropna(subset="value")
        written = written.assign(ink=["white" if is_dark(scale.at(value)) else "black" for value in written.value])
        text = p9.geom_text(p9.aes("x", "y", label="text", color="ink"), written, size=7)
        components += [text, p9.scale_color_identity()]
    return components


def _points(grouping: Grouping) -> pd.DataFrame:
    placed = [(number, series) for number, panel in enumerate(grouping.panels) for series in panel.series]
    return _stacked(
        [
            {
                "panel": panel,
                "series": number,
                "x": series.x + grouping.dodge(series),
                "in_band": grouping.in_band(series),
            }
            | {name: getattr(series, name) for name in ("level", "pattern_level", "y", "low", "high")}
            for number, (panel, series) in enumerate(placed)
        ]
    )


def _stacked(parts: list[dict[str, Any]]) -> pd.DataFrame:
    """In each part, `x` is an array, and the other columns are arrays or constants."""
    names = parts[0] if parts else ()
    return pd.DataFrame(
        {name: np.concatenate([np.broadcast_to(part[name], len(part["x"])) for part in parts]) for name in names}
    )


def _layer(geom: Callable[..., Any], mapping: p9.aes, data: pd.DataFrame, **look: Any) -> Components:
    """Nothing for no rows. Levels are categories, or plotnine would take them for quantities."""
    levels = {name: "category" for name in ("level", "pattern_level") if name in data}
    return [geom(mapping, data.astype(levels), **look)] if len(data) else []


def _error_bars(points: pd.DataFrame) -> Components:
    mapping = p9.aes("x", ymin="low", ymax="high", color="level")
    return _layer(p9.geom_linerange, mapping, points[points.low.notna() & ~points.in_band], size=0.7, show_legend=False)


def _violin_place(place: int, series: Series, count: int) -> tuple[float, float, float]:
    """The centre, and the reach to its left and right. Two series are the halves of one violin."""
    if count == 2:
        return (place, 0, VIOLIN_SPAN / 2) if series.level else (place, VIOLIN_SPAN / 2, 0)
    reach = 0.47 * VIOLIN_SPAN / count
    return place + VIOLIN_SPAN * ((series.level + 0.5) / count - 0.5), reach, reach
