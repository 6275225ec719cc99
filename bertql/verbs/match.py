"""MATCH set TO set"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bertql.common.errors import BertqlError
from bertql.common.progress import Advance
from bertql.engine.analysis import SEARCH_AXES, Analysis, Items, Task, unfitted
from bertql.engine.kinds import CONTEXT_TYPE, OCCURRENCE, TOKENS, WORDS
from bertql.engine.operands import bind_stored
from bertql.engine.scope import Scope
from bertql.engine.scores import Sample, Score, Stratum
from bertql.engine.search import Search
from bertql.engine.space import Space
from bertql.engine.sweep import SweepQuery
from bertql.kernels.statistics import mean_of
from bertql.language.statements import Help
from bertql.language.syntax import Operand
from bertql.render.figures.chart import Chart
from bertql.render.schema import ResultSchema

OUTCOMES = ("itself", "original", "other")
_SHARES = ", ".join(f"avg((outcome = '{outcome}')::INT) AS {outcome}" for outcome in OUTCOMES)


@dataclass(frozen=True)
class Match(SweepQuery):
    source: Operand
    target: Operand

    help = Help(
        "whether a token's nearest static word is itself, the original or another.",
        "MATCH set TO set",
        "MATCH (en.tokens SAMPLE 200) TO en;",
    )

    def bind(self, scope: Scope) -> Analysis:
        return Matching(self, scope)


class Matching(Analysis):
    axes = SEARCH_AXES
    schema = ResultSchema(keys=("word", "context_id", "position"), occurrence=OCCURRENCE)

    def __init__(self, query: Match, scope: Scope) -> None:
        self.detail = bool(query.detail)
        self.source = bind_stored(query.source, scope, TOKENS, WORDS)
        self.target = bind_stored(query.target, scope, WORDS)
        self.sets = [self.target, self.source]
        self.has_originals = self.source.collection.verb == "corrupt" and self.source.kind is TOKENS
        self.known = np.flatnonzero(self.target.find(self.source.rows["word"]) >= 0)
        if not len(self.known):
            hint = "Match against a vocabulary in the same language."
            raise BertqlError(f"no word of {self.source.label} is in {self.target.label}", hint, self.target.span)
        self.score = Score(
            f"SELECT count(*) AS n, count(*) / any_value(_eligible) AS coverage, {_SHARES} FROM items",
            ResultSchema(measures=OUTCOMES, higher_is_better=OUTCOMES, headline="itself", unit=self.source.kind.unit),
            [Stratum.of(self.source, self.known)],
        )

    def task(self, space: Space) -> Task:
        usable = unfitted(self.source, np.arange(len(self.source)), space)
        scored = self.known[unfitted(self.source, self.known, space)]
        search = Search(space, self.source.subset(scored), self.target)

        def compute(_advance: Advance) -> Items:
            rows = self.source.take(scored)
            nearest = self.target.take(search.nearest(1).positions[:, 0])["word"]
            original = rows["original"] if self.has_originals else pa.nulls(len(rows), pa.string())
            is_itself, is_original = pc.equal(nearest, rows["word"]), pc.equal(nearest, original).fill_null(False)
            outcome = pc.if_else(is_itself, "itself", pc.if_else(is_original, "original", "other"))
            columns = {"word": rows["word"], "original": original, "nearest": nearest, "outcome": outcome}
            if self.detail:
                columns |= self.source.occurrences(rows) or {"context": pa.nulls(len(rows), CONTEXT_TYPE)}
            sample = Sample([Stratum.of(self.source, scored)], mean_of(is_itself.to_numpy()))
            return Items(pa.table(columns | {"_eligible": np.full(len(rows), usable.sum())}), lambda: [sample])

        return Task(search.describe("the nearest word"), compute)

    def chart(self, table: pa.Table) -> Chart:
        outcomes = OUTCOMES if self.has_originals else ("itself", "other")
        series = ("shift", "metric")
        return Chart(
            table, "line", "layer", outcomes, series, star=True, mark_lowest=("itself",), y_label="share of matches"
        )
