"""A workbook's first sheet, as the tab-separated lines that the table reader takes."""

import csv
from collections.abc import Iterator
from io import BytesIO, StringIO

from bertql.common.errors import BertqlError
from bertql.readers.paths import SourceFile


def sheet_lines(file: SourceFile) -> Iterator[str]:
    """A line for each row of the first visible sheet that has any."""
    from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

    def cell_text(value: object) -> str:
        if isinstance(value, float):  # which every number is
            return f"{value:.0f}" if value.is_integer() and abs(value) <= 2**53 else f"{value:.15g}"
        return value.value if isinstance(value, CellError) else str(value)

    try:
        with file.open_bytes() as stream:
            workbook = CalamineWorkbook.from_filelike(BytesIO(stream.read()))
        names = [sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        sheets = (workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names)
        sheet = next((sheet for sheet in sheets if sheet.start), None)
    except CalamineError as error:
        hint = "Open it in a spreadsheet program, and save it as .xlsx without a password."
        raise BertqlError(f"cannot read {file.name}: {error}", hint) from error
    if sheet is None or sheet.start is None:
        return
    yield from ["\n"] * sheet.start[0]  # so that lines are numbered as the sheet's rows are
    for row in sheet.to_python(preserve_errors=True):
        csv.writer(line := StringIO(), delimiter="\t").writerow(map(cell_text, row))
        yield line.getvalue()
