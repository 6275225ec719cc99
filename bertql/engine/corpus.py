"""A statement's source of text, and the clauses that say how it is read, to contexts."""

from collections.abc import Iterator
from dataclasses import dataclass

from bertql.common.errors import BertqlError, pointing_at
from bertql.engine.scope import Scope
from bertql.engine.sources import files_of, laid_out, table_of
from bertql.engine.steps import BATCH_ROWS
from bertql.language.statements import Query
from bertql.language.syntax import Clause, File, Source, SpanColumns, TableLayout, value_of
from bertql.readers.contexts import Context, make_contexts
from bertql.readers.documents import Document, is_table, read_files, read_rows, read_token_lists
from bertql.readers.lines import count_lines
from bertql.readers.report import ReadReport
from bertql.readers.spans import SpanRule, span_contexts
from bertql.readers.treebanks import is_treebank


@dataclass(frozen=True, kw_only=True)
class CorpusClauses(TableLayout):
    column: Clause[str] | None = None
    context: Clause[tuple[int | None, str]] | None = None
    tokens: Clause[str] | None = None
    target: Clause[SpanColumns] | None = None  # SPAN


class Corpus:
    """`unit` and `size` say how much text a context has."""

    def __init__(self, source: Source, clauses: CorpusClauses, scope: Scope) -> None:
        self.source, self.clauses, self.scope = source, clauses, scope
        self.files = files_of(source, clauses) if isinstance(source, File) else []
        self.is_treebank = bool(self.files) and all(map(is_treebank, self.files))
        if clauses.tokens and (other := clauses.column or clauses.target):
            name = "COLUMN" if clauses.column else "SPAN"
            raise BertqlError("with TOKENS, a row's text and tokens are that list", f"Leave {name} out.", other.span)
        self.unit, self.size = self._context_extent()

    def contexts(self, language: str, report: ReadReport | None = None) -> Iterator[Context]:
        report = report or ReadReport()
        with pointing_at(self.source.span):
            if target := self.clauses.target:
                yield from span_contexts(self._documents(), SpanRule(target.value.kind, target.value.columns), report)
                return
            if self.unit == "lines" and self._is_plain_text():
                report.total = count_lines(self.files)  # for the check of parallel text, should LIMIT stop the reading
            yield from make_contexts(self._documents(), self.unit, self.size, language, report)

    def _context_extent(self) -> tuple[str, int]:
        clauses = self.clauses
        if clauses.context is None:
            unit, size = "sentences", 1 if self.is_treebank or clauses.tokens else 2
        else:
            (written_size, written_unit), span = clauses.context.value, clauses.context.span
            unit, size = written_unit.removesuffix("s") + "s", 1 if written_size is None else written_size
            if size < 1:
                raise BertqlError("CONTEXT must be at least 1", "Give a larger number.", span)
            if (clauses.target and (size > 1 or unit in ("sentences", "paragraphs"))) or (clauses.tokens and size > 1):
                name = "SPAN" if clauses.target else "TOKENS"
                raise BertqlError(f"with {name}, each row is one context", "Leave CONTEXT out.", span)
            if unit == "documents" and size > 1:
                raise BertqlError("a context does not cross a document", "Write CONTEXT DOCUMENTS.", span)
        return ("documents", 1) if clauses.target else (unit, size)

    def _is_plain_text(self) -> bool:
        if self.clauses.column or self.clauses.tokens or not self.files:
            return False
        return all(file.is_local and not is_treebank(file) and not is_table(file) for file in self.files)

    def _documents(self) -> Iterator[Document]:
        source, clauses = self.source, self.clauses
        column, tokens = value_of(clauses.column, None), value_of(clauses.tokens, None)
        if isinstance(source, File):
            return read_files(self.files, column, tokens, as_written=clauses.target is not None)
        if isinstance(source, Query):
            origin, batches = "the query", self.scope.subquery(source).batches()
        else:
            origin, batches = "the table", iter(table_of(source, self.scope, "contexts").to_batches(BATCH_ROWS))
        rows = (laid_out(batch, clauses) for batch in batches)
        return read_rows(rows, column, origin) if tokens is None else read_token_lists(rows, tokens, origin)
