"""Writing a small file in the working directory, and reading it as a build does."""

from pathlib import Path

from bertql.readers.contexts import make_contexts
from bertql.readers.documents import read_files
from bertql.readers.paths import find_files


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def write_sheet(name, rows, first_row=0):
    import xlsxwriter

    with xlsxwriter.Workbook(name) as workbook:
        workbook.add_worksheet("empty")
        sheet = workbook.add_worksheet()
        for number, row in enumerate(rows, first_row):
            sheet.write_row(number, 0, row)
    return name


def read(path, unit="documents", size=1, encoding=None, column=None, tokens=None, report=None, **layout):
    documents = read_files(find_files(path, encoding, **layout), column, tokens)
    return list(make_contexts(documents, unit, size, "en", report))


def texts(*arguments, **options):
    return [context.text for context in read(*arguments, **options)]
