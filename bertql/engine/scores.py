"""The one contract of all scores: items that have a key and a unit, and a statistic of the items and their weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from bertql.engine.sets import VectorSet
from bertql.engine.stored import StoredSet
from bertql.kernels.statistics import Statistic
from bertql.render.schema import ResultSchema


@dataclass(frozen=True)
class Score:
    """`summary` is SQL over a cell's rows, which it calls `items`. `schema` is that of the summary."""

    summary: str
    schema: ResultSchema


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

    @classmethod
    def of(cls, members: VectorSet, positions: np.ndarray | None = None, partner: Stratum | None = None) -> Self:
        key = members.kind.key if isinstance(members, StoredSet) else tuple(members.rows.column_names[:1])
        return cls(members, np.arange(len(members)) if positions is None else positions, key, partner)

    @classmethod
    def of_table(cls, table: pa.Table, key: tuple[str, ...]) -> Self:
        """With `doc` and `context_id` among its columns, those are the default units."""
        return cls(table, np.arange(len(table)), key)


@dataclass(frozen=True)
class Sample:
    """What lies behind one row of a summary. The statistic's items are those of the strata, end to end.

    With every weight at 1, the statistic is that row's headline.
    """

    strata: Sequence[Stratum]
    statistic: Statistic
