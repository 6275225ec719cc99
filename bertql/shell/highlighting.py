"""Colours for bertql and SQL, the same at the prompt, in help and in an echoed script."""

from collections.abc import Iterator

from rich.text import Text

from bertql.common.text import printable
from bertql.language.drafts import SQL_KEYWORDS, owners, scan_draft
from bertql.language.grammar import keywords

# The terminal's own colours, so that its theme decides. Each is spelled for rich, then for prompt_toolkit.
STYLES = {
    "keyword": ("bold blue", "bold ansiblue"),
    "string": ("green", "ansigreen"),
    "number": ("cyan", "ansicyan"),
    "parameter": ("magenta", "ansimagenta"),
    "comment": ("italic bright_black", "italic ansibrightblack"),
    "plain": ("", ""),
}
_STRING_KINDS = ("string", "quoted", "unclosed")


def coloured_lines(script: str) -> list[list[tuple[str, str]]]:
    """Each line's pieces, as a key of STYLES and the text."""
    lines: list[list[tuple[str, str]]] = [[]]
    for style, text in _pieces(script):
        first, *others = text.split("\n")
        lines[-1].append((style, first))
        lines += [[(style, other)] for other in others]
    return lines


def highlighted(script: str) -> Text:
    return Text("\n").join(
        Text.assemble(*((printable(text), STYLES[style][0]) for style, text in line)) for line in coloured_lines(script)
    )


def _pieces(script: str) -> Iterator[tuple[str, str]]:
    tokens = scan_draft(script)
    bertql_keywords = {*keywords(), "IF", "EXISTS"}
    position, previous = 0, ""
    for token, owner in zip(tokens, owners(tokens), strict=True):
        yield _between(script[position : token.start])
        style = token.kind if token.kind in STYLES else "plain"
        if token.kind in _STRING_KINDS:
            style = "comment" if token.text.startswith("/*") else "string"
        elif previous not in (".", "@") and token.key in (SQL_KEYWORDS if owner is None else bertql_keywords):
            style = "keyword"
        yield style, token.text
        position, previous = token.end, token.text
    yield _between(script[position:])


def _between(text: str) -> tuple[str, str]:
    """The scanner skips only space and comments."""
    return "comment" if text.strip() else "plain", text
