"""A script to its statements. All of it is parsed before any of it runs, so a typo cannot waste a long build."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

from lark import UnexpectedInput

from bertql.common.errors import BertqlError
from bertql.common.text import normalize
from bertql.language.boundaries import (
    SQL_QUERY_WORDS,
    mask_sql,
    nested_queries,
    outer_table_use,
    starts_with,
    table_parameters,
    with_tables,
)
from bertql.language.grammar import leading_words, parse_tree, syntax_error
from bertql.language.scanner import Token, check_parentheses, end_of_group, span_of, split_statements
from bertql.language.sql_parameters import sql_parameters
from bertql.language.sql_text import NormalSql
from bertql.language.statements import Query, Statement
from bertql.language.syntax import Clause, Data, File, SqlText, Value
from bertql.language.tree import NodeClasses, TreeBuilder, parameter

_CREATE_TABLE = {
    ("CREATE", "TABLE", "IF", "NOT", "EXISTS"): "keep",
    ("CREATE", "OR", "REPLACE", "TABLE"): "replace",
    ("CREATE", "TABLE"): "refuse",
}


def parse(script: str, parameters: Mapping[str, Any], node_class: NodeClasses) -> list[Statement]:
    parser = _Parser(script, {name.lower(): value for name, value in parameters.items()}, node_class)
    statements = []
    for tokens in split_statements(script, _check_limits):
        check_parentheses(tokens)
        statements.append(parser.statement(tokens))
    return statements


def _check_limits(beginning: Sequence[Token]) -> None:
    check_parentheses(beginning, whole=False)
    if starts_with(beginning, leading_words()):
        mask_sql(beginning)


class _Parser:
    def __init__(self, script: str, parameters: Mapping[str, Any], node_class: NodeClasses) -> None:
        self.script = script
        self.parameters = parameters
        self.node_class = node_class

    def statement(self, tokens: Sequence[Token]) -> Statement:
        if tokens[0].key == "EXPLAIN" and len(tokens) > 1 and tokens[1].key not in ("EXPLAIN", "ANALYZE"):
            explained = self.statement(tokens[1:])
            return self.node_class("explain")(explained, span=span_of(tokens), subqueries=(explained,))
        if starts_with(tokens, leading_words()):
            return self._bertql(tokens)
        return self._create_table(tokens) or self._sql_statement(tokens)

    def _bertql(self, tokens: Sequence[Token]) -> Any:
        text, masked = mask_sql(tokens)
        try:
            tree = parse_tree(text)
        except UnexpectedInput as error:
            raise syntax_error(error, tokens) from None
        subqueries: list[Query] = []

        def read_masked(kind: str, start: int) -> SqlText | Query:
            if kind == "subquery":
                subqueries.append(self._subquery(masked[start]))
                return subqueries[-1]
            if kind == "expression" and len(masked[start]) == 2:
                raise BertqlError("these parentheses are empty", "Put SQL in them.", span_of(masked[start]))
            is_enclosed = kind == "expression" and masked[start][0].text == "("
            sql = self._sql(masked[start][1:-1] if is_enclosed else masked[start])
            subqueries.extend(_queries_in(sql))
            return sql

        builder = TreeBuilder(self.script, tokens[0].start, self.parameters, read_masked, self.node_class)
        operands, named = builder.arguments(tree)
        return self.node_class(str(tree.data))(*operands, keyword=tokens[0].key, subqueries=tuple(subqueries), **named)

    def _subquery(self, tokens: Sequence[Token]) -> Query:
        """A query that stands for a table, with or without parentheses around it."""
        written = span_of(tokens)
        while tokens and tokens[0].text == "(" and end_of_group(tokens, 1) == len(tokens) - 1:
            tokens = tokens[1:-1]
        if starts_with(tokens, leading_words("query")):
            query: Query = self._bertql(tokens)
        elif starts_with(tokens, (*SQL_QUERY_WORDS, "(")):
            query = self._sql_statement(tokens)
        else:
            hint = "Start it with SELECT, or with a verb such as NEAREST."
            raise BertqlError("a query is expected here", hint, written)
        if clause := query.into or query.plot:
            hint = "Move it to the outer statement, or run the query by itself first."
            raise BertqlError(f"a nested query takes no {clause.name.upper()}", hint, clause.span)
        return query

    def _create_table(self, tokens: Sequence[Token]) -> Statement | None:
        keys = tuple(token.key for token in tokens[:7])
        lead = next((lead for lead in _CREATE_TABLE if keys[: len(lead)] == lead), None)
        if lead is None or keys[len(lead) + 1 : len(lead) + 2] != ("AS",) or len(tokens) < len(lead) + 3:
            return None
        written, query = tokens[len(lead)], self._subquery(tokens[len(lead) + 2 :])
        name = Value(normalize(written.unquoted).lower(), span=written.span)
        create = self.node_class("create_table")
        return create(name, query, _CREATE_TABLE[lead], span=span_of(tokens), subqueries=(query,))

    def _sql_statement(self, tokens: Sequence[Token]) -> Query:
        span, into = span_of(tokens), None
        if len(tokens) >= 4 and tokens[-2].key == "INTO":
            into, tokens = Clause("into", self._into_target(tokens[-1]), span=span_of(tokens[-2:])), tokens[:-2]
        sql = self._sql(tokens)
        return self.node_class("sql")(sql, into=into, span=span, keyword="SQL", subqueries=_queries_in(sql))

    def _into_target(self, token: Token) -> str | File:
        if token.kind == "word":
            return normalize(token.text).lower()
        if token.kind == "parameter":
            return File(str(parameter(self.parameters, token.text, token.span)), span=token.span)
        return File(token.unquoted, span=token.span)

    def _sql(self, tokens: Sequence[Token]) -> SqlText:
        span, queries = span_of(tokens), list(nested_queries(tokens))
        defined = with_tables(tokens) if queries else {}
        inside = {token.start for query in queries for token in query}
        own = [token for token in tokens if token.start not in inside]
        tables: list[Query | Data] = []
        places = []
        for token in table_parameters(own):
            if not isinstance(value := parameter(self.parameters, token.text, token.span), str | PathLike):
                tables.append(Data(token.text, value, span=token.span))
                places.append(token.span)
                own.remove(token)
        for query in queries:
            if used := outer_table_use(defined, query):
                hint = f"Put its SELECT here in parentheses, or keep it first with INTO {used.text}."
                raise BertqlError("a nested query runs first, so it cannot see a WITH table", hint, used.span)
            tables.append(self._subquery(query))
            places.append(span_of(query))
        order = sorted(range(len(places)), key=lambda index: places[index].start)
        normal = NormalSql(self.script, span, own)
        fragments = normal.around([places[index] for index in order])
        parameters = sql_parameters(own, self.parameters)
        return SqlText(fragments, tuple(tables[i] for i in order), parameters, normal.text, tuple(own), span=span)


def _queries_in(sql: SqlText) -> tuple[Query, ...]:
    return tuple(table for table in sql.tables if isinstance(table, Query))
