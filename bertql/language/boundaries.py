"""Where bertql ends and SQL begins. Leading words decide."""

from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import pairwise, takewhile

from bertql.common.errors import BertqlError
from bertql.language.grammar import PartialParse, keywords_before, leading_words
from bertql.language.scanner import ACCENTS, Token, end_of_group

SQL_QUERY_WORDS = ("SELECT", "WITH", "FROM", "VALUES", "TABLE", "DESCRIBE", "SUMMARIZE", "PIVOT", "UNPIVOT", "SHOW")
SUBQUERY_MASK, CONDITION_MASK, EXPRESSION_MASK = _MASKS = "\x01", "\x02", "\x03"
MAX_STATEMENT_TOKENS = 50_000  # SQL in it counts as one

# Stray masks become something that the grammar refuses, and the accents of a name something that it takes.
_STAND_INS = dict.fromkeys(map(ord, _MASKS), "?") | dict.fromkeys(map(ord, ACCENTS), "_")
_SQL_CLAUSES = frozenset(
    {"SELECT", "FROM", "WHERE", "GROUP", "HAVING", "QUALIFY", "WINDOW", "ORDER", "LIMIT", "SET", "VALUES"}
)
_FUNCTIONS_WITH_FROM = ("EXTRACT", "OVERLAY", "SUBSTRING", "TRIM")
_BEFORE_TABLE = frozenset({"FROM", "JOIN", "AS", "MATERIALIZED", "PIVOT", "UNPIVOT", "DESCRIBE", "SUMMARIZE", "COPY"})


def starts_with(tokens: Sequence[Token], phrases: Sequence[str]) -> bool:
    keys = [token.key for token in tokens[:2]]
    return bool(keys) and (keys[0] in phrases or " ".join(keys) in phrases)


def mask_sql(tokens: Sequence[Token]) -> tuple[str, dict[int, Sequence[Token]]]:
    """A bertql statement as its grammar reads it, and the masked tokens by the offset where they start.

    The text is as long as the statement, so offsets carry over.
    """
    parts: list[str] = []
    masked: dict[int, Sequence[Token]] = {}
    beginning, parsed = PartialParse(), 0

    def expects(terminal: str) -> bool:
        """Only the parser can tell `TO where` from `(to WHERE …)`."""
        nonlocal parsed
        more, parsed = "".join(parts[parsed:]), len(parts)
        return beginning.expects(terminal, after=more)

    index, position = 0, tokens[0].start
    while index < len(tokens):
        token, previous = tokens[index], tokens[index - 1].key if index else ""
        if len(parts) >= 2 * MAX_STATEMENT_TOKENS:
            cause = f"a statement has at most {MAX_STATEMENT_TOKENS:,} words and symbols outside its SQL"
            raise BertqlError(cause, "Put a long list of words in a table, and filter a set by it.", token.span)
        stop, text = index + 1, token.text.translate(_STAND_INS)
        if token.kind in ("string", "quoted") and text[0] in "'\"":
            text = text[0] + "_" * (len(text) - 2) + text[-1]  # so that the parse of another word can be used again
        if previous == "WHERE" and token.text != ")" and (expects("CONDITION") or beginning.has_failed):
            stop = end_of_group(tokens, index)
            masked[token.start], text = tokens[index:stop], CONDITION_MASK * (tokens[stop - 1].end - token.start)
        elif previous == "USING" and _starts_call(tokens[index : index + 2]) and expects("EXPRESSION"):
            stop = min(end_of_group(tokens, index + 2) + 1, len(tokens))
            masked[token.start], text = tokens[index:stop], EXPRESSION_MASK * (tokens[stop - 1].end - token.start)
        elif token.text == "(":
            is_expression = previous in keywords_before("expression") and expects("EXPRESSION")
            if is_expression or (index == 1 and previous == "ASSERT") or _opens_subquery(tokens, index):
                stop = min(end_of_group(tokens, index + 1) + 1, len(tokens))
                mask = EXPRESSION_MASK if is_expression else SUBQUERY_MASK
                masked[token.start], text = tokens[index:stop], mask * (tokens[stop - 1].end - token.start)
        parts += [" " * (token.start - position), text]
        index, position = stop, tokens[stop - 1].end
    return "".join(parts), masked


def nested_queries(tokens: Sequence[Token]) -> Iterator[Sequence[Token]]:
    """The bertql queries that stand where SQL expects a table, each with its parentheses if it has any."""
    if body := _created_from_query(tokens):
        yield body
        return
    stop = 0
    for index, clauses in _with_clauses(tokens):
        opens_table = (
            index >= stop and tokens[index].text == "(" and _expects_table(tokens, index, clauses, _BEFORE_TABLE)
        )
        if opens_table and _starts_query(tokens[index + 1 : index + 4], leading_words("query")):
            stop = end_of_group(tokens, index + 1) + 1
            yield tokens[index:stop]


def table_parameters(tokens: Sequence[Token]) -> list[Token]:
    """The parameters that stand where SQL expects a table."""
    return [token for token in in_from_clauses(tokens, directly=True) if token.kind == "parameter"]


def in_from_clauses(tokens: Sequence[Token], directly: bool = False) -> Iterator[Token]:
    """The tokens that start a FROM item and, unless `directly`, all that may name its file."""
    for index, clauses in _with_clauses(tokens):
        if _expects_table(tokens, index, clauses, ("JOIN",)) or (not directly and _innermost(clauses) == "FROM"):
            yield tokens[index]


def with_tables(tokens: Sequence[Token]) -> dict[str, int]:
    """The tables that WITH defines, each with the offset where its first definition ends."""
    defined: dict[str, int] = {}
    for index, (lead, name) in enumerate(pairwise(tokens)):
        if lead.key in ("WITH", "RECURSIVE", ",") and (body := _body_of_definition(tokens, index + 2)) is not None:
            defined.setdefault(name.key, tokens[end_of_group(tokens, body)].end)
    return defined


def outer_table_use(defined: Mapping[str, int], query: Sequence[Token]) -> Token | None:
    """Where a nested query names one of the WITH tables that the SQL around it has defined by then."""
    depth = 0
    for previous, token, following in zip(query, query[1:], query[2:], strict=False):
        depth += (previous.text == "(") - (previous.text == ")")
        is_table = previous.key in ("USING", "PAIRS") or (depth > 1 and previous.key in ("FROM", "JOIN"))
        if is_table and defined.get(token.key, token.end) <= query[0].start and following.text != ".":
            return token
    return None


def _with_clauses(tokens: Sequence[Token]) -> Iterator[tuple[int, list[str]]]:
    """Each token's index, and the SQL clause that each parenthesis around it is in."""
    clauses = [""]
    for index, token in enumerate(tokens):
        yield index, clauses
        key, previous = token.key, tokens[index - 1].key if index else ""
        if key == "(":
            clauses.append("ARGUMENTS" if previous in _FUNCTIONS_WITH_FROM else "")
        elif key == ")":
            clauses.pop()
        elif key in _SQL_CLAUSES and clauses[-1] != "ARGUMENTS" and (key, previous) != ("FROM", "DISTINCT"):
            clauses[-1] = key


def _innermost(clauses: Sequence[str]) -> str:
    return next(filter(None, reversed(clauses)), "")


def _expects_table(tokens: Sequence[Token], index: int, clauses: Sequence[str], after: Container[str]) -> bool:
    previous = tokens[index - 1].key if index else ""
    return clauses[-1] == "FROM" if previous in (",", "FROM") else previous in after


def _created_from_query(tokens: Sequence[Token]) -> Sequence[Token]:
    """The query of CREATE TEMP TABLE name AS NEAREST …, which needs no parentheses. Empty for any other SQL."""
    if tokens[0].key != "CREATE":
        return ()
    head = list(takewhile(lambda key: key != "AS", (token.key for token in tokens)))
    body = tokens[len(head) + 1 :]
    return body if {"TABLE", "VIEW"}.intersection(head[:5]) and starts_with(body, leading_words("query")) else ()


def _body_of_definition(tokens: Sequence[Token], index: int) -> int | None:
    """Past `[(columns)] AS (`, if that is what follows."""
    if index < len(tokens) and tokens[index].text == "(":
        index = end_of_group(tokens, index + 1) + 1
    return index + 2 if [token.key for token in tokens[index : index + 2]] == ["AS", "("] else None


def _starts_call(tokens: Sequence[Token]) -> bool:
    return len(tokens) == 2 and tokens[0].kind == "word" and tokens[1].text == "("


def _opens_subquery(tokens: Sequence[Token], index: int) -> bool:
    if tokens[index - 1].key in ("MEAN", "ABTT"):
        return False
    # In procrustes((SELECT …)) and ((SELECT …) UNION …) alike, the outer parentheses hold one table.
    while index < len(tokens) and tokens[index].text == "(":
        index += 1
    return _starts_query(tokens[index : index + 3], (*leading_words("query"), *SQL_QUERY_WORDS))


def _starts_query(tokens: Sequence[Token], verbs: Sequence[str]) -> bool:
    """A verb that is followed by what follows a set is a collection's name, as in (project SAMPLE 5)."""
    if len(tokens) < 2 or not starts_with(tokens, verbs):
        return False
    second, third = tokens[1].key, tokens[-1]
    return not (
        second in (")", "@", ":", "WHERE")
        or (second, third.kind) in ((".", "word"), ("SAMPLE", "number"), ("SAMPLE", "parameter"))
        or (second, third.key) == ("ONE", "PER")
    )
