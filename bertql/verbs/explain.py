"""EXPLAIN statement"""

from dataclasses import dataclass

import pyarrow as pa

from bertql.common.text import without_secrets
from bertql.engine.scope import Scope
from bertql.engine.steps import Command, Line, Output, Step
from bertql.language.statements import Help, Statement


@dataclass(frozen=True)
class Explain(Statement):
    explained: Statement

    prepares_from_rows = False
    help = Help(
        "print a statement's plan, and run nothing.", "EXPLAIN statement", 'EXPLAIN NEAREST no TO en:"cake" SHIFT mean;'
    )

    def prepare(self, scope: Scope) -> Step:
        def lines() -> Output:
            steps, details = zip(*scope.subquery(self.explained).describe(), strict=True)
            return Output(pa.table({"step": steps, "detail": list(map(without_secrets, details))}))

        return Command(Line("explain", "the plan above"), lines)
