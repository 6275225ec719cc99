"""A store's folder: its catalog, locks and stored results."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from bertql.common.errors import BertqlError
from bertql.common.files import file_digest, flush_folder, make_folder, replacing
from bertql.common.models import ModelName
from bertql.store.catalog import Catalog, Collection
from bertql.store.digests import seal

if TYPE_CHECKING:
    from bertql.store.tables import Database

CATALOG_FILE = "catalog.json"
CHECKPOINT_FILE = "checkpoint.json"


class Store:
    """Nothing is created on disk until the first write."""

    def __init__(self, path: Path, read_only: bool = False) -> None:
        self.path = path
        self.probes = path / "probes"
        self.read_only = read_only
        self._digest_folder = path / "results" / "digests"
        self._parsed = (b"", Catalog())
        self.catalog()

    @cached_property
    def database(self) -> Database:
        from bertql.store.tables import Database

        return Database(self.path)

    def catalog(self) -> Catalog:
        """The latest snapshot: the same object for as long as nothing changes."""
        try:
            content = (self.path / CATALOG_FILE).read_bytes()
            if content != self._parsed[0] or not content:
                self._parsed = (content, Catalog.from_json(content))
        except FileNotFoundError, NotADirectoryError:
            self._require_unused()
            if self._parsed[0]:
                self._parsed = (b"", Catalog())
        except OSError as error:
            raise BertqlError(
                f"cannot open the store {self.path}: {error.strerror}", "Check its permissions."
            ) from error
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise BertqlError(
                f"{self.path / CATALOG_FILE} is damaged", "Restore it from a backup, or build a new store."
            ) from error
        return self._parsed[1]

    def require_writable(self) -> None:
        if self.read_only:
            raise BertqlError("the store is open read-only", 'Open it for writing, or write a result INTO "a file".')
        folder = next(folder for folder in (self.path, *self.path.parents) if folder.exists())
        if not os.access(folder, os.W_OK):
            hint = 'Check its permissions, use another store, or write a result INTO "a file".'
            raise BertqlError(f"cannot write to the store: {folder} is read-only", hint)

    @contextmanager
    def holding(self, slot: str, on_wait: Callable[[], None]) -> Iterator[None]:
        """Be the only writer of one collection. On leaving, whatever is neither published nor resumable goes."""
        self._change_catalog(lambda catalog: catalog)
        with self._lock(slot, on_wait):
            self._tidy(slot)  # after a writer that was killed
            try:
                yield
            finally:
                self._require_in_place()
                self._tidy(slot)

    def folder_of(self, table: str) -> Path:
        return self.path / f"{table}.lance"

    def workspace(self, slot: str) -> Path:
        """A build's own folder. An attempt has a subfolder, named like its tables, where it saves checkpoints."""
        return self.path / "builds" / slot

    def publish(self, collection: Collection, aliases: dict[str, ModelName]) -> None:
        """The tables reach the disk before the catalog that names them. One that is published only gains aliases."""
        self._require_in_place()
        if collection not in self.catalog().collections:
            for table in collection.tables.values():
                seal(self.folder_of(table))
            collection = replace(collection, digest=collection.current_digest())
        self._change_catalog(lambda catalog: catalog.with_collection(collection, aliases))

    def withdraw(self, slot: str) -> None:
        self.discard_attempts(slot, sparing=[])  # first, since it writes nothing and so works on a full disk
        if all(collection.slot != slot for collection in self.catalog().collections):
            return
        # If this process is killed before the tables are gone, the folder tells the next DROP that there is work left.
        (marker := self.workspace(slot) / "dropping").mkdir(parents=True, exist_ok=True)
        self._change_catalog(
            lambda catalog: replace(catalog, collections=tuple(c for c in catalog.collections if c.slot != slot))
        )
        self.discard_attempts(slot, sparing=[marker])

    def unpublished(self, slot: str) -> list[Path]:
        """The folders of a slot's tables that the catalog does not list, of their probes, and then of its attempts."""
        published = self._published_tables()
        folders = [*self.path.glob(f"{slot}_*.lance"), *self.probes.glob(f"{slot}_*")]
        return [*(folder for folder in folders if folder.stem not in published), *self.workspace(slot).glob("*/")]

    def discard_attempts(self, slot: str, sparing: Sequence[Path]) -> None:
        """Remove all that is unpublished, except these folders of the workspace and their tables."""
        prefixes = tuple(f"{slot}_{attempt.name}_" for attempt in sparing)
        doomed = [path for path in self.unpublished(slot) if path not in sparing and not path.name.startswith(prefixes)]
        for path in doomed:  # first, so that a kill leaves no checkpoint with half a table
            (path / CHECKPOINT_FILE).unlink(missing_ok=True)
        for path in doomed:
            shutil.rmtree(path, ignore_errors=True)

    def results(self) -> dict[str, Path]:
        return {path.stem: path for path in sorted((self.path / "results").glob("[!.]*.parquet"))}

    @contextmanager
    def writing_result(self, name: str) -> Iterator[Path]:
        """Yields the path to write a result's Parquet file to. It is published if the block succeeds."""
        self._change_catalog(lambda catalog: catalog)
        path = self.path / "results" / f"{name}.parquet"
        with ExitStack() as locked:
            with replacing(path) as draft:
                yield draft
                digest = file_digest(draft)
                locked.enter_context(self._lock("results"))
                # Both files are on record during the rename, so a kill leaves neither looking damaged.
                if path.exists() and not self._result_digests(name):
                    self._record_result(name, file_digest(path))
                self._record_result(name, digest)
            self._forget_result(name, sparing=digest)

    def is_result_intact(self, name: str) -> bool | None:
        """None for a result that has no digest, or has just been dropped."""
        path, recorded, is_settled = self.path / "results" / f"{name}.parquet", self._result_digests(name), False
        while recorded and not is_settled:
            try:
                digest = file_digest(path)
            except FileNotFoundError:
                return None
            before, recorded = recorded, self._result_digests(name)  # a writer may have come between
            if digest in before or digest in recorded:
                return True
            is_settled = before == recorded
        return False if recorded else None

    def guard(self, path: Path) -> None:
        """Refuse a user's file that would replace one of the store's own."""
        target, store = path.expanduser().resolve(), self.path.resolve()
        if target == store / CATALOG_FILE or target.is_relative_to(store / "results"):
            raise BertqlError(f"{path} belongs to the store", "Choose another path, or keep the result INTO a name.")

    def drop_result(self, name: str) -> None:
        self.require_writable()
        with self._lock("results"):
            self.results()[name].unlink()
            flush_folder(self.path / "results")
            self._forget_result(name)

    def _result_digests(self, name: str) -> dict[str, Path]:
        """Each is the name of an empty file."""
        return {path.suffix[1:]: path for path in self._digest_folder.glob("*") if path.stem == name}

    def _record_result(self, name: str, digest: str) -> None:
        make_folder(self._digest_folder)
        (self._digest_folder / f"{name}.{digest}").touch()
        flush_folder(self._digest_folder)

    def _forget_result(self, name: str, sparing: str | None = None) -> None:
        for digest, path in self._result_digests(name).items():
            if digest != sparing:
                path.unlink()

    def _change_catalog(self, change: Callable[[Catalog], Catalog]) -> None:
        self.require_writable()
        with self._lock("catalog"):
            current = self.catalog()
            changed = change(current)
            if changed is not current or not (self.path / CATALOG_FILE).exists():
                with replacing(self.path / CATALOG_FILE) as draft:
                    draft.write_text(changed.to_json(), encoding="utf-8")

    @contextmanager
    def _lock(self, name: str, on_wait: Callable[[], None] = lambda: None) -> Iterator[None]:
        from filelock import FileLock, Timeout

        make_folder(self.path / "locks")
        lock = FileLock(self.path / "locks" / f"{name}.lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            on_wait()
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def _published_tables(self) -> set[str]:
        return {table for collection in self.catalog().collections for table in collection.tables.values()}

    def _tidy(self, slot: str) -> None:
        published = self._published_tables()
        checkpointed = [checkpoint.parent for checkpoint in self.workspace(slot).glob(f"*/{CHECKPOINT_FILE}")]
        resumable = [a for a in checkpointed if not any(table.startswith(f"{slot}_{a.name}_") for table in published)]
        self.discard_attempts(slot, sparing=resumable)
        if not resumable:
            shutil.rmtree(self.workspace(slot), ignore_errors=True)

    def _require_in_place(self) -> None:
        if not (self.path / CATALOG_FILE).exists():
            hint = "Run the statement on the store where it is now. A build resumes from its last checkpoint."
            raise BertqlError(f"the store {self.path} was moved or deleted while it was being written", hint)

    def _require_unused(self) -> None:
        if self.path.is_file():
            raise BertqlError(f"{self.path} is a file, not a store", "A store is a folder. To run a script, use -f.")
        names = {entry.name for entry in self.path.glob("[!.]*")} - {"locks"}
        if names and CATALOG_FILE not in names:
            raise BertqlError(
                f"{self.path} is not a bertql store: it holds other files and no {CATALOG_FILE}",
                "Name a store, or a new or empty folder.",
            )
