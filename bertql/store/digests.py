"""Digests of a store's files, taken when they are published, and the damage that they reveal."""

import hashlib
import json
import os
from collections.abc import Container, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bertql.common.files import file_digest, flush_tree, replacing

DIGESTS_FILE = "digests.json"
_TABLE_FILES = ("data/*", "_versions/*.manifest", "_transactions/*", "_indices/*/*")


def digest_of(value: object) -> str:
    """Of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def seal(table: Path, indexes: Container[str] | None = None) -> None:
    """Flush a table's folder and record its new files. A digest is never taken twice, which would hide damage.

    Given the ids of the `indexes` in use, the files of others are left off the record.
    """

    def is_in_use(name: str) -> bool:
        return indexes is None or not is_index_file(name) or name.split("/")[1] in indexes

    flush_tree(table)
    known = {name: digest for name, digest in (_recorded(table) or {}).items() if is_in_use(name)}
    new = [name for name in _files(table) if name not in known and is_in_use(name)]
    files = known | dict(zip(new, _digests(table, new), strict=True))
    with replacing(table / DIGESTS_FILE) as draft:
        draft.write_text(json.dumps({"files": files, "digest": digest_of(files)}, indent=1), encoding="utf-8")


def is_sealed(table: Path) -> bool:
    return _recorded(table) is not None


def damaged_files(table: Path) -> list[str]:
    """Those that are missing or have changed, by their paths in the table's folder."""
    if (recorded := _recorded(table)) is None:
        return [DIGESTS_FILE]
    changed = [name for name, now in zip(recorded, _digests(table, recorded), strict=True) if now != recorded[name]]
    still_recorded = _recorded(table) or recorded  # an index may have been replaced meanwhile
    return [name for name in changed if name in still_recorded]


def is_index_file(name: str) -> bool:
    return name.startswith("_indices/")


def _recorded(table: Path) -> dict[str, str] | None:
    try:
        stored = json.loads((table / DIGESTS_FILE).read_bytes())
        return stored["files"] if digest_of(stored["files"]) == stored["digest"] else None
    except FileNotFoundError, ValueError, KeyError, TypeError:
        return None


def _files(table: Path) -> list[str]:
    # LanceDB's own drafts have a # in their names.
    paths = (path for pattern in _TABLE_FILES for path in table.glob(pattern) if "#" not in path.name)
    return sorted(path.relative_to(table).as_posix() for path in paths if path.is_file())


def _digests(table: Path, names: Iterable[str]) -> list[str | None]:
    def digest(name: str) -> str | None:
        try:
            return file_digest(table / name)
        except FileNotFoundError:
            return None

    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        return list(pool.map(digest, names))
