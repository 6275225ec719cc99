"""Tables as csv, tsv, json and markdown.

Cells are exact, except that a terminal gets no control characters and a spreadsheet no formulas.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, TextIO

import pyarrow as pa

from bertql.common.text import printable
from bertql.render.files.formulas import as_spreadsheet_text
from bertql.render.values import distinct_names, exact_text, is_numeric, json_text, rows_of

# An underscore inside a word is not markup, and column names are full of them.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")
_BEYOND_PLAIN_ASCII = re.compile("[^ -~]")


def write_table(table: pa.Table, format_name: str, stream: TextIO) -> None:
    """Write in one of csv, tsv, json, jsonl and markdown, a batch of rows at a time."""
    _WRITERS[format_name](table, stream)


def _write_delimited(delimiter: str, table: pa.Table, stream: TextIO) -> None:
    # The csv module cannot tell NULL from '' without quoting every other field too.
    needs_quotes = re.compile(f'[{delimiter}"\r\n]|^$').search
    to_terminal = stream.isatty()

    def field(value: Any) -> str:
        text = printable(exact_text(value)) if to_terminal else exact_text(value)
        if isinstance(value, str | bytes):
            text = as_spreadsheet_text(text)
        return '"' + text.replace('"', '""') + '"' if value is not None and needs_quotes(text) else text

    for rows in ([table.column_names], rows_of(table)):
        # Readers skip an empty line, which is what a row of one NULL would be.
        stream.writelines((delimiter.join(map(field, row)) or '""') + "\n" for row in rows)


def _write_json(table: pa.Table, stream: TextIO) -> None:
    stream.write("[")
    stream.writelines(", " + row if number else row for number, row in enumerate(_json_rows(table, stream.isatty())))
    stream.write("]\n")


def _write_json_lines(table: pa.Table, stream: TextIO) -> None:
    stream.writelines(row + "\n" for row in _json_rows(table, stream.isatty()))


def _json_rows(table: pa.Table, to_terminal: bool) -> Iterator[str]:
    names = distinct_names(table.column_names)
    for row in rows_of(table):
        text = json_text(dict(zip(names, row, strict=True)))
        yield _BEYOND_PLAIN_ASCII.sub(_escaped_if_control, text) if to_terminal else text


def _escaped_if_control(character: re.Match[str]) -> str:
    return character[0] if printable(character[0]) == character[0] else json.dumps(character[0])[1:-1]


def _write_markdown(table: pa.Table, stream: TextIO) -> None:
    def line(cells: Iterable[str]) -> str:
        return "| " + " | ".join(cells) + " |\n"

    def cell(value: Any) -> str:
        return _MARKUP.sub(r"\\\g<0>", printable(exact_text(value)))

    stream.write(line(map(cell, table.column_names)))
    stream.write(line("---:" if is_numeric(field.type) else "---" for field in table.schema))
    stream.writelines(line(map(cell, row)) for row in rows_of(table))


_WRITERS: dict[str, Callable[[pa.Table, TextIO], None]] = {
    "csv": partial(_write_delimited, ","),
    "tsv": partial(_write_delimited, "\t"),
    "json": _write_json,
    "jsonl": _write_json_lines,
    "markdown": _write_markdown,
}
