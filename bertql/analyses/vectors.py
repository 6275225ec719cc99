"""VECTORS set"""

import pyarrow as pa

from bertql.analyses.base import Analysis
from bertql.common.errors import BertqlError
from bertql.engine.operands import bind
from bertql.engine.scope import Scope
from bertql.engine.space import Space
from bertql.language.syntax import Command
from bertql.render.figures.chart import Chart


class Vectors(Analysis):
    def __init__(self, command: Command, scope: Scope) -> None:
        super().__init__(command, scope)
        self.sets = [bind(command.operands[0], scope)]

    def items(self, space: Space) -> pa.Table:
        vectors = space.vectors(self.sets[0])
        return self.sets[0].rows.append_column(
            "vector", pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
        )

    def describe(self, space: Space) -> str:
        return f"{len(self.sets[0]):,} vectors as float32"

    def chart(self, table: pa.Table) -> Chart:
        raise BertqlError("vectors have no figure of their own", "Map them with PROJECT.")
