"""Which top lines of a table are titles or a header, and which of its columns hold numbers."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import dropwhile, islice

from bertql.common.errors import BertqlError
from bertql.common.text import listed, normalize
from bertql.readers.delimited import (
    MARKS,
    Cells,
    Layout,
    Row,
    common_separator,
    split_line,
    spread,
    stated_separator,
    table_lines,
)
from bertql.readers.paths import SourceFile

NO_VALUE = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "null", "none"})
_TOP_LINES = 20  # a corpus's header is sought no further down
_MOST_NAMED = 20
_TOP_ROWS = 6  # nor a header that must be guessed
# Looser than float(), so that a column of "75%" is refused as scores and not passed over as text.
_NUMBER = re.compile(r"(?=.*\d)[\W\d]+([eE][-+]?\d+)?")
_DAMAGED_NUMBER = re.compile(r"#.*[!?]|[-+]?inf(inity)?|\?+|(about|ca\.?) ?[\d.,]+", re.IGNORECASE)
_TITLE_ENDS = frozenset({"dictionary", "glossary", "lexicon", "wordlist", "ordbok", "ordliste"})
_LIST_TITLE = re.compile(r"(?i)(liste?|words|vocabulary|dictionary|glossary|lexicon|ordbok|:)$")


def column_key(name: str) -> str:
    return normalize(name).strip().lower()


def repeats_columns(row: Cells, names: Cells) -> bool:
    """Whether the row is a header with the names that COLUMNS gives."""
    return len(row) == len(names) > 1 and all(
        name == "_" or column_key(name) == column_key(cell) for name, cell in zip(names, row, strict=True)
    )


def corpus_layout(file: SourceFile, text_column: str) -> tuple[Layout, bool]:
    """By COLUMNS, or by the first line that names the text column. Also whether that has spaces after separators."""
    lines = list(islice(table_lines(file), _TOP_LINES))
    separator, top = stated_separator(file, lines)
    if names := file.columns:
        separator = separator or common_separator(file, lines, is_list=False)
        first = split_line("".join(lines[top : top + 1]), separator)
        is_header = repeats_columns(first, names)
        return Layout(separator, len(names), names, first if is_header else (), top + is_header), False
    for index, line in enumerate(lines):
        for mark in [separator] if separator else MARKS:
            if column_key(text_column) in map(column_key, header := split_line(line, mark)):
                _refuse_row_as_header(file, text_column, mark, lines[: index + 1])
                return Layout(mark, len(header), header, header, index + 1), f"{mark} " in line
    if not (start := next(filter(None, map(str.strip, lines[top:])), "")):
        raise BertqlError(f"{file.name} has nothing at its top", "Check that it is the right file, and was saved.")
    # A title fills fewer cells than the header below it.
    marks = [separator] if separator else MARKS
    rows = [[*filter(None, split_line(line, mark))] for mark in marks for line in lines[top : top + _TOP_ROWS]]
    widths = Counter(len(row) for row in rows if len(row) > 1)
    cells = max(rows, key=lambda row: (widths[len(row)], len(row)))
    shown = listed([f'"{name[:30]}"' for name in cells[:_MOST_NAMED]] + ["more"] * (len(cells) > _MOST_NAMED))
    found = f"its first full row has {shown}" if len(cells) > 1 else f"it starts with: {start[:80]}"
    raise BertqlError(
        f"{file.name} has no header with a column {text_column}; {found}",
        "Name the text column with COLUMN. If the file has no header, name all its columns with COLUMNS.",
    )


def _refuse_row_as_header(file: SourceFile, text_column: str, separator: str, lines: list[str]) -> None:
    """A row may hold the word "text". Taking it for the header would drop the rows above it."""
    *above, header = (() if line.startswith("#") else split_line(line, separator) for line in lines[-3:])
    is_full = [len(row) == len(header) and all(row) for row in above]
    if is_full == [True, True] or (is_full[-1:] == [True] and any(map(str.isdigit, header))):
        raise file.error(
            len(lines),
            f'"{text_column}" could be a heading or a value',
            "Name the text column with COLUMN, or all columns with COLUMNS if there is no header. "
            "If this line is the header, put a blank line above it.",
        )


def numeric_columns(rows: Sequence[Cells], width: int) -> list[int]:
    """Mostly numbers. Where a score may stand, half is enough and NA is a gap; further left, NA is a word."""
    numeric = []
    for index, cells in enumerate(zip(*(row[:width] for row in spread(rows) if len(row) >= width), strict=True)):
        numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)
        others = sum(cell.lower() not in (NO_VALUE if index > 1 else {""}) for cell in cells) - numbers
        if numbers > others or (index > 1 and numbers == others > 0):
            numeric.append(index)
    return numeric


def guess_header(
    rows: list[Cells], numbers: list[int], words: int, width: int, is_header: Callable[[Cells], bool]
) -> tuple[Cells, int]:
    """The header, if any, and the first entry's row. What does not fit is a title if a header or a gap follows."""
    while width > words and not any(row[width - 1] for row in rows if len(row) >= width):
        width -= 1  # trailing separators
    numeric = numeric_columns(rows[len(rows) // 2 :], width)
    numeric = numeric if width - len(numeric) >= words else []
    header: Cells = ()
    start, settled = 0, False
    for index, written in enumerate(rows[:_TOP_ROWS]):
        row = written if any(written[width:]) else written[:width]
        cells = list(filter(None, row))
        over_numbers = [row[column] for column in numeric if column < len(row)]
        has_number = any(_NUMBER.fullmatch(cell) for cell in over_numbers)
        has_label = any(map(_is_label, over_numbers)) and not _NUMBER.fullmatch(cells[-1])
        numbered = len(cells) > 1 and cells == [str(number) for number in range(len(cells))]  # pandas' default
        following = numbers[index + 1 : index + 3]
        set_off = bool(following) and following[0] - numbers[index] > following[-1] - following[0] >= 1
        is_phrase = len(cells) == 1 and " " in cells[0]
        if words == 1 and is_phrase:  # a list's entry, such as "ice cream", unless it reads like a title
            below = next(dropwhile(lambda later: _could_be_title(later[0]), rows[index:_TOP_ROWS]), ())
            is_list_title = is_header(below) or (set_off and _LIST_TITLE.search(cells[0]))
            is_phrase = _could_be_title(cells[0]) and (width > 1 or bool(is_list_title))
        if len(cells) >= words and not has_number and is_header(row):
            return written, index + 1
        if not settled and len(cells) > 1 and (numbered or (has_label and not has_number)):
            header, start, settled = written, index + 1, len(row) == width and not set_off
        elif len(row) == width and len(cells) >= words and not (is_phrase and not has_number):
            if header or has_number or words == 1 or not following:
                break
            if not ((_names_a_file(row) or is_header(rows[index + 1])) and (set_off or row[0][:1].isupper())):
                break
            start = index + 1
        elif not header and (set_off or (is_phrase and start == index < len(rows) - 1)):
            start = index + 1
    return header, start


def refuse_entries_as_titles(file: SourceFile, top: Sequence[Row]) -> None:
    """In a list of one column, `top` ends with the header. Several phrases right above it may as well be entries."""
    *titles, (number, header) = top
    if len(titles) > 1 and titles[-1][0] == number - 1 and not _LIST_TITLE.search(titles[0][1][0]):
        hint = (
            'If the lines above it are titles, start each with "# ". If they are entries, put the header word on top.'
        )
        raise file.error(number, f'"{header[0]}" could be a header or an entry', hint)


def _could_be_title(entry: str) -> bool:
    return " " in entry and not entry[0].islower()


def _is_label(cell: str) -> bool:
    """Above numbers, a gap or a spreadsheet's #DIV/0! belongs to a first entry, and is no heading."""
    return cell.lower() not in NO_VALUE and not _DAMAGED_NUMBER.fullmatch(cell)


def _names_a_file(words: Sequence[str]) -> bool:
    """As "My dictionary" does, but not the pair "Ordbok dictionary"."""
    return words[-1].lower() in _TITLE_ENDS and words[0].lower() not in _TITLE_ENDS
