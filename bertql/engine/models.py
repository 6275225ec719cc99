"""A connection's models: which one is current, what they are called, and which are loaded."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from bertql.common.errors import BertqlError, pointing_at, suggest
from bertql.common.models import DEFAULT_MODEL, ModelInfo, ModelName, folder_revision
from bertql.common.progress import Reporter
from bertql.common.text import listed
from bertql.language.syntax import Value
from bertql.store.catalog import Catalog

if TYPE_CHECKING:
    from bertql.encoder.architectures import HeadShape
    from bertql.encoder.encoder import Encoder
    from bertql.encoder.heads import Head
    from bertql.encoder.pieces import PieceSplitter
    from bertql.encoder.snapshots import Snapshot

LOADED_MODELS = 2


class ModelPool:
    def __init__(self, device: str | None, reporter: Reporter) -> None:
        self.chosen: ModelName | None = None  # by USE MODEL
        self.aliases: dict[str, ModelName] = {}
        self._device = device
        self._reporter = reporter
        self._splitters: dict[ModelInfo, PieceSplitter] = {}
        self._encoders: dict[ModelInfo, Encoder] = {}
        self._heads: dict[ModelInfo, Head] = {}
        self._snapshots: dict[str, Snapshot] = {}  # of the models in memory, by location

    def current(self, catalog: Catalog) -> ModelName:
        return self.chosen or catalog.default_model or ModelName(DEFAULT_MODEL)

    def use(self, model: ModelName, alias: str | None) -> None:
        """Make a model the current one. A model in memory that thereby loses its last name is freed."""
        self.chosen = model
        if alias:
            self.aliases.pop(alias, None)  # the latest alias is the one that results show
            self.aliases[alias] = model
        for location in self._snapshots.keys() - {named.location for named in (model, *self.aliases.values())}:
            del self._snapshots[location]
            self._encoders = {info: one for info, one in self._encoders.items() if info.name.location != location}
            self._heads = {info: one for info, one in self._heads.items() if info.name.location != location}

    def use_in_memory(self, model: Any, tokenizer: Any, name: str, catalog: Catalog) -> None:
        if not isinstance(name, str) or not re.fullmatch(r"[^\W\d]\w*", name):
            raise BertqlError(f"{name!r} cannot name a model", "Use letters, digits and underscores.")
        from bertql.encoder.snapshots import take_snapshot

        with self._reporter.task(f"copying {name}"):
            snapshot = take_snapshot(model, tokenizer)
        ModelNames(self, catalog).require_alias_free(name.lower(), snapshot.info.name)
        self._snapshots[snapshot.info.name.location] = snapshot
        self.use(snapshot.info.name, name.lower())

    def describe(self, name: ModelName, catalog: Catalog) -> ModelInfo:
        """A hub model stays at the revision that the store was built with. A folder is whatever it now holds."""
        self._require_storable_aliases(name, catalog)
        known = [*filter(None, (collection.model for collection in catalog.under(name))), *self._splitters]
        revision = folder_revision(name.location) if name.is_folder else None
        if same := next((info for info in known if info.name == name and revision in (None, info.revision)), None):
            return same
        self.require_at_hand(name)
        with self._reporter.task(f"finding {name.short}"):
            from bertql.encoder.loading import describe

            return describe(name)

    def default_prefix(self, info: ModelInfo) -> str:
        self.require_at_hand(info.name)
        from bertql.encoder.loading import default_prefix

        return default_prefix(info)

    def splitter(self, info: ModelInfo) -> PieceSplitter:
        self.require_at_hand(info.name)
        if info not in self._splitters:
            from bertql.encoder.loading import load_tokenizer
            from bertql.encoder.pieces import PieceSplitter

            self._splitters[info] = PieceSplitter(load_tokenizer(info))
        return self._splitters[info]

    def encoder(self, info: ModelInfo) -> Encoder:
        if info not in self._encoders:
            self.require_at_hand(info.name)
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

    def head_shape(self, info: ModelInfo) -> HeadShape:
        self.require_at_hand(info.name)
        from bertql.encoder.loading import describe_head

        return describe_head(info)

    def head(self, info: ModelInfo) -> Head:
        if info not in self._heads:
            self.require_at_hand(info.name)
            require_unchanged(info)
            if len(self._heads) >= LOADED_MODELS:
                del self._heads[next(iter(self._heads))]
            with self._reporter.task(f"loading the head of {info.name.short}"):
                from bertql.encoder.devices import choose_device
                from bertql.encoder.heads import load_head

                self._heads[info] = load_head(info, choose_device(self._device))
        return self._heads[info]

    def require_at_hand(self, name: ModelName) -> None:
        if name.is_in_memory and name.location not in self._snapshots:
            raise name.no_longer_in_memory()

    def unload(self) -> None:
        self._encoders.clear()
        self._heads.clear()
        self._snapshots.clear()

    def _require_storable_aliases(self, model: ModelName, catalog: Catalog) -> None:
        """A build stores its model's aliases. One that another connection has stored since is given up."""
        for alias in [alias for alias, named in self.aliases.items() if named == model]:
            try:
                catalog.require_alias_free(alias, model)
            except BertqlError:
                del self.aliases[alias]
                raise


@dataclass(frozen=True)
class ModelNames:
    """What the models are called, by one reading of the catalog."""

    pool: ModelPool
    catalog: Catalog

    @property
    def aliases(self) -> dict[str, ModelName]:
        """The latest comes last."""
        own = self.pool.aliases
        return {alias: model for alias, model in self.catalog.aliases.items() if alias not in own} | own

    @property
    def known(self) -> list[ModelName]:
        stored = (other.model.name for other in self.catalog.collections if other.model)
        return list(dict.fromkeys([*stored, *self.aliases.values(), self.pool.current(self.catalog)]))

    @property
    def by_name(self) -> dict[str, ModelName]:
        """In lower case. A short name counts only if it is one model's alone."""
        known = self.known
        sharing = Counter(model.short.lower() for model in known)
        short = {model.short.lower(): model for model in known if sharing[model.short.lower()] == 1}
        return short | {model.spelled_out.lower(): model for model in known} | self.aliases

    def label(self, model: ModelName) -> str:
        """What results call the model: its latest alias, or else the shortest name that is its alone."""
        if alias := next((alias for alias, named in reversed(self.aliases.items()) if named == model), None):
            return alias
        return model.short if self.by_name.get(model.short.lower()) == model else model.spelled_out

    def named(self, name: Value[str]) -> ModelName:
        """An alias, or a model that the store or the connection knows, by its short name, id or folder."""
        exact = next((model for model in self.known if model.spelled_out == name.value), None)
        if model := self.aliases.get(name.value.lower()) or exact or self.by_name.get(name.value.lower()):
            return model
        with pointing_at(name.span):
            if (written := ModelName.written_as(name.value)) in self.known:
                return written
        labels = [self.label(model) for model in self.known]
        how = f'The known models are {listed(labels)}. Add one with: USE MODEL "hub id or folder" AS alias'
        raise BertqlError(f"no model is called {name.value}", suggest(name.value, self.by_name, how), name.span)

    def require_alias_free(self, alias: str, model: ModelName) -> None:
        """No name may mean two models."""
        self.catalog.require_alias_free(alias, model)
        for other in (*self.known, model):
            if other.location.lower() == alias and model not in (ModelName(other.location), self.aliases.get(alias)):
                raise BertqlError(f"{alias} is the id of another model", "Choose another alias.")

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
