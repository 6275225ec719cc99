"""Text that is still being typed: its tokens, and whose each one is. Nothing here fails on a mistake."""

from collections.abc import Sequence

from bertql.common.errors import BertqlError
from bertql.language.boundaries import SQL_QUERY_WORDS, starts_with
from bertql.language.grammar import leading_words
from bertql.language.scanner import Token, scan

SQL_KEYWORDS = frozenset(
    """ALL AND ANTI ANY AS ASC BETWEEN BY CASE CAST COPY CREATE CROSS DESC DESCRIBE DISTINCT DROP ELSE END EXCEPT
    EXCLUDE EXISTS EXPLAIN FALSE FILTER FROM FULL GROUP HAVING IF ILIKE IN INNER INTERSECT INTO IS JOIN LEFT LIKE
    LIMIT NOT NULL NULLS OFFSET ON OR ORDER OUTER OVER PARTITION PIVOT QUALIFY REPLACE RIGHT SAMPLE SELECT SEMI SHOW
    SUMMARIZE TABLE TEMP THEN TRUE UNION UNPIVOT USING VALUES VIEW WHEN WHERE WINDOW WITH""".split()  # noqa: SIM905
)


def scan_draft(text: str) -> list[Token]:
    """A string or comment that is still open becomes a last token, of kind "unclosed"."""
    tokens: list[Token] = []
    try:
        for token in scan(text):
            tokens.append(token)
    except BertqlError as error:
        start = error.span.start if error.span else 0
        tokens.append(Token("unclosed", text[start:], start, len(text)))
    return tokens


def owners(tokens: Sequence[Token]) -> list[int | None]:
    """For each token, the index of the verb whose grammar reads what follows it, or None where SQL follows."""
    found: list[int | None] = []
    groups: list[int | None] = [None]
    for index, token in enumerate(tokens):
        ahead = tokens[index : index + 2]
        if token.text == ";":
            groups = [None]
        elif token.text == "(":
            groups.append(None if index and tokens[index - 1].key in ("ASSERT", "FOR") else groups[-1])
        elif token.text == ")":
            groups = groups[:-1] or groups
        elif token.key == "WHERE":
            groups[-1] = None
        elif starts_statement(tokens, index):
            begun = len(ahead) == 1 and any(verb.split()[0] == token.key for verb in leading_words())
            is_verb = begun or starts_with(ahead, leading_words())
            groups[-1] = index if is_verb else None
        elif tokens[index - 1].text == "(" and (len(ahead) == 1 or ahead[1].text not in ").:@,"):
            if starts_with(ahead, leading_words("query")):
                groups[-1] = index
            elif token.key in SQL_QUERY_WORDS:
                groups[-1] = None
        found.append(groups[-1])
    return found


def starts_statement(tokens: Sequence[Token], index: int) -> bool:
    return index == 0 or tokens[index - 1].key in (";", "EXPLAIN")
