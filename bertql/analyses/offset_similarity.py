"""SIMILARITY set OFFSET -10..10: every token against its neighbour."""

import numpy as np
import pyarrow as pa

from bertql.analyses.base import Analysis, stacked
from bertql.analyses.similarity import MAX_PAIRS, Pairs, Similarity, pair_rows, summary_by
from bertql.common.errors import BertqlError
from bertql.engine.neighbours import NONE, Neighbours, bind_tokens
from bertql.engine.operands import at_least_one
from bertql.engine.scope import Scope
from bertql.engine.space import Space
from bertql.kernels.geometry import unit
from bertql.kernels.sampling import lowest
from bertql.language.syntax import Command
from bertql.render.figures.chart import Chart

_CENTRES_AT_ONCE = 8192


def similarity(command: Command, scope: Scope) -> Analysis:
    return (OffsetSimilarity if "offset" in command.clauses else Similarity)(command, scope)


class OffsetSimilarity(Analysis):
    summary = summary_by("token_offset, a, b")

    def __init__(self, command: Command, scope: Scope) -> None:
        super().__init__(command, scope)
        if len(command.operands) > 1 or "by_word" in command.clauses:
            hint = "Name one set, and leave out BY word."
            raise BertqlError("OFFSET pairs tokens of one set by their places", hint, command.clauses["offset"].span)
        self.neighbours = Neighbours(bind_tokens(command.operands[0], scope))
        if sample := command.clauses.get("sample"):
            centres = self.neighbours.centres
            chosen = lowest(centres.shuffle_keys(scope.seed, "sample"), at_least_one(sample))
            self.neighbours = Neighbours(centres.subset(chosen))
        self.centres = self.neighbours.centres
        self.sets = [self.centres]
        self.offsets = self.neighbours.offsets(command.clauses["offset"])
        if (pairs := len(self.centres) * len(self.offsets)) > (most := MAX_PAIRS * (1 if self.detail else 12)):
            raise BertqlError(f"that is {pairs:,} pairs, and the limit is {most:,}", "Add SAMPLE n.", command.span)

    def items(self, space: Space) -> pa.Table:
        partners = [self.neighbours.at(offset, self.centres).astype(np.int32) for offset in self.offsets]
        cosines, tables = self._cosines(space, partners), []
        for place, (offset, ids) in enumerate(zip(self.offsets, partners, strict=True)):
            rows = np.flatnonzero(ids != NONE)
            similarities = cosines[place, rows].astype(np.float64)
            if self.detail:
                table = pair_rows(Pairs(self.centres, self.neighbours.table, rows, ids[rows]), similarities, place)
            else:  # millions of pairs, so no more than the summary needs
                label = pa.DictionaryArray.from_arrays(np.zeros(len(rows), np.int8), [self.centres.label])
                places = np.full(len(rows), place, np.int16)
                table = pa.table({"a": label, "b": label, "similarity": similarities, "_place": places})
            tables.append(table.add_column(0, "token_offset", pa.repeat(offset, len(rows))))
        return stacked(tables)

    def describe(self, space: Space) -> str:
        return f"the cosines of {len(self.centres):,} tokens, each with up to {len(self.offsets):,} of its neighbours"

    def chart(self, table: pa.Table) -> Chart:
        x, series = ("token_offset", "layer") if len(self.offsets) > 1 else ("layer", "token_offset")
        return Chart(table, "line", x, ("mean",), (series,), y_label="mean cosine similarity")

    def _cosines(self, space: Space, partners: list[np.ndarray]) -> np.ndarray:
        """Offset x centre. A stretch of the corpus is read once, for all the offsets."""
        cosines = np.empty((len(partners), len(self.centres)), np.float32)
        for start in range(0, len(self.centres), _CENTRES_AT_ONCE):
            part = np.arange(start, min(start + _CENTRES_AT_ONCE, len(self.centres)))
            own = self.centres.ids_at(part)
            wanted = [np.where(ids[part] == NONE, own, ids[part]) for ids in partners]
            needed = np.unique(np.concatenate([own, *wanted]))
            vectors = unit(space.vectors(self.neighbours.table, needed))
            centres = vectors[np.searchsorted(needed, own)]
            for row, ids in zip(cosines, wanted, strict=True):
                row[part] = np.vecdot(centres, vectors[np.searchsorted(needed, ids)])
        return cosines.clip(-1, 1)
