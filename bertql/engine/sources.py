"""Wherever a file of text, words or pairs may stand, so may a table's name or a query in parentheses."""

from collections.abc import Iterable

import pyarrow as pa

from bertql.common.errors import BertqlError, pointing_at, suggest
from bertql.engine.operands import bind_stored
from bertql.engine.scope import Scope
from bertql.engine.sql.bound import named_table, table_kind, table_names
from bertql.language.syntax import Clause, Command, File, Reference, Selection, Source
from bertql.readers.paths import SourceFile, find_files
from bertql.render.figures.chart import SWEEP_COLUMNS
from bertql.store.catalog import Collection


def files_of(file: File) -> list[SourceFile]:
    with pointing_at(file.span):
        return find_files(file.path, file.encoding)


def names_a_table(reference: Reference, scope: Scope) -> bool:
    """Where either may stand, a table comes before a collection of the same name."""
    return reference.part is None and reference.model is None and table_kind(reference.name, scope) is not None


def table_of(source: Reference | Selection | Command, scope: Scope, default_part: str = "words") -> pa.Table:
    if isinstance(source, Command):
        return scope.table_of(source)
    if isinstance(source, Selection):
        return bind_stored(source, scope).rows
    if names_a_table(source, scope):
        with pointing_at(source.span):
            return named_table(source.name, scope)
    if source.part is None and not any(collection.name == source.name for collection in scope.catalog.collections):
        hint = suggest(source.name, table_names(scope), "A file's name goes in quotes.")
        raise BertqlError(f"there is no table {source.name}", hint, source.span)
    collection, part = scope.part(source, default_part)
    return scope.session.rows(collection.tables[part])


def pairs_of(source: Source, reversed_: Clause | None, scope: Scope) -> pa.Table:
    from bertql.readers.pairs import pairs_from_table, read_pairs

    with pointing_at(source.span):
        if isinstance(source, File):
            # Once for all the models of a sweep. Another statement has another node, and reads the file again.
            pairs = scope.session.cache.get(("pairs", source, id(source)), lambda: read_pairs(files_of(source)))
        else:
            pairs = pairs_from_table(_without_sweep(table_of(source, scope)))
    return pairs.select(["target", "source", "score"]).rename_columns(pairs.column_names) if reversed_ else pairs


def words_of(source: Source, scope: Scope) -> list[str]:
    from bertql.readers.wordlists import read_words, words_from_table

    with pointing_at(source.span):
        return read_words(files_of(source)) if isinstance(source, File) else words_from_table(table_of(source, scope))


def lexicon_of(command: Command, collection: Collection) -> dict[str, list[tuple[str, ...]]]:
    """The PHONES lexicon, if there is one, keyed as the collection keys its words."""
    from bertql.readers.lexicons import read_lexicon

    lexicon: dict[str, list[tuple[str, ...]]] = {}
    if clause := command.clauses.get("phones"):
        with pointing_at(clause.span):
            entries = read_lexicon(files_of(clause.arguments[0]))
        for word, pronunciations in zip(cased(entries, collection), entries.values(), strict=True):
            lexicon.setdefault(word, []).extend(pronunciations)
    return lexicon


def cased(words: Iterable[str], collection: Collection) -> list[str]:
    return [word.lower() for word in words] if collection.lowercases else list(words)


def _without_sweep(table: pa.Table) -> pa.Table:
    """A query's result starts with its model, layer, shift and metric, which are not its words."""
    if table.column_names[:1] != ["model"] or table.num_columns < 3:
        return table
    return table.drop_columns([name for name in table.column_names if name in SWEEP_COLUMNS])


def required(command: Command, clause: str, example: str) -> Clause:
    if clause not in command.clauses:
        raise BertqlError(f"{command.verb.upper()} needs {clause.upper()}", f"Add it: {example}", command.span)
    return command.clauses[clause]
