"""From a build's shards to its tables, in this process or on a cluster. Either can resume what the other began."""

import shutil
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

import torch

from bertql.build.checkpoint import Checkpoint
from bertql.build.cluster import Dealer, workers_of
from bertql.build.encoding import WRITE_BYTES, take_turns
from bertql.build.publishing import ranked_words, write_contexts, write_words
from bertql.build.room import require_disk, require_memory
from bertql.build.shards import saved
from bertql.build.sums import Sums
from bertql.common.files import bytes_in
from bertql.common.progress import Advance

if TYPE_CHECKING:
    from distributed import Client

    from bertql.build.build import Builder, Survey


class SecondPass:
    def __init__(self, builder: Builder, survey: Survey, shards: Path, fingerprint: str) -> None:
        self._builder = builder
        self._survey = survey
        # The folder of the interrupted attempt with these inputs, or a new one.
        workspace, prefix = builder.store.workspace(builder.slot), fingerprint[:16]
        folder = next(workspace.glob(prefix + "*"), workspace / (prefix + uuid4().hex[:6]))
        self._tables = {k: f"{builder.slot}_{folder.name}_{k}" for k in ("words", "means", "tokens", "contexts")}
        self._plan = builder.plan(survey, shards, folder)

    def run(self, client: Client | None) -> tuple[dict[str, str], dict[str, int]]:
        """Returns the tables to publish, and their counts."""
        builder, plan = self._builder, self._plan
        build, database, reporter = builder.build, builder.store.database, builder.reporter
        self._require_room(client)
        builder.store.discard_attempts(builder.slot, sparing=(plan.shards, plan.folder))
        plan.folder.mkdir(exist_ok=True)
        if "contexts" in build.kinds:
            write_contexts(database, self._tables["contexts"], plan.shards)
        checkpoint = Checkpoint(plan, self._survey.needed_tokens, database, self._tables["tokens"])
        if done := checkpoint.tokens_done:
            reporter.say(f"{build.name}: resuming at {done / plan.needed:.0%}")
        with reporter.task(f"{build.name}: encoding", plan.needed, done) as advance:
            if client is None:
                sums = self._encode_here(checkpoint, advance)
            else:
                Dealer(client, plan, checkpoint, builder.device).run(reporter, advance)
                sums = Sums(plan, torch.device("cpu"), checkpoint.sums)
        checkpoint.finish()
        words = self._write_words(sums) if "words" in build.kinds else 0
        kinds = {*build.kinds, *(["means"] if words else [])}
        tables = {kind: table for kind, table in self._tables.items() if kind in kinds}
        return tables, {"words": words, **checkpoint.counts}

    def _require_room(self, client: Client | None) -> None:
        """What earlier attempts hold is either needed by this one or about to go, so it counts as free."""
        store, plan = self._builder.store, self._plan
        held = sum(bytes_in(path) for path in store.unpublished(self._builder.slot) if path != plan.shards)
        text_bytes = sum(path.stat().st_size for path in saved(plan.shards, "contexts"))
        workers = 1 if client is None else min(len(workers_of(client)) or 1, len(self._survey.needed_tokens))
        require_disk(plan, shutil.disk_usage(store.path).free + held, text_bytes, workers)
        if client is None:
            encoder = self._builder.encoder()
            require_memory(plan, encoder.device, encoder.tokens_in_flight)
        else:
            require_memory(plan, torch.device("cpu"), 0)  # the workers' sums are added up here

    def _encode_here(self, checkpoint: Checkpoint, advance: Advance) -> Sums:
        encoder = self._builder.encoder()
        sums = Sums(self._plan, encoder.device, checkpoint.sums)
        with closing(take_turns(encoder, self._plan, checkpoint.todo, sums, checkpoint.keep, advance)) as turns:
            for turn in turns:
                checkpoint.count(turn)
                if checkpoint.todo:
                    checkpoint.save(sums.save(), replaced=checkpoint.sums)
        return sums

    def _write_words(self, sums: Sums) -> int:
        vocabulary, given = self._survey.census.vocabulary, self._builder.build.word_counts
        words = vocabulary["word"].to_pylist()
        counts = vocabulary["count"].to_pylist() if given is None else [given[word] for word in words]
        ranked, rows = ranked_words(words, counts, sums.averaged)
        chunks = sums.means(ranked, WRITE_BYTES)
        write_words(self._builder.store.database, self._tables, rows, self._plan.options.layers, chunks)
        return len(rows)
