"""What a store holds. The catalog is one JSON file, so renaming it into place publishes a change whole."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from typing import Any

from bertql.errors import BertqlError
from bertql.models import ModelInfo, ModelName

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Collection:
    """One corpus read by one model. `tables` maps words, tokens, contexts and means to LanceDB tables."""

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


@dataclass(frozen=True)
class Catalog:
    collections: tuple[Collection, ...] = ()
    default_model: ModelName | None = None
    aliases: dict[str, ModelName] = field(default_factory=dict)

    def find(self, name: str, model: ModelName) -> Collection | None:
        return next((found for found in self.under(model) if found.name == name), None)

    def under(self, model: ModelName) -> list[Collection]:
        return [collection for collection in self.collections if collection.model.name == model]

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT_VERSION, **asdict(self)}, indent=1)

    @classmethod
    def from_json(cls, content: bytes) -> "Catalog":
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
    digest = hashlib.sha256(json.dumps([name, model.location, model.random]).encode()).hexdigest()[:10]
    return f"{readable or 'c'}_{digest}"


def _model(stored: dict[str, Any]) -> ModelInfo:
    return ModelInfo(ModelName(**stored["name"]), stored["revision"], stored["depth"], stored["width"])
