"""Collections whose rows each mark one span."""

import numpy as np
import pytest
from building import assert_same, contents, in_small_steps, leftovers, stop_after
from plain_forward import assert_close, plain_tiny

BUILD = "INGEST {} FROM uses SPAN start, stop PRECISION float32".format


@pytest.fixture
def uses(c, lines):
    """Each text has several rows, far apart. One is longer than the model's input, and its spans overlap."""
    texts, rows = [" ".join(lines[:15]), *lines[15:26]], []
    for first, count in ((2, 1), (0, 3), (-1, 1)):
        for text in texts:
            fields = text.split(" ")
            before = fields[:first]
            start = len(" ".join(before)) + bool(before)
            rows.append((text, start, start + len(" ".join(fields[first:][:count])), f"Lemma{len(rows) % 4}"))
    c.db.register("uses", dict(zip(("text", "start", "stop", "word"), zip(*rows, strict=True), strict=True)))
    return rows


def test_each_row_is_a_token_and_rows_with_one_text_share_a_pass(c, uses, tiny_model, encoded, monkeypatch):
    monkeypatch.setattr("bertql.build.shards.SHARD_CONTEXTS", 5)
    monkeypatch.setattr("bertql.build.writing.WRITE_BYTES", 9000)
    c.db.query(BUILD("c"))
    assert sorted(encoded) == sorted({text for text, *_ in uses})
    assert c.rows("SELECT id, context_id, form, word FROM c.tokens") == [
        (row, row, text[start:stop], word.lower()) for row, (text, start, stop, word) in enumerate(uses)
    ]
    expected = np.array([plain_tiny(tiny_model()).vector(*use[:3]) for use in uses])
    assert_close(c.stored("tokens"), expected)
    assert_close(c.stored("words"), [expected[lemma::4].mean(axis=0) for lemma in range(4)])

    c.db.query("INGEST whole FROM uses CONTEXT DOCUMENTS KEEP CONTEXTS PRECISION float32")
    assert_close(c.stored("context_vectors"), c.stored("context_vectors", "whole"))
    assert leftovers(c.db) == []


def test_an_interrupted_build_of_spans_resumes(c, uses, said, monkeypatch):
    in_small_steps(monkeypatch)
    c.db.query(BUILD("undisturbed"))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        stop_after(2, patch)
        c.db.query(BUILD("c"))
    c.db.query(BUILD("c"))
    assert "resuming" in said()
    assert_same(contents(c.db.path, "c"), contents(c.db.path, "undisturbed"))


def test_appended_spans_equal_one_build(c, uses):
    c.db.query(f"{BUILD('whole')} VOCAB 2")
    c.db.query("INGEST c FROM (FROM uses LIMIT 14) SPAN start, stop PRECISION float32 VOCAB 2")
    c.db.query("INGEST c FROM (FROM uses OFFSET 14) APPEND")
    assert_same(contents(c.db.path, "c"), contents(c.db.path, "whole"))


def test_without_a_word_column_the_word_comes_from_the_form(c):
    c.ingest(["We ate [The Cake].", "", "[!] she said"], "SPAN MARKED LAYER 0")
    assert c.rows("SELECT context_id, form, word FROM c.tokens") == [(0, "The Cake", "the cake"), (2, "!", "!")]
    assert c.column("SELECT word FROM c.words") == ["!", "the cake"]
