"""A source as one text for each line or row, beside its other columns."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from bertql.build.schemas import common_schema, conform
from bertql.common.errors import BertqlError
from bertql.common.text import normalize
from bertql.engine.corpus import Corpus, CorpusClauses
from bertql.engine.kinds import CONTEXT_TYPE
from bertql.engine.language_models import LanguageModelQuery
from bertql.engine.scope import Scope
from bertql.engine.sets import Columns
from bertql.language.syntax import Clause, Source
from bertql.readers.columns import storable_names
from bertql.readers.documents import FILE_SCHEMA, Document
from bertql.readers.lines import LONGEST_CONTEXT
from bertql.readers.report import ReadReport
from bertql.readers.words import Spans

_MOST_REPEATED_BYTES = 1 << 26


class SourceTexts:
    """`context_ids` number the lines or rows from 0, empty ones counted. A treebank's sentences have `spans`."""

    def __init__(self, source: Source, query: LanguageModelQuery, scope: Scope) -> None:
        lines = Clause[tuple[int | None, str]]("context", (1, "lines"), span=source.span)
        clauses = CorpusClauses(
            span=query.span, context=lines, column=query.column, columns=query.columns, separator=query.separator
        )
        corpus, report = Corpus(source, clauses, scope), ReadReport()
        self.texts: list[str] = []
        self.spans: list[Spans | None] = []
        self.places: list[str] = []  # for messages
        documents: list[Document] = []
        context_ids: list[int] = []
        for context in corpus.contexts("en", report):
            document, origin = context.document, context.origin
            assert origin is not None
            if document.row is None:
                number = context.context_id - report.next_context_id + 1
                text, place = context.text, f"{document.source}, line {number}"
                place = place if context.spans is None else f"sentence {origin.row + 1} of the treebank"
            elif context_ids[-1:] == [origin.row]:  # a further line of one cell
                continue
            else:
                text, place = normalize(document.cell).strip(), document.place
            if len(text) > LONGEST_CONTEXT or (document.row is None and not origin.is_whole):
                message = f"{place} has more than {LONGEST_CONTEXT:,} characters"
                raise BertqlError(message, "Divide it into several lines or rows.", source.span)
            self.texts.append(text)
            self.spans.append(context.spans)
            self.places.append(place)
            documents.append(document)
            context_ids.append(origin.row)
        if not self.texts:
            raise BertqlError("the source has no text", "Give it a text on each line or in each row.", source.span)
        self.context_ids = np.array(context_ids)
        self.notes = tuple(report.notes())
        is_one_text_file = len(corpus.files) == 1 and documents[0].schema is FILE_SCHEMA
        self._columns = pa.table({}) if is_one_text_file else _columns_of(documents)

    def other_columns(self, rows: np.ndarray, taken: Iterable[str]) -> Columns:
        """Those of these texts. One that has the name of a column of the result gets the prefix source_."""
        names = storable_names(self._columns.column_names, frozenset({"model", "seed", *taken}))
        return {name: repeated(column, rows) for name, column in zip(names, self._columns.columns, strict=True)}


def repeated(values: pa.Array | pa.ChunkedArray, rows: np.ndarray) -> pa.Array | pa.ChunkedArray:
    """Much text is held once, however many rows show it."""
    is_text = values.type in (pa.string(), pa.large_string())
    if is_text and (pc.sum(pc.binary_length(values).take(rows)).as_py() or 0) > _MOST_REPEATED_BYTES:
        values = values.cast(pa.large_string()).cast(CONTEXT_TYPE)
    return values.take(rows)


def _columns_of(documents: Sequence[Document]) -> pa.Table:
    """Files that differ in their columns get the types that a build would give them."""
    tables = [
        pa.Table.from_pylist([document.columns for document in run], schema)
        for schema, run in groupby(documents, lambda document: document.schema)
    ]
    if len(tables) == 1:
        return tables[0]
    with TemporaryDirectory(prefix="bertql-") as folder:
        paths = [Path(folder, f"{number}.parquet") for number in range(len(tables))]
        for table, path in zip(tables, paths, strict=True):
            pq.write_table(table, path)
        schema = common_schema(paths)
    return pa.concat_tables(conform(table, schema) for table in tables)
