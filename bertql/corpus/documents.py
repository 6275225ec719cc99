"""Sources to documents: a plain-text file, a table's row, or a CoNLL-U document."""

import csv
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from bertql.corpus.paths import SourceFile
from bertql.corpus.treebanks import TreebankSentence, read_treebank
from bertql.errors import BertqlError, suggest
from bertql.text import listed

TREEBANK_SUFFIXES = frozenset({".conllu", ".conll"})
FILE_SCHEMA = pa.schema([("file", pa.string())])
_JSON_SUFFIXES = frozenset({".jsonl", ".ndjson", ".json"})
_DELIMITED_SUFFIXES = frozenset({".csv", ".tsv"})
_RESERVED_COLUMNS = frozenset({"context_id", "doc", "text"})
_BATCH_ROWS = 1024
_LINES_ABOVE_HEADER = 20
_LARGEST_ROW_BYTES = 1 << 26


@dataclass(frozen=True)
class Document:
    """`columns` are the source's other columns, typed by `schema`. A treebank has `sentences` in place of `lines`."""

    columns: dict[str, Any]
    schema: pa.Schema
    lines: Iterable[str] = ()
    sentences: Iterable[TreebankSentence] | None = None


def read_files(files: Sequence[SourceFile], column: str | None) -> Iterator[Document]:
    for file in files:
        if file.suffix == ".parquet":
            yield from read_rows(_parquet_batches(file), column, file.name)
        elif file.suffix in _JSON_SUFFIXES | _DELIMITED_SUFFIXES:
            yield from read_rows(_text_table_batches(file, column or "text"), column, file.name)
        elif column is not None:
            raise BertqlError(f"{file.name} is not a table, so it has no columns", "Leave COLUMN out.")
        elif file.suffix in TREEBANK_SUFFIXES:
            for sentences in read_treebank(file):
                yield Document({"file": file.name}, FILE_SCHEMA, sentences=sentences)
        else:
            yield Document({"file": file.name}, FILE_SCHEMA, lines=_lines(file))


def read_rows(batches: Iterable[pa.RecordBatch], column: str | None, origin: str) -> Iterator[Document]:
    for batch in batches:
        position = _text_column(batch.schema, column, origin)
        texts = batch.column(position).cast(pa.string()).to_pylist()
        others = batch.remove_column(position)
        others = others.rename_columns(_storable_names(others.schema.names))
        rows = others.to_pylist() if others.num_columns else [{}] * len(texts)
        schema = others.schema.remove_metadata()
        for text, row in zip(texts, rows, strict=True):
            lines = (text or "").replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n").split("\n")
            yield Document(row, schema, lines=lines)


def _lines(file: SourceFile) -> Iterator[str]:
    with file.open() as stream:
        for number, line in enumerate(stream, 1):
            if "\0" in line:
                raise BertqlError(
                    f"{file.name}, line {number}: a zero byte, so this is not plain text",
                    'Convert it to text, or name its encoding after the path, such as ENCODING "utf-16-le".',
                )
            yield line.removesuffix("\n")


def _text_column(schema: pa.Schema, column: str | None, origin: str) -> int:
    names = [name.strip().lower() for name in schema.names]
    wanted = (column or "text").lower()
    if wanted not in names and (column is not None or len(names) > 1):
        choices = f"Name the text column with COLUMN: it has {listed(schema.names)}."
        raise BertqlError(f"{origin} has no column {wanted}", (column and suggest(wanted, schema.names)) or choices)
    position = names.index(wanted) if wanted in names else 0
    if pa.types.is_nested(schema.types[position]):
        raise BertqlError(
            f"the column {schema.names[position]} of {origin} holds lists or records, not text",
            "Make text of it in SQL, such as FROM (SELECT array_to_string(tokens, ' ') AS text FROM 'file').",
        )
    return position


def _storable_names(names: Sequence[str]) -> list[str]:
    """LanceDB takes no dots, and SQL tells no names apart by case."""
    taken, storable = set(_RESERVED_COLUMNS), []
    for name in names:
        name = name.strip().replace(".", "_").replace("`", "_") or "column"
        while name.lower() in taken or name.startswith("_"):
            name = "source_" + name.lstrip("_")
        taken.add(name.lower())
        storable.append(name)
    return storable


def _parquet_batches(file: SourceFile) -> Iterator[pa.RecordBatch]:
    with file.open("rb") as stream:
        try:
            yield from pq.ParquetFile(stream).iter_batches(_BATCH_ROWS)
        except pa.ArrowException as error:
            raise BertqlError(f"cannot read {file.name}: {error}", "Check that it is a whole Parquet file.") from error


def _text_table_batches(file: SourceFile, column: str) -> Iterator[pa.RecordBatch]:
    """DuckDB types the columns from the whole file. It reads a local UTF-8 copy, whatever the source was."""
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config={"temp_directory": folder}) as engine:
        copy = Path(folder, "rows")
        with file.open() as stream, copy.open("w", encoding="utf-8", newline="\n") as draft:
            if file.suffix in _JSON_SUFFIXES:
                reader, options = "read_json(?, sample_size = -1, maximum_object_size = ?)", [_LARGEST_ROW_BYTES]
            else:
                header, delimiter = _find_header(stream, file, column)
                draft.write(header)
                reader = """read_csv(?, header = true, skip = 0, comment = '', delim = ?, sample_size = -1,
                                     max_line_size = ?, auto_type_candidates = ['BIGINT', 'DOUBLE', 'VARCHAR'])"""
                options = [delimiter, _LARGEST_ROW_BYTES]  # type: ignore[list-item]
            shutil.copyfileobj(stream, draft)
        try:
            yield from engine.sql(f"FROM {reader}", params=[str(copy), *options]).to_arrow_reader(_BATCH_ROWS)
        except (duckdb.Error, OSError) as error:
            cause = str(error).replace(str(copy), file.name).splitlines()[0].partition("Error: ")[2]
            raise BertqlError(
                f"cannot read {file.name}: {cause}",
                "Every row must be one JSON object, or have the header's fields, quoted if they hold the separator.",
            ) from error


def _find_header(stream: IO[str], file: SourceFile, column: str) -> tuple[str, str]:
    """The first line that names the text column, and its separator. Titles above it are passed over."""
    first = ""
    for line in islice(stream, _LINES_ABOVE_HEADER):
        first = first or line.strip()
        for delimiter in "\t,;|" if file.suffix == ".tsv" else ",;\t|":
            if column.lower() in (
                field.strip().lower() for field in next(csv.reader([line[:10_000]], delimiter=delimiter), [])
            ):
                return line, delimiter
    raise BertqlError(
        f"{file.name} has no header with a column {column}; it starts with: {first[:80]}",
        "Name the text column with COLUMN, or add a header line.",
    )
