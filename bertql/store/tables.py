"""LanceDB tables: one column of vectors per layer, and an `id` that equals the row's offset."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

os.environ.setdefault("LANCEDB_LOG", "error")  # its advice on tuning an index is nothing that a user can act on

import lancedb
import numpy as np
import pyarrow as pa
from lancedb.expr import col

from bertql.common.errors import BertqlError
from bertql.common.files import flush_tree
from bertql.store.columns import as_float32, as_matrix, vector_column
from bertql.store.indexes import Indexes

_SCAN_ROWS = 8192
_SCANNED_PER_TAKEN = 12  # picking out a row costs about as much as scanning this many


class UnreadableTable(BertqlError):
    """Either damage, or a writer replaced the collection while it was being read."""


def with_vectors(rows: pa.Table, layers: Sequence[int], vectors: np.ndarray) -> pa.Table:
    """`vectors` is layer x row x width."""
    for layer, matrix in zip(layers, vectors, strict=True):
        column = pa.FixedSizeListArray.from_arrays(pa.array(matrix.reshape(-1)), matrix.shape[1])
        rows = rows.append_column(vector_column(layer), column)
    return rows


class Table:
    def __init__(self, database: Database, name: str) -> None:
        self.name = name
        self._folder = database.path / f"{name}.lance"
        with self._reading():
            self._table = database.connection.open_table(name)
        self.indexes = Indexes(self._table, self._folder, self._reading)

    @cached_property
    def schema(self) -> pa.Schema:
        """The columns that users see."""
        return pa.schema(field for field in self._table.schema if not field.name.startswith("_"))

    @property
    def full_schema(self) -> pa.Schema:
        """With the hidden columns."""
        return self._table.schema

    def scan(self, columns: Sequence[str], start: int = 0, count: int | None = None) -> Iterator[pa.RecordBatch]:
        with self._reading():
            query = self._table.search().select(list(columns)).offset(start).limit(count)
            for batch in query.to_batches(_SCAN_ROWS):
                yield batch.select(list(columns))

    def read(self, columns: Sequence[str]) -> pa.Table:
        return pa.Table.from_batches(self.scan(columns), pa.schema(map(self._table.schema.field, columns)))

    def rows(self) -> pa.Table:
        return self.read(self.schema.names).combine_chunks()

    def take(self, columns: Sequence[str], offsets: np.ndarray) -> pa.Table:
        """The rows at these offsets, which may repeat and come in any order."""
        if not len(offsets):
            return self._table.schema.empty_table().select(list(columns))
        distinct, places = np.unique(offsets, return_inverse=True)
        with self._reading():
            if distinct[-1] - distinct[0] + 1 == len(distinct):
                query = self._table.search().offset(int(distinct[0])).limit(len(distinct))
            else:
                query = self._table.take_offsets(distinct.tolist())
            rows = query.select(list(columns)).to_arrow().select(list(columns))
        return rows if np.array_equal(distinct, offsets) else rows.take(places)

    def vectors(self, layer: int, ids: np.ndarray | None = None) -> np.ndarray:
        """As float32, for the given rows or for all."""
        column = vector_column(layer)
        ids = np.arange(self.count()) if ids is None else ids
        matrix = np.empty((len(ids), self._table.schema.field(column).type.list_size), np.float32)
        order = None if (ids[1:] >= ids[:-1]).all() else np.argsort(ids)
        filled = 0
        for stored in self._stored_rows(column, ids if order is None else ids[order]):
            rows = slice(filled, filled + len(stored))
            if order is None:
                as_float32(stored, out=matrix[rows])
            else:
                matrix[order[rows]] = as_float32(stored)
            filled = rows.stop
        if filled < len(ids):
            with self._reading():
                raise ValueError("it has too few rows")
        return matrix

    def stored_vectors(self, layer: int) -> np.ndarray:
        """All rows, in their stored type."""
        return np.concatenate([as_matrix(batch[0]) for batch in self.scan([vector_column(layer)])])

    def nearest(self, layer: int, query: np.ndarray, count: int, among: np.ndarray | None) -> tuple[np.ndarray, ...]:
        """The ids and cosine distances of the `count` nearest rows by LanceDB's exact search, nearest first."""
        with self._reading():
            search = self._table.search(query, vector_column_name=vector_column(layer)).bypass_vector_index()
            if among is not None:
                search = search.where(col("id").isin(among.tolist()), prefilter=True)
            rows = search.distance_type("cosine").select(["id", "_distance"]).limit(count).to_arrow()
        return rows["id"].to_numpy(), rows["_distance"].to_numpy()

    def count(self) -> int:
        with self._reading():
            return self._table.count_rows()

    @property
    def version(self) -> int:
        return self._table.version

    def append(self, rows: pa.Table) -> None:
        self._table.add(rows, write_parallelism=1)  # parallel writers would reorder the rows

    def flush(self) -> None:
        flush_tree(self._folder)

    def data_files(self) -> dict[str, int]:
        """Their names and sizes."""
        return {path.name: path.stat().st_size for path in self._folder.glob("data/*")}

    def roll_back(self, version: int, data_files: dict[str, int]) -> None:
        """Go back to when the table had this version and these files. LanceDB would keep the later ones for good."""
        with self._reading():
            self._table.checkout(version)
            if not data_files.items() <= (present := self.data_files()).items():
                raise ValueError("a file of it is gone or cut short")
        for name in present.keys() - data_files.keys():
            (self._folder / "data" / name).unlink()
        self._table.restore()  # this writes, and a full disk must not be taken for damage

    def _stored_rows(self, column: str, ascending: np.ndarray) -> Iterator[np.ndarray]:
        if not len(ascending):
            return
        start, span = int(ascending[0]), int(ascending[-1] - ascending[0]) + 1
        if span > _SCANNED_PER_TAKEN * len(ascending):
            yield from map(as_matrix, self.take([column], ascending)[0].chunks)
            return
        for batch in self.scan([column], start, span):
            stored = as_matrix(batch[0])
            rows = ascending[slice(*np.searchsorted(ascending, [start, start + len(stored)]))] - start
            yield stored if np.array_equal(rows, np.arange(len(stored))) else stored[rows]
            start += len(stored)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (OSError, RuntimeError, ValueError) as error:
            raise UnreadableTable(
                f"the table {self.name} is damaged or missing: {str(error).splitlines()[0][:200]}",
                "Restore it from a backup. CHECK names the damaged files, and how to build the collection again.",
            ) from error


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.connection = lancedb.connect(path)
        self._open: dict[str, Table] = {}

    def table(self, name: str) -> Table:
        """A published table never changes, so its handle is kept."""
        if name not in self._open:
            self._open[name] = Table(self, name)
        return self._open[name]

    def open(self, name: str) -> Table:
        """A table that may still change."""
        return Table(self, name)

    def create(self, name: str, schema: pa.Schema) -> Table:
        # A killed create can be neither opened nor dropped.
        shutil.rmtree(self.path / f"{name}.lance", ignore_errors=True)
        self.connection.create_table(name, schema=schema)
        return Table(self, name)

    def clone(self, source: str, name: str) -> Table:
        """A table to append to, which shares the other's files of rows. LanceDB never changes one of those."""

        def link_or_copy(file: str, target: str) -> None:
            (os.link if Path(file).parent.name == "data" else shutil.copyfile)(file, target)

        shutil.rmtree(self.path / f"{name}.lance", ignore_errors=True)
        shutil.copytree(self.path / f"{source}.lance", self.path / f"{name}.lance", copy_function=link_or_copy)
        return Table(self, name)
