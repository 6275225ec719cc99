"""What names mean in one statement: one reading of the catalog, one model, and the statement's subqueries."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

from bertql.common.errors import BertqlError, suggest
from bertql.common.models import ModelName
from bertql.common.text import listed
from bertql.engine.models import ModelNames
from bertql.engine.session import Session
from bertql.engine.stored_results import StoredResults
from bertql.language.statements import Statement
from bertql.language.syntax import Reference
from bertql.store.catalog import Catalog, Collection

if TYPE_CHECKING:
    from bertql.engine.plan import Plan

NO_MODEL_LABEL = "imported"


@dataclass(frozen=True)
class Scope:
    session: Session
    catalog: Catalog
    results: StoredResults
    model: ModelName
    seed: int = 0
    subqueries: Mapping[Hashable, Plan] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # on the files that the statement and its subqueries read

    @classmethod
    def latest(cls, session: Session) -> Self:
        """For a new statement."""
        catalog = session.store.catalog()
        session.cache.next_statement()
        return cls(session, catalog, StoredResults(session.store), session.models.current(catalog))

    def under(self, model: ModelName) -> Self:
        return replace(self, model=model)

    def key_of(self, query: Statement) -> Hashable:
        return id(query), self.model

    def subquery(self, query: Statement) -> Plan:
        return self.subqueries[self.key_of(query)]

    @property
    def waits_on_vectors(self) -> bool:
        return any(child.reads_vectors for child in self.subqueries.values())

    @property
    def models(self) -> ModelNames:
        return ModelNames(self.session.models, self.catalog)

    def model_label(self, collection: Collection) -> str:
        return self.models.label(collection.model.name) if collection.model else NO_MODEL_LABEL

    def model_of(self, reference: Reference) -> ModelName:
        return self.models.named(reference.model) if reference.model else self.model

    def find_collection(self, reference: Reference) -> Collection | None:
        return self.catalog.find(reference.name, self.model_of(reference))

    def collection(self, reference: Reference, aside: str = "") -> Collection:
        if collection := self.find_collection(reference):
            return collection
        name, model = reference.name, self.model_of(reference)
        if elsewhere := [self.model_label(other) for other in self.catalog.collections if other.name == name]:
            alias = elsewhere[0] if elsewhere[0].isidentifier() else f'"{elsewhere[0]}"'
            hint = f"It exists under {listed(elsewhere)}. Write {name}@{alias}, or INGEST it with this model."
            raise BertqlError(f"there is no collection {name} under {self.models.label(model)}", hint, reference.span)
        names = [collection.name for collection in self.catalog.under(model)]
        hint = f'{self.session.store.path} has no collections yet. Build one with: INGEST {name} FROM "file"'
        if name in self.results.names or name in self.session.registered:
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
