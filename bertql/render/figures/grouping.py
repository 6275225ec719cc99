"""A chart's rows sorted into panels and styled series. Both back ends draw from this, so they agree."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from bertql.common.errors import BertqlError
from bertql.common.text import listed
from bertql.render.figures.chart import Chart, check, is_numeric
from bertql.render.figures.factors import Factor, Floats, Indices, crossed, factor_of, numbers, series_factors
from bertql.render.figures.palette import COLORS
from bertql.render.figures.wording import column_title, value_text

MAX_PANELS = 36
MAX_COLORS = len(COLORS)
MAX_LINE_STYLES = 8
MAX_MARKERS = 16
MAX_BARS = 120  # in one panel
MAX_CATEGORIES = 120  # named places along an axis
MAX_LABELLED_POINTS = 60  # a panel with more goes without labels

DASHED = 1
_NARROW = "Keep fewer with WHERE in SQL"


@dataclass(frozen=True)
class Series:
    """The points of one panel that look alike. `color` and `pattern` are levels of the figure's two factors."""

    name: str
    color: int
    pattern: int
    x: Floats  # a number, or an index into the ticks
    y: Floats  # NaN is a gap
    labels: tuple[str, ...] = ()
    highest: int | None = None  # the points to mark, as indices
    lowest: int | None = None


@dataclass(frozen=True)
class Panel:
    title: str
    series: tuple[Series, ...]
    ticks: tuple[str, ...] | None  # the names of x = 0, 1, ...; None when x is a number


@dataclass(frozen=True)
class Grouping:
    """`colors` tells series apart (and is a heatmap's rows); `patterns` is line style or marker shape."""

    chart: Chart
    panels: tuple[Panel, ...]
    colors: Factor
    patterns: Factor

    @property
    def series(self) -> list[Series]:
        return [series for panel in self.panels for series in panel.series]

    @cached_property
    def y_range(self) -> tuple[float, float]:
        values = np.concatenate([series.y for series in self.series])
        return float(np.nanmin(values)), float(np.nanmax(values))

    @property
    def has_integer_x(self) -> bool:
        return all(np.array_equal(series.x, series.x.round()) for series in self.series)

    def cells(self, panel: Panel) -> Floats:
        """A heatmap panel as a matrix."""
        cells = np.full((len(self.colors.names), len(panel.ticks or ())), np.nan)
        for series in panel.series:
            cells[series.color, series.x.astype(int)] = series.y
        return cells

    def samples(self, panel: Panel) -> list[tuple[int, Series, Floats]]:
        """A violin panel's distributions, from left to right: the place, the series and its values there."""
        samples = [
            (place, series, series.y[(series.x == place) & ~np.isnan(series.y)])
            for place in range(len(panel.ticks or ()))
            for series in panel.series
        ]
        return [sample for sample in samples if sample[2].size]


@dataclass(frozen=True)
class _Points:
    """The table in long form: a point for each row and y column, row by row."""

    table: pa.Table
    x: Floats
    y: Floats
    columns: tuple[str, ...]
    ticks: tuple[str, ...] | None


def group(chart: Chart) -> Grouping:
    check(chart)
    points = _points(chart)
    colors, patterns = _styles(chart, points)
    sweeps = [factor_of(points.table, name) for name in chart.sweeps]
    panels = crossed([sweep for sweep in sweeps if sweep.varies], len(points.y), titled=True)
    _limit(len(panels.names), MAX_PANELS, f"panels, one for each {panels.title}", f"{_NARROW}, or sweep over fewer.")
    drawn = (
        _panel(chart, points, title, np.flatnonzero(panels.levels == level), colors, patterns)
        for level, title in enumerate(panels.names)
    )
    return Grouping(chart, tuple(drawn), colors, patterns)


def _points(chart: Chart) -> _Points:
    used = dict.fromkeys((chart.x, *chart.ys, *chart.series, *chart.sweeps, *filter(None, [chart.labels])))
    table = chart.table.select(list(used))
    is_continuous = chart.kind in ("line", "scatter") and is_numeric(table[chart.x].type)
    if is_continuous:
        table = table.filter(~np.isnan(numbers(table[chart.x])))
    # A column without any value, such as `original` for real contexts, would only crowd the legend.
    values = {y: column for y in chart.ys if not np.isnan(column := numbers(table[y])).all()}
    if not values:
        raise BertqlError(
            f"there is nothing to plot: no row has both {chart.x} and {listed(chart.ys, 'or')}",
            "Look for NULL or NaN in the table.",
        )
    y = np.column_stack(list(values.values())).ravel()
    table = table.take(np.arange(table.num_rows).repeat(len(values)))
    if is_continuous:
        return _Points(table, numbers(table[chart.x]), y, tuple(values), None)
    places = factor_of(table, chart.x, sort_numbers=True)
    if chart.kind != "bar":
        _limit(len(places.names), MAX_CATEGORIES, f"values of {chart.x}", f"{_NARROW}, or put them in bins.")
    return _Points(table, places.levels.astype(float), y, tuple(values), places.names)


def _styles(chart: Chart, points: _Points) -> tuple[Factor, Factor]:
    count = len(points.y)
    factors = series_factors(points.table, chart.series)
    # A heatmap's only row still needs its name.
    factors = [factor for factor in factors if factor.varies] or (factors[:1] if chart.kind == "heatmap" else [])
    if len(chart.ys) > 1:
        factors.insert(0, Factor("", tuple(map(column_title, points.columns)), np.arange(count) % len(points.columns)))
    split = 1 if chart.kind in ("line", "scatter") else len(factors)
    colors, patterns = crossed(factors[:split], count), crossed(factors[split:], count)
    if chart.kind == "heatmap":
        _limit(len(colors.names), MAX_CATEGORIES, "rows", f"{_NARROW}.")
        return colors, patterns
    remedy = f"{_NARROW}, or draw them AS heatmap."
    _limit(len(colors.names), MAX_COLORS, "colours, one for each series", remedy)
    most, cue = (MAX_LINE_STYLES, "line styles") if chart.kind == "line" else (MAX_MARKERS, "marker shapes")
    _limit(len(patterns.names), most, f"{cue}, one for each {patterns.title or 'pair'}", remedy)
    return colors, patterns


def _panel(chart: Chart, points: _Points, title: str, rows: Indices, colors: Factor, patterns: Factor) -> Panel:
    x, ticks = points.x, points.ticks
    if chart.kind == "bar" and ticks is not None:
        _limit(len(rows), MAX_BARS, "bars in a panel", f"{_NARROW} or with LIMIT, or draw them AS violin.")
        # Every row gets its own place, since a sentence may repeat a word.
        ticks = tuple(ticks[int(place)] for place in x[rows])
        x = x.copy()
        x[rows] = np.arange(len(rows))
    label_column = chart.labels if chart.kind == "scatter" and len(rows) <= MAX_LABELLED_POINTS else None
    styles = colors.levels[rows] * len(patterns.names) + patterns.levels[rows]
    found = []
    for style in np.unique(styles).tolist():
        color, pattern = divmod(style, len(patterns.names))
        own = rows[styles == style]
        name = ", ".join(filter(None, (colors.names[color], patterns.names[pattern])))
        if chart.kind in ("line", "heatmap"):
            own = own[np.argsort(x[own], kind="stable")]
            _refuse_repeats(chart, points, own)
        labels = tuple(map(value_text, points.table[label_column].take(own).to_pylist())) if label_column else ()
        series = Series(name, color, pattern, x[own], points.y[own], labels)
        if chart.kind == "line":
            series = _marked(series, chart.star, column=points.columns[own[0] % len(points.columns)])
            if color in colors.within and not patterns.varies:
                series = replace(series, pattern=DASHED)
        found.append(series)
    return Panel(title, tuple(found), ticks)


def _marked(line: Series, star: bool, column: str) -> Series:
    if np.isnan(line.y).all():
        return line
    highest, lowest = int(np.nanargmax(line.y)), int(np.nanargmin(line.y))
    # The layer where a token is least like its own word is as telling as the best one.
    has_trough = column == "itself" and lowest != highest
    return replace(line, highest=highest if star else None, lowest=lowest if has_trough else None)


def _refuse_repeats(chart: Chart, points: _Points, ordered_rows: Indices) -> None:
    repeats = ordered_rows[1:][np.diff(points.x[ordered_rows]) == 0]
    if repeats.size:
        place = value_text(points.table[chart.x][int(repeats[0])].as_py())
        raise BertqlError(
            f"a {chart.kind} has several rows for {chart.x} {place}",
            "Add a series after BY that tells them apart, aggregate in SQL, or use AS violin or AS scatter.",
        )


def _limit(count: int, most: int, what: str, remedy: str) -> None:
    if count > most:
        raise BertqlError(f"the plot needs {count:,} {what}, and the most is {most}", remedy)
