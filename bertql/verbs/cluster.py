"""CLUSTER set [K n]: the senses of a word, as k-means over its occurrences."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from bertql.common.errors import BertqlError
from bertql.engine.analysis import Analysis, Items, Task
from bertql.engine.kinds import CONTEXT_TYPE, CONTEXTS
from bertql.engine.maps import MAP_SCHEMA, sentences_for_map
from bertql.engine.operands import bind_stored
from bertql.engine.scope import Scope
from bertql.engine.space import Space
from bertql.engine.sweep import SweepQuery
from bertql.kernels import clustering
from bertql.kernels.geometry import unit
from bertql.language.statements import Help
from bertql.language.syntax import Clause, Operand, at_least_one
from bertql.render.figures.chart import Chart
from bertql.render.figures.palette import COLORS

MAX_POINTS = 200_000
MAX_K = 1000


@dataclass(frozen=True)
class Cluster(SweepQuery):
    members: Operand
    k: Clause[int] | None = None

    help = Help(
        "a word's senses, as groups of its occurrences. K is chosen if you give none.",
        "CLUSTER set [K n]",
        "CLUSTER (en.tokens WHERE word = 'bank');",
    )

    def bind(self, scope: Scope) -> Analysis:
        return KMeans(self, scope)


class KMeans(Analysis):
    schema = replace(MAP_SCHEMA, keys=("cluster", "word", "context_id", "position"), measures=("similarity",))

    def __init__(self, query: Cluster, scope: Scope) -> None:
        self.members, self.seed = bind_stored(query.members, scope), scope.seed
        self.sets = [self.members]
        if (size := len(self.members)) > MAX_POINTS:
            hint = "Filter the set, or sample it: CLUSTER (en.tokens SAMPLE 10000)"
            raise BertqlError(f"that is {size:,} vectors, and the limit is {MAX_POINTS:,}", hint, self.members.span)
        self.k = at_least_one(query.k, None)
        if query.k and query.k.value > min(size, MAX_K):
            cause = f"the set has only {size:,} to share out" if size < MAX_K else f"the limit is {MAX_K:,}"
            raise BertqlError(f"K is {self.k:,}, and {cause}", "Lower K, or leave it out.", query.k.span)
        self.order = np.argsort(self.members.shuffle_keys(scope.seed, "sample"), kind="stable")

    def task(self, space: Space) -> Task:
        k = f"K {self.k}" if self.k else f"K chosen from 1 to {clustering.MOST_CHOSEN} by silhouette"
        return Task(f"k-means of {len(self.members):,} vectors, with {k}", lambda _advance: self._clusters(space))

    def chart(self, table: pa.Table) -> Chart:
        # Clusters beyond the palette share a name, so that any K has a figure.
        names = [str(number) if number < len(COLORS) else "the rest" for number in table["cluster"].to_pylist()]
        table = table.set_column(table.schema.get_field_index("cluster"), "cluster", pa.array(names))
        has_many_words = "word" in table.column_names and len(table["word"].unique()) > 1
        return Chart(table, "scatter", "x", ("y",), ("cluster",), "word" if has_many_words else None, projection="pca")

    def _clusters(self, space: Space) -> Items:
        members = self.members
        points = np.concatenate([unit(space.vectors(members, block)) for block in members.blocks()])
        sample = clustering.distinct_sample(points, self.order)
        k, notes = self._k(sample)
        labels = clustering.cluster(points, sample, k, self.seed)
        similarity = clustering.centrality(points, labels)
        # The two members of a pair are equally central, but for rounding.
        ranked = np.lexsort((-similarity.round(6), labels))
        rows = members.take(ranked)
        place = sentences_for_map(members, rows, True) if members.kind is CONTEXTS else members.occurrences(rows)
        columns = {"cluster": labels[ranked] + 1, **members.names(rows)}
        columns.setdefault("context", place.pop("context", pa.nulls(len(rows), CONTEXT_TYPE)))
        x, y = clustering.flat_map(points, sample)[ranked].T
        return Items(pa.table(columns | {"similarity": similarity[ranked], **place, "_x": x, "_y": y}), notes=notes)

    def _k(self, sample: np.ndarray) -> tuple[int, tuple[str, ...]]:
        """With a note, unless it is the K that was asked for."""
        if self.k is None:
            choice = clustering.choose_k(sample, self.seed)
            return choice.k, (f"K {choice.k}, {_reason(choice)}",)
        if len(sample) < self.k:
            return len(sample), (f"K {len(sample)}, as the set has no more distinct vectors",)
        return self.k, ()


def _reason(choice: clustering.Choice) -> str:
    if choice.silhouette is None:
        return f"as no split gives two clusters of {clustering.SMALLEST_SENSE} distinct vectors or more"
    if choice.k == 1:
        return f"as the best split's silhouette, {choice.silhouette:.3f}, is under {clustering.WEAKEST_SILHOUETTE}"
    return f"which has the best silhouette, {choice.silhouette:.3f}"
