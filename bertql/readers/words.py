"""A context's tokens, as character spans."""

import re

from icu4py.breakers import WordBreaker

from bertql.common.text import normalize

Spans = list[tuple[int, int]]

_HYPHENS = frozenset("-\u2010\u2011")
_FIELD = re.compile(r"\S+")
_FIELD_OF_SYMBOLS = re.compile(r"(?<![^ \t])[^\w\t -~]+(?=[ \t]+\S)")
_ODD_SPACE = re.compile(r"\S([^\S \t\n]+)\S")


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


def has_blank_field(line: str) -> bool:
    """Whether other tools count a field before the last that is no token, such as a lone soft hyphen."""
    return not line.isascii() and any(not normalize(field).strip() for field in _FIELD_OF_SYMBOLS.findall(line))


def odd_space(text: str) -> str | None:
    """The first white space that parts two fields for some tools and not for others, such as a no-break space."""
    return found[1][0] if (found := _ODD_SPACE.search(text)) else None


SPLITTERS = {"words": split_words, "spaces": split_spaces}


def alone(word: str) -> tuple[str, tuple[int, int]]:
    """A word as a whole context, and its span. The space gives it the pieces it has inside a sentence."""
    return " " + word, (1, len(word) + 1)
