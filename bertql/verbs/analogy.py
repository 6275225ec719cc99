"""ANALOGY set USING questions"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bertql.common.errors import BertqlError, pointing_at
from bertql.common.progress import Advance
from bertql.common.text import counted, listed
from bertql.engine.analysis import Analysis, Items, Task
from bertql.engine.kinds import CONTEXTS, WORDS
from bertql.engine.operands import bind_stored
from bertql.engine.scope import Scope
from bertql.engine.scores import Sample, Score, Stratum
from bertql.engine.sources import files_of, laid_out, table_of
from bertql.engine.space import Space
from bertql.engine.stored import StoredSet
from bertql.engine.sweep import SweepQuery
from bertql.kernels.analogies import Analogies
from bertql.kernels.geometry import unit
from bertql.kernels.search import Block, Ranks, TopK, paired_products
from bertql.kernels.statistics import mean_of
from bertql.language.statements import Help
from bertql.language.syntax import Clause, File, Operand, Source, TableLayout
from bertql.readers.analogies import ALL, ROLES, analogies_from_table, read_analogies
from bertql.render.figures.chart import Chart
from bertql.render.figures.factors import MAX_CATEGORIES
from bertql.render.schema import ResultSchema

_BATCH_QUESTIONS = 20_000
_MOST_LINES = 6
_MISSING_SHOWN = 3
# A question that cannot be asked has NULL for _correct.
_SUMMARY = f"""
    SELECT coalesce(section, '{ALL}') AS section, count(_correct) AS n, count(_correct) / count(*) AS coverage,
           avg(_correct::INT) AS accuracy
    FROM items GROUP BY ROLLUP (items.section) HAVING items.section IS DISTINCT FROM '{ALL}'
    ORDER BY grouping(items.section), min(_row)"""


@dataclass(frozen=True)
class Analogy(SweepQuery, TableLayout):
    operand: Operand
    using: Clause[Source] | None = None

    help = Help(
        "how often b - a + c is nearest to d, for questions of four words.",
        "ANALOGY set USING questions",
        "ANALOGY en USING (VALUES ('man', 'woman', 'king', 'queen'),\n"
        "                         ('he', 'she', 'man', 'woman')) LAYER -1 DETAIL;",
    )

    def bind(self, scope: Scope) -> Analysis:
        return Answering(self, scope)


class Answering(Analysis):
    schema = ResultSchema(keys=("section", *ROLES), measures=("rank",))
    unit_columns = ("c",)

    def __init__(self, query: Analogy, scope: Scope) -> None:
        self.detail = bool(query.detail)
        self.members = _distinct(bind_stored(query.operand, scope, WORDS, CONTEXTS))
        self.sets = [self.members]
        using = query.required(query.using, 'USING "questions-words.txt"')
        questions, positions = _looked_up(_read(using.value, query, scope), self.members)
        can_ask = positions.min(axis=1) >= 0
        if not can_ask.any():
            hint = "Build a vocabulary that has the words, with INGEST, ISOLATE or IMPORT, or loosen the filter."
            message = f"none of {counted(len(questions), 'question')} has all four in {self.members.label}"
            raise BertqlError(message, " ".join([*_missing(questions, positions, "It lacks {}."), hint]), using.span)
        self.positions, self.asked = positions[can_ask], questions.filter(can_ask)
        self.is_answerable = (self.positions[:, :3] != self.positions[:, 3:]).all(axis=1)
        # Without DETAIL the other questions stay as rows, which gives a section its coverage.
        self.rows = self.asked if self.detail else questions
        self.is_asked = can_ask[can_ask] if self.detail else can_ask
        left_out = (
            f"{len(questions) - len(self.asked):,} of {len(questions):,} questions are left out, for want of {{}}"
        )
        self.notes = tuple(_missing(questions, positions, left_out))
        if hopeless := int(np.sum(~self.is_answerable)):
            self.notes += (f"the answer is a, b or c, and so counts as missed, in {counted(hopeless, 'question')}",)
        # Questions recombine a few pairs of words, so those that ask about one word are not independent.
        self.stratum = Stratum(self.asked, np.arange(len(self.asked)), self.schema.keys, unit="c")
        accuracy = ("accuracy",)
        self.score = Score(
            _SUMMARY,
            ResultSchema(
                keys=("section",), measures=accuracy, higher_is_better=accuracy, headline="accuracy", unit="c"
            ),
            [self.stratum],
        )

    def task(self, space: Space) -> Task:
        starts = range(0, len(self.asked), _BATCH_QUESTIONS)

        def compute(_advance: Advance) -> Items:
            answers = [self._answers(space, self.positions[start : start + _BATCH_QUESTIONS]) for start in starts]
            nearest, ranks = np.concatenate(answers, axis=1)
            is_correct = nearest == self.positions[:, 3]
            of_rows = np.zeros(len(self.rows), bool)
            of_rows[self.is_asked] = is_correct
            columns = dict(zip(self.rows.column_names, self.rows.columns, strict=True))
            if self.detail:
                names = self.members.name_column(self.members.take(nearest.clip(0))).cast(pa.string())
                columns["nearest"] = pc.if_else(nearest >= 0, names, None)
                columns["rank"] = pa.array(ranks, mask=~self.is_answerable)
            columns |= {"_correct": pa.array(of_rows, mask=~self.is_asked), "_row": np.arange(len(self.rows))}
            return Items(pa.table(columns), lambda: list(self._samples(is_correct)))

        words = len(np.unique(self.positions[:, :3]))
        product = f"{words:,} x {len(self.members):,} vectors"
        return Task(f"{counted(len(self.asked), 'analogy question')}, from one matrix product of {product}", compute)

    def chart(self, table: pa.Table) -> Chart:
        sections = len(table["section"].unique())
        if sections > MAX_CATEGORIES:
            table, sections = table.filter(pc.equal(table["section"], ALL)), 1
        if sections > 1 and len(table["layer"].unique()) == 1:
            return Chart(table, "bar", "section", ("accuracy",), ("shift",))
        if sections > _MOST_LINES:
            return Chart(table, "heatmap", "layer", ("accuracy",), ("section",))
        return Chart(table, "line", "layer", ("accuracy",), ("section", "shift"), star=True)

    def _answers(self, space: Space, positions: np.ndarray) -> np.ndarray:
        """Two rows: each question's nearest member and, with DETAIL, the rank of the expected one."""
        distinct, places = np.unique(positions, return_inverse=True)
        search = Analogies(unit(space.vectors(self.members, distinct)), places[:, :3])
        top, rows = TopK(len(positions), 1), np.arange(len(positions))
        blocks = (Block.of(int(block[0]), unit(space.vectors(self.members, block))) for block in self.members.blocks())
        if not self.detail:
            search.scan(blocks, positions[:, :3], [top])
            return np.array([top.positions[:, 0], np.zeros_like(rows)])
        ranks = Ranks(positions[:, 3], paired_products(search.queries, search.words, rows, places[:, 3]))
        search.scan(blocks, positions[:, :3], [top, ranks])
        return np.array([top.positions[:, 0], ranks.ranks])

    def _samples(self, is_correct: np.ndarray) -> Iterator[Sample]:
        for section in self.rows["section"].unique().to_pylist():
            if section != ALL:
                own = np.flatnonzero(pc.equal(self.asked["section"], section).to_numpy())
                yield Sample([self.stratum.subset(own)], mean_of(is_correct[own]))
        yield Sample([self.stratum], mean_of(is_correct))


def _read(source: Source, layout: TableLayout, scope: Scope) -> pa.Table:
    with pointing_at(source.span):
        if isinstance(source, File):
            return read_analogies(files_of(source, layout), scope.notes)
        return analogies_from_table(laid_out(table_of(source, scope), layout))


def _distinct(members: StoredSet) -> StoredSet:
    """A second copy of a sentence would be an answer that leaving out a, b and c does not stop."""
    if members.kind is WORDS:
        return members
    return members.subset(np.sort(np.unique(members.first_copies(), return_index=True)[1]))


def _looked_up(questions: pa.Table, members: StoredSet) -> tuple[pa.Table, np.ndarray]:
    """The questions as the set spells its words, and question x role: where each stands in it, or -1."""
    written = pa.concat_arrays([questions[role].combine_chunks() for role in ROLES]).dictionary_encode()
    spelled = written.dictionary
    if members.kind is WORDS:
        spelled = pa.array(map(members.collection.cased, spelled.to_pylist()), pa.string())
    known = pa.chunked_array(members.name_column(members.rows)).cast(pa.string()).combine_chunks()
    found = pc.index_in(spelled, known).fill_null(-1).to_numpy().astype(np.int64)
    codes = written.indices.to_numpy().reshape(len(ROLES), len(questions))
    words = {role: spelled.take(own) for role, own in zip(ROLES, codes, strict=True)}
    return pa.table({"section": questions["section"], **words}), found[codes.T]


def _missing(questions: pa.Table, positions: np.ndarray, sentence: str) -> Iterator[str]:
    """The sentence, if the set lacks anything, with what the most questions need."""
    absent = [questions[role].filter(own < 0).combine_chunks() for role, own in zip(ROLES, positions.T, strict=True)]
    counts = pa.concat_arrays(absent).value_counts().sort("descending", by="counts")
    if len(counts):
        shown = [f'"{word[:40]}"' for word in counts.field("values")[:_MISSING_SHOWN].to_pylist()]
        others = len(counts) - len(shown)
        yield sentence.format(listed([*shown, *[counted(others, "other")] * bool(others)]))
