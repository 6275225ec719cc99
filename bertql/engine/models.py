"""A connection's models: which one is current, what they are called, and which are loaded."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from bertql.common.errors import BertqlError, pointing_at, suggest
from bertql.common.models import DEFAULT_MODEL, ModelInfo, ModelName, folder_revision
from bertql.common.progress import Reporter
from bertql.common.text import listed
from bertql.language.syntax import Value
from bertql.store.catalog import Catalog

if TYPE_CHECKING:
    from bertql.encoder.encoder import Encoder
    from bertql.encoder.pieces import PieceSplitter

LOADED_MODELS = 2


class ModelPool:
    def __init__(self, device: str | None, reporter: Reporter) -> None:
        self.chosen: ModelName | None = None  # by USE MODEL
        self.aliases: dict[str, ModelName] = {}
        self._device = device
        self._reporter = reporter
        self._splitters: dict[ModelInfo, PieceSplitter] = {}
        self._encoders: dict[ModelInfo, Encoder] = {}
        self._default_prefixes: dict[ModelInfo, str] = {}

    def current(self, catalog: Catalog) -> ModelName:
        return self.chosen or catalog.default_model or ModelName(DEFAULT_MODEL)

    def describe(self, name: ModelName, catalog: Catalog) -> ModelInfo:
        """A hub model stays at the revision that the store was built with. A folder is whatever it now holds."""
        known = [*filter(None, (collection.model for collection in catalog.under(name))), *self._splitters]
        revision = folder_revision(name.location) if name.is_folder else None
        if same := next((info for info in known if info.name == name and revision in (None, info.revision)), None):
            return same
        with self._reporter.task(f"finding {name.short}"):
            from bertql.encoder.loading import describe

            return describe(name)

    def default_prefix(self, info: ModelInfo) -> str:
        if info not in self._default_prefixes:
            from bertql.encoder.loading import default_prefix

            self._default_prefixes[info] = default_prefix(info)
        return self._default_prefixes[info]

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
            with self._reporter.task(f"loading {info.name.short}"):
                from bertql.encoder.devices import choose_device
                from bertql.encoder.encoder import Encoder
                from bertql.encoder.loading import load_network

                device = choose_device(self._device)
                self._encoders[info] = Encoder(load_network(info), self.splitter(info), device)
        return self._encoders[info]

    def unload(self) -> None:
        self._encoders.clear()


@dataclass(frozen=True)
class ModelNames:
    """What the models are called, by one reading of the catalog."""

    pool: ModelPool
    catalog: Catalog

    @property
    def aliases(self) -> dict[str, ModelName]:
        return self.catalog.aliases | self.pool.aliases

    @property
    def known(self) -> list[ModelName]:
        stored = (other.model.name for other in self.catalog.collections if other.model)
        return list(dict.fromkeys([*stored, *self.aliases.values(), self.pool.current(self.catalog)]))

    def label(self, model: ModelName) -> str:
        """What results call the model: its latest alias, or else the shortest name that is its alone."""
        if alias := next((alias for alias, named in reversed(self.aliases.items()) if named == model), None):
            return alias
        shared = any(other.short == model.short and other != model for other in self.known)
        return model.location + "-random" * model.random if shared else model.short

    def named(self, name: Value[str]) -> ModelName:
        """An alias, or a model that the store or the connection knows, by its label, id or folder."""
        labels = {self.label(model).lower(): model for model in self.known} | self.aliases
        if model := labels.get(name.value.lower()):
            return model
        with pointing_at(name.span):
            if (written := ModelName.written_as(name.value)) in self.known:
                return written
        how = f'The known models are {listed(labels)}. Add one with: USE MODEL "hub id or folder" AS alias'
        raise BertqlError(f"no model is called {name.value}", suggest(name.value, labels, how), name.span)

    def weights(self, model: ModelName) -> ModelInfo:
        """Those that the model's stored vectors came from, if it has any."""
        if (stored := self.catalog.built_with(model)) and stored[-1].model:
            return stored[-1].model
        # Nobody chose a model here, so quotes were meant for a stored word, and not to start a download.
        collections = self.catalog.collections
        if self.pool.chosen is None and collections and all(collection.is_imported for collection in collections):
            hint = f'For a stored word, write {collections[0].name}:"word". To encode text, USE MODEL first.'
            raise BertqlError("this store has only imported vectors, and no model to encode text with", hint)
        return self.pool.describe(model, self.catalog)


def require_unchanged(info: ModelInfo) -> None:
    if info.name.is_folder and folder_revision(info.name.location) != info.revision:
        raise BertqlError(
            f"{info.name.location} no longer holds the model that the stored vectors came from",
            "Put that model back, or build the collection again with REPLACE.",
        )
