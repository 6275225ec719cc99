"""What may be typed next. The grammar tells which kinds of thing, and the store tells their names."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Protocol

from lark import UnexpectedInput

from bertql.common.text import as_typed, normalize, printable
from bertql.language.boundaries import mask_sql
from bertql.language.drafts import SQL_KEYWORDS, owners, scan_draft, starts_statement
from bertql.language.grammar import keywords, lark_parser, leading_words
from bertql.language.scanner import Token

MAX_WORDS = 200
_SQL_STATEMENTS = ("CREATE", "DESCRIBE", "EXPLAIN", "FROM", "SELECT", "SUMMARIZE", "WITH")
_TERMINAL_KEYWORDS = {"_MEAN_OF": "MEAN", "_IF_EXISTS": "IF EXISTS"}


class NamedCollection(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def parts(self) -> Iterable[str]: ...


class Names(Protocol):
    """The part of a connection that completion asks."""

    def collections(self) -> Sequence[NamedCollection]: ...
    def table_names(self) -> Sequence[str]: ...
    def model_aliases(self) -> Sequence[str]: ...
    def words(self, collection: str) -> Sequence[str]: ...
    def label_columns(self, collection: str) -> Sequence[str]: ...


@dataclass(frozen=True)
class Suggestion:
    text: str
    kind: str
    replaces: int = 0  # characters before the cursor


def complete(text: str, names: Names, parameters: Iterable[str] = ()) -> list[Suggestion]:
    """Suggestions for a cursor at the end of `text`."""
    tokens = scan_draft(text)
    last = tokens[-1] if tokens else Token("", "", 0, 0)
    if last.kind == "unclosed":
        return _in_string(tokens, names) if last.text[0] in "\"'" else []
    if "--" in text[last.end :].rpartition("\n")[2]:
        return []
    typed = ""
    if last.end == len(text) and (last.kind in ("word", "parameter") or last.text == "$"):
        typed = tokens.pop().text
    options = _each("parameter", (f"${name}" for name in parameters)) if typed[:1] == "$" else _options(tokens, names)
    matches = {option: kind for option, kind in options if option.lower().startswith(typed.lower())}
    return [
        Suggestion(as_typed(option) if kind == "column" else option, kind, len(typed))
        for option, kind in matches.items()
    ]


def complete_path(typed: str) -> list[Suggestion]:
    folder, prefix = os.path.split(typed)
    try:
        entries = sorted(os.scandir(os.path.expanduser(folder) or "."), key=lambda entry: entry.name)
    except OSError, ValueError:
        return []
    return [
        Suggestion(name + "/", "folder", len(prefix)) if os.path.isdir(entry) else Suggestion(name, "file", len(prefix))
        for entry in entries
        if (name := entry.name).startswith(prefix) and (prefix or name[0] != ".") and printable(name) == name
    ]


def next_keywords(statement: str) -> list[str]:
    """The keywords that may follow a bertql statement, whole or begun."""
    return keywords(_accepted(scan_draft(statement)))


def _in_string(tokens: Sequence[Token], names: Names) -> list[Suggestion]:
    quote, typed = tokens[-1].text[0], tokens[-1].text[1:]
    meant = typed.replace(quote * 2, quote)
    if len(tokens) > 2 and tokens[-2].text == ":":
        prefix = normalize(meant).lower()
        words = (word for word in names.words(_collection_of(tokens[:-2])) if word.lower().startswith(prefix))
        found = [Suggestion(word, "word", len(meant)) for word in islice(words, MAX_WORDS) if printable(word) == word]
    else:
        found = complete_path(meant)
    return [
        Suggestion(
            option.text.replace(quote, quote * 2) + ("" if option.kind == "folder" else quote),
            option.kind,
            option.replaces + meant.count(quote, len(meant) - option.replaces),
        )
        for option in found
    ]


def _options(tokens: Sequence[Token], names: Names) -> Iterator[tuple[str, str]]:
    if starts_statement(tokens, len(tokens)):
        yield from _each("keyword", sorted({*keywords(_accepted([])), *_SQL_STATEMENTS}))
    elif tokens[-1].text == "@":
        yield from _each("model", names.model_aliases())
    elif tokens[-1].text == "." and len(tokens) > 1:
        owner = _collection_of(tokens[:-1])
        yield from _each(
            "table", (part for found in names.collections() if found.name == owner for part in found.parts)
        )
    elif (verb := owners(tokens)[-1]) is not None:
        yield from _bertql_options(tokens[verb:], names)
    else:
        yield from _sql_options(tokens, names)


def _bertql_options(tokens: Sequence[Token], names: Names) -> Iterator[tuple[str, str]]:
    accepted = _accepted(tokens)
    if "NAME" in accepted:
        # The grammar has one terminal for all names. A reference is the one that a dot may follow.
        if "DOT" in _accepted(tokens, " name"):
            yield from _each("collection", (found.name for found in names.collections()))
            yield from _each("table", names.table_names() if "SUBQUERY" in accepted else ())
        elif _list_keyword(tokens) == "MODEL":
            yield from _each("model", names.model_aliases())
        elif _list_keyword(tokens) in ("PER", "FOR", "BY", "UNIT"):
            mentioned = {token.text.lower() for token in tokens}.intersection(
                found.name for found in names.collections()
            )
            yield from _each("column", (column for name in sorted(mentioned) for column in names.label_columns(name)))
    spelled = {keyword for terminal, keyword in _TERMINAL_KEYWORDS.items() if terminal in accepted}
    yield from _each("keyword", sorted({*keywords(accepted), *spelled}))
    if tokens[-1].text == "(" and "SUBQUERY" in _accepted(tokens[:-1]):
        yield from _each("keyword", ("SELECT", *leading_words("query")))
    if [token.key for token in tokens] in (["DROP"], ["SHOW"]):  # SQL starts with these too
        yield ("TABLE" if tokens[0].key == "DROP" else "TABLES"), "keyword"


def _sql_options(tokens: Sequence[Token], names: Names) -> Iterator[tuple[str, str]]:
    expects_table = tokens[-1].key in ("FROM", "JOIN", "TABLE", "DESCRIBE", "SUMMARIZE")
    if expects_table or tokens[-1].text == ",":
        yield from _each("table", names.table_names())
        for found in names.collections():
            yield from _each("table", (f"{found.name}.{part}" for part in found.parts))
    if tokens[-1].text == "(" and len(tokens) > 1 and tokens[-2].key in ("FROM", "JOIN", "AS", "ASSERT"):
        yield from _each("keyword", ("SELECT", *leading_words("query")))
    elif not expects_table:
        yield from _each("keyword", sorted(SQL_KEYWORDS))


def _accepted(tokens: Sequence[Token], then: str = "") -> set[str]:
    """The terminals that may follow the start of a bertql statement."""
    parser = lark_parser().parse_interactive((mask_sql(tokens)[0] if tokens else "") + then)
    try:
        parser.exhaust_lexer()
    except UnexpectedInput:
        return set()
    return set(parser.accepts())


def _collection_of(tokens: Sequence[Token]) -> str:
    """The first name of the reference that the tokens end with: en in en.tokens@base."""
    index = len(tokens) - 1
    while index > 1 and tokens[index - 1].text in (".", "@"):
        index -= 2
    return tokens[index].unquoted.lower()


def _list_keyword(tokens: Sequence[Token]) -> str:
    """The word before the list that the tokens end in: MODEL, after `MODEL a, b,`."""
    index = len(tokens) - 1
    while index > 1 and tokens[index].text == ",":
        index -= 2
    return tokens[index].key


def _each(kind: str, texts: Iterable[str]) -> Iterator[tuple[str, str]]:
    return ((text, kind) for text in texts)
