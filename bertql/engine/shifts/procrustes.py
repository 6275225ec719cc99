"""SHIFT procrustes(pairs)"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bertql.common.errors import BertqlError
from bertql.engine.dictionary import direction_hint, keyed_pairs
from bertql.engine.kinds import WORDS
from bertql.engine.scope import Scope
from bertql.engine.sets import VectorSet, unmoved
from bertql.engine.shifts import Shift, anchor_and_others, population
from bertql.engine.sources import pairs_of
from bertql.engine.stored import StoredSet
from bertql.kernels import geometry
from bertql.language.statements import ShiftNode
from bertql.language.syntax import PairsLayout, Source


@dataclass(frozen=True)
class ProcrustesShift(ShiftNode, PairsLayout):
    pairs: Source

    help = (("procrustes(pairs)", "rotated to fit a dictionary"),)

    def bind(self, sets: Sequence[VectorSet], scope: Scope) -> Shift:
        anchor, (source, *rest) = anchor_and_others(self, sets)
        if any(other.collection is not source.collection for other in rest):
            raise BertqlError("procrustes maps one collection onto one other", "Leave out the third.", self.span)
        from_words, to_words = (self._vocabulary(whole) for whole in (source, anchor))
        pairs = keyed_pairs(pairs_of(self.pairs, self, scope), from_words, to_words, self.span)
        rows = np.array([from_words.find(pairs["source"]), to_words.find(pairs["target"])])
        known = np.unique(rows[:, rows.min(axis=0) >= 0], axis=1)
        if not known.size:
            hint = direction_hint(from_words, to_words)
            raise BertqlError("no pair has both its words in the vocabularies", hint, self.span)
        return Shift(
            self.label,
            lambda leaf: leaf.collection is source.collection,
            lambda _leaf, layer: _rotation(
                from_words.vectors(layer, unmoved, known[0]), to_words.vectors(layer, unmoved, known[1])
            ),
            [from_words, to_words],
            reads_inputs=True,
            fitted_on=frozenset(from_words.take(known[0])["word"].to_pylist()),
            span=self.span,
            joins_spaces=True,
            bridges_widths=not (source.model and anchor.model),
        )

    def _vocabulary(self, whole: StoredSet) -> StoredSet:
        """Pairs are of words, so contexts too are rotated as their collection's words would be."""
        return population(replace(whole, kind=WORDS), self)


def _rotation(sources: np.ndarray, targets: np.ndarray) -> geometry.Map:
    """Of two widths, the narrower space is the wider one with its last coordinates at zero."""
    width = targets.shape[1]
    wider = max(width, sources.shape[1])

    def padded(vectors: np.ndarray) -> np.ndarray:
        return np.pad(vectors, ((0, 0), (0, wider - vectors.shape[1])))

    rotate = geometry.procrustes(padded(sources), padded(targets))
    return lambda vectors: rotate(padded(vectors))[:, :width]
