"""The small tables that hold pairs, word lists and lexicons, as columns of clean strings."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from bertql.common.errors import BertqlError
from bertql.common.text import counted, listed, normalize
from bertql.readers import delimited
from bertql.readers.delimited import Cells, Layout, Row
from bertql.readers.headers import guess_header, numeric_columns, refuse_entries_as_titles, repeats_columns
from bertql.readers.nested_entries import require_flat_rows, rows_are_arrays
from bertql.readers.paths import TYPED_SUFFIXES, SourceFile
from bertql.readers.tables import read_table, with_columns

_MARKDOWN_RULE = re.compile(r" *\|?(?: *:?-{2,}:? *\|)+(?: *:?-{2,}:?)? *")
_PLACEHOLDER = re.compile(r"(col|column|v)?[ _]?\d+")


@dataclass(frozen=True)
class WordTable:
    origin: str
    unit: str  # what `numbers` count: lines or rows
    numbers: Sequence[int]
    names: list[str]  # in lower case, with _ for a column to leave out; empty without a header
    columns: list[list[str]]
    text: list[int]  # the columns that hold words
    numeric: list[int]
    separator: str | None = None

    @property
    def top_stands_out(self) -> bool:
        """Whether the first row starts with a capital, and the others have none."""
        columns = [self.columns[index] for index in self.text]
        below = "".join(cell for column in columns for cell in column[1:])
        return below.islower() and columns[0][0][:1].isupper()

    @property
    def top_is_set_off(self) -> bool:
        """Whether the only gap between rows follows the first."""
        lines = self.numbers
        return len(lines) > 2 and lines[1] - lines[0] > 1 and lines[-1] - lines[1] == len(lines) - 2

    def named(self, *names: str) -> int | None:
        return next((self.names.index(name) for name in names if name in self.names), None)

    def described(self, columns: Sequence[int]) -> str:
        """By their names, or else by their first cells."""
        return listed(f'"{(self.names[at] if self.names else "".join(self.columns[at][:1]))[:30]}"' for at in columns)

    def columns_clause(self, **roles: int | None) -> str:
        names = {column: role for role, column in roles.items()}
        return "COLUMNS " + ", ".join(names.get(column, "_") for column in range(len(self.columns)))

    def error(self, row: int, cause: str, hint: str) -> BertqlError:
        return BertqlError(f"{self.origin}, {self.unit} {self.numbers[row]}: {cause}", hint)

    def filled(self, column: int, content: str) -> list[str]:
        cells = self.columns[column]
        if "" in cells:
            raise self.error(cells.index(""), f"the {content} is missing", f"Add it, or remove the {self.unit}.")
        return cells


def word_table(table: pa.Table, origin: str = "the query's result") -> WordTable:
    names, columns, text, numeric = [], [], [], []
    for index, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
        kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
        if kind in (pa.string(), pa.large_string()):
            text.append(index)
        elif pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
            numeric.append(index)
        elif not pa.types.is_null(kind):  # even if named: a boolean is what a sniffer left of the word "no"
            name, column = "_", pa.nulls(len(table))
        names.append(name.strip().lower())
        columns.append(["" if cell is None else normalize(str(cell)).strip() for cell in column.to_pylist()])
    names = [] if all(map(_PLACEHOLDER.fullmatch, names)) else names
    return WordTable(origin, "row", range(1, len(table) + 1), names, columns, text, numeric)


def read_word_table(
    file: SourceFile, words: int, is_header: Callable[[Cells], bool], notes: list[str] | None = None
) -> WordTable:
    """A file with `words` entries a line, and maybe other columns. `is_header` knows a header by its names.

    `notes` gains one for each other line that is read as a title or a header.
    """
    if file.suffix in TYPED_SUFFIXES:
        table = _read_typed(file, words, is_header)
    else:
        table = _read_delimited(file, words, is_header, [] if notes is None else notes)
    if not any(map(any, table.columns)):
        raise BertqlError(f"{file.name} has no entries", "Check that it is the right file, and was saved.")
    return table


def _read_typed(file: SourceFile, words: int, is_header: Callable[[Cells], bool]) -> WordTable:
    batches = list(read_table(replace(file, columns=None), "word", as_written=True))
    table = pa.Table.from_batches(batches) if batches else pa.table({})
    if not rows_are_arrays(table, words):
        entries = word_table(with_columns(table, file.columns, file.name), file.name)
        require_flat_rows(file, table, words, len(entries.text) + len(entries.numeric) * bool(file.columns), is_header)
        return entries
    rows = [
        tuple("" if cell is None else normalize(str(cell)).strip() for cell in row or ())
        for row in table[0].to_pylist()
    ]
    return _from_rows(
        file, list(enumerate(rows, 1)), Layout("\t", len(file.columns or rows[0]), file.columns or ()), 1, "row"
    )


def _read_delimited(file: SourceFile, words: int, is_header: Callable[[Cells], bool], notes: list[str]) -> WordTable:
    lines = [normalize(line).rstrip("\r\n") for line in delimited.table_lines(file)]
    separator, top = delimited.stated_separator(file, lines)
    is_guessed = not (separator or file.columns)
    separator = separator or delimited.common_separator(file, lines, is_list=words == 1)
    rows = []
    for number, line in enumerate(lines[top:], top + 1):
        try:
            cells = delimited.split_line(line, separator, strict=not line.startswith("# "))
        except csv.Error:
            raise delimited.quote_error(file, number) from None
        if any(cells) and not (separator == "|" and _MARKDOWN_RULE.fullmatch(line)):
            rows.append((number, cells))
    widths = Counter(len(cells) for _, cells in delimited.spread(rows) if len(cells) >= words and cells[0] != "#")
    width = len(file.columns) if file.columns else max(sorted(widths), key=widths.__getitem__, default=words)
    rows = _without_comments(lines, rows, words, width if separator == " " else None)

    grid = [cells for _, cells in rows]
    header, start = guess_header(grid, [number for number, _ in rows], words, width, is_header)
    if file.columns:  # they replace a header of several names, and nothing else at the top is left out
        header, start = (header, start) if len(header) > 1 else ((), 0)
    if words == 1 and is_guessed and separator == " " and not _has_counts(file, rows[start:], width, header):
        return _read_delimited(replace(file, separator="\t"), words, is_header, notes)
    for place, (number, cells) in enumerate(rows[:start], 1):
        role = "header" if header and place == start else "title"
        if role == "title" or not (is_header(cells) or repeats_columns(cells, file.columns or ())):
            notes.append(f'{file.name}, line {number}: "{lines[number - 1].strip()[:60]}" was read as a {role}')
    if file.columns:
        return _from_rows(file, rows[start:], Layout(separator, width, file.columns, header), words)
    names = header
    if len(header) == width - 1 >= words and header[0] and 0 in numeric_columns(grid[start:], width):
        names = ("", *header)  # R gives its row numbers no heading
    if names and separator != " ":  # spaces may be inside its names
        width = len(names)
    names = names if len(names) == width else ()
    while width > words and not any(row[width - 1] for row in grid[start:] if len(row) >= width):
        width -= 1  # trailing separators
    if header and width == 1:
        refuse_entries_as_titles(file, rows[:start])
    return _from_rows(file, rows[start:], Layout(separator, width, names[:width], header), words)


def _has_counts(file: SourceFile, rows: list[Row], width: int, header: Cells) -> bool:
    """Most lines of this list have a number, which may be a count or belong to the entry, as in "Windows 95"."""
    if not (misfits := [(number, cells) for number, cells in rows if len(cells) != width]):
        return True
    lacks_a_number = any(len(cells) == 1 for _, cells in misfits)
    if lacks_a_number and len(header) == 1:
        return False
    remedy = "put the header word on top" if lacks_a_number else "put each entry in double quotes"
    number, cells = misfits[0]
    raise file.error(
        number,
        f'"{" ".join(cells)[:60]}" has {counted(len(cells), "column")}, not {width}',
        f"Numbers were taken for counts. If they belong to the entries, {remedy}. "
        "If they are counts, give every line one, with a tab between it and the entry.",
    )


def _from_rows(file: SourceFile, unchecked: list[Row], layout: Layout, words: int, unit: str = "line") -> WordTable:
    numbered = list(delimited.fitted(file, unchecked, layout))
    rows, width = [cells for _, cells in numbered], layout.width
    names = [name.lstrip("# ").lower() for name in layout.names]
    names = [] if all(map(_PLACEHOLDER.fullmatch, names)) and not file.columns else names
    columns = [[row[index] for row in rows] for index in range(width)]
    if layout.separator == " " and width > 1 and all(cell.endswith(":") and cell != ":" for cell in columns[0]):
        columns[0] = [cell[:-1] for cell in columns[0]]  # cat: katt
    used = [index for index in range(width) if any(columns[index]) and names[index : index + 1] != ["_"]]
    numeric = [index for index in numeric_columns(rows, width) if index in used]
    text = [index for index in used if index not in numeric]
    if len(text) < words and (width == 1 or len(rows) < 3):  # too little to tell "007" from a count
        text = sorted(text + [i for i in numeric if width == 1 or "".join(columns[i]).isalnum()][: words - len(text)])
    numeric = [index for index in numeric if index not in text]
    return WordTable(
        file.name, unit, [number for number, _ in numbered], names, columns, text, numeric, layout.separator
    )


def _without_comments(lines: list[str], rows: list[Row], words: int, spaced_width: int | None) -> list[Row]:
    """A line that starts with # is a comment, unless it has the shape of an entry."""
    first_entry = next((number for number, cells in rows if not cells[0].startswith("#")), 0)

    def is_comment(number: int, cells: Cells) -> bool:
        is_prose = cells[0] == "#" and (number < first_entry or (len(cells) > words and cells[-1][-1:].isalpha()))
        is_odd = spaced_width is not None and (len(cells) != spaced_width or is_prose)
        return is_odd or sum(map(bool, cells)) < words or " " in cells[0]

    return [row for row in rows if not (lines[row[0] - 1].lstrip().startswith("#") and is_comment(*row))]
