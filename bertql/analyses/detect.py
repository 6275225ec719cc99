"""DETECT: each word gets the label of the nearest set mean."""

import unicodedata
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from bertql.analyses.base import Analysis, places, stacked
from bertql.analyses.holdout import held_out, holdout_share
from bertql.common.errors import BertqlError
from bertql.engine.operands import bind, bind_all, bind_encoded, marked_span
from bertql.engine.scope import Scope
from bertql.engine.sets import MeanOf, StoredSet, VectorSet
from bertql.engine.space import Space
from bertql.kernels.geometry import unit
from bertql.language.syntax import Command, Text
from bertql.readers.words import SPLITTERS
from bertql.render.figures.chart import Chart

_ACCURACY = """
    WITH labels AS (
        SELECT label, min(_place) AS place, count(*) AS n, avg((predicted = label)::INT) AS accuracy
        FROM items GROUP BY label
    )
    SELECT label, n, accuracy
    FROM (FROM labels UNION ALL SELECT 'all', max(place) + 1, sum(n)::BIGINT, avg(accuracy) FROM labels)
    ORDER BY place"""


def detect(command: Command, scope: Scope) -> Analysis:
    return (Labelling if "among" in command.clauses else Accuracy)(command, scope)


class Labelling(Analysis):
    """DETECT "text" AMONG a, b"""

    sweeps = ("model", "layer")

    def __init__(self, command: Command, scope: Scope) -> None:
        super().__init__(command, scope)
        for name in command.clauses.keys() & {"holdout", "detail"}:
            hint = "It belongs to the accuracy score: DETECT en, no"
            raise BertqlError(f"DETECT with AMONG takes no {name.upper()}", hint, command.clauses[name].span)
        if len(command.operands) > 1:
            raise BertqlError("AMONG labels one text or set", "Run DETECT once for each.", command.operands[1].span)
        self.classes = _classes(bind_all(command.clauses["among"].arguments, scope))
        self.subject, self.positions = self._bind_subject()
        self.sets = [*self.classes, self.subject]

    def items(self, space: Space) -> pa.Table:
        label, margin = _classify(space, self.subject, _means(space, self.classes), self.classes)
        rows = self.subject.rows
        positions = pa.array(self.positions, pa.int64()) if self.positions else pa.nulls(len(rows), pa.int64())
        columns = {"position": positions, "word": rows["word"], "label": label, "margin": margin}
        return pa.table(columns | places(self.subject, rows))

    def describe(self, space: Space) -> str:
        return f"the means of {len(self.classes)} sets, then their cosines with {len(self.subject):,} vectors"

    def chart(self, table: pa.Table) -> Chart:
        return Chart(table, "bar", "word", ("margin",), ("label",))

    def _bind_subject(self) -> tuple[VectorSet, list[int]]:
        """The vectors to label and, for a text, their positions among its words."""
        operand = self.command.operands[0]
        if not isinstance(operand, Text):
            return bind(operand, self.scope), []
        text, marked = marked_span(operand.text, operand.span)
        spans = SPLITTERS["words"](text)
        positions = [position for position, (start, end) in enumerate(spans) if _is_readable(text[start:end])]
        if marked is None and len(spans) > 1 and positions:
            return bind_encoded(operand, text, [spans[position] for position in positions], self.scope), positions
        return bind(operand, self.scope), [sum(end <= marked[0] for _, end in spans) if marked else 0]


class Accuracy(Analysis):
    """DETECT a, b"""

    sweeps = ("model", "layer")
    summary = _ACCURACY
    score = "accuracy"
    groups = ("label",)

    def __init__(self, command: Command, scope: Scope) -> None:
        super().__init__(command, scope)
        self.sets = _classes(bind_all(command.operands, scope))
        share = holdout_share(command, 0.2)
        self.training: list[StoredSet] = []
        self.tests: list[StoredSet] = []
        for found in self.sets:
            if not isinstance(found, StoredSet) or len(found) < 2:
                hint = 'To label the words of a text, write: DETECT "text" AMONG en, no'
                raise BertqlError("a set needs two rows or more to hold some out", hint, found.span)
            if found.label == "all":
                raise BertqlError("the label all is taken by the mean", "Choose another with AS.", found.span)
            self.tests.append(found.subset(held_out(found.shuffle_keys(scope.seed, "holdout"), share)))
            self.training.append(found.without(self.tests[-1]))

    def items(self, space: Space) -> pa.Table:
        means, tables = _means(space, self.training), []
        for place, test in enumerate(self.tests):
            predicted, margin = _classify(space, test, means, self.sets)
            columns = {"word": test.rows["word"], "label": pa.repeat(test.label, len(test)), "predicted": predicted}
            tables.append(
                pa.table(columns | {"margin": margin, **places(test, test.rows), "_place": np.full(len(test), place)})
            )
        return stacked(tables)

    def describe(self, space: Space) -> str:
        training, tests = (sum(map(len, sets)) for sets in (self.training, self.tests))
        return f"the means of {training:,} vectors, then their cosines with {tests:,} held-out ones"

    def chart(self, table: pa.Table) -> Chart:
        return Chart(table, "line", "layer", ("accuracy",), ("label",), star=True)


def _is_readable(token: str) -> bool:
    """Tokenizers drop the control, format and replacement characters that pasted text often carries."""
    return any(unicodedata.category(letter)[0] not in "CMZ" and letter != "\ufffd" for letter in token)


def _classes(sets: list[VectorSet]) -> list[VectorSet]:
    if len(sets) < 2:
        hint = 'Write DETECT en, no for the accuracy, or DETECT "text" AMONG en, no to label a text.'
        raise BertqlError("DETECT needs two sets or more to choose between", hint, sets[0].span)
    return sets


def _means(space: Space, sets: Sequence[VectorSet]) -> np.ndarray:
    return unit(np.concatenate([space.vectors(MeanOf(found.label, found.span, found)) for found in sets]))


def _classify(
    space: Space, subject: VectorSet, means: np.ndarray, classes: Sequence[VectorSet]
) -> tuple[pa.Array, np.ndarray]:
    """The nearest mean's label, and its lead in cosine over the runner-up."""
    units = (unit(space.vectors(subject, block)) for block in subject.blocks())
    cosines = np.concatenate([np.einsum("ij,kj->ik", block, means, dtype=np.float64) for block in units])
    runner_up, best = np.sort(cosines, axis=1)[:, -2:].T
    return pa.array([found.label for found in classes]).take(cosines.argmax(axis=1)), best - runner_up
