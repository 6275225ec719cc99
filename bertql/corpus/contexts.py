"""Documents to contexts: what the model reads at once."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count, groupby, islice
from typing import TypeVar

from bertql.corpus.documents import Document
from bertql.corpus.sentences import split_sentences
from bertql.corpus.treebanks import TreebankSentence
from bertql.corpus.words import Spans
from bertql.text import normalize

Item = TypeVar("Item")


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
    """Groups of `size` units, which neither overlap nor cross a paragraph."""
    numbers = count()
    for doc, document in enumerate(documents):
        if document.sentences is not None:
            for sentences in _treebank_groups(document.sentences, unit, size):
                yield _joined(next(numbers), doc, document, sentences)
        elif unit == "lines":
            for is_blank, lines in groupby(
                zip(map(normalize, document.lines), numbers, strict=False), _numbered_is_blank
            ):
                for group in _groups(lines, size):
                    if not is_blank:
                        yield Context(group[0][1], doc, " ".join(line.strip() for line, _ in group), document)
        else:
            for text in _texts(document, unit, size, language):
                yield Context(next(numbers), doc, text, document)


def _texts(document: Document, unit: str, size: int, language: str) -> Iterator[str]:
    lines = (normalize(line).strip() for line in document.lines)
    paragraphs = (paragraph for has_text, paragraph in groupby(lines, key=bool) if has_text)
    if unit == "sentences":
        for paragraph in paragraphs:
            yield from ("".join(group).strip() for group in _groups(split_sentences(paragraph, language), size))
    else:
        joined = (" ".join(paragraph) for paragraph in paragraphs)
        yield from ("\n\n".join(group) for group in _groups(joined, size if unit == "paragraphs" else None))


def _treebank_groups(sentences: Iterable[TreebankSentence], unit: str, size: int) -> Iterator[list[TreebankSentence]]:
    paragraphs = (paragraph for _, paragraph in groupby(sentences, key=lambda sentence: sentence.paragraph))
    if unit in ("sentences", "lines"):
        for paragraph in paragraphs:
            yield from _groups(paragraph, size)
    else:
        for group in _groups(map(list, paragraphs), size if unit == "paragraphs" else None):
            yield [sentence for paragraph in group for sentence in paragraph]


def _joined(context_id: int, doc: int, document: Document, sentences: list[TreebankSentence]) -> Context:
    spans: Spans = []
    offset = 0
    for sentence in sentences:
        spans += [(offset + start, offset + end) for start, end in sentence.spans]
        offset += len(sentence.text) + 1
    labels = [labels for sentence in sentences for labels in sentence.labels]
    return Context(context_id, doc, " ".join(sentence.text for sentence in sentences), document, spans, labels)


def _groups(items: Iterable[Item], size: int | None) -> Iterator[list[Item]]:
    remaining = iter(items)
    while group := list(islice(remaining, size)):
        yield group


def _numbered_is_blank(numbered: tuple[str, int]) -> bool:
    return not numbered[0].strip()
