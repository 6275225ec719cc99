"""The Lark parser, and its exceptions put in plain words."""

import re
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from importlib.resources import files
from itertools import pairwise, takewhile

from lark import Lark, Tree, UnexpectedInput
from lark.lexer import PatternRE, TerminalDef
from platformdirs import user_cache_path

from bertql.common.errors import BertqlError, Span, suggest
from bertql.common.text import listed
from bertql.language.scanner import Token, end_of_group

_SQL_STARTS = ("SELECT", "WITH", "CREATE", "EXPLAIN")
_SHARED_WITH_SQL = ("SHOW", "USE", "DROP")
_DESCRIPTIONS = {
    "NAME": "a name",
    "STRING": "a quoted string",
    "INTEGER": "a whole number",
    "SIGNED_INTEGER": "a whole number",
    "DECIMAL": "a number",
    "NUMERAL": "a number",
    "SUBQUERY": "a query in parentheses",
    "CONDITION": "a condition",
    "EXPRESSION": "SQL in parentheses",
    "_MEAN_OF": "MEAN(…)",
    "_IF_EXISTS": "IF EXISTS",
}
_CORRELATING_COLUMNS = "For two columns of a table, write BOOTSTRAP table USING (spearman(x, y)) BY layer."
_AVERAGING_A_COLUMN = "For a mean with its interval, write BOOTSTRAP table USING (avg(y)) BY layer PLOT."
# Clauses that show that a table's statistic is wanted.
_FOR_TABLES = {("CORRELATE", "BY"): _CORRELATING_COLUMNS} | {
    ("PLOT", key): _AVERAGING_A_COLUMN for key in ("CONFIDENCE", "VERSUS", "UNIT")
}


@cache
def lark_parser() -> Lark:
    text = files("bertql.grammar").joinpath("bertql.lark").read_text(encoding="utf-8")
    return Lark(text, parser="lalr", propagate_positions=True, edit_terminals=_as_keyword, cache=_tables_file())


@lru_cache(maxsize=64)
def parse_tree(text: str) -> Tree:
    """A loop that changes only a statement's parameters and words need not parse it again."""
    return lark_parser().parse(text)


def _tables_file() -> str | bool:
    """Building the tables takes longer than a query. Lark's own place for them is a shared temp folder."""
    folder = user_cache_path("bertql")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError:
        return False
    return str(folder / "parser-tables")


def keywords(terminals: Iterable[str] | None = None) -> list[str]:
    """The keywords among these terminal names, or all of them."""
    known = {terminal.name for terminal in lark_parser().terminals if terminal.pattern.value == terminal.name + r"\b"}
    return sorted(known if terminals is None else known.intersection(terminals))


@cache
def alternatives(rule: str) -> tuple[tuple[str, ...], ...]:
    """The symbols of each way to write a rule."""
    expansions = (found.expansion for found in lark_parser().rules if found.origin.name == rule)
    return tuple(tuple(str(symbol.name) for symbol in expansion) for expansion in expansions)


@cache
def verbs(group: str | None = None) -> dict[str, str]:
    """The rule of each verb, by the keywords that start it. A group is "query", "build" or "command"."""
    known = set(keywords())
    groups = [group] if group else [name for (name,) in alternatives("start")]
    rules = [rule for name in groups for (rule,) in alternatives(name)]
    return {" ".join(takewhile(known.__contains__, alternatives(rule)[0])): rule for rule in rules}


@cache
def leading_words(group: str | None = None) -> tuple[str, ...]:
    """What tells a verb from SQL: its first keyword, or two where SQL's statements start with that one too."""
    return tuple(verb if verb.split()[0] in _SHARED_WITH_SQL else verb.split()[0] for verb in verbs(group))


@cache
def keywords_before(symbol: str) -> frozenset[str]:
    pairs = (pair for rule in lark_parser().rules for pair in pairwise(rule.expansion))
    return frozenset(str(first.name) for first, second in pairs if second.name == symbol)


class PartialParse:
    """A statement that is parsed a part at a time, so that asking about each part takes linear time in all."""

    def __init__(self) -> None:
        self._parser = lark_parser().parse_interactive("")
        self.has_failed = False

    def expects(self, terminal: str, after: str) -> bool:
        lexing = self._parser.lexer_thread
        self._parser.lexer_thread = lexing.from_text(lexing.lexer, after)
        try:
            self._parser.exhaust_lexer()
        except UnexpectedInput:
            self.has_failed = True
        return not self.has_failed and terminal in self._parser.choices()


def syntax_error(error: UnexpectedInput, tokens: Sequence[Token]) -> BertqlError:
    accepted = set(error.interactive_parser.accepts())
    at_end = getattr(getattr(error, "token", None), "type", None) == "$END"
    offset = tokens[0].start + (error.pos_in_stream or 0)
    found = None if at_end else next(token for token in tokens if token.end > offset)
    words = keywords(accepted)
    can_end = "$END" in accepted
    expected = f"Expected {listed(_expectations(accepted, words), 'or')}."
    if found is None:
        return BertqlError("the statement ends too soon", expected, Span(tokens[-1].end, tokens[-1].end + 1))

    verb, key = tokens[0].key, found.key
    if found.text in "“”‘’«»":
        return BertqlError(f"{found.text} does not start a string", "Use straight quotes: \" or '.", found.span)
    if can_end and key != "PLOT" and (key in _SQL_STARTS or key in lark_parser().parse_interactive("").accepts()):
        return BertqlError(f"{key} starts a new statement", "End the one before it with a semicolon.", found.span)
    if key == "(" and "NAME" in accepted and "LPAR" in accepted:
        hint = (
            "For a table of words, filter a set by it: (en WHERE word IN (SELECT word FROM …)). "
            "For a table of vectors, first IMPORT name FROM (SELECT word, vector FROM …)."
        )
        return BertqlError("a query's rows are a table, and a set of vectors is needed here", hint, found.span)
    if verb == "BOOTSTRAP" and _is_in_bare_aggregate(found, tokens):
        hint = "Put all of it in parentheses, as in USING (avg(a) - avg(b))."
        return BertqlError(f"unexpected {found.text[:40]} in the aggregate", hint, found.span)
    if key == "WHERE":
        hint = "Filter a set inside its parentheses, such as (en WHERE count > 5), or the result with SQL."
        return BertqlError(f"{verb} takes no WHERE clause", hint, found.span)
    if can_end and key in keywords():
        return BertqlError(f"{verb} takes no {key} clause", _FOR_TABLES.get((verb, key), expected), found.span)
    close = suggest(found.text, words) if found.kind == "word" else None
    following = tokens[tokens.index(found) + 1 :]
    if verb == "CORRELATE" and can_end and found.kind == "word" and following and following[0].text == ",":
        close = _CORRELATING_COLUMNS
    return BertqlError(f"unexpected {found.text[:40]} in {verb}", close or expected, found.span)


def _is_in_bare_aggregate(found: Token, tokens: Sequence[Token]) -> bool:
    """Whether it follows USING, or the one call that may stand there without parentheses."""
    keys, at = [token.key for token in tokens], tokens.index(found)
    calls = (place for place in range(at - 3) if keys[place] == "USING" and keys[place + 1] != "(" == keys[place + 2])
    follows_call = any(end_of_group(tokens, place + 3) == at - 1 for place in calls)
    return keys[at - 1] == "USING" or (follows_call and (found.kind == "symbol" or found.key == "FILTER"))


def _expectations(accepted: set[str], words: list[str]) -> list[str]:
    """What may come next. Ways to go on with an operand are left out when something else may follow."""
    patterns = {terminal.name: terminal.pattern.value for terminal in lark_parser().terminals}
    symbols = sorted(f'"{patterns[name]}"' for name in accepted - {*words, *_DESCRIPTIONS, "$END", "PARAMETER"})
    described = sorted({_DESCRIPTIONS[name] for name in accepted & _DESCRIPTIONS.keys()})
    main = [*described, *(word for word in words if word != "AS" or len(words) == 1)]
    return [*main, *(symbol for symbol in symbols if not main or symbol in ('"("', '")"'))] or [
        "the end of the statement"
    ]


def _as_keyword(terminal: TerminalDef) -> None:
    """Lark's own case-blind literals have no word boundary, so TO would match the start of TOP."""
    if terminal.pattern.type == "str" and re.fullmatch(r"[A-Z0-9]+", terminal.pattern.value):
        terminal.pattern = PatternRE(terminal.pattern.value + r"\b", flags=("i",))
        terminal.priority = 2
