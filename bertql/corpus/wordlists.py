"""Word lists: one word a line, maybe under a header or beside a count."""

from collections.abc import Iterable, Sequence
from itertools import chain

import pyarrow as pa

from bertql.corpus.paths import SourceFile
from bertql.corpus.rows import Row, Sheet, read_sheet, sheet_from_table
from bertql.errors import BertqlError

_HEADINGS = ("word", "words", "ord")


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
    return sheet.filled(column, "word") if sheet.unit == "line" else sheet.columns[column]
