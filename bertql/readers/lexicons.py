"""Pronunciation lexicons: a word, a tab, and IPA."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from bertql.common.errors import BertqlError
from bertql.readers.delimited import Cells
from bertql.readers.paths import SourceFile
from bertql.readers.word_tables import WordTable, read_word_table

_HEADINGS = ("ipa", "pronunciation", "pronunciations", "transcription", "phonemes", "phones", "uttale")
_LAYOUT_HINT = "A lexicon line is a word, a tab, and IPA, such as /kɑt/ or k ɑ t."
_ALTERNATIVE = re.compile(r"[,;~]|[/\]]\s*[/\[]")
_IGNORED = re.compile(
    r"[\s/\[\]()⁽⁾.‿|‖\-"  # delimiters and boundaries
    "ˈˌ'’\"ːˑ:\u0306"  # stress and length
    "0-9⁰¹²³⁴-⁹⁻˥-˩↗↘↑↓ꜛꜜ\u0300-\u0302\u0304\u030b\u030c\u030f\u1dc4-\u1dc9]"  # tone
)
_TIES = "\u035c\u0361"
_MARKS = "\u02b0-\u036f\u1d2c-\u1d6a\u1d9b-\u1dffⁿ"  # modifier letters and combining marks
_LETTER = rf"[^\W\d_A-Z{_MARKS}]"  # capitals mean ARPAbet or SAMPA
_PHONEME = re.compile(f"[{_MARKS}]*+{_LETTER}(?:[{_TIES}]{_LETTER}|[{_MARKS}])*+")


def read_lexicon(files: Sequence[SourceFile], notes: list[str] | None = None) -> dict[str, list[tuple[str, ...]]]:
    """Each word's distinct pronunciations, as phonemes without stress, tone, syllable or length marks."""
    lexicon: dict[str, list[tuple[str, ...]]] = {}
    for file in files:
        for word, phonemes in _entries(read_word_table(file, 2, _is_header, notes)):
            if phonemes not in lexicon.setdefault(word, []):
                lexicon[word].append(phonemes)
    return lexicon


def _is_header(row: Cells) -> bool:
    return any(cell.lower() in _HEADINGS for cell in row) and not any(cell.startswith(("/", "[")) for cell in row)


def _entries(table: WordTable) -> Iterator[tuple[str, tuple[str, ...]]]:
    ipa, word = table.named(*_HEADINGS), table.named("word", "ord")
    if len(table.text) < 2 or (len(table.text) > 2 and ipa is None):
        hint = f"{_LAYOUT_HINT} If there are other columns, add a header that names word and ipa."
        raise BertqlError(f"{table.origin} does not have one column of words and one of IPA", hint)
    word = next(column for column in table.text if column != ipa) if word is None else word
    ipa = next(column for column in table.text if column != word) if ipa is None else ipa
    cells = zip(table.filled(word, "word"), table.filled(ipa, "pronunciation"), strict=True)
    for row, (spelling, transcription) in enumerate(cells):
        if re.search(r"(^|\s)[/\[].+[/\]]$", spelling):
            raise table.error(row, f'"{spelling[:60]}" has IPA where the word belongs', _LAYOUT_HINT)
        # Spaces go before the split into phonemes, so the spaced and the unspaced layout cannot differ.
        decomposed = unicodedata.normalize("NFD", transcription).replace("g", "ɡ")
        alternatives = [sounds for part in _ALTERNATIVE.split(decomposed) if (sounds := _IGNORED.sub("", part))]
        for sounds in alternatives or [""]:
            phonemes = _PHONEME.findall(sounds)
            if not sounds or "".join(phonemes) != sounds:
                raise table.error(row, f'"{transcription[:60]}" is not IPA', _LAYOUT_HINT)
            yield spelling, tuple(unicodedata.normalize("NFC", phoneme) for phoneme in phonemes)
