"""Word vectors as word2vec, fastText and GloVe write text: maybe a header of two integers, then a word a line."""

import re
from collections.abc import Iterator
from itertools import takewhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bertql.readers.decoding import zero_byte_error
from bertql.readers.paths import SourceFile

_SPACES = " \t\v\f\r"  # only ASCII separates fields: fastText's words hold non-breaking spaces
_FIELD = re.compile(f"[^{_SPACES}]+")
_HEADER = re.compile(r"([0-9]+)\s+([1-9][0-9]*)")
# Wider than what parses, so that a malformed number is never taken for part of a word.
_NUMBER_LIKE = re.compile(r"\W*(\d[\d\W]*(e\W?\d+\W*)?|nan|inf|infinity)", re.IGNORECASE)
_LAYOUT = "A line is a word and its numbers, with spaces between them and no title, heading or comment above."


# Each vector's line or row from 1, its word as it is written, and the vectors in float32.
Block = tuple[np.ndarray, list[str], np.ndarray]


def text_vectors(file: SourceFile, limit: int | None, block_size: int) -> Iterator[Block]:
    """The file's first `limit` rows, a block at a time."""
    width = count = 0
    promised = None
    for numbers, lines in _blocks(file, block_size):
        if not width:
            first = int(numbers[0])
            if header := _HEADER.fullmatch(lines[0]):
                promised, width = int(header[1]), int(header[2])
                numbers, lines = numbers[1:], lines[1:]
            else:
                width = _width_of(file, first, lines[0])
        wanted = len(lines) if limit is None else min(len(lines), limit - count)
        if promised is not None and count + wanted > promised:
            cause = f"the header promises {promised:,} words, and this is one more"
            raise file.error(numbers[promised - count], cause, "Correct the header, or remove it.")
        if wanted:
            yield _parsed(file, numbers[:wanted], lines[:wanted], width, first)
        if (count := count + wanted) == limit:
            return
    if promised is not None and count < promised:
        hint = f"If it was cut short, fetch it again. To take what is there, add LIMIT {count}."
        raise file.error(first, f"the header promises {promised:,} words, and the file has {count:,}", hint)


def _blocks(file: SourceFile, size: int) -> Iterator[tuple[np.ndarray, list[str]]]:
    """The lines that are not blank, without their outer spaces, and their numbers."""
    with file.open() as stream:
        start = 1
        while text := stream.read(size):
            text += (rest := stream.readline(size))
            lines = [line.strip(_SPACES) for line in text.removesuffix("\n").split("\n")]
            if "\0" in text:
                raise next(zero_byte_error(file.name, *pair) for pair in enumerate(lines, start) if "\0" in pair[1])
            if len(rest) == size:
                raise file.error(start + len(lines) - 1, f"over {size:,} characters long", _LAYOUT)
            if filled := [place for place, line in enumerate(lines) if line]:
                yield np.add(filled, start), [lines[place] for place in filled]
            start += len(lines)


def _width_of(file: SourceFile, number: int, line: str) -> int:
    word, tab, rest = line.partition("\t")
    word, *fields = [word, *_FIELD.findall(rest)] if tab else _FIELD.findall(line)
    width = len(list(takewhile(_NUMBER_LIKE.fullmatch, reversed(fields))))
    is_heading = word.lower() in ("word", "token") and fields == [str(column) for column in range(width)]
    if not width or is_heading:
        raise file.error(number, f'"{line[:40]}" is not a word and its vector', _LAYOUT)
    return width


def _parsed(file: SourceFile, numbers: np.ndarray, lines: list[str], width: int, first: int) -> Block:
    """The last `width` fields of a line are its vector. `first` is the line that gave the width."""
    rows = pc.ascii_split_whitespace(pa.array(lines, pa.string()))
    fields, bounds = rows.flatten(), rows.offsets.to_numpy()
    words = fields.take(bounds[:-1]).to_pylist()
    for row in np.flatnonzero(np.diff(bounds) != width + 1):
        words[row] = _word_with_spaces(file, numbers[row], lines[row], width, first)
    values = fields.take((bounds[1:, None] + np.arange(-width, 0, dtype=np.int32)).ravel())
    try:
        return numbers, words, values.cast(pa.float32()).to_numpy().reshape(-1, width)
    except pa.ArrowInvalid:
        place = _first_non_number(values)
    value = values[place].as_py()[:40]
    hint = "Write a decimal point, and only spaces between the numbers." if "," in value else _LAYOUT
    raise file.error(numbers[place // width], f'"{value}" is not a number', hint)


def _word_with_spaces(file: SourceFile, number: int, line: str, width: int, first: int) -> str:
    """Of a line with more or fewer fields than a word and a vector."""
    fields = list(_FIELD.finditer(line))
    hint = "Mend or remove the line. If it is the last one, the file may have been cut short."
    if len(fields) > width:
        last = fields[-width - 1]
        word = line[: last.end()]
        if "\t" not in word and (line[last.end()] == "\t" or not _NUMBER_LIKE.fullmatch(last[0])):
            return word
        hint = "Every line needs one word and as many numbers. If the word itself ends in a number, put a tab after it."
    found = f'"{fields[0][0][:40]}" and {len(fields) - 1:,} more'
    cause = f"{found}, where line {first} calls for a word and {width:,} numbers"
    raise file.error(number, cause, hint)


def _first_non_number(values: pa.Array) -> int:
    """Arrow does not say where a cast failed."""
    low, high = 0, len(values)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            values[low:middle].cast(pa.float32())
            low = middle
        except pa.ArrowInvalid:
            high = middle
    return low
