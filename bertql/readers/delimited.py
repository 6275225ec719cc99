"""Text with separators, or a spreadsheet, cut into rows of cells."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice

from bertql.common.text import counted
from bertql.readers.decoding import zero_byte_error
from bertql.readers.paths import SPREADSHEET_SUFFIXES, SourceFile
from bertql.readers.spreadsheets import sheet_lines

Cells = tuple[str, ...]
Row = tuple[int, Cells]  # with the number of its first line

LARGEST_ROW = 1 << 26
MARKS = "\t;|,"  # in order of trust: each is likelier than the one before to be part of an entry
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_SPACED_CELL = re.compile(r'"(?! )(?:[^"]|"")*"(?!\S)|\S+')
_STRAY_RETURN = re.compile(r"\r(?![\r\n]|\Z)|\r(?=\r++[^\n])")
_QUOTE_HINT = 'Put a cell in double quotes if it holds the separator, and write a quote inside it as "".'


@dataclass(frozen=True)
class Layout:
    """`names` come from COLUMNS or from the `header`, and the rows start after line `top`."""

    separator: str | None
    width: int
    names: Cells = ()
    header: Cells = ()
    top: int = 0


def table_lines(file: SourceFile) -> Iterator[str]:
    """With their line ends. A stray carriage return becomes a space, so that offsets into a cell still hold."""
    if file.suffix in SPREADSHEET_SUFFIXES:
        yield from sheet_lines(file)
        return
    with file.open() as stream:
        for number, line in enumerate(iter(partial(stream.readline, LARGEST_ROW + 1), ""), 1):
            if len(line) > LARGEST_ROW:
                cause = f"a row has at most {LARGEST_ROW >> 20} MiB"
                raise file.error(number, cause, "Save so long a text as a plain text file.")
            if "\0" in line:
                raise zero_byte_error(file.name, number, line)
            yield _STRAY_RETURN.sub(" ", line) if "\r" in line else line


def stated_separator(file: SourceFile, lines: Sequence[str]) -> tuple[str | None, int]:
    """The separator if the statement or the file says it, and the number of lines that saying it takes."""
    if file.suffix in SPREADSHEET_SUFFIXES:
        return "\t", 0
    declared = re.fullmatch(r'"?sep=([^"\r\n])"?\W*', lines[0] if lines else "", re.IGNORECASE)
    return file.separator or (declared[1] if declared else None), int(bool(declared))


def common_separator(file: SourceFile, lines: Sequence[str], is_list: bool) -> str | None:
    """The first separator that most lines have. A list may have none."""
    if file.columns and len(file.columns) == 1:
        return "\t" if file.suffix in (".csv", ".tsv") else None
    sample = spread([line.rstrip("\r\n") for line in lines if line.strip()])
    sample = [line for line in sample if not line.startswith("#")] or [line for line in sample if line[:2] != "# "]
    # Quoted text and decimal commas separate nothing.
    sample = [re.sub(r'"[^"\t]+"|(?<![^\s;|])[-+]?\d+,\d+(?![^\s;|])', "0", line).strip(" ") for line in sample]
    counts = {mark: sum(mark in line for line in sample) for mark in MARKS + " "}
    if is_list and not file.columns:  # here a space is part of the entry, unless it sets off a count
        counts[" "] = sum(bool(re.search(r"^\d+[.)]? | [\d.]+(e-?\d+)?$", line)) for line in sample)
        return next((mark for mark in counts if counts[mark] > len(sample) / 2), "\t" if counts["\t"] else None)
    return next((mark for mark in counts if counts[mark] >= len(sample) / 2), max(counts, key=counts.__getitem__))


def spread[Item](items: Sequence[Item]) -> Sequence[Item]:
    """A sample from all over, since a sorted file starts with its numbers and punctuation."""
    return items[:: len(items) // 200 | 1]


def is_csv_mark(separator: str | None) -> bool:
    """Only CSV gives a lone quote a meaning. Between tabs or spaces it may be a word, or part of one."""
    return separator is not None and len(separator) == 1 and not separator.isspace()


def split_line(line: str, separator: str | None, strict: bool = False) -> Cells:
    """The trimmed cells of a row that has one line. If `strict`, an unclosed quote raises `csv.Error`."""
    if '"' not in line:
        return tuple(line.split() if separator == " " else map(str.strip, line.split(separator or "\0")))
    if separator is not None and is_csv_mark(separator):
        unpadded = re.sub(f'(?<=[^"]") +(?={re.escape(separator)})', "", line.strip())  # csv skips only leading spaces
        cells = next(csv.reader([unpadded], delimiter=separator, skipinitialspace=True, strict=strict))
        return tuple(map(str.strip, cells))
    bare = map(str.strip, _SPACED_CELL.findall(line) if separator == " " else line.split(separator or "\0"))
    return tuple(quoted[1].replace('""', '"').strip() if (quoted := _QUOTED.fullmatch(cell)) else cell for cell in bare)


def split_rows(file: SourceFile, layout: Layout, quoted: bool, padded: bool) -> Iterator[Row]:
    """Cells as they are written, which may have line breaks if `quoted`. If `padded`, spaces follow each separator."""
    separator = layout.separator or "\0"
    lines = islice(enumerate(table_lines(file), 1), layout.top, None)
    for number, line in lines:
        if quoted and '"' in line:
            rest = chain([line], (text for _, text in lines))
            try:
                cells = next(csv.reader(rest, delimiter=separator, skipinitialspace=padded, strict=True))
            except csv.Error:
                raise quote_error(file, number) from None
        elif separator == " ":
            cells = re.findall(r"[^ \t\r\n]+", line)
        else:
            cells = line.rstrip("\r\n").split(separator)
            cells = [cell.lstrip(" ") for cell in cells] if padded else cells
        yield number, tuple(cells)


def fitted(file: SourceFile, rows: Iterable[Row], layout: Layout, keeps_blank: bool = False) -> Iterator[Row]:
    """Rows of the layout's width, without repeats of the header. A single column always keeps its blank rows."""
    width, header = layout.width, layout.header
    for number, cells in rows:
        if width > 1 and not any(map(str.strip, cells)):
            if keeps_blank:
                yield number, ("",) * width
            continue
        if (
            len(header) > 1
            and cells[0].strip("\ufeff ") == header[0]
            and tuple(map(str.strip, cells[1:])) == header[1:]
        ):
            continue  # files joined end to end
        if len(cells) != width and (len(cells or [""]) < width or any(map(str.strip, cells[width:]))):
            shown = (layout.separator or "").join(cells).strip()[:60]
            hint = _QUOTE_HINT if len(cells) > width else "Give every row all its cells, even empty ones."
            if file.columns:
                hint = (
                    f"COLUMNS names every column, with _ for any to leave out, and SEPARATOR what divides them. {hint}"
                )
            raise file.error(number, f'"{shown}" has {counted(len(cells), "column")}, not {width}', hint)
        yield number, cells[:width] or ("",)


def quote_error(file: SourceFile, number: int) -> Exception:
    return file.error(number, "a quote is not closed where its cell ends", _QUOTE_HINT)


csv.field_size_limit(max(csv.field_size_limit(), LARGEST_ROW))
