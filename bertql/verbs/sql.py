"""SQL statements. Those that concern the store, which DuckDB only sees as views, are answered or refused here."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import dropwhile

import pyarrow as pa

from bertql.common.errors import BertqlError
from bertql.common.text import normalize
from bertql.engine.bound_sql import BoundSql
from bertql.engine.scope import Scope
from bertql.engine.steps import Command, Line, Output, Step
from bertql.engine.views import table_kind, table_names
from bertql.language.statements import Help, Query
from bertql.language.syntax import SqlText

_TRANSACTION_WORDS = ("BEGIN", "START", "COMMIT", "END", "ROLLBACK", "ABORT")
_NAME_PREFIXES = ("IF", "EXISTS", "MEMORY", "MAIN", ".")
_MODIFIERS = ("OR", "REPLACE", "RECURSIVE", "UNLOGGED", "MATERIALIZED")
_CREATED_IN_MEMORY = ("TABLE", "VIEW", "SCHEMA", "MACRO", "FUNCTION", "SEQUENCE", "TYPE")


@dataclass(frozen=True)
class Sql(Query):
    sql: SqlText

    prepares_from_rows = False
    help = Help(
        "any other statement is DuckDB's, over collections, results and queries.",
        "SELECT … FROM name.words | name.tokens | name.contexts | result | _ | (query)\n"
        "CREATE [OR REPLACE] TABLE name AS query\n"
        "DROP TABLE name",
        'SELECT word, count FROM (NEAREST no TO en:"cake") JOIN no.words USING (word);',
    )

    def prepare(self, scope: Scope) -> Step:
        keys = [token.key for token in self.sql.tokens]
        if keys in (["SHOW", "TABLES"], ["SHOW", "ALL", "TABLES"]):
            names = pa.array(table_names(scope) + scope.session.sql.temporary_tables(), pa.string())
            return Command(Line("read", "the names of the tables"), lambda: Output(pa.table({"name": names})))
        if keys[0] in _TRANSACTION_WORDS:
            raise BertqlError(
                "there are no transactions", "Leave this out: each statement is stored whole or not at all."
            )
        if keys[0] == "EXPLAIN":
            raise BertqlError(
                "EXPLAIN takes one statement, and runs nothing", "Write EXPLAIN SELECT …, without ANALYZE."
            )
        if keys[0] == "CREATE":
            _require_temporary(next(dropwhile(_MODIFIERS.__contains__, keys[1:]), ""))
        if keys[0] in ("DROP", "ALTER") and (step := _change_of_store(self.sql, scope)):
            return step
        return SqlStep(
            self.sql, scope, keeps_nested=keys[0] == "CREATE" and not {"VIEW", "MACRO", "FUNCTION"}.isdisjoint(keys[:6])
        )


@dataclass(frozen=True)
class SqlStep(Step):
    sql: SqlText
    scope: Scope
    keeps_nested: bool

    def describe(self) -> Iterator[Line]:
        yield Line("sql", " ".join(self.sql.text.split()))
        plan = None if self.scope.waits_on_vectors else BoundSql(self.sql, self.scope).table(prefix="EXPLAIN ")
        for text in plan[-1].to_pylist() if plan is not None else ():
            yield from (Line("duckdb", line) for line in text.splitlines())

    def run(self) -> Output | None:
        bound = BoundSql(self.sql, self.scope)
        if self.keeps_nested:
            bound.keep_nested()
        return None if (table := bound.table()) is None else Output(table)

    def batches(self) -> Iterator[pa.RecordBatch]:
        return BoundSql(self.sql, self.scope).batches()


def _require_temporary(created: str) -> None:
    if created in _CREATED_IN_MEMORY:
        temporary = "" if created == "SCHEMA" else f", or write CREATE TEMP {created} for one that may go"
        hint = f"Store a result with CREATE TABLE name AS …{temporary}."
        raise BertqlError(f"this {created.lower()} would vanish when the connection closes", hint)


def _change_of_store(sql: SqlText, scope: Scope) -> Step | None:
    """Dropping a stored or registered table. None for what is DuckDB's own to drop or alter."""
    target = next((token for token in sql.tokens[2:] if token.key not in _NAME_PREFIXES), None)
    name = normalize(target.unquoted).lower() if target else ""
    action, kind = " ".join(token.key for token in sql.tokens[:2]), table_kind(name, scope)
    is_whole = target is sql.tokens[-1] or [token.key for token in sql.tokens[-1:]] == ["CASCADE"]
    if action == "DROP TABLE" and target is sql.tokens[-1] and kind in ("registered", "stored"):
        drop = scope.session.registered.__delitem__ if kind == "registered" else scope.session.store.drop_result
        return Command(Line("drop", f"the {kind} table {name}"), partial(drop, name))
    if action == "DROP INDEX" and scope.catalog.find(name, scope.model):
        hint = f"Only APPROX uses an index, so it changes no other result. INDEX {name} REPLACE builds it anew."
        raise BertqlError("an index stays for as long as its collection", hint)
    if action.endswith(("TABLE", "VIEW")) and kind not in (None, "temporary"):
        hint = f"Store changed rows, or a copy under a new name, with SELECT … FROM {name} INTO name."
        raise BertqlError(
            "stored results are not edited in place",
            hint + f" DROP TABLE {name} deletes this one." * action.startswith("DROP"),
        )
    if action.endswith(("TABLE", "VIEW", "SCHEMA")) and kind is None and scope.catalog.find(name, scope.model):
        if action.startswith("DROP") and is_whole:
            raise BertqlError(
                f"{name} is a collection", f"To delete it and all its vectors, write: DROP COLLECTION {name}"
            )
        hint = f"A query can call it {name} AS label. For a changed copy, INGEST it under a new name."
        raise BertqlError(f"{name} is a collection, whose name and tables stay as they were built", hint)
    return None
