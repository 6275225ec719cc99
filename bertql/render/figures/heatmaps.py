"""A heatmap's rows as a matrix for each panel. Every back end draws from these, so they agree."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from bertql.common.errors import BertqlError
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
from bertql.render.figures.palette import ColorScale
from bertql.render.figures.titles import column_title, number_text, value_text

MAX_WRITTEN_COLUMNS = 21
MAX_WRITTEN_ROWS = 25


@dataclass(frozen=True)
class Cells:
    title: str
    row_names: tuple[str, ...]
    column_names: tuple[str, ...]
    values: Floats  # NaN is a blank
    texts: NDArray[np.object_]  # what to write in the cells, if there is space
    outlined: NDArray[np.bool_]


@dataclass(frozen=True)
class Heatmap:
    chart: Chart
    panels: tuple[Cells, ...]
    row_title: str
    column_title: str
    scale: ColorScale

    @property
    def has_written_cells(self) -> bool:
        rows, columns = np.max([matrix.values.shape for matrix in self.panels], axis=0)
        return bool(rows <= MAX_WRITTEN_ROWS and columns <= MAX_WRITTEN_COLUMNS) and not self.chart.tick_labels


def heatmap_of(chart: Chart) -> Heatmap:
    check(chart)
    table, (y,) = chart.table, chart.ys
    values = numbers(table[y])
    if np.isnan(values).all():
        raise BertqlError(f"there is nothing to plot: no row has a {y}", "Look for NULL or NaN in the table.")
    scale = ColorScale(float(np.nanmin(values)), float(np.nanmax(values)), from_white=chart.square)
    all_rows, all_columns = _axes(chart)
    panels = panel_factor(chart, table)
    matrices = []
    for level, title in enumerate(panels.names):
        members = np.flatnonzero(panels.levels == level)
        row_names, rows = _places(chart, chart.series[0], all_rows, members)
        column_names, columns = _places(chart, chart.x, all_columns, members)
        cells, counts = np.unique(rows * len(column_names) + columns, return_counts=True)
        if counts.max() > 1:
            row, column = divmod(int(cells[counts.argmax()]), len(column_names))
            raise BertqlError(
                f"a heatmap has several rows for {chart.x} {column_names[column]} in the row {row_names[row]}",
                "Add a column after BY that tells them apart, or aggregate in SQL.",
            )
        shape = len(row_names), len(column_names)
        matrix = Cells(
            title, row_names, column_names, np.full(shape, np.nan), np.full(shape, "", object), np.zeros(shape, bool)
        )
        matrix.values[rows, columns] = values[members]
        matrix.texts[rows, columns] = _texts(table[chart.labels or y].take(members), scale)
        if chart.outlined:
            matrix.outlined[rows, columns] = [bool(flag) for flag in table[chart.outlined].take(members).to_pylist()]
        matrices.append(matrix)
    row_title = column_title(chart.tick_labels.get(chart.series[0], "")) or all_rows.title
    return Heatmap(chart, tuple(matrices), row_title, column_title(chart.tick_labels.get(chart.x, chart.x)), scale)


def _axes(chart: Chart) -> tuple[Factor, Factor]:
    table, count = chart.table, chart.table.num_rows
    if chart.square:
        both = factor_of(pa.chunked_array([table[name].to_pylist() for name in (chart.series[0], chart.x)]), chart.x)
        rows = Factor(column_title(chart.series[0]), both.names, both.levels[:count])
        return rows, Factor(both.title, both.names, both.levels[count:])
    factors = series_factors(table, chart.series, chart.schema.set_pair)
    rows = crossed([factor for factor in factors if factor.varies] or factors[:1], count)
    return rows, factor_of(table[chart.x], chart.x)


def _places(chart: Chart, name: str, axis: Factor, members: Indices) -> tuple[tuple[str, ...], Indices]:
    """The names along one axis of a panel, and the place of each of its rows."""
    names, places = axis.names, axis.levels[members]
    if name in chart.tick_labels:
        _, first, places = np.unique(places, return_index=True, return_inverse=True)
        names = tuple(map(value_text, chart.table[chart.tick_labels[name]].take(members[first]).to_pylist()))
    limit(chart, len(names), MAX_CATEGORIES, f"values of {axis.title or name}")
    return names, places


def _texts(column: pa.ChunkedArray, scale: ColorScale) -> list[str]:
    if pa.types.is_floating(column.type) or (pa.types.is_decimal(column.type) and column.type.scale):
        return ["" if np.isnan(value) else number_text(value, scale.largest) for value in numbers(column)]
    return ["" if value is None else value_text(value) for value in column.to_pylist()]
