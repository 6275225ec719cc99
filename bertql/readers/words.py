"""A context's tokens, as character spans."""

import re

from icu4py.breakers import WordBreaker

Spans = list[tuple[int, int]]

_HYPHENS = frozenset("-\u2010\u2011")
_FIELD = re.compile(r"\S+")


def split_words(text: str) -> Spans:
    """Unicode words, with hyphenated compounds whole, and punctuation marks."""
    spans: Spans = []
    end = 0
    previous = before_previous = " "
    # Lengths are summed here because ICU's own offsets count UTF-16 units.
    for segment in WordBreaker(text, "und"):
        start, end = end, end + len(segment)
        if previous in _HYPHENS and segment[0].isalnum() and before_previous[0].isalnum():
            spans[-2:] = [(spans[-2][0], end)]
        elif not segment.isspace():
            spans.append((start, end))
        before_previous, previous = previous, segment
    return spans


def split_spaces(text: str) -> Spans:
    return [field.span() for field in _FIELD.finditer(text)]


SPLITTERS = {"words": split_words, "spaces": split_spaces}


def alone(word: str) -> tuple[str, tuple[int, int]]:
    """A word as a whole context, and its span. The space gives it the pieces it has inside a sentence."""
    return " " + word, (1, len(word) + 1)
