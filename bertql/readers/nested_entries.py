"""JSON and Parquet files of words or pairs whose entries are not their rows."""

from collections.abc import Callable

import pyarrow as pa

from bertql.common.errors import BertqlError
from bertql.readers.columns import is_flat_list
from bertql.readers.delimited import Cells, table_lines
from bertql.readers.json_rows import UNNAMED
from bertql.readers.paths import SourceFile


def rows_are_arrays(table: pa.Table, words: int) -> bool:
    """Whether each row is an array of cells. Other arrays may hold several entries, as in {"words": ["he", "she"]}."""
    if table.num_columns != 1 or not is_flat_list(table.schema.types[0]):
        return False
    signs = table.column_names == [UNNAMED], words > 1, len(table) > 1
    return sum(signs) >= 2


def require_flat_rows(
    file: SourceFile, table: pa.Table, words: int, word_columns: int, is_header: Callable[[Cells], bool]
) -> None:
    """`word_columns` of the table could hold the `words` of an entry."""
    is_one_object = file.suffix == ".json" and len(table) == 1 and not file.columns and _starts_with_object(file)
    for field in table.schema:
        if pa.types.is_nested(field.type) and (is_one_object or word_columns < words or is_header((field.name,))):
            hint = f"If they are the entries, write (SELECT {_taken_apart(field, words)} FROM '{file.name}')."
            raise BertqlError(f"the column {field.name} of {file.name} holds lists or records, not words", hint)
    if is_one_object:
        example = '["cat", "dog"]' if words == 1 else '[["cat", "katt"], ["dog", "hund"]]'
        hint = f"Save it as an array with an item for each entry, as in {example}."
        raise BertqlError(f"{file.name} is one JSON object, whose keys would be read as names of columns", hint)


def _starts_with_object(file: SourceFile) -> bool:
    return next(filter(None, map(str.strip, table_lines(file))), "").startswith("{")


def _taken_apart(field: pa.Field, words: int) -> str:
    """The SQL that makes columns of words from a nested column."""
    column = '"' + field.name.replace('"', '""') + '"'
    is_list_of_lists = pa.types.is_list(field.type) and is_flat_list(field.type.value_type)
    if words == 1 or not (is_list_of_lists or is_flat_list(field.type)):
        return f"unnest({column}, recursive := true)"
    entry = f"unnest({column})" if is_list_of_lists else column
    return ", ".join(f"{entry}[{place}]" for place in range(1, words + 1))
