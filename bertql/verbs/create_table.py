"""CREATE TABLE name AS query: SQL's spelling of INTO name."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from bertql.common.errors import BertqlError, pointing_at
from bertql.engine.delivery import check_result_name, store_result
from bertql.engine.scope import Scope
from bertql.engine.steps import Command, Line, Output, Step
from bertql.language.statements import Query, Statement
from bertql.language.syntax import Value


@dataclass(frozen=True)
class CreateTable(Statement):
    name: Value[str]
    query: Query
    if_it_exists: Literal["refuse", "replace", "keep"]

    prepares_from_rows = False

    def subquery_scopes(self, scope: Scope) -> Sequence[Scope]:
        """The name is checked here, before the query is."""
        with pointing_at(self.name.span):
            check_result_name(self.name.value, scope)
        return [scope] if self._is_needed(scope) else []

    def prepare(self, scope: Scope) -> Step:
        if not scope.subqueries:
            return Command(Line("create", "nothing to do: the table exists"), lambda: None)

        def store() -> Output:
            output = scope.subquery(self.query).output
            if self._is_needed(scope):  # another process may have stored one meanwhile
                store_result(output.table, self.name.value, scope)
            return replace(output, shown=False)

        return Command(Line("write", f"the stored result {self.name.value}"), store)

    def _is_needed(self, scope: Scope) -> bool:
        name = self.name.value
        exists = name in scope.session.store.results()
        if exists and self.if_it_exists == "refuse":
            hint = f"To replace it, write CREATE OR REPLACE TABLE {name}. To keep it, choose another name."
            raise BertqlError(f"the table {name} already exists", hint, self.name.span)
        return not exists or self.if_it_exists == "replace"
