"""A DuckDB connection that sees the store, with its errors pointed into the user's script."""

import re
import tempfile
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from bertql.common.errors import BertqlError
from bertql.common.progress import hide_duckdb_bar
from bertql.engine.sql.arrow import exact, in_their_order, quote
from bertql.engine.sql.functions import add_functions
from bertql.engine.sql.messages import sql_error
from bertql.engine.stored_results import View

_BATCH_ROWS = 1024


@dataclass(frozen=True)
class Rescannable:
    """An Arrow source that starts afresh for each scan, as a self-join needs."""

    schema: pa.Schema
    batches: Callable[[Sequence[str]], Iterator[pa.RecordBatch]]

    def __arrow_c_schema__(self) -> object:
        return self.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return pa.RecordBatchReader.from_batches(self.schema, self.batches(self.schema.names)).__arrow_c_stream__()


class SqlConnection:
    def __init__(self) -> None:
        self._spill = tempfile.TemporaryDirectory(prefix="bertql-")
        self._numbers = count()
        self._connection = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "python_enable_replacements": False,
                "scheduler_process_partial": True,  # or Ctrl-C is often missed
                "temp_directory": self._spill.name,
            }
        )
        hide_duckdb_bar(self._connection)
        add_functions(self._connection)
        self._views: dict[tuple[str, str], Hashable] = {}
        self._mentioned: set[str] = set()

    def table(self, text: str, parameters: Mapping[str, Any] | None = None, **tables: pa.Table) -> pa.Table:
        """The rows of a query of bertql's own. A cursor keeps these tables apart from the user's temporary ones."""
        with self._connection.cursor() as cursor:
            for name, table in tables.items():
                cursor.register(name, table)
            return cursor.sql(text, params=parameters or None).to_arrow_table()

    def relation(self, text: str, parameters: Mapping[str, Any]) -> duckdb.DuckDBPyRelation | None:
        """Run a user's statement. One that only changes something gives no relation."""
        relation = self._connection.sql(text, params=parameters or None)
        if relation is None or (relation.columns in (["Count"], ["Success"]) and not self._is_query(text)):
            return None
        return exact(relation)

    def batches(self, relation: duckdb.DuckDBPyRelation) -> Iterator[pa.RecordBatch]:
        """The rows, by way of a file, which leaves the connection free for other queries in the meantime."""
        path = Path(self._spill.name, f"rows-{next(self._numbers)}.arrow")
        reader = relation.to_arrow_reader(_BATCH_ROWS)
        with pa.ipc.new_stream(path, reader.schema) as writer:
            for batch in reader:
                writer.write_batch(batch)
        return _read_and_remove(path)

    def fresh_name(self) -> str:
        return f"bertql_{next(self._numbers)}"

    def keep(self, tables: Mapping[str, pa.Table]) -> None:
        for name, table in tables.items():
            self._connection.register(name, table)

    @contextmanager
    def holding(self, tables: Mapping[str, Any]) -> Iterator[None]:
        self.keep(tables)
        try:
            yield
        finally:
            for name in tables:
                self._connection.unregister(name)

    def show_views(self, views: Mapping[tuple[str, str], Callable[[], View]], words: Set[str]) -> None:
        """Bring the (schema, name) views up to date. One is opened only once some statement has mentioned it."""
        self._mentioned |= words  # a temporary view may go on using what an earlier statement named
        named = self._mentioned | {"main"}
        wanted: dict[tuple[str, str], View] = {}
        for key in filter(named.issuperset, views):
            with nullcontext() if key[1] in words else suppress(BertqlError):  # a damaged one must not stop other SQL
                wanted[key] = views[key]()
        for key in [key for key, version in self._views.items() if key not in wanted or wanted[key].version != version]:
            self._connection.execute(f"DROP VIEW IF EXISTS {_qualified(key)}")
            self._connection.unregister(_source_name(key))
            del self._views[key]
        for key in wanted.keys() - self._views.keys():
            self._connection.register(_source_name(key), source := wanted[key].source())
            self._connection.execute(f"CREATE SCHEMA IF NOT EXISTS memory.{quote(key[0])}")
            rows = f"SELECT {in_their_order(source)} FROM {quote(_source_name(key))}"
            self._connection.execute(f"CREATE OR REPLACE VIEW {_qualified(key)} AS {rows}")
            self._views[key] = wanted[key].version

    def temporary_definitions(self) -> dict[str, str]:
        """The SQL of the user's views and macros, by name."""
        query = """SELECT lower(view_name), sql FROM duckdb_views() WHERE temporary AND NOT internal
                   UNION ALL SELECT lower(function_name), macro_definition FROM duckdb_functions() WHERE NOT internal"""
        return {name: sql for name, sql in self._connection.execute(query).fetchall() if sql}

    def temporary_tables(self) -> list[str]:
        query = "SELECT lower(table_name) FROM information_schema.tables WHERE table_catalog = 'temp' ORDER BY 1"
        return [name for (name,) in self._connection.execute(query).fetchall() if not name.startswith("bertql_")]

    def close(self) -> None:
        self._connection.close()
        self._spill.cleanup()

    def _is_query(self, text: str) -> bool:
        return self._connection.extract_statements(text)[-1].type == duckdb.StatementType.SELECT


@contextmanager
def translating(explain: Callable[[str], BertqlError] = sql_error) -> Iterator[None]:
    try:
        yield
    except duckdb.InterruptException:
        raise KeyboardInterrupt from None
    except (duckdb.Error, pa.ArrowException) as error:
        raise explain(str(error)) from error
    except OSError as error:  # how a failure in the middle of an Arrow stream arrives
        raise (explain(str(error)) if re.match(r"[\w ]+ Error: ", str(error)) else error) from None


def _qualified(key: tuple[str, str]) -> str:
    return f"memory.{quote(key[0])}.{quote(key[1])}"


def _source_name(key: tuple[str, str]) -> str:
    return f"bertql_{key[0]}_{key[1]}_{len(key[0])}"


def _read_and_remove(path: Path) -> Iterator[pa.RecordBatch]:
    try:
        with pa.ipc.open_stream(path) as reader:
            yield from reader
    finally:
        path.unlink(missing_ok=True)
