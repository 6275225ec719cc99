"""INGEST, ISOLATE and CORRUPT, from their clauses to a build."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa

from bertql.build.build import Build, Builder
from bertql.build.corruption import corrupted_contexts
from bertql.build.isolation import isolated_contexts
from bertql.build.options import BuildOptions
from bertql.build.shards import select_contexts
from bertql.common.errors import BertqlError, pointing_at
from bertql.common.models import ModelInfo
from bertql.engine.layers import choose_layers
from bertql.engine.operands import at_least_one, bind_stored
from bertql.engine.scope import Scope
from bertql.engine.sources import files_of, lexicon_of, names_a_table, required, table_of, words_of
from bertql.engine.sql.bound import BoundSql
from bertql.language.syntax import Command, File, Reference, Selection
from bertql.readers.contexts import Context, make_contexts
from bertql.readers.documents import TREEBANK_SUFFIXES, read_files, read_rows
from bertql.readers.languages import LANGUAGE_CODES
from bertql.statements.collections import check_collection_name


def run_build(command: Command, scope: Scope) -> None:
    scope.session.store.require_writable()
    builder_for(command, scope).run()


def builder_for(command: Command, scope: Scope) -> Builder:
    name, session = command.operands[0], scope.session
    check_collection_name(name, scope.model, scope)
    scope = replace(scope, seed=command.value("seed", 0))
    build = {"ingest": _ingest, "isolate": _isolate, "corrupt": _corrupt}[command.verb](command, scope)
    splitter, encoder = partial(session.splitter, build.model), partial(session.encoder, build.model)
    return Builder(session.store, build, splitter, encoder, session.reporter, session.cluster, session.device)


def _ingest(command: Command, scope: Scope) -> Build:
    name, source = command.operands
    files = files_of(source) if isinstance(source, File) else []
    is_treebank = bool(files) and all(file.suffix in TREEBANK_SUFFIXES for file in files)
    settings = _context_settings(command, is_treebank) | _vocabulary_settings(command)
    settings["language"] = _language(command, name.value)
    for bound in ("limit", "truncate"):
        settings[bound] = at_least_one(command.clauses[bound]) if bound in command.clauses else None
    wordlist = words_of(command.clauses["wordlist"].arguments[0], scope) if "wordlist" in command.clauses else None
    if wordlist is not None and settings["case"] == "lower":
        wordlist = [word.lower() for word in wordlist]

    column = command.value("column")
    if isinstance(source, File):
        documents = read_files(files, column)
    elif isinstance(source, Command) and source.verb == "sql":
        documents = read_rows(BoundSql(source.operands[0], scope).batches(), column, "the query")
    else:
        documents = read_rows(table_of(source, scope, "contexts").to_batches(1024), column, "the table")
    passes = None
    if where := command.clauses.get("where"):
        passes = partial(_passing_ids, BoundSql(where.arguments[0], scope))
    contexts = make_contexts(documents, settings["context_unit"], settings["context_size"], settings["language"])
    selected = select_contexts(_pointing_at_source(contexts, command), passes, settings["limit"])
    # Only the name, since an address may hold a password or a token.
    origin = {"source": files[0].name.partition("?")[0] + ", …" * (len(files) > 1)} if files else {}
    origin |= {"where": where.arguments[0].text} if where else {}
    return _build(command, scope, selected, settings, wordlist=wordlist, origin=origin)


def _isolate(command: Command, scope: Scope) -> Build:
    source = command.operands[1]
    is_collection = isinstance(source, Reference) and scope.find_collection(source) and not names_a_table(source, scope)
    counts, case = None, "lower"
    if is_collection or isinstance(source, Selection):
        found = bind_stored(source, scope)
        rows, case = found.rows, found.home.options["case"]
        rows = rows.group_by("word", use_threads=False).aggregate(
            [([], "count_all") if found.is_tokens else ("count", "sum")]
        )
        counts = dict(zip(rows["word"].to_pylist(), rows[1].to_pylist(), strict=True))
    words = list(counts) if counts is not None else words_of(source, scope)
    case = command.value("case", case)
    contexts, word_counts = isolated_contexts(words, counts, lowercase=case == "lower")
    settings = {"case": case, "vocab": None, "keep": 0, "context_unit": "words", "context_size": 1}
    return _build(command, scope, contexts, settings, word_counts=word_counts, kinds=("words",))


def _corrupt(command: Command, scope: Scope) -> Build:
    reference = command.operands[1]
    collection, _ = scope.part(replace(reference, part=None), "contexts")
    if (
        collection.verb != "ingest"
        or collection.options["split"] == "pieces"
        or reference.part not in (None, "contexts")
    ):
        hint = "Name a collection that INGEST built from words, without .words or .tokens."
        raise BertqlError("CORRUPT swaps words in a collection's contexts", hint, reference.span)
    using = required(command, "using", "USING no").arguments
    if not isinstance(using[0], Reference | Selection) or using[1]:
        raise BertqlError(
            "CORRUPT takes its confusions from a set of words", "Name one, such as USING no.", using[0].span
        )
    vocabulary = bind_stored(using[0], scope, "words")
    contexts = corrupted_contexts(
        scope.session.store.database.table(collection.tables["contexts"]),
        vocabulary.rows["word"].to_pylist(),
        vocabulary.home.lowercases,
        lexicon_of(command, vocabulary.home),
        scope.seed,
    )
    inherited = ("context_unit", "context_size", "language", "pool", "truncate")
    settings = {name: collection.options[name] for name in inherited}
    settings |= {"case": vocabulary.home.options["case"], "vocab": 0, "keep": None}
    return _build(command, scope, contexts, settings, kinds=("tokens", "contexts"))


def _build(command: Command, scope: Scope, contexts: Iterable[Context], settings: dict[str, Any], **rest: Any) -> Build:
    session = scope.session
    model = session.describe(scope.model, scope.catalog)
    settings |= {name: command.value(name) for name in ("pool", "precision") if name in command.clauses}
    options = BuildOptions(_layers(command, model), **settings)
    aliases = {alias: named for alias, named in session.aliases.items() if named == model.name}
    replacing = "replace" in command.clauses
    return Build(command.operands[0].value, command.verb, model, options, contexts, replacing, aliases=aliases, **rest)


def _layers(command: Command, model: ModelInfo) -> tuple[int, ...]:
    clause = command.clauses.get("layer")
    layers = choose_layers(clause, range(model.depth + 1), model.depth, every_by_default=True)
    if clause and any(len(layer.members) > 1 for layer in layers):
        raise BertqlError(
            "a build stores single layers", "Store them all, and write LAYER MEAN(…) in the query.", clause.span
        )
    return tuple(sorted(layer.members[0] for layer in layers))


def _context_settings(command: Command, is_treebank: bool) -> dict[str, Any]:
    unit, size = "sentences", 1 if is_treebank else BuildOptions.context_size
    if clause := command.clauses.get("context"):
        written_size, written_unit = clause.arguments
        unit, size = written_unit.value.removesuffix("s") + "s", at_least_one(clause if written_size else None)
        if unit == "documents" and size > 1:
            raise BertqlError("a context does not cross a document", "Write CONTEXT DOCUMENTS.", clause.span)
    split = command.value("split", "words")
    if is_treebank and split == "spaces":
        raise BertqlError("CoNLL-U brings its own tokens", "Leave SPLIT out.", command.clauses["split"].span)
    case = command.value("case", "keep" if split == "pieces" else "lower")
    return {"context_unit": unit, "context_size": size, "split": split, "case": case}


def _vocabulary_settings(command: Command) -> dict[str, Any]:
    settings = {
        name: None if command.value(name) == "all" else command.value(name)
        for name in command.clauses.keys() & {"vocab", "keep"}
    }
    if keep := command.clauses.get("keep"):
        settings["keep_per_word"] = keep.arguments[-1] is not None and len(keep.arguments) > 1
    if clause := command.clauses.get("occurrences"):
        *least, most = [number.value for number in clause.arguments if number is not None]
        settings |= {"min_occurrences": max([1, *least]), "max_occurrences": most}
        if settings["min_occurrences"] > most:
            raise BertqlError(
                "OCCURRENCES runs from low to high, from 1", "Write, say, OCCURRENCES 5..500.", clause.span
            )
    return settings


def _language(command: Command, name: str) -> str:
    written = command.value("language")
    if written is None:
        return name if name in LANGUAGE_CODES else "en"
    code = written.lower().replace("_", "-").partition("-")[0]
    if not (code in LANGUAGE_CODES or (len(code) == 3 and code.isalpha())):
        raise BertqlError(
            f'"{written}" is not a language code', 'Write one such as "en" or "no".', command.clauses["language"].span
        )
    return code


def _passing_ids(condition: BoundSql, contexts: pa.Table) -> set[int]:
    return set(condition.passing(contexts, "contexts", "context_id").to_pylist())


def _pointing_at_source(contexts: Iterator[Context], command: Command) -> Iterator[Context]:
    with pointing_at(command.operands[1].span):
        yield from contexts
