"""What a store holds. The catalog is one JSON file, so renaming it into place publishes a change whole."""

import hashlib
import json
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from bertql.common.casing import case_rules_of, lower
from bertql.common.errors import BertqlError
from bertql.common.models import ModelInfo, ModelName
from bertql.store.digests import digest_of
from bertql.store.options import IMPLIED_OPTIONS, BuildOptions, effective

FORMAT_VERSION = 2
PARTS = ("words", "tokens", "contexts")
_IMPORTED = ("", False)  # stands for a model's identity in the slot of imported vectors


@dataclass(frozen=True)
class Collection:
    """One corpus read by one model, or imported vectors, which have none. `tables` names its LanceDB tables by kind."""

    name: str
    model: ModelInfo | None
    width: int
    verb: str
    options: BuildOptions
    layers: list[int]
    fingerprint: str
    tables: dict[str, str]
    counts: dict[str, int]
    created: str
    origin: dict[str, str] = field(default_factory=dict)  # the first file and any WHERE condition, for people to read
    reading: dict[str, Any] = field(default_factory=dict)  # how the source was read, for APPEND
    sources: list[str] = field(default_factory=list)  # a digest of the first source, and of each appended one
    model_defaults: list[str] = field(default_factory=list)  # the options whose values are the model's own
    format: int = FORMAT_VERSION  # of the store when this was built
    digest: str = ""  # of all the above, taken when it was published

    @property
    def model_name(self) -> ModelName | None:
        return self.model.name if self.model else None

    @property
    def depth(self) -> int:
        return self.model.depth if self.model else 0

    @property
    def slot(self) -> str:
        return slot_of(self.name, self.model_name)

    @property
    def lowercases(self) -> bool:
        return self.options["case"] == "lower"

    @property
    def case_rules(self) -> str | None:
        """Those of its language, even if it keeps letter case."""
        options = self.options
        return options.get("case_rules") if self.lowercases else case_rules_of(options.get("language", ""))

    def cased(self, word: str) -> str:
        """As this collection's `word` column would have it."""
        return lower(word, self.options.get("case_rules")) if self.lowercases else word

    @property
    def parts(self) -> list[str]:
        """The tables that users can name."""
        return [part for part in PARTS if part in self.tables]

    @property
    def is_imported(self) -> bool:
        return self.model is None

    def stored_layer(self, layer: int) -> int:
        """Imported vectors have one layer, which stands beside every layer of a model."""
        return 0 if self.is_imported else layer

    def current_digest(self) -> str:
        """Of values, and not of fields, so that it outlives new fields with defaults."""
        model = self.model and [*self.model.name.identity, self.model.revision, self.model.depth]
        made = [self.verb, effective(self.options), self.fingerprint, self.created, self.origin, self.reading]
        held = [self.width, self.layers, self.tables, self.counts, self.sources, self.model_defaults]
        return digest_of([self.name, model, self.format, *made, *held])


@dataclass(frozen=True)
class Catalog:
    collections: tuple[Collection, ...] = ()
    default_model: ModelName | None = None
    aliases: dict[str, ModelName] = field(default_factory=dict)
    is_intact: bool = True  # whether the default model and the aliases agree with their digest

    def find(self, name: str, model: ModelName | None) -> Collection | None:
        return next((collection for collection in self.under(model) if collection.name == name), None)

    def under(self, model: ModelName | None) -> list[Collection]:
        """What shows under a model: its own collections, and the imported ones."""
        return [collection for collection in self.collections if collection.model_name in (model, None)]

    def built_with(self, model: ModelName) -> list[Collection]:
        return [collection for collection in self.collections if collection.model_name == model]

    def require_free(self, name: str, model: ModelName | None) -> None:
        """An imported collection shows under every model, so it shares its name with no model's collection."""
        for other in self.collections:
            if other.name == name and other.is_imported != (model is None):
                holder = f"a collection under {other.model.name.short}" if other.model else "imported vectors"
                hint = "Imported vectors show under every model. Choose another name."
                raise BertqlError(f"the name {name} is taken by {holder}", hint)

    def require_alias_free(self, alias: str, model: ModelName) -> None:
        """An alias keeps its meaning for as long as its model has a collection."""
        meant = self.aliases.get(alias)
        if meant is not None and meant != model and self.built_with(meant):
            raise BertqlError(
                f"in this store, {alias} already means {meant.spelled_out}",
                f"Give this model another alias, or write USE MODEL {alias} for that one.",
            )

    def with_collection(self, collection: Collection, aliases: dict[str, ModelName]) -> Catalog:
        """The first model to build is the default."""
        self.require_free(collection.name, collection.model_name)
        for alias, model in aliases.items():
            self.require_alias_free(alias, model)
        is_first = not collection.is_imported and all(other.is_imported for other in self.collections)
        return replace(
            self,
            collections=(*(other for other in self.collections if other.slot != collection.slot), collection),
            default_model=collection.model_name if is_first else self.default_model,
            aliases={alias: model for alias, model in self.aliases.items() if self.built_with(model)} | aliases,
        )

    def to_json(self) -> str:
        collections = list(map(asdict, self.collections))
        models = {"default_model": self.default_model and asdict(self.default_model)}
        models["aliases"] = {alias: asdict(model) for alias, model in self.aliases.items()}
        stored = {"format": FORMAT_VERSION, "collections": collections, **models, "digest": digest_of(models)}
        return json.dumps(stored, indent=1)

    @classmethod
    def from_json(cls, content: bytes) -> Catalog:
        stored = json.loads(content)
        if stored["format"] > FORMAT_VERSION:
            raise BertqlError(
                f"this store has format {stored['format']}, and this bertql reads up to format {FORMAT_VERSION}",
                "Upgrade bertql.",
            )
        models = {key: stored[key] for key in ("default_model", "aliases")}
        return cls(
            tuple(_collection(_from_format_1(row) if stored["format"] == 1 else row) for row in stored["collections"]),
            stored["default_model"] and ModelName(**stored["default_model"]),
            {alias: ModelName(**name) for alias, name in stored["aliases"].items()},
            is_intact=stored["format"] == 1 or stored["digest"] == digest_of(models),
        )


def slot_of(name: str, model: ModelName | None) -> str:
    """What a collection's lock, tables and checkpoint are filed under. LanceDB's table names are ASCII only."""
    readable = "".join(character for character in name if character.isascii() and character.isalnum())[:24]
    digest = hashlib.sha256(json.dumps([name, *(model.identity if model else _IMPORTED)]).encode()).hexdigest()[:10]
    return f"{readable or 'c'}_{digest}"


def _collection(row: dict[str, Any]) -> Collection:
    if (model := row["model"]) is None:
        return Collection(**row)
    options = row["options"] | {name: value for name, value in IMPLIED_OPTIONS.items() if name not in row["options"]}
    info = ModelInfo(**model | {"name": ModelName(**model["name"])})
    return replace(Collection(**row), model=info, options=options)


def _from_format_1(row: dict[str, Any]) -> dict[str, Any]:
    """It files imported vectors under a model without a location."""
    model = row["model"]
    return {"format": 1, "width": model["width"], **row, "model": model if model["name"]["location"] else None}
