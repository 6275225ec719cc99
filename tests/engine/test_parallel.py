"""Collections pair by context_id only where they were cut alike."""

from pathlib import Path

import pytest

from bertql import BertqlError

PAIRS = "(VALUES ('cat', 'katt'), ('dog', 'hund'), ('cake', 'kake'))"
TOKENS = f"RETRIEVE b.tokens FROM a.tokens USING {PAIRS} LAYER 0"
EVERY_PAIRING = [
    TOKENS,
    "RETRIEVE b.contexts FROM a.contexts",
    "CORRELATE a.contexts, b.contexts FOR doc",
    "ALIGN a TO b",
]


def build(db, english, norwegian, first="", second="", context="CONTEXT LINES"):
    Path("a.txt").write_text(english, newline="")
    Path("b.txt").write_text(norwegian, newline="")
    db.query(f'INGEST a FROM "a.txt" {context} LAYER 0 {first}; INGEST b FROM "b.txt" {context} LAYER 0 {second}')


def test_an_empty_cell_and_a_long_one_do_not_cancel_out(empty_db):
    empty_db.register("cells", {"en": ["a cat\nsits", "the dog", "cake"], "no": ["en katt", "hund", "en\nkake"]})
    empty_db.query("INGEST a FROM cells COLUMN en CONTEXT LINES; INGEST b FROM cells COLUMN no CONTEXT LINES")
    for query in EVERY_PAIRING:
        with pytest.raises(BertqlError, match=r"context_id 0 is a part of row 1 of a, and row 1 of b(?s:.*)DOCUMENTS"):
            empty_db.query(query)
    for name, column in (("a", "en"), ("b", "no")):
        empty_db.query(f"INGEST {name} FROM cells COLUMN {column} CONTEXT DOCUMENTS REPLACE")
    assert empty_db.query(f"{TOKENS} DETAIL")["context_id"] == [0, 1, 2]


@pytest.mark.parametrize(
    ("first", "second"), [("", ""), ("LIMIT 2", "LIMIT 2"), ("", "WHERE doc = 0"), ("LIMIT 3", "")]
)
def test_a_missing_line_is_refused_whatever_is_left_out(empty_db, first, second):
    build(empty_db, "a cat\nthe dog\ncake\nmore\n", "en katt\nkake\nmer\n", first, second)
    with pytest.raises(BertqlError, match="they have 4 and 3 lines") as caught:
        empty_db.query(TOKENS)
    assert "LIMIT" not in caught.value.hint


@pytest.mark.parametrize(
    ("english", "clauses", "linked"),
    [
        ("a cat\rsits\nthe dog\ncake\n", "", [0, 1, 2]),
        ("a cat\n\ncake\n", "", [0, 2]),
        ("a cat\nthe dog\ncake\n\n\n", "", [0, 1, 2]),
        ("a cat\nthe dog\ncake", "WHERE context_id > 0", [1, 2]),
        ("a cat\r\nthe dog\r\ncake\r\n", "LIMIT 2", [0, 1]),
    ],
)
def test_lines_keep_their_partners(empty_db, english, clauses, linked):
    build(empty_db, english, "en katt\nen hund\nkake\n", clauses)
    assert empty_db.query(f"{TOKENS} DETAIL")["context_id"] == linked


def test_sentences_that_are_split_differently_are_refused(empty_db):
    build(
        empty_db, "A cat. It sits.\n\nThe dog.\n", "En katt.\n\nEn hund. Den sitter.\n", context="CONTEXT 1 SENTENCES"
    )
    with pytest.raises(BertqlError, match="context_id 0 is a part of line 1 of a, and line 1 of b"):
        empty_db.query(TOKENS)
