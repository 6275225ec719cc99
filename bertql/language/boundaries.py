"""Where bertql ends and SQL begins. Leading words decide."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise, takewhile

from bertql.common.errors import BertqlError
from bertql.language.grammar import PartialParse
from bertql.language.scanner import ACCENTS, Token, end_of_group

QUERY_VERBS = (
    *("NEAREST", "RETRIEVE", "DETECT", "MATCH", "SIMILARITY", "PROJECT", "CONFUSIONS", "PROBE", "CORRELATE"),
    *("CLUSTER", "VECTORS", "READ", "SHOW COLLECTIONS", "SHOW COLLECTION", "SHOW MODELS"),
)
VERBS = (
    *QUERY_VERBS,
    *("INGEST", "ISOLATE", "CORRUPT", "IMPORT", "INDEX", "USE MODEL", "DROP COLLECTION", "PLOT", "ASSERT"),
)
SQL_QUERY_WORDS = ("SELECT", "WITH", "FROM", "VALUES", "TABLE", "DESCRIBE", "SUMMARIZE", "PIVOT", "UNPIVOT", "SHOW")
SUBQUERY_MASK, CONDITION_MASK = "\x01", "\x02"
MAX_STATEMENT_TOKENS = 50_000  # SQL in it counts as one

# Stray masks become something that the grammar refuses, and the accents of a name something that it takes.
_STAND_INS = {ord(SUBQUERY_MASK): "?", ord(CONDITION_MASK): "?"} | dict.fromkeys(map(ord, ACCENTS), "_")
_SQL_CLAUSES = frozenset({"SELECT", "FROM", "WHERE", "GROUP", "HAVING", "QUALIFY", "WINDOW", "ORDER", "LIMIT", "SET"})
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

    def last_is_name() -> bool:
        """Only the parser can tell `TO where` from `(to WHERE …)`."""
        nonlocal parsed
        more, parsed = "".join(parts[parsed:-1]), len(parts) - 1
        return beginning.expects_name_after(more)

    index, position = 0, tokens[0].start
    while index < len(tokens):
        token, previous = tokens[index], tokens[index - 1].key if index else ""
        if len(parts) >= 2 * MAX_STATEMENT_TOKENS:
            cause = f"a statement has at most {MAX_STATEMENT_TOKENS:,} words and symbols outside its SQL"
            raise BertqlError(cause, "Put a long list of words in a table, and filter a set by it.", token.span)
        stop, text = index + 1, token.text.translate(_STAND_INS)
        if previous == "WHERE" and token.text != ")" and not last_is_name():
            stop = end_of_group(tokens, index)
            masked[token.start], text = tokens[index:stop], CONDITION_MASK * (tokens[stop - 1].end - token.start)
        elif token.text == "(" and ((index == 1 and previous == "ASSERT") or _opens_subquery(tokens, index)):
            stop = min(end_of_group(tokens, index + 1) + 1, len(tokens))
            masked[token.start], text = tokens[index:stop], SUBQUERY_MASK * (tokens[stop - 1].end - token.start)
        parts += [" " * (token.start - position), text]
        index, position = stop, tokens[stop - 1].end
    return "".join(parts), masked


def nested_queries(tokens: Sequence[Token]) -> Iterator[Sequence[Token]]:
    """The bertql queries that stand where SQL expects a table, each with its parentheses if it has any."""
    if body := _created_from_query(tokens):
        yield body
        return
    clauses = [""]  # the SQL clause that each open parenthesis is in
    index = 0
    while index < len(tokens):
        key, previous = tokens[index].key, tokens[index - 1].key if index else ""
        in_from = clauses[-1] == "FROM"
        expects_table = in_from if previous in (",", "FROM") else previous in _BEFORE_TABLE
        if key == "(" and expects_table and _starts_query(tokens[index + 1 : index + 4], QUERY_VERBS):
            stop = end_of_group(tokens, index + 1) + 1
            yield tokens[index:stop]
            index = stop
            continue
        if key == "(":
            clauses.append("")
        elif key == ")":
            clauses.pop()
        elif key in _SQL_CLAUSES and (key, previous) != ("FROM", "DISTINCT"):
            clauses[-1] = key
        index += 1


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


def _created_from_query(tokens: Sequence[Token]) -> Sequence[Token]:
    """The query of CREATE TEMP TABLE name AS NEAREST …, which needs no parentheses. Empty for any other SQL."""
    if tokens[0].key != "CREATE":
        return ()
    head = list(takewhile(lambda key: key != "AS", (token.key for token in tokens)))
    body = tokens[len(head) + 1 :]
    return body if {"TABLE", "VIEW"}.intersection(head[:5]) and starts_with(body, QUERY_VERBS) else ()


def _body_of_definition(tokens: Sequence[Token], index: int) -> int | None:
    """Past `[(columns)] AS (`, if that is what follows."""
    if index < len(tokens) and tokens[index].text == "(":
        index = end_of_group(tokens, index + 1) + 1
    return index + 2 if [token.key for token in tokens[index : index + 2]] == ["AS", "("] else None


def _opens_subquery(tokens: Sequence[Token], index: int) -> bool:
    if tokens[index - 1].key in ("MEAN", "ABTT"):
        return False
    # In procrustes((SELECT …)) and ((SELECT …) UNION …) alike, the outer parentheses hold one table.
    while index < len(tokens) and tokens[index].text == "(":
        index += 1
    return _starts_query(tokens[index : index + 3], (*QUERY_VERBS, *SQL_QUERY_WORDS))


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
