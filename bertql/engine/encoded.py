"""Sets of vectors that the model computes from a query's own text, when they are first needed."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from bertql.common.errors import BertqlError
from bertql.common.marks import Extent
from bertql.common.models import ModelInfo
from bertql.engine.kinds import CONTEXT_TYPE, CONTEXTS, RowKind
from bertql.engine.layers import Layer
from bertql.engine.sets import Columns, Leaf
from bertql.engine.steps import Line
from bertql.store.catalog import Collection

if TYPE_CHECKING:
    from bertql.encoder.encoder import Encoder


@dataclass(frozen=True, eq=False, kw_only=True)
class EncodedSet(Leaf):
    """The text is read and pooled as its collection was, or without one as the model's defaults say."""

    model: ModelInfo
    text: str
    masks: Sequence[Extent] = ()
    _expected: set[int] = field(default_factory=set)
    _encoded: dict[int, np.ndarray] = field(default_factory=dict)

    @property
    def layers(self) -> Sequence[int]:
        return range(self.model.depth + 1)

    def expect(self, layers: Sequence[Layer]) -> None:
        self._expected.update(member for layer in layers for member in layer.members)

    def describe(self) -> Line:
        return Line("encode", f'"{self.label}" with {self.model.name.short}, which is loaded for it')

    def read(self, layer: int, positions: np.ndarray | None) -> np.ndarray:
        if layer not in self._encoded:
            layers, models = sorted(self._expected) if layer in self._expected else self.layers, self.session.models
            prefix = self.collection.options["prefix"] if self.collection else models.default_prefix(self.model)
            if (vectors := self._encode(models.encoder(self.model).with_prefix(prefix), layers)) is None:
                raise BertqlError("the model reads nothing in this text", "Mark a word that has letters.", self.span)
            self._encoded.update(zip(layers, vectors, strict=True))
        return self._encoded[layer] if positions is None else self._encoded[layer][positions]

    @abstractmethod
    def _encode(self, encoder: Encoder, layers: Sequence[int]) -> np.ndarray | None: ...


@dataclass(frozen=True, eq=False, kw_only=True)
class EncodedSpans(EncodedSet):
    spans: Sequence[Extent]

    def __len__(self) -> int:
        return len(self.spans)

    @property
    def rows(self) -> pa.Table:
        return pa.table({"word": [self.text[start:end].strip() for start, end in self.spans]})

    def _encode(self, encoder: Encoder, layers: Sequence[int]) -> np.ndarray | None:
        pool = self.collection.options["pool"] if self.collection else "mean"
        return encoder.encode_spans(self.text, self.spans, layers, pool, self.masks)


@dataclass(frozen=True, eq=False, kw_only=True)
class EncodedContext(EncodedSet):
    collection: Collection
    kind: RowKind = CONTEXTS

    def __len__(self) -> int:
        return 1

    @property
    def rows(self) -> pa.Table:
        return pa.table({"context": pa.array([self.text], CONTEXT_TYPE), "context_id": pa.nulls(1, pa.int64())})

    def names(self, rows: pa.Table) -> Columns:
        return dict(zip(rows.column_names, rows.columns, strict=True))

    def _encode(self, encoder: Encoder, layers: Sequence[int]) -> np.ndarray | None:
        return encoder.encode_texts([self.text], layers, self.collection.options["context_pool"], [self.masks])
