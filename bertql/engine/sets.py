"""Bound operands: sets of vectors, which know their rows and read their vectors only when asked."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bertql.common.errors import BertqlError, Span
from bertql.common.models import ModelInfo
from bertql.engine.layers import Layer
from bertql.engine.session import Session
from bertql.kernels.geometry import unit
from bertql.kernels.sampling import scramble, token_keys, word_keys
from bertql.store.catalog import Collection
from bertql.store.columns import as_float32

if TYPE_CHECKING:
    from bertql.store.tables import Table

BLOCK_ROWS = 8192
_FEW_ROWS = 1000
_USES_BEFORE_CACHING = 8  # operands, which is more than a query has, so that a one-off pays for no cache
_BYTES_A_WORD = 150  # in a dict
_BYTES_A_ROW = 100
_ROUNDING_NOISE = 1e-5  # of a mean, against the size of its members

# Applies a shift to vectors of the given set.
Mover = Callable[["Leaf", np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class VectorSet(ABC):
    label: str
    span: Span

    @abstractmethod
    def __len__(self) -> int: ...

    @property
    @abstractmethod
    def leaves(self) -> Sequence[Leaf]:
        """The sets whose vectors this one is made of."""

    @abstractmethod
    def vectors(self, layer: Layer, move: Mover, positions: np.ndarray | None = None) -> np.ndarray: ...

    @property
    def rows(self) -> pa.Table:
        """A row for each vector, with at least a `word`."""
        return pa.table({"word": [self.label]})

    @property
    def is_tokens(self) -> bool:
        return False

    def take(self, positions: np.ndarray) -> pa.Table:
        return self.rows.take(positions)

    def blocks(self) -> Iterator[np.ndarray]:
        """All positions, a bounded number at a time."""
        return (np.arange(start, min(start + BLOCK_ROWS, len(self))) for start in range(0, len(self), BLOCK_ROWS))

    def shuffle_keys(self, seed: int, purpose: str) -> np.ndarray:
        """A random key for each row, which depends on the row's word or place in the corpus and not on the model."""
        rows = self.rows
        if self.is_tokens:
            return scramble(token_keys(rows["context_id"].to_numpy(), rows["position"].to_numpy()), seed, purpose)
        return scramble(word_keys(rows["word"].to_pylist()), seed, purpose)


@dataclass(frozen=True, eq=False)
class Leaf(VectorSet):
    """Vectors straight from one model. `home` is the collection whose statistics a shift uses."""

    session: Session
    model: ModelInfo
    home: Collection | None
    names_model: bool

    @property
    def leaves(self) -> Sequence[Leaf]:
        return [self]

    @property
    def width(self) -> int:
        return self.model.width

    @property
    @abstractmethod
    def layers(self) -> Sequence[int]: ...

    @abstractmethod
    def read(self, layer: int, positions: np.ndarray | None) -> np.ndarray: ...

    def expect(self, layers: Sequence[Layer]) -> None:
        """Hear which layers will be read, before the first of them is."""

    def vectors(self, layer: Layer, move: Mover, positions: np.ndarray | None = None) -> np.ndarray:
        first, *others = layer.members
        vectors = self.read(first, positions)
        if others:
            vectors = sum((self.read(other, positions) for other in others), vectors) / len(layer.members)
        return move(self, vectors)


@dataclass(frozen=True, eq=False)
class StoredSet(Leaf):
    """Rows of a words or tokens table: all of them, or the ascending `ids`."""

    home: Collection
    part: str
    ids: np.ndarray | None = None

    def __len__(self) -> int:
        return self.home.counts[self.part] if self.ids is None else len(self.ids)

    @property
    def layers(self) -> Sequence[int]:
        return self.home.layers

    @property
    def is_tokens(self) -> bool:
        return self.part == "tokens"

    @property
    def table_name(self) -> str:
        return self.home.tables[self.part]

    @property
    def table(self) -> Table:
        return self.session.store.database.table(self.table_name)

    @cached_property
    def identity(self) -> Hashable:
        return self.table_name, None if self.ids is None else hashlib.sha1(self.ids.tobytes()).digest()

    @cached_property
    def rows(self) -> pa.Table:
        rows = self.session.rows(self.table_name)
        return rows if self.ids is None else rows.take(self.ids)

    def take(self, positions: np.ndarray) -> pa.Table:
        ids, key = self.ids_at(positions), ("rows", self.table_name)
        if key in self.session.cache or not 0 < len(positions) < _FEW_ROWS:
            return self.session.rows(self.table_name).take(ids)
        rows = self._when_repeated(key, self.table.rows, _BYTES_A_ROW * self.home.counts[self.part])
        return self.table.take(self.table.schema.names, ids) if rows is None else rows.take(ids)

    def ids_at(self, positions: np.ndarray) -> np.ndarray:
        return positions if self.ids is None else self.ids[positions]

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

        known = self._when_repeated(("words", self.identity), positions, _BYTES_A_WORD * len(self))
        return pc.index(self.rows["word"], word).as_py() if known is None else known.get(word, -1)

    def subset(self, positions: np.ndarray) -> StoredSet:
        return replace(self, ids=self.ids_at(positions).astype(np.int64))

    def without(self, other: StoredSet) -> StoredSet:
        """The rows that are not also the other set's."""
        if other.table_name != self.table_name:
            return self
        return self.subset(np.flatnonzero(other.positions_of(self.ids_at(np.arange(len(self)))) < 0))

    @property
    def unfiltered(self) -> StoredSet:
        return self if self.ids is None else replace(self, ids=None)

    def read(self, layer: int, positions: np.ndarray | None) -> np.ndarray:
        layer = self.home.stored_layer(layer)
        ids, key = self.ids if positions is None else self.ids_at(positions), ("vectors", self.table_name, layer)
        if key in self.session.cache or (ids is not None and len(ids) < _FEW_ROWS):
            size = self.home.counts[self.part] * self.width * np.dtype(self.home.options["precision"]).itemsize
            if (stored := self._when_repeated(key, lambda: self.table.stored_vectors(layer), size)) is not None:
                return as_float32(stored if ids is None else stored[ids])
        return self.table.vectors(layer, ids)

    @property
    def context_ids(self) -> np.ndarray:
        """Of all the collection's contexts, ascending."""
        contexts = self._contexts
        return self.session.cache.get((contexts.name, "ids"), lambda: contexts.read(["context_id"])[0].to_numpy())

    def context_texts(self, context_ids: pa.ChunkedArray) -> pa.ChunkedArray:
        return self._contexts.take(["text"], np.searchsorted(self.context_ids, context_ids.to_numpy()))["text"]

    def _when_repeated[Value](self, key: Hashable, make: Callable[[], Value], size: int) -> Value | None:
        cache = self.session.cache
        if 4 * size > cache.budget:
            return None
        return cache.get_when_due(key, self.span, _USES_BEFORE_CACHING, make, size)

    @property
    def _contexts(self) -> Table:
        return self.session.store.database.table(self.home.tables["contexts"])


@dataclass(frozen=True, eq=False)
class EncodedSet(Leaf):
    """Spans of a text that is encoded when its vectors are first needed."""

    text: str
    spans: Sequence[tuple[int, int]]
    _expected: set[int] = field(default_factory=set)
    _encoded: dict[int, np.ndarray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.spans)

    @property
    def layers(self) -> Sequence[int]:
        return range(self.model.depth + 1)

    @property
    def rows(self) -> pa.Table:
        return pa.table({"word": [self.text[start:end].strip() for start, end in self.spans]})

    def expect(self, layers: Sequence[Layer]) -> None:
        self._expected.update(member for layer in layers for member in layer.members)

    def read(self, layer: int, positions: np.ndarray | None) -> np.ndarray:
        if layer not in self._encoded:
            layers = sorted(self._expected) if layer in self._expected else self.layers
            pool = self.home.options["pool"] if self.home else "mean"
            vectors = self.session.encoder(self.model).encode_spans(self.text, self.spans, layers, pool)
            if vectors is None:
                raise BertqlError("the model reads nothing in this text", "Mark a word that has letters.", self.span)
            self._encoded.update(zip(layers, vectors, strict=True))
        return self._encoded[layer] if positions is None else self._encoded[layer][positions]


@dataclass(frozen=True, eq=False)
class MeanOf(VectorSet):
    members: VectorSet

    def __len__(self) -> int:
        return 1

    @property
    def leaves(self) -> Sequence[Leaf]:
        return self.members.leaves

    def vectors(self, layer: Layer, move: Mover, positions: np.ndarray | None = None) -> np.ndarray:
        sums, largest = [], 0.0
        for block in self.members.blocks():
            vectors = self.members.vectors(layer, move, block)
            sums.append(vectors.sum(axis=0, dtype=np.float64))
            largest = max(largest, vectors.max(), -vectors.min())
        mean = np.sum(sums, axis=0) / len(self.members)
        # A centred set's mean is zero, and a cosine would blow its rounding errors up into a direction.
        return _repeated(mean if np.abs(mean).max() > _ROUNDING_NOISE * largest else np.zeros_like(mean), positions)


@dataclass(frozen=True, eq=False)
class SumOf(VectorSet):
    terms: Sequence[tuple[int, VectorSet]]

    def __len__(self) -> int:
        return 1

    @property
    def leaves(self) -> Sequence[Leaf]:
        return [leaf for _, term in self.terms for leaf in term.leaves]

    def vectors(self, layer: Layer, move: Mover, positions: np.ndarray | None = None) -> np.ndarray:
        total = np.sum([sign * unit(term.vectors(layer, move))[0] for sign, term in self.terms], axis=0)
        if np.linalg.norm(total) < 1e-6:
            raise BertqlError("these terms cancel out, and a zero vector has no direction", "Change a term.", self.span)
        return _repeated(total, positions)


def unmoved(_leaf: Leaf, vectors: np.ndarray) -> np.ndarray:
    return vectors


def _repeated(vector: np.ndarray, positions: np.ndarray | None) -> np.ndarray:
    return np.tile(vector.astype(np.float32), (1 if positions is None else len(positions), 1))
