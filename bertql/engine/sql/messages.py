"""DuckDB's messages, with the place in the script and the remedy that bertql knows."""

import re
from collections.abc import Sequence

from bertql.common.errors import BertqlError, suggest
from bertql.common.text import listed
from bertql.language.boundaries import SQL_QUERY_WORDS
from bertql.language.grammar import keywords, leading_words
from bertql.language.scanner import Token

_STATEMENT_WORDS = sorted({*leading_words(), *SQL_QUERY_WORDS, "EXPLAIN", "CREATE", "COPY", "DROP"})
_NAMED = re.compile(r'(?:with name|column named|column) "?([^\s"!]+)|near "([^"]+)"')


def sql_error(
    report: str, tokens: Sequence[Token] = (), tables: Sequence[str] = (), place: str = "The store"
) -> BertqlError:
    """`tokens` are those of the user's SQL, and `tables` the names in `place` that it could have meant."""
    first, *rest = report.split("\n\nLINE ")[0].strip().splitlines()
    message, hint = re.sub(r"^[\w ]+ Error: ", "", first), "\n".join(filter(None, rest[:4])) or None
    named = _NAMED.search(message)
    name = (named[1] or named[2]) if named else ""
    index = _culprit(tokens, name, report)
    culprit = None if index is None else tokens[index]

    if message.startswith("Table with name _ "):
        message, hint = "_ is the last result, and there is none yet", "Run a query first."
    elif message.startswith("Table with name"):
        if index is not None and index > 1 and tokens[index - 1].text == ".":
            name = f"{tokens[index - 2].unquoted}.{name}"
        message, hint = f"there is no table {name}", _table_hint(name, tables, place)
    elif message.startswith("Referenced column") and culprit is not None and culprit.kind == "quoted":
        hint = f"In SQL, double quotes name a column. A string takes single ones: '{culprit.unquoted}'"
    elif unbound := re.match(r"Unable to transform python value of type '<class '([^']+)'", message):
        message = f"a parameter cannot be of type {unbound[1]}"
        hint = "Pass a number, a string or a list. A data frame is a table: FROM $frame."
    elif "base table" in message or re.search(r"is not an? table", message):
        message, hint = "stored tables are not edited in place", "Store the changed rows with: SELECT … INTO name"
    elif first.startswith("Parser Error") and tokens:
        hint = _syntax_hint(tokens, index, tables) or hint or "Check the SQL here against DuckDB's dialect."
        if index is not None and index <= 1 and tokens[0].key not in _STATEMENT_WORDS and hint.startswith("Did you"):
            message, culprit = f"{tokens[0].text} does not start a statement", tokens[0]
    return BertqlError(message, hint, culprit.span if culprit else None)


def missing_column(message: str) -> str | None:
    named = re.search(r'(?:Referenced column|does not have a column named) "([^"]+)"', message)
    return named[1] if named else None


def _table_hint(name: str, tables: Sequence[str], place: str) -> str:
    if own := [table for table in tables if table.startswith(name.partition(".")[0] + ".")]:
        return f"Name one of the collection's tables: {listed(own, 'or')}."
    return suggest(name, tables) or f"{place} has {listed(tables) if tables else 'no tables. Build some with INGEST'}."


def _culprit(tokens: Sequence[Token], name: str, report: str) -> int | None:
    """The token that the message names. Where several fit, the one that is followed by what DuckDB quotes."""
    wanted = name if name == "." else name.partition(".")[0].lower()
    fitting = [index for index, token in enumerate(tokens) if wanted in (token.unquoted.lower(), token.text.lower())]
    if len(fitting) > 1 and (excerpt := re.search(r"\n(LINE \d+: .*)\n( *)\^", report)):
        quoted = "".join(excerpt[1][len(excerpt[2]) :].split())[:12]
        fitting.sort(
            key=lambda index: not "".join(token.text for token in tokens[index : index + 12]).startswith(quoted)
        )
    return next(iter(fitting), None)


def _syntax_hint(tokens: Sequence[Token], index: int | None, tables: Sequence[str]) -> str | None:
    if index is None:
        return None
    for token, following in zip(tokens[max(0, index - 1) : index + 1], tokens[max(1, index) :], strict=False):
        if (
            token.kind == "word"
            and following.text == "."
            and any(t.startswith(token.text.lower() + ".") for t in tables)
        ):
            return f'In SQL, {token.key} is a keyword. Quote the name: "{token.text.lower()}".words'
    if index <= 1 and tokens[0].key not in _STATEMENT_WORDS and (close := suggest(tokens[0].text, _STATEMENT_WORDS)):
        return close
    nearby = [token.key for token in tokens[max(0, index - 1) : index + 1]]
    if "@" in nearby:
        return "SQL sees the current model's tables. Switch with USE MODEL, or read FROM (VECTORS name@model)."
    if "INTO" in nearby:
        return "INTO name goes last in SQL. To draw the result, go on with: PLOT name y BY x"
    if any(key in leading_words() for key in nearby):
        return "Put a query in parentheses after FROM. If it is a new statement, end the one before with a semicolon."
    if tokens[0].key not in _STATEMENT_WORDS and tokens[index].key in keywords():
        return "A WHERE condition runs to the end, so the other clauses go before it."
    return None
