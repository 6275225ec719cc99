"""Statements that give a table, and ASSERT, which judges one."""

from bertql.analyses import sweep
from bertql.api.result import Result
from bertql.common.errors import AssertionFailed
from bertql.engine.scope import Scope
from bertql.engine.sources import pairs_of
from bertql.language.syntax import Command
from bertql.render.values import distinct_names
from bertql.statements.collections import SHOW
from bertql.statements.sql import run_sql


def run_query(command: Command, scope: Scope) -> Result | None:
    if command.verb in sweep.ANALYSES:
        return sweep.run(sweep.plan(command, scope), scope)
    if command.verb == "read_pairs":
        return Result(pairs_of(command.operands[0], command.clauses.get("reversed"), scope))
    table = SHOW[command.verb](command, scope) if command.verb in SHOW else run_sql(command.operands[0], scope)
    return None if table is None else Result(table.rename_columns(distinct_names(table.column_names)))


def check_assertion(command: Command, scope: Scope) -> None:
    query, *message = command.operands
    table = scope.table_of(query)
    if table.shape != (1, 1):
        found = f"it gave {table.num_rows:,} rows of {table.num_columns:,} columns, not one value"
    elif (value := table[0][0].as_py()) is not True:
        found = f"it gave {'NULL' if value is None else 'false' if value is False else f'{value!r}, not true'}"
    else:
        return
    if message:
        raise AssertionFailed(
            f"assertion failed: {message[0].value}", f"The query must give true, but {found}.", query.span
        )
    raise AssertionFailed(f"assertion failed: {found}", "Run the query by itself to see its values.", query.span)
