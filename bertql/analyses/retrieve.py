"""RETRIEVE target FROM source USING pairs"""

import numpy as np
import pyarrow as pa

from bertql.analyses.base import SearchAnalysis, places
from bertql.analyses.links import link_tokens, link_words
from bertql.common.errors import BertqlError
from bertql.engine.dictionary import direction_hint, keyed_pairs
from bertql.engine.operands import bind_stored
from bertql.engine.ranking import rank, sharing_a_product
from bertql.engine.scope import Scope
from bertql.engine.search import Search
from bertql.engine.sources import pairs_of, required
from bertql.engine.space import Space
from bertql.language.syntax import Command
from bertql.render.figures.chart import Chart


class Retrieve(SearchAnalysis):
    def __init__(self, command: Command, scope: Scope) -> None:
        super().__init__(command, scope)
        target = bind_stored(command.operands[0], scope)
        source = bind_stored(command.operands[1], scope, target.part)
        self.sets = [target, source]
        self.cutoffs = self._cutoffs()
        using = required(command, "using", 'USING "dictionary.txt"')
        unique = command.clauses.get("unique")
        if unique and not source.is_tokens:
            hint = f"Leave it out, or write RETRIEVE {target.home.name}.tokens FROM {source.home.name}.tokens."
            raise BertqlError("UNIQUE is for tokens", hint, unique.span)

        pairs = keyed_pairs(pairs_of(using.arguments[0], using.arguments[1], scope), source, target, using.span)
        self.links = (
            link_tokens(source, target, pairs, bool(unique)) if source.is_tokens else link_words(source, target, pairs)
        )
        if not len(self.links.sources):
            hint = direction_hint(source, target)
            raise BertqlError(f"no pair links {source.label} to {target.label}", hint, using.span)

        precisions = "".join(f"avg((rank <= {k})::INT) AS p_at_{k}, " for k in self.cutoffs)
        self.summary = f"""SELECT count(*) AS n, count(*) / any_value(_listed) AS coverage, {precisions}
                           avg(1 / rank) AS mrr, avg(_copied::INT) AS copy_baseline FROM items"""
        self.score = f"p_at_{self.cutoffs[0]}"
        self._ranked: dict[Space, tuple[np.ndarray, ...]] = {}

    def items(self, space: Space) -> pa.Table:
        links = self.links
        usable = self.unfitted(links.source, links.sources, space)
        scored, first, query_of = np.unique(links.sources[usable], return_index=True, return_inverse=True)
        if space not in self._ranked:
            spaces = sharing_a_product(space, self.spaces, links.target)
            ranked = rank([self._search(one, scored) for one in spaces], query_of, links.targets[usable], self.detail)
            self._ranked.update(zip(spaces, ranked, strict=True))
        answers, ranks, nearest = self._ranked.pop(space)
        sources, targets = links.source.take(scored), links.target.take(answers)
        columns = {"source": sources["word"], "target": targets["word"], "rank": ranks}
        if self.detail:
            columns["nearest"] = links.target.take(nearest)["word"]
            columns |= places(links.source, sources)
            columns |= {"target_position": targets["position"]} if links.target.is_tokens else {}
        listed = int(self.unfitted(links.source, links.listed, space).sum())
        copied = np.logical_or.reduceat(links.copied[usable], first)
        return pa.table(columns | {"_copied": copied, "_listed": np.full(len(scored), listed)})

    def describe(self, space: Space) -> str:
        search = self._search(space, np.unique(self.links.sources))
        return search.describe("the rank of each translation", can_shortlist=False)

    def chart(self, table: pa.Table) -> Chart:
        precisions = tuple(f"p_at_{k}" for k in self.cutoffs)
        return Chart(table, "line", "layer", precisions, ("shift", "metric"), star=True, y_label="precision")

    def _search(self, space: Space, scored: np.ndarray) -> Search:
        return Search(space, self.links.source.subset(scored), self.links.target, skip_own=True)

    def _cutoffs(self) -> list[int]:
        clause = self.command.clauses.get("at")
        cutoffs = sorted({number.value for number in clause.arguments}) if clause else [1, 3, 10]
        if clause and cutoffs[0] < 1:
            raise BertqlError("AT must be at least 1", "Give a larger number.", clause.span)
        return cutoffs
