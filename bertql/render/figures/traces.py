"""Each kind of panel as plotly's traces and layout."""

from collections.abc import Sequence
from html import escape
from typing import Any

import numpy as np

from bertql.render.figures.factors import Floats
from bertql.render.figures.heatmaps import Cells, Heatmap
from bertql.render.figures.palette import COLORS, hex_color, shade
from bertql.render.figures.series import STAR, Grouping, Panel, Series
from bertql.render.figures.titles import x_title, y_title

Json = dict[str, Any]

DASHES = ("solid", "dash", "dot", "dashdot", "longdash", "longdashdot", "2px,8px", "6px,8px")
MARKERS = (
    *("circle", "square", "triangle-up", "diamond", "triangle-down", "cross", "x", "star", "triangle-left"),
    *("triangle-right", "pentagon", "diamond-tall", "circle-open", "square-open", "triangle-up-open", "diamond-open"),
)
MAX_VIOLIN_VALUES = 2001  # more are represented by this many quantiles


def series_panel(grouping: Grouping, panel: Panel) -> Json:
    chart, (low, high) = grouping.chart, grouping.y_range
    traces = [
        {"name": _text(series.name), "legendgroup": (key := f"s{series.level}_{series.pattern_level}")}
        | {"uid": f"{key}_{number}", "showlegend": bool(series.name) and not number, "meta": series.name}
        | trace
        for series in panel.series
        for number, trace in enumerate(_TRACES[chart.kind](grouping, panel, series))
    ]
    x_axis = _axis(x_title(chart), panel.ticks) | {"zeroline": False, "showgrid": False}
    y_axis = _axis(y_title(chart)) | {"zeroline": grouping.has_zero_line}
    if panel.ticks is None and grouping.has_integer_x and np.ptp(np.hstack([s.x for s in panel.series])) < 30:
        x_axis["dtick"] = 1
    if chart.kind != "scatter":  # so that one panel compares with the next
        y_axis["autorangeoptions"] = {"include": [low, high]}
    if chart.is_map:
        x_axis = y_axis = {"visible": False}
    elif chart.kind == "bar":
        x_axis, y_axis = y_axis, x_axis | {"autorange": "reversed"}
    layout = {"xaxis": x_axis, "yaxis": y_axis, "barmode": "overlay"}
    layout["violinmode"] = "group" if len(grouping.colors.names) > 2 else "overlay"
    return {"title": panel.title, "traces": traces, "layout": layout}


def heatmap_panel(heatmap: Heatmap, matrix: Cells) -> Json:
    (low, high), stops = heatmap.scale.limits, heatmap.scale.stops
    trace = {
        "type": "heatmap",
        "z": [_numbers(row) for row in matrix.values],
        "zmin": low,
        "zmax": high,
        "colorscale": list(zip(np.linspace(0, 1, len(stops)).tolist(), stops, strict=True)),
        "colorbar": {"title": {"text": _text(y_title(heatmap.chart))}},
        "text": [[_text(text) for text in row] for row in matrix.texts],
        "texttemplate": "%{text}" if heatmap.has_written_cells else "",
        "hovertext": [
            [_text(f"{row}, {column}: {text}") for column, text in zip(matrix.column_names, texts, strict=True)]
            for row, texts in zip(matrix.row_names, matrix.texts, strict=True)
        ],
        "hoverinfo": "text",
        "hoverongaps": False,
    }
    outlines = [
        {"type": "rect", "x0": x - 0.45, "x1": x + 0.45, "y0": y - 0.45, "y1": y + 0.45, "line": line}
        for y, x in np.argwhere(matrix.outlined).tolist()
        for line in ({"color": "white", "width": 5}, {"color": "black", "width": 2})
    ]
    plain = {"showgrid": False, "zeroline": False}
    x_axis = _axis(heatmap.column_title, matrix.column_names) | plain
    y_axis = _axis(heatmap.row_title, matrix.row_names) | plain | {"autorange": "reversed"}
    return {"title": matrix.title, "traces": [trace], "layout": {"xaxis": x_axis, "yaxis": y_axis, "shapes": outlines}}


def _line(grouping: Grouping, panel: Panel, series: Series) -> list[Json]:
    x, color, in_band = series.x + grouping.dodge(series), _color(series), grouping.in_band(series)
    mode = "lines+markers" if grouping.joins_points else "markers"
    line: Json = {"x": _numbers(x), "y": _numbers(series.y), "mode": mode, "hoverinfo": "y+name"}
    line |= {"line": {"color": color, "dash": DASHES[series.pattern]}, "error_y": _error_bars(series, ~in_band)}
    bands = [
        {
            "x": _numbers(np.hstack([x[run], x[run][::-1]])),
            "y": _numbers(np.hstack([series.low[run], series.high[run][::-1]])),
        }
        | {"mode": "none", "fill": "toself", "fillcolor": color, "opacity": 0.22, "hoverinfo": "skip", "zorder": -1}
        for run in grouping.bands(series)
    ]
    marks = [
        {"x": [x[index]], "y": [series.y[index]], "mode": "markers", "hovertext": meaning, "hoverinfo": "text"}
        | {"marker": {"color": color, "size": 16, "symbol": "star" if symbol == STAR else "triangle-down"}}
        for symbol, meaning, index in series.marks
    ]
    return [line | {"marker": {"symbol": MARKERS[shade(series.color)]}}, *bands, *marks]


def _dots(grouping: Grouping, panel: Panel, series: Series) -> list[Json]:
    count = sum(len(other.x) for other in panel.series)
    symbol = MARKERS[series.pattern if grouping.patterns.varies else shade(series.color)]
    marker = {
        "color": _color(series),
        "symbol": symbol,
        "size": float(np.clip(400 / count**0.5, 3, 10)),
        "opacity": 0.75,
    }
    dots = {"x": _numbers(series.x), "y": _numbers(series.y), "customdata": series.rows.tolist(), "marker": marker}
    words = {"mode": "markers+text", "text": list(map(_text, series.labels)), "textposition": "top center"}
    dots |= words if series.labels else {"mode": "markers"}
    return [dots | {"hoverinfo": "none" if grouping.chart.is_map else "x+y", "error_y": _error_bars(series, True)}]


def _violin(grouping: Grouping, panel: Panel, series: Series) -> list[Json]:
    samples = {
        place: np.quantile(values, np.linspace(0, 1, min(len(values), MAX_VIOLIN_VALUES)))
        for place, own, values in panel.samples()
        if own is series
    }
    side = ("negative", "positive")[series.level] if len(grouping.colors.names) == 2 else "both"
    x = [place for place, values in samples.items() for _ in values]
    violin: Json = {"type": "violin", "x": x, "y": _numbers(np.hstack([[], *samples.values()])), "side": side}
    violin["width"] = 0 if len(grouping.colors.names) > 2 else 0.86  # 0 shares a place among the series
    return [violin | {"spanmode": "hard", "points": False, "box": {"visible": True}, "line": {"color": _color(series)}}]


def _bars(grouping: Grouping, panel: Panel, series: Series) -> list[Json]:
    bars = {"type": "bar", "orientation": "h", "x": _numbers(series.y), "y": _numbers(series.x), "width": 0.72}
    errors = _error_bars(series, True) | {"color": "black"}
    return [bars | {"marker": {"color": _color(series)}, "error_x": errors, "hoverinfo": "x+name"}]


def _error_bars(series: Series, wanted: Any) -> Json:
    if not (series.has_interval & wanted).any():
        return {"visible": False}
    above, below = (
        _numbers(np.where(wanted, reach, np.nan)) for reach in (series.high - series.y, series.y - series.low)
    )
    return {"array": above, "arrayminus": below, "color": _color(series)}


def _axis(title: str, ticks: Sequence[str] | None = None) -> Json:
    named = {} if ticks is None else {"tickvals": list(range(len(ticks))), "ticktext": list(map(_text, ticks))}
    return {"title": {"text": _text(title)}, "type": "linear", "automargin": True} | named


def _color(series: Series) -> str:
    return hex_color(COLORS[series.color])


def _numbers(values: Floats) -> list[float | None]:
    return [float(f"{value:.10g}") if value == value else None for value in values.tolist()]


def _text(text: str) -> str:
    """plotly reads some HTML in every label, links included."""
    return escape(text, quote=False)


_TRACES = {"line": _line, "scatter": _dots, "violin": _violin, "bar": _bars}
