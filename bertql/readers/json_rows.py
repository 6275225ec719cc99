"""JSON and JSON Lines, as batches of typed rows."""

import json
import re
import shutil
import tempfile
from collections.abc import Iterator
from itertools import compress
from pathlib import Path

import duckdb
import pyarrow as pa

from bertql.common.errors import BertqlError
from bertql.common.progress import hide_duckdb_bar
from bertql.readers import delimited
from bertql.readers.headers import column_key
from bertql.readers.paths import SourceFile

UNNAMED = "json"  # DuckDB's name for the column of rows that are not objects
_LONG_INTEGER = r"(^|[\[:,])-?\d{16,}($|[,\]}])"


def json_batches(file: SourceFile, text_column: str, as_written: bool, batch_rows: int) -> Iterator[pa.RecordBatch]:
    """DuckDB types the columns from the whole file. It reads a local UTF-8 copy, whatever the source was."""
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config={"temp_directory": folder}) as engine:
        hide_duckdb_bar(engine)
        copy = Path(folder, "rows")
        engine.execute("SET VARIABLE path = ?", [str(copy)])  # a relation made with parameters would not stream
        try:
            with file.open() as stream, copy.open("w", encoding="utf-8", newline="\n") as draft:
                shutil.copyfileobj(stream, draft)
            rows = _typed(engine, as_written)
            if rows.columns == [UNNAMED] and str(rows.types[0]) == "JSON":
                _require_rows_alike(file, engine)
            yield from _with_plain_text(rows, text_column, as_written).to_arrow_reader(batch_rows)
        except (duckdb.Error, OSError) as error:
            _check_lines(file)  # DuckDB's own line numbers are off
            cause = str(error).replace(str(copy), file.name).splitlines()[0].split("Error: ", 1)[-1]
            raise BertqlError(f"cannot read {file.name}: {cause}", "Check that every row is whole.") from error


def _typed(engine: duckdb.DuckDBPyConnection, as_written: bool) -> duckdb.DuckDBPyRelation:
    """A column in which floating point would round an integer keeps its numbers as text."""

    def read(options: str) -> duckdb.DuckDBPyRelation:
        # Left to itself, DuckDB guesses what 01-02-2024 means.
        fixed = f"maximum_object_size = {delimited.LARGEST_ROW}, dateformat = 'iso', timestampformat = 'iso'"
        return engine.sql(f"FROM read_json(getvariable('path'), {fixed}, {options})")

    def read_as(types: dict[str, str]) -> duckdb.DuckDBPyRelation:
        engine.execute("SET VARIABLE types = ?", [types])
        return read("columns = getvariable('types')")

    rows = read("sample_size = -1, map_inference_threshold = -1, field_appearance_threshold = 0")  # no maps
    types = {name: str(kind) for name, kind in zip(rows.columns, rows.types, strict=True)}
    as_text = {name: "VARCHAR" for name in types if as_written and types[name] == "TIME"}  # the span 6:10
    if floats := [name for name in types if "DOUBLE" in types[name] and rows.columns != [UNNAMED]]:
        tests = ", ".join(f"bool_or(regexp_matches(#{place + 1}, '{_LONG_INTEGER}'))" for place in range(len(floats)))
        (is_rounded,) = read_as(dict.fromkeys(floats, "JSON")).aggregate(tests).fetchall()
        for name in compress(floats, is_rounded):
            as_text[name] = re.sub(r"DOUBLE(?=$|[,)\[])", "VARCHAR", types[name])
    return read_as(types | as_text) if as_text else rows


def _require_rows_alike(file: SourceFile, engine: duckdb.DuckDBPyConnection) -> None:
    """One row of another kind among objects or arrays would make every row its own JSON text."""
    rows = f"read_json_objects(getvariable('path'), maximum_object_size = {delimited.LARGEST_ROW})"
    kinds = engine.sql(f"SELECT lower(json_type(#1)) FROM {rows}").to_arrow_table()[0].to_pylist()
    usual = next((kind for kind in ("object", "array") if kind in kinds), None)
    odd = next((row for row, kind in enumerate(kinds) if usual and kind not in (usual, "null", None)), None)
    if odd is None:
        return
    lines = [number for number, line in enumerate(delimited.table_lines(file), 1) if line.strip()]
    place = f"line {lines[odd]}" if file.suffix != ".json" and len(lines) == len(kinds) else f"item {odd + 1}"
    hint = f"Remove it, or make it an {usual} too."
    raise BertqlError(f"{file.name}, {place}: not a JSON {usual}, as other rows are", hint)


def _with_plain_text(rows: duckdb.DuckDBPyRelation, text_column: str, in_lists: bool) -> duckdb.DuckDBPyRelation:
    """A column that mixes strings and numbers comes as JSON, with its strings still quoted and escaped."""
    unquoted = {"JSON": "(#{} ->> '$')", "JSON[]": "(#{} ->> '$[*]')" if in_lists else "#{}"}
    columns = {
        name: unquoted.get(str(kind), "#{}").format(number)
        for number, (name, kind) in enumerate(zip(rows.columns, rows.types, strict=True), 1)
    }
    if len(spellings := _spellings(text_column, rows.columns)) > 1:
        columns[spellings[0]] = f"coalesce({', '.join(columns[name] + '::TEXT' for name in spellings)})"
    return rows.select(*(duckdb.SQLExpression(column).alias(name) for name, column in columns.items()))


def _spellings(key: str, names: list[str]) -> list[str]:
    """The columns of one JSON key. Where some rows have text and others Text, DuckDB makes them text and Text_1."""
    first = next((name for name in names if column_key(name) == column_key(key)), None)
    if first is None:
        return []
    stems = {name: re.sub(r"_\d+$", "", name) for name in names}
    return [first, *(name for name, stem in stems.items() if stem != first and stem.lower() == first.lower())]


def _check_lines(file: SourceFile) -> None:
    for number, line in enumerate(delimited.table_lines(file), 1):
        if file.suffix == ".json":
            return
        try:
            json.loads(line.strip() or "{}", parse_int=str)
        except (json.JSONDecodeError, RecursionError) as error:
            cause = f"not JSON ({getattr(error, 'msg', 'nested too deeply')})"
            raise file.error(number, cause, "Every line must be one whole JSON object.") from error
