"""SQL statements. Those that concern the store, which DuckDB only sees as views, are answered or refused here."""

import pyarrow as pa

from bertql.common.errors import BertqlError
from bertql.common.text import normalize
from bertql.engine.scope import Scope
from bertql.engine.sql.bound import BoundSql, table_kind, table_names
from bertql.language.syntax import Sql

_TRANSACTION_WORDS = ("BEGIN", "START", "COMMIT", "END", "ROLLBACK", "ABORT")
_NAME_PREFIXES = ("IF", "EXISTS", "MEMORY", "MAIN", ".")


def run_sql(sql: Sql, scope: Scope) -> pa.Table | None:
    keys = [token.key for token in sql.tokens]
    if keys in (["SHOW", "TABLES"], ["SHOW", "ALL", "TABLES"]):
        return pa.table({"name": pa.array(table_names(scope) + scope.session.engine.temporary_tables(), pa.string())})
    if keys[0] in _TRANSACTION_WORDS:
        raise BertqlError("there are no transactions", "Leave this out: each statement is stored whole or not at all.")
    if keys[0] == "EXPLAIN":
        raise BertqlError("EXPLAIN takes one statement, and runs nothing", "Write EXPLAIN SELECT …, without ANALYZE.")
    if keys[0] == "CREATE":
        _require_temporary(keys[3:4] if keys[1:3] == ["OR", "REPLACE"] else keys[1:2])
    if keys[0] in ("DROP", "ALTER") and _handled_change(sql, scope):
        return None
    bound = BoundSql(sql, scope)
    if keys[0] == "CREATE" and {"VIEW", "MACRO", "FUNCTION"}.intersection(keys[:5]):
        bound.keep_nested()
    return bound.table()


def _require_temporary(created: list[str]) -> None:
    if created in (["TABLE"], ["VIEW"], ["SCHEMA"]):
        raise BertqlError(
            f"this {created[0].lower()} would vanish when the connection closes",
            "Store a result with CREATE TABLE name AS …, or write CREATE TEMP TABLE or TEMP VIEW for one that may go.",
        )


def _handled_change(sql: Sql, scope: Scope) -> bool:
    """Drops a stored or registered table. False for what is DuckDB's own to drop or alter."""
    target = next((token for token in sql.tokens[2:] if token.key not in _NAME_PREFIXES), None)
    name = normalize(target.unquoted).lower() if target else ""
    kind = table_kind(name, scope)
    is_plain_drop = [token.key for token in sql.tokens[:2]] == ["DROP", "TABLE"] and target is sql.tokens[-1]
    if is_plain_drop and kind == "registered":
        del scope.session.registered[name]
    elif is_plain_drop and kind == "stored":
        scope.session.store.drop_result(name)
    elif kind not in (None, "temporary"):
        hint = "Store changed rows with SELECT … INTO name, or remove a result with DROP TABLE name."
        raise BertqlError("stored results are not edited in place", hint)
    elif kind is None and scope.catalog.find(name, scope.model):
        raise BertqlError(f"{name} is a collection", f"Remove it with: DROP COLLECTION {name}")
    else:
        return False
    return True
