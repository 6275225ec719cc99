"""What a store holds. The catalog is one JSON file, so renaming it into place publishes a change whole."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from typing import Any

from bertql.common.casing import lower
from bertql.common.errors import BertqlError
from bertql.common.models import NO_MODEL, ModelInfo, ModelName
from bertql.common.text import listed

FORMAT_VERSION = 1
PARTS = ("words", "tokens", "contexts")


@dataclass(frozen=True)
class Collection:
    """One corpus read by one model, or one imported file. `tables` maps its parts and means to LanceDB tables."""

    name: str
    model: ModelInfo
    verb: str
    options: dict[str, Any]
    layers: list[int]
    fingerprint: str
    tables: dict[str, str]
    counts: dict[str, int]
    created: str
    origin: dict[str, str] = field(default_factory=dict)  # the first file and any WHERE condition, for people to read

    @property
    def slot(self) -> str:
        return slot_of(self.name, self.model.name)

    @property
    def lowercases(self) -> bool:
        return self.options["case"] == "lower"

    def cased(self, word: str) -> str:
        """As this collection's `word` column would have it."""
        return lower(word, self.options.get("case_rules")) if self.lowercases else word

    @property
    def parts(self) -> list[str]:
        """The tables that users can name."""
        return [part for part in PARTS if part in self.tables]

    @property
    def is_imported(self) -> bool:
        return self.model.name == NO_MODEL

    def stored_layer(self, layer: int) -> int:
        """Imported vectors have one layer, which stands beside every layer of a model."""
        return 0 if self.is_imported else layer


@dataclass(frozen=True)
class Catalog:
    collections: tuple[Collection, ...] = ()
    default_model: ModelName | None = None
    aliases: dict[str, ModelName] = field(default_factory=dict)

    def find(self, name: str, model: ModelName) -> Collection | None:
        return next((found for found in self.under(model) if found.name == name), None)

    def under(self, model: ModelName) -> list[Collection]:
        """What shows under a model: its own collections, and the imported ones."""
        return [collection for collection in self.collections if collection.model.name in (model, NO_MODEL)]

    def built_with(self, model: ModelName) -> list[Collection]:
        return [collection for collection in self.collections if collection.model.name == model]

    def require_free(self, name: str, model: ModelName) -> None:
        """An imported collection shows under every model, so it shares its name with no model's collection."""
        for other in self.collections:
            if other.name == name and other.is_imported != (model == NO_MODEL):
                holder = "imported vectors" if other.is_imported else f"a collection under {other.model.name.short}"
                hint = "Imported vectors show under every model. Choose another name, or DROP COLLECTION first."
                raise BertqlError(f"the name {name} is taken by {holder}", hint)

    def already_built(
        self, name: str, model: ModelInfo, options: dict[str, Any], fingerprint: str, replacing: bool
    ) -> Collection | None:
        """The collection that a build would only repeat. One from other inputs is an error, unless `replacing`."""
        self.require_free(name, model.name)
        existing = self.find(name, model.name)
        if existing is None or existing.fingerprint == fingerprint:
            return existing
        if replacing:
            return None
        wanted = json.loads(json.dumps(options))
        changes = [option.replace("_", " ") for option in wanted if existing.options.get(option) != wanted[option]]
        changes += ["weights"] * (existing.model.revision != model.revision)
        raise BertqlError(
            f"{name} already exists, built from other inputs ({listed(changes or ['data'])})",
            "Add REPLACE to build it again, or choose another name.",
        )

    def with_collection(self, collection: Collection, aliases: dict[str, ModelName]) -> Catalog:
        """The first model to build is the default. An alias keeps its meaning while its model has a collection."""
        self.require_free(collection.name, collection.model.name)
        is_first = not collection.is_imported and all(other.is_imported for other in self.collections)
        settled = {alias: model for alias, model in self.aliases.items() if self.built_with(model)}
        return Catalog(
            (*(other for other in self.collections if other.slot != collection.slot), collection),
            collection.model.name if is_first else self.default_model,
            settled | {alias: model for alias, model in aliases.items() if alias not in settled},
        )

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT_VERSION, **asdict(self)}, indent=1)

    @classmethod
    def from_json(cls, content: bytes) -> Catalog:
        stored = json.loads(content)
        if stored["format"] > FORMAT_VERSION:
            raise BertqlError(
                f"this store has format {stored['format']}, and this bertql reads up to format {FORMAT_VERSION}",
                "Upgrade bertql.",
            )
        return cls(
            tuple(Collection(**row | {"model": _model(row["model"])}) for row in stored["collections"]),
            stored["default_model"] and ModelName(**stored["default_model"]),
            {alias: ModelName(**name) for alias, name in stored["aliases"].items()},
        )


def slot_of(name: str, model: ModelName) -> str:
    """What a collection's lock, tables and checkpoint are filed under. LanceDB's table names are ASCII only."""
    readable = "".join(character for character in name if character.isascii() and character.isalnum())[:24]
    digest = hashlib.sha256(json.dumps([name, *model.identity]).encode()).hexdigest()[:10]
    return f"{readable or 'c'}_{digest}"


def _model(stored: dict[str, Any]) -> ModelInfo:
    return ModelInfo(ModelName(**stored["name"]), stored["revision"], stored["depth"], stored["width"])
