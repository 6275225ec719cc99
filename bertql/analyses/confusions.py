"""CONFUSIONS word: its nearest words in spelling or sound."""

import pyarrow as pa

from bertql.analyses.base import Analysis
from bertql.common.errors import BertqlError
from bertql.common.text import listed
from bertql.engine.operands import bind, bind_stored
from bertql.engine.scope import Scope
from bertql.engine.shifts import whole_vocabulary
from bertql.engine.sources import cased, lexicon_of
from bertql.engine.space import Space
from bertql.language.syntax import Command, Text
from bertql.render.figures.chart import Chart

_NAMED_WORDS = 5
_SCHEMA = pa.schema([("word", pa.string()), ("confusion", pa.string()), ("distance", pa.float64())])


class Confusions(Analysis):
    sweeps = ("model",)

    def __init__(self, command: Command, scope: Scope) -> None:
        super().__init__(command, scope)
        operand = command.operands[0]
        if isinstance(operand, Text) and operand.home is None:
            raise BertqlError("a confusion set comes from a vocabulary", 'Name it, as in no:"spille".', operand.span)
        found = bind(operand, scope) if isinstance(operand, Text) else bind_stored(operand, scope)
        vocabulary = whole_vocabulary(found.leaves[0])
        if vocabulary is None:
            raise BertqlError(f"{found.label} has no vocabulary", "Name a collection with words.", operand.span)
        self.vocabulary = vocabulary
        self.sets = [vocabulary]
        self.words = list(dict.fromkeys(cased(found.rows["word"].to_pylist(), vocabulary.home)))
        self.lexicon = lexicon_of(command, vocabulary.home)

    def items(self, space: Space) -> pa.Table:
        from bertql.kernels.confusions import MAX_DISTANCE, confusion_sets

        vocabulary = self.vocabulary.rows["word"].to_pylist()
        sets = confusion_sets(self.words, vocabulary, self.lexicon)
        if lonely := [f'"{word}"' for word, confusions in zip(self.words, sets, strict=True) if not confusions]:
            named = (
                lonely
                if len(lonely) <= _NAMED_WORDS
                else [*lonely[:_NAMED_WORDS], f"{len(lonely) - _NAMED_WORDS:,} more"]
            )
            self.notes = (
                f"no word of {self.vocabulary.label} is within distance {MAX_DISTANCE} of {listed(named, 'or')}",
            )
        rows = [
            {"word": word, "confusion": vocabulary[place], "distance": distance}
            for word, confusions in zip(self.words, sets, strict=True)
            for place, distance in confusions
        ]
        return pa.Table.from_pylist(rows, _SCHEMA)

    def describe(self, space: Space) -> str:
        return f"edit distances of {len(self.words):,} x {len(self.vocabulary):,} words"

    def chart(self, table: pa.Table) -> Chart:
        return Chart(table, "bar", "confusion", ("distance",), ("word",))
