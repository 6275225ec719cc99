"""MATCH set TO set"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bertql.analyses.base import SearchAnalysis, in_context
from bertql.common.errors import BertqlError
from bertql.engine.operands import bind_stored
from bertql.engine.scope import Scope
from bertql.engine.search import Search
from bertql.engine.space import Space
from bertql.language.syntax import Command
from bertql.render.figures.chart import Chart

OUTCOMES = ("itself", "original", "other")


class Match(SearchAnalysis):
    def __init__(self, command: Command, scope: Scope) -> None:
        super().__init__(command, scope)
        self.source = bind_stored(command.operands[0], scope)
        self.target = bind_stored(command.operands[1], scope, "words")
        self.sets = [self.target, self.source]
        self.known = np.flatnonzero(self.target.find(self.source.rows["word"]) >= 0)
        if not len(self.known):
            hint = "Match against a vocabulary in the same language."
            raise BertqlError(f"no word of {self.source.label} is in {self.target.label}", hint, self.target.span)
        shares = ", ".join(f"avg((outcome = '{outcome}')::INT) AS {outcome}" for outcome in OUTCOMES)
        self.summary = f"SELECT count(*) AS n, count(*) / any_value(_eligible) AS coverage, {shares} FROM items"
        self.score = "itself"

    def items(self, space: Space) -> pa.Table:
        scored = self.known[self.unfitted(self.source, self.known, space)]
        rows = self.source.take(scored)
        nearest = self.target.take(self._search(space, scored).nearest(1).positions[:, 0])["word"]
        original = rows["original"] if "original" in rows.column_names else pa.nulls(len(rows), pa.string())
        is_original = pc.equal(nearest, original).fill_null(False)
        outcome = pc.if_else(pc.equal(nearest, rows["word"]), "itself", pc.if_else(is_original, "original", "other"))
        columns = {"word": rows["word"], "original": original, "nearest": nearest, "outcome": outcome}
        if self.detail:
            columns |= in_context(self.source, rows) or {"context": pa.nulls(len(rows), pa.string())}
        eligible = self.unfitted(self.source, np.arange(len(self.source)), space).sum()
        return pa.table(columns | {"_eligible": np.full(len(rows), eligible)})

    def describe(self, space: Space) -> str:
        return self._search(space, self.known).describe("the nearest word")

    def chart(self, table: pa.Table) -> Chart:
        outcomes = OUTCOMES if "original" in self.source.rows.column_names else ("itself", "other")
        return Chart(table, "line", "layer", outcomes, ("shift", "metric"), star=True, y_label="share of matches")

    def _search(self, space: Space, scored: np.ndarray) -> Search:
        return Search(space, self.source.subset(scored), self.target)
