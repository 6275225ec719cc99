"""Bound operands: sets of vectors, which know their rows and read their vectors only when asked."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from bertql.common.errors import BertqlError, Span
from bertql.common.models import ModelInfo
from bertql.common.text import counted
from bertql.engine.kinds import WORDS, RowKind
from bertql.engine.layers import Layer
from bertql.engine.session import Session
from bertql.engine.steps import Line
from bertql.kernels.geometry import unit
from bertql.kernels.sampling import seeded_hash, word_keys
from bertql.store.catalog import Collection

BLOCK_ROWS = 8192
_ROUNDING_NOISE = 1e-5  # of a mean, against the size of its members

type Columns = dict[str, pa.Array | pa.ChunkedArray]
# Applies a shift to vectors of the given set.
type Mover = Callable[[Leaf, np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False, kw_only=True)
class VectorSet(ABC):
    label: str
    span: Span
    kind: RowKind = WORDS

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
        """A row for each vector."""
        return pa.table({"word": [self.label]})

    def take(self, positions: np.ndarray) -> pa.Table:
        return self.rows.take(positions)

    def names(self, rows: pa.Table) -> Columns:
        """What results call these of its rows: `word`, or `context` and `context_id`."""
        return {"word": rows["word"]}

    def name_column(self, rows: pa.Table) -> pa.Array | pa.ChunkedArray:
        return next(iter(self.names(rows).values()))

    def places(self, rows: pa.Table, prefix: str = "", suffix: str = "") -> Columns:
        """Where these rows stand in a corpus, if they do."""
        return {}

    def occurrences(self, rows: pa.Table) -> Columns:
        """For tokens, the context and the token's place in it."""
        return {}

    def blocks(self) -> Iterator[np.ndarray]:
        """All positions, a bounded number at a time."""
        return (np.arange(start, min(start + BLOCK_ROWS, len(self))) for start in range(0, len(self), BLOCK_ROWS))

    def shuffle_keys(self, seed: int, purpose: str) -> np.ndarray:
        """A random key for each row, which depends on what the row is and not on the model."""
        return seeded_hash(word_keys(self.name_column(self.rows).to_pylist()), seed, purpose)


@dataclass(frozen=True, eq=False, kw_only=True)
class Leaf(VectorSet):
    """Vectors that are stored, encoded or given. Without a `model`, they are the same in every layer."""

    session: Session
    model: ModelInfo | None
    width: int
    collection: Collection | None  # whose statistics a shift uses
    names_model: bool = False  # with an @
    operand: object = field(default_factory=object)  # shared by all the subsets of one operand

    @property
    def leaves(self) -> Sequence[Leaf]:
        return [self]

    @property
    @abstractmethod
    def layers(self) -> Sequence[int]: ...

    @abstractmethod
    def read(self, layer: int, positions: np.ndarray | None) -> np.ndarray: ...

    @abstractmethod
    def describe(self) -> Line:
        """For EXPLAIN."""

    def expect(self, layers: Sequence[Layer]) -> None:
        """Hear which layers will be read, before the first of them is."""

    def vectors(self, layer: Layer, move: Mover, positions: np.ndarray | None = None) -> np.ndarray:
        first, *others = layer.members
        vectors = self.read(first, positions)
        if others:
            vectors = sum((self.read(other, positions) for other in others), vectors) / len(layer.members)
        return move(self, vectors)


@dataclass(frozen=True, eq=False, kw_only=True)
class GivenSet(Leaf):
    """An array from Python."""

    matrix: np.ndarray

    def __len__(self) -> int:
        return len(self.matrix)

    @property
    def layers(self) -> Sequence[int]:
        return [0]

    @property
    def rows(self) -> pa.Table:
        return pa.table(
            {"word": [f"{self.label}[{row}]" for row in range(len(self))] if len(self) > 1 else [self.label]}
        )

    def read(self, layer: int, positions: np.ndarray | None) -> np.ndarray:
        return self.matrix.copy() if positions is None else self.matrix[positions]

    def describe(self) -> Line:
        return Line("read", f"{self.label}: {counted(len(self), 'vector')} from Python")


@dataclass(frozen=True, eq=False, kw_only=True)
class MeanOf(VectorSet):
    members: VectorSet

    @classmethod
    def of(cls, members: VectorSet, span: Span | None = None) -> MeanOf:
        return cls(label=f"mean({members.label})", span=span or members.span, members=members)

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


@dataclass(frozen=True, eq=False, kw_only=True)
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


def leaves_of(sets: Sequence[VectorSet]) -> list[Leaf]:
    return [leaf for vector_set in sets for leaf in vector_set.leaves]


def unmoved(_leaf: Leaf, vectors: np.ndarray) -> np.ndarray:
    return vectors


def _repeated(vector: np.ndarray, positions: np.ndarray | None) -> np.ndarray:
    return np.tile(vector.astype(np.float32), (1 if positions is None else len(positions), 1))
