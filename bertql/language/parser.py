"""A script to its commands. All of it is parsed before any of it runs, so a typo cannot waste a long build."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from lark import UnexpectedInput

from bertql.common.errors import BertqlError
from bertql.common.text import normalize
from bertql.language.boundaries import (
    QUERY_VERBS,
    SQL_QUERY_WORDS,
    VERBS,
    mask_sql,
    nested_queries,
    outer_table_use,
    starts_with,
    with_tables,
)
from bertql.language.grammar import parse_tree, syntax_error
from bertql.language.scanner import Token, check_parentheses, end_of_group, span_of, split_statements
from bertql.language.sql_parameters import sql_parameters
from bertql.language.sql_text import NormalSql
from bertql.language.syntax import Clause, Command, File, Sql, Value
from bertql.language.tree import TreeBuilder, parameter

_CREATE_TABLE = (("CREATE", "TABLE", "IF", "NOT", "EXISTS"), ("CREATE", "OR", "REPLACE", "TABLE"), ("CREATE", "TABLE"))


def parse(script: str, parameters: Mapping[str, Any]) -> list[Command]:
    parser = _Parser(script, {name.lower(): value for name, value in parameters.items()})
    commands = []
    for tokens in split_statements(script, _check_limits):
        check_parentheses(tokens)
        commands.append(parser.statement(tokens))
    return commands


def _check_limits(beginning: Sequence[Token]) -> None:
    check_parentheses(beginning, whole=False)
    if starts_with(beginning, VERBS):
        mask_sql(beginning)


class _Parser:
    def __init__(self, script: str, parameters: Mapping[str, Any]) -> None:
        self.script = script
        self.parameters = parameters

    def statement(self, tokens: Sequence[Token]) -> Command:
        if tokens[0].key == "EXPLAIN" and len(tokens) > 1 and tokens[1].key not in ("EXPLAIN", "ANALYZE"):
            return Command("explain", (self.statement(tokens[1:]),), span_of(tokens))
        if starts_with(tokens, VERBS):
            return self._bertql(tokens)
        return self._create_table(tokens) or self._sql_statement(tokens)

    def _bertql(self, tokens: Sequence[Token]) -> Command:
        text, masked = mask_sql(tokens)
        try:
            tree = parse_tree(text)
        except UnexpectedInput as error:
            raise syntax_error(error, tokens) from None

        def read_masked(kind: str, start: int) -> Sql | Command:
            return self._sql(masked[start]) if kind == "condition" else self._subquery(masked[start])

        return TreeBuilder(self.script, tokens[0].start, self.parameters, read_masked).command(tree)

    def _subquery(self, tokens: Sequence[Token]) -> Command:
        """A query that stands for a table, with or without parentheses around it."""
        written = span_of(tokens)
        while tokens and tokens[0].text == "(" and end_of_group(tokens, 1) == len(tokens) - 1:
            tokens = tokens[1:-1]
        if starts_with(tokens, QUERY_VERBS):
            command = self._bertql(tokens)
        elif starts_with(tokens, (*SQL_QUERY_WORDS, "(")):
            command = self._sql_statement(tokens)
        else:
            raise BertqlError(
                "a query is expected here", "Start it with SELECT, or with a verb such as NEAREST.", written
            )
        for name in command.clauses.keys() & {"into", "plot"}:
            hint = "Move it to the outer statement, or run the query by itself first."
            raise BertqlError(f"a nested query takes no {name.upper()}", hint, command.clauses[name].span)
        return command

    def _create_table(self, tokens: Sequence[Token]) -> Command | None:
        """CREATE TABLE name AS … is SQL's spelling of INTO name."""
        keys = tuple(token.key for token in tokens[:7])
        lead = next((lead for lead in _CREATE_TABLE if keys[: len(lead)] == lead), None)
        if lead is None or keys[len(lead) + 1 : len(lead) + 2] != ("AS",) or len(tokens) < len(lead) + 3:
            return None
        name, query = tokens[len(lead)], self._subquery(tokens[len(lead) + 2 :])
        clauses = {
            "into": Clause("into", (Value(normalize(name.unquoted).lower(), name.span),), name.span),
            "create": Clause("create", (Value("EXISTS" in lead, name.span),), name.span),
        }
        return replace(query, clauses={**query.clauses, **clauses}, span=span_of(tokens))

    def _sql_statement(self, tokens: Sequence[Token]) -> Command:
        span = span_of(tokens)
        if len(tokens) < 4 or tokens[-2].key != "INTO":
            return Command("sql", (self._sql(tokens),), span)
        last = tokens[-1]
        target: Value | File = File(last.unquoted, None, last.span)
        if last.kind == "word":
            target = Value(normalize(last.text).lower(), last.span)
        elif last.kind == "parameter":
            target = File(str(parameter(self.parameters, last.text, last.span)), None, last.span)
        return Command(
            "sql", (self._sql(tokens[:-2]),), span, {"into": Clause("into", (target,), span_of(tokens[-2:]))}
        )

    def _sql(self, tokens: Sequence[Token]) -> Sql:
        span, queries = span_of(tokens), list(nested_queries(tokens))
        defined = with_tables(tokens) if queries else {}
        inside = {token.start for query in queries for token in query}
        own = tuple(token for token in tokens if token.start not in inside)
        rewritten = NormalSql(self.script, span, own)
        nested = []
        for query in queries:
            if used := outer_table_use(defined, query):
                hint = f"Put its SELECT here in parentheses, or keep it first with INTO {used.text}."
                raise BertqlError("a nested query runs first, so it cannot see a WITH table", hint, used.span)
            nested.append((rewritten.moved(span_of(query)), self._subquery(query)))
        return Sql(rewritten.text, own, tuple(nested), sql_parameters(own, self.parameters), span)
