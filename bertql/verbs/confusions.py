"""CONFUSIONS word: its nearest words in spelling or sound."""

from dataclasses import dataclass

import pyarrow as pa

from bertql.common.errors import BertqlError
from bertql.common.progress import Advance
from bertql.common.text import listed
from bertql.engine.analysis import Analysis, Items, Task
from bertql.engine.kinds import TOKENS, WORDS
from bertql.engine.operands import bind, bind_stored
from bertql.engine.scope import Scope
from bertql.engine.sources import lexicon_of
from bertql.engine.space import Space
from bertql.engine.stored import population_of
from bertql.engine.sweep import SweepQuery
from bertql.kernels.confusions import MAX_DISTANCE, confusion_sets
from bertql.language.statements import Help
from bertql.language.syntax import Clause, File, Operand, Text
from bertql.render.figures.chart import Chart
from bertql.render.schema import ResultSchema

_NAMED_WORDS = 5
_COLUMNS = pa.schema([("word", pa.string()), ("confusion", pa.string()), ("distance", pa.float64())])


@dataclass(frozen=True)
class Confusions(SweepQuery):
    words: Operand
    phones: Clause[File] | None = None

    help = Help(
        "the words that are spelled, or sound, most like a word.",
        'CONFUSIONS collection:"word" [PHONES "lexicon"]',
        'CONFUSIONS no:"kake";',
    )

    def bind(self, scope: Scope) -> Analysis:
        return ConfusionSets(self, scope)


class ConfusionSets(Analysis):
    axes = ("model",)
    schema = ResultSchema(keys=("word", "confusion"), measures=("distance",))

    def __init__(self, query: Confusions, scope: Scope) -> None:
        operand = query.words
        if isinstance(operand, Text) and operand.collection is None:
            raise BertqlError("a confusion set comes from a vocabulary", 'Name it, as in no:"spille".', operand.span)
        members = bind(operand, scope) if isinstance(operand, Text) else bind_stored(operand, scope, WORDS, TOKENS)
        vocabulary = population_of(members.leaves[0])
        if vocabulary is None or vocabulary.kind is not WORDS:
            raise BertqlError(f"{members.label} has no vocabulary", "Name a collection with words.", operand.span)
        self.vocabulary = vocabulary
        self.sets = [vocabulary]
        self.words = list(dict.fromkeys(map(vocabulary.collection.cased, members.rows["word"].to_pylist())))
        self.lexicon = lexicon_of(query.phones, vocabulary.collection, scope)

    def task(self, space: Space) -> Task:
        return Task(f"edit distances of {len(self.words):,} x {len(self.vocabulary):,} words", self._confusions)

    def chart(self, table: pa.Table) -> Chart:
        return Chart(table, "bar", "confusion", ("distance",), ("word",))

    def _confusions(self, _advance: Advance) -> Items:
        vocabulary = self.vocabulary.rows["word"].to_pylist()
        sets = dict(zip(self.words, confusion_sets(self.words, vocabulary, self.lexicon), strict=True))
        rows = [
            {"word": word, "confusion": vocabulary[place], "distance": distance}
            for word, confusions in sets.items()
            for place, distance in confusions
        ]
        lonely = [f'"{word}"' for word, confusions in sets.items() if not confusions]
        named = lonely[:_NAMED_WORDS] + [f"{len(lonely) - _NAMED_WORDS:,} more"] * (len(lonely) > _NAMED_WORDS)
        note = f"no word of {self.vocabulary.label} is within distance {MAX_DISTANCE} of {listed(named, 'or')}"
        return Items(pa.Table.from_pylist(rows, _COLUMNS), notes=(note,) if lonely else ())
