"""SHIFT abtt(n): all but the top principal components."""

from collections.abc import Sequence
from dataclasses import dataclass

from bertql.common.errors import BertqlError
from bertql.engine.scope import Scope
from bertql.engine.sets import VectorSet, leaves_of, unmoved
from bertql.engine.shifts import Shift, population, within_collections
from bertql.kernels import geometry
from bertql.language.statements import ShiftNode
from bertql.language.syntax import Value


@dataclass(frozen=True)
class AbttShift(ShiftNode):
    components: Value[int]

    help = (("abtt(n)", "centred, without the top n components"),)

    def bind(self, sets: Sequence[VectorSet], scope: Scope) -> Shift:
        count, leaves = self.components.value, leaves_of(sets)
        if count >= (most := min(leaves[0].width, *(len(population(leaf, self)) for leaf in leaves))):
            raise BertqlError("that many components would leave nothing", f"Drop fewer than {most}.", self.span)
        return within_collections(
            self, sets, lambda whole, layer: geometry.all_but_the_top(whole.vectors(layer, unmoved), count)
        )
