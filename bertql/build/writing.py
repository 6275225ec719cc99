"""The tables of a collection, from rows that are ready."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from bertql.build.schemas import common_schema, conform
from bertql.build.shards import Shards
from bertql.kernels.sampling import token_keys
from bertql.store.columns import as_float32, as_matrix, vector_column
from bertql.store.tables import Database, Table, with_vectors

WRITE_BYTES = 64 << 20  # in one append to a table
WORD_SCHEMA = pa.schema([("id", pa.int64()), ("word", pa.string()), ("count", pa.int64()), ("averaged", pa.int64())])


class Appender:
    """Gathers rows into large appends, since each makes a file. It numbers them, if the table has an `id`."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.count = table.count()
        self._schema = table.full_schema
        self._unwritten: list[pa.Table] = []

    def append(self, rows: pa.Table) -> None:
        rows = conform(rows, self._schema)
        if self._schema.names[0] == "id":
            rows = rows.set_column(0, self._schema.field(0), pa.arange(self.count, self.count + len(rows)))
        self.count += len(rows)
        self._unwritten.append(rows)
        if sum(table.nbytes for table in self._unwritten) >= WRITE_BYTES:
            self.finish()

    def finish(self) -> None:
        if any(map(len, self._unwritten)):
            self.table.append(pa.concat_tables(self._unwritten))
        self._unwritten = []


@dataclass(frozen=True)
class Earlier:
    """A published table of tokens or context vectors, and the `row_keys` of those that stay."""

    table: Table
    retained: np.ndarray


def rows_at_once(row_bytes: int) -> int:
    return max(1, WRITE_BYTES // row_bytes)


def row_keys(rows: pa.Table) -> np.ndarray:
    """They ascend in the order that tokens and context vectors are stored in."""
    position = rows["position"].to_numpy() if "position" in rows.column_names else np.zeros(len(rows), np.int64)
    return token_keys(rows["context_id"].to_numpy(), position)


def write_contexts(database: Database, name: str, shards: Shards) -> None:
    appender = Appender(database.create(name, common_schema(shards.files("contexts"))))
    for number in shards.numbers:
        appender.append(shards.read(number, "contexts"))
    appender.finish()


def write_in_order(database: Database, name: str, encoded: Table, earlier: Earlier | None, row_bytes: int) -> int:
    """Merge the rows into a new table, and count them. Where the new ones only follow the old, those are not copied."""
    tables = [encoded] if earlier is None else [encoded, earlier.table]
    columns = [name for name in ("context_id", "position") if name in encoded.schema.names]
    keys = [row_keys(table.read(columns)) for table in tables]
    offsets = [np.arange(len(own)) for own in keys]
    if earlier is not None:
        offsets[1] = np.flatnonzero(np.isin(keys[1], earlier.retained))
    if earlier and len(offsets[1]) == len(keys[1]) > 0 and _only_follows(encoded, keys[0], earlier.table, keys[1][-1]):
        appender = Appender(database.clone(earlier.table.name, name))
        del tables[1], keys[1], offsets[1]
    else:
        appender = Appender(database.create(name, encoded.full_schema))

    order = np.argsort(np.concatenate([own[chosen] for own, chosen in zip(keys, offsets, strict=True)]))
    table_of, offset = np.repeat(np.arange(len(tables)), list(map(len, offsets)))[order], np.concatenate(offsets)[order]
    for start in range(0, len(order), step := rows_at_once(row_bytes)):
        sources, wanted = table_of[start : start + step], offset[start : start + step]
        parts = (table.take(table.full_schema.names, wanted[sources == number]) for number, table in enumerate(tables))
        rows = pa.concat_tables(conform(part, encoded.full_schema) for part in parts)
        is_sorted = (np.diff(sources) >= 0).all()
        appender.append(rows if is_sorted else rows.take(np.argsort(np.argsort(sources, kind="stable"))))
    appender.finish()
    return appender.count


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
        totals = totals + vectors.sum(axis=1, dtype=np.float64)
    if written:
        _write_mean(database, tables["means"], layers, totals / written)


def write_mean_of(database: Database, name: str, table: Table, layers: Sequence[int]) -> None:
    def total(layer: int) -> np.ndarray:
        blocks = (as_float32(as_matrix(batch[0])) for batch in table.scan([vector_column(layer)]))
        return np.sum([block.sum(axis=0, dtype=np.float64) for block in blocks], axis=0)

    _write_mean(database, name, layers, np.array([total(layer) for layer in layers]) / table.count())


def write_rows(database: Database, name: str, rows: pa.Table) -> None:
    database.create(name, rows.schema).append(rows)


def _write_mean(database: Database, name: str, layers: Sequence[int], mean: np.ndarray) -> None:
    write_rows(database, name, with_vectors(pa.table({"id": [0]}), layers, mean[:, None].astype(np.float32)))


def _only_follows(encoded: Table, keys: np.ndarray, earlier: Table, last_key: np.uint64) -> bool:
    return encoded.full_schema == earlier.full_schema and bool((keys > last_key).all())
