"""Files with a token a line: CoNLL-U, and any other whose COLUMNS include `form`, such as CoNLL-2003."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Any

import pyarrow as pa
from conllu.exceptions import ParseException
from conllu.parser import parse_id_value

from bertql.common.errors import BertqlError
from bertql.common.text import normalize
from bertql.readers import delimited
from bertql.readers.columns import BUILT_IN_COLUMNS, storable_names
from bertql.readers.delimited import Cells, Layout, Row
from bertql.readers.headers import column_key, repeats_columns
from bertql.readers.paths import SPREADSHEET_SUFFIXES, TYPED_SUFFIXES, SourceFile
from bertql.readers.words import Spans

Labels = dict[str, Any]
Token = tuple[str, Labels, bool]  # its form, its labels, and whether a space follows

LABEL_RESERVED = BUILT_IN_COLUMNS | {"id"}
_TEXT_LABELS = ("lemma", "upos", "xpos", "feats", "deprel", "misc")
CONLLU_SCHEMA = pa.schema([*((name, pa.string()) for name in _TEXT_LABELS), ("head", pa.int32())])
_CONLLU_FIELDS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_MARKER = re.compile(r"#\s*(newdoc|newpar)\b")
_SAMPLED_LINES = 500


@dataclass(frozen=True)
class TaggedSentence:
    text: str
    spans: Spans
    labels: list[Labels]
    document: int = 0
    paragraph: int = 0
    has_blank_field: bool = False  # a token before the last was left out


def is_treebank(file: SourceFile) -> bool:
    if file.suffix in (".conllu", ".conll"):
        return True
    return file.suffix not in TYPED_SUFFIXES and "form" in map(str.lower, file.columns or ())


def read_treebank(file: SourceFile) -> tuple[pa.Schema, Iterator[Iterator[TaggedSentence]]]:
    """The labels' types, and the sentences of each document."""
    if file.columns:
        if "form" not in map(str.lower, file.columns):
            raise BertqlError(f"{file.name} has a token a line", "In COLUMNS, call the column of tokens form.")
        places = [place for place, name in enumerate(file.columns) if name.lower() not in ("form", "_")]
        names = storable_names([file.columns[place] for place in places], LABEL_RESERVED | {"file"})
        schema = pa.schema([(name, pa.string()) for name in names])
        sentences = _column_sentences(file, file.columns, dict(zip(names, places, strict=True)))
    else:
        schema, sentences = CONLLU_SCHEMA, _conllu_sentences(file)
    return schema, (document for _, document in groupby(sentences, key=lambda sentence: sentence.document))


def tagged_sentence(tokens: Iterable[Token], document: int = 0, paragraph: int = 0) -> TaggedSentence:
    """A token with no visible form is left out, with its labels."""
    spans: Spans = []
    parts, labels, offset = [], [], 0
    has_blank_field = False
    for place, (written, own_labels, is_spaced) in enumerate(tokens):
        if form := normalize(written).strip():
            has_blank_field = place > len(spans)
            spans.append((offset, offset + len(form)))
            labels.append(own_labels)
            parts.append(form + " " * is_spaced)
            offset += len(parts[-1])
    return TaggedSentence("".join(parts).rstrip(), spans, labels, document, paragraph, has_blank_field)


def _label(value: str) -> str | None:
    return unicodedata.normalize("NFC", value.strip()) or None


def _column_sentences(file: SourceFile, columns: tuple[str, ...], labels: dict[str, int]) -> Iterator[TaggedSentence]:
    lines = list(islice(delimited.table_lines(file), _SAMPLED_LINES))
    separator, top = delimited.stated_separator(file, lines)
    layout = Layout(separator or delimited.common_separator(file, lines, is_list=False), len(columns), top=top)
    quoted = delimited.is_csv_mark(layout.separator) or file.suffix in SPREADSHEET_SUFFIXES
    form = [name.lower() for name in columns].index("form")
    for document, rows in _token_rows(delimited.split_rows(file, layout, quoted, padded=False), columns):
        tokens = (
            (cells[form], {name: _label(cells[place]) for name, place in labels.items()}, True)
            for _, cells in delimited.fitted(file, rows, layout)
        )
        if (sentence := tagged_sentence(tokens, document)).spans:
            yield sentence


def _token_rows(rows: Iterable[Row], columns: Cells) -> Iterator[tuple[int, list[Row]]]:
    """Each sentence's document and rows. Only the top row can be a header with other names where COLUMNS has _."""
    document, header = 0, None
    kept: list[Row] = []
    for number, cells in rows:
        if (is_blank := not any(map(str.strip, cells))) or cells[0].startswith("-DOCSTART-"):
            yield document, kept
            document, kept = document + (not is_blank), []
        elif kept:
            kept.append((number, cells))
        elif re.match(r"#\s*newdoc\b", " ".join(cells)):
            document += 1
        elif not _is_comment(cells, len(columns)):
            header = header or list(map(column_key, cells if repeats_columns(cells, columns) else columns))
            if len(cells) == 1 or list(map(column_key, cells)) != header:
                kept.append((number, cells))
    yield document, kept


def _is_comment(cells: Cells, width: int) -> bool:
    return (cells[0] == "#" or cells[0][:2] == "# ") and (len(cells) != width or cells[2:3] == ("=",))


def _conllu_sentences(file: SourceFile) -> Iterator[TaggedSentence]:
    document = paragraph = 0
    for is_blank, block in groupby(enumerate(delimited.table_lines(file), 1), key=lambda pair: not pair[1].strip()):
        if is_blank:
            continue
        lines = list(block)
        markers = {marker[1] for _, line in lines if (marker := _MARKER.match(line))}
        document += "newdoc" in markers
        paragraph += "newpar" in markers
        if tokens := _parse(file, lines):
            yield tagged_sentence(_surface(tokens), document, paragraph)


def _parse(file: SourceFile, lines: list[tuple[int, str]]) -> list[Any]:
    tokens, seen = [], set()
    for number, line in lines:
        if line.startswith("#"):
            continue
        try:
            fields = line.rstrip().split("\t")
            if len(fields) != len(_CONLLU_FIELDS) or (identifier := parse_id_value(fields[0])) is None:
                raise ParseException(f"{len(fields)} columns, the first being {fields[0][:20]}")
            tokens.append(dict(zip(_CONLLU_FIELDS, fields, strict=True), id=identifier))
        except ParseException as error:
            hint = (
                "A token has ten columns separated by tabs, and starts with its number. "
                "For another layout, name its columns, as in COLUMNS form, pos, chunk, ner."
            )
            raise file.error(number, f"not a CoNLL-U token ({error})", hint) from error
        if identifier in seen:
            raise file.error(
                number, f"a second token {fields[0]} in one sentence", "Put a blank line between sentences."
            )
        seen.add(identifier)
    return tokens


def _surface(tokens: list[Any]) -> Iterator[Token]:
    """A multiword token stands for its words, whose labels are joined by "+". Empty nodes have no surface."""
    words = {token["id"]: token for token in tokens if isinstance(token["id"], int)}
    for token in tokens:
        first, kind, last = token["id"] if isinstance(token["id"], tuple) else (token["id"], "-", token["id"])
        numbers = range(first, min(last, first + len(words)) + 1) if kind == "-" else range(0)
        if parts := [words.pop(number) for number in numbers if number in words]:
            values = {name: "+".join(part[name] for part in parts if part[name] != "_") for name in _TEXT_LABELS}
            labels: Labels = {name: unicodedata.normalize("NFC", value) or None for name, value in values.items()}
            heads = (int(part["head"]) for part in parts if part["head"].isdecimal() and len(part["head"]) < 10)
            labels["head"] = next((head for head in heads if head not in numbers), None)
            yield token["form"], labels, "SpaceAfter=No" not in token["misc"].split("|")
