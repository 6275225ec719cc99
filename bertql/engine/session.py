"""What lasts for a connection."""

import re
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from bertql.common.errors import BertqlError
from bertql.common.progress import Reporter
from bertql.engine.cache import Cache
from bertql.engine.models import ModelPool
from bertql.engine.python_data import as_table
from bertql.store.store import Store

if TYPE_CHECKING:
    from bertql.engine.sql.connection import SqlConnection


class Session:
    def __init__(self, store: Store, device: str | None, cluster: Any, reporter: Reporter) -> None:
        self.store = store
        self.device = device
        self.cluster = cluster  # where builds run: a Dask scheduler's address, client or cluster
        self.reporter = reporter
        self.models = ModelPool(device, reporter)
        self.registered: dict[str, pa.Table] = {}
        self.last: pa.Table | None = None
        self.cache = Cache()

    @cached_property
    def sql(self) -> SqlConnection:
        from bertql.engine.sql.connection import SqlConnection

        return SqlConnection()

    def rows(self, table_name: str) -> pa.Table:
        """A stored table without its vectors."""
        return self.cache.get(("rows", table_name), lambda: self.store.database.table(table_name).rows())

    def register(self, name: str, table: Any) -> None:
        if not re.fullmatch(r"[^\W\d]\w*", name) or name == "_":
            raise BertqlError(f"{name!r} cannot name a table", "Use letters, digits and underscores.")
        self.registered[name.lower()] = as_table(table, name)

    def close(self) -> None:
        if (sql := vars(self).pop("sql", None)) is not None:
            sql.close()
        self.cache = Cache()
        self.models.unload()
