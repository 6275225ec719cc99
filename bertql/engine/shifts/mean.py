"""SHIFT mean and SHIFT mean(a, b)"""

from collections.abc import Sequence
from dataclasses import dataclass

from bertql.common.errors import BertqlError
from bertql.engine.operands import bind
from bertql.engine.scope import Scope
from bertql.engine.sets import MeanOf, VectorSet, leaves_of, unmoved
from bertql.engine.shifts import Shift, anchor_and_others, belongs_to, population, stored_mean
from bertql.engine.stored import StoredSet
from bertql.kernels import geometry
from bertql.language.statements import ShiftNode
from bertql.language.syntax import Operand


@dataclass(frozen=True)
class MeanShift(ShiftNode):
    source: Operand | None = None
    target: Operand | None = None

    help = (
        ("mean", "minus the query's collection mean, plus the target's"),
        ("mean(a, b)", "the same with these sets' means"),
    )

    def bind(self, sets: Sequence[VectorSet], scope: Scope) -> Shift:
        if self.source and self.target:
            return self._between(bind(self.source, scope), bind(self.target, scope), sets)
        anchor, others = anchor_and_others(self, sets)
        return Shift(
            self.label,
            lambda leaf: not belongs_to(leaf, anchor),
            lambda leaf, layer: geometry.translation(
                stored_mean(anchor, layer) - stored_mean(population(leaf, self), layer)
            ),
            [anchor, *others],
        )

    def _between(self, one: VectorSet, other: VectorSet, sets: Sequence[VectorSet]) -> Shift:
        if isinstance(one, StoredSet) and isinstance(other, StoredSet) and one.identity == other.identity:
            raise BertqlError("this shift would do nothing: the two sets are the same", "Name two sets.", self.span)
        source, target = MeanOf.of(one, self.span), MeanOf.of(other, self.span)
        start, end, anchor = (vector_set.leaves[0].collection for vector_set in (source, target, sets[0]))
        if len(sets) == 1 and end is anchor is not start:
            hint = "It moves from the first set's mean to the second's. Swap them, or use SHIFT center."
            raise BertqlError(f"this shift would do nothing: {sets[0].label} is where it leads", hint, self.span)
        # Of several sets the anchor stays put. If it is the one to be moved, the others go the opposite way.
        staying = {leaf.operand for leaf in sets[0].leaves} if len(sets) > 1 else set()
        if staying and start is not end and (anchor is start or anchor is end):
            staying |= {leaf.operand for leaf in leaves_of(sets) if leaf.collection is anchor}
        if staying and start is anchor is not end:
            source, target = target, source
        return Shift(
            self.label,
            lambda leaf: leaf.operand not in staying,
            lambda _leaf, layer: geometry.translation(target.vectors(layer, unmoved) - source.vectors(layer, unmoved)),
            [source, target],
            reads_inputs=True,
        )
