"""The one contract of all scores: items that have a key and a unit, and a statistic of the items and their weights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from bertql.common.errors import Span
from bertql.engine.sets import VectorSet
from bertql.engine.stored import StoredSet
from bertql.kernels.statistics import Statistic
from bertql.render.schema import ResultSchema
from bertql.render.values import column_named


@dataclass(frozen=True)
class Score:
    """`summary` is SQL over a cell's rows, which it calls `items`. `schema` is that of the summary.

    `strata` hold every item that a cell may score, so that too few units are refused before a vector is read.
    """

    summary: str
    schema: ResultSchema
    strata: Sequence[Stratum]
    grouped_by: str | None = None  # the user's BY column, if each of its values is scored on its own items


@dataclass(frozen=True)
class Stratum:
    """Items that are drawn from one population: rows of a set, or of a table.

    The `key` columns identify an item in every cell of a sweep. Where an item is a pair, its other member is the
    same row of `partner`.
    """

    population: VectorSet | pa.Table
    positions: np.ndarray
    key: tuple[str, ...]
    partner: Stratum | None = None
    unit: str | None = None  # the table's column to resample by, if its rows are not independent

    @classmethod
    def of(cls, members: VectorSet, positions: np.ndarray | None = None, partner: Stratum | None = None) -> Self:
        key = members.kind.key if isinstance(members, StoredSet) else tuple(members.rows.column_names[:1])
        return cls(members, np.arange(len(members)) if positions is None else positions, key, partner)

    @classmethod
    def of_table(cls, table: pa.Table, key: tuple[str, ...]) -> Self:
        """With `doc` and `context_id` among its columns, those are the default units."""
        return cls(table, np.arange(len(table)), key)

    @property
    def sides(self) -> Sequence[Stratum]:
        return [self] if self.partner is None else [self, self.partner]

    def subset(self, items: np.ndarray) -> Self:
        return replace(self, positions=self.positions[items], partner=self.partner and self.partner.subset(items))

    def column(self, name: str, span: Span | None = None) -> pa.ChunkedArray:
        """A value for each item."""
        if isinstance(self.population, StoredSet):
            return self.population.column(name, span).take(self.positions)
        rows = self.population if isinstance(self.population, pa.Table) else self.population.rows
        return rows[column_named(rows, name, span)].take(self.positions)


@dataclass(frozen=True)
class Sample:
    """What lies behind one row of a summary. The statistic's items are those of the strata, end to end.

    With every weight at 1, the statistic is that row's headline.
    """

    strata: Sequence[Stratum]
    statistic: Statistic
    is_costly: bool = False  # then it gets fewer resamples

    def __len__(self) -> int:
        return sum(len(stratum.positions) for stratum in self.strata)
