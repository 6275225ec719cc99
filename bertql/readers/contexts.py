"""Documents to contexts: what the model reads at once."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, count, groupby, islice
from operator import itemgetter
from tempfile import SpooledTemporaryFile

from bertql.common.text import normalize
from bertql.readers.documents import Document
from bertql.readers.lines import LONGEST_CONTEXT
from bertql.readers.sentences import split_sentences
from bertql.readers.treebanks import TreebankSentence
from bertql.readers.words import Spans


@dataclass(frozen=True)
class Context:
    """`spans` and `labels` are set where the source brings its own tokens."""

    context_id: int
    doc: int
    text: str
    document: Document
    spans: Spans | None = None
    labels: list[dict[str, str | None]] | None = None
    first_position: int = 0  # of the first of `spans`, when they are not all the context's tokens


def make_contexts(documents: Iterable[Document], unit: str, size: int, language: str) -> Iterator[Context]:
    """Groups of `size` units, which neither overlap nor cross a paragraph. One that is too long becomes several."""
    numbers = count()
    # A line's number goes to its first context. Ids must ascend, so any others wait on disk until after the last line.
    waiting: list[tuple[int, Document]] = []
    with SpooledTemporaryFile(LONGEST_CONTEXT) as waiting_texts:
        for doc, document in enumerate(documents):
            if document.sentences is not None:
                for group in _treebank_groups(document.sentences, unit, size):
                    for sentences in _fitting(group, lambda sentence: len(sentence.text), gap=1):
                        yield _joined(next(numbers), doc, document, sentences)
            elif unit == "lines":
                for number, texts in _line_groups(document, size, numbers):
                    yield Context(number, doc, next(texts), document)
                    for text in texts:
                        waiting.append((doc, document))
                        pickle.dump(text, waiting_texts)
            else:
                for text in _texts(document, unit, size, language):
                    yield Context(next(numbers), doc, text, document)
        waiting_texts.seek(0)
        for doc, document in waiting:
            yield Context(next(numbers), doc, pickle.load(waiting_texts), document)


def _line_groups(document: Document, size: int, numbers: Iterator[int]) -> Iterator[tuple[int, Iterator[str]]]:
    """The number of each group's first line, and its text. Every line draws a number, even a blank one."""

    def grouped_lines() -> Iterator[tuple[int, str]]:
        first = None
        for _, parts in groupby(document.lines, itemgetter(0)):
            number, is_blank = next(numbers), True
            if first is None or number - first == size:
                first = number
            for _, part in parts:
                if text := normalize(part).strip():
                    is_blank = False
                    yield first, text
            if is_blank:
                first = None

    for first, lines in groupby(grouped_lines(), itemgetter(0)):
        yield first, _join(" ", map(itemgetter(1), lines))


def _texts(document: Document, unit: str, size: int, language: str) -> Iterator[str]:
    lines = (normalize(line).strip() for _, line in document.lines)
    paragraphs = (paragraph for has_text, paragraph in groupby(lines, key=bool) if has_text)
    if unit == "sentences":
        for paragraph in paragraphs:
            for sentences in _groups(split_sentences(paragraph, language), size):
                yield from filter(None, map(str.strip, _join("", sentences)))
    else:
        for group in _groups(paragraphs, size if unit == "paragraphs" else None):
            yield from _join("\n\n", (text for paragraph in group for text in _join(" ", paragraph)))


def _treebank_groups(
    sentences: Iterable[TreebankSentence], unit: str, size: int
) -> Iterator[Iterator[TreebankSentence]]:
    paragraphs = (paragraph for _, paragraph in groupby(sentences, key=lambda sentence: sentence.paragraph))
    if unit in ("sentences", "lines"):
        for paragraph in paragraphs:
            yield from _groups(paragraph, size)
    else:
        yield from map(chain.from_iterable, _groups(paragraphs, size if unit == "paragraphs" else None))


def _joined(context_id: int, doc: int, document: Document, sentences: list[TreebankSentence]) -> Context:
    spans: Spans = []
    offset = 0
    for sentence in sentences:
        spans += [(offset + start, offset + end) for start, end in sentence.spans]
        offset += len(sentence.text) + 1
    labels = [labels for sentence in sentences for labels in sentence.labels]
    return Context(context_id, doc, " ".join(sentence.text for sentence in sentences), document, spans, labels)


def _groups[Item](items: Iterable[Item], size: int | None) -> Iterator[Iterator[Item]]:
    """Lazy, so each group must be read to its end before the next."""
    remaining = iter(items)
    for first in remaining:
        yield islice(chain([first], remaining), size)


def _join(separator: str, texts: Iterable[str]) -> Iterator[str]:
    """Like `separator.join`, in as many parts as the limit on a context calls for."""
    return map(separator.join, _fitting(texts, len, len(separator)))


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
