"""The tables that SQL can name: collections' tables, stored results, registered tables and `_`."""

from collections.abc import Callable
from functools import partial

import pyarrow as pa

from bertql.engine.scope import Scope
from bertql.engine.stored_results import View
from bertql.render.schema import ResultSchema


def views_of(scope: Scope) -> dict[tuple[str, str], Callable[[], View]]:
    """By schema and name, each unopened."""
    session = scope.session
    views: dict[tuple[str, str], Callable[[], View]] = {}
    for collection in scope.catalog.under(scope.model):
        for part in collection.parts:
            views[collection.name, part] = partial(
                View, collection.tables[part], partial(_stored, scope, collection.tables[part])
            )
    for name in scope.results.names:
        views["main", name] = partial(scope.results.open, name)
    for name, table in (session.registered | ({} if session.last is None else {"_": session.last})).items():
        views["main", name] = partial(_in_memory, table)
    return views


def table_names(scope: Scope) -> list[str]:
    return [name if schema == "main" else f"{schema}.{name}" for schema, name in views_of(scope)]


def table_kind(name: str, scope: Scope) -> str | None:
    """What a plain name means, if anything. The first of these kinds hides the later ones."""
    session = scope.session
    if name in session.sql.temporary_tables():
        return "temporary"
    if name in session.registered:
        return "registered"
    if name in scope.results.names:
        return "stored"
    return "last" if name == "_" else None


def for_duckdb(table: pa.Table) -> pa.Table:
    """DuckDB refuses a table with any float16 column."""
    fields = [field.with_type(pa.float32()) if field.type == pa.float16() else field for field in table.schema]
    return table.cast(pa.schema(fields)) if pa.float16() in table.schema.types else table


def _stored(scope: Scope, table_name: str) -> object:
    from bertql.engine.sql.connection import Rescannable

    table = scope.session.store.database.table(table_name)
    return Rescannable(table.schema, table.scan)


def _in_memory(table: pa.Table) -> View:
    # The version holds the table, so that its id is not used again.
    return View((id(table), table), partial(for_duckdb, table), ResultSchema.declared_by(table.schema))
