"""Whether a statement repeats a build in a store of format 1, whose fingerprints cover other things than today's."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from bertql.build.counting import count_words
from bertql.build.request import Build, Runtime
from bertql.build.shards import Shards
from bertql.readers.contexts import Context
from bertql.store.catalog import Collection
from bertql.store.options import IMPLIED_OPTIONS, differing
from bertql.store.tables import Database


class Format1Comparison:
    """Takes the old fingerprint of the contexts that pass through `watching`, leaving out what changes no vector."""

    def __init__(self, build: Build, existing: Collection, database: Database, runtime: Runtime) -> None:
        self._build = build
        self._existing = existing
        self._runtime = runtime
        self._contexts = database.table(existing.tables["contexts"]) if "contexts" in existing.tables else None
        options = {name: value for name, value in existing.options.items() if name not in IMPLIED_OPTIONS}
        revision = existing.model and existing.model.revision
        inputs = [build.verb, revision, options, build.wordlist and sorted(set(build.wordlist)), build.word_counts]
        self._fingerprint = hashlib.sha256(json.dumps(inputs, sort_keys=True).encode())
        self._letters, self._texts = hashlib.sha256(), hashlib.sha256()
        self._has_capital_i = False
        self._respelled: list[tuple[str, str]] = []

    def watching(self, contexts: Iterable[Context]) -> Iterator[Context]:
        stored = self._contexts.read(["doc"])[0].to_numpy() if self._contexts else ()
        docs, former_contexts = map(int, stored), iter(self._build.format_1_contexts or ())
        for context in contexts:
            former = next(former_contexts, context)
            context_id, doc, *content = former.content(format_1=True)
            self._fingerprint.update(ascii((context_id, next(docs, doc), *content)).encode())
            self._letters.update(_letters(context.text))
            self._texts.update(ascii(context.text).encode())
            self._has_capital_i |= "I" in context.text or "İ" in context.text
            if former.text != context.text:
                self._respelled.append((former.text, context.text))
            yield context

    def changes(self, shards: Shards) -> list[str]:
        build, existing = self._build, self._existing
        options = differing(build.options, existing.options)
        changes = [option.replace("_", " ") for option in options if option not in ("prefix", "case_rules")]
        changes += ["weights"] * (existing.model != build.model)
        if "prefix" in options:
            is_default = "prefix" in build.model_defaults
            changes.append("prefix" + ": a causal model now reads a line break first" * is_default)
        if "case_rules" in options and self._has_capital_i:
            changes.append("letter case: I and İ now follow the language's rules")
        if changes:
            return changes
        if self._fingerprint.hexdigest() != existing.fingerprint:
            return ["sentence boundaries: the same text is now split differently" if self._is_resplit() else "data"]
        if self._reads_other_pieces():
            changes.append("spelling: words are now read as the corpus spells them")
        if build.listed_words is not None and self._has_more_words(shards, build.listed_words):
            changes.append("word list: listed words that were left out are now kept")
        return changes

    def _is_resplit(self) -> bool:
        if self._contexts is None or self._build.options["context_unit"] != "sentences":
            return False
        letters, texts = hashlib.sha256(), hashlib.sha256()
        for batch in self._contexts.scan(["text"]):
            for text in batch[0].to_pylist():
                letters.update(_letters(text))
                texts.update(ascii(text).encode())
        return letters.digest() == self._letters.digest() and texts.digest() != self._texts.digest()

    def _reads_other_pieces(self) -> bool:
        """An uncased model reads every spelling alike."""
        if not self._respelled:
            return False
        former, present = (self._runtime.splitter().split(texts).ids for texts in zip(*self._respelled, strict=True))
        return not np.array_equal(former, present)

    def _has_more_words(self, shards: Shards, listed: Sequence[str]) -> bool:
        """The list used to choose among the words that a build without it would have."""
        bounds = self._build.options["min_occurrences"], self._build.options["vocab"]
        former, present = (set(count_words(shards, words, *bounds)["word"].to_pylist()) for words in (None, listed))
        return not present <= former


def _letters(text: str) -> bytes:
    return "".join(text.split()).encode()
