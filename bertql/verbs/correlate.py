"""CORRELATE: how well cosines agree with people's scores, of word pairs or of rows that share a context_id."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bertql.common.errors import BertqlError
from bertql.common.progress import Advance
from bertql.engine.analysis import Analysis, Items, Task, fitted_note
from bertql.engine.kinds import CONTEXTS, TOKENS, WORDS
from bertql.engine.labels import label_name, labels_of
from bertql.engine.operands import bind_stored, bind_tokens
from bertql.engine.parallel import shared_contexts
from bertql.engine.scope import Scope
from bertql.engine.scores import Sample, Score, Stratum
from bertql.engine.sources import pairs_of
from bertql.engine.space import Space
from bertql.engine.stored import StoredSet
from bertql.engine.sweep import SweepQuery
from bertql.kernels.statistics import spearman_of
from bertql.language.statements import Help
from bertql.language.syntax import Clause, Operand, PairsLayout, Source, SqlText
from bertql.render.figures.chart import Chart
from bertql.render.schema import ResultSchema
from bertql.render.values import is_numeric

# Equal values share the mean of their ranks.
_RANKED = """
    SELECT *, rank() OVER (ORDER BY _number) + (count(*) OVER (PARTITION BY _number) - 1) / 2 AS score_rank,
           rank() OVER (ORDER BY similarity) + (count(*) OVER (PARTITION BY similarity) - 1) / 2 AS similarity_rank
    FROM (SELECT *, _number = max(_number) OVER () AS positive FROM items)"""
_TWO_CLASSES = """,
    (avg(similarity_rank) FILTER (positive) - (countif(positive) + 1) / 2) / countif(NOT positive) AS auc,
    1 - least(min(errors), countif(NOT positive)) / count(*) AS accuracy"""
# Of calling positive all that is more similar than this row.
_ERRORS = """
    countif(positive) OVER (ORDER BY similarity) + countif(NOT positive) OVER ()
    - countif(NOT positive) OVER (ORDER BY similarity) AS errors"""


@dataclass(frozen=True)
class Correlate(SweepQuery, PairsLayout):
    operands: tuple[Operand, ...]
    using: Clause[Source] | None = None
    for_label: Clause[str | SqlText] | None = None

    help = Help(
        "how well cosines agree with the scores of word pairs, sentence pairs or spans.",
        "CORRELATE set USING pairs\nCORRELATE a.contexts, b.contexts FOR column",
        "CORRELATE en USING (VALUES ('king', 'queen', 9), ('cake', 'bread', 7),\n"
        "                           ('cake', 'coffee', 5), ('king', 'cake', 1));",
    )

    def bind(self, scope: Scope) -> Analysis:
        if len(self.operands) == 1 and not self.for_label:
            return _of_word_pairs(self, scope)
        if len(self.operands) != 2 or self.using or self.reversed or self.columns or self.separator:
            hint = "Write CORRELATE en USING pairs, or CORRELATE a.contexts, b.contexts FOR score."
            raise BertqlError("CORRELATE takes one set and USING, or two sets and FOR", hint, self.span)
        return _of_rows(self, scope)


class Correlation(Analysis):
    """`pairs` has a row for each of `positions`, with its `score` and that score as `_number`."""

    unit_columns = ("source", "target")

    def __init__(
        self, sets: Sequence[StoredSet], positions: Sequence[np.ndarray], pairs: pa.Table, stratum: Stratum, given: int
    ) -> None:
        self.sets, self.positions, self.pairs, self.stratum = sets, positions, pairs, stratum
        self.schema = ResultSchema(keys=("source", "target", "context_id"), measures=("score", "similarity"))
        has_two_classes = len(sets) == 2 and len(pairs["_number"].unique()) == 2
        self.measures = ("spearman", "pearson", *(("auc", "accuracy") if has_two_classes else ()))
        unit = sets[0].kind.unit
        self.score = Score(
            f"""SELECT count(*) AS n, count(*) / {given} AS coverage, corr(score_rank, similarity_rank) AS spearman,
                corr(_number, similarity) AS pearson{_TWO_CLASSES * has_two_classes}
                FROM (SELECT *, {_ERRORS * has_two_classes} FROM ({_RANKED}))""",
            ResultSchema(measures=self.measures, higher_is_better=self.measures, headline="spearman", unit=unit),
            [stratum],
        )

    def task(self, space: Space) -> Task:
        def compute(_advance: Advance) -> Items:
            cosines = space.cosines(self.sets[0], self.sets[-1], self.positions[0], self.positions[1])
            return Items(
                self.pairs.append_column("similarity", pa.array(cosines)),
                lambda: [Sample([self.stratum], spearman_of(self.pairs["_number"].to_numpy(), cosines))],
                fitted_note(space),
            )

        return Task(f"the cosines of {len(self.pairs):,} pairs", compute)

    def chart(self, table: pa.Table) -> Chart:
        label = "score" if "auc" in self.measures else "correlation"
        return Chart(table, "line", "layer", self.measures, ("shift",), star=True, y_label=label)


def _of_word_pairs(query: Correlate, scope: Scope) -> Correlation:
    words = bind_stored(query.operands[0], scope, WORDS)
    using = query.required(query.using, 'USING "SimLex-999.txt"')
    pairs = pairs_of(using.value, query, scope).drop_null()
    if not len(pairs):
        raise BertqlError("these pairs have no scores", "A line is two words, then a number.", using.span)
    sides = (list(map(words.collection.cased, pairs[side].to_pylist())) for side in ("source", "target"))
    positions = np.array([words.find(side) for side in sides])
    known = positions.min(axis=0) >= 0
    if known.sum() < 2:
        hint = "Build a vocabulary that has the words, with INGEST or ISOLATE."
        raise BertqlError(f"{known.sum()} of {len(pairs):,} pairs have both words in {words.label}", hint, using.span)
    scored = pairs.append_column("_number", pairs["score"]).filter(known)
    left, right = positions[:, known]
    stratum = Stratum.of(words, left, partner=Stratum.of(words, right))
    return Correlation([words], [left, right], scored, stratum, len(pairs))


def _of_rows(query: Correlate, scope: Scope) -> Correlation:
    a = bind_tokens(query.operands[0], scope, CONTEXTS)
    b = bind_tokens(query.operands[1], scope) if a.kind is TOKENS else bind_stored(query.operands[1], scope, CONTEXTS)
    for members in (a, b):
        if members.kind is TOKENS and not members.collection.options.get("span"):
            hint = f"Write {members.collection.name}.contexts, or mark one span in each row with INGEST … SPAN."
            raise BertqlError(f"{members.collection.name} has many tokens to a context", hint, members.span)
    clause = query.required(query.for_label, "FOR score")
    labels = labels_of(a, clause, scope)
    numbers = _as_numbers(labels, clause)
    in_a, in_b = shared_contexts(a, b)
    has_label = np.isfinite(numbers.take(in_a))
    in_a, in_b = in_a[has_label], in_b[has_label]
    if len(np.unique(numbers[in_a])) < 2:
        message = f"{label_name(clause)} has fewer than two values in the {len(in_a):,} rows that both sets have"
        raise BertqlError(message, "Choose another column, or loosen the filters.", clause.span)
    pairs = pa.table({"context_id": a.take(in_a)["context_id"], "score": labels.take(in_a), "_number": numbers[in_a]})
    return Correlation([a, b], [in_a, in_b], pairs, Stratum.of(a, in_a), int(np.isfinite(numbers).sum()))


def _as_numbers(labels: pa.ChunkedArray, clause: Clause[str | SqlText]) -> np.ndarray:
    """NaN for NULL. Of two values that are not numbers, the greater is 1 and the other 0."""
    if is_numeric(labels.type):
        return labels.cast(pa.float64(), safe=False).to_numpy()
    if len(values := labels.drop_null().unique()) > 2:
        hint = f"Cast it, as in FOR ({label_name(clause)}::DOUBLE), or make two classes of it with a condition."
        raise BertqlError(f"{label_name(clause)} holds neither numbers nor two classes", hint, clause.span)
    return (
        pc.index_in(labels, values.sort()).cast(pa.float64()).to_numpy()
        if len(values)
        else np.full(len(labels), np.nan)
    )
