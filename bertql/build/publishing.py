"""The tables of a build."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bertql.build.plan import Plan
from bertql.build.shards import TOKEN_SCHEMA, saved
from bertql.common.errors import BertqlError
from bertql.store.tables import Database, with_vectors

WORD_SCHEMA = pa.schema([("id", pa.int64()), ("word", pa.string()), ("count", pa.int64()), ("averaged", pa.int64())])


def write_contexts(database: Database, name: str, shards: Path) -> None:
    files = saved(shards, "contexts")
    try:
        schema = pa.unify_schemas([pq.read_schema(path) for path in files], promote_options="permissive")
    except pa.ArrowException as error:
        raise BertqlError(
            f"the source's files disagree about a column: {error}",
            "Choose or cast the columns in SQL, such as FROM (SELECT text FROM 'corpus/*.jsonl').",
        ) from error
    table = database.create(name, schema)
    for path in files:
        table.append(conform(pq.read_table(path), schema))


def token_schema(plan: Plan) -> pa.Schema:
    found = pa.unify_schemas([pq.read_schema(path) for path in saved(plan.shards, "tokens")])
    labels = [field for field in list(found)[len(TOKEN_SCHEMA) :] if not field.name.startswith("_")]
    rows = pa.schema([("id", pa.int64()), *TOKEN_SCHEMA, ("pieces", pa.int32()), *labels]).empty_table()
    nothing = np.empty((len(plan.options.layers), 0, plan.model.width), plan.options.precision)
    return with_vectors(rows, plan.options.layers, nothing).schema


def ranked_words(words: list[str], counts: list[int], averaged: np.ndarray) -> tuple[np.ndarray, pa.Table]:
    """The places and the rows of the words that have a vector, by count and then code point."""
    ranked = np.array(sorted(np.flatnonzero(averaged), key=lambda word: (-counts[word], words[word])), np.int64)
    columns = [[words[word] for word in ranked], [counts[word] for word in ranked], averaged[ranked]]
    return ranked, pa.table([np.arange(len(ranked)), *columns], schema=WORD_SCHEMA)


def write_words(
    database: Database, tables: dict[str, str], rows: pa.Table, layers: Sequence[int], chunks: Iterable[np.ndarray]
) -> None:
    """Write the words, and their mean if there are any. Each of one or more chunks is layer x next rows x width."""
    table, written, totals = None, 0, np.zeros(())
    for vectors in chunks:
        chunk = with_vectors(rows.slice(written, vectors.shape[1]), layers, vectors)
        table = table or database.create(tables["words"], chunk.schema)
        if len(chunk):
            table.append(chunk)
        written += len(chunk)
        totals = totals + vectors.sum(axis=1, keepdims=True, dtype=np.float64)
    if written:
        means = with_vectors(pa.table({"id": [0]}), layers, (totals / written).astype(np.float32))
        database.create(tables["means"], means.schema).append(means)


def conform(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """The schema's columns, null where the table has none: files of one corpus may differ in their columns."""
    columns = [table[name] if name in table.column_names else pa.nulls(len(table)) for name in schema.names]
    return pa.table([column.cast(kind) for column, kind in zip(columns, schema.types, strict=True)], schema=schema)
