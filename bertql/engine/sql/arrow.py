"""DuckDB's rows as Arrow tables."""

import re
from collections.abc import Collection

import duckdb
import pyarrow as pa

from bertql.engine.kinds import CONTEXT_TYPE
from bertql.render.values import ordered_labels

_INEXACT_IN_ARROW = re.compile(r"\b(UHUGEINT|BIGNUM|BIT)\b(?=$|[\[,)])")  # they arrive wrapped around, or as raw bytes
_BATCH_ROWS = 256


def exact(relation: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    """With text in place of the types that Arrow has no form for."""
    types = [str(kind) for kind in relation.types]
    if not any(map(_INEXACT_IN_ARROW.search, types)):
        return relation
    columns = (
        duckdb.SQLExpression(
            f"#{number}::{_INEXACT_IN_ARROW.sub('VARCHAR', kind)}" if _INEXACT_IN_ARROW.search(kind) else f"#{number}"
        ).alias(name)
        for number, (name, kind) in enumerate(zip(relation.columns, types, strict=True), 1)
    )
    return relation.select(*columns)


def in_their_order(source: object) -> str:
    """A select list for all of a source's columns. DuckDB would read ordered categories as text, and sort them so."""
    if not isinstance(source, pa.Table):
        return "*"
    casts = []
    for name, column in zip(source.column_names, source.columns, strict=True):
        if (labels := ordered_labels(column)) and not any("\0" in label for label in labels):
            members = ", ".join("'" + label.replace("'", "''") + "'" for label in labels)
            casts.append(f"{quote(name)}::ENUM({members}) AS {quote(name)}")
    return f"* REPLACE ({', '.join(casts)})" if casts else "*"


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def table_of(relation: duckdb.DuckDBPyRelation, contexts: Collection[str]) -> pa.Table:
    """An ENUM comes back as ordered categories."""
    enums = [place for place, kind in enumerate(relation.types) if kind.id == "enum"]
    table = _with_shared_texts(relation, contexts)
    for place in enums:
        ordered = table[place].cast(pa.dictionary(pa.int32(), pa.string(), ordered=True))
        table = table.set_column(place, table.column_names[place], ordered)
    return table


def _with_shared_texts(relation: duckdb.DuckDBPyRelation, contexts: Collection[str]) -> pa.Table:
    """The columns named in `contexts` hold each text once, as they did before the SQL."""
    types = zip(relation.columns, map(str, relation.types), strict=True)
    encoded: dict[int, dict[str, int]] = {
        n: {} for n, (name, kind) in enumerate(types) if name in contexts and kind == "VARCHAR"
    }
    if not encoded:
        return relation.to_arrow_table()
    reader = relation.to_arrow_reader(_BATCH_ROWS)
    tables = [_with_codes(pa.table(batch), encoded) for batch in reader]
    table = pa.concat_tables(tables or [_with_codes(reader.schema.empty_table(), encoded)]).combine_chunks()
    for number, codes in encoded.items():
        texts = pa.DictionaryArray.from_arrays(
            table[number].combine_chunks(), pa.array(list(codes), CONTEXT_TYPE.value_type)
        )
        table = table.set_column(number, table.column_names[number], texts)
    return table


def _with_codes(table: pa.Table, encoded: dict[int, dict[str, int]]) -> pa.Table:
    for number, codes in encoded.items():
        texts = table[number].combine_chunks().dictionary_encode()
        known = pa.array([codes.setdefault(text, len(codes)) for text in texts.dictionary.to_pylist()], pa.int32())
        table = table.set_column(number, table.column_names[number], known.take(texts.indices))
    return table
