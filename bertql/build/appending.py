"""APPEND: a build over a collection's contexts and a new source, which encodes only what the collection lacks."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bertql.build.builder import Builder, SourceDigest
from bertql.build.carryover import Carryover
from bertql.build.counting import find_cutoffs
from bertql.build.first_pass import FirstPass
from bertql.build.publishing import Written
from bertql.build.request import Build, Runtime
from bertql.build.shards import Shards, bounded, select_contexts
from bertql.build.survey import Survey, take_survey
from bertql.common.errors import BertqlError
from bertql.common.progress import Reporter
from bertql.common.text import counted
from bertql.readers.contexts import Context
from bertql.store.catalog import Collection
from bertql.store.digests import digest_of
from bertql.store.integrity import require_intact
from bertql.store.store import Store

_RUNNING_TOTALS = ("unknown", "without_pieces", "source_rows", "next_context_id", "next_doc")


class AppendingBuilder(Builder):
    """The build has the options of `base`, and only the new contexts."""

    repeat_message = "already appended from these inputs"

    def __init__(self, store: Store, reporter: Reporter, build: Build, runtime: Runtime, base: Collection) -> None:
        super().__init__(store, reporter, build, runtime)
        self._base = base

    def read(self, scratch: Path, existing: Collection | None) -> FirstPass:
        if not existing or (existing.fingerprint, existing.format) != (self._base.fingerprint, self._base.format):
            raise BertqlError(f"{self.name} was replaced or dropped meanwhile", "Run the statement again.")
        self._base = existing  # another process may have appended to it
        source, limit = SourceDigest(), existing.options["limit"]
        contexts = source.watching(select_contexts(self.build.contexts, self.build.passes, None))
        wanted = islice(contexts, None if limit is None else limit - existing.counts["contexts"])
        shards = self.save_shards(scratch, map(self._running_on, wanted))
        deque(contexts, maxlen=0)  # past LIMIT, so that the digest is the same whatever the collection holds
        return FirstPass(shards, source.value, digest_of([existing.fingerprint, *existing.sources, source.value]))

    def is_repeat(self, inputs: FirstPass, existing: Collection) -> bool:
        if inputs.source in existing.sources:
            return True
        if existing.counts["contexts"] == existing.options["limit"]:
            raise BertqlError(
                f"{self.name} was built with LIMIT {existing.options['limit']}, and has that many contexts",
                "Build it again without LIMIT, or give the new text a collection of its own.",
            )
        if inputs.shards.numbers:
            return False
        if self.build.passes is None:
            raise BertqlError(f"there is no text to append to {self.name}", "Check the source.")
        self.repeat_message = "nothing to append, since no context of the source meets the condition"
        return True

    def survey(self, inputs: FirstPass) -> Survey:
        build, old = self.build, self._restore_shards(inputs.shards)
        both = Shards(old.folder, range(old.numbers[-1] + 1))
        before, after = (find_cutoffs(shards, build.options, build.wordlist) for shards in (old, both))
        return take_survey(build, both, after, Carryover(self._base, self.store.database, old, before, after))

    def write(self, inputs: FirstPass) -> Written:
        require_intact(self.store, self._base)  # what is copied gets new digests, which would hide its damage
        written = super().write(inputs)
        self._index_again(written.collection)
        added, repeats = counted(inputs.shards.count("contexts"), "context"), self._count_repeats(inputs.shards)
        added += f" ({repeats:,} with a text that it already had)" * bool(repeats)
        return replace(written, summary=f"appended {added}; now {written.summary}")

    def collection(self, inputs: FirstPass, tables: dict[str, str], counts: dict[str, int]) -> Collection:
        base = self._base
        totals = {name: base.counts[name] + counts[name] for name in _RUNNING_TOTALS}
        return replace(base, tables=tables, counts=counts | totals, sources=[*base.sources, inputs.source])

    def _running_on(self, context: Context) -> Context:
        counts, origin = self._base.counts, context.origin
        return replace(
            context,
            context_id=context.context_id + counts["next_context_id"],
            doc=context.doc + counts["next_doc"],
            origin=origin and origin._replace(row=origin.row + counts["source_rows"]),
        )

    def _restore_shards(self, new: Shards) -> Shards:
        """The collection's contexts, in the shards after the new ones."""
        old, first = Shards(new.folder, []), len(new.numbers)
        with self.reporter.task(f"{self.name}: counting its contexts", self._base.counts["contexts"]) as advance:
            for number, contexts in enumerate(self._stored_contexts(), first):
                old = Shards(new.folder, range(first, number + 1))
                old.save(number, contexts, self._base.options)
                advance(len(contexts))
        return old

    def _stored_contexts(self) -> Iterator[pa.Table]:
        table = self.store.database.table(self._base.tables["contexts"])
        lengths = (length for batch in table.scan(["text"]) for length in pc.utf8_length(batch[0]).to_pylist())
        start = 0
        for shard in bounded(lengths, int):
            yield pa.Table.from_batches(table.scan(table.full_schema.names, start, len(shard)))
            start += len(shard)

    def _count_repeats(self, new: Shards) -> int:
        """Many of them show that a file or folder which has grown was appended whole."""

        def hashes(columns: Iterable[pa.Array | pa.ChunkedArray]) -> np.ndarray:
            return np.fromiter((hash(text) for column in columns for text in column.to_pylist()), np.int64)

        stored = self.store.database.table(self._base.tables["contexts"]).scan(["text"])
        added = hashes(new.read(number, "contexts", ["text"])[0] for number in new.numbers)
        return int(np.isin(added, hashes(batch[0] for batch in stored)).sum())

    def _index_again(self, grown: Collection) -> None:
        database = self.store.database
        for kind in ("words", "tokens", "context_vectors"):
            if kind in self._base.tables and grown.counts[kind]:
                for layer in database.table(self._base.tables[kind]).indexes.layers():
                    with self.reporter.task(f"{self.name}: indexing layer {layer} again"):
                        database.open(grown.tables[kind]).indexes.build(layer)
