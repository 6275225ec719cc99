"""Python's own lists, data frames and arrays, as Arrow tables and matrices."""

import sys
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from bertql.common.errors import BertqlError, Span
from bertql.readers.arrow_views import without_views

_LARGEST_COORDINATE = 1e15  # float32 must also hold the squares


def as_table(value: Any, name: str, span: Span | None = None) -> pa.Table:
    """A list of strings is one column, `text`. A list of tuples or dicts is a row each."""
    try:
        return without_views(_without_extensions(_table(value)))
    except (TypeError, ValueError, OverflowError, pa.ArrowException) as error:
        hint = "Pass a data frame, an Arrow table, a dict of columns or a list, with one type in each column."
        raise BertqlError(f"cannot make a table of {name}: {error}", hint, span) from error


def as_matrix(value: Any, name: str, span: Span) -> np.ndarray:
    """A vector is a matrix of one row."""
    hint = "Pass text, or numbers with the shape (width,) or (rows, width)."
    if hasattr(value, "detach"):
        value = value.detach().cpu().double()
    try:
        matrix = np.asarray(value.numpy() if hasattr(value, "numpy") else value)
    except (TypeError, ValueError) as error:
        raise BertqlError(f"{name} is neither text nor vectors: its rows differ in length", hint, span) from error
    if matrix.dtype.kind not in "fiu":
        raise BertqlError(f"{name} must be text or vectors, not this {type(value).__name__}", hint, span)
    if matrix.ndim not in (1, 2) or not matrix.size:
        raise BertqlError(f"{name} has the shape {matrix.shape}", hint, span)
    peaks = np.abs(matrix := np.atleast_2d(matrix).astype(np.float64)).max(axis=1)
    for faulty, cause in (
        (~np.isfinite(peaks), "has NaN or infinity"),
        (peaks == 0, "is all zeros, and so has no direction"),
        (
            (peaks > _LARGEST_COORDINATE) | (peaks < 1 / _LARGEST_COORDINATE),
            "is too large or too small to compute with",
        ),
    ):
        if faulty.any():
            raise BertqlError(f"row {faulty.argmax()} of {name} {cause}", "Mend that row, or leave it out.", span)
    return matrix.astype(np.float32)


def _table(value: Any) -> pa.Table:
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(value, pandas.Series):
        value = value.to_frame("text" if value.name is None else value.name)
    if pandas and isinstance(value, pandas.DataFrame):
        is_row_numbers = value.index.names == [None] and pandas.api.types.is_integer_dtype(value.index)
        is_also_a_column = set(value.index.names) <= set(value.columns)
        frame = value.reset_index(drop=is_row_numbers or is_also_a_column)
        return pa.Table.from_pandas(frame.rename(columns=str), preserve_index=False).replace_schema_metadata()
    if isinstance(value, pa.Array | pa.ChunkedArray):
        return pa.table({"text": value})
    if isinstance(value, Mapping):
        return pa.table({str(name): _column(column) for name, column in value.items()})
    if hasattr(value, "__arrow_c_stream__") or hasattr(value, "__arrow_c_array__"):
        return pa.table(value)
    if isinstance(value, str | bytes) or not isinstance(value, Iterable):
        raise TypeError(f"it is of type {type(value).__name__}")
    rows = sorted(value) if isinstance(value, set | frozenset) else list(value)
    if rows and all(isinstance(row, Mapping) for row in rows):
        return pa.Table.from_struct_array(pa.array(rows))
    if rows and all(isinstance(row, tuple | list) for row in rows):
        names = getattr(rows[0], "_fields", None) or [f"col{number}" for number in range(len(rows[0]))]
        return pa.table([pa.array(column) for column in zip(*rows, strict=True)], list(names))
    return pa.table({"text": pa.array(rows, None if rows else pa.string(), from_pandas=True)})


def _without_extensions(table: pa.Table) -> pa.Table:
    """pandas' intervals and periods become ordered labels, as pandas prints them."""
    for place, field in enumerate(table.schema):
        kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        if getattr(kind, "extension_name", "").startswith("pandas."):
            table = table.set_column(place, field.name, _as_labels(table[place].combine_chunks()))
    return table


def _as_labels(column: pa.Array) -> pa.Array:
    is_encoded = pa.types.is_dictionary(column.type)
    values = column.dictionary if is_encoded else column
    series = pa.table({"values": values}).to_pandas()["values"]
    ordered = series.astype("category").cat
    codes = pa.array(ordered.codes, pa.int32(), mask=series.isna().to_numpy())
    labels = pa.array(list(map(str, ordered.categories)), pa.string())
    return pa.DictionaryArray.from_arrays(codes.take(column.indices) if is_encoded else codes, labels, ordered=True)


def _column(values: Any) -> Any:
    if isinstance(values, str):
        raise TypeError("a dict's values must be columns, not strings")
    return list(values) if getattr(values, "ndim", 1) == 2 else values
