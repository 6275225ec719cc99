"""One build, from contexts to a published collection. INGEST, ISOLATE and CORRUPT differ only in their contexts."""

import hashlib
import json
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import pyarrow.parquet as pq

from bertql.build.census import Census, shard_file, take_census
from bertql.build.cluster import connected
from bertql.build.options import BuildOptions
from bertql.build.plan import Plan
from bertql.build.shards import batch_contexts, make_shard, saved
from bertql.common.errors import BertqlError
from bertql.common.models import ModelInfo, ModelName
from bertql.common.progress import Reporter
from bertql.common.text import counted
from bertql.common.threads import Background
from bertql.readers.contexts import Context
from bertql.readers.documents import FILE_SCHEMA
from bertql.store.catalog import Collection, slot_of
from bertql.store.store import Store

if TYPE_CHECKING:
    from distributed import Client

    from bertql.encoder.encoder import Encoder
    from bertql.encoder.pieces import PieceSplitter


@dataclass(frozen=True)
class Build:
    """`kinds` are the tables to publish. `word_counts` replaces the counted ones, for words taken from another set."""

    name: str
    verb: str
    model: ModelInfo
    options: BuildOptions
    contexts: Iterable[Context]
    replace: bool = False
    wordlist: Sequence[str] | None = None
    word_counts: dict[str, int] | None = None
    kinds: tuple[str, ...] = ("words", "tokens", "contexts")
    aliases: dict[str, ModelName] = field(default_factory=dict)
    origin: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Survey:
    """What the first pass knows of the work ahead."""

    census: Census
    counts: dict[str, int]
    needed_contexts: int
    needed_tokens: list[int]  # in each shard
    kept_tokens: int


class Builder:
    """With a `cluster`, the model runs on its workers' `device`, and `encoder` is not called."""

    def __init__(
        self,
        store: Store,
        build: Build,
        splitter: Callable[[], PieceSplitter],
        encoder: Callable[[], Encoder],
        reporter: Reporter,
        cluster: Any = None,
        device: str | None = None,
    ) -> None:
        self.store = store
        self.build = build
        self.splitter = splitter
        self.encoder = encoder
        self.reporter = reporter
        self.cluster = cluster
        self.device = device
        self.slot = slot_of(build.name, build.model.name)

    def run(self) -> None:
        name, started = self.build.name, time.monotonic()
        with (
            nullcontext() if self.cluster is None else connected(self.cluster) as client,
            self.store.holding(self.slot, lambda: self.reporter.say(f"{name}: waiting for another process")),
        ):
            # A worker that is still busy with an interrupted run must not find this one's.
            shards = self.store.workspace(self.slot) / f"shards-{uuid4().hex[:12]}"
            shards.mkdir(parents=True)
            fingerprint = self.save_shards(shards)
            if existing := self.already_built(fingerprint):
                if self.build.aliases.keys() - self.store.catalog().aliases.keys():
                    self.store.publish(existing, self.build.aliases)
                self.reporter.say(f"{name}: already built from these inputs")
                return
            collection = self._encode(shards, fingerprint, client)
            self.store.publish(collection, self.build.aliases)
        self.reporter.say(f"{name}: {summarize(collection)}, in {time.monotonic() - started:.1f} s")

    def save_shards(self, folder: Path) -> str:
        """Returns a fingerprint of everything that decides the result."""
        build = self.build
        inputs = [
            build.verb,
            build.model.revision,
            asdict(build.options),
            build.wordlist and sorted(set(build.wordlist)),
        ]
        digest = hashlib.sha256(json.dumps([*inputs, build.word_counts], sort_keys=True).encode())
        with self.reporter.task(f"{build.name}: reading contexts") as advance, Background() as writer:
            for number, batch in enumerate(batch_contexts(build.contexts)):
                for context in batch:
                    # A renamed file holds the same data.
                    columns = None if context.document.schema is FILE_SCHEMA else context.document.columns
                    content = (context.context_id, context.doc, context.text, columns, context.spans, context.labels)
                    digest.update(ascii(content).encode())
                writer.submit(make_shard(batch, build.options, self.splitter).save, folder, number)
                advance(len(batch))
        if not saved(folder, "contexts"):
            raise BertqlError(
                f"there is no text to build {build.name} from", "Check the source and any WHERE condition."
            )
        return digest.hexdigest()

    def survey(self, folder: Path) -> Survey:
        """Also saves each shard's roles, so that a worker needs no census."""
        census = take_census(folder, self.build.options, self.build.wordlist)
        needed: list[int] = []
        tokens = needed_contexts = kept = 0
        for number, path in enumerate(saved(folder, "tokens")):
            rows = pq.read_table(path, columns=["word", "context_id", "_order"])
            roles = census.roles(rows)
            pq.write_table(roles, shard_file(folder, number, "roles"))
            needed.append(len(roles))
            needed_contexts += len(rows["context_id"].take(roles["row"]).unique())
            tokens += len(rows)
            kept += int(roles["kept"].to_numpy().sum())
        if not len(census.vocabulary) and (self.build.options.vocab != 0 or not kept):
            raise BertqlError(
                f"no word of {self.build.name} is left for its vocabulary",
                "Check the text, WORDLIST, VOCAB and the lower bound of OCCURRENCES.",
            )
        contexts = sum(pq.read_metadata(path).num_rows for path in saved(folder, "contexts"))
        return Survey(census, {"contexts": contexts, "corpus_tokens": tokens}, needed_contexts, needed, kept)

    def plan(self, survey: Survey, shards: Path, folder: Path) -> Plan:
        build, sizes = self.build, (len(survey.census.vocabulary), sum(survey.needed_tokens), survey.kept_tokens)
        return Plan(build.verb, build.model, build.options, *sizes, shards, folder)

    def already_built(self, fingerprint: str) -> Collection | None:
        build, catalog = self.build, self.store.catalog()
        return catalog.already_built(build.name, build.model, asdict(build.options), fingerprint, build.replace)

    def _encode(self, shards: Path, fingerprint: str, client: Client | None) -> Collection:
        from bertql.build.second_pass import SecondPass

        build, survey = self.build, self.survey(shards)
        tables, counts = SecondPass(self, survey, shards, fingerprint).run(client)
        return Collection(
            name=build.name,
            model=build.model,
            width=build.model.width,
            verb=build.verb,
            options=asdict(build.options),
            layers=list(build.options.layers),
            fingerprint=fingerprint,
            tables=tables,
            counts=counts | survey.counts,
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            origin=build.origin,
        )


def summarize(collection: Collection) -> str:
    counts = collection.counts
    parts = {
        "words": counted(counts["words"], "word"),
        "tokens": f"{counts['tokens']:,} of {counted(counts['corpus_tokens'], 'token')} kept",
        "contexts": counted(counts["contexts"], "context"),
    }
    notes = [parts[kind] for kind in parts if kind in collection.tables]
    if counts["unknown"]:
        notes.append(f"{counted(counts['unknown'], 'token')} unknown to the model (not averaged)")
    if counts["without_pieces"]:
        notes.append(f"{counted(counts['without_pieces'], 'token')} without a piece (skipped)")
    return ", ".join(notes)
