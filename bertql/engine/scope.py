"""What names mean in one statement: one catalog snapshot, and one model."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import pyarrow as pa

from bertql.common.errors import BertqlError, pointing_at, suggest
from bertql.common.models import NO_MODEL, ModelInfo, ModelName
from bertql.common.text import listed
from bertql.engine.session import Session
from bertql.language.syntax import Command, Reference, Value
from bertql.store.catalog import Catalog, Collection


@dataclass(frozen=True)
class Scope:
    """`run_query` evaluates a nested query, which the layer above this one knows how to do."""

    session: Session
    catalog: Catalog
    model: ModelName
    run_query: Callable[[Command, Scope], pa.Table]
    seed: int = 0

    def table_of(self, query: Command) -> pa.Table:
        return self.run_query(query, self)

    def under(self, model: ModelName) -> Scope:
        return replace(self, model=model)

    @property
    def aliases(self) -> dict[str, ModelName]:
        return self.catalog.aliases | self.session.aliases

    @property
    def known_models(self) -> list[ModelName]:
        stored = (collection.model.name for collection in self.catalog.collections if not collection.is_imported)
        return list(dict.fromkeys([*stored, *self.aliases.values(), self.session.current_model(self.catalog)]))

    def label(self, model: ModelName) -> str:
        """What results call the model: its latest alias, or else the shortest name that is its alone."""
        if model == NO_MODEL:
            return "imported"
        alias = next((alias for alias, named in reversed(self.aliases.items()) if named == model), None)
        shared = any(other.short == model.short and other != model for other in self.known_models)
        return alias or (model.location + "-random" * model.random if shared else model.short)

    def named_model(self, name: Value) -> ModelName:
        """An alias, or a model that the store or the connection knows, by its label, id or folder."""
        labels = {self.label(model).lower(): model for model in self.known_models} | self.aliases
        if found := labels.get(name.value.lower()):
            return found
        with pointing_at(name.span):
            if (written := ModelName.written_as(name.value)) in self.known_models:
                return written
        how = f'The known models are {listed(labels)}. Add one with: USE MODEL "hub id or folder" AS alias'
        raise BertqlError(f"no model is called {name.value}", suggest(name.value, labels, how), name.span)

    def model_info(self) -> ModelInfo:
        """The weights that the current model's stored vectors came from, if it has any."""
        if stored := self.catalog.built_with(self.model):
            return stored[-1].model
        # Nobody chose a model here, so quotes were meant for a stored word, and not to start a download.
        collections = self.catalog.collections
        if self.session.model is None and collections and all(found.is_imported for found in collections):
            hint = f'For a stored word, write {collections[0].name}:"word". To encode text, USE MODEL first.'
            raise BertqlError("this store has only imported vectors, and no model to encode text with", hint)
        return self.session.describe(self.model, self.catalog)

    def model_of(self, reference: Reference) -> ModelName:
        return self.named_model(reference.model) if reference.model else self.model

    def find_collection(self, reference: Reference) -> Collection | None:
        return self.catalog.find(reference.name, self.model_of(reference))

    def collection(self, reference: Reference, aside: str = "") -> Collection:
        if found := self.find_collection(reference):
            return found
        name, model = reference.name, self.model_of(reference)
        if elsewhere := [self.label(other.model.name) for other in self.catalog.collections if other.name == name]:
            alias = elsewhere[0] if elsewhere[0].isidentifier() else f'"{elsewhere[0]}"'
            hint = f"It exists under {listed(elsewhere)}. Write {name}@{alias}, or INGEST it with this model."
            raise BertqlError(f"there is no collection {name} under {self.label(model)}", hint, reference.span)
        names = [collection.name for collection in self.catalog.under(model)]
        hint = f'{self.session.store.path} has no collections yet. Build one with: INGEST {name} FROM "file"'
        if name in self.session.store.results() or name in self.session.registered:
            hint = f"A table has no vectors. Filter a set by it: (en WHERE word IN (SELECT word FROM {name}))"
        elif names:
            hint = suggest(name, names) or f"The collections are {listed(names)}.{aside}"
        raise BertqlError(f"there is no collection {name}", hint, reference.span)

    def part(self, reference: Reference, default: str = "words", aside: str = "") -> tuple[Collection, str]:
        collection, part = self.collection(reference, aside), reference.part or default
        if part not in collection.parts:
            available = [f"{collection.name}.{kind}" for kind in collection.parts]
            hint = f"It has {listed(available)}."
            raise BertqlError(f"{collection.name} has no table {part}", hint, reference.span)
        return collection, part
