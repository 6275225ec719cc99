"""Between words and the pieces that fill a gap: the words after AMONG, and how a predicted piece reads."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from bertql.common.errors import BertqlError
from bertql.common.marks import MarkedText
from bertql.common.progress import Advance
from bertql.common.text import counted, normalize
from bertql.engine.scope import Scope
from bertql.engine.sources import files_of, words_of
from bertql.language.syntax import Clause, File, Source, TableLayout
from bertql.readers.report import RowTally
from bertql.readers.words import split_words

if TYPE_CHECKING:
    from bertql.encoder.cloze import ClozeMaker, Gap
    from bertql.encoder.language_model import LanguageModel

CONTINUES = "…"


def has_word_list(among: Clause[tuple[Source, ...]]) -> bool:
    return not all(_is_word(source, among) for source in among.value)


def listed_words(among: Clause[tuple[Source, ...]], layout: TableLayout | None, scope: Scope) -> list[str]:
    words: list[str] = []
    for source in among.value:
        if isinstance(source, File) and _is_word(source, among):
            words.append(normalize(source.path).strip())
            continue
        if isinstance(source, File):
            try:
                files_of(source)
            except BertqlError as error:
                error.hint = f"{error.hint or ''} For one word, write AMONG (SELECT 'word').".lstrip()
                raise
        words += words_of(source, scope, layout)
    if not any(words):
        raise BertqlError("AMONG has no words", 'List some, as in AMONG "he", "she".', among.span)
    return list(dict.fromkeys(filter(None, words)))


class Candidates:
    """A word's probability is the product over its pieces, each predicted with the later ones hidden."""

    def __init__(self, words: Sequence[str], prompts: Sequence[MarkedText], clozes: ClozeMaker) -> None:
        self._clozes, self._leads = clozes, clozes.leads(prompts)
        uses = Counter(self._leads)
        pieces = {lead: clozes.pieces_after(lead, words) for lead in uses}
        kept, unknown = [], RowTally()
        for number, word in enumerate(words):
            if all(spellings[number] for spellings in pieces.values()):
                kept.append(number)
            else:
                unknown.add(word)
        if not kept:
            hint = "Use a model that knows their script."
            raise BertqlError(f"the tokenizer can spell none of these words: {unknown}", hint)
        self.words = [words[number] for number in kept]
        note = f"{counted(unknown.count, 'word')} that the tokenizer cannot spell left out: {unknown}"
        self.notes = (note,) * bool(unknown.count)
        self._stages = {lead: clozes.stages([pieces[lead][number] for number in kept]) for lead in uses}
        self._word_of = {lead: np.concatenate([stage.words for stage in self._stages[lead]]) for lead in uses}
        self.inputs = sum(count * len(self._stages[lead]) for lead, count in uses.items())
        self.questions = sum(count * len(self._word_of[lead]) for lead, count in uses.items())

    def log_probabilities(self, model: LanguageModel, gaps: Iterable[Gap], advance: Advance) -> np.ndarray:
        """Layer x gap x word."""
        clozes = (
            self._clozes.at_gap(gap, model.encoder.window, stage)
            for gap, lead in zip(gaps, self._leads, strict=True)
            for stage in self._stages[lead]
        )
        of_pieces, size = model.log_probabilities(clozes, advance), len(self.words)
        cells = np.concatenate([number * size + self._word_of[lead] for number, lead in enumerate(self._leads)])
        return np.stack([np.bincount(cells, values).reshape(-1, size) for values in of_pieces])


def words_of_pieces(
    pieces: np.ndarray, prompts: Sequence[MarkedText], clozes: ClozeMaker
) -> tuple[pa.Array, np.ndarray]:
    """How the pieces read, given as layer x prompt x rank, and the index of each among those words."""
    leads = clozes.leads(prompts)
    is_telling = {lead: clozes.tells_endings_after(lead) for lead in set(leads)}
    telling = np.array([is_telling[lead] for lead in leads])
    distinct, numbers = np.unique(2 * pieces + telling[:, None], return_inverse=True)
    words = [_as_word(clozes.splitter.decoded(key // 2), bool(key % 2)) for key in distinct.tolist()]
    return pa.array(words, pa.string()), numbers.reshape(pieces.shape)


def _is_word(source: Source, among: Clause[tuple[Source, ...]]) -> bool:
    """One string names a file. In a longer list, a string is a word."""
    return isinstance(source, File) and source.encoding is None and len(among.value) > 1


def _as_word(text: str, tells_endings: bool) -> str:
    if not text.strip():
        return "<newline>" if "\n" in text else "<space>"
    is_ending = tells_endings and split_words("a" + text)[0][1] > 1
    return CONTINUES * is_ending + text.strip()
