"""Small tables, from text as people save it or from Arrow, as columns of clean strings."""

import csv
import json
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress, count

import pyarrow as pa

from bertql.common.errors import BertqlError
from bertql.common.text import counted, normalize
from bertql.readers.headers import Row, find_header, numeric_columns, spread
from bertql.readers.paths import SourceFile

_SEPARATORS = "\t;|, "  # in order of trust: each is likelier than the one before to be part of an entry
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_SPACED_CELL = re.compile(r'"(?! )(?:[^"]|"")*"(?!\S)|\S+')
_MARKDOWN_RULE = re.compile(r" *\|?(?: *:?-{2,}:? *\|)+(?: *:?-{2,}:?)? *")
_QUOTE_HINT = 'Put a tab between columns, or "quotes" around an entry with a separator. Start a comment with "# ".'


@dataclass(frozen=True)
class Sheet:
    origin: str
    unit: str  # what `numbers` count: lines or rows
    numbers: Sequence[int]
    names: list[str]  # in lower case; empty without a header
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

    def named(self, *names: str) -> int | None:
        return next((self.names.index(name) for name in names if name in self.names), None)

    def error(self, row: int, cause: str, hint: str) -> BertqlError:
        return BertqlError(f"{self.origin}, {self.unit} {self.numbers[row]}: {cause}", hint)

    def filled(self, column: int, content: str) -> list[str]:
        cells = self.columns[column]
        if "" in cells:
            raise self.error(cells.index(""), f"the {content} is missing", f"Add it, or remove the {self.unit}.")
        return cells


def sheet_from_table(table: pa.Table, origin: str = "the query's result") -> Sheet:
    names: list[str] = []
    columns, text, numeric = [], [], []
    for name, column in zip(table.column_names, table.columns, strict=True):
        kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
        if kind in (pa.string(), pa.large_string(), pa.string_view()):
            text.append(len(names))
        elif pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
            numeric.append(len(names))
        elif not pa.types.is_null(kind):
            continue  # even if named: a boolean is what a sniffer left of the word "no"
        names.append(name.strip().lower())
        columns.append(["" if cell is None else normalize(str(cell)).strip() for cell in column.to_pylist()])
    return Sheet(origin, "row", range(1, len(table) + 1), names, columns, text, numeric)


def read_sheet(file: SourceFile, words: int, is_header: Callable[[Row], bool]) -> Sheet:
    """A file with `words` entries a line, and maybe other columns. `is_header` knows a header by its names."""
    if file.suffix in (".parquet", ".json", ".jsonl", ".ndjson"):
        sheet = sheet_from_table(_read_table(file), file.name)
    else:
        sheet = _read_text(file, words, is_header)
    if not any(map(any, sheet.columns)):
        raise BertqlError(f"{file.name} has no entries", "Check that it is the right file, and was saved.")
    return sheet


def _read_table(file: SourceFile) -> pa.Table:
    try:
        if file.suffix == ".parquet":
            from pyarrow import parquet

            with file.open("rb") as stream:
                return parquet.ParquetFile(pa.BufferReader(stream.read())).read()
        with file.open() as stream:
            text = stream.read()
        rows, end, decoder, visible = [], 0, json.JSONDecoder(), re.compile(r"\S")
        while start := visible.search(text, end):  # one array, or one value after another
            row, end = decoder.raw_decode(text, start.start())
            rows.append(row)
        rows = rows[0] if len(rows) == 1 and isinstance(rows[0], list) else rows
        rows = [{str(i): cell for i, cell in enumerate(row)} if isinstance(row, list) else row for row in rows]
        values = pa.array(rows)
        return pa.Table.from_struct_array(values) if pa.types.is_struct(values.type) else pa.table({"": values})
    except (ValueError, OverflowError, RecursionError, OSError, pa.ArrowException) as error:
        hint = "It must hold rows that all have the same columns, each of one type."
        raise BertqlError(f"cannot read {file.name}: {error}", hint) from error


def _read_text(file: SourceFile, words: int, is_header: Callable[[Row], bool]) -> Sheet:
    with file.open() as stream:
        content = normalize(stream.read())
    if "\0" in content:
        line = content.count("\n", 0, content.index("\0")) + 1
        raise _error(file, line, "a NUL character", 'If this is text, name its encoding, such as ENCODING "utf-16-le".')
    lines = content.split("\n")
    if declared := re.fullmatch(r'"?sep=([^"])"?\W*', lines[0], re.IGNORECASE):
        lines[0] = ""
    separator = declared[1] if declared else _separator(lines, words)
    if separator == "|":
        lines = ["" if _MARKDOWN_RULE.fullmatch(line) else line for line in lines]
    rows = _split(file, lines, separator, '"' in content)
    widths = Counter(len(row) for row in spread(rows) if len(row) >= words and any(row) and row[0] != "#")
    width = max(sorted(widths), key=widths.__getitem__, default=words)
    if "#" in content:
        _blank_comments(lines, rows, words, width if separator == " " else None)
    numbers, rows = list(compress(count(1), map(any, rows))), list(filter(any, rows))

    header, start = find_header(rows, numbers, words, width, is_header)
    numbers, rows = numbers[start:], rows[start:]
    if len(header) > 1 and header in rows:  # files joined end to end
        kept = [row != header for row in rows]
        numbers, rows = list(compress(numbers, kept)), list(compress(rows, kept))
    if len(header) == width - 1 >= words and header[0] and 0 in numeric_columns(rows, width):
        header = ("", *header)  # R gives its row numbers no heading
    if header and separator != " ":  # spaces may be inside its names
        width = len(header)
    names = [name.lstrip("# ").lower() for name in header] if len(header) == width else []

    while width > words and not any(row[width - 1] for row in rows if len(row) >= width):  # trailing separators
        width -= 1
    for number, row in zip(numbers, rows, strict=True) if set(map(len, rows)) != {width} else ():
        if len(row) < width or any(row[width:]):
            cause = f'"{lines[number - 1].strip()[:60]}" has {counted(len(row), "column")}, not {width}'
            raise _error(file, number, cause)
    columns = [[row[index] for row in rows] for index in range(width)]
    if separator == " " and width > 1 and all(cell.endswith(":") and cell != ":" for cell in columns[0]):
        columns[0] = [cell[:-1] for cell in columns[0]]  # cat: katt
    numeric = numeric_columns(rows, width)
    text = [index for index in range(width) if index not in numeric and any(columns[index])]
    if len(text) < words and (width == 1 or len(rows) < 3):  # too little to tell "007" from a count
        text = sorted(text + [i for i in numeric if width == 1 or "".join(columns[i]).isalnum()][: words - len(text)])
    runs_on = len(rows) == 1 or separator == " " or (separator == "," and words == 1 and len(text) > 2)
    if len(text) > words and not header and not numeric and runs_on:
        hint = _QUOTE_HINT if words > 1 else 'Put each word on a line of its own, or head their column "word".'
        raise _error(file, numbers[0], f"{len(text)} entries on a line, not {words}", hint)
    numeric = [index for index in numeric if index not in text]
    return Sheet(file.name, "line", numbers, names[:width], columns, text, numeric, separator)


def _error(file: SourceFile, line: int, cause: str, hint: str = _QUOTE_HINT) -> BertqlError:
    return BertqlError(f"{file.name}, line {line}: {cause}", hint)


def _separator(lines: list[str], words: int) -> str | None:
    """The first separator that most lines have. A word list may have none."""
    sample = spread(list(filter(str.strip, lines)))
    sample = [line for line in sample if not line.startswith("#")] or [line for line in sample if line[:2] != "# "]
    # Quoted text and decimal commas separate nothing.
    sample = [re.sub(r'"[^"\t]+"|(?<![^\s;|])[-+]?\d+,\d+(?![^\s;|])', "0", line).strip(" ") for line in sample]
    found = {separator: sum(separator in line for line in sample) for separator in _SEPARATORS}
    if words == 1:  # here a space is part of the entry, unless it sets off a count
        found[" "] = sum(bool(re.search(r"^\d+[.)]? | [\d.]+(e-?\d+)?$", line)) for line in sample)
        return next((mark for mark in found if found[mark] > len(sample) / 2), "\t" if found["\t"] else None)
    return next((mark for mark in found if found[mark] >= len(sample) / 2), max(found, key=found.__getitem__))


def _split(file: SourceFile, lines: list[str], separator: str | None, quotes: bool) -> list[Row]:
    """One row for each line. Only CSV gives a lone quote a meaning; elsewhere it is a word, or part of one."""
    rows: list[Row] = []
    if separator is None:
        rows = list(zip(map(str.strip, lines)))
    elif separator == " ":
        rows = [tuple(_SPACED_CELL.findall(line) if quotes else line.split()) for line in lines]
    elif separator == "\t" or not quotes:
        rows = [tuple(map(str.strip, line.split(separator))) for line in lines]
    else:
        padding = re.compile(f'(?<=[^"]") +(?={re.escape(separator)})')  # csv skips spaces only before a quote
        bare = ("" if line.startswith("# ") else padding.sub("", line.strip()) for line in lines)
        reader = csv.reader(bare, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                if reader.line_num > len(rows) + 1:
                    raise csv.Error
                rows.append(tuple(map(str.strip, cells)))
        except csv.Error:
            hint = 'Close it on the same line, right before the separator. Write a quote inside quotes as "".'
            raise _error(file, len(rows) + 1, "a quote is not closed where its entry ends", hint) from None
        return rows
    return [tuple(map(_unquote, row)) for row in rows] if quotes else rows


def _unquote(cell: str) -> str:
    return quoted[1].replace('""', '"').strip() if (quoted := _QUOTED.fullmatch(cell)) else cell


def _blank_comments(lines: list[str], rows: list[Row], words: int, spaced_width: int | None) -> None:
    """A line that starts with # is a comment, unless it has the shape of an entry."""
    first_entry = next((index for index, row in enumerate(rows) if any(row) and not row[0].startswith("#")), 0)
    for index in [index for index, line in enumerate(lines) if "#" in line and line.lstrip()[0] == "#"]:
        row = rows[index]
        is_prose = row[:1] == ("#",) and (index < first_entry or (len(row) > words and row[-1][-1:].isalpha()))
        odd_among_spaced = spaced_width and (len(row) != spaced_width or is_prose)
        if odd_among_spaced or sum(map(bool, row)) < words or " " in row[0]:
            rows[index] = ()
