"""Lines of bounded length, so that a text without line breaks is never held whole."""

from collections.abc import Iterator
from itertools import count
from typing import IO

from bertql.readers.words import split_words

LONGEST_CONTEXT = 1_000_000  # characters, and so also the longest line or sentence
_CUT_REACH = 2000

# A line's number from 1, and its text. A line that is too long comes as several, with one number.
Line = tuple[int, str]


def read_lines(stream: IO[str]) -> Iterator[Line]:
    for number in count(1):
        if not (text := stream.readline(LONGEST_CONTEXT + 1)):
            return
        while len(text) > LONGEST_CONTEXT and not text.endswith("\n"):
            part, text = cut(text)
            yield number, part
            text += stream.readline(LONGEST_CONTEXT + 1 - len(text))
        yield number, text.removesuffix("\n")


def cut(text: str) -> tuple[str, str]:
    """As much as fits a context, and the rest. They part after a space, or else between two words if there are two."""
    start = max(0, LONGEST_CONTEXT - _CUT_REACH)
    end = text.rfind(" ", start, LONGEST_CONTEXT + 1) + 1
    if not end:
        # The middle of the stretch, because its first and last words are broken off.
        words = split_words(text[start:LONGEST_CONTEXT])
        end = start + words[len(words) // 2][0] if len(words) > 1 else LONGEST_CONTEXT
    return text[:end], text[end:]
