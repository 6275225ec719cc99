"""Sources to documents: a plain-text file, a table's row, or a CoNLL-U document."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from io import StringIO
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from bertql.common.errors import BertqlError, suggest
from bertql.common.text import listed
from bertql.readers.lines import Line, read_lines
from bertql.readers.paths import SourceFile
from bertql.readers.tables import column_key, table_batches
from bertql.readers.treebanks import TreebankSentence, read_treebank

TREEBANK_SUFFIXES = frozenset({".conllu", ".conll"})
FILE_SCHEMA = pa.schema([("file", pa.string())])
_RESERVED_COLUMNS = frozenset({"context_id", "doc", "text"})


@dataclass(frozen=True)
class Document:
    """`columns` are the source's other columns, typed by `schema`. A treebank has `sentences` in place of `lines`."""

    columns: dict[str, Any]
    schema: pa.Schema
    lines: Iterable[Line] = ()
    sentences: Iterable[TreebankSentence] | None = None


def read_files(files: Sequence[SourceFile], column: str | None) -> Iterator[Document]:
    for file in files:
        if (batches := table_batches(file, column or "text")) is not None:
            yield from read_rows(batches, column, file.name)
        elif column is not None:
            raise BertqlError(f"{file.name} is not a table, so it has no columns", "Leave COLUMN out.")
        elif file.suffix in TREEBANK_SUFFIXES:
            for sentences in read_treebank(file):
                yield Document({"file": file.name}, FILE_SCHEMA, sentences=sentences)
        else:
            yield Document({"file": file.name}, FILE_SCHEMA, lines=_plain_lines(file))


def _plain_lines(file: SourceFile) -> Iterator[Line]:
    with file.open() as stream:
        for number, text in read_lines(stream):
            if "\0" in text:
                raise BertqlError(
                    f"{file.name}, line {number}: a zero byte, so this is not plain text",
                    'Convert it to text, or name its encoding after the path, such as ENCODING "utf-16-le".',
                )
            yield number, text


def read_rows(batches: Iterable[pa.RecordBatch], column: str | None, origin: str) -> Iterator[Document]:
    for batch in batches:
        position = _text_column(batch.schema, column, origin)
        texts = batch.column(position).cast(pa.string()).to_pylist()
        others = batch.remove_column(position)
        others = pa.record_batch([_storable(values) for values in others.columns], _storable_names(others.schema.names))
        rows = others.to_pylist() if others.num_columns else [{}] * len(texts)
        schema = others.schema.remove_metadata()
        for text, row in zip(texts, rows, strict=True):
            yield Document(row, schema, lines=read_lines(StringIO(text or "\n", newline=None)))


def _text_column(schema: pa.Schema, column: str | None, origin: str) -> int:
    names = [column_key(name) for name in schema.names]
    wanted = column_key(column or "text")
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


def _storable(values: pa.Array) -> pa.Array:
    """The few types that Parquet has no form for, such as intervals, become text."""
    if _fits_parquet(values.type):
        return values
    return pa.array([None if value is None else str(value) for value in values.to_pylist()], pa.string())


@cache
def _fits_parquet(kind: pa.DataType) -> bool:
    try:
        pq.write_metadata(pa.schema([("column", kind)]), pa.BufferOutputStream())
    except pa.ArrowException:
        return False
    return True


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
