"""One schema for a corpus whose files differ in their columns."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq


def common_schema(files: Sequence[Path]) -> pa.Schema:
    """A column gets a type that holds all its values exactly. Where there is no such type, it is text."""
    holders: dict[str, dict[pa.DataType, list[Path]]] = {}
    for path in files:
        for field in pq.read_schema(path):
            holders.setdefault(field.name, {}).setdefault(field.type, []).append(path)
    return pa.schema((name, _common_type(name, by_type)) for name, by_type in holders.items())


def conform(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """The schema's columns, null where the table has none."""
    columns = [
        _cast(table[field.name], field.type) if field.name in table.column_names else pa.nulls(len(table), field.type)
        for field in schema
    ]
    return pa.table(columns, schema=schema)


def _common_type(name: str, by_type: dict[pa.DataType, list[Path]]) -> pa.DataType:
    if len(by_type) == 1:
        return next(iter(by_type))
    try:
        schemas = [pa.schema([(name, kind)]) for kind in by_type]
        common = pa.unify_schemas(schemas, promote_options="permissive").types[0]
        for path in (path for kind, paths in by_type.items() if kind != common for path in paths):
            pq.read_table(path, columns=[name])[0].cast(common)  # fails for a long integer as a float
    except pa.ArrowException:
        return pa.list_(pa.string()) if all(map(pa.types.is_list, by_type)) else pa.string()
    return common


def _cast(values: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray | pa.Array:
    """Arrow makes no text of lists, records or bytes that are not UTF-8."""

    def as_text(value: object) -> str | None:
        return None if value is None else str(value)

    try:
        return values.cast(kind)
    except pa.ArrowException:
        if pa.types.is_list(kind):
            return pa.array([items and list(map(as_text, items)) for items in values.to_pylist()], kind)
        return pa.array(map(as_text, values.to_pylist()), kind)
