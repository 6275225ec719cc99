"""A table as a Parquet file, in which a dictionary column holds each of its texts once."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from bertql.common.errors import BertqlError
from bertql.render.values import factorize

_LARGEST_PAGE = 2**31 - 1


def write_parquet(table: pa.Table, path: Path) -> None:
    encoded = [field.name for field in table.schema if pa.types.is_dictionary(field.type)]
    for name in encoded:
        table = table.set_column(table.column_names.index(name), name, _compacted(table[name]))
    # Past its limit on a dictionary, the writer would copy the text into every row.
    options = {"use_dictionary": encoded, "dictionary_pagesize_limit": _LARGEST_PAGE} if encoded else {}
    try:
        pq.write_table(table, path, **options)
    except pa.ArrowNotImplementedError as error:
        raise BertqlError(f"Parquet cannot hold this result: {error}", "Cast that column to VARCHAR in SQL.") from error


def _compacted(column: pa.ChunkedArray) -> pa.DictionaryArray:
    """One dictionary, without repeats, which the writer would also expand, or texts of rows that were filtered out."""
    codes, values = factorize(column)
    present = [value for value in values if value is not None]
    null = values.index(None) if len(present) < len(values) else len(values)
    indices = pa.array([None if code == null else code - (code > null) for code in codes], pa.int32())
    return pa.DictionaryArray.from_arrays(indices, pa.array(present, column.type.value_type))
