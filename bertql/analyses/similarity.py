"""SIMILARITY a, b: cosines of random pairs, or of the same word in two places."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pyarrow as pa

from bertql.analyses.base import Analysis, places, stacked
from bertql.analyses.by_word import shared_words, stored_sets
from bertql.common.errors import BertqlError
from bertql.engine.operands import at_least_one, bind_all, one_row_per
from bertql.engine.scope import Scope
from bertql.engine.sets import StoredSet, VectorSet
from bertql.engine.space import Space
from bertql.kernels.sampling import random_pairs
from bertql.language.syntax import Command
from bertql.render.figures.chart import Chart

MAX_PAIRS = 10_000_000


@dataclass(frozen=True)
class Pairs:
    a: VectorSet
    b: VectorSet
    a_rows: np.ndarray
    b_rows: np.ndarray


def summary_by(columns: str) -> str:
    return f"""
        SELECT {columns}, count(*) AS n, avg(similarity) AS mean, stddev_pop(similarity) AS std,
               quantile_cont(similarity, 0.25) AS q25, median(similarity) AS median,
               quantile_cont(similarity, 0.75) AS q75
        FROM items GROUP BY {columns} ORDER BY min(_place)"""


def pair_rows(pairs: Pairs, cosines: np.ndarray, place: int) -> pa.Table:
    a, b, count = pairs.a.take(pairs.a_rows), pairs.b.take(pairs.b_rows), len(cosines)
    columns = {
        "a": pa.repeat(pairs.a.label, count),
        "b": pa.repeat(pairs.b.label, count),
        "word_a": a["word"],
        "word_b": b["word"],
        "similarity": cosines,
        "_place": np.full(count, place),
    }
    return pa.table(columns | places(pairs.a, a, "_a") | places(pairs.b, b, "_b"))


class Similarity(Analysis):
    summary = summary_by("a, b")

    def __init__(self, command: Command, scope: Scope) -> None:
        super().__init__(command, scope)
        self.sets = bind_all(command.operands, scope)
        self.sample = at_least_one(command.clauses.get("sample"), default=1000)
        if self.sample > MAX_PAIRS:
            raise BertqlError(f"the limit is {MAX_PAIRS:,} pairs", "Lower SAMPLE.", command.clauses["sample"].span)
        self.pairing = self._same_word_pairs if "by_word" in command.clauses else self._random_pairs
        self.pairs = self.pairing(self.sets)

    def items(self, space: Space) -> pa.Table:
        tables = [
            pair_rows(pairs, space.cosines(pairs.a, pairs.b, pairs.a_rows, pairs.b_rows), place)
            for place, pairs in enumerate(self._scored_pairs(space))
        ]
        return stacked(tables)

    def describe(self, space: Space) -> str:
        return f"the cosines of {sum(len(pairs.a_rows) for pairs in self._scored_pairs(space)):,} pairs"

    @property
    def charts_detail(self) -> bool:
        return self.detail

    def chart(self, table: pa.Table) -> Chart:
        if self.detail:
            return Chart(table, "violin", "layer", ("similarity",), ("a", "b"), y_label="cosine similarity")
        return Chart(table, "line", "layer", ("mean",), ("a", "b"), y_label="mean cosine similarity")

    def _scored_pairs(self, space: Space) -> list[Pairs]:
        if not space.shift.fitted_on:
            return self.pairs
        return self.pairing([self._without_fitted(found, space) for found in self.sets])

    def _without_fitted(self, found: VectorSet, space: Space) -> VectorSet:
        if not isinstance(found, StoredSet):
            return found
        return found.subset(np.flatnonzero(self.unfitted(found, np.arange(len(found)), space)))

    def _random_pairs(self, sets: Sequence[VectorSet]) -> list[Pairs]:
        seed = self.scope.seed
        within = [Pairs(a, a, *random_pairs(len(a), None, self.sample, seed)) for a in sets if len(a) > 1]
        between = [Pairs(a, b, *random_pairs(len(a), len(b), self.sample, seed)) for a, b in combinations(sets, 2)]
        if not within + between:
            raise BertqlError("one vector makes no pair", "Add a second operand, or name a set.", sets[0].span)
        return within + between

    def _same_word_pairs(self, sets: Sequence[VectorSet]) -> list[Pairs]:
        stored = stored_sets(sets)
        return [self._shared_words(a, b) for a, b in list(combinations(stored, 2)) or [(stored[0], stored[0])]]

    def _shared_words(self, a: StoredSet, b: StoredSet) -> Pairs:
        """The sets may overlap, and a row paired with itself would count as a perfect match."""
        seed, sample = self.scope.seed, self.sample if "sample" in self.command.clauses else None
        first = one_row_per(a, "word", seed)
        if not len(others := b.without(first)):
            hint = "Name a set of tokens, or sets of two collections."
            raise BertqlError(f"no word of {b.label} occurs twice", hint, b.span)
        second = one_row_per(others, "word", seed)
        return Pairs(first, second, *shared_words([first, second], sample, seed))
