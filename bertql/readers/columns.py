"""A source's columns, under names and types that a collection can store."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from bertql.common.errors import BertqlError, suggest
from bertql.common.text import listed
from bertql.readers.headers import column_key

CONTEXT_COLUMNS = frozenset({"context_id", "doc", "text"})
# A token has its context's columns too, so a source's may not have these names either.
BUILT_IN_COLUMNS = CONTEXT_COLUMNS | {
    "word",
    "form",
    "position",
    "char_start",
    "char_end",
    "pieces",
    "vector",
    "context",
}
_UNCONVERTIBLE = (ValueError, OverflowError, pa.ArrowException)


def find_column(name: str, names: Sequence[str], origin: str, clause: str) -> int:
    keys = [column_key(known) for known in names]
    if column_key(name) not in keys:
        choices = f"{clause} names one of its columns: it has {listed(names)}."
        raise BertqlError(f"{origin} has no column {name}", " ".join(filter(None, [suggest(name, names), choices])))
    return keys.index(column_key(name))


def storable_names(names: Sequence[str], reserved: frozenset[str] = BUILT_IN_COLUMNS) -> list[str]:
    """LanceDB takes no dots, and SQL tells no names apart by case."""
    taken, storable = set(reserved), []
    for name in names:
        name = name.strip().replace(".", "_").replace("`", "_") or "column"
        while name.lower() in taken or name.startswith("_"):
            name = "source_" + name.lstrip("_")
        taken.add(name.lower())
        storable.append(name)
    return storable


def storable_values(values: pa.Array, name: str, origin: str) -> tuple[pa.DataType, list[Any]]:
    """What Parquet or Python has no form for, such as an interval or a date in the year 0, becomes text."""
    try:
        items = values.to_pylist()
    except _UNCONVERTIBLE:
        try:
            return pa.string(), values.cast(pa.string()).to_pylist()
        except _UNCONVERTIBLE as error:
            hint = "Leave the column out, as in FROM (SELECT * EXCLUDE (name) FROM 'file')."
            raise BertqlError(f"cannot read the column {name} of {origin}: {error}", hint) from error
    if _fits_parquet(values.type):
        return values.type, items
    return pa.string(), [None if item is None else str(item) for item in items]


def text_values(values: pa.Array, name: str, origin: str, first_row: int) -> list[str | None]:
    if pa.types.is_nested(values.type):
        hint = f"If each is a list of tokens, write TOKENS {name}. Else make text of it in SQL."
        raise BertqlError(f"the column {name} of {origin} holds lists or records, not text", hint)
    try:
        return values.cast(pa.string()).to_pylist()
    except _UNCONVERTIBLE as error:
        row = next((row for row in range(len(values)) if not _is_text(values.slice(row, 1))), 0)
        hint = "Name a column of text with COLUMN, or save this one as UTF-8."
        raise BertqlError(f"{origin}, row {first_row + row}: the column {name} is not UTF-8 text", hint) from error


def is_flat_list(kind: pa.DataType) -> bool:
    is_list = pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)
    return is_list and not pa.types.is_nested(kind.value_type)


def _is_text(values: pa.Array) -> bool:
    try:
        values.cast(pa.string()).to_pylist()
    except _UNCONVERTIBLE:
        return False
    return True


@cache
def _fits_parquet(kind: pa.DataType) -> bool:
    try:
        pq.write_metadata(pa.schema([("column", kind)]), pa.BufferOutputStream())
    except pa.ArrowException:
        return False
    return True
