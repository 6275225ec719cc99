"""Every statement of the grammar becomes a node that has the declared types and loses nothing."""

from dataclasses import fields
from types import UnionType
from typing import Any, Literal, TypeAliasType, get_args, get_origin, get_type_hints

import pytest
from grammar_walks import verbs, walk
from hypothesis import given, settings
from hypothesis import strategies as st

from bertql import BertqlError
from bertql.language import syntax
from bertql.language.grammar import keywords
from bertql.language.scanner import scan
from bertql.language.statements import Query
from bertql.verbs import node_class, parse_script

GAPS = [" ", " ", "\t", "\r\n", "\u00a0", " /* ; ' /* */ */ ", ' -- ; "\n']
BEYOND_THE_GRAMMAR = ("this clause is given twice", "a set has one model")


@pytest.fixture(autouse=True)
def names_in_annotations(monkeypatch):
    monkeypatch.setattr(syntax, "Query", Query, raising=False)


def statement(verb, random):
    while True:
        words = walk(verb, random)
        try:
            return words, parse_script(" ".join(words), {})[0]
        except BertqlError as error:
            if error.message not in BEYOND_THE_GRAMMAR:
                raise


def has_type(value, kind):
    origin, arguments = get_origin(kind), get_args(kind)
    if isinstance(kind, TypeAliasType):
        return has_type(value, kind.__value__)
    if origin is UnionType:
        return any(has_type(value, option) for option in arguments)
    if origin is Literal:
        return value in arguments
    if origin is tuple:
        kinds = arguments[:1] * len(value) if ... in arguments and isinstance(value, tuple) else arguments
        return isinstance(value, tuple) and len(value) == len(kinds) and all(map(has_type, value, kinds, strict=True))
    if origin in (syntax.Clause, syntax.Value):
        return isinstance(value, origin) and has_type(value.value, arguments[0])
    return kind is Any or isinstance(value, origin or kind)


def values_in(item):
    if isinstance(item, syntax.SqlText):
        yield from (token.unquoted.lower() for token in scan(item.text))
    elif isinstance(item, syntax.Node | tuple):
        parts = item if isinstance(item, tuple) else [getattr(item, part.name) for part in fields(item)]
        yield from (value for part in parts for value in values_in(part))
    else:
        yield str(item).lower()


@pytest.mark.parametrize("verb", verbs())
@settings(max_examples=15)
@given(random=st.randoms(use_true_random=True))
def test_a_statement_becomes_its_typed_node_however_it_is_spaced(verb, random):
    words, node = statement(verb, random)
    assert type(node) is node_class(verb)
    for part in node.walk():
        if not isinstance(part, syntax.Clause | syntax.Value):
            declared = {name: kind for name, kind in hints(type(part)).items() if name in vars(part)}
            assert [name for name, kind in declared.items() if not has_type(getattr(part, name), kind)] == [], words
    tokens = [token for token in scan(" ".join(words)) if token.kind != "symbol" and token.key not in keywords()]
    kept = {value.lstrip("-") for value in values_in(node)} | {"if", "exists"}
    assert {token.unquoted.lower() for token in tokens} <= kept

    retyped = "".join((word.swapcase() if word.isalpha() else word) + random.choice(GAPS) for word in words)
    explained, again = parse_script(f"\ufeffEXPLAIN {retyped};{retyped}", {})
    assert explained.explained == again == node


def hints(node_type):
    """Of the fields alone, since class variables name types that are not imported."""
    holder = type("Fields", (), {"__annotations__": {part.name: part.type for part in fields(node_type)}})
    return get_type_hints(holder, {**vars(syntax), "Statement": Query.__base__})
