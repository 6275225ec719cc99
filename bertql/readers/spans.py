"""Rows that mark one span each, to contexts with that span as their only token."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from operator import itemgetter
from typing import Any, Literal

from bertql.common.errors import BertqlError
from bertql.common.marks import read_marks
from bertql.common.text import counted, normalize
from bertql.readers import lines
from bertql.readers.columns import find_column, storable_names
from bertql.readers.contexts import Context, Origin
from bertql.readers.documents import Document
from bertql.readers.headers import column_key
from bertql.readers.report import ReadReport, RowTally
from bertql.readers.words import split_spaces, split_words

Offsets = tuple[int, int]

_RANGE = re.compile(r"\s*[\[(]?\s*(-?\d+)\s*[:,]\s*(-?\d+)\s*[\])]?\s*")
_WHOLE = re.compile(r"\s*(-?\d{1,15})(?:\.0*)?\s*")
_LINE_BREAK = re.compile(r"\r*\n|\r")
_HINTS = {
    "offsets": "A span is start:end in characters of the cell, from 0, with the end exclusive.",
    "word": "SPAN WORD needs the form in the text, once. Else give offsets or a position, or write SPAN MARKED.",
    "position": "A position is one whole number, and counts the text's space-separated fields from 0.",
    "marked": 'Put one pair of brackets in each, as in "Do you [love] me?". Write [[ and ]] for literal ones.',
}


@dataclass(frozen=True)
class SpanRule:
    """Offsets have one column or two, a word or a position has one, and marked text has none."""

    kind: Literal["offsets", "word", "position", "marked"]
    columns: tuple[str, ...] = ()


class _BadSpan(ValueError):
    pass


def span_contexts(documents: Iterable[Document], rule: SpanRule, report: ReadReport | None = None) -> Iterator[Context]:
    """A context for each row, under the row's number. After a bad span, the other rows are only checked."""
    report, faults = report or ReadReport(), RowTally()
    schema, names, word_column, number = None, [], None, -1
    for number, (doc, document, is_line) in enumerate(_rows(documents, rule)):
        report.unit, report.next_context_id, report.next_doc = "line" if is_line else "row", number + 1, doc + 1
        if document.schema is not schema:
            schema, names = document.schema, [_stored_name(name, document) for name in rule.columns]
            word_column = next((name for name in schema.names if column_key(name) == "source_word"), None)
        place = f"{document.source}, line {document.row}" if is_line else document.place
        if rule.kind == "marked" and not normalize(document.cell).strip():
            if not is_line:
                report.without_text.add(place)
            continue
        try:
            text, (start, end) = _locate(document.cell, rule.kind, [document.columns[name] for name in names])
        except _BadSpan as fault:
            faults.add(f"{place}: {fault}")
            continue
        if not faults.count:
            if rule.kind != "word" and _cuts_a_word(text, start, end):
                report.cut_words.add(f'{place} ("{text[start:end][:40]}")')
            word = document.columns[word_column] if word_column else None
            words = [spelled] if word is not None and (spelled := normalize(str(word)).strip()) else None
            yield Context(number, doc, text, document, [(start, end)], words=words, origin=Origin(number, 1, True))
    if faults.count:
        raise BertqlError(f"{counted(faults.count, 'bad span')}: {faults}", _HINTS[rule.kind])
    report.total = number + 1


def _rows(documents: Iterable[Document], rule: SpanRule) -> Iterator[tuple[int, Document, bool]]:
    """With its document's number, and whether it is a line of plain text."""
    for doc, document in enumerate(documents):
        if document.row is not None:
            yield doc, document, False
        elif rule.kind != "marked":
            hint = "Name its text column with COLUMN, or all its columns with COLUMNS if it has no header."
            raise BertqlError(f"{document.source} is plain text, so it has no column {rule.columns[0]}", hint)
        else:
            for number, parts in groupby(document.lines, itemgetter(0)):
                yield doc, replace(document, row=number, cell="".join(part for _, part in parts)), True


def _stored_name(name: str, document: Document) -> str:
    names = document.schema.names
    (stored,) = storable_names([name])
    is_renamed = column_key(stored) in map(column_key, names)
    return names[find_column(stored if is_renamed else name, names, document.source, "SPAN")]


def _locate(cell: str, kind: str, values: Sequence[Any]) -> tuple[str, Offsets]:
    """The cell in normal form, and the span in that."""
    if not cell.strip():
        raise _BadSpan("there is no text")
    if len(cell) > lines.LONGEST_CONTEXT:
        raise _BadSpan(f"the text has over {lines.LONGEST_CONTEXT:,} characters")
    if any(value is None for value in values):
        raise _BadSpan(f"the {'span' if kind == 'offsets' else kind} is missing")
    match kind:
        case "word":
            text = _running_text(cell)
            return text, _only_occurrence(normalize(str(values[0])), text)
        case "position":
            fields, position = split_spaces(cell), _whole_number(values[0])
            if not 0 <= position < len(fields):
                raise _BadSpan(f"position {position} is outside a text of {counted(len(fields), 'field')}")
            return _normalized(cell, *fields[position])
        case "marked":
            try:
                marks = read_marks(cell, has_masks=False)
            except BertqlError:
                marks = None
            if marks is None or marks.marked is None:
                raise _BadSpan(f'"{cell[:40]}" does not mark exactly one span')
            return _normalized(marks.text, *marks.marked)
    start, end = _offsets(values)
    if start < 0 or max(start, end) > len(cell):
        raise _BadSpan(f"{start}:{end} is outside a text of {counted(len(cell), 'character')}")
    return _normalized(cell, start, end)


def _offsets(values: Sequence[Any]) -> Offsets:
    if len(values) == 1:
        (value,) = values
        if isinstance(value, str) and (written := _RANGE.fullmatch(value)):
            values = written.groups()
        elif isinstance(value, list) and len(value) == 2:
            values = value
        else:
            raise _BadSpan(f'"{str(value)[:40]}" is not start:end')
    return _whole_number(values[0]), _whole_number(values[1])


def _whole_number(value: Any) -> int:
    if not (written := _WHOLE.fullmatch(str(value))):
        raise _BadSpan(f'"{str(value)[:40]}" is not a whole number')
    return int(written[1])


def _only_occurrence(word: str, text: str) -> Offsets:
    if not word.strip():
        raise _BadSpan("the word is missing")
    pattern = r"\s+".join(map(re.escape, word.split()))
    matches = (match.span(1) for match in re.finditer(f"(?=({pattern}))", text, re.IGNORECASE))
    whole = (span for span in matches if not _cuts_a_word(text, *span))
    first, second = next(whole, None), next(whole, None)
    if first is None or second is not None:
        cause = "occurs more than once in" if second else "is not a whole word of"
        start = " ".join(text[:60].split()) + "…" * (len(text) > 60)  # a sheet numbers its rows otherwise
        raise _BadSpan(f'"{word[:40]}" {cause} the text "{start}"')
    return first


def _running_text(cell: str) -> str:
    """As every context has it: a line break is a space, and a blank line ends a paragraph."""
    stripped = map(str.strip, _LINE_BREAK.split(normalize(cell)))
    return "\n\n".join(" ".join(paragraph) for has_text, paragraph in groupby(stripped, bool) if has_text)


def _normalized(cell: str, start: int, end: int) -> tuple[str, Offsets]:
    """An edge moves by as much as the text before it shrinks. Spaces at the span's ends belong to no token."""
    visible = [offset for offset in range(start, end) if normalize(cell[offset]).strip()]
    if not visible:
        raise _BadSpan(f"{start}:{end} is empty")
    first, last, text = visible[0], visible[-1], _running_text(cell)
    if text == cell:
        return text, (first, last + 1)
    start = len(_running_text(cell[: first + 1])) - len(normalize(cell[first]))
    end = min(len(_running_text(cell[: last + 1])), len(text))
    return text, (max(0, min(start, end - 1)), end)


def _cuts_a_word(text: str, start: int, end: int) -> bool:
    """Two letters in a row may still be two words, in a script without spaces."""
    reach = 30

    def is_inside(edge: int) -> bool:
        if not (0 < edge < len(text) and all(unicodedata.category(c)[0] in "LNM" for c in text[edge - 1 : edge + 1])):
            return False
        offset = max(0, edge - reach)
        return any(left < edge - offset < right for left, right in split_words(text[offset : edge + reach]))

    return is_inside(start) or is_inside(end)
