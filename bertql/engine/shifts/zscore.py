"""SHIFT zscore"""

from collections.abc import Sequence
from dataclasses import dataclass

from bertql.engine.scope import Scope
from bertql.engine.sets import VectorSet, unmoved
from bertql.engine.shifts import Shift, within_collections
from bertql.kernels import geometry
from bertql.language.statements import ShiftNode


@dataclass(frozen=True)
class ZscoreShift(ShiftNode):
    help = (("zscore", "centred, and divided by each dimension's deviation"),)

    def bind(self, sets: Sequence[VectorSet], scope: Scope) -> Shift:
        return within_collections(
            self, sets, lambda whole, layer: geometry.standardization(whole.vectors(layer, unmoved))
        )
