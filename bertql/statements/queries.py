"""Statements that give a table, and ASSERT, which judges one."""

import pyarrow as pa

from bertql.analyses import sweep
from bertql.errors import AssertionFailed, BertqlError
from bertql.language.syntax import Command, Sql
from bertql.planner.scope import Scope
from bertql.planner.sources import pairs_of
from bertql.planner.sql import BoundSql, table_names
from bertql.results.result import Result
from bertql.statements.collections import SHOW
from bertql.text import normalize


def run_query(command: Command, scope: Scope) -> Result | None:
    if command.verb in sweep.ANALYSES:
        return sweep.run(sweep.plan(command, scope), scope)
    if command.verb == "read_pairs":
        return Result(pairs_of(command.operands[0], command.clauses.get("reversed"), scope))
    table = SHOW[command.verb](command, scope) if command.verb in SHOW else _run_sql(command.operands[0], scope)
    return None if table is None else Result(_with_distinct_names(table))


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


def _run_sql(sql: Sql, scope: Scope) -> pa.Table | None:
    keys = [token.key for token in sql.tokens[:5]]
    created = keys[3:4] if keys[1:3] == ["OR", "REPLACE"] else keys[1:2]
    if keys[0] == "CREATE" and created in (["TABLE"], ["VIEW"], ["SCHEMA"]):
        raise BertqlError(
            f"this {created[0].lower()} would vanish when the connection closes",
            "Store a result with CREATE TABLE name AS …, or write CREATE TEMP TABLE or TEMP VIEW for one that may go.",
            sql.span,
        )
    if keys[:2] == ["DROP", "TABLE"] and keys[2:-1] in ([], ["IF", "EXISTS"]) and len(sql.tokens) == len(keys):
        name, session = normalize(sql.tokens[-1].unquoted).lower(), scope.session
        if name not in session.engine.temporary_tables():
            if session.registered.pop(name, None) is not None:
                return None
            if name in session.store.results():
                session.store.drop_result(name)
                return None
    if keys in (["SHOW", "TABLES"], ["SHOW", "ALL", "TABLES"]):
        return pa.table({"name": pa.array(table_names(scope) + scope.session.engine.temporary_tables(), pa.string())})
    if keys[0] in ("DROP", "ALTER"):
        _refuse_changing_stored(sql, scope)
    return BoundSql(sql, scope).table()


def _refuse_changing_stored(sql: Sql, scope: Scope) -> None:
    """Stored things show in DuckDB as views, and changing a view would change nothing in the store."""
    named = next((token for token in sql.tokens[2:] if token.key not in ("IF", "EXISTS")), None)
    name = named.unquoted.lower() if named else ""
    if name in scope.session.engine.temporary_tables():
        return
    if scope.catalog.find(name, scope.model):
        raise BertqlError(f"{name} is a collection", f"Remove it with: DROP COLLECTION {name}", sql.span)
    if name in scope.session.store.results():
        hint = f"Store changed rows with SELECT … INTO {name}, or remove it with DROP TABLE {name}."
        raise BertqlError("stored results are not edited in place", hint, sql.span)


def _with_distinct_names(table: pa.Table) -> pa.Table:
    """A join may repeat a column's name, and a row dict or a Parquet file would then lose a column."""
    names: dict[str, str] = {}
    for name in table.column_names:
        candidates = (f"{name}_{number}" if number else name for number in range(2 * table.num_columns))
        distinct = next(candidate for candidate in candidates if candidate.lower() not in names)
        names[distinct.lower()] = distinct
    return table.rename_columns(list(names.values()))
