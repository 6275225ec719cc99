"""One build, from contexts to a published collection."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from bertql.build.agreement import agreement_with_float32
from bertql.build.cluster import connected
from bertql.build.counting import find_cutoffs
from bertql.build.first_pass import FirstPass, restore_first_pass
from bertql.build.format_1 import Format1Comparison
from bertql.build.publishing import CollectionWriter, Written, now
from bertql.build.request import Build, Runtime
from bertql.build.shards import Shards, batch_contexts, context_table, select_contexts
from bertql.build.summary import missing_words, summarize
from bertql.build.survey import Survey, take_survey
from bertql.common.errors import BertqlError
from bertql.common.progress import Reporter
from bertql.common.threads import Background
from bertql.readers.contexts import Context
from bertql.store.catalog import Collection
from bertql.store.digests import digest_of
from bertql.store.options import differing, effective
from bertql.store.store import Store

if TYPE_CHECKING:
    from distributed import Client


class SourceDigest:
    """Of the contexts that pass through `watching`."""

    def __init__(self) -> None:
        self._digest = hashlib.sha256()

    def watching(self, contexts: Iterable[Context]) -> Iterator[Context]:
        for context in contexts:
            self._digest.update(ascii((context.content(), tuple(context.origin or ()))).encode())
            yield context

    @property
    def value(self) -> str:
        return self._digest.hexdigest()


class Builder(CollectionWriter[FirstPass]):
    def __init__(self, store: Store, reporter: Reporter, build: Build, runtime: Runtime) -> None:
        super().__init__(store, reporter, build.name, build.model.name, build.replace, build.aliases)
        self.build = build
        self.runtime = runtime
        self._client: Client | None = None

    def run(self) -> None:
        if self.runtime.cluster is not None:
            self.build.model.name.require_shareable()
        with nullcontext() if self.runtime.cluster is None else connected(self.runtime.cluster) as self._client:
            super().run()

    def read(self, scratch: Path, existing: Collection | None) -> FirstPass:
        build, source, comparison = self.build, SourceDigest(), None
        words = [build.wordlist and sorted(set(build.wordlist)), build.word_counts]
        recipe = [build.verb, build.model.revision, effective(build.options), *words]
        stamp = build.source_stamp
        key = digest_of([*recipe, build.options, stamp, version("bertql")]) if stamp else None
        may_resume = (build.replace or not existing) and scratch.parent == self.store.workspace(self.slot)
        if key and may_resume and (restored := restore_first_pass(self.store, scratch, key, build.report)):
            return restored
        contexts = source.watching(select_contexts(build.contexts, build.passes, build.options["limit"]))
        if existing and existing.format == 1 and not build.replace:
            comparison = Format1Comparison(build, existing, self.store.database, self.runtime)
            contexts = comparison.watching(contexts)
        shards = self.save_shards(scratch, contexts)
        if not shards.numbers:
            hint = "Check the source and any WHERE condition."
            raise BertqlError(f"there is no text to build {self.name} from", hint)
        return FirstPass(shards, source.value, digest_of([*recipe, source.value]), comparison, key)

    def save_shards(self, folder: Path, contexts: Iterable[Context]) -> Shards:
        shards, options = Shards(folder, range(0)), self.build.options
        with self.reporter.task(f"{self.name}: reading contexts") as advance, Background() as writer:
            for number, batch in enumerate(batch_contexts(contexts)):
                shards = Shards(folder, range(number + 1))
                writer.submit(shards.save, number, context_table(batch, options, self.runtime.splitter), options)
                advance(len(batch))
        return shards

    def changes(self, inputs: FirstPass, existing: Collection) -> list[str]:
        if inputs.fingerprint == existing.fingerprint:
            # Blank lines at the end change no vector, but they do tell whether two sources are parallel.
            is_resized = self.build.replace and self.build.report.total != existing.counts.get("source_rows")
            return ["data"] if is_resized else []
        if inputs.comparison is not None:
            return inputs.comparison.changes(inputs.shards)
        changes = [option.replace("_", " ") for option in differing(self.build.options, existing.options)]
        changes += ["weights"] * (existing.model != self.build.model)
        return changes or ["word list" if inputs.source in existing.sources[:1] else "data"]

    def survey(self, inputs: FirstPass) -> Survey:
        build = self.build
        survey = take_survey(build, inputs.shards, find_cutoffs(inputs.shards, build.options, build.listed_words))
        needs_no_words = build.options["keep_contexts"] or (build.options["vocab"] == 0 and survey.kept_tokens)
        if not len(survey.vocabulary) and not needs_no_words:
            raise BertqlError(
                f"no word of {build.name} is left for its vocabulary",
                "Check the text, WORDLIST, VOCAB and the lower bound of OCCURRENCES.",
            )
        return survey

    def write(self, inputs: FirstPass) -> Written:
        from bertql.build.second_pass import SecondPass

        build, survey = self.build, inputs.restored or self.survey(inputs)
        # On a cluster the model is not loaded here.
        is_compared = build.options["compute"] != "float32" and self._client is None
        notes = [agreement_with_float32(build, self.runtime, inputs.shards)] if is_compared else []
        second_pass = SecondPass(self.store, self.reporter, build, self.runtime, inputs, survey)
        tables, counts = second_pass.run(self._client)
        counts |= {"contexts": survey.shards.count("contexts"), "corpus_tokens": survey.shards.count("tokens")}
        collection = self.collection(inputs, tables, counts | self._extent())
        notes += [f"{self.name}: {note}" for note in build.report.notes()]
        notes += missing_words(build, survey, self.store.database, collection)
        return Written(collection, summarize(collection), notes)

    def collection(self, inputs: FirstPass, tables: dict[str, str], counts: dict[str, int]) -> Collection:
        build = self.build
        return Collection(
            name=build.name,
            model=build.model,
            width=build.model.width,
            verb=build.verb,
            options=build.options,
            layers=build.options["layers"],
            fingerprint=inputs.fingerprint,
            tables=tables,
            counts=counts,
            created=now(),
            origin=build.origin | ({"source_unit": build.report.unit} if "contexts" in tables else {}),
            reading=build.reading,
            sources=[inputs.source],
            model_defaults=build.model_defaults,
        )

    def costs(self, inputs: FirstPass) -> Iterator[tuple[str, str]]:
        from bertql.build.estimate import estimate

        yield from (("skip", note) for note in self.build.report.notes())
        yield from estimate(self.build, self.runtime, self.survey(inputs))

    def _extent(self) -> dict[str, int]:
        """The source's length, and the numbers that APPEND runs on from."""
        report = self.build.report
        extent = {} if report.total is None else {"source_rows": report.total}
        if self.build.verb == "ingest":
            extent |= {"next_context_id": report.next_context_id, "next_doc": report.next_doc}
        return extent
