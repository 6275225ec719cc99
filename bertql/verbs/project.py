"""PROJECT a, b: one two-dimensional map of several sets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from bertql.common.errors import BertqlError
from bertql.engine.analysis import Analysis, Items, Task, stacked
from bertql.engine.kinds import CONTEXTS
from bertql.engine.labels import label_name, labels_of, result_name
from bertql.engine.maps import MAP_SCHEMA, sentences_for_map
from bertql.engine.operands import bind_all, one_row_per
from bertql.engine.scope import Scope
from bertql.engine.sets import VectorSet
from bertql.engine.shared_words import is_word, sets_with_column, shared_values
from bertql.engine.space import Space
from bertql.engine.stored import StoredSet
from bertql.engine.sweep import SweepQuery
from bertql.kernels.projection import project
from bertql.kernels.sampling import lowest
from bertql.language.statements import Help
from bertql.language.syntax import Clause, Operand, SqlText, at_least_one, value_of
from bertql.render.figures.chart import Chart

MAX_POINTS = 200_000
_OWN_COLUMNS = {"label", "x", "y", "context", "context_id", "position", "char_start", "char_end"}


@dataclass(frozen=True)
class Project(SweepQuery):
    operands: tuple[Operand, ...]
    projection: Clause[str] | None = None
    sample: Clause[int] | None = None
    by: Clause[str] | None = None
    for_label: Clause[str | SqlText] | None = None

    help = Help(
        "a two-dimensional map of the vectors.",
        "PROJECT set [, set …] [USING tsne | pca] [SAMPLE n] [BY word] [FOR column]",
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
        if (by := query.by) and not is_word(by):
            hint = f'To colour the map by a column, write FOR "{by.value}".'
            raise BertqlError(
                "in PROJECT, BY word takes the same words from each set, and no other column does", hint, by.span
            )
        if by:
            chosen = [one_row_per(members, "word", scope.seed) for members in sets_with_column(self.sets, by)]
            self.sets, self.positions = chosen, list(shared_values(chosen, by, sample, scope.seed))
        else:
            self.positions = [lowest(members.shuffle_keys(scope.seed, "sample"), sample) for members in self.sets]
        self.points = sum(map(len, self.positions))
        if not 3 <= self.points <= MAX_POINTS:
            hint = "Add sets or loosen their filters." if self.points < 3 else "Lower SAMPLE."
            raise BertqlError(
                f"a map takes 3 to {MAX_POINTS:,} vectors, and these are {self.points:,}", hint, query.span
            )
        self.column: str | None = None
        if query.for_label:
            self.column = result_name(label_name(query.for_label), _OWN_COLUMNS)
            self.labels = _labels(self.sets, query.for_label, scope)

    def task(self, space: Space) -> Task:
        return Task(f"{self.method} of {self.points:,} vectors", lambda _advance: self._map(space))

    def chart(self, table: pa.Table) -> Chart:
        series = (self.column, "label") if self.column else ("label",)
        labels = "word" if "word" in table.column_names else None
        return Chart(table, "scatter", "x", ("y",), series, labels, projection=self.method)

    def _map(self, space: Space) -> Items:
        sampled = list(zip(self.sets, self.positions, strict=True))
        vectors = np.concatenate([space.vectors(members, positions) for members, positions in sampled])
        points = project(vectors, self.method, self.seed).astype(np.float64)
        shows_contexts = any(members.kind is CONTEXTS for members in self.sets)
        tables, start = [], 0
        for place, (members, positions) in enumerate(sampled):
            rows, (x, y) = members.take(positions), points[start : (start := start + len(positions))].T
            columns = {"label": pa.repeat(members.label, len(rows)), **members.names(rows), "x": x, "y": y}
            if self.column:
                columns[self.column] = self.labels[place].take(positions)
            tables.append(pa.table(columns | members.places(rows) | sentences_for_map(members, rows, shows_contexts)))
        return Items(stacked(tables))


def _labels(sets: Sequence[VectorSet], clause: Clause[str | SqlText], scope: Scope) -> list[pa.ChunkedArray]:
    """Of one type. A vector that is not stored has no label."""
    stored = (members for members in sets if isinstance(members, StoredSet))
    own: dict[VectorSet, pa.ChunkedArray] = {members: labels_of(members, clause, scope) for members in stored}
    if not own:
        raise BertqlError("FOR needs a stored set", "Name one, such as en.tokens, or leave FOR out.", clause.span)
    kind, *others = {labels.type for labels in own.values()}
    columns = (own.get(members, pa.chunked_array([pa.nulls(len(members))])) for members in sets)
    return [labels.cast(pa.large_string() if others else kind) for labels in columns]
