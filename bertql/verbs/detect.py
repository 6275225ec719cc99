"""DETECT: each word gets the label of the nearest set mean."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bertql.common.errors import BertqlError
from bertql.common.marks import read_marks
from bertql.common.progress import Advance
from bertql.engine.analysis import Analysis, Items, Task, stacked
from bertql.engine.holdout import held_rows, holdout_share
from bertql.engine.kinds import CONTEXTS, WORDS
from bertql.engine.operands import bind, bind_all, bind_beside, bind_spans
from bertql.engine.scope import Scope
from bertql.engine.scores import Sample, Score, Stratum
from bertql.engine.sets import MeanOf, VectorSet
from bertql.engine.space import Space
from bertql.engine.stored import StoredSet
from bertql.engine.sweep import SweepQuery
from bertql.kernels.geometry import unit
from bertql.kernels.statistics import mean_of, mean_of_means
from bertql.language.statements import Help
from bertql.language.syntax import Clause, Operand, Text
from bertql.readers.words import split_words
from bertql.render.figures.chart import Chart
from bertql.render.schema import ResultSchema

_ACCURACY = """
    WITH labels AS (
        SELECT label, min(_place) AS place, count(*) AS n, avg((predicted = label)::INT) AS accuracy
        FROM items GROUP BY label
    )
    SELECT label, n, accuracy
    FROM (FROM labels UNION ALL SELECT 'all', max(place) + 1, sum(n)::BIGINT, avg(accuracy) FROM labels)
    ORDER BY place"""


@dataclass(frozen=True)
class Detect(SweepQuery):
    operands: tuple[Operand, ...]
    among: Clause[tuple[Operand, ...]] | None = None
    holdout: Clause[float] | None = None

    help = Help(
        "label each word by the nearest set mean, or score that rule.",
        'DETECT "text" AMONG set, set …\nDETECT set, set … [HOLDOUT 0.2]',
        'DETECT "Jeg spiser gjerne a piece of cake" AMONG en, no;',
    )

    def bind(self, scope: Scope) -> Analysis:
        return Labelling(self, self.among.value, scope) if self.among else HeldOutAccuracy(self, scope)


class Labelling(Analysis):
    """DETECT "text" AMONG a, b"""

    axes = ("model", "layer")

    def __init__(self, query: Detect, among: Sequence[Operand], scope: Scope) -> None:
        if clause := query.holdout or query.detail:
            hint = "It belongs to the accuracy score: DETECT en, no"
            raise BertqlError(f"DETECT with AMONG takes no {clause.name.upper()}", hint, clause.span)
        if len(query.operands) > 1:
            raise BertqlError("AMONG labels one text or set", "Run DETECT once for each.", query.operands[1].span)
        self.classes = _classes(bind_all(among, scope))
        self.subject, self.positions = self._bind_subject(query.operands[0], scope)
        self.sets = [*self.classes, self.subject]
        is_text = self.subject.kind is WORDS
        keys = ("position", "word", "context_id")
        self.schema = ResultSchema(keys=keys, measures=("margin",), labelled_text=("word", "label") if is_text else ())

    def task(self, space: Space) -> Task:
        def compute(_advance: Advance) -> Items:
            label, margin = _classify(space, self.subject, _means(space, self.classes), self.classes)
            rows = self.subject.rows
            positions = pa.array(self.positions, pa.int64()) if self.positions else pa.nulls(len(rows), pa.int64())
            columns = {"position": positions, **self.subject.names(rows), "label": label, "margin": margin}
            return Items(pa.table(columns | self.subject.places(rows)))

        return Task(
            f"the means of {len(self.classes)} sets, then their cosines with {len(self.subject):,} vectors", compute
        )

    def chart(self, table: pa.Table) -> Chart:
        return Chart(table, "bar", "word" if "word" in table.column_names else "context", ("margin",), ("label",))

    def _bind_subject(self, operand: Operand, scope: Scope) -> tuple[VectorSet, list[int]]:
        """The vectors to label and, for a text, their positions among its words."""
        whole = bind_beside(operand, self.classes[0], scope) if _may_be_whole(operand, self.classes[0]) else None
        if whole is not None and (whole.kind is CONTEXTS or not isinstance(operand, Text)):
            return whole, []
        assert isinstance(operand, Text)
        marks = read_marks(operand.text, operand.span)
        spans = split_words(marks.text)
        positions = [position for position, (start, end) in enumerate(spans) if _is_readable(marks.text[start:end])]
        if marks.marked is None and len(spans) > 1 and positions:
            return bind_spans(operand, marks, [spans[position] for position in positions], scope), positions
        return bind(operand, scope), [sum(end <= marks.marked[0] for _, end in spans) if marks.marked else 0]


class HeldOutAccuracy(Analysis):
    """DETECT a, b"""

    axes = ("model", "layer")
    schema = ResultSchema(keys=("label", "word", "context_id", "position"), measures=("margin",))

    def __init__(self, query: Detect, scope: Scope) -> None:
        self.sets = _classes(bind_all(query.operands, scope))
        share = holdout_share(query.holdout, 0.2)
        self.training: list[StoredSet] = []
        self.tests: list[StoredSet] = []
        for members in self.sets:
            if not isinstance(members, StoredSet) or not (held := held_rows(members, share, scope.seed)).any():
                hint = 'To label the words of a text, write: DETECT "text" AMONG en, no'
                raise BertqlError("a set needs two different rows or more to hold some out", hint, members.span)
            if members.label == "all":
                raise BertqlError("the label all is taken by the mean", "Choose another with AS.", members.span)
            self.tests.append(members.subset(np.flatnonzero(held)))
            self.training.append(members.subset(np.flatnonzero(~held)))
        accuracy, unit = ("accuracy",), self.sets[0].kind.unit
        self.score = Score(
            _ACCURACY,
            ResultSchema(keys=("label",), measures=accuracy, higher_is_better=accuracy, headline="accuracy", unit=unit),
            [Stratum.of(test) for test in self.tests],
        )

    def task(self, space: Space) -> Task:
        training, tests = (sum(map(len, sets)) for sets in (self.training, self.tests))
        description = f"the means of {training:,} vectors, then their cosines with {tests:,} held-out ones"
        return Task(description, lambda _advance: self._predictions(space))

    def chart(self, table: pa.Table) -> Chart:
        return Chart(table, "line", "layer", ("accuracy",), ("label",), star=True)

    def _predictions(self, space: Space) -> Items:
        means, tables, hits = _means(space, self.training), [], []
        for place, test in enumerate(self.tests):
            predicted, margin = _classify(space, test, means, self.sets)
            columns = {**test.names(test.rows), "label": pa.repeat(test.label, len(test)), "predicted": predicted}
            tables.append(
                pa.table(columns | {"margin": margin, **test.places(test.rows), "_place": np.full(len(test), place)})
            )
            hits.append(pc.equal(predicted, test.label).to_numpy(zero_copy_only=False))
        strata = [Stratum.of(test) for test in self.tests]
        samples = [Sample([stratum], mean_of(own)) for stratum, own in zip(strata, hits, strict=True)]
        return Items(stacked(tables), lambda: [*samples, Sample(strata, mean_of_means(hits))])


def _may_be_whole(operand: Operand, first_class: VectorSet) -> bool:
    """A text is labelled word by word, unless it is a context or is to be labelled among contexts."""
    if not isinstance(operand, Text):
        return True
    return operand.collection.part == CONTEXTS.name if operand.collection else first_class.kind is CONTEXTS


def _is_readable(token: str) -> bool:
    """Tokenizers drop the control, format and replacement characters that pasted text often carries."""
    return any(unicodedata.category(letter)[0] not in "CMZ" and letter != "\ufffd" for letter in token)


def _classes(sets: list[VectorSet]) -> list[VectorSet]:
    if len(sets) < 2:
        hint = 'Write DETECT en, no for the accuracy, or DETECT "text" AMONG en, no to label a text.'
        raise BertqlError("DETECT needs two sets or more to choose between", hint, sets[0].span)
    return sets


def _means(space: Space, sets: Sequence[VectorSet]) -> np.ndarray:
    return unit(np.concatenate([space.vectors(MeanOf.of(members)) for members in sets]))


def _classify(
    space: Space, subject: VectorSet, means: np.ndarray, classes: Sequence[VectorSet]
) -> tuple[pa.Array, np.ndarray]:
    """The nearest mean's label, and its lead in cosine over the runner-up."""
    units = (unit(space.vectors(subject, block)) for block in subject.blocks())
    cosines = np.concatenate([np.einsum("ij,kj->ik", block, means, dtype=np.float64) for block in units])
    runner_up, best = np.sort(cosines, axis=1)[:, -2:].T
    return pa.array([members.label for members in classes]).take(cosines.argmax(axis=1)), best - runner_up
