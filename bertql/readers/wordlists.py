"""Word lists: one word a line, maybe under a header or beside a count."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain

import pyarrow as pa

from bertql.common.errors import BertqlError
from bertql.readers.headers import Row
from bertql.readers.paths import SourceFile
from bertql.readers.rows import Sheet, read_sheet, sheet_from_table

_HEADINGS = ("word", "words", "ord")
# These are words as well, so above a single column they are a heading only if no other line has a capital.
_CAPITAL_HEADING = re.compile(r"(lemma|token|term|form|type|item|entry|entrie)s?|vocab(ulary)?|word ?list|ordliste")
_TOTAL = re.compile(r"((grand|sub) ?)?(totals?|sum)|totalt|totalsum|i alt|all|summa|summe|gesamt|σ")
_GROUPED = re.compile(r"[1-9]\d{0,2}([\s,.'’]\d{3})+")
_ROUNDING = 0.99


def read_words(files: Sequence[SourceFile]) -> list[str]:
    """The words in file order, without repeats."""
    return _distinct(chain.from_iterable(_words(read_sheet(file, 1, _is_header)) for file in files))


def words_from_table(table: pa.Table) -> list[str]:
    """The column named word, or else the first column of text. Nulls are left out, like a file's blank lines."""
    return _distinct(_words(sheet_from_table(table)))


def _distinct(words: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, words)))


def _is_header(row: Row) -> bool:
    return any(cell.lower() in _HEADINGS for cell in row)


def _words(sheet: Sheet) -> list[str]:
    column = sheet.named(*_HEADINGS)
    if column is None and not sheet.text:
        raise BertqlError(f"{sheet.origin} has no column of words", "If the words are numbers, name their column word.")
    column = sheet.text[0] if column is None else column
    if sheet.unit != "line":
        return sheet.columns[column]
    words = sheet.filled(column, "word")
    if not sheet.names and not sheet.numeric and sheet.top_stands_out and _CAPITAL_HEADING.fullmatch(words[0].lower()):
        return words[1:]
    totals = [row for row in (0, len(words) - 1) if _is_total(sheet, row, words[row])]
    return [word for row, word in enumerate(words) if row not in totals]


def _is_total(sheet: Sheet, row: int, word: str) -> bool:
    """The word "total" has a count of its own. A total's is that of all the other rows, or more if some are cut."""
    if len(sheet.numbers) < 3 or not _TOTAL.fullmatch(word.lower().rstrip(": ")):
        return False
    for column in sheet.numeric:
        values = [_magnitude(cell) for cell in sheet.columns[column]]
        others = sum(values) - values[row]
        is_rank = max(values) - min(values) == len(set(values)) - 1 == len(values) - 1 and min(values) <= 1
        if others and not is_rank and values[row] >= _ROUNDING * others:
            return True
    return False


def _magnitude(cell: str) -> float:
    """A count or a share, whatever marks its thousands and decimals."""
    ungrouped = re.sub(r"\D", "", cell) if _GROUPED.fullmatch(cell) else cell
    try:
        return float(ungrouped.replace(",", ".").rstrip(" %"))
    except ValueError:
        return 0
