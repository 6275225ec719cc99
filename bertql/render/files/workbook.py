"""A table as an Excel workbook. Text stays text, and what Excel would cut is refused."""

import math
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

from bertql.common.errors import BertqlError
from bertql.render.values import exact_text, rows_of

MAX_ROWS = 1_048_575  # below the header
MAX_COLUMNS = 16_384
MAX_CELL_CHARACTERS = 32_767
MAX_DIGITS = 15
FIRST_YEAR = 1900
_USE_ANOTHER_FORMAT = "Write a .csv or .parquet file instead."


def write_workbook(table: pa.Table, path: Path) -> None:
    for count, limit, what in ((table.num_rows, MAX_ROWS, "rows"), (table.num_columns, MAX_COLUMNS, "columns")):
        if count > limit:
            raise BertqlError(f"the result has {count:,} {what}, and Excel holds {limit:,}", _USE_ANOTHER_FORMAT)
    # After a failure, XlsxWriter leaves its temporary files behind, open, and with the user's text in them.
    with TemporaryDirectory() as folder:
        workbook = Workbook(path, {"constant_memory": True, "use_zip64": True, "tmpdir": folder})
        try:
            _fill(workbook, table)
            workbook.close()
        except FileCreateError as error:
            raise error.args[0] from error  # the OSError that it wraps
        finally:
            for stream in (stream for sheet in workbook.worksheets() for stream in (sheet.fh, sheet.row_data_fh)):
                with suppress(OSError):
                    stream.close()


def _fill(workbook: Workbook, table: pa.Table) -> None:
    sheet = workbook.add_worksheet()
    bold = workbook.add_format({"bold": True})
    calendar = {
        date: workbook.add_format({"num_format": "yyyy-mm-dd"}),
        datetime: workbook.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
    }

    def write_text(row: int, column: int, text: str, style: Any = None) -> None:
        if len(text) > MAX_CELL_CHARACTERS:
            raise BertqlError(
                f"a cell of {table.column_names[column]} has {len(text):,} characters, "
                f"and Excel holds {MAX_CELL_CHARACTERS:,}",
                _USE_ANOTHER_FORMAT,
            )
        if text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter takes such a string for its own XML, and would write it unescaped.
            sheet.write_rich_string(row, column, text[0], text[1], text[2:])
        else:
            sheet.write_string(row, column, text, style)

    sheet.freeze_panes(1, 0)
    for column, name in enumerate(table.column_names):
        write_text(0, column, name, bold)
    for row, values in enumerate(rows_of(table), start=1):
        for column, value in enumerate(values):
            if isinstance(value, bool):
                sheet.write_boolean(row, column, value)
            elif _is_excel_number(value):
                sheet.write_number(row, column, float(value))
            elif type(value) in calendar and value.year >= FIRST_YEAR and not getattr(value, "tzinfo", None):
                sheet.write_datetime(row, column, value, calendar[type(value)])
            elif value is not None:
                write_text(row, column, exact_text(value))


def _is_excel_number(value: Any) -> bool:
    """Excel has no NaN, and would round a long id."""
    if isinstance(value, int | Decimal):
        return abs(value) < 10**MAX_DIGITS
    return isinstance(value, float) and math.isfinite(value)
