"""NEAREST set TO operand"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from bertql.analyses.base import SearchAnalysis, in_context, places
from bertql.common.errors import BertqlError
from bertql.engine.approximation import require_indexes
from bertql.engine.operands import at_least_one, bind
from bertql.engine.scope import Scope
from bertql.engine.search import Search
from bertql.engine.sets import StoredSet, SumOf
from bertql.engine.space import Space
from bertql.language.syntax import Command, Labelled, Text
from bertql.render.figures.chart import Chart

MAX_MATCHES = 20_000_000


class Nearest(SearchAnalysis):
    def __init__(self, command: Command, scope: Scope) -> None:
        super().__init__(command, scope)
        self.target, self.queries = (bind(operand, scope) for operand in command.operands)
        self.sets = [self.target, self.queries]
        written = command.operands[1]
        is_renamed_word = isinstance(written, Labelled) and isinstance(written.operand, Text)
        self.names_members = isinstance(self.queries, StoredSet) and not is_renamed_word
        self.top = at_least_one(command.clauses.get("top"), default=10)
        if (matches := len(self.queries) * min(self.top, len(self.target))) > MAX_MATCHES:
            hint = "Lower TOP, or filter the set after TO."
            raise BertqlError(f"that is {matches:,} matches, and the limit is {MAX_MATCHES:,}", hint, command.span)

    def expect(self, spaces: Sequence[Space]) -> None:
        super().expect(spaces)
        if clause := self.command.clauses.get("approx"):
            require_indexes(self.target, spaces, clause.span, self.scope)
        if isinstance(self.queries, SumOf) and any(space.metric == "euclidean" for space in spaces):
            self.notes = ("a sum is of unit vectors, so METRIC euclidean favours short vectors. Cosine ignores length",)

    def items(self, space: Space) -> pa.Table:
        matches = self._search(space).nearest(self.top)
        query, rank = np.nonzero(matches.positions >= 0)
        hits, queries = self.target.take(matches.positions[query, rank]), self.queries.take(query)
        return pa.table(
            {
                "query": queries["word"] if self.names_members else pa.repeat(self.queries.label, len(query)),
                "rank": rank + 1,
                "word": hits["word"],
                "similarity": matches.similarities[query, rank],
                **in_context(self.target, hits),
                **places(self.queries, queries, prefix="query_"),
            }
        )

    def describe(self, space: Space) -> str:
        return self._search(space).describe(f"top {self.top}")

    def chart(self, table: pa.Table) -> Chart:
        return Chart(table, "bar", "word", ("similarity",), ("query",))

    def _search(self, space: Space) -> Search:
        return Search(space, self.queries, self.target, skip_own=True, approximate="approx" in self.command.clauses)
