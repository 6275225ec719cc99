"""PREDICT: the words that a language model would put in a gap."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bertql.common.errors import BertqlError, Span, pointing_at
from bertql.common.marks import MarkedText, read_marks
from bertql.common.progress import Advance
from bertql.common.text import counted
from bertql.engine.analysis import Analysis, Items, Task
from bertql.engine.gap_words import Candidates, has_word_list, listed_words, words_of_pieces
from bertql.engine.kinds import TOKENS
from bertql.engine.language_models import HeadAnalysis, LanguageModelQuery, contexts_of, first_texts, windows_note
from bertql.engine.layers import Layer
from bertql.engine.scope import Scope
from bertql.engine.sets import Columns
from bertql.engine.source_texts import SourceTexts, repeated
from bertql.engine.space import Space
from bertql.engine.stored import StoredSet
from bertql.language.statements import Help
from bertql.language.syntax import Clause, Operand, Source, at_least_one
from bertql.readers.report import RowTally
from bertql.render.figures.chart import Chart
from bertql.render.figures.heatmaps import MAX_WRITTEN_ROWS
from bertql.render.schema import ResultSchema

if TYPE_CHECKING:
    from bertql.encoder.cloze import Gap

MAX_PROBABILITIES = 20_000_000
_RANKS_DRAWN = 20
_WORDS_AS_LINES = 8
_HOW_TO_MARK = 'Write [MASK] where the word should go, or mark a word: "Paris is the [capital] of France."'


@dataclass(frozen=True)
class Predict(LanguageModelQuery):
    operand: Operand | None = None
    top: Clause[int] | None = None
    candidates: Clause[tuple[Source, ...]] | None = None

    help = Help(
        "the words that the model would put in a gap.",
        'PREDICT "text with a [MASK]" [TOP 10] [AMONG words] [PREFIX "text"]\n'
        "PREDICT set of tokens …\n"
        "PREDICT FROM source [COLUMN name] …",
        'PREDICT "Paris is the [MASK] of France." TOP 5;',
    )

    def bind(self, scope: Scope) -> Analysis:
        return Predictions(self, scope)


@dataclass(frozen=True)
class _Ranking:
    """The words and their log probabilities, each as layer x prompt x rank. `numbers` index `words`."""

    words: pa.Array
    numbers: np.ndarray
    log_probabilities: np.ndarray


class Predictions(HeadAnalysis):
    axes = ("model", "layer")

    def __init__(self, query: Predict, scope: Scope) -> None:
        super().__init__(query, query.operand, scope)
        self.query, self.span = query, (query.from_source or query.operand or query).span
        self.source = SourceTexts(query.from_source.value, query, scope) if query.from_source else None
        self.places: Columns = {}
        if self.source:
            self.prompts, self.names = _marked_texts(self.source, self.span), pa.array(self.source.texts)
            self.places, self.notes = {"context_id": pa.array(self.source.context_ids)}, self.source.notes
        elif self.stored:
            self.prompts, self.names = _marked_tokens(self.stored), self.stored.rows["word"]
            self.places = self.stored.places(self.stored.rows, prefix="query_")
        elif self.text:
            self.prompts = [read_marks(self.text.text.strip(), self.span)]
            self.names = pa.array([self.alias or self.text.text])
            if not self.prompts[0].marked:
                raise BertqlError("the text has no mask", _HOW_TO_MARK, self.span)
        self.schema = ResultSchema(keys=("query", *self.places, "rank"), measures=("probability",))
        if not (self.source or (query.candidates and has_word_list(query.candidates))):
            query.require_no_layout("FROM or AMONG")
        top = at_least_one(query.top, None)
        words = query.candidates and listed_words(query.candidates, None if self.source else query, scope)

        self.bind_model(query)
        self._require_readable_left()
        self.candidates = None
        if words and query.candidates:
            with pointing_at(query.candidates.span):
                self.candidates = Candidates(words, self.prompts, self.clozes)
            self.notes += self.candidates.notes
        choices = len(self.candidates.words) if self.candidates else self.clozes.splitter.spelled_pieces
        self.top = min(choices, top or (choices if self.candidates else 10))

    def tasks(self, spaces: Sequence[Space]) -> list[Task]:
        """One forward pass serves every layer."""
        layers, candidates = [space.layer for space in spaces], self.candidates
        count = len(layers) * len(self.prompts) * (len(candidates.words) if candidates else self.top)
        if count > MAX_PROBABILITIES:
            hint = f"{'Shorten the list after AMONG' if candidates else 'Lower TOP'}, or take fewer texts or layers."
            raise BertqlError(f"that is {count:,} probabilities, and the limit is {MAX_PROBABILITIES:,}", hint)
        among = f" of {counted(len(candidates.words), 'word')}" if candidates else ""
        inputs = candidates.inputs if candidates else len(self.prompts)
        description = (
            f"top {self.top:,}{among} for {counted(len(self.prompts), 'gap')}, from {counted(inputs, 'input')}"
        )
        ranking: list[_Ranking] = []

        def at(index: int) -> Task:
            def compute(advance: Advance) -> Items:
                notes: tuple[str, ...] = ()
                if not ranking:
                    ranked, notes = self._rank(layers, advance)
                    ranking.append(ranked)
                return Items(self._rows(ranking[0], index), notes=notes)

            work = 1 if index else candidates.questions if candidates else len(self.prompts)
            return Task(f"{description}, {self.reader}", compute, work)

        return [at(index) for index in range(len(layers))]

    def task(self, space: Space) -> Task:
        return self.tasks([space])[0]

    def chart(self, table: pa.Table) -> Chart:
        schema = ResultSchema.of(table)
        table = table.select([*schema.axes, "query", *self.places, "rank", "word", "probability"])
        table, title = first_texts(table, list(self.places))
        is_ambiguous = len(table.group_by(["query", *self.places]).aggregate([])) > len(table["query"].unique())
        panels = ("query", *self.places) if is_ambiguous else ("query",)
        has_layers = len(table["layer"].unique()) > 1
        if has_layers and self.candidates and len(table["word"].unique()) <= _WORDS_AS_LINES:
            return Chart(table, "line", "layer", ("probability",), ("word",), title=title, panels=panels)
        table = table.filter(pc.field("rank") <= _RANKS_DRAWN)
        chart = Chart(table, "bar", "word", ("probability",), title=title, panels=panels)
        if not has_layers:
            return chart
        layers = table["layer"].unique()
        drawn = layers.take(np.arange(len(layers) - 1, -1, -ceil(len(layers) / MAX_WRITTEN_ROWS)))  # so that words show
        table = table.filter(pc.is_in(table["layer"], drawn))
        return replace(chart, table=table, kind="heatmap", x="rank", series=("layer",), labels="word")

    def _require_readable_left(self) -> None:
        if not self.shape.is_causal:
            return
        for number, prompt in enumerate(self.prompts):
            assert prompt.marked
            if prompt.masks and prompt.masks[0][0] < prompt.marked[0]:
                with pointing_at(self.span):
                    self.clozes.splitter.require_mask()
            if not prompt.marked[0] and not self.clozes.predicts_first_piece:
                where = f" in {self.source.places[number]}" if self.source else ""
                hint = "Give it a PREFIX to read first, such as a line break."
                raise BertqlError(f"a causal model has nothing to the left of the gap{where}", hint, self.span)

    def _rank(self, layers: Sequence[Layer], advance: Advance) -> tuple[_Ranking, tuple[str, ...]]:
        model = self.language_model(layers)
        window, long_texts = model.encoder.window, 0

        def gaps() -> Iterator[Gap]:
            nonlocal long_texts
            for gap in self.clozes.gaps(self.prompts, window):
                long_texts += len(gap.left) + len(gap.right) + (not self.shape.is_causal) > window
                yield gap

        if self.candidates:
            values = self.candidates.log_probabilities(model, gaps(), advance)
            order = np.argsort(-values, axis=2, kind="stable")[..., : self.top]
            ranking = _Ranking(pa.array(self.candidates.words), order, np.take_along_axis(values, order, axis=2))
        else:
            pieces, values = model.likeliest((self.clozes.at_gap(gap, window) for gap in gaps()), self.top, advance)
            ranking = _Ranking(*words_of_pieces(pieces, self.prompts, self.clozes), values)
        return ranking, windows_note(long_texts, window)

    def _rows(self, ranking: _Ranking, layer: int) -> pa.Table:
        prompts = np.repeat(np.arange(len(self.prompts)), self.top)
        columns = {
            "query": repeated(self.names, prompts),
            "rank": np.tile(np.arange(1, self.top + 1), len(self.prompts)),
            "word": ranking.words.take(ranking.numbers[layer].ravel()),
            "probability": np.exp(ranking.log_probabilities[layer].ravel(), dtype=np.float64),
            **{name: values.take(prompts) for name, values in self.places.items()},
        }
        return pa.table(columns | (self.source.other_columns(prompts, ["layer", *columns]) if self.source else {}))


def _marked_texts(source: SourceTexts, span: Span) -> list[MarkedText]:
    prompts, unmarked = [], RowTally()
    for text, place in zip(source.texts, source.places, strict=True):
        try:
            prompts.append(read_marks(text))
        except BertqlError as error:
            raise BertqlError(f"{place}: {error.message}", error.hint, span) from error
        if not prompts[-1].marked:
            unmarked.add(place)
    if unmarked.count:
        hint = f"{_HOW_TO_MARK} SQL can mend a table: FROM (SELECT replace(text, '<mask>', '[MASK]') FROM …)"
        raise BertqlError(f"{counted(unmarked.count, 'text')} without a mask: {unmarked}", hint, span)
    return prompts


def _marked_tokens(stored: StoredSet) -> list[MarkedText]:
    if stored.kind is not TOKENS:
        name = stored.collection.name
        hint = f"To predict each token, write {name}.tokens. If the texts have masks, write FROM {name}.contexts."
        raise BertqlError("a stored context has no mask", hint, stored.span)
    _, texts, context_of = contexts_of(stored)
    spans = zip(stored.rows["char_start"].to_pylist(), stored.rows["char_end"].to_pylist(), strict=True)
    return [_marked(texts[context], *span) for context, span in zip(context_of.tolist(), spans, strict=True)]


def _marked(text: str, start: int, end: int) -> MarkedText:
    """With SPLIT pieces, a token's span may hold the space before its word."""
    return MarkedText(text, (start + (text[start : start + 1] == " " and end - start > 1), end))
