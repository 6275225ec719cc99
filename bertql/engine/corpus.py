"""A statement's source of text, and the clauses that say how it is read, to contexts."""

from collections.abc import Iterator
from dataclasses import dataclass

from bertql.common.errors import BertqlError, pointing_at
from bertql.engine.scope import Scope
from bertql.engine.sources import files_of, table_of
from bertql.engine.steps import BATCH_ROWS
from bertql.language.statements import Query
from bertql.language.syntax import Clause, File, Source, SpanColumns, TableLayout, value_of
from bertql.readers.contexts import Context, make_contexts
from bertql.readers.documents import read_files, read_rows
from bertql.readers.treebanks import is_treebank


@dataclass(frozen=True, kw_only=True)
class CorpusClauses(TableLayout):
    column: Clause[str] | None = None
    context: Clause[tuple[int | None, str]] | None = None
    tokens: Clause[str] | None = None
    target: Clause[SpanColumns] | None = None  # SPAN


class Corpus:
    def __init__(self, source: Source, clauses: CorpusClauses, scope: Scope) -> None:
        self.source, self.clauses, self.scope = source, clauses, scope
        self.files = files_of(source) if isinstance(source, File) else []
        self.is_treebank = bool(self.files) and all(map(is_treebank, self.files))
        self.unit, self.size = "sentences", 1 if self.is_treebank else 2
        if clause := clauses.context:
            size, unit = clause.value
            self.unit, self.size = unit.removesuffix("s") + "s", 1 if size is None else size
            if self.size < 1:
                raise BertqlError("CONTEXT must be at least 1", "Give a larger number.", clause.span)
            if self.unit == "documents" and self.size > 1:
                raise BertqlError("a context does not cross a document", "Write CONTEXT DOCUMENTS.", clause.span)

    def contexts(self, language: str) -> Iterator[Context]:
        source, column = self.source, value_of(self.clauses.column, None)
        with pointing_at(source.span):
            if isinstance(source, File):
                documents = read_files(self.files, column)
            elif isinstance(source, Query):
                documents = read_rows(self.scope.subquery(source).batches(), column, "the query")
            else:
                documents = read_rows(
                    table_of(source, self.scope, "contexts").to_batches(BATCH_ROWS), column, "the table"
                )
            yield from make_contexts(documents, self.unit, self.size, language)
