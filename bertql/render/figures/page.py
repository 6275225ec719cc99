"""A chart as one web page that needs no network. plotly draws it, a panel at a time."""

import json
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

from plotly.offline import get_plotlyjs

from bertql.common.text import printable
from bertql.render.figures.chart import Chart
from bertql.render.figures.grouping import group
from bertql.render.figures.heatmaps import heatmap_of
from bertql.render.figures.titles import y_title
from bertql.render.figures.traces import heatmap_panel, series_panel
from bertql.render.values import exact_text, factorize


def page_of(chart: Chart) -> str:
    if chart.kind == "heatmap":
        heatmap = heatmap_of(chart)
        panels = [heatmap_panel(heatmap, matrix) for matrix in heatmap.panels]
    else:
        grouping = group(chart)
        panels = [series_panel(grouping, panel) for panel in grouping.panels]
    data = {"panels": panels, "rows": _rows(chart) if chart.kind == "scatter" else None}
    folder = files("bertql.render.figures")
    return Template((folder / "page.html").read_text(encoding="utf-8")).substitute(
        title=escape(printable(chart.title or ("Map" if chart.is_map else y_title(chart)))),
        # Without a "<", no text can end the script element.
        data=json.dumps(data, ensure_ascii=False, allow_nan=False, separators=(",", ":")).replace("<", "\\u003c"),
        library=get_plotlyjs(),
        script=(folder / "page.js").read_text(encoding="utf-8"),
    )


def _rows(chart: Chart) -> dict[str, Any]:
    """What a dot shows when it is pointed at: its word, its context and its span. Each value is stored once."""
    names = dict(zip(("context", "start", "end"), chart.schema.occurrence, strict=False))
    columns = {}
    for part, name in (names | {"word": chart.labels}).items():
        if chart.table.column_names.count(name) == 1 and not chart.table[name].type.num_fields:
            codes, values = factorize(chart.table[name])
            columns[part] = {"codes": codes, "values": [None if it is None else exact_text(it) for it in values]}
    return columns
