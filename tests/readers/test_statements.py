"""The clauses that say how a source is read, through the statements that take them."""

import re
from pathlib import Path

import pytest
from reading import write

from bertql import BertqlError


def rows(db, statement):
    return [tuple(row.values()) for row in db.query(statement).arrow().to_pylist()]


def test_columns_and_separator_reach_every_reader_of_pairs_and_words(db):
    write("a.txt", "kake => n => cake\nvann => n => water\n")
    layout = 'COLUMNS target, _, source SEPARATOR "=>"'
    assert rows(db, f'READ PAIRS "a.txt" {layout}') == [("cake", "kake", None), ("water", "vann", None)]
    assert db.query(f'RETRIEVE no FROM en USING "a.txt" {layout} LAYER 0 DETAIL')["source"] == ["cake", "water"]
    assert rows(db, "READ PAIRS (SELECT 'a', 'b', 1, 2) COLUMNS target, source, _, score") == [("b", "a", 2)]
    db.query('ISOLATE alone FROM "a.txt" COLUMNS _, _, word SEPARATOR "=>" LAYER 0')
    assert rows(db, "SELECT word FROM alone.words") == [("cake",), ("water",)]


def test_a_querys_model_is_not_one_of_its_words(db):
    db.query("ISOLATE alone FROM (VECTORS (en WHERE word = 'cake') LAYER 0) LAYER 0")
    assert rows(db, "SELECT word FROM alone.words") == [("cake",)]


def test_spans_and_tokens_from_a_query(db):
    db.query("INGEST a FROM (SELECT 'we ate ice cream', 'Ice Cream') COLUMNS text, it SPAN WORD it LAYER 0")
    assert rows(db, "SELECT form, char_start FROM a.tokens") == [("ice cream", 7)]
    db.query("INGEST b FROM (SELECT ['we', 'ice cream'] AS t, ['A', 'B'] AS tag) TOKENS t LAYER 0")
    assert rows(db, "SELECT form, tag FROM b.tokens") == [("we", "A"), ("ice cream", "B")]


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ('READ PAIRS "a.csv" COLUMNS source, Source', "names source twice"),
        ('INGEST a FROM "a.csv" COLUMNS _, _', "leaves every column out"),
        ('READ PAIRS dictionary SEPARATOR ";"', "Leave SEPARATOR out"),
        ('INGEST a FROM "a.jsonl" SEPARATOR ";"', "Leave SEPARATOR out"),
        ("INGEST a FROM (SELECT 'a' AS b) COLUMNS text, n", "COLUMNS gives 2 names, and the table has b"),
        ('INGEST a FROM "a.jsonl" TOKENS t COLUMN text', "Leave COLUMN out"),
        ('INGEST a FROM "a.jsonl" TOKENS t CONTEXT 2 SENTENCES', "each row is one context"),
        ('INGEST a FROM "a.csv" SPAN at CONTEXT SENTENCES', "each row is one context"),
        ('INGEST a FROM "a.csv" SPAN "at"', "1 bad span: a.csv, row 1: 0:9 is outside"),
    ],
)
def test_clauses_that_cannot_hold_are_refused(db, statement, message):
    write("a.csv", "text,at\ncake,0:9\n")
    write("a.jsonl", '{"text": "a", "t": ["a"]}')
    with pytest.raises(BertqlError, match=message):
        db.query(statement)


def test_the_manuals_examples_give_what_it_shows(db):
    page = (Path(__file__).parents[2] / "docs" / "files.md").read_text(encoding="utf-8")
    for name, content in re.findall(r"^```\w+ (\S+)\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
        write(name, content)
    examples = re.findall(r"^```sql\n(.*?)^```\n\n```\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    assert len(examples) == page.count("```sql")
    for statements, shown in examples:
        assert repr(db.query(statements)).split() == shown.split()
