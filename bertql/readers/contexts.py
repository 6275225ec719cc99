"""Documents to contexts: what the model reads at once."""

import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, groupby, islice, pairwise
from operator import itemgetter
from tempfile import SpooledTemporaryFile
from typing import Any, NamedTuple

from bertql.common.text import normalize
from bertql.readers.documents import FILE_SCHEMA, Document
from bertql.readers.lines import LONGEST_CONTEXT, Line
from bertql.readers.report import ReadReport
from bertql.readers.sentences import split_sentences
from bertql.readers.treebanks import CONLLU_SCHEMA, Labels, TaggedSentence
from bertql.readers.words import Spans, has_blank_field


class Origin(NamedTuple):
    """The rows, lines or treebank sentences that a context comes from, counted from 0 over the whole source."""

    row: int
    rows: int
    is_whole: bool  # no other context has any of their text


@dataclass(frozen=True)
class Context:
    """`spans`, `labels` and `words` are set where the source brings its own tokens."""

    context_id: int
    doc: int
    text: str
    document: Document
    spans: Spans | None = None
    labels: list[Labels] | None = None
    first_position: int = 0  # of the first of `spans`, when they are not all the context's tokens
    words: list[str] | None = None
    origin: Origin | None = None
    has_blank_field: bool = False  # in the source, so that later tokens have other positions there

    def content(self, format_1: bool = False) -> tuple[Any, ...]:
        """What a build's fingerprint covers, or what it covered in a store of format 1."""
        document, labels = self.document, self.labels
        columns = None if document.schema is FILE_SCHEMA else document.columns  # a renamed file holds the same data
        if format_1 and document.format_1_names:
            columns = dict(zip(document.format_1_names, document.columns.values(), strict=True))
        if format_1 and labels and document.label_schema is CONLLU_SCHEMA:
            labels = [{name: value for name, value in token.items() if name != "head"} for token in labels]
        return self.context_id, self.doc, self.text, columns, self.spans, labels  # `words` are among the columns


class _Passage(NamedTuple):
    """Text from a document's lines or sentences `first` to `last`, counted from 0."""

    first: int
    last: int
    text: str
    spans: Spans | None = None
    labels: list[Labels] | None = None
    is_overflow: bool = False  # it follows the first context of its lines


class _Counter[Item: str | TaggedSentence]:
    """Iterates over numbered items, and remembers the last number, and those of the items with a blank field."""

    def __init__(self, items: Iterable[tuple[int, Item]]) -> None:
        self.items, self.count = items, 0
        self._with_blank_field: set[int] = set()

    def __iter__(self) -> Iterator[tuple[int, Item]]:
        for self.count, item in self.items:  # noqa: B020
            if item.has_blank_field if isinstance(item, TaggedSentence) else has_blank_field(item):
                self._with_blank_field.add(self.count - 1)
            yield self.count - 1, item

    def has_blank_field(self, passage: _Passage) -> bool:
        return not self._with_blank_field.isdisjoint(range(passage.first, passage.last + 1))


def make_contexts(
    documents: Iterable[Document], unit: str, size: int, language: str, report: ReadReport | None = None
) -> Iterator[Context]:
    """Groups of `size` units, which neither overlap nor cross a paragraph. One that is too long becomes several."""
    report, next_row = report or ReadReport(), 0
    # A line's number goes to its first context. Ids must ascend, so any others wait on disk until after the last line.
    waiting: list[tuple[int, Document, Origin]] = []
    with SpooledTemporaryFile(LONGEST_CONTEXT) as waiting_texts:
        for doc, document in enumerate(documents):
            is_row, by_line = document.row is not None, unit == "lines" and document.sentences is None
            report.unit = "row" if is_row else "line" if document.sentences is None else "sentence"
            items: _Counter[Any] = _Counter(
                document.lines if document.sentences is None else enumerate(document.sentences, 1)
            )
            if document.sentences is not None:
                passages = _tagged_passages(items, unit, size)
            else:
                passages = _line_passages(items, size) if by_line else _text_passages(items, unit, size, language)
            origin = None
            for passage, origin in _with_origins(passages, next_row, is_row):
                if passage.is_overflow:
                    waiting.append((doc, document, origin))
                    pickle.dump(passage.text, waiting_texts)
                    continue
                number = report.next_context_id + (passage.first if by_line else 0)
                report.next_context_id += not by_line
                yield Context(
                    number,
                    doc,
                    passage.text,
                    document,
                    passage.spans,
                    passage.labels,
                    origin=origin,
                    has_blank_field=items.has_blank_field(passage),
                )
            if is_row and origin is None:
                report.without_text.add(document.place)
            report.next_context_id += items.count if by_line else 0
            report.next_doc = doc + 1
            next_row += 1 if is_row else items.count
        report.total = next_row
        waiting_texts.seek(0)
        for doc, document, origin in waiting:
            report.next_context_id += 1
            yield Context(report.next_context_id - 1, doc, pickle.load(waiting_texts), document, origin=origin)


def _with_origins(passages: Iterator[_Passage], row: int, is_row: bool) -> Iterator[tuple[_Passage, Origin]]:
    shares_start = False
    for passage, following in pairwise(chain(passages, [None])):
        assert passage is not None
        shares_end = following is not None and (is_row or following.first == passage.last)
        first, last = (0, 0) if is_row else (passage.first, passage.last)
        yield passage, Origin(row + first, last - first + 1, not (shares_start or shares_end))
        shares_start = shares_end


def _line_passages(lines: Iterable[Line], size: int) -> Iterator[_Passage]:
    def grouped_lines() -> Iterator[tuple[int, _Passage]]:
        first = None
        for number, parts in groupby(lines, itemgetter(0)):
            is_blank = True
            if first is None or number - first == size:
                first = number
            for _, part in parts:
                if text := normalize(part).strip():
                    is_blank = False
                    yield first, _Passage(number, number, text)
            if is_blank:
                first = None

    for _, group in groupby(grouped_lines(), itemgetter(0)):
        for index, passage in enumerate(_join(" ", map(itemgetter(1), group))):
            yield passage._replace(is_overflow=True) if index else passage


def _text_passages(lines: Iterable[Line], unit: str, size: int, language: str) -> Iterator[_Passage]:
    stripped = (_Passage(number, number, normalize(line).strip()) for number, line in lines)
    paragraphs = (paragraph for has_text, paragraph in groupby(stripped, lambda line: bool(line.text)) if has_text)
    if unit == "sentences":
        for paragraph in paragraphs:
            for sentences in _groups(_sentences(paragraph, language), size):
                yield from (_Passage(*one[:2], text) for one in _join("", sentences) if (text := one.text.strip()))
    else:
        for group in _groups(paragraphs, size if unit == "paragraphs" else None):
            yield from _join("\n\n", (passage for paragraph in group for passage in _join(" ", paragraph)))


def _sentences(paragraph: Iterable[_Passage], language: str) -> Iterator[_Passage]:
    ends: deque[tuple[int, int]] = deque()  # of each unfinished line in the running text, with its number

    def texts() -> Iterator[str]:
        end = -1
        for line in paragraph:
            end += len(line.text) + 1
            ends.append((end, line.first))
            yield line.text

    def line_at(offset: int) -> int:
        while len(ends) > 1 and ends[0][0] <= offset:
            ends.popleft()
        return ends[0][1]

    start = 0
    for sentence in split_sentences(texts(), language):
        yield _Passage(line_at(start), line_at(start + len(sentence.rstrip()) - 1), sentence)
        start += len(sentence)


def _tagged_passages(sentences: Iterable[tuple[int, TaggedSentence]], unit: str, size: int) -> Iterator[_Passage]:
    paragraphs = (paragraph for _, paragraph in groupby(sentences, key=lambda numbered: numbered[1].paragraph))
    if unit in ("sentences", "lines"):
        groups = (group for paragraph in paragraphs for group in _groups(paragraph, size))
    else:
        groups = (chain.from_iterable(group) for group in _groups(paragraphs, size if unit == "paragraphs" else None))
    for group in groups:
        for run in _fitting(group, lambda numbered: len(numbered[1].text), gap=1):
            spans: Spans = []
            offset = 0
            for _, sentence in run:
                spans += [(offset + start, offset + end) for start, end in sentence.spans]
                offset += len(sentence.text) + 1
            labels = [labels for _, sentence in run for labels in sentence.labels]
            yield _Passage(run[0][0], run[-1][0], " ".join(sentence.text for _, sentence in run), spans, labels)


def _groups[Item](items: Iterable[Item], size: int | None) -> Iterator[Iterator[Item]]:
    """Lazy, so each group must be read to its end before the next."""
    remaining = iter(items)
    for first in remaining:
        yield islice(chain([first], remaining), size)


def _join(separator: str, passages: Iterable[_Passage]) -> Iterator[_Passage]:
    """Like `separator.join`, in as many parts as the limit on a context calls for."""
    for run in _fitting(passages, lambda passage: len(passage.text), len(separator)):
        yield run[0] if len(run) == 1 else _Passage(run[0].first, run[-1].last, separator.join(p.text for p in run))


def _fitting[Item](items: Iterable[Item], length: Callable[[Item], int], gap: int) -> Iterator[list[Item]]:
    """The longest runs that fit a context, with `gap` characters between their items."""
    run: list[Item] = []
    used = 0
    for item in items:
        if run and used + length(item) > LONGEST_CONTEXT:
            yield run
            run, used = [], 0
        run.append(item)
        used += length(item) + gap
    if run:
        yield run
