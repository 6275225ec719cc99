"""What to draw, apart from how. Every query imports this, so it loads no plotting library."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import pyarrow as pa

from bertql.common.errors import BertqlError, Span
from bertql.common.text import listed
from bertql.render.schema import ResultSchema
from bertql.render.targets import FIGURE_SUFFIXES, check_writable
from bertql.render.values import column_named, is_nested, is_numeric, rows_of

Kind = Literal["line", "violin", "scatter", "heatmap", "bar"]

ROWS_FOR_A_VIOLIN = 5


@dataclass(frozen=True)
class Chart:
    """A table, and the part that each of its columns plays in a figure."""

    table: pa.Table
    kind: Kind
    x: str
    ys: tuple[str, ...]
    series: tuple[str, ...] = ()  # columns that tell lines or groups apart
    labels: str | None = None  # the column written beside a scatter's points or in a heatmap's cells, if they are few
    star: bool = False  # line: star each line's best point
    y_label: str | None = None  # the axis title, when the names of the y columns make a poor one
    title: str | None = None
    panels: tuple[str, ...] = ()  # columns that make panels, beside the sweep axes
    mark_lowest: tuple[str, ...] = ()  # line: the y columns whose lowest point is marked too
    # Heatmap: for x or the series column, the column that names its values within a panel, as words name positions.
    tick_labels: Mapping[str, str] = field(default_factory=dict)
    outlined: str | None = None  # heatmap: a boolean column that says which cells get an outline
    square: bool = False  # heatmap: the rows and the columns list the same values, as in a confusion matrix
    projection: str | None = None  # a map's method, for its axis titles

    @cached_property
    def schema(self) -> ResultSchema:
        return ResultSchema.of(self.table)

    @property
    def panel_columns(self) -> tuple[str, ...]:
        """The sweep axes that play no other part make panels too."""
        taken = {self.x, *self.ys, *self.series, *self.panels}
        return (*(name for name in self.schema.axes if name not in taken), *self.panels)

    @property
    def is_map(self) -> bool:
        """Whether this is a projection, whose coordinates mean nothing in themselves."""
        return self.kind == "scatter" and (self.x, *self.ys) == self.schema.coordinates

    def of_differences(self) -> Chart:
        """The headline's differences from the baseline of VERSUS, where a figure of this kind has intervals."""
        headline = self.schema.headline
        if self.kind not in ("line", "bar") or headline not in self.ys or not self.table["difference"].drop_null():
            return self
        name = (self.y_label if len(self.ys) == 1 else None) or headline
        return replace(self, ys=("difference",), y_label=f"difference in {name}", star=False, mark_lowest=())

    def statement(self, table: str) -> str:
        """The PLOT statement that draws these columns of another table, for hints."""
        return f"PLOT {table} {', '.join(self.ys)} BY {', '.join((self.x, *self.series))} AS {self.kind}"


def chart_of(table: pa.Table, ys: Sequence[str], x: str, series: Sequence[str], kind: Kind | None) -> Chart:
    """The chart for `PLOT table y [, y] BY x [, series] [AS kind]`."""
    x = column_named(table, x)
    ys = tuple(column_named(table, name) for name in ys)
    series = tuple(column_named(table, name) for name in series)
    draft = Chart(table, kind or "line", x, ys, series)
    check(draft)
    kind = kind or _natural_kind(draft)
    labels = "word" if kind == "scatter" and table.column_names.count("word") == 1 else None
    scores = {*draft.schema.higher_is_better, *draft.schema.lower_is_better}
    star = kind == "line" and x == "layer" and scores.issuperset(ys)
    return Chart(table, kind, x, ys, series, labels, star)


def check(chart: Chart) -> None:
    """Refuse a chart whose columns cannot play their parts."""
    table = chart.table
    if not table.num_rows:
        raise BertqlError("there is nothing to plot: the table has no rows", "Check the query's filters.")
    if not chart.ys:
        raise BertqlError("a plot needs a column of values", "Write PLOT table y BY x.")
    if chart.kind == "heatmap" and (len(chart.ys) != 1 or not chart.series):
        raise BertqlError(
            "a heatmap takes one column of values, and two after BY",
            "Write PLOT table value BY column, row AS heatmap.",
        )
    for name in (*chart.ys, chart.x, *chart.series, *chart.panel_columns):
        if table.column_names.count(name) > 1:
            raise BertqlError(f"the table has several columns named {name}", "Rename them with AS in SQL.")
        if chart.ys.count(name) > 1 or chart.series.count(name) > 1:
            raise BertqlError(f"the plot names {name} twice", "Name it once.")
        if is_nested(table[name].type):
            raise BertqlError(f"column {name} holds lists or structs", "Select one element in SQL, and plot that.")
    for y in chart.ys:
        if not is_numeric(table[y].type) and not pa.types.is_null(table[y].type):
            numeric = [field.name for field in table.schema if is_numeric(field.type)]
            hint = f"Before BY, name {listed(numeric, 'or')}." if numeric else "Count or cast in SQL first."
            raise BertqlError(f"column {y} is not numeric, so it cannot be plotted", hint)


def check_image_path(path: str, span: Span | None = None) -> None:
    if Path(path).suffix.lower() not in FIGURE_SUFFIXES:
        hint = f"End its name with {listed(FIGURE_SUFFIXES, 'or')}."
        raise BertqlError(f'"{path}" is not a kind of figure', hint, span)
    check_writable(path, "figure.png", span)


def _natural_kind(chart: Chart) -> Kind:
    if (chart.x, *chart.ys) in (chart.schema.coordinates, ("x", "y")):
        return "scatter"
    places = set(rows_of(chart.table.select([chart.x, *chart.series, *chart.panel_columns])))
    if chart.table.num_rows >= ROWS_FOR_A_VIOLIN * len(places):
        return "violin"
    # A sweep that includes MEAN(1..4) has layers as text, and they are still a sequence.
    return "line" if chart.x == "layer" or is_numeric(chart.table[chart.x].type) else "bar"
