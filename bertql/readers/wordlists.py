"""Word lists: one word a line, maybe under a header or beside a count."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain

import pyarrow as pa

from bertql.common.errors import BertqlError
from bertql.readers.delimited import Cells
from bertql.readers.paths import SourceFile
from bertql.readers.word_tables import WordTable, read_word_table, word_table

_HEADINGS = ("word", "words", "ord")
_SYNONYMS = ("lemma", "token", "term", "form")
# These are words as well, so above a single column they are a heading only if no other line has a capital.
_CAPITAL_HEADING = re.compile(r"(lemma|token|term|form|type|item|entry|entrie)s?|vocab(ulary)?|word ?list|ordliste")
_TOTAL = re.compile(r"((grand|sub) ?)?(totals?|sum)|totalt|totalsum|i alt|all|summa|summe|gesamt|σ")
_GROUPED = re.compile(r"[1-9]\d{0,2}([\s,.'’]\d{3})+")
_ROUNDING = 0.99


def read_words(files: Sequence[SourceFile], notes: list[str] | None = None) -> list[str]:
    """The words in file order, without repeats."""
    return _distinct(chain.from_iterable(_words(read_word_table(file, 1, _is_header, notes)) for file in files))


def words_from_table(table: pa.Table) -> list[str]:
    """The column named word, or else the only one that could be. Nulls are left out, like a file's blank lines."""
    return _distinct(_words(word_table(table)))


def _distinct(words: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, words)))


def _is_header(row: Cells) -> bool:
    return any(cell.lower() in _HEADINGS for cell in row)


def _words(table: WordTable) -> list[str]:
    column = _word_column(table)
    if table.unit != "line":
        return table.columns[column]
    words = table.filled(column, "word")
    if not table.names and table.top_is_set_off and " " in words[0] and not words[0][0].islower():
        hint = f'If it is a title, start it with "# ". If it is an entry, {_naming_hint(table, column)}'
        raise table.error(0, f'"{words[0][:60]}" could be a title or an entry', hint)
    if not table.names and not table.numeric and table.top_stands_out and _CAPITAL_HEADING.fullmatch(words[0].lower()):
        return words[1:]
    totals = [row for row in (0, len(words) - 1) if _is_total(table, row, words[row])]
    return [word for row, word in enumerate(words) if row not in totals]


def _word_column(table: WordTable) -> int:
    if (column := table.named(*_HEADINGS)) is not None:
        return column
    if not table.text:
        raise BertqlError(f"{table.origin} has no column of words", "If the words are numbers, name their column word.")
    named = [column for column in table.text if table.names and table.names[column] in _SYNONYMS]
    if table.unit == "line" and len(table.text) > 1 and not named:
        # Without a header or counts, only tabs make a table: "cat, dog" is two words.
        is_table = table.names or table.numeric or (table.separator == "\t" and len(table.numbers) > 1)
        variety = [len(set(table.columns[column])) for column in table.text]
        if not is_table or 2 * variety[0] <= max(variety):
            hint = f"Put each word on a line of its own. To read only one column, {_naming_hint(table, table.text[0])}"
            raise table.error(0, f"{len(table.text)} entries on a line: {table.described(table.text)}", hint)
    if not named and (table.names or table.unit != "line"):
        _refuse_rival_columns(table)
    return (named or table.text)[0]


def _refuse_rival_columns(table: WordTable) -> None:
    """A column that mostly repeats itself labels the words. Any other may as well hold words."""
    first, *others = table.text
    variety = {column: len(set(table.columns[column]) - {""}) for column in table.text}
    if rivals := [column for column in others if 2 * variety[column] > variety[first]]:
        hint = (
            f"To read one, name it word, or in ISOLATE write {table.columns_clause(word=first)}. "
            "To read several, join them in SQL: (SELECT unnest([one, other]) AS word FROM …)."
        )
        raise BertqlError(f"{table.origin} has several columns of words: {table.described([first, *rivals])}", hint)


def _naming_hint(table: WordTable, column: int) -> str:
    """In INGEST, COLUMNS describes the corpus and not its WORDLIST."""
    return f"add a header that calls the column word, or in ISOLATE write {table.columns_clause(word=column)}."


def _is_total(table: WordTable, row: int, word: str) -> bool:
    """The word "total" has a count of its own. A total's is that of all the other rows, or more if some are cut."""
    if len(table.numbers) < 3 or not _TOTAL.fullmatch(word.lower().rstrip(": ")):
        return False
    for column in table.numeric:
        values = [_magnitude(cell) for cell in table.columns[column]]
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
