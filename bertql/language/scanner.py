"""Tokens that bertql and SQL agree on: enough to split statements, and to tell whose each part is."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from bertql.common.errors import BertqlError, Span

MAX_SCRIPT_CHARACTERS = 4_000_000
MAX_NESTING = 50
_LONG_STATEMENT = 1 << 16  # tokens
ACCENTS = "".join(map(chr, range(0x300, 0x370)))  # as characters of their own, which \w does not match

_TOKEN = re.compile(
    rf"""(?P<space>[\s\ufeff\u200b]+|--[^\n]*)
      | (?P<comment>/\*)
      | (?P<string>[eE]'(?:[^'\\]++|\\.|'')*+' | '(?:[^']++|'')*+' | \$(?P<tag>[^\W\d]\w*|)\$.*?\$(?P=tag)\$)
      | (?P<quoted>"(?:[^"]++|"")*+")
      | (?P<unclosed>["']|\$(?:[^\W\d]\w*|)\$)
      | (?P<parameter>\$\w+)
      | (?P<word>[^\W\d][\w{ACCENTS}]*)
      | (?P<number>\d\w*(?:\.\d+)?)
      | (?P<symbol>.)""",
    re.VERBOSE | re.DOTALL,
)
_COMMENT_EDGE = re.compile(r"/\*|\*/")


class Unfinished(BertqlError):
    """The text ends inside a string or a comment."""


@dataclass(frozen=True, slots=True)
class Token:
    kind: str
    text: str
    start: int
    end: int

    @property
    def key(self) -> str:
        """What to compare with a keyword or a symbol. Strings keep their quotes, so they equal neither."""
        return self.text.upper()

    @property
    def unquoted(self) -> str:
        quote = self.text[0]
        return self.text[1:-1].replace(quote * 2, quote) if quote in "\"'" else self.text

    @property
    def span(self) -> Span:
        return Span(self.start, self.end)


def scan(script: str) -> Iterator[Token]:
    if len(script) > MAX_SCRIPT_CHARACTERS:
        raise BertqlError(
            f"the script has {len(script):,} characters, and the limit is {MAX_SCRIPT_CHARACTERS:,}",
            "Put the data in a file and name the file.",
        )
    if (position := script.find("\0")) >= 0:  # DuckDB would take it for the end of the statement
        raise BertqlError("the script holds a zero byte", "Save it as UTF-8 text.", Span(position, position + 1))
    position = 0
    while match := _TOKEN.match(script, position):
        kind, position = match.lastgroup, match.end()
        if kind == "comment":
            position = _end_of_comment(script, match.start())
        elif kind == "unclosed":
            hint = f"Close it with {match[0]}. A quote inside a string is written twice."
            raise Unfinished("this string never ends", hint, Span(*match.span()))
        elif kind != "space":
            yield Token(kind or "", match[0], *match.span())


def split_statements(script: str, check_beginning: Callable[[list[Token]], None] | None = None) -> list[list[Token]]:
    """A long statement goes to `check_beginning` early, to be refused without scanning all of it."""
    statements: list[list[Token]] = [[]]
    for token in scan(script):
        if token.text == ";":
            statements.append([])
        else:
            statements[-1].append(token)
            if check_beginning and len(statements[-1]) == _LONG_STATEMENT:
                check_beginning(statements[-1])
    return [tokens for tokens in statements if tokens]


def is_complete(script: str) -> bool:
    """Whether the text ends with a semicolon that is outside every string and comment."""
    try:
        tokens = list(scan(script))
    except Unfinished:
        return False
    return not tokens or tokens[-1].text == ";"


def check_parentheses(tokens: Sequence[Token], whole: bool = True) -> None:
    opened: list[Token] = []
    for token in tokens:
        if token.text == "(":
            opened.append(token)
            if len(opened) > MAX_NESTING:
                hint = "Keep inner results with INTO, and name them."
                raise BertqlError(f"parentheses nest more than {MAX_NESTING} deep", hint, token.span)
        elif token.text == ")":
            if not opened:
                raise BertqlError("this ) closes nothing", "Remove it, or add the ( that it closes.", token.span)
            opened.pop()
    if opened and whole:
        raise BertqlError("this ( is never closed", "Add a ) before the end of the statement.", opened[-1].span)


def end_of_group(tokens: Sequence[Token], start: int) -> int:
    """The index of the ) that closes the parentheses around tokens[start], or the number of tokens."""
    depth = 0
    for index in range(start, len(tokens)):
        depth += (tokens[index].text == "(") - (tokens[index].text == ")")
        if depth < 0:
            return index
    return len(tokens)


def span_of(tokens: Sequence[Token]) -> Span:
    return Span(tokens[0].start, tokens[-1].end)


def _end_of_comment(script: str, start: int) -> int:
    depth = 0
    for edge in _COMMENT_EDGE.finditer(script, start):
        depth += 1 if edge[0] == "/*" else -1
        if not depth:
            return edge.end()
    raise Unfinished("this comment never ends", "Close it with */.", Span(start, start + 2))
