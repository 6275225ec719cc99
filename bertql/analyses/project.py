"""PROJECT a, b: one two-dimensional map of several sets."""

import numpy as np
import pyarrow as pa

from bertql.analyses.base import Analysis, places, stacked
from bertql.analyses.by_word import shared_words, stored_sets
from bertql.common.errors import BertqlError
from bertql.engine.operands import at_least_one, bind_all, one_row_per
from bertql.engine.scope import Scope
from bertql.engine.space import Space
from bertql.kernels.projection import project
from bertql.kernels.sampling import lowest
from bertql.language.syntax import Command
from bertql.render.figures.chart import Chart

MAX_POINTS = 200_000


class Project(Analysis):
    def __init__(self, command: Command, scope: Scope) -> None:
        super().__init__(command, scope)
        self.sets = bind_all(command.operands, scope)
        self.method = command.value("method", "tsne")
        sample = at_least_one(command.clauses.get("sample"), default=1000)
        if "by_word" in command.clauses:
            chosen = [one_row_per(found, "word", scope.seed) for found in stored_sets(self.sets)]
            self.sets, self.positions = chosen, list(shared_words(chosen, sample, scope.seed))
        else:
            self.positions = [lowest(found.shuffle_keys(scope.seed, "sample"), sample) for found in self.sets]
        self.points = sum(map(len, self.positions))
        if not 3 <= self.points <= MAX_POINTS:
            hint = "Add sets or loosen their filters." if self.points < 3 else "Lower SAMPLE."
            raise BertqlError(
                f"a map takes 3 to {MAX_POINTS:,} vectors, and these are {self.points:,}", hint, command.span
            )

    def items(self, space: Space) -> pa.Table:
        tables, vectors = [], []
        for found, positions in zip(self.sets, self.positions, strict=True):
            rows = found.take(positions)
            tables.append(
                pa.table({"label": pa.repeat(found.label, len(rows)), "word": rows["word"], **places(found, rows)})
            )
            vectors.append(space.vectors(found, positions))
        x, y = project(np.concatenate(vectors), self.method, self.scope.seed).astype(np.float64).T
        return stacked(tables).add_column(2, "x", pa.array(x)).add_column(3, "y", pa.array(y))

    def describe(self, space: Space) -> str:
        return f"{self.method} of {self.points:,} vectors"

    def chart(self, table: pa.Table) -> Chart:
        return Chart(table, "scatter", "x", ("y",), ("label",), labels="word")
