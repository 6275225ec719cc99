"""Parquet, JSON, CSV and TSV corpora, as batches of typed rows."""

import csv
import json
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from bertql.common.errors import BertqlError
from bertql.common.progress import hide_duckdb_bar
from bertql.common.text import normalize
from bertql.readers.paths import SourceFile

_JSON_LINES_SUFFIXES = frozenset({".jsonl", ".ndjson"})
_JSON_SUFFIXES = _JSON_LINES_SUFFIXES | {".json"}
_DELIMITED_SUFFIXES = frozenset({".csv", ".tsv"})
_BATCH_ROWS = 1024
_PARQUET_BUFFER_BYTES = 1 << 22
_LINES_ABOVE_HEADER = 20
_LARGEST_ROW_BYTES = 1 << 26
_KIND_OF_CELL = r"""CASE
    WHEN {cell} SIMILAR TO '[-+]?0\d.*' THEN 'text'
    WHEN {cell} SIMILAR TO '[-+]?\d+' THEN if(try_cast({cell} AS BIGINT) IS NULL, 'text', 'whole')
    WHEN {cell} SIMILAR TO '(?i)[-+−]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf|infinity)' THEN 'point'
    WHEN {cell} SIMILAR TO '[-+−]?[1-9]\d?\d?,\d\d\d' THEN 'comma or thousands'
    WHEN {cell} SIMILAR TO '(?i)[-+−]?\d+,\d+(e[-+]?\d+)?' THEN 'comma'
    ELSE 'text' END"""


@dataclass(frozen=True)
class _Header:
    line: int
    delimiter: str
    names: list[str]
    text_position: int


def table_batches(file: SourceFile, text_column: str) -> Iterator[pa.RecordBatch] | None:
    """None if the file's extension is not a table's."""
    if file.suffix == ".parquet":
        return _parquet_batches(file)
    if file.suffix in _JSON_SUFFIXES:
        return _json_batches(file, text_column)
    return _delimited_batches(file, text_column) if file.suffix in _DELIMITED_SUFFIXES else None


def column_key(name: str) -> str:
    return normalize(name).strip().lower()


def _parquet_batches(file: SourceFile) -> Iterator[pa.RecordBatch]:
    with file.open("rb") as stream:
        try:
            # By default, whole row groups are read ahead and held.
            rows = pq.ParquetFile(stream, buffer_size=_PARQUET_BUFFER_BYTES, pre_buffer=False)
            yield from rows.iter_batches(_BATCH_ROWS)
        except pa.ArrowException as error:
            raise BertqlError(f"cannot read {file.name}: {error}", "Check that it is a whole Parquet file.") from error


def _json_batches(file: SourceFile, text_column: str) -> Iterator[pa.RecordBatch]:
    with _typing_engine(file) as (engine, copy):
        with file.open() as stream, copy.open("w", encoding="utf-8", newline="\n") as draft:
            shutil.copyfileobj(stream, draft)
        # Left to itself, DuckDB reads objects whose keys vary as maps, and guesses what 01-02-2024 means.
        rows = engine.sql(
            f"""FROM read_json(getvariable('path'), sample_size = -1, maximum_object_size = {_LARGEST_ROW_BYTES},
                               map_inference_threshold = -1, field_appearance_threshold = 0,
                               dateformat = 'iso', timestampformat = 'iso')"""
        )
        # A column that mixes strings and numbers comes as JSON, with its strings still quoted and escaped.
        columns = {
            name: f"(#{number} ->> '$')" if str(kind) == "JSON" else f"#{number}"
            for number, (name, kind) in enumerate(zip(rows.columns, rows.types, strict=True), 1)
        }
        if len(spellings := _spellings(text_column, rows.columns)) > 1:
            columns[spellings[0]] = f"coalesce({', '.join(columns[name] + '::TEXT' for name in spellings)})"
        selected = [duckdb.SQLExpression(column).alias(name) for name, column in columns.items()]
        yield from rows.select(*selected).to_arrow_reader(_BATCH_ROWS)


def _spellings(key: str, names: list[str]) -> list[str]:
    """The columns of one JSON key. Where some rows have text and others Text, DuckDB makes them text and Text_1."""
    first = next((name for name in names if column_key(name) == column_key(key)), None)
    if first is None:
        return []
    stems = {name: re.sub(r"_\d+$", "", name) for name in names}
    return [first, *(name for name, stem in stems.items() if stem != first and stem.lower() == first.lower())]


def _check_json_lines(file: SourceFile) -> None:
    with file.open() as stream:
        for number, line in enumerate(iter(lambda: stream.readline(_LARGEST_ROW_BYTES + 1), ""), 1):
            if len(line.encode()) > _LARGEST_ROW_BYTES:
                cause = f"a row has at most {_LARGEST_ROW_BYTES >> 20} MiB"
                raise BertqlError(f"{file.name}, line {number}: {cause}", "Save so long a text as a plain text file.")
            try:
                json.loads(line.strip() or "{}")
            except json.JSONDecodeError as error:
                hint = "Every line must be one whole JSON object."
                if "\0" in line:
                    hint = 'If this is text, name its encoding after the path, such as ENCODING "utf-16-le".'
                raise BertqlError(f"{file.name}, line {number}: not JSON ({error.msg})", hint) from error


def _delimited_batches(file: SourceFile, column: str) -> Iterator[pa.RecordBatch]:
    """The fields are cut here, because DuckDB would guess the quoting and name no line when it fails."""
    csv.field_size_limit(max(csv.field_size_limit(), _LARGEST_ROW_BYTES))
    with _typing_engine(file) as (engine, copy):
        header = _find_header(file, column)
        with copy.open("w", encoding="utf-8", newline="") as draft:
            writer = csv.writer(draft, lineterminator="\n")
            writer.writerow(f"c{position}" for position in range(len(header.names)))
            writer.writerows(_rows(file, header, _is_quoted(file, header)))
        as_text = {f"c{position}": "VARCHAR" for position in range(len(header.names))}
        rows = engine.sql(
            f"""FROM read_csv(getvariable('path'), auto_detect = false, columns = {as_text}, header = true,
                              delim = ',', quote = '"', escape = '"', max_line_size = {_LARGEST_ROW_BYTES})"""
        )
        columns = _typed_columns(rows, header)
        for batch in rows.select(", ".join(columns.values())).to_arrow_reader(_BATCH_ROWS):
            yield batch.rename_columns([header.names[position] for position in columns])


def _typed_columns(rows: duckdb.DuckDBPyRelation, header: _Header) -> dict[int, str]:
    """SQL for each column. DuckDB's own typing would round a long id, and read 0x1F as 31."""
    columns = {}
    for position, cell in enumerate(rows.columns):
        kinds = "'text'" if position == header.text_position else _KIND_OF_CELL.format(cell=cell)
        columns[position] = f"list(DISTINCT {kinds}) FILTER ({cell} IS NOT NULL)"
    (found,) = rows.aggregate(", ".join(columns.values())).fetchall()
    for position, cell in enumerate(rows.columns):
        present = set(found[position] or ()) - {"whole"}
        if not found[position] and not header.names[position].strip():  # left by a separator at each line's end
            del columns[position]
        elif found[position] and not present:
            columns[position] = f"{cell}::BIGINT"
        elif present == {"point"} or (header.delimiter == ";" and present - {"comma or thousands"} == {"comma"}):
            columns[position] = f"replace(replace({cell}, ',', '.'), '−', '-')::DOUBLE"
        else:
            columns[position] = cell
    return columns


@contextmanager
def _typing_engine(file: SourceFile) -> Iterator[tuple[duckdb.DuckDBPyConnection, Path]]:
    """DuckDB types the columns from the whole file. It reads a local UTF-8 copy, whatever the source was."""
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config={"temp_directory": folder}) as engine:
        hide_duckdb_bar(engine)
        copy = Path(folder, "rows")
        engine.execute("SET VARIABLE path = ?", [str(copy)])  # a relation made with parameters would not stream
        try:
            yield engine, copy
        except (duckdb.Error, OSError) as error:
            if file.suffix in _JSON_LINES_SUFFIXES:
                _check_json_lines(file)  # DuckDB's own line numbers are off
            cause = str(error).replace(str(copy), file.name).splitlines()[0].split("Error: ", 1)[-1]
            raise BertqlError(f"cannot read {file.name}: {cause}", "Check that every row is whole.") from error


def _find_header(file: SourceFile, column: str) -> _Header:
    """The first line that names the text column. Titles above it are passed over."""
    lines: list[str] = []
    with file.open() as stream:
        for line in islice(stream, _LINES_ABOVE_HEADER):
            lines.append(line)
            for delimiter in "\t,;|":
                keys = [column_key(name) for name in _cells(line, delimiter)]
                if column_key(column) in keys:
                    header = _Header(len(lines), delimiter, _cells(line, delimiter), keys.index(column_key(column)))
                    _refuse_row_as_header(file, header, lines[-3:-1])
                    return header
    first = next(filter(None, map(str.strip, lines)), "")
    raise BertqlError(
        f"{file.name} has no header with a column {column}; it starts with: {first[:80]}",
        "Name the text column with COLUMN, or add a header line.",
    )


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def _refuse_row_as_header(file: SourceFile, header: _Header, above: list[str]) -> None:
    """A row may hold the word "text". Taking it for the header would drop the rows above it."""
    rows = [[] if line.startswith("#") else _cells(line, header.delimiter) for line in above]
    full = [len(row) == len(header.names) and all(map(str.strip, row)) for row in rows]
    if full == [True, True] or (full[-1:] == [True] and any(name.isdigit() for name in header.names)):
        raise BertqlError(
            f'{file.name}, line {header.line}: "{header.names[header.text_position]}" could be a heading or a value',
            "Name the text column with COLUMN. If this line is the header, put a blank line above it.",
        )


def _is_quoted(file: SourceFile, header: _Header) -> bool:
    """Many programs write tabs with no quoting at all. Read as quoted, such a file fails, or its rows run together."""

    def row_count(quoted: bool) -> int:
        try:
            return sum(1 for _ in _rows(file, header, quoted))
        except BertqlError:
            return -1

    if header.delimiter != "\t":
        return True
    return row_count(True) >= (row_count(False) if len(header.names) > 1 else 0)


def _rows(file: SourceFile, header: _Header, quoted: bool) -> Iterator[list[str]]:
    """Blank rows and repeats of the header are left out, except in a single column, where they are lines of text."""
    width, line = len(header.names), header.line + 1
    with file.open() as stream:
        rows = csv.reader(
            islice(stream, header.line, None),
            delimiter=header.delimiter,
            quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=True,
        )
        try:
            for row in rows:
                is_header = bool(row) and [row[0].removeprefix("\ufeff"), *row[1:]] == header.names
                if (any(map(str.strip, row)) and not is_header) or width == 1:
                    if len(row or [""]) < width or any(map(str.strip, row[width:])):
                        raise csv.Error(f"{len(row)} fields where the header has {width}")
                    yield [field.strip(" ") for field in row[:width]] or [""]
                line = header.line + rows.line_num + 1
        except csv.Error as error:
            raise BertqlError(
                f"{file.name}, line {line}: {error}",
                "Put a field in double quotes if it holds the separator, and double the quotes inside it.",
            ) from error
