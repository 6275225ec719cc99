"""A list of word pairs, read as going from one collection to another."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bertql.common.errors import BertqlError, Span
from bertql.engine.stored import StoredSet

# Any two corpora share some names and short words, so a dictionary read backwards still finds a few pairs.
_LOPSIDED_RATIO = 3
_LOPSIDED_PAIRS = 10


def keyed_pairs(pairs: pa.Table, source: StoredSet, target: StoredSet, span: Span) -> pa.Table:
    """The pairs, cased as the two collections key their words."""
    first, second = (pairs[name].to_pylist() for name in ("source", "target"))
    forward, backward = _keyed(first, second, source, target), _keyed(second, first, source, target)
    as_written, as_reversed = (_translations(words, source, target) for words in (forward, backward))
    if as_reversed > _LOPSIDED_RATIO * as_written + _LOPSIDED_PAIRS:
        counts = (
            f"{as_written:,} lead from {source.collection.name} to {target.collection.name}, and {as_reversed:,} back"
        )
        raise BertqlError(f"these pairs are the wrong way round: {counts}", direction_hint(source, target), span)
    return forward


def direction_hint(source: StoredSet, target: StoredSet) -> str:
    return f"A pair is a word of {source.label}, then one of {target.label}. REVERSED swaps the two columns."


def _keyed(first: list[str], second: list[str], source: StoredSet, target: StoredSet) -> pa.Table:
    sides = {"source": map(source.collection.cased, first), "target": map(target.collection.cased, second)}
    return pa.table({name: pa.array(words, pa.string()) for name, words in sides.items()})


def _translations(words: pa.Table, source: StoredSet, target: StoredSet) -> int:
    """How many pairs of different words the collections know, whatever the filters."""
    known = (source.unfiltered.find(words["source"]) >= 0) & (target.unfiltered.find(words["target"]) >= 0)
    return int(np.sum(known & pc.not_equal(words["source"], words["target"]).to_numpy()))
