"""What lasts for a connection."""

import re
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from bertql.common.errors import BertqlError
from bertql.common.models import DEFAULT_MODEL, ModelInfo, ModelName, folder_revision
from bertql.common.progress import Reporter
from bertql.engine.cache import Cache
from bertql.store.catalog import Catalog
from bertql.store.store import Store

if TYPE_CHECKING:
    from bertql.encoder.encoder import Encoder
    from bertql.encoder.pieces import PieceSplitter
    from bertql.engine.sql.engine import Engine

LOADED_MODELS = 2


class Session:
    def __init__(self, store: Store, device: str | None, reporter: Reporter) -> None:
        self.store = store
        self.device = device
        self.reporter = reporter
        self.cluster: Any = None  # where builds run: a Dask scheduler's address, client or cluster
        self.model: ModelName | None = None
        self.aliases: dict[str, ModelName] = {}
        self.registered: dict[str, pa.Table] = {}
        self.last: pa.Table | None = None
        self.cache = Cache()
        self._splitters: dict[ModelInfo, PieceSplitter] = {}
        self._encoders: dict[ModelInfo, Encoder] = {}

    @cached_property
    def engine(self) -> Engine:
        from bertql.engine.sql.engine import Engine

        return Engine()

    def current_model(self, catalog: Catalog) -> ModelName:
        return self.model or catalog.default_model or ModelName(DEFAULT_MODEL)

    def describe(self, name: ModelName, catalog: Catalog) -> ModelInfo:
        """A hub model stays at the revision that the store was built with. A folder is whatever it now holds."""
        known = [collection.model for collection in catalog.under(name)] + [*self._splitters]
        revision = folder_revision(name.location) if name.is_folder else None
        if found := next((info for info in known if info.name == name and revision in (None, info.revision)), None):
            return found
        with self.reporter.task(f"finding {name.short}"):
            from bertql.encoder.loading import describe

            return describe(name)

    def splitter(self, info: ModelInfo) -> PieceSplitter:
        if info not in self._splitters:
            from bertql.encoder.loading import load_tokenizer
            from bertql.encoder.pieces import PieceSplitter

            self._splitters[info] = PieceSplitter(load_tokenizer(info))
        return self._splitters[info]

    def encoder(self, info: ModelInfo) -> Encoder:
        if info not in self._encoders:
            require_unchanged(info)
            if len(self._encoders) >= LOADED_MODELS:
                del self._encoders[next(iter(self._encoders))]
            with self.reporter.task(f"loading {info.name.short}"):
                from bertql.encoder.devices import choose_device
                from bertql.encoder.encoder import Encoder
                from bertql.encoder.loading import load_network

                device = choose_device(self.device)
                self._encoders[info] = Encoder(load_network(info), self.splitter(info), device)
        return self._encoders[info]

    def rows(self, table_name: str) -> pa.Table:
        """A stored table without its vectors."""
        return self.cache.get(("rows", table_name), lambda: self.store.database.table(table_name).rows())

    def register(self, name: str, table: Any) -> None:
        if not re.fullmatch(r"[^\W\d]\w*", name) or name == "_":
            raise BertqlError(f"{name!r} cannot name a table", "Use letters, digits and underscores.")
        try:
            rows = pa.table(table)
        except (TypeError, ValueError, pa.ArrowException) as error:
            hint = "Pass a data frame, an Arrow table or a dict of columns, with one type in each column."
            raise BertqlError(f"cannot register {name}: {error}", hint) from error
        self.registered[name.lower()] = rows.drop_columns(
            [c for c in rows.column_names if c.startswith("__index_level_")]
        )

    def close(self) -> None:
        if (engine := vars(self).pop("engine", None)) is not None:
            engine.close()
        self.cache = Cache()
        self._encoders.clear()


def require_unchanged(info: ModelInfo) -> None:
    if info.name.is_folder and folder_revision(info.name.location) != info.revision:
        raise BertqlError(
            f"{info.name.location} no longer holds the model that the stored vectors came from",
            "Put that model back, or build the collection again with REPLACE.",
        )
