"""VECTORS set"""

from dataclasses import dataclass

import pyarrow as pa

from bertql.common.errors import BertqlError
from bertql.common.progress import Advance
from bertql.engine.analysis import Analysis, Items, Task
from bertql.engine.kinds import CONTEXTS
from bertql.engine.operands import bind
from bertql.engine.scope import Scope
from bertql.engine.sets import VectorSet
from bertql.engine.space import Space
from bertql.engine.stored import StoredSet
from bertql.engine.sweep import SweepQuery
from bertql.language.statements import Help
from bertql.language.syntax import Operand
from bertql.render.figures.chart import Chart
from bertql.render.schema import SWEEP_AXES, ResultSchema


@dataclass(frozen=True)
class Vectors(SweepQuery):
    members: Operand

    help = Help(
        "the vectors themselves, for SQL, NumPy or a .vec, .npy or .parquet file.",
        "VECTORS set",
        "VECTORS (en SAMPLE 5) LAYER 8;",
    )

    def bind(self, scope: Scope) -> Analysis:
        return VectorListing(bind(self.members, scope))


class VectorListing(Analysis):
    def __init__(self, members: VectorSet) -> None:
        self.members, self.sets = members, [members]
        self.schema = ResultSchema(keys=members.kind.key)

    def task(self, space: Space) -> Task:
        def compute(_advance: Advance) -> Items:
            vectors = space.vectors(self.members)
            return Items(
                self._rows().append_column(
                    "vector", pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
                )
            )

        return Task(f"{len(self.members):,} vectors as float32", compute)

    def chart(self, table: pa.Table) -> Chart:
        raise BertqlError("vectors have no figure of their own", "Map them with PROJECT.")

    def _rows(self) -> pa.Table:
        members = self.members
        rows = members.rows
        if isinstance(members, StoredSet) and members.kind is CONTEXTS:
            own = ("id", "context_id", "text", "context", "vector")
            others = {name: members.column(name) for name in members.column_names if name not in own}
            rows = pa.table(members.names(rows) | others)
        names = rows.column_names
        for place, name in enumerate(names):
            while name in SWEEP_AXES or name in names[:place] + names[place + 1 :]:
                name = f"source_{name}"
            names[place] = name
        return rows.rename_columns(names)
