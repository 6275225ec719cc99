"""SHIFT center"""

from collections.abc import Sequence
from dataclasses import dataclass

from bertql.engine.scope import Scope
from bertql.engine.sets import VectorSet
from bertql.engine.shifts import Shift, stored_mean, within_collections
from bertql.kernels import geometry
from bertql.language.statements import ShiftNode


@dataclass(frozen=True)
class CenterShift(ShiftNode):
    help = (("center", "minus each collection's own mean"),)

    def bind(self, sets: Sequence[VectorSet], scope: Scope) -> Shift:
        return within_collections(
            self, sets, lambda whole, layer: geometry.translation(-stored_mean(whole, layer)), reads_inputs=False
        )
