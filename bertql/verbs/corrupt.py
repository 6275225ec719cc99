"""CORRUPT name FROM collection USING set"""

from dataclasses import dataclass, replace

from bertql.build.corruption import corrupted_contexts
from bertql.common.errors import BertqlError
from bertql.engine.builds import BuildStatement, check_collection_name
from bertql.engine.kinds import WORDS
from bertql.engine.operands import bind_stored
from bertql.engine.scope import Scope
from bertql.engine.sources import lexicon_of
from bertql.engine.steps import Step
from bertql.language.statements import Help
from bertql.language.syntax import Clause, File, Reference, Selection, Source, Value, value_of


@dataclass(frozen=True)
class Corrupt(BuildStatement):
    name: Value[str]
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
        collection, _ = scope.part(replace(self.source, part=None), "contexts")
        if (
            collection.verb != "ingest"
            or collection.options["split"] == "pieces"
            or self.source.part not in (None, "contexts")
        ):
            hint = "Name a collection that INGEST built from words, without .words or .tokens."
            raise BertqlError("CORRUPT swaps words in a collection's contexts", hint, self.source.span)
        using = self.required(self.using, "USING no").value
        if not isinstance(using, Reference | Selection):
            raise BertqlError(
                "CORRUPT takes its confusions from a set of words", "Name one, such as USING no.", using.span
            )
        vocabulary = bind_stored(using, scope, WORDS)
        contexts = corrupted_contexts(
            scope.session.store.database.table(collection.tables["contexts"]),
            vocabulary.rows["word"].to_pylist(),
            vocabulary.collection.lowercases,
            lexicon_of(self.phones, vocabulary.collection),
            scope.seed,
        )
        inherited = ("context_unit", "context_size", "language", "pool", "truncate")
        settings = {name: value for name, value in collection.options.items() if name in inherited}
        settings |= {"case": vocabulary.collection.options["case"], "vocab": 0, "keep": None}
        return self.step(self.name.value, contexts, settings, scope, kinds=("tokens", "contexts"))
