"""Users' SQL, run over the store's tables and over the bertql queries nested in it."""

from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from typing import TYPE_CHECKING

import pyarrow as pa

from bertql.common.errors import BertqlError, pointing_at
from bertql.common.text import normalize
from bertql.engine.contexts import Contexts
from bertql.engine.kinds import OCCURRENCE
from bertql.engine.python_data import as_table
from bertql.engine.scope import Scope
from bertql.engine.views import for_duckdb, table_names, views_of
from bertql.language.scanner import Token
from bertql.language.syntax import Data, SqlText
from bertql.render.schema import ResultSchema
from bertql.render.values import distinct_names

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation


class BoundSql:
    """SQL whose nested queries have been run, once, however often the SQL itself is."""

    def __init__(self, sql: SqlText, scope: Scope) -> None:
        from bertql.engine.sql.arrow import in_their_order

        self.sql = sql
        self.scope = scope
        self.connection = scope.session.sql
        self._nested: dict[str, pa.Table] = {}
        self.text = sql.fragments[0]
        for nested, fragment in zip(sql.tables, sql.fragments[1:], strict=True):
            name = self.connection.fresh_name()
            if isinstance(nested, Data):
                self._nested[name] = for_duckdb(as_table(nested.value, nested.name, nested.span))
            else:
                self._nested[name] = scope.subquery(nested).output.table
            self.text += f"(SELECT {in_their_order(self._nested[name])} FROM {name}){fragment}"

    def table(self, prefix: str = "") -> pa.Table | None:
        """Its columns keep the parts that they played in the results that it reads."""
        with self._running(prefix + self.text, {}) as relation:
            if relation is None:
                return None
            nested = (ResultSchema.declared_by(table.schema) for table in self._nested.values())
            return _with_schema(relation, [*filter(None, nested), *_schemas(self._words, self.scope)])

    def keep_nested(self) -> None:
        """For a view, which reads the nested queries' rows after this statement has ended."""
        self.connection.keep(self._nested)
        self._nested = {}

    def batches(self) -> Iterator[pa.RecordBatch]:
        with self._running(self.text, {}) as relation:
            return iter(()) if relation is None else self.connection.batches(relation)

    def passing(self, rows: pa.Table, alias: str, key: str) -> pa.ChunkedArray:
        """Taking the SQL as a condition: the keys of the rows that meet it."""
        return self.over(rows, f"SELECT {key} FROM {{rows}} AS {alias} WHERE ({{sql}})")[key]

    def over(self, rows: pa.Table, query: str) -> pa.Table:
        """Taking the SQL as an expression: a query in which {sql} stands for it, and {rows} for the table."""
        name = self.connection.fresh_name()
        with self._running(query.replace("{rows}", name).replace("{sql}", self.text), {name: rows}) as relation:
            assert relation is not None
            return relation.to_arrow_table()

    @property
    def _words(self) -> set[str]:
        return {normalize(token.unquoted).lower() for token in self.sql.tokens}

    @contextmanager
    def _running(self, text: str, tables: Mapping[str, pa.Table]) -> Iterator[DuckDBPyRelation | None]:
        from bertql.engine.sql.connection import translating

        tokens, scope = self.sql.tokens, self.scope
        with pointing_at(self.sql.span), translating(lambda report: _explained(report, tokens, scope)):
            self.connection.show_views(views_of(scope), self._words)
            with self.connection.holding(self._nested | dict(tables)):
                yield self.connection.relation(text, self.sql.parameters)


def named_table(name: str, scope: Scope) -> pa.Table:
    from bertql.engine.sql.arrow import quote
    from bertql.engine.sql.connection import translating

    with translating():
        scope.session.sql.show_views(views_of(scope), {name})
        relation = scope.session.sql.relation(f"FROM {quote(name)}", {})
        assert relation is not None
        return _with_schema(relation, _schemas({name}, scope))


def _schemas(names: Set[str], scope: Scope) -> list[ResultSchema]:
    views = (open_view() for (schema, name), open_view in views_of(scope).items() if schema == "main" and name in names)
    return [view.schema for view in views if view.schema]


def _with_schema(relation: DuckDBPyRelation, sources: Sequence[ResultSchema]) -> pa.Table:
    from bertql.engine.sql.arrow import table_of

    table = table_of(relation, {source.occurrence[0] for source in sources if source.occurrence})
    table = table.rename_columns(distinct_names(table.column_names))
    # Tokens joined with their contexts' text are occurrences too.
    return ResultSchema.inherited([*sources, ResultSchema(occurrence=OCCURRENCE)], table.column_names).attached_to(
        table
    )


def _explained(report: str, tokens: Sequence[Token], scope: Scope) -> BertqlError:
    from bertql.engine.sql.messages import missing_column, sql_error

    names = [name for name in table_names(scope) if name != "_"]
    place = f"Under {scope.models.label(scope.model)}, {scope.session.store.path}"
    error = sql_error(report, tokens, names, place if scope.catalog.collections else str(scope.session.store.path))
    if column := missing_column(error.message):
        error.hint = _join_hint(column, tokens, scope) or error.hint
    return error


def _join_hint(column: str, tokens: Sequence[Token], scope: Scope) -> str | None:
    """In a set's filter, tokens have their contexts' columns, and users expect the same of SQL."""
    written = {
        f"{name.unquoted}{dot.text}{part.unquoted}".lower()
        for name, dot, part in zip(tokens, tokens[1:], tokens[2:], strict=False)
    }
    for collection in scope.catalog.under(scope.model):
        name = collection.name
        is_unjoined = (
            f"{name}.tokens" in written and f"{name}.contexts" not in written and "contexts" in collection.tables
        )
        if is_unjoined and column.lower() in map(str.lower, Contexts(scope.session, collection).column_names):
            return f"It is a column of the contexts. Write FROM {name}.tokens JOIN {name}.contexts USING (context_id)."
    return None
