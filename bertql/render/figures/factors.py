"""Columns as factors: the few distinct values that tell panels and series apart."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from bertql.common.errors import BertqlError
from bertql.render.figures.chart import Chart
from bertql.render.figures.titles import column_title, pair_text, value_text
from bertql.render.values import factorize, is_numeric, ordered_labels

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

MAX_PANELS = 36
MAX_CATEGORIES = 120  # named places along an axis
MAX_MAGNITUDE = 1e100  # choosing ticks and densities squares the values


@dataclass(frozen=True)
class Factor:
    """Every row's level, as an index into `names`."""

    title: str
    names: tuple[str, ...]
    levels: Indices
    within: frozenset[int] = frozenset()  # for pairs of sets, the levels that compare a set with itself

    @property
    def varies(self) -> bool:
        return len(self.names) > 1


def numbers(column: pa.ChunkedArray) -> Floats:
    """The column as floats, with NaN for whatever has no place on an axis."""
    values = column.cast(pa.float64(), safe=False).to_numpy()
    values = np.where(np.isfinite(values), values, np.nan)
    if (np.abs(values) > MAX_MAGNITUDE).any():
        raise BertqlError(
            f"an axis cannot hold a value past {MAX_MAGNITUDE:g}", "Take its logarithm in SQL, and plot that."
        )
    return values


def factor_of(column: pa.ChunkedArray, name: str) -> Factor:
    """Numbers and ordered categories are sorted, and other values come in order of first appearance."""
    codes, values = factorize(column)
    levels = np.array(codes, np.intp)
    ranks = {label: rank for rank, label in enumerate(ordered_labels(column))}
    if ranks or is_numeric(column.type):
        keys = [(value is None, ranks.get(value, value)) for value in values]
        order = sorted(range(len(values)), key=keys.__getitem__)
        levels, values = np.argsort(order)[levels], [values[code] for code in order]
    return Factor(column_title(name), tuple(map(value_text, values)), levels)


def series_factors(table: pa.Table, series: Sequence[str], set_pair: Sequence[str]) -> list[Factor]:
    """One factor for each column, except that two which name a pair of sets make one together."""
    factors = {name: factor_of(table[name], name) for name in series}
    if set_pair and set(set_pair) <= set(series):
        first, second = factors[set_pair[0]], factors.pop(set_pair[1])
        levels, combinations = _combinations([first, second])
        pairs = [(first.names[a], second.names[b]) for a, b in combinations]
        within = frozenset(level for level, (a, b) in enumerate(pairs) if a == b)
        factors[set_pair[0]] = Factor("", tuple(pair_text(a, b) for a, b in pairs), levels, within)
    return list(factors.values())


def panel_factor(chart: Chart, table: pa.Table) -> Factor:
    """The panel of each row of `table`, which holds some of the chart's rows."""
    factors = {name: factor_of(table[name], name) for name in chart.panel_columns}
    named = [factor for name, factor in factors.items() if factor.varies or name in chart.panels]
    panels = crossed(named, table.num_rows, titled=True)
    limit(chart, len(panels.names), MAX_PANELS, f"panels, one for each {panels.title}")
    return panels


def crossed(factors: Sequence[Factor], rows: int, titled: bool = False) -> Factor:
    """The combinations that occur. `titled` names a level "layer 6", not "6"."""
    if not factors:
        return Factor("", ("",), np.zeros(rows, dtype=np.intp))
    if len(factors) == 1 and not titled:
        return factors[0]
    levels, combinations = _combinations(factors)
    names = tuple(
        ", ".join(
            f"{factor.title} {factor.names[level]}" if titled else factor.names[level]
            for factor, level in zip(factors, combination, strict=True)
        )
        for combination in combinations
    )
    return Factor(", ".join(factor.title for factor in factors if factor.title), names, levels)


def limit(chart: Chart, count: int, most: int, what: str, other_remedy: str = "") -> None:
    if count > most:
        hint = f"Draw fewer rows: {chart.statement('(FROM (…) WHERE …)')}. {other_remedy}".strip()
        raise BertqlError(f"the plot needs {count:,} {what}, and the most is {most}", hint)


def _combinations(factors: Sequence[Factor]) -> tuple[Indices, list[tuple[int, ...]]]:
    """Each row's combination of levels, as an index into those that occur, in order of first appearance."""
    distinct: dict[tuple[int, ...], int] = {}
    keys = zip(*(factor.levels.tolist() for factor in factors), strict=True)
    return np.array([distinct.setdefault(key, len(distinct)) for key in keys], np.intp), list(distinct)
