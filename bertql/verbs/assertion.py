"""ASSERT (query) [message]"""

from dataclasses import dataclass

import pyarrow as pa

from bertql.common.errors import AssertionFailed
from bertql.engine.scope import Scope
from bertql.engine.steps import Command, Line, Step
from bertql.language.statements import Help, Query, Statement
from bertql.language.syntax import Value


@dataclass(frozen=True)
class Assertion(Statement):
    query: Query
    message: Value[str] | None = None

    prepares_from_rows = False
    help = Help(
        "fail unless the SQL yields exactly one true value.",
        'ASSERT (SELECT …) ["message"]',
        'ASSERT (SELECT count(*) > 100 FROM en.words) "the vocabulary is too small";',
    )

    def prepare(self, scope: Scope) -> Step:
        return Command(
            Line("assert", "that it gives true"), lambda: self._check(scope.subquery(self.query).output.table)
        )

    def _check(self, table: pa.Table) -> None:
        if table.shape != (1, 1):
            outcome = f"it gave {table.num_rows:,} rows of {table.num_columns:,} columns, not one value"
        elif (value := table[0][0].as_py()) is not True:
            outcome = f"it gave {'NULL' if value is None else 'false' if value is False else f'{value!r}, not true'}"
        else:
            return
        if self.message:
            hint = f"The query must give true, but {outcome}."
            raise AssertionFailed(f"assertion failed: {self.message.value}", hint, self.query.span)
        raise AssertionFailed(
            f"assertion failed: {outcome}", "Run the query by itself to see its values.", self.query.span
        )
