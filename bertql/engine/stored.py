"""A set of a collection's stored words, tokens or contexts."""

import hashlib
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bertql.common.errors import BertqlError, Span, suggest
from bertql.common.text import as_typed, byte_size, listed
from bertql.engine.contexts import Contexts
from bertql.engine.kinds import CONTEXTS, TOKENS, WORDS, RowKind
from bertql.engine.session import Session
from bertql.engine.sets import Columns, Leaf
from bertql.engine.steps import Line
from bertql.kernels.sampling import seeded_hash, token_keys
from bertql.store.catalog import Collection
from bertql.store.columns import as_float32

if TYPE_CHECKING:
    from bertql.store.tables import Table

_FEW_ROWS = 1000
_STATEMENTS_BEFORE_CACHING = 4
_BYTES_A_WORD = 150  # in a dict
_BYTES_A_ROW = 100


@dataclass(frozen=True, eq=False, kw_only=True)
class StoredSet(Leaf):
    """All the rows of a table, or the ascending `ids`."""

    collection: Collection
    ids: np.ndarray | None = None

    @classmethod
    def of(cls, collection: Collection, kind: RowKind, session: Session, span: Span) -> Self:
        return cls(
            label=collection.name + ("" if kind is WORDS else f".{kind.name}"),
            span=span,
            kind=kind,
            session=session,
            model=collection.model or None,
            width=collection.width,
            collection=collection,
        )

    def __len__(self) -> int:
        return self._table_rows if self.ids is None else len(self.ids)

    @property
    def layers(self) -> Sequence[int]:
        return self.collection.layers

    @property
    def table_name(self) -> str:
        return self.collection.tables[self.kind.table]

    @property
    def table(self) -> Table:
        return self.session.store.database.table(self.table_name)

    @property
    def contexts(self) -> Contexts:
        return Contexts(self.session, self.collection)

    @cached_property
    def identity(self) -> Hashable:
        return self.table_name, None if self.ids is None else hashlib.sha1(self.ids.tobytes()).digest()

    def describe(self) -> Line:
        rows, memory = f"{len(self):,} of {self._table_rows:,} rows", byte_size(4 * len(self) * self.width)
        return Line("read", f"{self.collection.name}.{self.kind.name}: {rows}, {memory} a layer")

    @cached_property
    def rows(self) -> pa.Table:
        rows = self.session.rows(self.table_name)
        return rows if self.ids is None else rows.take(self.ids)

    def take(self, positions: np.ndarray) -> pa.Table:
        ids, key = self.ids_at(positions), ("rows", self.table_name)
        if key in self.session.cache or not 0 < len(positions) < _FEW_ROWS:
            return self.session.rows(self.table_name).take(ids)
        rows = self._if_repeated(key, self.table.rows, _BYTES_A_ROW * self._table_rows)
        return self.table.take(self.table.schema.names, ids) if rows is None else rows.take(ids)

    def names(self, rows: pa.Table) -> Columns:
        if self.kind is not CONTEXTS:
            return super().names(rows)
        return {"context": self.contexts.column("text", rows["context_id"]), "context_id": rows["context_id"]}

    def places(self, rows: pa.Table, prefix: str = "", suffix: str = "") -> Columns:
        return {} if self.kind is WORDS else {prefix + name + suffix: rows[name] for name in self.kind.key}

    def occurrences(self, rows: pa.Table) -> Columns:
        if self.kind is not TOKENS:
            return {}
        span = {name: rows[name] for name in ("char_start", "char_end")}
        return {"context": self.contexts.column("text", rows["context_id"]), **self.places(rows), **span}

    @property
    def column_names(self) -> list[str]:
        """Its own, and then those of its contexts."""
        return [*self.table.schema.names, *self._context_columns]

    def column(self, name: str, span: Span | None = None) -> pa.ChunkedArray:
        """A value for each row. The name ignores letter case."""
        names = self.column_names
        spelled = next((known for known in names if known.lower() == name.lower()), None)
        if spelled is None:
            typed = [as_typed(known) for known in names]
            hint = suggest(name, typed, f"Its columns are {listed(typed)}.")
            raise BertqlError(f"{self.collection.name}.{self.kind.name} has no column {name}", hint, span)
        if spelled in self.table.schema.names:
            return self.rows[spelled]
        return self.contexts.column(self._context_columns[spelled], self.rows["context_id"])

    def rows_with(self, names: Sequence[str]) -> pa.Table:
        """Its rows, with these of its contexts' columns too."""
        rows = self.rows
        for name in names:
            rows = rows if name in rows.column_names else rows.append_column(name, self.column(name))
        return rows

    def shuffle_keys(self, seed: int, purpose: str) -> np.ndarray:
        if self.kind is WORDS:
            return super().shuffle_keys(seed, purpose)
        return seeded_hash(token_keys(self.rows["context_id"].to_numpy(), self._positions(self.rows)), seed, purpose)

    def first_copies(self) -> np.ndarray:
        """For each token or context, the corpus place of the same one in the set's first context of equal text."""
        context_ids = self.contexts.first_with_equal_text(self.rows["context_id"].to_numpy())
        return token_keys(context_ids, self._positions(self.rows))

    def ids_at(self, positions: np.ndarray) -> np.ndarray:
        return positions if self.ids is None else self.ids[positions]

    @property
    def all_ids(self) -> np.ndarray:
        return self.ids_at(np.arange(len(self)))

    def positions_of(self, ids: np.ndarray) -> np.ndarray:
        """-1 for a row that is not in the set."""
        if self.ids is None:
            return ids
        positions = np.minimum(np.searchsorted(self.ids, ids), len(self.ids) - 1)
        return np.where(self.ids[positions] == ids, positions, -1)

    def find(self, words: Sequence[str] | pa.ChunkedArray) -> np.ndarray:
        """Each word's first position, or -1."""
        wanted = words if isinstance(words, pa.ChunkedArray) else pa.array(words, pa.string())
        return pc.index_in(wanted, self.rows["word"].combine_chunks()).fill_null(-1).to_numpy().astype(np.int64)

    def find_one(self, word: str) -> int:
        """The same for one word of a vocabulary, without a pass over it each time."""

        def positions() -> dict[str, int]:
            return {known: position for position, known in enumerate(self.rows["word"].to_pylist())}

        known = self._if_repeated(("words", self.identity), positions, _BYTES_A_WORD * len(self))
        return pc.index(self.rows["word"], word).as_py() if known is None else known.get(word, -1)

    def subset(self, positions: np.ndarray) -> Self:
        return replace(self, ids=self.ids_at(positions).astype(np.int64))

    def without(self, other: StoredSet) -> Self:
        """The rows that are not also the other set's."""
        if other.table_name != self.table_name:
            return self
        return self.subset(np.flatnonzero(other.positions_of(self.all_ids) < 0))

    @property
    def unfiltered(self) -> Self:
        return self if self.ids is None else replace(self, ids=None)

    def read(self, layer: int, positions: np.ndarray | None) -> np.ndarray:
        layer = self.collection.stored_layer(layer)
        ids, key = self.ids if positions is None else self.ids_at(positions), ("vectors", self.table_name, layer)
        if key in self.session.cache or (ids is not None and len(ids) < _FEW_ROWS):
            size = self._table_rows * self.width * np.dtype(self.collection.options["precision"]).itemsize
            if (stored := self._if_repeated(key, lambda: self.table.stored_vectors(layer), size)) is not None:
                return as_float32(stored if ids is None else stored[ids])
        return self.table.vectors(layer, ids)

    @cached_property
    def _context_columns(self) -> dict[str, str]:
        """By the names that they have here: a source's column never hides one of the set's own."""
        own = self.table.schema.names
        taken, columns = {name.lower() for name in own}, {}
        for stored in () if self.kind is WORDS else self.contexts.column_names:
            if not (stored in ("context_id", "doc") and stored in own):
                name = stored
                while name.lower() in taken:
                    name = f"source_{name}"
                taken.add(name.lower())
                columns[name] = stored
        return columns

    @property
    def _table_rows(self) -> int:
        return self.collection.counts[self.kind.table]

    def _positions(self, rows: pa.Table) -> np.ndarray:
        return rows["position"].to_numpy() if self.kind is TOKENS else np.zeros(len(rows), np.int64)

    def _if_repeated[Value](self, key: Hashable, make: Callable[[], Value], size: int) -> Value | None:
        cache = self.session.cache
        return None if 4 * size > cache.budget else cache.get_if_repeated(key, _STATEMENTS_BEFORE_CACHING, make, size)


def population_of(leaf: Leaf) -> StoredSet | None:
    """What a leaf's statistics come from: its collection's contexts for contexts, and else its whole vocabulary."""
    kind = CONTEXTS if leaf.kind is CONTEXTS else WORDS
    if leaf.collection is None or not leaf.collection.counts.get(kind.table):
        return None
    whole = StoredSet.of(leaf.collection, kind, leaf.session, leaf.span)
    return replace(whole, names_model=leaf.names_model, operand=leaf.operand)
