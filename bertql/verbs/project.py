"""PROJECT a, b: one two-dimensional map of several sets."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from bertql.common.errors import BertqlError
from bertql.engine.analysis import Analysis, Items, Task, stacked
from bertql.engine.kinds import CONTEXTS
from bertql.engine.maps import MAP_SCHEMA, sentences_for_map
from bertql.engine.operands import bind_all, one_row_per
from bertql.engine.scope import Scope
from bertql.engine.shared_words import sets_with_words, shared_words
from bertql.engine.space import Space
from bertql.engine.sweep import SweepQuery
from bertql.kernels.projection import project
from bertql.kernels.sampling import lowest
from bertql.language.statements import Help
from bertql.language.syntax import Clause, Flag, Operand, at_least_one, value_of
from bertql.render.figures.chart import Chart

MAX_POINTS = 200_000


@dataclass(frozen=True)
class Project(SweepQuery):
    operands: tuple[Operand, ...]
    projection: Clause[str] | None = None
    sample: Clause[int] | None = None
    by_word: Flag | None = None

    help = Help(
        "a two-dimensional map of the vectors.",
        "PROJECT set [, set …] [USING tsne | pca] [SAMPLE n] [BY WORD]",
        "PROJECT en, no USING pca SAMPLE 15 PLOT;",
    )

    def bind(self, scope: Scope) -> Analysis:
        return Projection(self, scope)


class Projection(Analysis):
    schema = replace(MAP_SCHEMA, keys=("label", "word", "context_id", "position"))

    def __init__(self, query: Project, scope: Scope) -> None:
        self.sets, self.seed = bind_all(query.operands, scope), scope.seed
        self.method = value_of(query.projection, "tsne")
        sample = at_least_one(query.sample, 1000)
        if query.by_word:
            chosen = [one_row_per(members, "word", scope.seed) for members in sets_with_words(self.sets)]
            self.sets, self.positions = chosen, list(shared_words(chosen, sample, scope.seed))
        else:
            self.positions = [lowest(members.shuffle_keys(scope.seed, "sample"), sample) for members in self.sets]
        self.points = sum(map(len, self.positions))
        if not 3 <= self.points <= MAX_POINTS:
            hint = "Add sets or loosen their filters." if self.points < 3 else "Lower SAMPLE."
            raise BertqlError(
                f"a map takes 3 to {MAX_POINTS:,} vectors, and these are {self.points:,}", hint, query.span
            )

    def task(self, space: Space) -> Task:
        return Task(f"{self.method} of {self.points:,} vectors", lambda _advance: self._map(space))

    def chart(self, table: pa.Table) -> Chart:
        return Chart(table, "scatter", "x", ("y",), ("label",), labels="word" if "word" in table.column_names else None)

    def _map(self, space: Space) -> Items:
        sampled = list(zip(self.sets, self.positions, strict=True))
        vectors = np.concatenate([space.vectors(members, positions) for members, positions in sampled])
        points = project(vectors, self.method, self.seed).astype(np.float64)
        shows_contexts = any(members.kind is CONTEXTS for members in self.sets)
        tables, start = [], 0
        for members, positions in sampled:
            rows, (x, y) = members.take(positions), points[start : (start := start + len(positions))].T
            columns = {"label": pa.repeat(members.label, len(rows)), **members.names(rows), "x": x, "y": y}
            tables.append(pa.table(columns | members.places(rows) | sentences_for_map(members, rows, shows_contexts)))
        return Items(stacked(tables))
