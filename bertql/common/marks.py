"""The brackets in a text: one marked span, any number of [MASK], and [[ and ]] for literal brackets."""

import re
from dataclasses import dataclass

from bertql.common.errors import BertqlError, Span

MASK = "[MASK]"
# In an odd run of brackets the mark is the innermost, so [[[word]]] marks a word that stands in literal brackets.
_CLOSING = r"\](?=(?:\]\])*+(?!\]))"
_BRACKETS = re.compile(rf"\[\[|\[|{_CLOSING}|\]\]")
_WITH_MASKS = re.compile(rf"\[MASK{_CLOSING}|{_BRACKETS.pattern}")

type Extent = tuple[int, int]


@dataclass(frozen=True)
class MarkedText:
    """`text` is without its marking brackets. Each of `masks` is where it spells [MASK] for the model's mask token."""

    text: str
    marked: Extent | None
    masks: tuple[Extent, ...] = ()


def read_marks(written: str, span: Span | None = None, has_masks: bool = True) -> MarkedText:
    """A lone [MASK] is the marked span where there is no other. In a corpus it is no mask, but a marked word."""
    text, marks, masks = _unescaped(written, has_masks, keep_marks=False)
    hint = 'Put one pair of brackets around the word, as in "Do you [love] me?". Write [[ and ]] for literal ones.'
    if not marks and len(masks) > 1:
        hint = 'Keep one [MASK], or mark a word beside them: "The [doctor] said [MASK] left [MASK]."'
        raise BertqlError("the text has several masks, and marks no span", hint, span)
    if not marks:
        return MarkedText(text, next(iter(masks), None), masks)
    if [mark for mark, _ in marks] != ["[", "]"] or not (inside := text[marks[0][1] : marks[1][1]]).strip():
        raise BertqlError("the text must mark exactly one span", hint, span)
    start = marks[0][1] + len(inside) - len(inside.lstrip())
    return MarkedText(text, (start, start + len(inside.strip())), masks)


def read_masks(written: str) -> MarkedText:
    """For a text that is read whole: it has nothing to mark, so a single bracket is text."""
    text, _, masks = _unescaped(written, has_masks=True, keep_marks=True)
    return MarkedText(text, None, masks)


def _unescaped(
    written: str, has_masks: bool, keep_marks: bool
) -> tuple[str, list[tuple[str, int]], tuple[Extent, ...]]:
    text, position, marks, masks = "", 0, [], []
    for bracket in (_WITH_MASKS if has_masks else _BRACKETS).finditer(written):
        text, position = text + written[position : bracket.start()], bracket.end()
        if bracket[0] == MASK:
            masks.append((len(text), len(text := text + MASK)))
        elif len(bracket[0]) == 2 or keep_marks:
            text += bracket[0][0]
        else:
            marks.append((bracket[0], len(text)))
    return text + written[position:], marks, tuple(masks)
