"""Repeating a corpus's lines changes no score."""

import numpy as np
import pytest
import tiny_models
from pytest import approx


def ingest(db, name, lines):
    db.query(f"INGEST {name} FROM $lines CONTEXT LINES LAYER 4 PRECISION float32", lines=lines)


@pytest.fixture
def random_lines():
    random = np.random.default_rng(0)
    return [" ".join(random.choice(list("abcdefghijklmnopqrst"), 12)) for _ in range(40)]


@pytest.mark.parametrize("documents", [1, 4, 160])
def test_a_probe_learns_nothing_from_copies(empty_db, random_lines, documents):
    ingest(empty_db, "copies", ["\n".join(part) for part in np.array_split(random_lines * 4, documents)])
    assert empty_db.query("PROBE copies OFFSET 2")[0]["accuracy"] < 0.15


def test_a_token_is_not_paired_with_its_copy(empty_db, random_lines):
    ingest(empty_db, "copies", random_lines[:3] * 10)
    for query in ("copies.tokens BY word", "copies.tokens SAMPLE 5000", "copies.contexts SAMPLE ALL"):
        assert max(empty_db.query(f"SIMILARITY {query} DETAIL")["similarity"]) < 0.9999


def test_held_out_tokens_have_no_copy_in_the_means(empty_db, random_lines):
    ingest(empty_db, "copies", random_lines * 4)
    ingest(empty_db, "other", tiny_models.demo_lines("no")[:20])
    held = empty_db.query("""
        SELECT count(*) AS copies FROM (DETECT copies.tokens, other.tokens DETAIL) WHERE label = 'copies.tokens'
        GROUP BY context_id % 40, position""")
    assert held["copies"] == [4] * round(0.2 * 40 * 12)


def test_a_repeated_line_is_retrieved_once_and_its_copies_are_no_rivals(db):
    for name in ("en", "no"):
        ingest(db, f"{name}1", tiny_models.demo_lines(name)[:30])
        ingest(db, f"{name}3", tiny_models.demo_lines(name)[:30] * 3)
    for query in (
        "RETRIEVE no{0}.tokens FROM en{0}.tokens USING dictionary",
        "RETRIEVE no{0}.contexts FROM en{0}.contexts",
    ):
        assert db.query(query.format(3))[0] == approx(db.query(query.format(1))[0])
