"""CLUSTER set [K n]: the senses of a word, as k-means over its occurrences."""

import numpy as np
import pyarrow as pa

from bertql.analyses.base import Analysis, in_context
from bertql.common.errors import BertqlError
from bertql.engine.operands import at_least_one, bind_stored
from bertql.engine.scope import Scope
from bertql.engine.space import Space
from bertql.kernels import clustering
from bertql.kernels.geometry import unit
from bertql.language.syntax import Command
from bertql.render.figures.chart import Chart
from bertql.render.figures.palette import COLORS

MAX_POINTS = 200_000
MAX_K = 1000


class Cluster(Analysis):
    def __init__(self, command: Command, scope: Scope) -> None:
        super().__init__(command, scope)
        self.members = bind_stored(command.operands[0], scope)
        self.sets = [self.members]
        if (size := len(self.members)) > MAX_POINTS:
            hint = "Filter the set, or sample it: CLUSTER (en.tokens SAMPLE 10000)"
            raise BertqlError(f"that is {size:,} vectors, and the limit is {MAX_POINTS:,}", hint, self.members.span)
        self.k: int | None = None
        if written := command.clauses.get("k"):
            self.k = at_least_one(written)
            if self.k > min(size, MAX_K):
                cause = f"the set has only {size:,} to share out" if size < MAX_K else f"the limit is {MAX_K:,}"
                raise BertqlError(f"K is {self.k:,}, and {cause}", "Lower K, or leave it out.", written.span)
        self.order = np.argsort(self.members.shuffle_keys(scope.seed, "sample"), kind="stable")

    def items(self, space: Space) -> pa.Table:
        points = np.concatenate([unit(space.vectors(self.members, block)) for block in self.members.blocks()])
        sample = clustering.distinct_sample(points, self.order)
        labels = clustering.cluster(points, sample, self._k(sample, space), self.scope.seed)
        similarity = clustering.centrality(points, labels)
        # The two members of a pair are equally central, but for rounding.
        ranked = np.lexsort((-similarity.round(6), labels))
        rows = self.members.take(ranked)
        place = in_context(self.members, rows)
        context = place.pop("context", pa.nulls(len(rows), pa.string()))
        x, y = clustering.flat_map(points, sample)[ranked].T
        columns = {"cluster": labels[ranked] + 1, "word": rows["word"], "context": context}
        return pa.table(columns | {"similarity": similarity[ranked], **place, "_x": x, "_y": y})

    def describe(self, space: Space) -> str:
        k = f"K {self.k}" if self.k else f"K chosen from 1 to {clustering.MOST_CHOSEN} by silhouette"
        return f"k-means of {len(self.members):,} vectors, with {k}"

    def chart(self, table: pa.Table) -> Chart:
        table = table.rename_columns({"_x": "x", "_y": "y"})
        # Clusters beyond the palette share a name, so that any K has a figure.
        numbers = table["cluster"].to_pylist()
        names = [str(number) if number < len(COLORS) else "the rest" for number in numbers]
        table = table.set_column(table.schema.get_field_index("cluster"), "cluster", pa.array(names))
        has_many_words = len(table["word"].unique()) > 1
        return Chart(table, "scatter", "x", ("y",), ("cluster",), labels="word" if has_many_words else None)

    def _k(self, sample: np.ndarray, space: Space) -> int:
        if self.k is None:
            choice = clustering.choose_k(sample, self.scope.seed)
            self._note(space, f"K {choice.k}, {_reason(choice)}")
            return choice.k
        if len(sample) < self.k:
            self._note(space, f"K {len(sample)}, as the set has no more distinct vectors")
        return min(self.k, len(sample))

    def _note(self, space: Space, text: str) -> None:
        cell = {"model": self.scope.label(self.scope.model), "layer": space.layer.label, "shift": space.shift.label}
        swept = [f"{name} {value}" for name, value in cell.items() if name in self.command.clauses]
        self.notes += (f"{', '.join(swept)}: {text}" if swept else text,)


def _reason(choice: clustering.Choice) -> str:
    if choice.silhouette is None:
        return f"as no split gives two clusters of {clustering.SMALLEST_SENSE} distinct vectors or more"
    if choice.k == 1:
        return f"as the best split's silhouette, {choice.silhouette:.3f}, is under {clustering.WEAKEST_SILHOUETTE}"
    return f"which has the best silhouette, {choice.silhouette:.3f}"
