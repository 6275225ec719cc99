"""INGEST name FROM source"""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import pyarrow as pa

from bertql.build.shards import select_contexts
from bertql.common.errors import BertqlError
from bertql.engine.bound_sql import BoundSql
from bertql.engine.builds import BuildStatement, check_collection_name
from bertql.engine.corpus import Corpus, CorpusClauses
from bertql.engine.scope import Scope
from bertql.engine.sources import words_of
from bertql.engine.steps import Step
from bertql.language.statements import Help
from bertql.language.syntax import Clause, Flag, PerWord, Source, SqlText, Value, at_least_one, value_of
from bertql.readers.languages import LANGUAGE_CODES


@dataclass(frozen=True)
class Ingest(BuildStatement, CorpusClauses):
    name: Value[str]
    source: Source
    split: Clause[str] | None = None
    vocab: Clause[int | Literal["all"]] | None = None
    wordlist: Clause[Source] | None = None
    occurrences: Clause[tuple[int, int | None]] | None = None
    keep: Clause[int | PerWord | Literal["all", "contexts"]] | None = None
    case: Clause[str] | None = None
    limit: Clause[int] | None = None
    truncate: Clause[int] | None = None
    language: Clause[str] | None = None
    context_pool: Clause[str] | None = None
    append: Flag | None = None
    where: Clause[SqlText] | None = None

    help = Help(
        "encode text into a collection of static and contextual vectors.",
        'INGEST name FROM "file" | table | (query)\n'
        "  [CONTEXT [n] SENTENCES | LINES | PARAGRAPHS | DOCUMENTS]\n"
        '  [COLUMN name] [COLUMNS name, …] [SEPARATOR "|"] [TOKENS column]\n'
        "  [SPAN column [, column] | WORD column | POSITION column | MARKED]\n"
        '  [SPLIT words | spaces | pieces] [CASE lower | keep] [LANGUAGE "code"]\n'
        "  [VOCAB n | ALL] [WORDLIST source] [OCCURRENCES [min..]max]\n"
        "  [KEEP n | n PER WORD | ALL | CONTEXTS] [LAYER …]\n"
        "  [POOL mean | first | last | max] [POOL CONTEXTS mean | cls | last | max]\n"
        '  [PREFIX "text"] [PRECISION float16 | float32] [LIMIT n] [TRUNCATE n]\n'
        "  [REPLACE | APPEND] [WHERE condition]",
        "INGEST cakes FROM (SELECT text FROM en.contexts WHERE text LIKE '%cake%');",
    )

    def prepare(self, scope: Scope) -> Step:
        check_collection_name(self.name, scope.model, scope)
        corpus, split = Corpus(self.source, self, scope), value_of(self.split, "words")
        if self.split and corpus.is_treebank and split == "spaces":
            raise BertqlError("CoNLL-U brings its own tokens", "Leave SPLIT out.", self.split.span)
        settings: dict[str, Any] = self._vocabulary_settings() | {
            "context_unit": corpus.unit,
            "context_size": corpus.size,
            "split": split,
            "case": value_of(self.case, "keep" if split == "pieces" else "lower"),
            "language": self._language(),
            "limit": at_least_one(self.limit, None),
            "truncate": at_least_one(self.truncate, None),
        }
        wordlist = words_of(self.wordlist.value, scope) if self.wordlist else None
        if wordlist is not None and settings["case"] == "lower":
            wordlist = [word.lower() for word in wordlist]
        passes = partial(_passing_ids, BoundSql(self.where.value, scope)) if self.where else None
        contexts = select_contexts(corpus.contexts(settings["language"]), passes, settings["limit"])
        files = corpus.files
        origin = {"source": files[0].name + ", …" * (len(files) > 1)} if files else {}
        origin |= {"where": self.where.value.text} if self.where else {}
        return self.step(self.name.value, contexts, settings, scope, wordlist=wordlist, origin=origin)

    def _vocabulary_settings(self) -> dict[str, Any]:
        settings: dict[str, Any] = {
            clause.name: None if clause.value == "all" else clause.value for clause in (self.vocab, self.keep) if clause
        }
        if self.keep and isinstance(self.keep.value, PerWord):
            settings |= {"keep": self.keep.value.count, "keep_per_word": True}
        if clause := self.occurrences:
            *least, most = [number for number in clause.value if number is not None]
            settings |= {"min_occurrences": max([1, *least]), "max_occurrences": most}
            if settings["min_occurrences"] > most:
                raise BertqlError(
                    "OCCURRENCES runs from low to high, from 1", "Write, say, OCCURRENCES 5..500.", clause.span
                )
        return settings

    def _language(self) -> str:
        if self.language is None:
            return self.name.value if self.name.value in LANGUAGE_CODES else "en"
        code = self.language.value.lower().replace("_", "-").partition("-")[0]
        if not (code in LANGUAGE_CODES or (len(code) == 3 and code.isalpha())):
            hint = 'Write one such as "en" or "no".'
            raise BertqlError(f'"{self.language.value}" is not a language code', hint, self.language.span)
        return code


def _passing_ids(condition: BoundSql, contexts: pa.Table) -> set[int]:
    return set(condition.passing(contexts, "contexts", "context_id").to_pylist())
