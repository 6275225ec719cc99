"""Columns as factors: the few distinct values that tell panels and series apart."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from bertql.render.figures.wording import column_title, pair_text, value_text
from bertql.render.values import is_numeric

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]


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
    return np.where(np.isfinite(values), values, np.nan)


def factor_of(table: pa.Table, name: str, sort_numbers: bool = False) -> Factor:
    values = _values(table[name])
    distinct = list(dict.fromkeys(values))
    if sort_numbers and is_numeric(table[name].type):
        distinct.sort(key=lambda value: (value is None, value))
    return Factor(column_title(name), tuple(map(value_text, distinct)), _levels(values, distinct))


def series_factors(table: pa.Table, series: Sequence[str]) -> list[Factor]:
    """One factor for each column, except that `a` and `b` together name a pair of sets."""
    if not {"a", "b"} <= set(series):
        return [factor_of(table, name) for name in series]
    pairs = list(zip(_values(table["a"]), _values(table["b"]), strict=True))
    distinct = list(dict.fromkeys(pairs))
    within = frozenset(level for level, (a, b) in enumerate(distinct) if a == b)
    paired = Factor("", tuple(pair_text(a, b) for a, b in distinct), _levels(pairs, distinct), within)
    return [paired if name == "a" else factor_of(table, name) for name in series if name != "b"]


def crossed(factors: Sequence[Factor], rows: int, titled: bool = False) -> Factor:
    """The combinations that occur, in order of first appearance. `titled` names a level "layer 6", not "6"."""
    if not factors:
        return Factor("", ("",), np.zeros(rows, dtype=np.intp))
    if len(factors) == 1 and not titled:
        return factors[0]
    keys = list(zip(*(factor.levels.tolist() for factor in factors), strict=True))
    distinct = list(dict.fromkeys(keys))
    names = tuple(
        ", ".join(
            f"{factor.title} {factor.names[level]}" if titled else factor.names[level]
            for factor, level in zip(factors, key, strict=True)
        )
        for key in distinct
    )
    return Factor(", ".join(factor.title for factor in factors if factor.title), names, _levels(keys, distinct))


def _values(column: pa.ChunkedArray) -> list:
    # NaN equals nothing, so every one would become a level of its own.
    return [value if value == value else None for value in column.to_pylist()]


def _levels(values: Sequence[object], distinct: Sequence[object]) -> Indices:
    level = {value: index for index, value in enumerate(distinct)}
    return np.array([level[value] for value in values], dtype=np.intp)
