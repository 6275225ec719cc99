"""Wherever a file of text, words or pairs may stand, so may a table's name, a query or a table from Python."""

import pyarrow as pa

from bertql.common.errors import BertqlError, pointing_at, suggest
from bertql.engine.bound_sql import named_table
from bertql.engine.kinds import CONTEXTS
from bertql.engine.operands import bind_stored
from bertql.engine.python_data import as_table
from bertql.engine.scope import Scope
from bertql.engine.views import table_kind, table_names
from bertql.language.statements import Query
from bertql.language.syntax import Clause, Data, File, PairsLayout, Reference, Selection, Source, TableLayout, value_of
from bertql.readers.paths import SPREADSHEET_SUFFIXES, TYPED_SUFFIXES, SourceFile, find_files
from bertql.render.schema import ResultSchema
from bertql.store.catalog import Collection


def files_of(file: File, layout: TableLayout | None = None) -> list[SourceFile]:
    separator = layout.separator if layout else None
    with pointing_at(file.span):
        files = find_files(file.path, file.encoding, column_names(layout), value_of(separator, None))
    if separator and all(file.suffix in TYPED_SUFFIXES | SPREADSHEET_SUFFIXES for file in files):
        raise _needless(separator)
    return files


def column_names(layout: TableLayout | None) -> list[str] | None:
    if layout is None or layout.columns is None:
        return None
    seen = set()
    for name in layout.columns.value:
        if name.value != "_" and name.value.lower() in seen:
            hint = "Give each column its own name, or _ to leave it out."
            raise BertqlError(f"COLUMNS names {name.value} twice", hint, name.span)
        seen.add(name.value.lower())
    if seen == {"_"}:
        raise BertqlError("COLUMNS leaves every column out", "Name at least one.", layout.columns.span)
    return [name.value for name in layout.columns.value]


def laid_out[Rows: (pa.Table, pa.RecordBatch)](rows: Rows, layout: TableLayout | None) -> Rows:
    """Rows that come from no file, under the names that COLUMNS gives them."""
    from bertql.readers.tables import with_columns

    if layout and layout.separator:
        raise _needless(layout.separator)
    return with_columns(rows, column_names(layout), "the table")


def _needless(separator: Clause[str]) -> BertqlError:
    return BertqlError("this source is not text with separators", "Leave SEPARATOR out.", separator.span)


def names_a_table(reference: Reference, scope: Scope) -> bool:
    """Where either may stand, a table comes before a collection of the same name."""
    return reference.part is None and reference.model is None and table_kind(reference.name, scope) is not None


def table_of(source: Data | Reference | Selection | Query, scope: Scope, default_part: str = "words") -> pa.Table:
    if isinstance(source, Query):
        return scope.subquery(source).output.table
    if isinstance(source, Data):
        return as_table(source.value, source.name, source.span)
    if isinstance(source, Selection):
        stored = bind_stored(source, scope)
        return stored.rows_with(stored.column_names).drop_columns("id") if stored.kind is CONTEXTS else stored.rows
    if names_a_table(source, scope):
        with pointing_at(source.span):
            return named_table(source.name, scope)
    if source.part is None and not any(collection.name == source.name for collection in scope.catalog.collections):
        hint = suggest(source.name, table_names(scope), "A file's name goes in quotes.")
        raise BertqlError(f"there is no table {source.name}", hint, source.span)
    collection, part = scope.part(source, default_part)
    return scope.session.rows(collection.tables[part])


def pairs_of(source: Source, layout: PairsLayout, scope: Scope) -> pa.Table:
    from bertql.readers.pairs import pairs_from_table, read_pairs

    with pointing_at(source.span):
        if isinstance(source, File):
            # Once for all the models of a sweep. Another statement has another node, and reads the file again.
            pairs = scope.session.cache.get(
                ("pairs", source, id(source)), lambda: read_pairs(files_of(source, layout), scope.notes)
            )
        else:
            table = table_of(source, scope)
            pairs = pairs_from_table(laid_out(table if layout.columns else _without_sweep(table), layout))
    return pairs.select(["target", "source", "score"]).rename_columns(pairs.column_names) if layout.reversed else pairs


def words_of(source: Source, scope: Scope, layout: TableLayout | None = None) -> list[str]:
    from bertql.readers.wordlists import read_words, words_from_table

    with pointing_at(source.span):
        if isinstance(source, File):
            return read_words(files_of(source, layout), scope.notes)
        table = table_of(source, scope)
        return words_from_table(laid_out(table if layout and layout.columns else _without_sweep(table, 1), layout))


def lexicon_of(phones: Clause[File] | None, collection: Collection, scope: Scope) -> dict[str, list[tuple[str, ...]]]:
    """The PHONES lexicon, if there is one, keyed as the collection keys its words."""
    from bertql.readers.lexicons import read_lexicon

    lexicon: dict[str, list[tuple[str, ...]]] = {}
    if phones:
        with pointing_at(phones.span):
            entries = read_lexicon(files_of(phones.value), scope.notes)
        for word, pronunciations in entries.items():
            lexicon.setdefault(collection.cased(word), []).extend(pronunciations)
    return lexicon


def _without_sweep(table: pa.Table, words: int = 2) -> pa.Table:
    """A query's model, layer, shift and metric are not its words."""
    axes = ResultSchema.of(table).axes
    return table.drop_columns(list(axes)) if "model" in axes and table.num_columns - len(axes) >= words else table
