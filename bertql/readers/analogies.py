"""Analogy questions: four words a row, in sections."""

from collections.abc import Sequence

import pyarrow as pa

from bertql.common.errors import BertqlError
from bertql.common.text import normalize
from bertql.readers import delimited
from bertql.readers.delimited import Cells, Layout
from bertql.readers.headers import repeats_columns
from bertql.readers.paths import TYPED_SUFFIXES, SourceFile
from bertql.readers.word_tables import WordTable, read_word_table, word_table

ROLES = ("a", "b", "c", "expected")
ALL = "all"  # the section of a question that has no other
_HEADINGS = (("a", "word1"), ("b", "word2"), ("c", "word3"), ("d", "expected", "word4", "target"))
_SECTION_HEADINGS = ("section", "category", "relation")
_SCHEMA = pa.schema(dict.fromkeys(("section", *ROLES), pa.string()))


def read_analogies(files: Sequence[SourceFile], notes: list[str] | None = None) -> pa.Table:
    """`section` and the ROLES, in file order."""
    return pa.concat_tables(_read(file, notes) for file in files)


def analogies_from_table(table: pa.Table) -> pa.Table:
    if not len(table):
        raise BertqlError("this source has no questions", "Check that it gives rows, of four words each.")
    return _questions(word_table(table))


def _read(file: SourceFile, notes: list[str] | None) -> pa.Table:
    lines = [] if file.suffix in TYPED_SUFFIXES else normalize("".join(delimited.table_lines(file))).split("\n")
    if not any(line.startswith(": ") for line in lines):
        return _questions(read_word_table(file, len(ROLES), _is_header, notes))
    separator, top = delimited.stated_separator(file, lines)
    separator = separator or delimited.common_separator(file, lines, is_list=False)
    header: Cells = ()
    rows: list[tuple[int, Cells]] = []
    sections, section = {}, ALL
    for number, line in enumerate(lines[top:], top + 1):
        if line.startswith(": "):
            section = line[2:].strip().rstrip(separator) or ALL
        elif not line.startswith("# ") and any(row := delimited.split_line(line, separator)):
            if section == ALL and not rows and (_is_header(row) or repeats_columns(row, file.columns or ())):
                header = row
            else:
                rows.append((number, row))
                sections[number] = section
    names = [name.lower() for name in file.columns or header or ROLES]
    rows = list(delimited.fitted(file, rows, Layout(separator, len(names), header=header)))
    if not rows:
        raise BertqlError(f"{file.name} has sections but no questions", "Put four words on each line below one.")
    numbers, cells = zip(*rows, strict=True)
    columns = [list(column) for column in zip(*cells, strict=True)]
    text = [index for index, name in enumerate(names) if name != "_"]
    return _questions(WordTable(file.name, "line", numbers, names, columns, text, []), [sections[n] for n in numbers])


def _is_header(row: Cells) -> bool:
    names = {cell.lower() for cell in row}
    return all(names.intersection(headings) for headings in _HEADINGS)


def _questions(table: WordTable, sections: Sequence[str] | None = None) -> pa.Table:
    section = table.named(*_SECTION_HEADINGS)
    columns = [column for headings in _HEADINGS if (column := table.named(*headings)) is not None]
    if len(columns) < len(ROLES):
        columns = [column for column in table.text if column != section]
    if len(columns) != len(ROLES):
        raise BertqlError(
            f"an analogy is four words, and {table.origin} has {len(columns)} to a {table.unit}",
            "Write a, b, c and d, as in: man king woman queen. "
            "If there are other columns, name them all: COLUMNS section, a, b, c, d, _.",
        )
    words = [table.filled(column, f"word {role}") for role, column in zip("abcd", columns, strict=True)]
    if section is not None:
        sections = [name.removeprefix(": ") or ALL for name in table.columns[section]]
    return pa.table([sections or [ALL] * len(table.numbers), *words], schema=_SCHEMA)
