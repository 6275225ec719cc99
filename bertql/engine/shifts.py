"""The SHIFT clause: each set's map into the space of the anchor, which is a search's target or else the first set."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field

import numpy as np

from bertql.common.errors import BertqlError
from bertql.engine.dictionary import direction_hint, keyed_pairs
from bertql.engine.layers import Layer
from bertql.engine.operands import bind
from bertql.engine.scope import Scope
from bertql.engine.sets import Leaf, MeanOf, StoredSet, VectorSet, unmoved
from bertql.engine.sources import pairs_of
from bertql.kernels import geometry
from bertql.kernels.geometry import Map
from bertql.language import syntax


@dataclass(frozen=True, eq=False)
class Shift:
    """`fitted_on` are the source words that a score must leave out. `inputs` are further sets that the shift reads."""

    label: str = "none"
    moves: Callable[[Leaf], bool] = lambda _leaf: False
    fit: Callable[[Leaf, Layer], Map] | None = None
    inputs: Sequence[VectorSet] = ()
    fitted_on: frozenset[str] = frozenset()
    bridges_widths: bool = False
    _maps: dict[Hashable, Map] = field(default_factory=dict)

    def move(self, layer: Layer, leaf: Leaf, vectors: np.ndarray) -> np.ndarray:
        if self.fit is None or not self.moves(leaf):
            return vectors
        key = (layer, leaf.home and leaf.home.slot)
        if key not in self._maps:
            self._maps[key] = self.fit(leaf, layer)
        return self._maps[key](vectors)

    def cache_key(self, leaf: Leaf) -> Hashable:
        """Equal for shifts that give this set the same vectors."""
        if not self.moves(leaf):
            return None
        return self.label if self.label in ("center", "zscore") else self


def bind_shift(shift: syntax.Shift, sets: Sequence[VectorSet], scope: Scope) -> Shift:
    leaves = [leaf for found in sets for leaf in found.leaves]
    if shift.kind == "none":
        return Shift()
    if shift.kind == "mean" and shift.arguments:
        return _between_sets(shift, sets, scope)
    vocabularies = [_vocabulary(leaf, shift) for leaf in leaves]
    if shift.kind in ("mean", "procrustes"):
        anchor = vocabularies[0]
        others = [vocabulary for vocabulary in vocabularies if vocabulary.home is not anchor.home]
        if not others:
            hint = "It moves one collection's vectors to another's. Within one, use center, zscore or abtt(n)."
            raise BertqlError(
                f"SHIFT {shift.kind} would do nothing: every set is from {anchor.label}", hint, shift.span
            )
        if shift.kind == "procrustes":
            return _rotation(shift, others, anchor, scope)
        return Shift(
            shift.text,
            lambda leaf: leaf.home is not anchor.home,
            lambda leaf, layer: geometry.translation(_mean(anchor, layer) - _mean(_vocabulary(leaf, shift), layer)),
            vocabularies,
        )
    if shift.kind == "abtt" and shift.arguments[0].value >= (
        most := min(leaves[0].model.width, *map(len, vocabularies))
    ):
        raise BertqlError("that many components would leave nothing", f"Drop fewer than {most}.", shift.span)

    def fit(leaf: Leaf, layer: Layer) -> Map:
        vocabulary = _vocabulary(leaf, shift)
        if shift.kind == "center":
            return geometry.translation(-_mean(vocabulary, layer))
        if shift.kind == "zscore":
            return geometry.standardization(vocabulary.vectors(layer, unmoved))
        return geometry.all_but_the_top(vocabulary.vectors(layer, unmoved), shift.arguments[0].value)

    return Shift(shift.text, lambda _leaf: True, fit, vocabularies)


def _between_sets(shift: syntax.Shift, sets: Sequence[VectorSet], scope: Scope) -> Shift:
    one, other = (bind(operand, scope) for operand in shift.arguments)
    if isinstance(one, StoredSet) and isinstance(other, StoredSet) and one.identity == other.identity:
        raise BertqlError("this shift would do nothing: the two sets are the same", "Name two sets.", shift.span)
    source, target = MeanOf("", shift.span, one), MeanOf("", shift.span, other)
    source_home, target_home, first_home = (found.leaves[0].home for found in (source, target, sets[0]))
    if len(sets) == 1 and target_home is first_home is not source_home:
        hint = "It moves from the first set's mean to the second's. Swap them, or use SHIFT center."
        raise BertqlError(f"this shift would do nothing: {sets[0].label} is where it leads", hint, shift.span)
    # Of several sets the first stays put. If it is the one to be moved, the others go the opposite way.
    staying = sets[0].leaves if len(sets) > 1 else ()
    if staying and source_home is first_home is not target_home:
        source, target = target, source
    return Shift(
        shift.text,
        lambda leaf: all(leaf.span != other.span for other in staying),
        lambda _leaf, layer: geometry.translation(target.vectors(layer, unmoved) - source.vectors(layer, unmoved)),
        [source, target],
    )


def _rotation(shift: syntax.Shift, sources: Sequence[StoredSet], anchor: StoredSet, scope: Scope) -> Shift:
    source = sources[0]
    if any(other.home is not source.home for other in sources):
        raise BertqlError("procrustes maps one collection onto one other", "Leave out the third.", shift.span)
    written, *options = shift.arguments
    pairs = keyed_pairs(pairs_of(written, next(iter(options), None), scope), source, anchor, shift.span)
    rows = np.array([source.find(pairs["source"]), anchor.find(pairs["target"])])
    known = np.unique(rows[:, rows.min(axis=0) >= 0], axis=1)
    if not known.size:
        raise BertqlError("no pair has both its words in the vocabularies", direction_hint(source, anchor), shift.span)
    return Shift(
        shift.text,
        lambda leaf: leaf.home is source.home,
        lambda _leaf, layer: _fit_rotation(
            source.vectors(layer, unmoved, known[0]), anchor.vectors(layer, unmoved, known[1])
        ),
        [source, anchor],
        frozenset(source.take(known[0])["word"].to_pylist()),
        bridges_widths=source.home.is_imported or anchor.home.is_imported,
    )


def _fit_rotation(sources: np.ndarray, targets: np.ndarray) -> Map:
    """Of two widths, the narrower space is the wider one with its last coordinates at zero."""
    width = targets.shape[1]
    wider = max(width, sources.shape[1])

    def padded(vectors: np.ndarray) -> np.ndarray:
        return np.pad(vectors, ((0, 0), (0, wider - vectors.shape[1])))

    rotate = geometry.procrustes(padded(sources), padded(targets))
    return lambda vectors: rotate(padded(vectors))[:, :width]


def whole_vocabulary(leaf: Leaf) -> StoredSet | None:
    home = leaf.home
    if home is None or not home.counts["words"]:
        return None
    return StoredSet(home.name, leaf.span, leaf.session, home.model, home, leaf.names_model, "words")


def _vocabulary(leaf: Leaf, shift: syntax.Shift) -> StoredSet:
    if (vocabulary := whole_vocabulary(leaf)) is None:
        own = 'Name its collection, as in en:"the [word]"' if leaf.home is None else "It has no static vocabulary"
        hint = f"{own}. Or give the two means yourself: SHIFT mean(en, no)"
        raise BertqlError(
            f"SHIFT {shift.kind} has no collection to take statistics from for {leaf.label}", hint, leaf.span
        )
    return vocabulary


def _mean(vocabulary: StoredSet, layer: Layer) -> np.ndarray:
    """Stored by the build, so a shifted query reads no more than a plain one."""
    name, session = vocabulary.home.tables["means"], vocabulary.session

    def stored(member: int) -> np.ndarray:
        return session.cache.get((name, member), lambda: session.store.database.table(name).vectors(member))

    return np.mean([stored(vocabulary.home.stored_layer(member)) for member in layer.members], axis=0)
