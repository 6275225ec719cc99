"""Lines of bounded length, so that a text without line breaks is never held whole."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from io import StringIO
from itertools import count
from typing import IO

from bertql.common.errors import BertqlError
from bertql.readers.decoding import zero_byte_error
from bertql.readers.paths import SourceFile, line_ending
from bertql.readers.words import split_words

LONGEST_CONTEXT = 1_000_000  # characters, and so also the longest line or sentence
_CUT_REACH = 2000
_COUNTABLE_BYTES = 1 << 29
_COMPRESSED_WEIGHT = 16  # how much longer a compressed byte takes to count
_STRAY_RETURN = re.compile(r"(?<!\s)[^\S\r]*+\r\s*")

# A line's number from 1, and its text. A line that is too long comes as several, with one number.
Line = tuple[int, str]


def file_lines(file: SourceFile) -> Iterator[Line]:
    with file.open() as stream:
        for number, text in _read_lines(stream):
            if "\0" in text:
                raise zero_byte_error(file.name, number, text)
            yield number, text


def cell_lines(cell: str) -> Iterable[Line]:
    """An empty cell is a blank line."""
    if len(cell) <= LONGEST_CONTEXT and "\n" not in cell and "\r" not in cell:
        return [(1, cell)]
    return _read_lines(StringIO(cell, newline=line_ending(cell)))


def count_lines(files: Sequence[SourceFile]) -> int | None:
    """None where that would take more than a second or two, or a file is damaged."""
    if not all(file.is_local for file in files):
        return None
    sizes = (file.filesystem.size(file.path) * (_COMPRESSED_WEIGHT if file.compression else 1) for file in files)
    if sum(sizes) > _COUNTABLE_BYTES:
        return None
    total = 0
    for file in files:
        block = "\n"
        try:
            with file.open() as stream:
                for block in iter(partial(stream.read, 1 << 20), ""):
                    total += block.count("\n")
        except BertqlError:  # which a reader that stops early never meets
            return None
        total += not block.endswith("\n")
    return total


def _read_lines(stream: IO[str]) -> Iterator[Line]:
    for number in count(1):
        if not (text := stream.readline(LONGEST_CONTEXT + 1)):
            return
        while len(text) > LONGEST_CONTEXT and not text.endswith("\n"):
            part, text = cut(text)
            yield number, _unbroken(part)
            text += stream.readline(LONGEST_CONTEXT + 1 - len(text))
        yield number, _unbroken(text.rstrip("\r\n"))


def _unbroken(line: str) -> str:
    return _STRAY_RETURN.sub(" ", line) if "\r" in line else line


def cut(text: str) -> tuple[str, str]:
    """As much as fits a context, and the rest. They part after a space, or else between two words if there are two."""
    start = max(0, LONGEST_CONTEXT - _CUT_REACH)
    end = text.rfind(" ", start, LONGEST_CONTEXT + 1) + 1
    if not end:
        # The middle of the stretch, because its first and last words are broken off.
        words = split_words(text[start:LONGEST_CONTEXT])
        end = start + words[len(words) // 2][0] if len(words) > 1 else LONGEST_CONTEXT
    return text[:end], text[end:]
