"""CORRELATE set USING pairs: agreement with human similarity scores."""

import numpy as np
import pyarrow as pa

from bertql.analyses.base import Analysis
from bertql.common.errors import BertqlError
from bertql.engine.operands import bind_stored
from bertql.engine.scope import Scope
from bertql.engine.sources import cased, pairs_of, required
from bertql.engine.space import Space
from bertql.language.syntax import Command
from bertql.render.figures.chart import Chart


class Correlate(Analysis):
    score = "spearman"

    def __init__(self, command: Command, scope: Scope) -> None:
        super().__init__(command, scope)
        self.words = bind_stored(command.operands[0], scope, "words")
        self.sets = [self.words]
        using = required(command, "using", 'USING "SimLex-999.txt"')
        pairs = pairs_of(using.arguments[0], using.arguments[1], scope).drop_null()
        if not len(pairs):
            raise BertqlError("these pairs have no scores", "A line is two words, then a number.", using.span)
        positions = np.array(
            [self.words.find(cased(pairs[side].to_pylist(), self.words.home)) for side in ("source", "target")]
        )
        known = positions.min(axis=0) >= 0
        if known.sum() < 2:
            hint = "Build a vocabulary that has the words, with INGEST or ISOLATE."
            raise BertqlError(
                f"{known.sum()} of {len(pairs):,} pairs have both words in {self.words.label}", hint, using.span
            )
        self.pairs, self.positions = pairs.filter(known), positions[:, known]
        # Equal values share the mean of their ranks.
        self.summary = f"""
            SELECT count(*) AS n, count(*) / {len(pairs)} AS coverage,
                   corr(score_rank, similarity_rank) AS spearman, corr(score, similarity) AS pearson
            FROM (SELECT *, rank() OVER (ORDER BY score) + count(*) OVER (PARTITION BY score) / 2 AS score_rank,
                  rank() OVER (ORDER BY similarity) + count(*) OVER (PARTITION BY similarity) / 2 AS similarity_rank
                  FROM items)"""

    def items(self, space: Space) -> pa.Table:
        return self.pairs.append_column("similarity", pa.array(space.cosines(self.words, self.words, *self.positions)))

    def describe(self, space: Space) -> str:
        return f"the cosines of {len(self.pairs):,} pairs"

    def chart(self, table: pa.Table) -> Chart:
        return Chart(table, "line", "layer", ("spearman", "pearson"), ("shift",), star=True, y_label="correlation")
