"""INGEST: a corpus to a collection, or more text to one that exists."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import pyarrow as pa

from bertql.build.appending import AppendingBuilder
from bertql.build.shards import ContextFilter
from bertql.common.casing import case_rules_of, lower
from bertql.common.errors import BertqlError
from bertql.common.text import listed, without_secrets
from bertql.engine.bound_sql import BoundSql
from bertql.engine.builds import (
    BuildStatement,
    BuildStep,
    ModelOption,
    check_collection_name,
    language_of,
    runtime_of,
)
from bertql.engine.corpus import Corpus, CorpusClauses
from bertql.engine.scope import Scope
from bertql.engine.sources import files_of, words_of
from bertql.engine.steps import Step
from bertql.language.scanner import scan
from bertql.language.statements import Help
from bertql.language.syntax import (
    Clause,
    File,
    Flag,
    PerWord,
    Source,
    SpanColumns,
    SqlText,
    Value,
    at_least_one,
    value_of,
)
from bertql.readers.contexts import Context
from bertql.readers.documents import is_table
from bertql.readers.report import ReadReport
from bertql.store.catalog import Collection
from bertql.store.options import DEFAULT_OPTIONS, BuildOptions, differing
from bertql.store.restatement import rebuilding_hint

_CLAUSE_NAMES = {
    "layers": "LAYER",
    "context_unit": "CONTEXT",
    "context_size": "CONTEXT",
    "context_pool": "POOL CONTEXTS",
    "case_rules": "CASE",
    "min_occurrences": "OCCURRENCES",
    "max_occurrences": "OCCURRENCES",
    "keep_per_word": "KEEP",
    "keep_contexts": "KEEP",
}
_READING_WORDS = ("from", "table", "getvariable")  # by which a condition gets at more than its row


@dataclass(frozen=True)
class Ingest(BuildStatement, CorpusClauses):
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
        '  [PREFIX "text"] [PRECISION float16 | float32] [COMPUTE float32 | bfloat16]\n'
        "  [LIMIT n] [TRUNCATE n] [REPLACE | APPEND] [WHERE condition]",
        "INGEST cakes FROM (SELECT text FROM en.contexts WHERE text LIKE '%cake%');",
    )

    def prepare(self, scope: Scope) -> Step:
        check_collection_name(self.name, scope.model, scope)
        if self.append:
            base = self._base(scope)
            return self._reading_like(base)._append_step(base, scope)
        corpus, report = Corpus(self.source, self, scope), ReadReport()
        split = value_of(self.split, "words")
        defaults: BuildOptions = {
            "context_unit": corpus.unit,
            "context_size": corpus.size,
            "language": language_of(None, self.name.value),
            "case": "keep" if split == "pieces" else "lower",
            "keep": None if self.target else DEFAULT_OPTIONS["keep"],
        }
        options = self._options(DEFAULT_OPTIONS | defaults, corpus)
        unstated: list[ModelOption] = [] if self.prefix else ["prefix"]
        unstated += [] if self.context_pool else ["context_pool"]
        build = self.build(options, self._contexts(corpus, options, report), scope)
        origin = {"source": corpus.files[0].name + ", …" * (len(corpus.files) > 1)} if corpus.files else {}
        origin |= {"where": without_secrets(self.where.value.text)} if self.where else {}
        build = replace(build, origin=origin, reading=self._reading(corpus), wordlist=self._listed(options, scope))
        stamp = self._stamp(corpus, build.reading, scope)
        return self.step(replace(build, report=report, passes=self._filter(scope), source_stamp=stamp), unstated, scope)

    def _stamp(self, corpus: Corpus, reading: dict[str, Any], scope: Scope) -> object:
        """Only local files can be seen to be unchanged without reading them, and only if WHERE reads nothing else."""
        if self.where:
            names = {token.unquoted.lower() for token in self.where.value.tokens}
            if "where" not in reading or names & {*_READING_WORDS, *scope.session.sql.temporary_definitions()}:
                return None
        if not corpus.files or not all(file.is_local for file in corpus.files):
            return None
        return [reading, *(file.stamp() for file in corpus.files)]

    def _options(self, defaults: BuildOptions, corpus: Corpus) -> BuildOptions:
        self._check_clauses(corpus)
        options = defaults | {
            "split": value_of(self.split, defaults["split"]),
            "case": value_of(self.case, defaults["case"]),
            "language": language_of(self.language, "") if self.language else defaults["language"],
            "limit": at_least_one(self.limit, defaults["limit"]),
            "truncate": at_least_one(self.truncate, defaults["truncate"]),
            "context_pool": value_of(self.context_pool, defaults["context_pool"]),
            "span": self.target is not None,
        }
        options["case_rules"] = case_rules_of(options["language"]) if options["case"] == "lower" else None
        if self.context:
            options |= {"context_unit": corpus.unit, "context_size": corpus.size}
        if self.vocab:
            options["vocab"] = self.vocab.value if isinstance(self.vocab.value, int) else None
        if self.keep:
            keep = self.keep.value
            count = keep.count if isinstance(keep, PerWord) else keep if isinstance(keep, int) else 0
            options["keep"] = None if keep == "all" else count
            options |= {"keep_per_word": isinstance(keep, PerWord), "keep_contexts": keep == "contexts"}
        if self.occurrences:
            *least, most = [number for number in self.occurrences.value if number is not None]
            options |= {"min_occurrences": max([1, *least]), "max_occurrences": most}
            if options["min_occurrences"] > most:
                hint = "Write, say, OCCURRENCES 5..500."
                raise BertqlError("OCCURRENCES runs from low to high, from 1", hint, self.occurrences.span)
        return options

    def _check_clauses(self, corpus: Corpus) -> None:
        if self.split and self.split.value == "spaces" and (corpus.is_treebank or self.tokens):
            raise BertqlError("this source brings its own tokens", "Leave SPLIT out.", self.split.span)
        keep = None if value_of(self.keep, "all") == "all" else self.keep
        if self.target and (clause := self.split or self.truncate or keep):
            cause = "with SPAN, each row's span is its one token, and all are kept"
            raise BertqlError(cause, f"Leave {clause.name.upper()} out.", clause.span)

    def _listed(self, options: BuildOptions, scope: Scope) -> list[str] | None:
        if self.wordlist is None:
            return None
        words = words_of(self.wordlist.value, scope)
        return [lower(word, options["case_rules"]) for word in words] if options["case"] == "lower" else words

    def _filter(self, scope: Scope) -> ContextFilter | None:
        if self.where is None:
            return None
        condition = BoundSql(self.where.value, scope)
        return lambda contexts: set(condition.passing(contexts, "contexts", "context_id").to_pylist())

    def _contexts(self, corpus: Corpus, options: BuildOptions, report: ReadReport) -> Iterator[Context]:
        """A collection's contexts stay in their documents, which a split into training and test sets relies on."""
        last_doc, schema, has_docs = -1, None, False
        for context in corpus.contexts(options["language"], report):
            if context.document.schema is not schema:
                schema = context.document.schema
                is_numbered = "source_doc" in schema.names and pa.types.is_integer(schema.field("source_doc").type)
                has_docs = is_numbered and (not corpus.files or "source_context_id" in schema.names)
            if has_docs and (doc := context.document.columns["source_doc"]) is not None and 0 <= doc < 2**62:
                context, last_doc = replace(context, doc=doc), max(last_doc, doc)
            yield context
        report.next_doc = max(report.next_doc, last_doc + 1)

    def _reading(self, corpus: Corpus) -> dict[str, Any]:
        """The clauses that say how the source is read, as the catalog keeps them."""
        where = value_of(self.where, None)
        condition = where.text if where and not (where.tables or where.parameters) else None
        reading = {
            "suffix": corpus.files[0].suffix if corpus.files else None,
            "encoding": self.source.encoding if isinstance(self.source, File) else None,
            "column": value_of(self.column, None),
            "tokens": value_of(self.tokens, None),
            "separator": value_of(self.separator, None),
            "columns": self.columns and [name.value for name in self.columns.value],
            "span": self.target and [self.target.value.kind, *self.target.value.columns],
            "where": condition if condition and without_secrets(condition) == condition else None,
        }
        return {name: value for name, value in reading.items() if value is not None}

    def _base(self, scope: Scope) -> Collection:
        """The collection to append to."""
        name, span = self.name.value, self.append.span if self.append else None
        if self.replace:
            raise BertqlError("APPEND adds to a collection, and REPLACE builds it anew", "Keep one of them.", span)
        if (base := scope.catalog.find(name, scope.model)) is None:
            cause = f"there is no collection {name} under {scope.models.label(scope.model)} to append to"
            raise BertqlError(cause, "Leave APPEND out to start one. SHOW COLLECTIONS lists those there are.", span)
        if base.verb != "ingest":
            hint = "Give the new text a collection of its own."
            raise BertqlError(f"{name} was built by {base.verb.upper()}, and only INGEST's can grow", hint, span)
        if base.format == 1:
            cause = f"{name} was built by an earlier release, which did not store what APPEND needs"
            raise BertqlError(cause, rebuilding_hint(base), span)
        if base.model != scope.session.models.describe(scope.model, scope.catalog):
            hint = f"Put that model back. Or else: {rebuilding_hint(base)}"
            raise BertqlError(f"the model has changed since {name} was built", hint, span)
        return base

    def _reading_like(self, base: Collection) -> Self:
        """With the clauses that read the collection's first source, where they fit this one and it has none."""
        span, reading, options = self.append.span if self.append else self.span, base.reading, base.options
        files = files_of(self.source, self) if isinstance(self.source, File) else []
        values: dict[str, Any] = {}
        if "span" in reading:
            values["target"] = SpanColumns(reading["span"][0], tuple(reading["span"][1:]), span=span)
        elif not self.target:
            values["context"] = options["context_size"], options["context_unit"]
        is_same_format = bool(files) and files[0].suffix == reading.get("suffix")
        if is_same_format:
            values["separator"] = reading.get("separator")
            values["columns"] = tuple(Value(name, span=span) for name in reading.get("columns", ()))
        if (is_same_format or not files or is_table(files[0])) and not (self.column or self.tokens):
            values |= {name: reading.get(name) for name in ("column", "tokens")}
        if text := reading.get("where"):
            tokens = tuple(replace(token, start=span.start, end=span.end) for token in scan(text))
            values["where"] = SqlText((text,), (), {}, text, tokens, span=span)
        elif "where" in base.origin and not self.where:
            hint = f"Add the condition for the new text, or WHERE true. It was: WHERE {base.origin['where']}"
            raise BertqlError(f"{base.name}'s WHERE needs parameters or queries that a store does not keep", hint, span)
        absent = (name for name, value in values.items() if value and getattr(self, name) is None)
        clauses: dict[str, Any] = {name: Clause(name, values[name], span=span) for name in absent}
        return replace(self, **clauses)

    def _append_step(self, base: Collection, scope: Scope) -> Step:
        corpus, report = Corpus(self.source, self, scope), ReadReport()
        build = self.build(self._options(base.options, corpus), self._contexts(corpus, base.options, report), scope)
        conflicts = [_CLAUSE_NAMES.get(name, name.upper()) for name in differing(build.options, base.options)]
        database, wordlist = scope.session.store.database, None
        if "wordlist" in base.tables:
            wordlist = database.table(base.tables["wordlist"]).read(["word"])[0].to_pylist()
        if (given := self._listed(base.options, scope)) is not None and set(given) != set(wordlist or ()):
            conflicts.append("WORDLIST")
        if conflicts := list(dict.fromkeys(conflicts)):
            raise BertqlError(
                f"APPEND uses the options of {base.name}, and these differ: {listed(conflicts)}",
                f"Leave {'that' if len(conflicts) == 1 else 'those'} out. SHOW COLLECTION {base.name} lists its own.",
                self.append.span if self.append else None,
            )
        build = replace(build, wordlist=wordlist, report=report, passes=self._filter(scope))
        session = scope.session
        builder = AppendingBuilder(session.store, session.reporter, build, runtime_of(build, scope), base)
        return BuildStep(session.store, lambda: builder, self.span)
