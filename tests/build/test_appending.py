"""APPEND against one build over both sources."""

from pathlib import Path

import numpy as np
import pytest
from building import assert_same, contents, in_small_steps, leftovers, stop_after
from plain_forward import assert_close, plain_tiny

import bertql
from bertql import BertqlError

EXACT = "CONTEXT LINES PRECISION float32"


def write(*parts, suffix="txt"):
    Path("parts").mkdir(exist_ok=True)
    for number, part in enumerate(parts):
        Path(f"parts/{number}.{suffix}").write_text("".join(line + "\n" for line in part), encoding="utf-8")


def grow(c, options, *parts, suffix="txt"):
    """Builds `c` part by part, and `whole` at once."""
    write(*parts, suffix=suffix)
    c.db.query(f'INGEST whole FROM "parts" {options}; INGEST c FROM "parts/0.{suffix}" {options}')
    for number in range(1, len(parts)):
        c.db.query(f'INGEST c FROM "parts/{number}.{suffix}" APPEND')
    assert leftovers(c.db) == []
    return contents(c.db.path, "c"), contents(c.db.path, "whole")


@pytest.mark.parametrize(
    "options",
    [
        EXACT,
        "PRECISION float32 CASE keep POOL max POOL CONTEXTS cls PREFIX 'Say:' LAYER 1, 3",
        f"{EXACT} VOCAB 12 KEEP CONTEXTS",
        f"{EXACT} OCCURRENCES 2..500 KEEP 90",
        f"{EXACT} VOCAB 12 KEEP 2 PER word",
        f"{EXACT} SPLIT pieces TRUNCATE 9 LIMIT 25",
        f"{EXACT} WORDLIST (SELECT unnest(['the', 'cake', 'ωω', '.']) AS word) WHERE length(text) > 30",
    ],
)
def test_a_grown_collection_equals_one_build(c, lines, options, monkeypatch):
    monkeypatch.setattr("bertql.build.shards.SHARD_CONTEXTS", 9)
    odd = "the ωω is unknown and \x01 has no piece"
    grown, whole = grow(c, options, [*lines[:10], odd, "", ""], ["", *lines[10:20]], [odd, *lines[20:30]])
    if "KEEP" in options:  # the tokens that were read and later displaced are still counted
        for counts in (grown[0], whole[0]):
            del counts["unknown"], counts["without_pieces"]
    if "LIMIT" in options:  # one build reads no further than it must
        grown[0].update({name: whole[0].get(name) for name in ("source_rows", "next_context_id", "next_doc")})
        whole[0].setdefault("source_rows", None)
    assert_same(grown, whole)


def test_in_float16_it_differs_by_rounding_alone(c, lines):
    grow(c, "CONTEXT LINES", lines[:20], lines[20:30], lines[30:])
    assert_close(c.stored("words"), c.stored("words", "whole"), 1e-3)


def test_only_new_text_and_the_contexts_of_new_words_are_encoded(c, encoded):
    write(["the cake", "the pie", "the cake again"], ["a pie", "the cake"])
    c.db.query('INGEST c FROM "parts/0.txt" CONTEXT LINES OCCURRENCES 2..500 LAYER 0')
    old_files = {path.stat().st_ino for path in c.db.path.glob("*_tokens.lance/data/*")}
    encoded.clear()
    c.db.query('INGEST c FROM "parts/1.txt" APPEND')
    assert sorted(encoded) == ["a pie", "the cake", "the pie"]
    assert c.rows("SELECT word, count, averaged FROM c.words") == [("the", 4, 4), ("cake", 3, 3), ("pie", 2, 2)]
    assert old_files < {path.stat().st_ino for path in c.db.path.glob("*_tokens.lance/data/*")}


def test_past_the_bound_of_occurrences_new_text_still_gets_its_share(c, tiny_model):
    grown, whole = grow(c, f"{EXACT} OCCURRENCES 40 KEEP 40 PER word", ["old cake"] * 100, ["new cake"] * 100)
    assert_same(grown, whole)  # the old occurrences are all alike, so their mean stands for any of them
    old, new = (plain_tiny(tiny_model()).vector(text, 4, 8) for text in ("old cake", "new cake"))
    (share,) = c.column("SELECT avg((context_id >= 100)::int) FROM c.tokens WHERE word = 'cake'")
    assert 0.3 < share < 0.7
    assert_close(c.stored("words")[0], (1 - share) * old + share * new)


def test_labels_and_columns_may_differ_and_old_tokens_of_a_new_word_get_theirs(c):
    first = ['{"t": ["a", "pie", "a"], "tag": [1, 2, 1], "year": 1}']
    second = ['{"t": ["pie"], "tag": ["N"], "ner": [0], "year": "new"}']
    options = "TOKENS t OCCURRENCES 2..9 KEEP 5 PER word PRECISION float32"
    assert_same(*grow(c, options, first, second, suffix="jsonl"))
    assert c.rows("SELECT form, tag, ner FROM c.tokens") == [
        ("a", "1", None),
        ("pie", "2", None),
        ("a", "1", None),
        ("pie", "N", 0),
    ]


def test_a_script_run_twice_does_nothing_and_replace_starts_over(c, lines, said):
    write(lines[:3], lines[3:5])
    script = 'INGEST c FROM "parts/0.txt" CONTEXT LINES LAYER 0 {}; INGEST c FROM "parts/1.txt" APPEND LAYER 0'.format
    c.db.query(script(""))
    assert "appended 2 contexts; now" in said()
    grown = c.db.collections()
    c.db.query(script("") + '; INGEST c FROM "parts/0.txt" APPEND')
    assert c.db.collections() == grown and said().count("already") == 3
    assert "nothing to do" in c.db.query('EXPLAIN INGEST c FROM "parts/1.txt" APPEND')[0]["detail"]
    write(lines[:3], lines[5:6])
    c.db.query(script("REPLACE"))
    assert c.column("SELECT text FROM c.contexts") == [*lines[:3], lines[5]]


def test_a_condition_holds_for_appended_text_unless_the_statement_has_its_own(c):
    c.db.register("news", {"body": ["a cake", "a pie", "a pear"], "year": [1, 2, 3]})
    c.db.query("INGEST c FROM news COLUMN body LAYER 0 WHERE year = $y", y=1)
    with pytest.raises(BertqlError, match=r"It was: WHERE year = \$y"):
        c.db.query("INGEST c FROM news APPEND")
    for year in (3, 3):
        c.db.query("INGEST c FROM news APPEND WHERE year = $y", y=year)
    assert c.rows("SELECT context_id, text FROM c.contexts") == [(0, "a cake"), (5, "a pear")]


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("c FROM more APPEND POOL max LAYER 1 KEEP 5", "these differ: LAYER, KEEP and POOL"),
        ("c FROM more APPEND CONTEXT DOCUMENTS", "these differ: CONTEXT"),
        ("c FROM more APPEND SPAN MARKED", "these differ: SPAN"),
        ("c FROM more APPEND WORDLIST more", "these differ: WORDLIST"),
        ("c FROM more APPEND", "built with LIMIT 1"),
        ("x FROM more APPEND", "built by ISOLATE"),
    ],
)
def test_what_cannot_be_appended_is_refused(c, statement, message):
    c.ingest(["a cake"], "CONTEXT LINES LAYER 0 LIMIT 1")
    c.db.register("more", {"text": ["pie"]})
    c.db.query("ISOLATE x FROM c LAYER 0")
    before = c.db.collections()
    with pytest.raises(BertqlError, match=message):
        c.db.query(f"INGEST {statement}")
    assert c.db.collections() == before


def test_an_interrupted_append_leaves_the_old_collection_and_resumes(c, lines, said, monkeypatch):
    write(lines[:10], lines[10:])
    c.db.query(f'INGEST whole FROM "parts" {EXACT}; INGEST c FROM "parts/0.txt" {EXACT}')
    old = contents(c.db.path, "c")
    in_small_steps(monkeypatch)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        stop_after(2, patch)
        c.db.query('INGEST c FROM "parts/1.txt" APPEND')
    assert_same(contents(c.db.path, "c"), old)
    c.db.query(f'INGEST c FROM "parts/0.txt" {EXACT}; INGEST c FROM "parts/1.txt" APPEND')
    assert "resuming" in said() and leftovers(c.db) == []
    assert_same(contents(c.db.path, "c"), contents(c.db.path, "whole"))


def test_another_connection_sees_the_new_rows_and_their_index(c, lines):
    write(lines[:20], ["the quince"])
    c.db.query('INGEST c FROM "parts/0.txt" CONTEXT LINES LAYER 0; INDEX c.tokens')
    with bertql.connect(c.db.path, quiet=True) as reader:
        for _ in range(6):  # until it caches them
            before = len(reader.query("VECTORS c.tokens"))
        c.db.query('INGEST c FROM "parts/1.txt" APPEND')
        assert len(reader.query("VECTORS c.tokens")) == before + 2
        nearest = reader.query('NEAREST c.tokens TO c:"quince" TOP 1 APPROX')
        assert nearest["word"] == ["quince"] and np.isclose(nearest["similarity"][0], 1, atol=1e-3)
    assert c.db.query("CHECK")["status"] == ["ok"]


def test_damage_is_not_carried_into_a_grown_collection(c):
    c.ingest(["a cake"], "LAYER 0")
    path = next(c.db.path.glob("*_words.lance/data/*"))
    path.write_bytes(b"\xff" + path.read_bytes()[1:])
    with pytest.raises(BertqlError, match="c is damaged"):
        c.db.query("INGEST c FROM (SELECT 'a pie' AS text) APPEND")


def test_old_texts_in_a_grown_source_are_counted_and_can_be_left_out(c, said):
    c.ingest(["a cake"], "CONTEXT LINES LAYER 0")
    for _ in range(2):
        c.ingest(["a cake", "a pie"], "APPEND WHERE text NOT IN (SELECT text FROM c.contexts)")
    assert c.column("SELECT text FROM c.contexts") == ["a cake", "a pie"]
    assert "c: nothing to append" in said()
    c.ingest(["a cake", "a pie", "a pear"], "APPEND")
    assert "appended 3 contexts (2 with a text that it already had)" in said()
