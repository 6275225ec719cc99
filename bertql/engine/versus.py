"""The VERSUS clause: which cells are the baseline, and which items two cells have in common."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from bertql.common.errors import BertqlError
from bertql.common.text import listed
from bertql.engine.analysis import Analysis
from bertql.engine.kinds import CONTEXTS, TOKENS
from bertql.engine.scores import Sample, Stratum
from bertql.engine.stored import StoredSet
from bertql.engine.units import numbered
from bertql.kernels.statistics import difference_of, restricted
from bertql.language.statements import Query
from bertql.language.syntax import Clause, NumberRange, Value

# The lists that a verb sweeps within one cell: each one's column, and its clause.
INNER_SWEEPS = {"solver": "solver", "token_offset": "offset"}
# Two models may cut a text into different pieces, or have been given different texts under one name.
_ACROSS_TABLES = {TOKENS: ("context_id", "text", "char_start", "char_end"), CONTEXTS: ("context_id", "text")}


@dataclass(frozen=True)
class Baseline:
    """What follows VERSUS: a clause with one value, named after its column."""

    clause: Clause[Any]

    @property
    def column(self) -> str:
        return self.clause.name

    @property
    def keyword(self) -> str:
        return INNER_SWEEPS.get(self.column, self.column).upper()

    def listed_in[Q: Query](self, query: Q) -> Q:
        """The query with this solver or offset in its own list."""
        field, value, span = INNER_SWEEPS.get(self.column), self.clause.value, self.clause.span
        if field is None or not hasattr(query, field):
            return query
        own = getattr(query, field)
        added = Value(value, span=span) if field == "solver" else NumberRange(value, value, span=span)
        if own is None or all(_is_only(item, value) for item in own.value):
            raise self.alone()
        return replace(query, **{field: replace(own, value=(*own.value, added))})

    def require_in(self, analysis: Analysis, query: Query) -> None:
        assert analysis.score
        columns = [*analysis.axes, "seed", *(key for key in analysis.score.schema.keys if key in INNER_SWEEPS)]
        if self.column not in columns:
            choices = listed((INNER_SWEEPS.get(column, column).upper() for column in columns), "or")
            message = f"{query.keyword} has no {self.keyword} to compare by"
            raise BertqlError(message, f"After VERSUS, write {choices}.", self.clause.span)

    def alone(self) -> BertqlError:
        hint = f"List what to compare with it after {self.keyword}."
        return BertqlError("there is nothing but the baseline in this sweep", hint, self.clause.span)


def with_baseline[T](
    column: str, listed: Sequence[T], baseline: Baseline | None, resolve: Callable[[Clause[Any]], T]
) -> dict[T, bool]:
    """A sweep's values, each with whether it is the baseline. One that is not listed comes first."""
    if baseline is None or baseline.column != column:
        return dict.fromkeys(listed, False)
    own = resolve(baseline.clause)
    return {value: value == own for value in (listed if own in listed else [own, *listed])}


def paired(one: Sample, baseline: Sample) -> Sample:
    """The difference of the two statistics, on the items that both have."""
    kept: tuple[list[np.ndarray], ...] = ([], [])
    strata, totals = [], [0, 0]
    for both in zip(one.strata, baseline.strata, strict=True):
        common = _common(*both)
        strata.append(both[0].subset(common[0]))
        for side, stratum in enumerate(both):
            kept[side].append(common[side] + totals[side])
            totals[side] += len(stratum.positions)
    statistics = (
        restricted(sample.statistic, np.concatenate(own), total)
        for sample, own, total in zip((one, baseline), kept, totals, strict=True)
    )
    return Sample(strata, difference_of(*statistics), one.is_costly)


def _is_only(item: Value[str] | NumberRange, value: object) -> bool:
    return item.value == value if isinstance(item, Value) else item.first == item.last == value


def _common(one: Stratum, other: Stratum) -> tuple[np.ndarray, np.ndarray]:
    """Where each common item stands in each. Of items with equal keys, the first goes with the first, and so on."""
    columns = [pair for sides in zip(one.sides, other.sides, strict=True) for pair in _key_columns(*sides)]
    split = len(one.positions)
    if split == len(other.positions) and all(np.array_equal(own, theirs) for own, theirs in columns):
        return np.arange(split), np.arange(split)
    keys = np.zeros(split + len(other.positions), np.int64)
    for pair in columns:
        column = np.concatenate(pair)
        keys = np.unique(keys * (int(column.max(initial=0)) + 1) + column, return_inverse=True)[1]
    own, theirs = (part * len(keys) + _repeats(part) for part in np.split(keys, [split]))
    _, in_one, in_other = np.intersect1d(own, theirs, assume_unique=True, return_indices=True)
    order = np.argsort(in_one)
    return in_one[order], in_other[order]


def _key_columns(one: Stratum, other: Stratum) -> Iterator[Sequence[np.ndarray]]:
    """Pairs of number columns, which are all equal for the same item."""
    left, right, key = one.population, other.population, one.key
    if isinstance(left, StoredSet) and isinstance(right, StoredSet):
        if left.table_name == right.table_name:
            yield left.ids_at(one.positions), right.ids_at(other.positions)
            return
        key = _ACROSS_TABLES.get(left.kind, key)
    elif isinstance(left, pa.Table) and left is right:
        yield one.positions, other.positions
        return
    yield from (numbered([one.column(name), other.column(name)]) for name in key)


def _repeats(keys: np.ndarray) -> np.ndarray:
    """How many equal keys come before each."""
    order = np.argsort(keys, kind="stable")
    ordered, repeats = keys[order], np.empty(len(keys), np.int64)
    repeats[order] = np.arange(len(keys)) - np.searchsorted(ordered, ordered)
    return repeats
