"""Users' SQL, run over the store's tables and over the bertql queries nested in it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from bertql.common.errors import BertqlError, pointing_at
from bertql.common.text import normalize
from bertql.engine.scope import Scope
from bertql.language.scanner import Token
from bertql.language.syntax import Sql

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation


class BoundSql:
    """SQL whose nested queries have been run, once, however often the SQL itself is."""

    def __init__(self, sql: Sql, scope: Scope) -> None:
        self.sql = sql
        self.scope = scope
        self.engine = scope.session.engine
        self._nested: dict[str, pa.Table] = {}
        self.text, position = "", 0
        for span, query in sql.nested:
            name = self.engine.fresh_name()
            self._nested[name] = scope.table_of(query)
            self.text += f"{sql.text[position : span.start - sql.span.start]}(FROM {name})"
            position = span.end - sql.span.start
        self.text += sql.text[position:]

    def table(self, prefix: str = "") -> pa.Table | None:
        with self._running(prefix + self.text, {}) as relation:
            return None if relation is None else relation.to_arrow_table()

    def keep_nested(self) -> None:
        """For a view, which reads the nested queries' rows after this statement has ended."""
        self.engine.keep(self._nested)
        self._nested = {}

    def batches(self) -> Iterator[pa.RecordBatch]:
        with self._running(self.text, {}) as relation:
            return iter(()) if relation is None else self.engine.batches(relation)

    def passing(self, rows: pa.Table, alias: str, key: str) -> pa.ChunkedArray:
        """Taking the SQL as a condition: the keys of the rows that meet it."""
        name = self.engine.fresh_name()
        with self._running(f"SELECT {key} FROM {name} AS {alias} WHERE ({self.text})", {name: rows}) as relation:
            assert relation is not None
            return relation.to_arrow_table()[key]

    @contextmanager
    def _running(self, text: str, tables: Mapping[str, pa.Table]) -> Iterator[DuckDBPyRelation | None]:
        from bertql.engine.sql.engine import translating

        tokens, scope = self.sql.tokens, self.scope
        with pointing_at(self.sql.span), translating(lambda report: _explained(report, tokens, scope)):
            self.engine.show_views(_views(scope), {normalize(token.unquoted).lower() for token in tokens})
            with self.engine.holding(self._nested | dict(tables)):
                yield self.engine.relation(text, self.sql.parameters)


def table_names(scope: Scope) -> list[str]:
    return [name if schema == "main" else f"{schema}.{name}" for schema, name in _views(scope)]


def table_kind(name: str, scope: Scope) -> str | None:
    """What a plain name means, if anything. The first of these kinds hides the later ones."""
    session = scope.session
    if name in session.engine.temporary_tables():
        return "temporary"
    if name in session.registered:
        return "registered"
    if name in session.store.results():
        return "stored"
    return "last" if name == "_" else None


def named_table(name: str, scope: Scope) -> pa.Table:
    from bertql.engine.sql.engine import translating

    with translating():
        scope.session.engine.show_views(_views(scope), {name})
        return scope.session.engine.rows_of(name)


def _explained(report: str, tokens: Sequence[Token], scope: Scope) -> BertqlError:
    from bertql.engine.sql.messages import sql_error

    names = [name for name in table_names(scope) if name != "_"]
    place = f"Under {scope.label(scope.model)}, {scope.session.store.path}"
    return sql_error(report, tokens, names, place if scope.catalog.collections else str(scope.session.store.path))


def _views(scope: Scope) -> dict[tuple[str, str], tuple[object, Callable[[], Any]]]:
    """Everything that SQL can name, with a version that changes when its rows do."""
    session = scope.session
    views: dict[tuple[str, str], tuple[object, Callable[[], Any]]] = {}
    for collection in scope.catalog.under(scope.model):
        for part in collection.parts:
            table_name = collection.tables[part]
            views[collection.name, part] = (table_name, partial(_stored_table, scope, table_name))
    for name, path in session.store.results().items():
        status = path.stat()
        views["main", name] = ((status.st_ino, status.st_mtime_ns), partial(_stored_result, path))
    for name, table in (session.registered | ({} if session.last is None else {"_": session.last})).items():
        views["main", name] = ((id(table), table), partial(_for_duckdb, table))
    return views


def _stored_table(scope: Scope, table_name: str) -> object:
    from bertql.engine.sql.engine import Rescannable

    table = scope.session.store.database.table(table_name)
    return Rescannable(table.schema, table.scan)


def _stored_result(path: Path) -> object:
    import pyarrow.dataset as ds

    return ds.dataset([str(path)], format="parquet")


def _for_duckdb(table: pa.Table) -> pa.Table:
    """DuckDB refuses a table with any float16 column."""
    fields = [field.with_type(pa.float32()) if field.type == pa.float16() else field for field in table.schema]
    return table.cast(pa.schema(fields)) if pa.float16() in table.schema.types else table
