"""Sources to documents: a plain-text file, a table's row, or a treebank's document."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from bertql.common.errors import BertqlError
from bertql.readers.columns import (
    BUILT_IN_COLUMNS,
    CONTEXT_COLUMNS,
    find_column,
    is_flat_list,
    storable_names,
    storable_values,
    text_values,
)
from bertql.readers.headers import column_key
from bertql.readers.lines import Line, cell_lines, file_lines
from bertql.readers.paths import SourceFile
from bertql.readers.tables import TABLE_SUFFIXES, read_table
from bertql.readers.treebanks import LABEL_RESERVED, TaggedSentence, is_treebank, read_treebank, tagged_sentence

FILE_SCHEMA = pa.schema([("file", pa.string())])


@dataclass(frozen=True)
class Document:
    """`columns` are the source's other columns, typed by `schema`.

    A source that brings its own tokens has `sentences` in place of `lines`, with labels typed by `label_schema`.
    """

    columns: dict[str, Any]
    schema: pa.Schema
    lines: Iterable[Line] = ()
    sentences: Iterable[TaggedSentence] | None = None
    label_schema: pa.Schema | None = None
    source: str = ""
    row: int | None = None  # from 1, if the document is a table's row
    cell: str = ""  # the row's text as it is written
    format_1_names: Sequence[str] | None = None  # of the columns, where a format-1 store has other names

    @property
    def place(self) -> str:
        return f"{self.source}, row {self.row}"


def read_files(
    files: Sequence[SourceFile], column: str | None, tokens: str | None = None, as_written: bool = False
) -> Iterator[Document]:
    """`column` names a table's column of text, and `tokens` its column of token lists. SPAN reads `as_written`."""
    for file in files:
        if is_treebank(file):
            if column is not None or tokens is not None or as_written:
                hint = "Leave COLUMN, TOKENS and SPAN out."
                hint += " If its rows are texts, call no column form." * bool(file.columns)
                raise BertqlError(f"{file.name} is read as a token a line", hint)
            label_schema, documents = read_treebank(file)
            for sentences in documents:
                yield Document({"file": file.name}, FILE_SCHEMA, (), sentences, label_schema, file.name)
        elif tokens is not None:
            yield from read_token_lists(read_table(file, tokens, as_written=True), tokens, file.name)
        elif column is not None or is_table(file):
            yield from read_rows(read_table(file, column or _default_column(file), as_written), column, file.name)
        else:
            yield Document({"file": file.name}, FILE_SCHEMA, file_lines(file), source=file.name)


def is_table(file: SourceFile) -> bool:
    """A spreadsheet program's "Unicode text" is a .txt file, so its top lines decide."""
    if file.suffix in TABLE_SUFFIXES or file.columns or file.separator:
        return True
    lines = [line.split("\t") for _, line in islice(file_lines(file), 3)]
    if not lines or len(lines[0]) == 1:
        return False
    is_grid = len(lines) > 1 and all(len(cells) == len(lines[0]) and cells[0] for cells in lines)
    return "text" in (column_key(cell).strip('"') for cell in lines[0]) or (is_grid and file.encoding == "utf-16")


def _default_column(file: SourceFile) -> str:
    named = [name for name in file.columns or () if name != "_"]
    return named[0] if len(named) == 1 else "text"


def read_rows(batches: Iterable[pa.RecordBatch], column: str | None, origin: str) -> Iterator[Document]:
    first_row = 1
    for batch in batches:
        names = batch.schema.names
        place = 0 if column is None and len(names) == 1 else find_column(column or "text", names, origin, "COLUMN")
        texts = text_values(batch.column(place), names[place], origin, first_row)
        others = batch.remove_column(place)
        schema, rows = _storable(others, origin)
        former = storable_names(others.schema.names, CONTEXT_COLUMNS)
        renamed = None if former == schema.names else former
        for number, (text, row) in enumerate(zip(texts, rows, strict=True), first_row):
            yield Document(row, schema, cell_lines(text or ""), None, None, origin, number, text or "", renamed)
        first_row += len(batch)


def read_token_lists(batches: Iterable[pa.RecordBatch], column: str, origin: str) -> Iterator[Document]:
    """A list column that is as long as the tokens in most of the first rows holds their labels."""
    first_row, labelled = 1, None
    for batch in filter(len, batches):
        place = find_column(column, batch.schema.names, origin, "TOKENS")
        tokens, others = batch.column(place), batch.remove_column(place)
        if not is_flat_list(tokens.type):
            hint = "For text with spaces between its tokens, write COLUMN and SPLIT spaces in place of TOKENS."
            raise BertqlError(f"the column {column} of {origin} does not hold lists of tokens", hint)
        if labelled is None:
            labelled = [index for index, values in enumerate(others.columns) if _is_parallel(values, tokens)]
        schema, rows = _storable(others.select([i for i in range(others.num_columns) if i not in labelled]), origin)
        lists, labels = _storable(others.select(labelled), origin, LABEL_RESERVED | set(map(str.lower, schema.names)))
        label_schema = pa.schema([(field.name, field.type.value_type) for field in lists])
        forms = storable_values(tokens, column, origin)[1]
        for number, (own_forms, row, own_labels) in enumerate(zip(forms, rows, labels, strict=True), first_row):
            document = Document(row, schema, label_schema=label_schema, source=origin, row=number)
            yield replace(document, sentences=_token_list(own_forms or [], own_labels, document.place))
        first_row += len(batch)


def _token_list(forms: list[Any], labels: Mapping[str, list[Any] | None], place: str) -> list[TaggedSentence]:
    for name, values in labels.items():
        if values is not None and len(values) != len(forms):
            cause = f"{name} has {len(values):,} values for {len(forms):,} tokens"
            raise BertqlError(f"{place}: {cause}", "Give every token a value, or leave the column out in SQL.")
    sentence = tagged_sentence(
        ("" if form is None else str(form), {name: values and values[index] for name, values in labels.items()}, True)
        for index, form in enumerate(forms)
    )
    return [sentence] if sentence.spans else []


def _is_parallel(values: pa.Array, tokens: pa.Array) -> bool:
    if not is_flat_list(values.type):
        return False
    agree = pc.equal(pc.list_value_length(values), pc.list_value_length(tokens))
    return (pc.mean(agree).as_py() or 0) >= 0.5


def _storable(
    batch: pa.RecordBatch, origin: str, reserved: frozenset[str] = BUILT_IN_COLUMNS
) -> tuple[pa.Schema, list[dict[str, Any]]]:
    names = storable_names(batch.schema.names, reserved)
    columns = [storable_values(values, name, origin) for values, name in zip(batch.columns, names, strict=True)]
    schema = pa.schema([(name, kind) for name, (kind, _) in zip(names, columns, strict=True)])
    rows = zip(*(values for _, values in columns), strict=True) if columns else [()] * len(batch)
    return schema, [dict(zip(names, row, strict=True)) for row in rows]
