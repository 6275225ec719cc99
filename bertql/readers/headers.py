"""Which top rows of a small table are a title or a header, and which of its columns hold numbers."""

import re
from collections.abc import Callable, Sequence

Row = tuple[str, ...]

NO_VALUE = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "null", "none"})
_TOP_ROWS = 6  # titles and the header are sought no further down
# Looser than float(), so that a column of "75%" is refused as scores and not passed over as text.
_NUMBER = re.compile(r"(?=.*\d)[\W\d]+([eE][-+]?\d+)?")
_DAMAGED_NUMBER = re.compile(r"#.*[!?]|[-+]?inf(inity)?|\?+|(about|ca\.?) ?[\d.,]+", re.IGNORECASE)
_TITLE_ENDS = frozenset({"dictionary", "glossary", "lexicon", "wordlist", "ordbok", "ordliste"})


def spread[Item](items: Sequence[Item]) -> Sequence[Item]:
    """Spread over the file, since a sorted one starts with its numbers and punctuation."""
    return items[:: len(items) // 200 | 1]


def numeric_columns(rows: Sequence[Row], width: int) -> list[int]:
    """Mostly numbers. Where a score may stand, half is enough and NA is a gap; further left, NA is a word."""
    numeric = []
    for index, cells in enumerate(zip(*(row[:width] for row in spread(rows) if len(row) >= width), strict=True)):
        numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)
        others = sum(cell.lower() not in (NO_VALUE if index > 1 else {""}) for cell in cells) - numbers
        if numbers > others or (index > 1 and numbers == others > 0):
            numeric.append(index)
    return numeric


def find_header(
    rows: list[Row], numbers: list[int], words: int, width: int, is_header: Callable[[Row], bool]
) -> tuple[Row, int]:
    """The header, if any, and the first entry's row. What does not fit is a title if a header or a gap follows."""
    numeric = numeric_columns(rows[len(rows) // 2 :], width)
    numeric = numeric if width - len(numeric) >= words else []
    header: Row = ()
    start, settled = 0, False
    for index, row in enumerate(rows[:_TOP_ROWS]):
        cells = list(filter(None, row))
        over_numbers = [row[column] for column in numeric if column < len(row)]
        has_number = any(_NUMBER.fullmatch(cell) for cell in over_numbers)
        has_label = any(map(_is_label, over_numbers)) and not _NUMBER.fullmatch(cells[-1])
        numbered = len(cells) > 1 and cells == [str(number) for number in range(len(cells))]  # pandas' default
        following = numbers[index + 1 : index + 3]
        set_off = bool(following) and following[0] - numbers[index] > following[-1] - following[0] >= 1
        is_phrase = len(cells) == 1 and " " in cells[0]
        if len(cells) >= words and not has_number and is_header(row):
            return row, index + 1
        if not settled and len(cells) > 1 and (numbered or (has_label and not has_number)):
            header, start, settled = row, index + 1, len(row) == width and not set_off
        elif len(row) == width and len(cells) >= words and not (is_phrase and not has_number):
            if header or has_number or words == 1 or not following:
                break
            if not _is_title(row, set_off, is_header(rows[index + 1])):
                break
            start = index + 1
        elif not header and (set_off or (is_phrase and width > 1 and start == index < len(rows) - 1)):
            start = index + 1
    return header, start


def _is_label(cell: str) -> bool:
    """Above numbers, a gap or a spreadsheet's #DIV/0! belongs to a first entry, and is no heading."""
    return cell.lower() not in NO_VALUE and not _DAMAGED_NUMBER.fullmatch(cell)


def _is_title(row: Row, set_off: bool, header_follows: bool) -> bool:
    """Of a top row that has the shape of a pair, as "My dictionary" has."""
    names_the_file = row[-1].lower() in _TITLE_ENDS and row[0].lower() not in _TITLE_ENDS
    return (names_the_file or header_follows) and (set_off or row[0][:1].isupper())
