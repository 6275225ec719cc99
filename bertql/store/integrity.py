"""Whether a collection is still as it was published."""

from dataclasses import dataclass
from pathlib import Path

from bertql.common.errors import BertqlError
from bertql.common.text import listed
from bertql.store.catalog import Collection
from bertql.store.digests import damaged_files, is_index_file
from bertql.store.restatement import rebuilding_hint
from bertql.store.store import CATALOG_FILE, Store

_MOST_NAMED = 3


@dataclass(frozen=True)
class Damage:
    """`kind` is that of the table that holds the file."""

    path: Path
    kind: str | None = None
    is_in_index: bool = False


def damage_in(store: Store, collection: Collection) -> list[Damage]:
    """Reads every file. A collection of format 1 has no digests to compare them with."""
    if collection.digest != collection.current_digest():
        return [Damage(store.path / CATALOG_FILE)]
    return [
        Damage(store.folder_of(table) / name, kind, is_index_file(name))
        for kind, table in collection.tables.items()
        for name in damaged_files(store.folder_of(table))
    ]


def is_intact(store: Store, collection: Collection) -> bool:
    return not damage_in(store, collection)


def require_intact(store: Store, collection: Collection) -> None:
    if damage := [found for found in damage_in(store, collection) if not found.is_in_index]:
        hint = f"Restore it from a backup. Or else: {rebuilding_hint(collection)}"
        raise BertqlError(f"{collection.name} is damaged: {describe_damage(store, damage)}", hint)


def describe_damage(store: Store, damage: list[Damage]) -> str:
    def state(path: Path) -> str:
        return f"{path.relative_to(store.path)} {'has changed' if path.exists() else 'is missing'}"

    rest = len(damage) - _MOST_NAMED
    return listed([*(state(found.path) for found in damage[:_MOST_NAMED]), *[f"so on for {rest} more"] * (rest > 0)])
