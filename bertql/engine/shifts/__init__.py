"""The SHIFT clause. Each shift is a module here, whose node binds to a map of each set into the anchor's space."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field

import numpy as np

from bertql.common.errors import BertqlError, Span
from bertql.engine.kinds import CONTEXTS
from bertql.engine.layers import Layer
from bertql.engine.sets import GivenSet, Leaf, VectorSet, leaves_of
from bertql.engine.stored import StoredSet, population_of
from bertql.kernels.geometry import Map
from bertql.language.statements import ShiftNode


@dataclass(frozen=True, eq=False)
class Shift:
    label: str = "none"
    moves: Callable[[Leaf], bool] = lambda _leaf: False
    fit: Callable[[Leaf, Layer], Map] | None = None
    inputs: Sequence[VectorSet] = ()  # further sets that it reads
    reads_inputs: bool = False  # their vectors, and not only a stored mean
    fitted_on: frozenset[str] = frozenset()  # the source words that a score must leave out
    span: Span | None = None
    joins_spaces: bool = False  # whether it makes the vectors of two models comparable
    bridges_widths: bool = False
    depends_on_anchor: bool = True  # if not, the label alone tells what it does to a set
    _maps: dict[Hashable, Map] = field(default_factory=dict)

    def move(self, layer: Layer, leaf: Leaf, vectors: np.ndarray) -> np.ndarray:
        if self.fit is None or not self.moves(leaf):
            return vectors
        key = (layer, leaf.collection and leaf.collection.slot, leaf.kind is CONTEXTS)
        if key not in self._maps:
            self._maps[key] = self.fit(leaf, layer)
        return self._maps[key](vectors)

    def cache_key(self, leaf: Leaf) -> Hashable:
        """Equal for shifts that give this set the same vectors."""
        if not self.moves(leaf):
            return None
        return self if self.depends_on_anchor else self.label


def within_collections(
    node: ShiftNode, sets: Sequence[VectorSet], fit: Callable[[StoredSet, Layer], Map], reads_inputs: bool = True
) -> Shift:
    """A shift that moves every set, by a map that is fitted on its own collection."""
    inputs = [population(leaf, node) for leaf in leaves_of(sets)]
    return Shift(
        node.label,
        lambda _leaf: True,
        lambda leaf, layer: fit(population(leaf, node), layer),
        inputs,
        reads_inputs,
        depends_on_anchor=False,
    )


def anchor_and_others(node: ShiftNode, sets: Sequence[VectorSet]) -> tuple[StoredSet, list[StoredSet]]:
    """For a shift between collections: the population of the first set, and those that differ from it."""
    anchor, *rest = (population(leaf, node) for leaf in leaves_of(sets))
    if not (others := [other for other in rest if other.table_name != anchor.table_name]):
        hint = "It moves one collection's vectors to another's. Within one, use center, zscore or abtt(n)."
        raise BertqlError(f"SHIFT {_name(node)} would do nothing: every set is from {anchor.label}", hint, node.span)
    return anchor, others


def belongs_to(leaf: Leaf, whole: StoredSet) -> bool:
    return leaf.collection is whole.collection and (leaf.kind is CONTEXTS) == (whole.kind is CONTEXTS)


def population(leaf: Leaf, node: ShiftNode) -> StoredSet:
    if (whole := population_of(leaf)) is None:
        example = "en:$vector" if isinstance(leaf, GivenSet) else 'en:"the [word]"'
        own = f"Name its collection, as in {example}" if leaf.collection is None else "It has no static vocabulary"
        hint = f"{own}. Or give the two means yourself: SHIFT mean(en, no)"
        message = f"SHIFT {_name(node)} has no collection to take statistics from for {leaf.label}"
        raise BertqlError(message, hint, leaf.span)
    return whole


def stored_mean(whole: StoredSet, layer: Layer) -> np.ndarray:
    """The build stored it, so a shifted query reads no more than a plain one."""
    collection, session = whole.collection, whole.session
    name = collection.tables["context_means" if whole.kind is CONTEXTS else "means"]

    def read(member: int) -> np.ndarray:
        return session.cache.get((name, member), lambda: session.store.database.table(name).vectors(member))

    return np.mean([read(collection.stored_layer(member)) for member in layer.members], axis=0)


def _name(node: ShiftNode) -> str:
    return node.label.partition("(")[0]
