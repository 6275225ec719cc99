"""RETRIEVE target FROM source"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from bertql.common.errors import BertqlError
from bertql.common.progress import Advance
from bertql.engine.analysis import SEARCH_AXES, Analysis, Items, Task, unfitted
from bertql.engine.dictionary import direction_hint, keyed_pairs
from bertql.engine.kinds import CONTEXTS, TOKENS
from bertql.engine.links import Links, link_contexts, link_tokens, link_words
from bertql.engine.operands import bind_stored
from bertql.engine.ranking import rank, sharing_a_product
from bertql.engine.scope import Scope
from bertql.engine.scores import Sample, Score, Stratum
from bertql.engine.search import Path, Search
from bertql.engine.sources import pairs_of
from bertql.engine.space import Space
from bertql.engine.stored import StoredSet
from bertql.engine.sweep import SweepQuery
from bertql.kernels.statistics import mean_of
from bertql.language.statements import Help
from bertql.language.syntax import Clause, Flag, Operand, PairsLayout, Source, Value, distinct_values
from bertql.render.figures.chart import Chart
from bertql.render.schema import ResultSchema


@dataclass(frozen=True)
class Retrieve(SweepQuery, PairsLayout):
    target: Operand
    source: Operand
    using: Clause[Source] | None = None
    at: Clause[tuple[Value[int], ...]] | None = None
    unique: Flag | None = None

    help = Help(
        "how often a word's or a sentence's translation is among its nearest neighbours.",
        "RETRIEVE target FROM source USING pairs [REVERSED] [AT 1, 3, 10]\n"
        "RETRIEVE target.tokens FROM source.tokens USING pairs [UNIQUE]\n"
        "RETRIEVE target.contexts FROM source.contexts",
        "RETRIEVE no FROM en USING dictionary SHIFT none, mean PLOT;",
    )

    def bind(self, scope: Scope) -> Analysis:
        return Retrieval(self, scope)


class Retrieval(Analysis):
    axes = SEARCH_AXES
    schema = ResultSchema(keys=("source", "context_id", "position"), measures=("rank",))
    unit_columns = ("source",)

    def __init__(self, query: Retrieve, scope: Scope) -> None:
        self.detail = bool(query.detail)
        target = bind_stored(query.target, scope)
        source = bind_stored(query.source, scope, target.kind)
        self.sets = [target, source]
        cutoffs = sorted(distinct_values(query.at)) or [1, 3, 10]
        if query.at and cutoffs[0] < 1:
            raise BertqlError("AT must be at least 1", "Give a larger number.", query.at.span)
        self.cutoff, self.precisions = cutoffs[0], tuple(f"p_at_{k}" for k in cutoffs)
        self.links = _links(query, source, target, scope)
        precisions = "".join(f"avg((rank <= {k})::INT) AS p_at_{k}, " for k in cutoffs)
        measures = (*self.precisions, "mrr")
        self.score = Score(
            f"""SELECT count(*) AS n, count(*) / any_value(_listed) AS coverage, {precisions}
                avg(1 / rank) AS mrr, avg(_copied::INT) AS copy_baseline FROM items""",
            ResultSchema(measures=measures, higher_is_better=measures, headline=measures[0], unit=source.kind.unit),
            [Stratum.of(self.links.source, np.unique(self.links.sources))],
        )
        self._spaces: Sequence[Space] = ()
        self._ranked: dict[Space, tuple[np.ndarray, ...]] = {}

    def tasks(self, spaces: Sequence[Space]) -> list[Task]:
        self._spaces = spaces
        return super().tasks(spaces)

    def task(self, space: Space) -> Task:
        links = self.links
        usable = unfitted(links.source, links.sources, space)
        scored, first, query_of = np.unique(links.sources[usable], return_index=True, return_inverse=True)
        search = Search(space, links.source.subset(scored), links.target, skip_own=True)

        def compute(_advance: Advance) -> Items:
            if space not in self._ranked:
                spaces = sharing_a_product(space, self._spaces, links.target)
                ranked = rank(
                    [replace(search, space=one) for one in spaces], query_of, links.targets[usable], self.detail
                )
                self._ranked.update(zip(spaces, ranked, strict=True))
            answers, ranks, nearest = self._ranked.pop(space)
            listed = int(unfitted(links.source, links.listed, space).sum()) + links.absent
            hidden = {
                "_copied": np.logical_or.reduceat(links.copied[usable], first),
                "_listed": np.full(len(scored), listed),
            }
            columns = self._details(scored, answers, ranks, nearest) if self.detail else {"rank": ranks}
            sample = Sample([Stratum.of(links.source, scored)], mean_of(ranks <= self.cutoff))
            return Items(pa.table(columns | hidden), lambda: [sample])

        return Task(search.describe("the rank of each translation", Path.PRODUCT), compute)

    def chart(self, table: pa.Table) -> Chart:
        return Chart(table, "line", "layer", self.precisions, ("shift", "metric"), star=True, y_label="precision")

    def _details(
        self, scored: np.ndarray, answers: np.ndarray, ranks: np.ndarray, nearest: np.ndarray
    ) -> dict[str, Any]:
        source, target = self.links.source, self.links.target
        sources, targets = source.take(scored), target.take(answers)
        return {
            "source": source.name_column(sources),
            "target": target.name_column(targets),
            "rank": ranks,
            "nearest": target.name_column(target.take(nearest)),
            **source.places(sources),
            **({"target_position": targets["position"]} if target.kind is TOKENS else {}),
        }


def _links(query: Retrieve, source: StoredSet, target: StoredSet, scope: Scope) -> Links:
    if query.unique and source.kind is not TOKENS:
        hint = f"Leave it out, or write RETRIEVE {target.collection.name}.tokens FROM {source.collection.name}.tokens."
        raise BertqlError("UNIQUE is for tokens", hint, query.unique.span)
    if source.kind is CONTEXTS:
        if clause := query.using or query.reversed or query.columns or query.separator:
            raise BertqlError("contexts pair by their context_id", f"Leave {clause.name.upper()} out.", clause.span)
        return link_contexts(source, target)
    using = query.required(query.using, 'USING "dictionary.txt"')
    pairs = keyed_pairs(pairs_of(using.value, query, scope), source, target, using.span)
    if source.kind is TOKENS:
        links = link_tokens(source, target, pairs, bool(query.unique))
    else:
        links = link_words(source, target, pairs)
    if not len(links.sources):
        raise BertqlError(f"no pair links {source.label} to {target.label}", direction_hint(source, target), using.span)
    return links
