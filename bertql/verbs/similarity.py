"""SIMILARITY: cosines of random pairs, of the same word in two places, or of adjacent tokens."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import comb
from typing import Literal

import numpy as np
import pyarrow as pa

from bertql.common.errors import BertqlError
from bertql.common.progress import Advance
from bertql.engine.adjacent import NONE, AdjacentTokens
from bertql.engine.analysis import Analysis, Items, Task, stacked, unfitted
from bertql.engine.kinds import TOKENS, WORDS
from bertql.engine.labels import result_name
from bertql.engine.operands import bind_all, bind_tokens, one_row_per
from bertql.engine.scope import Scope
from bertql.engine.scores import Sample, Score, Stratum
from bertql.engine.sets import VectorSet
from bertql.engine.shared_words import is_word, sets_with_column, shared_values, value_numbers
from bertql.engine.space import Space
from bertql.engine.stored import StoredSet
from bertql.engine.sweep import SweepQuery
from bertql.kernels.geometry import unit
from bertql.kernels.sampling import GroupedPairs, lowest, random_pairs
from bertql.kernels.statistics import mean_of
from bertql.language.statements import Help
from bertql.language.syntax import Clause, Operand, Ranges, value_of
from bertql.render.figures.chart import Chart
from bertql.render.schema import ResultSchema

MAX_PAIRS = 10_000_000
_CENTRES_AT_ONCE = 8192
_DETAIL = ResultSchema(keys=("token_offset", "a", "b"), measures=("similarity",), set_pair=("a", "b"))
_OWN_COLUMNS = {"a", "b", "similarity"} | {
    f"{name}_{side}" for name in ("word", "context", "context_id", "position") for side in "ab"
}


@dataclass(frozen=True)
class Similarity(SweepQuery):
    operands: tuple[Operand, ...]
    sample: Clause[int | Literal["all"]] | None = None
    by: Clause[str] | None = None
    offset: Clause[Ranges] | None = None

    help = Help(
        "the cosines of pairs, within each set and between each two.",
        "SIMILARITY set [, set …] [SAMPLE 1000 | ALL] [BY column]\nSIMILARITY collection OFFSET -10..10 [SAMPLE n]",
        "SIMILARITY en, no LAYER 0, 8;",
    )

    def bind(self, scope: Scope) -> Analysis:
        return AdjacentPairs(self, self.offset, scope) if self.offset else SampledPairs(self, scope)

    def sample_size(self, default: int | None) -> int | None:
        """None for all."""
        if self.sample is None or self.sample.value == "all":
            return None if self.sample else default
        if not 1 <= self.sample.value <= MAX_PAIRS:
            cause = f"the limit is {MAX_PAIRS:,} pairs" if self.sample.value else "SAMPLE must be at least 1"
            raise BertqlError(cause, f"Give SAMPLE a number from 1 to {MAX_PAIRS:,}.", self.sample.span)
        return self.sample.value


@dataclass(frozen=True)
class Pairs:
    a: VectorSet
    b: VectorSet
    a_rows: np.ndarray
    b_rows: np.ndarray

    def table(self, cosines: np.ndarray, place: int, detail: bool) -> pa.Table:
        """There may be millions, so without `detail` no more than the summary needs."""
        count = len(cosines)
        scored = {"similarity": cosines, "_place": np.full(count, place, np.int32)}
        if not detail:
            zeros = np.zeros(count, np.int8)
            labels = {
                name: pa.DictionaryArray.from_arrays(zeros, [side.label])
                for name, side in (("a", self.a), ("b", self.b))
            }
            return pa.table(labels | scored)
        a, b = self.a.take(self.a_rows), self.b.take(self.b_rows)
        columns = {"a": pa.repeat(self.a.label, count), "b": pa.repeat(self.b.label, count)}
        columns |= {f"{name}_a": values for name, values in self.a.names(a).items()}
        columns |= {f"{name}_b": values for name, values in self.b.names(b).items()}
        return pa.table(columns | scored | self.a.places(a, suffix="_a") | self.b.places(b, suffix="_b"))

    @property
    def stratum(self) -> Stratum:
        return Stratum.of(self.a, self.a_rows, partner=Stratum.of(self.b, self.b_rows))


class SampledPairs(Analysis):
    schema, charts_detail = _DETAIL, True

    def __init__(self, query: Similarity, scope: Scope) -> None:
        self.query, self.seed = query, scope.seed
        self.sets = bind_all(query.operands, scope)
        unit = "word" if self.sets[0].kind is WORDS else "context_id"
        self.column = result_name(query.by.value, _OWN_COLUMNS) if query.by and not is_word(query.by) else None
        self.unit_columns = (self.column or "word_a",) if query.by else (f"{unit}_a", f"{unit}_b")
        if self.column and not query.sample:
            self.notes += (f"this is one pair for each value of {self.column}, and SAMPLE ALL takes every pair",)
        self._pairs = {frozenset[str](): self._paired(self.sets)}  # by the words that a shift was fitted on
        self.score = _score(("a", "b"), self.sets[0].kind.unit, [pairs.stratum for pairs in self._pairs[frozenset()]])

    def task(self, space: Space) -> Task:
        if (fitted := space.shift.fitted_on) not in self._pairs:
            self._pairs[fitted] = self._paired([_without_fitted(members, space) for members in self.sets])
        groups = self._pairs[fitted]

        def compute(_advance: Advance) -> Items:
            scored = [(pairs, space.cosines(pairs.a, pairs.b, pairs.a_rows, pairs.b_rows)) for pairs in groups]
            tables = [self._table(pairs, cosines, place) for place, (pairs, cosines) in enumerate(scored)]
            return Items(
                stacked(tables), lambda: [Sample([pairs.stratum], mean_of(cosines)) for pairs, cosines in scored]
            )

        return Task(f"the cosines of {sum(len(pairs.a_rows) for pairs in groups):,} pairs", compute)

    def chart(self, table: pa.Table) -> Chart:
        if self.query.detail:
            return Chart(table, "violin", "layer", ("similarity",), ("a", "b"), y_label="cosine similarity")
        return Chart(table, "line", "layer", ("mean",), ("a", "b"), y_label="mean cosine similarity")

    def _table(self, pairs: Pairs, cosines: np.ndarray, place: int) -> pa.Table:
        table = pairs.table(cosines, place, bool(self.query.detail))
        if self.query.detail and self.query.by and self.column:
            return table.add_column(2, self.column, pairs.stratum.column(self.query.by.value))
        return table

    def _paired(self, sets: Sequence[VectorSet]) -> list[Pairs]:
        if (by := self.query.by) is None:
            return self._random_pairs(sets)
        stored = sets_with_column(sets, by)
        pair = self._all_pairs_by if value_of(self.query.sample, None) == "all" else self._one_pair_by
        return [pair(a, b, by) for a, b in list(combinations(stored, 2)) or [(stored[0], stored[0])]]

    def _require_few(self, pairs: int, hint: str) -> None:
        if pairs > MAX_PAIRS:
            message = f"that is {pairs:,} pairs, and the limit is {MAX_PAIRS:,}"
            raise BertqlError(message, hint, (self.query.sample or self.query).span)

    def _random_pairs(self, sets: Sequence[VectorSet]) -> list[Pairs]:
        sides = [*((a, a) for a in sets if len(a) > 1), *combinations(sets, 2)]
        totals = [comb(len(a), 2) if a is b else len(a) * len(b) for a, b in sides]
        if (size := self.query.sample_size(1000)) is None:
            self._require_few(max(totals, default=0), "Give SAMPLE a number, or filter the sets.")
        drawn = (
            Pairs(a, b, *random_pairs(len(a), None if a is b else len(b), size or MAX_PAIRS, self.seed))
            for a, b in sides
        )
        if not (groups := [pairs for pairs in map(_without_copies, drawn) if len(pairs.a_rows)]):
            raise BertqlError("one vector makes no pair", "Add a second operand, or name a set.", sets[0].span)
        return groups

    def _one_pair_by(self, a: StoredSet, b: StoredSet, by: Clause[str]) -> Pairs:
        """The sets may overlap, and a row paired with itself or its copy would count as a perfect match."""
        first = one_row_per(a, by.value, self.seed)
        others = b.without(first)
        if first.kind is not WORDS and first.table_name == others.table_name and len(others):
            own, theirs = _copy_keys(first, first.all_ids, others.all_ids)
            others = others.subset(np.flatnonzero(~np.isin(theirs, own)))
        if not len(others):
            raise _no_pair(b, by)
        second = one_row_per(others, by.value, self.seed)
        return Pairs(first, second, *shared_values([first, second], by, self.query.sample_size(None), self.seed))

    def _all_pairs_by(self, a: StoredSet, b: StoredSet, by: Clause[str]) -> Pairs:
        left, right = value_numbers([a, b], by)
        every = GroupedPairs(left, None if a is b else right)
        self._require_few(len(every), f"Filter the sets. COMPARE a, b BY {by.value} USING apd averages any number.")
        in_a, in_b = every.positions()
        kept = (a.ids_at(in_a) != b.ids_at(in_b)) | (a.table_name != b.table_name)
        if not kept.any() or not len((pairs := _without_copies(Pairs(a, b, in_a[kept], in_b[kept]))).a_rows):
            raise _no_pair(b, by)
        return pairs


class AdjacentPairs(Analysis):
    """SIMILARITY set OFFSET -10..10"""

    schema, unit_columns = _DETAIL, ("context_id_a",)

    def __init__(self, query: Similarity, offset: Clause[Ranges], scope: Scope) -> None:
        if len(query.operands) > 1 or query.by:
            hint = "Name one set, and leave out BY."
            raise BertqlError("OFFSET pairs tokens of one set by their places", hint, offset.span)
        self.detail = bool(query.detail)
        self.adjacent = AdjacentTokens(bind_tokens(query.operands[0], scope))
        if size := query.sample_size(None):
            centres = self.adjacent.centres
            self.adjacent = AdjacentTokens(centres.subset(lowest(centres.shuffle_keys(scope.seed, "sample"), size)))
        self.centres = self.adjacent.centres
        self.sets = [self.centres]
        self.score = _score(("token_offset", "a", "b"), TOKENS.unit, [Stratum.of(self.centres)])
        self.offsets = self.adjacent.offsets(offset)
        if (pairs := len(self.centres) * len(self.offsets)) > (most := MAX_PAIRS * (1 if self.detail else 12)):
            raise BertqlError(f"that is {pairs:,} pairs, and the limit is {most:,}", "Add SAMPLE n.", query.span)

    def task(self, space: Space) -> Task:
        description = (
            f"the cosines of {len(self.centres):,} tokens, each with up to {len(self.offsets):,} of its neighbours"
        )
        return Task(description, lambda _advance: self._items(space))

    def chart(self, table: pa.Table) -> Chart:
        x, series = ("token_offset", "layer") if len(self.offsets) > 1 else ("layer", "token_offset")
        return Chart(table, "line", x, ("mean",), (series,), y_label="mean cosine similarity")

    def _items(self, space: Space) -> Items:
        partners = [self.adjacent.at(offset, self.centres).astype(np.int32) for offset in self.offsets]
        cosines = self._cosines(space, partners)

        def scored() -> Iterator[tuple[Pairs, np.ndarray]]:
            for ids, own in zip(partners, cosines, strict=True):
                rows = np.flatnonzero(ids != NONE)
                yield Pairs(self.centres, self.adjacent.table, rows, ids[rows]), own[rows].astype(np.float64)

        tables = [
            pairs.table(own, place, self.detail).add_column(0, "token_offset", pa.repeat(self.offsets[place], len(own)))
            for place, (pairs, own) in enumerate(scored())
        ]
        # A neighbour is in its centre's context, so the centre alone decides the unit.
        return Items(
            stacked(tables),
            lambda: [Sample([Stratum.of(pairs.a, pairs.a_rows)], mean_of(own)) for pairs, own in scored()],
        )

    def _cosines(self, space: Space, partners: list[np.ndarray]) -> np.ndarray:
        """Offset x centre. A stretch of the corpus is read once, for all the offsets."""
        cosines = np.empty((len(partners), len(self.centres)), np.float32)
        for start in range(0, len(self.centres), _CENTRES_AT_ONCE):
            part = np.arange(start, min(start + _CENTRES_AT_ONCE, len(self.centres)))
            own = self.centres.ids_at(part)
            neighbours = [ids[part] for ids in partners]
            wanted = [np.where(ids == NONE, own, ids) for ids in neighbours]
            needed = np.unique(np.concatenate([own, *wanted]))
            vectors = unit(space.vectors(self.adjacent.table, needed))
            centres = vectors[np.searchsorted(needed, own)]
            for row, ids in zip(cosines, wanted, strict=True):
                places = np.searchsorted(needed, ids)
                row[part] = np.vecdot(centres, vectors.take(places, axis=0))
        return cosines.clip(-1, 1)


def _score(keys: tuple[str, ...], unit: str, strata: Sequence[Stratum]) -> Score:
    summary = f"""
        SELECT {", ".join(keys)}, count(*) AS n, avg(similarity) AS mean, stddev_pop(similarity) AS std,
               quantile_cont(similarity, 0.25) AS q25, median(similarity) AS median,
               quantile_cont(similarity, 0.75) AS q75
        FROM items GROUP BY {", ".join(keys)} ORDER BY min(_place)"""
    measures = ("mean", "std", "q25", "median", "q75")
    return Score(
        summary, ResultSchema(keys=keys, measures=measures, headline="mean", unit=unit, set_pair=("a", "b")), strata
    )


def _no_pair(members: StoredSet, by: Clause[str]) -> BertqlError:
    hint = "Name a set of tokens, or sets of two collections."
    return BertqlError(f"no {by.value} of {members.label} occurs twice in different text", hint, members.span)


def _without_fitted(members: VectorSet, space: Space) -> VectorSet:
    if not isinstance(members, StoredSet):
        return members
    return members.subset(np.flatnonzero(unfitted(members, np.arange(len(members)), space)))


def _without_copies(pairs: Pairs) -> Pairs:
    """A token or a context does not pair with its own copy in a repeated line."""
    a, b = pairs.a, pairs.b
    if not (isinstance(a, StoredSet) and isinstance(b, StoredSet)) or a.kind is WORDS or a.table_name != b.table_name:
        return pairs
    ids = a.ids_at(pairs.a_rows), b.ids_at(pairs.b_rows)
    kept = np.not_equal(*_copy_keys(a, *ids)) | (ids[0] == ids[1])
    return Pairs(a, b, pairs.a_rows[kept], pairs.b_rows[kept])


def _copy_keys(members: StoredSet, left: np.ndarray, right: np.ndarray) -> list[np.ndarray]:
    """For two lists of ids in the set's table, keys that are equal for copies."""
    ids, places = np.unique(np.concatenate([left, right]), return_inverse=True)
    return np.split(members.unfiltered.subset(ids).first_copies()[places], [len(left)])
