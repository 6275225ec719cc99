"""A table's cells as Python values, as exact text and as JSON."""

import json
import math
from collections.abc import Iterator, Sequence
from datetime import date, time
from decimal import Decimal
from typing import Any

import pyarrow as pa

from bertql.common.errors import BertqlError, Span, suggest
from bertql.common.text import listed

BATCH_ROWS = 1024

_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


def rows_of(table: pa.Table) -> Iterator[tuple[Any, ...]]:
    """Only one batch at a time is held as Python objects."""
    for batch in table.to_batches(BATCH_ROWS):
        yield from zip(*map(_python_values, batch.columns), strict=True)


def factorize(column: pa.ChunkedArray) -> tuple[list[int], list[Any]]:
    """Each row's index into the distinct values, and those in order of first appearance. NaN counts as NULL."""
    codes: dict[Any, int] = {}
    rows = [
        codes.setdefault(value if value == value else None, len(codes))
        for chunk in column.chunks
        for value in _python_values(chunk)
    ]
    return rows, list(codes)


def column_named(table: pa.Table, name: str, span: Span | None = None) -> str:
    """The table's own spelling of a name, which a user may write in any letter case."""
    columns = table.column_names
    if spelled := name if name in columns else next((own for own in columns if own.lower() == name.lower()), None):
        return spelled
    raise BertqlError(f"the table has no column {name}", suggest(name, columns, f"It has {listed(columns)}."), span)


def is_numeric(type_: pa.DataType) -> bool:
    return pa.types.is_integer(type_) or pa.types.is_floating(type_) or pa.types.is_decimal(type_)


def is_nested(type_: pa.DataType) -> bool:
    """Also behind a dictionary or an extension type."""
    if pa.types.is_dictionary(type_):
        return is_nested(type_.value_type)
    return is_nested(type_.storage_type) if isinstance(type_, pa.BaseExtensionType) else pa.types.is_nested(type_)


def ordered_labels(column: pa.ChunkedArray) -> list[str]:
    """The categories of an ordered categorical of text, in their order. Any other column has none."""
    kind = column.type
    if not (pa.types.is_dictionary(kind) and kind.ordered and kind.value_type in (pa.string(), pa.large_string())):
        return []
    return list(dict.fromkeys(label for chunk in column.chunks for label in chunk.dictionary.drop_null().to_pylist()))


def distinct_names(names: Sequence[str]) -> list[str]:
    """SQL lets columns share a name, and row dicts and files must not: a second `word` or `Word` gets `_1`."""
    written = {name.lower() for name in names}
    distinct: dict[str, str] = {}
    for name in names:
        candidate, number = name, 0
        while candidate.lower() in distinct or (number and candidate.lower() in written):
            number += 1
            candidate = f"{name}_{number}"
        distinct[candidate.lower()] = candidate
    return list(distinct.values())


def exact_text(value: Any) -> str:
    match value:
        case str():
            return value
        case None:
            return ""
        case bool():
            return "true" if value else "false"
        case Decimal():
            return f"{value:f}"
        case date() | time():
            return value.isoformat()
        case bytes():
            return "".join(chr(byte) if 32 <= byte < 127 and byte != ord("\\") else f"\\x{byte:02X}" for byte in value)
        case pa.MonthDayNano():
            seconds = Decimal(value.nanoseconds).scaleb(-9).normalize()
            return f"P{value.months}M{value.days}DT{seconds:f}S"  # an ISO 8601 duration
        case list() | tuple() | dict():
            return json_text(value)
    return str(value)


def json_text(value: Any) -> str:
    """The json module alone would round a DECIMAL, and write NaN, which is not JSON."""
    match value:
        case float():
            return repr(value) if math.isfinite(value) else "null"
        case None:
            return "null"
        case int() | Decimal():
            return exact_text(value)
        case dict():
            members = (f"{_encode(exact_text(key))}: {json_text(item)}" for key, item in value.items())
            return "{" + ", ".join(members) + "}"
        case list() | tuple() if not isinstance(value, pa.MonthDayNano):
            return "[" + ", ".join(map(json_text, value)) + "]"
    return _encode(exact_text(value))


def _python_values(column: pa.Array) -> list[Any]:
    if isinstance(column, pa.DictionaryArray):
        # The rows of one context share one string, which may be a whole document.
        indices, dictionary = column.indices.to_pylist(), column.dictionary
        values = {index: _python_value(dictionary[index]) for index in set(indices) - {None}}
        return [values.get(index) for index in indices]
    try:
        return column.to_pylist(maps_as_pydicts="strict")
    except OverflowError, TypeError, ValueError:
        return [_python_value(cell) for cell in column]


def _python_value(cell: pa.Scalar) -> Any:
    """For what Python cannot hold: a map with lists for keys, or a date beyond the year 9999."""
    try:
        return cell.as_py()
    except OverflowError, ValueError:
        return cell.cast(pa.string()).as_py()
