"""CORRUPT: a collection's contexts, each with one word swapped for one that it could be confused with."""

from dataclasses import dataclass, replace

from bertql.build.corruption import corrupted_contexts
from bertql.common.errors import BertqlError
from bertql.engine.builds import BuildStatement, ModelOption, check_collection_name
from bertql.engine.kinds import WORDS
from bertql.engine.operands import bind_stored
from bertql.engine.scope import Scope
from bertql.engine.sources import lexicon_of
from bertql.engine.steps import Step
from bertql.language.statements import Help
from bertql.language.syntax import Clause, File, Reference, Selection, Source, value_of
from bertql.readers.report import ReadReport
from bertql.store.catalog import Collection
from bertql.store.options import DEFAULT_OPTIONS


@dataclass(frozen=True)
class Corrupt(BuildStatement):
    source: Reference
    using: Clause[Source] | None = None
    phones: Clause[File] | None = None
    seed: Clause[int] | None = None

    help = Help(
        "swap one word in each context for a look-alike, and keep those tokens.",
        'CORRUPT name FROM collection USING set [PHONES "lexicon"]\n'
        "  [LAYER …] [POOL …] [PREFIX …] [PRECISION …] [SEED n] [REPLACE]",
        "CORRUPT typos FROM no USING no;",
    )

    def prepare(self, scope: Scope) -> Step:
        check_collection_name(self.name, scope.model, scope)
        scope = replace(scope, seed=value_of(self.seed, 0))
        original = self._original(scope)
        using = self.required(self.using, "USING no").value
        if not isinstance(using, Reference | Selection):
            raise BertqlError(
                "CORRUPT takes its confusions from a set of words", "Name one, such as USING no.", using.span
            )
        vocabulary = bind_stored(using, scope, WORDS)

        theirs, words = original.options, vocabulary.collection
        options = DEFAULT_OPTIONS | {
            "context_unit": theirs["context_unit"],
            "context_size": theirs["context_size"],
            "language": theirs["language"],
            "pool": theirs["pool"],
            "truncate": theirs["truncate"],
            "prefix": theirs["prefix"],
            "context_pool": theirs["context_pool"],
            "case": words.options["case"],
            "case_rules": words.options.get("case_rules"),
            "vocab": 0,
            "keep": None,
        }
        # Under the original's model, the two are read alike. Another model has defaults of its own.
        open_options: list[ModelOption] = ["context_pool"] if self.prefix else ["prefix", "context_pool"]
        is_other_model = original.model_name != scope.model
        defaults = open_options if original.format == 1 else original.model_defaults
        unstated = [option for option in open_options if is_other_model and option in defaults]

        table = scope.session.store.database.table(original.tables["contexts"])
        lexicon = lexicon_of(self.phones, words, scope)
        contexts = corrupted_contexts(table, vocabulary.rows["word"].to_pylist(), options, lexicon, scope.seed)
        report = ReadReport(original.origin.get("source_unit", "line"), original.counts.get("source_rows"))
        build = self.build(options, contexts, scope)
        return self.step(replace(build, report=report, kinds=("tokens", "contexts")), unstated, scope)

    def _original(self, scope: Scope) -> Collection:
        collection, _ = scope.part(replace(self.source, part=None), "contexts")
        is_of_words = collection.verb == "ingest" and collection.options["split"] != "pieces"
        if not is_of_words or self.source.part not in (None, "contexts"):
            hint = "Name a collection that INGEST built from words, without .words or .tokens."
            raise BertqlError("CORRUPT swaps words in a collection's contexts", hint, self.source.span)
        return collection
