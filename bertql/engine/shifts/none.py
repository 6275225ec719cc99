"""SHIFT none"""

from collections.abc import Sequence
from dataclasses import dataclass

from bertql.engine.scope import Scope
from bertql.engine.sets import VectorSet
from bertql.engine.shifts import Shift
from bertql.language.statements import ShiftNode


@dataclass(frozen=True)
class NoneShift(ShiftNode):
    help = (("none", "as they are (the default)"),)

    def bind(self, sets: Sequence[VectorSet], scope: Scope) -> Shift:
        return Shift()
