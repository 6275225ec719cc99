"""ISOLATE: each word encoded alone."""

from dataclasses import dataclass, replace
from functools import partial

from bertql.build.isolation import corpus_spellings, isolated_contexts, merge_spellings
from bertql.common.casing import case_rules_of, lower
from bertql.engine.builds import BuildStatement, check_collection_name, language_of
from bertql.engine.kinds import TOKENS, WORDS
from bertql.engine.operands import bind_stored
from bertql.engine.scope import Scope
from bertql.engine.sources import names_a_table, words_of
from bertql.engine.steps import Step
from bertql.engine.stored import StoredSet
from bertql.language.statements import Help
from bertql.language.syntax import Clause, Reference, Selection, Source, TableLayout, value_of
from bertql.store.options import DEFAULT_OPTIONS


@dataclass(frozen=True)
class Isolate(BuildStatement, TableLayout):
    source: Source
    case: Clause[str] | None = None
    language: Clause[str] | None = None
    seed: Clause[int] | None = None

    help = Help(
        "encode each word or phrase alone, with no context.",
        "ISOLATE name FROM set | word list\n"
        "  [CASE …] [LANGUAGE …] [LAYER …] [POOL …] [PREFIX …] [PRECISION …] [SEED n] [REPLACE]",
        "ISOLATE alone FROM (en SAMPLE 50);",
    )

    def prepare(self, scope: Scope) -> Step:
        check_collection_name(self.name, scope.model, scope)
        case, rules = "lower", case_rules_of(language_of(self.language, self.name.value))
        if stored := self._stored_set(replace(scope, seed=value_of(self.seed, 0))):
            collection, total = stored.collection, ([], "count_all") if stored.kind is TOKENS else ("count", "sum")
            words, counts = stored.rows.group_by("word", use_threads=False).aggregate([total]).to_pydict().values()
            spelled = corpus_spellings(scope.session.store.database, collection, stored.rows)
            case, rules = collection.options["case"], rules if self.language else collection.case_rules
        else:
            words, counts, spelled = words_of(self.source, scope, self), None, {}

        case = value_of(self.case, case)
        cased = partial(lower, rules=rules) if case == "lower" else str
        spellings, word_counts = merge_spellings([spelled.get(word, word) for word in words], counts, cased)
        options = DEFAULT_OPTIONS | {"case": case, "case_rules": rules if case == "lower" else None}
        options |= {"vocab": None, "keep": 0, "context_unit": "words", "context_size": 1}
        build = self.build(options, isolated_contexts(spellings.values()), scope)
        former = isolated_contexts(merge_spellings(words, None, cased)[0].values())
        build = replace(build, word_counts=word_counts, spellings=spellings, kinds=("words",), format_1_contexts=former)
        return self.step(build, [] if self.prefix else ["prefix"], scope)

    def _stored_set(self, scope: Scope) -> StoredSet | None:
        source = self.source
        if isinstance(source, Reference) and (not scope.find_collection(source) or names_a_table(source, scope)):
            return None
        return bind_stored(source, scope, WORDS, TOKENS) if isinstance(source, Reference | Selection) else None
