"""A chart's rows sorted into panels and series."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from bertql.common.errors import BertqlError
from bertql.common.text import listed
from bertql.render.figures.chart import Chart, check
from bertql.render.figures.factors import (
    MAX_CATEGORIES,
    Factor,
    Floats,
    Indices,
    crossed,
    factor_of,
    limit,
    numbers,
    panel_factor,
    series_factors,
)
from bertql.render.figures.palette import COLORS, colors_for
from bertql.render.figures.series import STAR, TROUGH, Grouping, Panel, Series
from bertql.render.figures.titles import column_title, value_text
from bertql.render.values import is_numeric, rows_of

MAX_COLORS = len(COLORS)
MAX_LINE_STYLES = 8
MAX_MARKERS = 16
MAX_BARS = 120  # in one panel
MAX_LABELLED_POINTS = 60  # a panel with more goes without labels
MAX_SEPARATE_POINTS = 3

DASHED = 1


@dataclass(frozen=True)
class _Points:
    """The table in long form: a point for each row and y column, row by row."""

    table: pa.Table
    rows: Indices  # in the chart's table
    x: Floats
    y: Floats
    low: Floats
    high: Floats
    columns: tuple[str, ...]
    ticks: tuple[str, ...] | None
    are_joined: bool = True


def group(chart: Chart) -> Grouping:
    check(chart)
    points = _points(chart)
    colors, patterns = _styles(chart, points)
    panels = panel_factor(chart, points.table)
    drawn = (
        _panel(chart, points, title, np.flatnonzero(panels.levels == level), colors, patterns)
        for level, title in enumerate(panels.names)
    )
    return Grouping(chart, tuple(drawn), colors, patterns, points.are_joined or patterns.varies)


def _points(chart: Chart) -> _Points:
    table = chart.table
    is_continuous = chart.kind in ("line", "scatter") and is_numeric(table[chart.x].type)
    rows = np.flatnonzero(~np.isnan(numbers(table[chart.x]))) if is_continuous else np.arange(table.num_rows)
    # A column without any value, such as `original` for real contexts, would only crowd the legend.
    ys = tuple(y for y in chart.ys if not np.isnan(numbers(table[y])[rows]).all())
    if not ys:
        raise BertqlError(
            f"there is nothing to plot: no row has both {chart.x} and {listed(chart.ys, 'or')}",
            "Look for NULL or NaN in the table.",
        )
    y, low, high = np.stack([_with_interval(chart, y)[:, rows] for y in ys], axis=-1).reshape(3, -1)
    rows = rows.repeat(len(ys))
    table = table.select(list(dict.fromkeys((chart.x, *chart.series, *chart.panel_columns)))).take(rows)
    is_sparse = is_continuous and chart.kind == "line" and _skips_values(numbers(table[chart.x])[~np.isnan(y)], low)
    if is_continuous and not is_sparse:
        return _Points(table, rows, numbers(table[chart.x]), y, low, high, ys, None)
    places = factor_of(table[chart.x], chart.x)
    if chart.kind != "bar":
        limit(chart, len(places.names), MAX_CATEGORIES, f"values of {chart.x}", "Or put them in bins with SQL.")
    return _Points(table, rows, places.levels.astype(float), y, low, high, ys, places.names, not is_sparse)


def _skips_values(x: Floats, low: Floats) -> bool:
    """A line and a band from layer 4 to layer 12 would claim estimates for the layers between."""
    places = np.unique(x)
    return len(places) <= MAX_SEPARATE_POINTS and bool((np.diff(places) > 1).any() and np.isfinite(low).any())


def _with_interval(chart: Chart, y: str) -> Floats:
    """Three rows: the values of y and the ends of their intervals."""
    table, headline = chart.table, chart.schema.headline
    values = numbers(table[y])
    is_bounded = y == headline or (headline is None and len(chart.ys) == 1)
    for ends in [(f"{y}_low", f"{y}_high"), *[("low", "high")] * is_bounded]:
        are_free = all(table.column_names.count(end) == 1 and end not in (chart.x, *chart.ys) for end in ends)
        if chart.kind == "violin" or not are_free or not all(is_numeric(table[end].type) for end in ends):
            continue
        low, high = (numbers(table[end]) for end in ends)
        known = ~np.isnan(values + low + high)
        # After SQL, which keeps no headline, `low` and `high` may well bound another column than the one drawn.
        if y == headline or "low" not in ends or 2 * ((low <= values) & (values <= high)).sum() >= known.sum():
            return np.stack([values, np.where(known, low, np.nan), np.where(known, high, np.nan)])
    return np.stack([values, *np.full((2, len(values)), np.nan)])


def _styles(chart: Chart, points: _Points) -> tuple[Factor, Factor]:
    count = len(points.y)
    factors = series_factors(points.table, chart.series, chart.schema.set_pair)
    varying = [factor for factor in factors if factor.varies]
    if len(chart.ys) > 1:
        varying.insert(0, Factor("", tuple(map(column_title, points.columns)), np.arange(count) % len(points.columns)))
    factors = varying or factors[:1]  # a series that is alone has the colour that it has among others
    lacks_lines = not points.are_joined and len(crossed(factors, count).names) <= MAX_COLORS  # and so line styles
    split = 1 if chart.kind in ("line", "scatter") and not lacks_lines else len(factors)
    colors, patterns = crossed(factors[:split], count), crossed(factors[split:], count)
    remedy = "Or draw them AS heatmap." if chart.kind == "line" and len(chart.ys) == 1 else ""
    limit(chart, len(colors.names), MAX_COLORS, "colours, one for each series", remedy)
    most, cue = (MAX_LINE_STYLES, "line styles") if chart.kind == "line" else (MAX_MARKERS, "marker shapes")
    limit(chart, len(patterns.names), most, f"{cue}, one for each {patterns.title or 'pair'}", remedy)
    return colors, patterns


def _panel(chart: Chart, points: _Points, title: str, members: Indices, colors: Factor, patterns: Factor) -> Panel:
    x, ticks = points.x, points.ticks
    if chart.kind == "bar" and ticks is not None:
        limit(chart, len(members), MAX_BARS, "bars in a panel", "LIMIT does it too.")
        # Every row gets its own place, since a sentence may repeat a word.
        ticks = tuple(ticks[int(place)] for place in x[members])
        x = x.copy()
        x[members] = np.arange(len(members))
    is_labelled = chart.labels and chart.kind == "scatter" and len(members) <= MAX_LABELLED_POINTS
    is_named = colors.varies or len(chart.ys) > 1
    palette = colors_for(colors.names)
    pattern_ranks = np.argsort(np.argsort(colors_for(patterns.names)))  # so that these ignore the rows' order too
    styles = colors.levels[members] * len(patterns.names) + patterns.levels[members]
    all_series = []
    for style in np.unique(styles).tolist():
        level, pattern_level = divmod(style, len(patterns.names))
        own = members[styles == style]
        if chart.kind == "line":
            own = own[np.argsort(x[own], kind="stable")]
            _refuse_repeats(chart, points, own)
        is_dashed = chart.kind == "line" and level in colors.within and colors.varies and not patterns.varies
        labels = rows_of(chart.table.select([chart.labels]).take(points.rows[own])) if is_labelled else ()
        series = Series(
            name=", ".join(filter(None, (colors.names[level] if is_named else "", patterns.names[pattern_level]))),
            level=level,
            pattern_level=pattern_level,
            color=palette[level],
            pattern=DASHED if is_dashed else int(pattern_ranks[pattern_level]),
            rows=points.rows[own],
            x=x[own],
            y=points.y[own],
            low=points.low[own],
            high=points.high[own],
            labels=tuple(value_text(label) for (label,) in labels),
            marks=_marks(chart, points.columns[own[0] % len(points.columns)], points.y[own]),
        )
        all_series.append(series)
    return Panel(title, tuple(all_series), ticks)


def _marks(chart: Chart, column: str, y: Floats) -> tuple[tuple[str, str, int], ...]:
    if chart.kind != "line" or np.isfinite(y).sum() < 2:
        return ()
    highest, lowest = int(np.nanargmax(y)), int(np.nanargmin(y))
    are_errors = {name in chart.schema.lower_is_better for name in chart.ys}
    scores = (*chart.schema.higher_is_better, *chart.schema.lower_is_better)
    is_starred = chart.star or (chart.x == "layer" and column == chart.schema.headline and column in scores)
    meaning = "best" if len(are_errors) > 1 else "lowest" if all(are_errors) else "highest"
    star = (STAR, meaning, lowest if column in chart.schema.lower_is_better else highest)
    return (star,) * is_starred + ((TROUGH, "lowest", lowest),) * (column in chart.mark_lowest and lowest != highest)


def _refuse_repeats(chart: Chart, points: _Points, ordered: Indices) -> None:
    repeats = ordered[1:][np.diff(points.x[ordered]) == 0]
    if repeats.size:
        place = value_text(points.table[chart.x][int(repeats[0])].as_py())
        raise BertqlError(
            f"a line has several rows for {chart.x} {place}",
            "Add a series after BY that tells them apart, aggregate in SQL, or use AS violin or AS scatter.",
        )
