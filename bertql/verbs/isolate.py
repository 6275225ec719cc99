"""ISOLATE name FROM set | word list"""

from dataclasses import dataclass, replace

from bertql.build.isolation import isolated_contexts
from bertql.engine.builds import BuildStatement, check_collection_name
from bertql.engine.kinds import TOKENS, WORDS
from bertql.engine.operands import bind_stored
from bertql.engine.scope import Scope
from bertql.engine.sources import names_a_table, words_of
from bertql.engine.steps import Step
from bertql.language.statements import Help
from bertql.language.syntax import Clause, Reference, Selection, Source, TableLayout, Value, value_of


@dataclass(frozen=True)
class Isolate(BuildStatement, TableLayout):
    name: Value[str]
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
        source, scope = self.source, replace(scope, seed=value_of(self.seed, 0))
        counts, case = None, "lower"
        if isinstance(source, Selection) or (
            isinstance(source, Reference) and scope.find_collection(source) and not names_a_table(source, scope)
        ):
            members = bind_stored(source, scope, WORDS, TOKENS)
            case, total = (
                members.collection.options["case"],
                ([], "count_all") if members.kind is TOKENS else ("count", "sum"),
            )
            rows = members.rows.group_by("word", use_threads=False).aggregate([total])
            counts = dict(zip(rows["word"].to_pylist(), rows[1].to_pylist(), strict=True))
        words = list(counts) if counts is not None else words_of(source, scope, self)
        case = value_of(self.case, case)
        contexts, word_counts = isolated_contexts(words, counts, lowercase=case == "lower")
        settings = {"case": case, "vocab": None, "keep": 0, "context_unit": "words", "context_size": 1}
        return self.step(self.name.value, contexts, settings, scope, word_counts=word_counts, kinds=("words",))
