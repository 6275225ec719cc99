"""Any table, as batches of typed rows: Parquet, JSON, text with separators, or a spreadsheet."""

import pickle
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from itertools import batched

import pyarrow as pa
import pyarrow.parquet as pq

from bertql.common.errors import BertqlError
from bertql.common.text import counted, listed
from bertql.readers.arrow_views import without_views
from bertql.readers.delimited import Layout, Row, fitted, is_csv_mark, split_rows
from bertql.readers.headers import column_key, corpus_layout
from bertql.readers.json_rows import json_batches
from bertql.readers.paths import SPREADSHEET_SUFFIXES, TYPED_SUFFIXES, SourceFile

TABLE_SUFFIXES = TYPED_SUFFIXES | SPREADSHEET_SUFFIXES | {".csv", ".tsv"}
BATCH_ROWS = 1024
_PARQUET_BUFFER_BYTES = 1 << 22
# A general parser would round a long id, drop the zeros of 007, and read 0x1F as 31.
_KIND_OF_CELL = re.compile(
    r"""(?P<text>[-+]?0\d.*) | (?P<whole>[-+]?\d{1,15}) | (?P<long>[-+]?\d+)
    | (?P<point>[-+−]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf|infinity))
    | (?P<comma_or_thousands>[-+−]?[1-9]\d?\d?,\d{3}) | (?P<comma>[-+−]?\d+,\d+(?:e[-+]?\d+)?)""",
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)


def read_table(file: SourceFile, text_column: str, as_written: bool = False) -> Iterator[pa.RecordBatch]:
    """`text_column` marks a header, and is never read as numbers. `as_written` changes no string at all."""
    if file.suffix not in TYPED_SUFFIXES:
        return _delimited_batches(file, text_column, as_written)
    batches = (
        _parquet_batches(file) if file.suffix == ".parquet" else json_batches(file, text_column, as_written, BATCH_ROWS)
    )
    return (with_columns(batch, file.columns, file.name) for batch in batches)


def with_columns[Rows: (pa.Table, pa.RecordBatch)](rows: Rows, names: Sequence[str] | None, origin: str) -> Rows:
    """Renamed as COLUMNS says, and without those that it calls _."""
    if names is None:
        return rows
    if len(names) != rows.num_columns:
        cause = f"COLUMNS gives {counted(len(names), 'name')}, and {origin} has {listed(rows.schema.names)}"
        raise BertqlError(cause, "Name every column in order, with _ for any to leave out.")
    return rows.rename_columns(names).select([place for place, name in enumerate(names) if name != "_"])


def _parquet_batches(file: SourceFile) -> Iterator[pa.RecordBatch]:
    with file.open_bytes() as stream:
        try:
            # By default, whole row groups are read ahead and held.
            rows = pq.ParquetFile(stream, buffer_size=_PARQUET_BUFFER_BYTES, pre_buffer=False)
            yield from map(without_views, rows.iter_batches(BATCH_ROWS))
        except pa.ArrowException as error:
            raise BertqlError(f"cannot read {file.name}: {error}", "Check that it is a whole Parquet file.") from error


def _delimited_batches(file: SourceFile, text_column: str, as_written: bool) -> Iterator[pa.RecordBatch]:
    """A column's type depends on all its cells, so the rows wait on disk until the last is read."""
    layout, is_padded = corpus_layout(file, text_column)
    is_text = [column_key(name) == column_key(text_column) or layout.width == 1 for name in layout.names]
    kinds = [{"text"} if text else set() for text in is_text]
    # A plain file with no header is often a parallel text. Other files refer to its lines, so blank ones count.
    is_plain = file.suffix not in SPREADSHEET_SUFFIXES and (file.separator is not None or layout.separator == "\t")
    every_row = _rows(file, layout, is_padded or not as_written, is_plain and not layout.header and not as_written)
    with tempfile.TemporaryFile() as spool:
        for rows in batched(every_row, BATCH_ROWS, strict=False):
            columns = list(zip(*(cells for _, cells in rows), strict=True))
            for place, cells in enumerate(columns):
                columns[place] = (
                    cells if is_text[place] else tuple(cell.strip(" ").replace("\r\n", "\n") for cell in cells)
                )
                if "text" not in kinds[place]:
                    kinds[place].update(map(_kind, filter(None, columns[place])))
            pickle.dump(columns, spool)
        # A separator at each line's end leaves a column with neither name nor values.
        kept = [place for place, name in enumerate(layout.names) if (name or kinds[place]) and name != "_"]
        types = {place: _type_of(kinds[place], layout.separator) for place in kept}
        spool.seek(0)
        while spool.peek(1):
            columns = pickle.load(spool)
            arrays = [
                pa.array([parse(cell) if cell else None for cell in columns[place]], kind)
                for place, (kind, parse) in types.items()
            ]
            yield pa.record_batch(arrays, [layout.names[place] for place in kept])


def _rows(file: SourceFile, layout: Layout, padded: bool, keeps_blank: bool) -> Iterator[Row]:
    """Many programs write tabs with no quoting at all. Read as quoted, such a file fails, or its rows run together."""

    def rows(quoted: bool) -> Iterator[Row]:
        return fitted(file, split_rows(file, layout, quoted, padded), layout, keeps_blank)

    def row_count(quoted: bool) -> int:
        try:
            return sum(1 for _ in rows(quoted))
        except BertqlError:
            return -1

    if layout.separator != "\t" or file.suffix in SPREADSHEET_SUFFIXES:
        return rows(layout.separator == "\t" or is_csv_mark(layout.separator))
    return rows(row_count(True) >= (row_count(False) if layout.width > 1 else 0))


def _kind(cell: str) -> str:
    kind = (match := _KIND_OF_CELL.fullmatch(cell)) and match.lastgroup
    return "text" if not kind or (kind == "long" and (len(cell) > 20 or not -(2**63) <= int(cell) < 2**63)) else kind


def _type_of(kinds: set[str], separator: str | None) -> tuple[pa.DataType, Callable[[str], object]]:
    if kinds and kinds <= {"whole", "long"}:
        return pa.int64(), int
    if kinds - {"whole"} == {"point"} or (separator == ";" and kinds - {"whole", "comma_or_thousands"} == {"comma"}):
        return pa.float64(), lambda cell: float(cell.replace(",", ".").replace("−", "-"))
    return pa.string(), str
