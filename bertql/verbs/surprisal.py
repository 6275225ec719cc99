"""SURPRISAL: how unexpected a language model finds each token, or a whole text."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from bertql.common.errors import BertqlError, pointing_at
from bertql.common.marks import Extent, read_marks, read_masks
from bertql.common.progress import Advance
from bertql.common.text import counted
from bertql.engine.analysis import Analysis, Items, Task
from bertql.engine.kinds import CONTEXT_TYPE, CONTEXTS, TOKENS
from bertql.engine.language_models import HeadAnalysis, LanguageModelQuery, contexts_of, first_texts, windows_note
from bertql.engine.scope import Scope
from bertql.engine.source_texts import SourceTexts
from bertql.engine.space import Space
from bertql.language.statements import Help
from bertql.language.syntax import Operand
from bertql.readers.words import SPLITTERS, split_words
from bertql.render.figures.chart import Chart
from bertql.render.schema import ResultSchema

_TOKENS_DRAWN = 60  # of each text
_TEXTS_AS_BARS = 30


@dataclass(frozen=True)
class Surprisal(LanguageModelQuery):
    operand: Operand | None = None

    help = Help(
        "how unexpected each token or text is, in nats.",
        'SURPRISAL "text" [PREFIX "text"]\nSURPRISAL set [DETAIL]\nSURPRISAL FROM source [COLUMN name] [DETAIL]',
        'SURPRISAL "The children ate a piece of cake.";',
    )

    def bind(self, scope: Scope) -> Analysis:
        return Surprisals(self, scope)


class Surprisals(HeadAnalysis):
    """`tokens` has text (an index into `texts`), position, word, char_start and char_end, or is None for sums."""

    axes = ("model",)

    def __init__(self, query: Surprisal, scope: Scope) -> None:
        super().__init__(query, query.operand, scope)
        self.source = SourceTexts(query.from_source.value, query, scope) if query.from_source else None
        if not self.source:
            query.require_no_layout("FROM")
        self.masks: Sequence[Extent] = ()
        self._bind_texts(bool(query.detail))
        keys = ("context_id",) if self.tokens is None else ("context_id", "position")
        self.schema = ResultSchema(keys=keys, measures=("surprisal",))
        self.bind_model(query)
        with pointing_at((query.operand or query).span):
            self._bind_pieces()

    def task(self, space: Space) -> Task:
        def compute(advance: Advance) -> Items:
            model = self.language_model([space.layer])
            window, pieces = model.encoder.window, self.pieces
            clozes = self.clozes.of_texts(self.texts, pieces, self.scored, window)
            surprisals = np.zeros(len(pieces.ids))
            surprisals[self.scored] = -model.log_probabilities(clozes, advance)[0]
            long_texts = int((np.diff(pieces.bounds) > window + self.shape.is_causal).sum())
            return Items(self._rows(surprisals), notes=windows_note(long_texts, window))

        count = int(self.scored.sum())
        inputs = (
            f"{counted(len(self.texts), 'text')}, with an input for each {'text' if self.shape.is_causal else 'piece'}"
        )
        return Task(f"the surprisal of {counted(count, 'piece')} in {inputs}, {self.reader}", compute, max(1, count))

    def chart(self, table: pa.Table) -> Chart:
        axes = ResultSchema.of(table).axes
        if self.tokens is None:
            table = table.select([*axes, "context", "pieces", "surprisal"])
            if len(self.texts) <= _TEXTS_AS_BARS:
                return Chart(table, "bar", "context", ("surprisal",), y_label="surprisal (nats)")
            return Chart(table, "scatter", "pieces", ("surprisal",), ("model",), y_label="surprisal (nats)")
        table, title = first_texts(table.select([*axes, "context_id", "position", "word", "surprisal"]), ["context_id"])
        places = table["context_id"].to_numpy().astype(np.int64) << 32 | table["position"].to_numpy()
        distinct = np.unique(places)
        is_early = np.searchsorted(distinct, places) - np.searchsorted(distinct, places >> 32 << 32) < _TOKENS_DRAWN
        if not is_early.all():
            title = f"{title}, to token {_TOKENS_DRAWN}" if title else f"the first {_TOKENS_DRAWN} tokens"
        panels = ("context_id",) * (len(self.texts) > 1)
        table = table.filter(is_early)
        return Chart(table, "bar", "word", ("surprisal",), y_label="surprisal (nats)", title=title, panels=panels)

    def _bind_texts(self, detail: bool) -> None:
        self.tokens: pa.Table | None = None
        if self.source:
            self.context_ids, self.texts, self.notes = self.source.context_ids, self.source.texts, self.source.notes
            self.tokens = self._split(self.source.spans) if detail else None
        elif self.stored:
            self.context_ids, self.texts, context_of = contexts_of(self.stored)
            if self.stored.kind is TOKENS:
                rows = self.stored.rows.select(["position", "word", "char_start", "char_end"])
                self.tokens = rows.append_column("text", pa.array(context_of))
            elif detail:
                self.tokens = self._split([None] * len(self.texts))
        elif text := self.text:
            is_context = bool(text.collection and text.collection.part == CONTEXTS.name)
            marks = read_masks(text.text.strip()) if is_context else read_marks(text.text.strip(), text.span)
            self.context_ids, self.texts, self.masks = np.zeros(1, np.int64), [marks.text], marks.masks
            if detail or not is_context:
                self.tokens = self._split([None], None if marks.marked in marks.masks else marks.marked)

    def _split(self, given: Sequence[Sequence[Extent] | None], marked: Extent | None = None) -> pa.Table:
        """As the collection splits its text and spells its words. A marked span is the only token of its text."""
        split = SPLITTERS.get(self.collection.options["split"], split_words) if self.collection else split_words
        rows: list[tuple[int, int, str, int, int]] = []
        for number, (text, own) in enumerate(zip(self.texts, given, strict=True)):
            spans, wholes = own or split(text), {*self.masks, *([marked] if marked else [])}
            if wholes:
                apart = [(start, end) for start, end in spans if all(end <= a or b <= start for a, b in wholes)]
                spans = sorted([*apart, *wholes])
            for position, (start, end) in enumerate(spans):
                if (start, end) not in self.masks and marked in (None, (start, end)):
                    word = self.collection.cased(text[start:end]) if self.collection else text[start:end]
                    rows.append((number, position, word, start, end))
        if not rows:
            raise BertqlError("the text has only masks", "To see what would fill a mask, use PREDICT.")
        return pa.table(
            list(map(list, zip(*rows, strict=True))), ["text", "position", "word", "char_start", "char_end"]
        )

    def _bind_pieces(self) -> None:
        """A piece counts once, towards the token in which it starts. White space counts towards the next token."""
        splitter = self.clozes.splitter
        self.pieces = pieces = splitter.split(self.texts, None, [self.masks] if self.masks else None)
        self.first, self.stop = pieces.bounds[:-1], pieces.bounds[1:]
        if self.tokens is not None:
            numbers, starts, ends = (self.tokens[name].to_numpy() for name in ("text", "char_start", "char_end"))
            texts = (self.texts[number] for number in numbers.tolist())
            starts = np.fromiter(map(_before_spaces, texts, starts.tolist(), strict=True), np.int64)
            self.first, self.stop = pieces.starting_in(numbers, starts, ends)
        size = len(pieces.ids) + 1
        self.scored = (
            np.cumsum(np.bincount(self.first, minlength=size) - np.bincount(self.stop, minlength=size))[:-1] > 0
        )
        if self.masks:
            self.scored &= pieces.ids != splitter.require_mask()
        self.is_missing = self.first == self.stop
        if self.tokens is not None and (count := int(self.is_missing.sum())):
            self.notes += (f"no surprisal for {counted(count, 'token')} in which no piece starts",)
        if not self.clozes.predicts_first_piece:
            openings = np.unique(pieces.bounds)[:-1]
            self.scored[openings] = False
            if self.tokens is not None:
                self.is_missing |= np.isin(self.first, openings)
            self.notes += ("without a PREFIX, nothing predicts a text's first piece, so it has no surprisal",)
        if count := int((pieces.ids[self.scored] == splitter.unknown_id).sum()):
            self.notes += (f"{counted(count, 'piece')} that the tokenizer cannot spell scored as its unknown token",)

    def _rows(self, surprisals: np.ndarray) -> pa.Table:
        sums, counts = (_range_sums(values, self.first, self.stop) for values in (surprisals, self.scored))
        surprisal = pa.array(sums, mask=self.is_missing | (counts == 0))
        if self.tokens is None:
            numbers = np.arange(len(self.texts))
            columns = {"context": pa.array(self.texts, pa.large_string()).cast(CONTEXT_TYPE), "pieces": counts}
        else:
            numbers = self.tokens["text"].to_numpy()
            columns = {name: self.tokens[name] for name in ("position", "word")}
        columns = {"context_id": self.context_ids[numbers], **columns, "surprisal": surprisal}
        return pa.table(columns | (self.source.other_columns(numbers, columns) if self.source else {}))


def _before_spaces(text: str, start: int) -> int:
    while start and text[start - 1].isspace():
        start -= 1
    return start


def _range_sums(values: np.ndarray, first: np.ndarray, stop: np.ndarray) -> np.ndarray:
    totals = np.append(0, np.cumsum(values))
    return totals[stop] - totals[first]
