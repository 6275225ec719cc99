"""Whatever is asked of a real store gives a result or a bertql error, and what is past a limit is refused unrun."""

from pathlib import Path
from random import Random

import pytest
from grammar_walks import SPELLINGS, verbs, walk
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bertql import BertqlError
from bertql.language.scanner import MAX_NESTING, MAX_SCRIPT_CHARACTERS

STATEMENTS_PER_VERB = 12
# Mostly things that the store has, so that statements get past the binder.
KNOWN = SPELLINGS | {
    "NAME": [*["en", "no"] * 5, "tokens", "word", "dictionary", "tiny", "_"],
    "STRING": ['"cake"', '"a [cake]"', '"pairs.txt"', '"pairs.txt"', '"out.csv"', '""'],
    "INTEGER": ["0", "1", "2", "3", "2147483647"],
    "SIGNED_INTEGER": ["-1", "0", "1", "2", "2147483647"],
    "CONDITION": ["count > 20", "false", "NULL", "word"],
    "EXPRESSION": ["(position > 1)", "(count(*))", "(NULL)", "([1])"],
    "SUBQUERY": ["(SELECT 1)", "(SELECT 'cake', 'kake', 1)", "(FROM dictionary LIMIT 0)", "(SHOW MODELS)"],
}


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    """Any string may be taken for a model's id."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)


def assert_result_or_error(db, script):
    try:
        db.query(script)
    except BertqlError as error:
        assert "internal error" not in str(error).lower(), script
        assert error.span is not None, script


@pytest.mark.parametrize("verb", verbs())
def test_any_statement_of_the_grammar(db, verb):
    Path("pairs.txt").write_text("cake kake\ndog hund\n")
    random, quickly = Random(verb), " SAMPLE 10" if verb == "project" else ""
    for _ in range(STATEMENTS_PER_VERB):
        assert_result_or_error(db, " ".join(walk(verb, random, KNOWN)) + quickly)


@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(
        ["", "SELECT ", "EXPLAIN ", "CREATE TEMP TABLE t AS ", "DROP ", "VECTORS (en WHERE ", "READ PAIRS "]
    ),
    st.text() | st.text("()'\"$;.,*/-@:\\ \n\0\u030aa1"),
    st.sampled_from(["", ")", " INTO t"]),
)
def test_any_text(db, start, text, end):
    assert_result_or_error(db, start + text + end)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        (" " * MAX_SCRIPT_CHARACTERS, "the limit is 4,000,000"),
        ("VECTORS en LAYER 1" + ",1" * 25_000, "at most 50,000 words"),
        ("FROM (" * (MAX_NESTING + 1) + "SELECT 1" + ")" * (MAX_NESTING + 1), "nest more than 50 deep"),
    ],
    ids=["script", "statement", "nesting"],
)
def test_a_script_past_a_limit_runs_nothing(db, statement, message):
    with pytest.raises(BertqlError, match=message):
        db.query("SELECT 1 INTO first;" + statement)
    assert "first" not in db.table_names()


def test_a_sweep_past_the_limit_is_refused_before_any_of_it_runs(db, monkeypatch):
    monkeypatch.setattr("bertql.engine.sweep.Sweep.run", lambda *_: pytest.fail("the sweep ran"))
    shifts = ", ".join(f'MEAN(en, no:"{word}")' for word in [*filter(str.isalpha, db.words("no"))][:334])
    with pytest.raises(BertqlError, match="a sweep has at most 5,000 combinations"):
        db.query(f'NEAREST no TO en:"cake" LAYER 0..4 METRIC cosine, csls, euclidean SHIFT {shifts}')
