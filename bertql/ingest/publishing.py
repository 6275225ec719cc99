"""The words, means and contexts tables of a build."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bertql.errors import BertqlError
from bertql.ingest.encoding import EncodingPass, conform
from bertql.ingest.shards import saved
from bertql.store.tables import Database, with_vectors

_WORD_SCHEMA = pa.schema([("id", pa.int64()), ("word", pa.string()), ("count", pa.int64()), ("averaged", pa.int64())])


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


def write_words(
    database: Database, tables: dict[str, str], encoding: EncodingPass, word_counts: dict[str, int] | None
) -> int:
    """Write every word that has a vector, ranked by count and then code point, and their mean. Returns how many."""
    layers, width = encoding.options.layers, encoding.encoder.width
    words = encoding.census.vocabulary["word"].to_pylist()
    counts = encoding.census.vocabulary["count"].to_pylist()
    if word_counts is not None:
        counts = [word_counts[word] for word in words]
    averaged = encoding.state.averaged.numpy()
    ranked = np.array(sorted(np.flatnonzero(averaged), key=lambda word: (-counts[word], words[word])), np.int64)
    rows = pa.table(
        [np.argsort(np.append(ranked, np.flatnonzero(averaged == 0))), words, counts, averaged], schema=_WORD_SCHEMA
    )

    nothing = np.empty((len(layers), 0, width), encoding.options.precision)
    table = database.create(tables["words"], with_vectors(rows.slice(0, 0), layers, nothing).schema)
    totals = np.zeros((len(layers), 1, width))
    for chosen, vectors in encoding.static_vectors(ranked):
        table.append(with_vectors(rows.take(chosen), layers, vectors))
        totals += vectors.sum(axis=1, keepdims=True, dtype=np.float64)
    if len(ranked):
        means = with_vectors(pa.table({"id": [0]}), layers, (totals / len(ranked)).astype(np.float32))
        database.create(tables["means"], means.schema).append(means)
    return len(ranked)
