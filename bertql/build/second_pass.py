"""From a build's shards to its tables, in this process or on a cluster. Either can resume what the other began."""

import shutil
from contextlib import closing
from typing import TYPE_CHECKING
from uuid import uuid4

import pyarrow as pa
import torch

from bertql.build.capacity import require_disk, require_memory
from bertql.build.carryover import Carryover
from bertql.build.checkpoint import Checkpoint
from bertql.build.cluster import ShardScheduler, workers_of
from bertql.build.encoding import encode_intervals
from bertql.build.first_pass import FirstPass, save_first_pass
from bertql.build.request import Build, Runtime
from bertql.build.sums import Sums
from bertql.build.survey import Survey
from bertql.build.workload import ENCODED_KINDS
from bertql.build.writing import (
    ranked_words,
    write_contexts,
    write_in_order,
    write_mean_of,
    write_rows,
    write_words,
)
from bertql.common.files import bytes_in, make_folder
from bertql.common.progress import Advance, Reporter
from bertql.kernels.settings import isolated_torch
from bertql.store.catalog import slot_of
from bertql.store.store import Store

if TYPE_CHECKING:
    from distributed import Client


class SecondPass:
    def __init__(
        self, store: Store, reporter: Reporter, build: Build, runtime: Runtime, inputs: FirstPass, survey: Survey
    ) -> None:
        self._store = store
        self._reporter = reporter
        self._build = build
        self._runtime = runtime
        self._inputs = inputs
        self._survey = survey
        self._slot = slot_of(build.name, build.model.name)
        # The folder of the interrupted attempt with these inputs, or a new one.
        workspace, prefix = store.workspace(self._slot), inputs.fingerprint[:16]
        folder = next(workspace.glob(prefix + "*"), workspace / (prefix + uuid4().hex[:6]))
        self._workload = survey.workload(build, folder)

    def run(self, client: Client | None) -> tuple[dict[str, str], dict[str, int]]:
        """Returns the tables to publish, and their counts."""
        build, workload, database = self._build, self._workload, self._store.database
        with isolated_torch():
            self._require_capacity(client)
            self._store.discard_attempts(self._slot, sparing=(workload.shards.folder, workload.folder))
            make_folder(workload.folder)
            if "contexts" in build.kinds and not self._inputs.restored:
                write_contexts(database, contexts := self._table("contexts"), self._survey.contexts_in_order)
                if self._inputs.key:
                    save_first_pass(self._store, workload.folder, contexts, self._inputs, self._survey, build.report)
            checkpoint = Checkpoint(workload, self._survey, database, self._encoded_tables())
            sums = self._encode(checkpoint, client)
            counts = {"words": self._write_words(sums) if "words" in build.kinds else 0}
        counts |= {kind: self._write_in_order(kind, checkpoint) for kind in ENCODED_KINDS}

        kinds = [*build.kinds, *["means"] * bool(counts["words"])]
        if counts["context_vectors"]:
            vectors = database.open(self._table("context_vectors"))
            write_mean_of(database, self._table("context_means"), vectors, build.options["layers"])
            kinds += ["context_vectors", "context_means"]
        if build.wordlist is not None:
            write_rows(database, self._table("wordlist"), pa.table({"word": list(dict.fromkeys(build.wordlist))}))
            kinds.append("wordlist")
        return {kind: self._table(kind) for kind in kinds}, counts | checkpoint.counts

    def _table(self, kind: str) -> str:
        return f"{self._slot}_{self._workload.folder.name}_{kind}"

    def _encoded_tables(self) -> dict[str, str]:
        carryover, suffix = self._survey.carryover, "" if self._survey.is_in_order else "_unsorted"
        kinds = {*self._build.kinds, *["context_vectors"] * bool(self._workload.pooled)}
        kinds |= carryover.base.tables.keys() if carryover else set()
        return {kind: self._table(kind + suffix) for kind in ENCODED_KINDS if kind in kinds}

    def _require_capacity(self, client: Client | None) -> None:
        """What earlier attempts hold is either needed by this one or about to go, so it counts as free."""
        store, workload = self._store, self._workload
        held = sum(bytes_in(path) for path in store.unpublished(self._slot) if path != workload.shards.folder)
        text_bytes = sum(path.stat().st_size for path in workload.shards.files("contexts"))
        workers = 1 if client is None else min(len(workers_of(client)) or 1, len(self._survey.needed))
        require_disk(workload, shutil.disk_usage(store.path).free + held, text_bytes, workers)
        if client is None:
            encoder = self._runtime.encoder()
            require_memory(workload, encoder.device, encoder.tokens_in_flight)
        else:
            require_memory(workload, torch.device("cpu"), 0)  # the workers' sums are added up here

    def _encode(self, checkpoint: Checkpoint, client: Client | None) -> Sums:
        name, workload = self._build.name, self._workload
        if done := checkpoint.rows_done:
            self._reporter.say(f"{name}: resuming at {done / workload.needed:.0%}")
        with self._reporter.task(f"{name}: encoding", workload.needed, done) as advance:
            if client is None:
                sums = self._encode_here(checkpoint, advance)
            else:
                ShardScheduler(client, workload, checkpoint, self._runtime.device).run(self._reporter, advance)
                sums = Sums(workload, torch.device("cpu"), checkpoint.sums)
        checkpoint.finish()
        if self._survey.carryover:
            _add_earlier_words(sums, self._survey.carryover)
        return sums

    def _encode_here(self, checkpoint: Checkpoint, advance: Advance) -> Sums:
        encoder, workload = self._runtime.encoder(), self._workload
        sums = Sums(workload, encoder.device, checkpoint.sums)
        with closing(encode_intervals(encoder, workload, checkpoint.todo, sums, checkpoint.keep, advance)) as intervals:
            for interval in intervals:
                checkpoint.count(interval)
                if checkpoint.todo:
                    checkpoint.save(sums.save(), replaced=checkpoint.sums)
        return sums

    def _write_words(self, sums: Sums) -> int:
        vocabulary, given = self._survey.vocabulary, self._build.word_counts
        words = vocabulary["word"].to_pylist()
        counts = vocabulary["count"].to_pylist() if given is None else [given[word] for word in words]
        ranked, rows = ranked_words(words, counts, sums.averaged)
        if (spellings := self._build.spellings) is not None:
            rows = rows.append_column("_spelling", pa.array([spellings[words[word]] for word in ranked], pa.string()))
        tables = {kind: self._table(kind) for kind in ("words", "means")}
        write_words(self._store.database, tables, rows, self._build.options["layers"], sums.means(ranked))
        return len(rows)

    def _write_in_order(self, kind: str, checkpoint: Checkpoint) -> int:
        encoded, carryover = checkpoint.appenders.get(kind), self._survey.carryover
        if encoded is None or self._survey.is_in_order:
            return encoded.count if encoded else 0
        earlier, row_bytes = carryover.earlier(kind) if carryover else None, self._workload.vector_bytes
        with self._reporter.task(f"{self._build.name}: storing"):
            return write_in_order(self._store.database, self._table(kind), encoded.table, earlier, row_bytes)


def _add_earlier_words(sums: Sums, carryover: Carryover) -> None:
    """A stored mean times its count gives back the sum, so a collection need keep no sums for APPEND."""
    ids, places, weights = carryover.weights()
    sums.averaged[places] += weights
    for chosen, layer, means in carryover.means(ids):
        sums.add_means(places[chosen], weights[chosen], layer, means)
