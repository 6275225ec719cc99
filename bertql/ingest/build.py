"""One build, from contexts to a published collection. INGEST, ISOLATE and CORRUPT differ only in their contexts."""

import hashlib
import json
import shutil
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

import pyarrow.parquet as pq

from bertql.corpus.contexts import Context
from bertql.corpus.documents import FILE_SCHEMA
from bertql.errors import BertqlError
from bertql.ingest.census import Census, take_census
from bertql.ingest.options import BuildOptions
from bertql.ingest.shards import batch_contexts, make_shard, saved
from bertql.models import ModelInfo, ModelName
from bertql.progress import Reporter
from bertql.store.catalog import Collection, slot_of
from bertql.store.store import CHECKPOINT_FILE, Store
from bertql.text import listed

if TYPE_CHECKING:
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
    needed_tokens: int
    kept_tokens: int


class Builder:
    def __init__(
        self,
        store: Store,
        build: Build,
        splitter: Callable[[], "PieceSplitter"],
        encoder: Callable[[], "Encoder"],
        reporter: Reporter,
    ) -> None:
        self.store = store
        self.build = build
        self.splitter = splitter
        self.encoder = encoder
        self.reporter = reporter
        self.slot = slot_of(build.name, build.model.name)

    def run(self) -> None:
        name, started = self.build.name, time.monotonic()
        with self.store.holding(self.slot, lambda: self.reporter.say(f"{name}: waiting for another process")):
            shards = self.store.workspace(self.slot) / "shards"
            shards.mkdir(parents=True)
            fingerprint = self.save_shards(shards)
            if existing := self.already_built(fingerprint):
                if self.build.aliases.keys() - self.store.catalog().aliases.keys():
                    self.store.publish(existing, self.build.aliases)
                self.reporter.say(f"{name}: already built from these inputs")
                return
            collection = self._encode(shards, self.survey(shards), fingerprint)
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
        with self.reporter.task(f"{build.name}: reading contexts") as advance:
            for number, batch in enumerate(batch_contexts(build.contexts)):
                for context in batch:
                    # A renamed file holds the same data.
                    columns = None if context.document.schema is FILE_SCHEMA else context.document.columns
                    content = (context.context_id, context.doc, context.text, columns, context.spans, context.labels)
                    digest.update(ascii(content).encode())
                make_shard(batch, build.options, self.splitter).save(folder, number)
                advance(len(batch))
        if not saved(folder, "contexts"):
            raise BertqlError(
                f"there is no text to build {build.name} from", "Check the source and any WHERE condition."
            )
        return digest.hexdigest()

    def survey(self, folder: Path) -> Survey:
        census = take_census(folder, self.build.options, self.build.wordlist)
        tokens = needed_contexts = needed = kept = 0
        for path in saved(folder, "tokens"):
            rows = pq.read_table(path, columns=["word", "context_id", "_order"])
            roles = census.roles(rows)
            needed_contexts += len(rows["context_id"].filter(roles.averaged | roles.kept).unique())
            tokens += len(roles.kept)
            needed += int((roles.averaged | roles.kept).sum())
            kept += int(roles.kept.sum())
        if not len(census.vocabulary) and (self.build.options.vocab != 0 or not kept):
            raise BertqlError(
                f"no word of {self.build.name} is left for its vocabulary",
                "Check the text, WORDLIST, VOCAB and the lower bound of OCCURRENCES.",
            )
        contexts = sum(pq.read_metadata(path).num_rows for path in saved(folder, "contexts"))
        return Survey(census, {"contexts": contexts, "corpus_tokens": tokens}, needed_contexts, needed, kept)

    def already_built(self, fingerprint: str) -> Collection | None:
        existing = self.store.catalog().find(self.build.name, self.build.model.name)
        if existing is None or existing.fingerprint == fingerprint:
            return existing
        if self.build.replace:
            return None
        wanted = json.loads(json.dumps(asdict(self.build.options)))
        changes = [name.replace("_", " ") for name, value in wanted.items() if existing.options.get(name) != value]
        changes += ["weights"] * (existing.model.revision != self.build.model.revision)
        raise BertqlError(
            f"{self.build.name} already exists, built from other inputs ({listed(changes or ['data'])})",
            "Add REPLACE to build it again, or choose another name.",
        )

    def _encode(self, shards: Path, survey: Survey, fingerprint: str) -> Collection:
        from bertql.ingest.encoding import EncodingPass
        from bertql.ingest.publishing import write_contexts, write_words

        build, database = self.build, self.store.database
        attempt = self._attempt_folder(fingerprint)
        tables = {kind: f"{self.slot}_{attempt.name}_{kind}" for kind in ("words", "means", "tokens", "contexts")}
        if "contexts" in build.kinds:
            write_contexts(database, tables["contexts"], shards)
        encoding = EncodingPass(
            self.encoder(), survey.census, build.options, database, tables["tokens"], attempt / CHECKPOINT_FILE
        )
        if done := encoding.state.tokens_done:
            self.reporter.say(f"{build.name}: resuming at {done / survey.needed_tokens:.0%}")
        with self.reporter.task(f"{build.name}: encoding", survey.needed_tokens, done) as advance:
            encoding.encode_shards(shards, advance)
        words = write_words(database, tables, encoding, build.word_counts) if "words" in build.kinds else 0
        published = {*build.kinds, *(["means"] if words else [])}
        return Collection(
            name=build.name,
            model=build.model,
            verb=build.verb,
            options=asdict(build.options),
            layers=list(build.options.layers),
            fingerprint=fingerprint,
            tables={kind: table for kind, table in tables.items() if kind in published},
            counts={"words": words, **encoding.state.counts, **survey.counts},
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            origin=build.origin,
        )

    def _attempt_folder(self, fingerprint: str) -> Path:
        """The interrupted attempt with these inputs, or a new one. Attempts with other inputs are given up."""
        workspace, prefix = self.store.workspace(self.slot), fingerprint[:16]
        for folder in list(workspace.iterdir()):
            if folder.name != "shards" and not folder.name.startswith(prefix):
                shutil.rmtree(folder)
        attempt = next(workspace.glob(prefix + "*"), workspace / (prefix + uuid4().hex[:6]))
        attempt.mkdir(exist_ok=True)
        return attempt


def summarize(collection: Collection) -> str:
    counts = collection.counts
    parts = {
        "words": _counted(counts["words"], "word"),
        "tokens": f"{counts['tokens']:,} of {_counted(counts['corpus_tokens'], 'token')} kept",
        "contexts": _counted(counts["contexts"], "context"),
    }
    notes = [parts[kind] for kind in parts if kind in collection.tables]
    if counts["unknown"]:
        notes.append(f"{_counted(counts['unknown'], 'token')} unknown to the model (not averaged)")
    if counts["without_pieces"]:
        notes.append(f"{_counted(counts['without_pieces'], 'token')} without a piece (skipped)")
    return ", ".join(notes)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
