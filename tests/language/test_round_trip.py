"""Statements survive print and parse, for every verb of the grammar."""

import pytest
from grammar_walks import meaning, printed, verbs, walk
from hypothesis import given, settings
from hypothesis import strategies as st

from bertql import BertqlError
from bertql.language.parser import parse
from bertql.language.scanner import scan

GAPS = [" ", " ", "\t", "\r\n", "\u00a0", " /* ; ' /* */ */ ", ' -- ; "\n']
BEYOND_THE_GRAMMAR = ("this clause is given twice", "a set has one model")


def statement(verb, random):
    while True:
        words = walk(verb, random)
        try:
            return words, parse(" ".join(words), {})[0]
        except BertqlError as error:
            if error.message not in BEYOND_THE_GRAMMAR:
                raise


def vocabulary(text):
    """A range of one number is printed in full, and parentheses around a nested query may be doubled."""
    return {token.unquoted.lower() for token in scan(text) if token.text not in (".", "(", ")")}


@pytest.mark.parametrize("verb", verbs())
@settings(max_examples=15)
@given(random=st.randoms(use_true_random=True))
def test_a_statement_survives_print_and_parse(verb, random):
    words, command = statement(verb, random)
    assert command.verb == verb
    assert vocabulary(printed(command)) == vocabulary(" ".join(words))
    assert meaning(parse(printed(command), {})[0]) == meaning(command)

    retyped = "".join((word.swapcase() if word.isalpha() else word) + random.choice(GAPS) for word in words)
    explained, again = parse(f"\ufeffEXPLAIN {retyped};{retyped}", {})
    assert meaning(explained.operands[0]) == meaning(again) == meaning(command)
