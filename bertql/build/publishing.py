"""The one way into a store for a collection: lock its name, read the inputs, compare them, write, publish."""

import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4

from bertql.common.errors import BertqlError
from bertql.common.models import ModelName
from bertql.common.progress import Reporter
from bertql.common.text import listed
from bertql.store.catalog import Collection, slot_of
from bertql.store.integrity import is_intact
from bertql.store.store import Store


@dataclass(frozen=True)
class Written:
    """A collection whose tables are complete, and what to tell the user once it is published."""

    collection: Collection
    summary: str
    notes: list[str]


class CollectionWriter[Inputs](ABC):
    """`Inputs` is what a first pass over the source finds."""

    repeat_message = "already built from these inputs"

    def __init__(
        self,
        store: Store,
        reporter: Reporter,
        name: str,
        model: ModelName | None,
        replace: bool,
        aliases: dict[str, ModelName],
    ) -> None:
        self.store = store
        self.reporter = reporter
        self.name = name
        self.slot = slot_of(name, model)
        self._model_name = model
        self._replace = replace
        self._aliases = aliases

    @abstractmethod
    def read(self, scratch: Path, existing: Collection | None) -> Inputs:
        """Loads no weights, and writes only to `scratch`."""

    @abstractmethod
    def changes(self, inputs: Inputs, existing: Collection) -> list[str]:
        """The inputs that differ from those of the collection that has the name now."""

    @abstractmethod
    def write(self, inputs: Inputs) -> Written: ...

    @abstractmethod
    def costs(self, inputs: Inputs) -> Iterator[tuple[str, str]]:
        """What `write` would do, step by step."""

    def run(self) -> None:
        started = time.monotonic()
        with exclusively(self.store, self.slot, self.name, self.reporter):
            # A worker that is still busy with an interrupted run must not find this one's.
            scratch = self.store.workspace(self.slot) / f"scratch-{uuid4().hex[:12]}"
            scratch.mkdir(parents=True)
            existing = self._existing()
            inputs = self.read(scratch, existing)
            if existing and self.is_repeat(inputs, existing):
                if self._aliases.items() - self.store.catalog().aliases.items():
                    self.store.publish(existing, self._aliases)
                self.reporter.say(f"{self.name}: {self.repeat_message}")
                return
            written = self.write(inputs)
            self.store.publish(written.collection, self._aliases)
        for note in written.notes:
            self.reporter.say(note)
        self.reporter.say(f"{self.name}: {written.summary}, in {time.monotonic() - started:.1f} s")

    def explain(self) -> list[tuple[str, str]]:
        with tempfile.TemporaryDirectory(prefix="bertql-") as scratch:
            existing = self._existing()
            inputs = self.read(Path(scratch), existing)
            if existing and self.is_repeat(inputs, existing):
                return [("build", f"nothing to do: {self.repeat_message}")]
            return list(self.costs(inputs))

    def is_repeat(self, inputs: Inputs, existing: Collection) -> bool:
        """Other inputs are an error without REPLACE. With it, so as to come out as new, even the same may be built."""
        if self._replace:
            is_as_new = len(existing.sources) == 1 and not self.changes(inputs, existing)
            return is_as_new and is_intact(self.store, existing)
        if changes := self.changes(inputs, existing):
            appended = " That also drops what was appended." * (len(existing.sources) > 1)
            can_grow = changes == ["data"] and existing.verb == "ingest" and existing.format > 1
            raise BertqlError(
                f"{self.name} already exists, built from other inputs ({listed(changes)})",
                f"Add REPLACE to build it again, or choose another name.{appended}"
                + " To add a source that is all new to it, add APPEND." * can_grow,
            )
        return True

    def _existing(self) -> Collection | None:
        """Also refuses now what publishing would refuse after all the work."""
        catalog = self.store.catalog()
        catalog.require_free(self.name, self._model_name)
        for alias, model in self._aliases.items():
            catalog.require_alias_free(alias, model)
        return catalog.find(self.name, self._model_name)


def exclusively(store: Store, slot: str, name: str, reporter: Reporter) -> AbstractContextManager[None]:
    return store.holding(slot, lambda: reporter.say(f"{name}: waiting for another process"))


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
