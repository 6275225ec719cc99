"""Brackets and quotation marks: which of them have a partner."""

import re

from bertql.readers.words import Spans

_FARTHEST_PARTNER = 1000  # characters; two marks further apart are more likely two strays than a pair
_BRACKETS = dict(zip("([{<（［｛【「『《〈", ")]}>）］｝】」』》〉", strict=True))
# Languages differ in which way their quotation marks face: “a”, „a“, «a», »a«, ”a”.
_QUOTES = ['""', "''", "``", "`'", "“”", "„“", "„”", "””", "«»", "»«", "»»", "‘’", "‚‘", "‚’", "‹›", "›‹"]
_PAIRS = {*_BRACKETS.items(), *((pair[0], pair[1]) for pair in _QUOTES), ("``", "''"), ("''", "''")}
_OPENERS = frozenset(opener for opener, _ in _PAIRS)
_CLOSERS = frozenset(closer for _, closer in _PAIRS)
_MARK = re.compile("``|''|[" + re.escape("".join(sorted({*"".join(_OPENERS | _CLOSERS)}))) + "]")
_NO_MARK = re.compile(
    r"""(?<=[:;])\((?!\w) | (?<=[:;]-)\((?!\w) | (?<=\s[:;])\) | (?<=\s[:;]-)\)  # emoticons
    | <(?![^\s\d=]) | (?<=\s)>  # comparisons
    | (?<=\s)'(?:(?:s|t|d|m|re|ve|ll|em|n|til|tis)\b|\d\d(?:s\b|(?![\w'])))  # clitics and years
    | (?<=\s)'\s  # a possessive, in text with spaces between its tokens""",
    re.VERBOSE,
)
_APOSTROPHE = re.compile(r"(?<=\w)['’]\w")


def misleading_marks(text: str) -> Spans:
    """Marks that a reader without a stack would take for the start of a quotation or an aside, though they are not.

    They have no partner, or belong to a quotation that overlaps another or lies inside one with the same marks.
    """
    strays, quotations = _pair_marks(text)
    outer_mark, outer_end = "", 0
    for opener, closer in sorted(quotations):
        mark = text[slice(*opener)]
        if opener[0] >= outer_end:
            outer_mark, outer_end = mark, closer[1]
        elif mark == outer_mark or closer[1] > outer_end:
            strays += [opener, closer]
    return sorted(strays)


def _pair_marks(text: str) -> tuple[Spans, list[Spans]]:
    """The marks that could open something and have no partner, and the pairs of quotation marks."""
    unclosed: dict[str, Spans] = {}
    strays, quotations = [], []
    for match in _MARK.finditer(text):
        mark, (start, end) = match[0], match.span()
        if _APOSTROPHE.match(text, start):
            continue
        may_open, may_close = (False, False) if _NO_MARK.match(text, start) else _roles(text, mark, start, end)
        waiting = [spans for opener, spans in unclosed.items() if may_close and spans and (opener, mark) in _PAIRS]
        nearest = max(waiting, key=lambda spans: spans[-1], default=None)
        if nearest and start - nearest[-1][0] <= _FARTHEST_PARTNER:
            opener = nearest.pop()
            if text[opener[0]] not in _BRACKETS:
                quotations.append([opener, (start, end)])
        elif may_open:
            unclosed.setdefault(mark, []).append((start, end))
        elif mark in _OPENERS and not (mark == "'" and text[start - 1 : start].strip()):
            strays.append((start, end))
    return strays + [span for spans in unclosed.values() for span in spans], quotations


def _roles(text: str, mark: str, start: int, end: int) -> tuple[bool, bool]:
    """Whether a mark may open, and whether it may close. Where it could do either, the spaces around it decide."""
    if mark not in _OPENERS or mark not in _CLOSERS:
        return mark in _OPENERS, mark in _CLOSERS
    before, after = text[start - 1 : start] or " ", text[end : end + 1] or " "
    starts_word = (before.isspace() or before in "([{") and not after.isspace()
    ends_word = not before.isspace() and (after.isspace() or after in ".,;:!?)]}")
    return not ends_word or starts_word, not starts_word or after in ".,;:!?)]}"
