"""CoNLL-U sentences with their surface tokens and labels."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from conllu.exceptions import ParseException
from conllu.parser import parse_id_value

from bertql.common.errors import BertqlError
from bertql.common.text import normalize
from bertql.readers.paths import SourceFile
from bertql.readers.words import Spans

LABELS = ("lemma", "upos", "xpos", "feats", "deprel", "misc")
_FIELDS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_MARKER = re.compile(r"#\s*(newdoc|newpar)\b")


@dataclass(frozen=True)
class TreebankSentence:
    text: str
    spans: Spans
    labels: list[dict[str, str | None]]
    document: int
    paragraph: int


def read_treebank(file: SourceFile) -> Iterator[Iterator[TreebankSentence]]:
    """The sentences of each `# newdoc`."""
    return (sentences for _, sentences in groupby(_sentences(file), key=lambda sentence: sentence.document))


def _sentences(file: SourceFile) -> Iterator[TreebankSentence]:
    document = paragraph = 0
    with file.open() as stream:
        for is_blank, numbered in groupby(enumerate(stream, 1), key=lambda pair: not pair[1].strip()):
            if is_blank:
                continue
            numbers, lines = zip(*numbered, strict=True)
            markers = {marker[1] for line in lines if (marker := _MARKER.match(line))}
            document += "newdoc" in markers
            paragraph += "newpar" in markers
            if tokens := _parse(file, numbers, lines):
                yield TreebankSentence(*_surface(tokens), document, paragraph)


def _parse(file: SourceFile, numbers: tuple[int, ...], lines: tuple[str, ...]) -> list[Any]:
    tokens, seen = [], set()
    for number, line in zip(numbers, lines, strict=True):
        if line.startswith("#"):
            continue
        try:
            fields = line.rstrip().split("\t")
            if len(fields) != len(_FIELDS) or (identifier := parse_id_value(fields[0])) is None:
                raise ParseException(f"{len(fields)} columns, the first being {fields[0][:20]}")
            tokens.append(dict(zip(_FIELDS, fields, strict=True), id=identifier))
        except ParseException as error:
            raise BertqlError(
                f"{file.name}, line {number}: not a CoNLL-U token ({error})",
                "A token has ten columns separated by tabs, and starts with its number.",
            ) from error
        if identifier in seen:
            raise BertqlError(
                f"{file.name}, line {number}: a second token {fields[0]} in one sentence",
                "Put a blank line between sentences.",
            )
        seen.add(identifier)
    return tokens


def _surface(tokens: list[Any]) -> tuple[str, Spans, list[dict[str, str | None]]]:
    """A multiword token stands for its words, whose labels are joined by "+". Empty nodes have no surface."""
    words = {token["id"]: token for token in tokens if isinstance(token["id"], int)}
    text, spans, labels = "", [], []
    for token in tokens:
        first, kind, last = token["id"] if isinstance(token["id"], tuple) else (token["id"], "-", token["id"])
        numbers = range(first, min(last, first + len(words)) + 1) if kind == "-" else ()
        parts = [words.pop(number) for number in numbers if number in words]
        if not parts or not (form := normalize(token["form"]).strip()):
            continue
        spans.append((len(text), len(text) + len(form)))
        values = {name: "+".join(part[name] for part in parts if part[name] != "_") for name in LABELS}
        labels.append({name: unicodedata.normalize("NFC", value) or None for name, value in values.items()})
        text += form if "SpaceAfter=No" in token["misc"].split("|") else form + " "
    return text.rstrip(), spans, labels
