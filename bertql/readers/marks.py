"""Text in which [brackets] mark a span."""

import re

from bertql.common.errors import BertqlError

# In an odd run of brackets the mark is the innermost, so [[[word]]] marks a word that stands in literal brackets.
_BRACKETS = re.compile(r"\[\[|\[|\](?=(?:\]\])*+(?!\]))|\]\]")
MARKING_HINT = 'Put one pair of brackets around the word, as in "Do you [love] me?". Write [[ and ]] for literal ones.'


def marked_span(text: str) -> tuple[str, tuple[int, int] | None]:
    """The text without its marking brackets, and where they stood."""
    plain, position, marks = "", 0, []
    for bracket in _BRACKETS.finditer(text):
        plain, position = plain + text[position : bracket.start()], bracket.end()
        if len(bracket[0]) == 2:
            plain += bracket[0][0]
        else:
            marks.append((bracket[0], len(plain)))
    plain += text[position:]
    if not marks:
        return plain, None
    if [mark for mark, _ in marks] != ["[", "]"] or not plain[marks[0][1] : marks[1][1]].strip():
        raise BertqlError("the text must mark exactly one span", MARKING_HINT)
    marked = plain[marks[0][1] : marks[1][1]]
    start = marks[0][1] + len(marked) - len(marked.lstrip())
    return plain, (start, start + len(marked.strip()))
