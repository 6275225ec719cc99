"""NEAREST set TO operand"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from bertql.common.errors import BertqlError
from bertql.engine.analysis import SEARCH_AXES, Analysis, Items, Task
from bertql.engine.approximation import require_indexes
from bertql.engine.kinds import OCCURRENCE
from bertql.engine.operands import bind, bind_beside
from bertql.engine.scope import Scope
from bertql.engine.search import Search
from bertql.engine.sets import SumOf
from bertql.engine.space import Space
from bertql.engine.stored import StoredSet
from bertql.engine.sweep import SweepQuery
from bertql.language.statements import Help
from bertql.language.syntax import Clause, Flag, Labelled, Operand, Text, at_least_one
from bertql.render.figures.chart import Chart
from bertql.render.schema import ResultSchema

MAX_MATCHES = 20_000_000


@dataclass(frozen=True)
class Nearest(SweepQuery):
    target: Operand
    queries: Operand
    top: Clause[int] | None = None
    approx: Flag | None = None

    help = Help(
        "the members of a set that lie closest to a vector.",
        "NEAREST set TO operand [TOP 10] [APPROX]",
        'NEAREST no TO en:"cake" LAYER 7 SHIFT mean;',
    )

    def bind(self, scope: Scope) -> Analysis:
        return NearestMatches(self, scope)


class NearestMatches(Analysis):
    axes = SEARCH_AXES
    schema = ResultSchema(
        keys=("query", "query_context_id", "query_position", "rank"), measures=("similarity",), occurrence=OCCURRENCE
    )

    def __init__(self, query: Nearest, scope: Scope) -> None:
        self.query, self.scope = query, scope
        self.target = bind(query.target, scope)
        self.queries = bind_beside(query.queries, self.target, scope)
        self.sets = [self.target, self.queries]
        is_renamed_word = isinstance(query.queries, Labelled) and isinstance(query.queries.operand, Text)
        self.names_members = len(self.queries) > 1 or (isinstance(self.queries, StoredSet) and not is_renamed_word)
        self.top = at_least_one(query.top, 10)
        if (matches := len(self.queries) * min(self.top, len(self.target))) > MAX_MATCHES:
            hint = "Lower TOP, or filter the set after TO."
            raise BertqlError(f"that is {matches:,} matches, and the limit is {MAX_MATCHES:,}", hint, query.span)

    def tasks(self, spaces: Sequence[Space]) -> list[Task]:
        if self.query.approx:
            require_indexes(self.target, spaces, self.query.approx.span, self.scope)
        if isinstance(self.queries, SumOf):
            by_length = dict.fromkeys(space.metric.name for space in spaces if not space.metric.ignores_length)
            note = "a sum is of unit vectors, so METRIC {} favours short vectors. Cosine ignores length"
            self.notes = tuple(map(note.format, by_length))
        return super().tasks(spaces)

    def task(self, space: Space) -> Task:
        search = Search(space, self.queries, self.target, skip_own=True, approximate=bool(self.query.approx))
        return Task(search.describe(f"top {self.top}"), lambda _advance: self._matches(search))

    def chart(self, table: pa.Table) -> Chart:
        return Chart(table, "bar", "word" if "word" in table.column_names else "context", ("similarity",), ("query",))

    def _matches(self, search: Search) -> Items:
        matches = search.nearest(self.top)
        query, rank = np.nonzero(matches.positions >= 0)
        hits, queries = self.target.take(matches.positions[query, rank]), self.queries.take(query)
        columns = {
            "query": self.queries.name_column(queries)
            if self.names_members
            else pa.repeat(pa.scalar(self.queries.label, pa.string()), len(query)),
            "rank": rank + 1,
            **self.target.names(hits),
            "similarity": matches.similarities[query, rank],
            **self.target.occurrences(hits),
            **self.queries.places(queries, prefix="query_"),
        }
        return Items(pa.table(columns))
