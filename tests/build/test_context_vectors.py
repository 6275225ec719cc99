"""The vectors of whole contexts, and what is read before each text."""

import numpy as np
import pytest
from building import contents
from plain_forward import assert_close, plain_tiny

from bertql import BertqlError

EXACT = "CONTEXT LINES PRECISION float32"


@pytest.mark.parametrize(
    ("clause", "pool"),
    [
        ("", "mean"),
        ("POOL first POOL CONTEXTS cls", "cls"),
        ("KEEP CONTEXTS POOL CONTEXTS last", "last"),
        ("KEEP CONTEXTS VOCAB 0 POOL CONTEXTS max", "max"),
    ],
)
def test_context_vectors_equal_a_plain_pass(c, lines, tiny_model, encoded, clause, pool):
    lines = [*lines[:4], " ".join(lines[10:25]), lines[5]]
    c.ingest([*lines[:3], "", *lines[3:]], f"{EXACT} {clause}")
    expected = np.array([plain_tiny(tiny_model()).context(line, pool) for line in lines])
    counts, tables = contents(c.db.path, "c")
    ids = tables["context_vectors"].select(["id", "context_id"]).to_pydict()
    assert ids == {"id": [0, 1, 2, 3, 4, 5], "context_id": [0, 1, 2, 4, 5, 6]}
    assert (counts["context_vectors"], counts["tokens"] == 0) == (6, "KEEP" in clause)
    assert_close(c.stored("context_vectors"), expected)
    assert_close(c.stored("context_means")[0], expected.mean(axis=0))
    assert encoded == lines


@pytest.mark.parametrize(("keep", "pooled"), [("0", 0), ("7", 3), ("3 PER word", 0), ("ALL", 50)])
def test_a_context_has_a_vector_if_its_tokens_are_kept_whole(c, keep, pooled):
    c.ingest(["a cake ."] * 50, f"CONTEXT LINES LAYER 0 KEEP {keep}")
    counts, tables = contents(c.db.path, "c")
    assert counts["context_vectors"] == pooled and ("context_means" in tables) == bool(pooled)
    if pooled:
        assert (
            tables["context_vectors"]["context_id"].to_pylist() == tables["tokens"]["context_id"].unique().to_pylist()
        )


def test_contexts_without_a_word_can_be_kept(c):
    c.ingest(["?", "!"], "CONTEXT LINES KEEP CONTEXTS LAYER 0")
    assert c.db.query("VECTORS c.contexts")["context"] == ["?", "!"]


def test_contexts_can_be_indexed(c, lines):
    c.ingest(lines, "CONTEXT LINES KEEP CONTEXTS LAYER 2")
    search = "NEAREST c.contexts TO (c.contexts WHERE context_id = 3) TOP 3"
    assert c.db.query(f"INDEX c.contexts; {search} APPROX")["context_id"] == c.db.query(search)["context_id"]


@pytest.mark.parametrize(
    ("family", "clause", "prefix"),
    [("gpt2", "", "\n"), ("gpt2", 'PREFIX ""', ""), ("bert-cased", "", ""), ("bert-cased", 'PREFIX "Say:"', "Say:")],
)
def test_every_build_reads_its_prefix_and_pools_none_of_it(c, tiny_model, family, clause, prefix):
    folder = tiny_model(family)
    c.db.query("USE MODEL $m", m=folder)
    c.ingest(["cake", "take"], f"{EXACT} {clause}")
    c.db.query(f"ISOLATE x FROM c PRECISION float32 {clause}; CORRUPT wrong FROM c USING c PRECISION float32")
    plain = plain_tiny(folder, prefix)
    assert_close(c.stored("tokens")[0], plain.vector("cake", 0, 4))
    assert_close(c.stored("context_vectors")[0], plain.context("cake"))
    assert_close(c.stored("words", "x")[0], plain.vector(" cake", 1, 5))
    assert_close(c.stored("tokens", "wrong")[0], plain.vector("take", 0, 4))
    assert {collection.options["prefix"] for collection in c.db.collections()} == {prefix}


def test_a_prefix_that_leaves_no_space_is_refused_and_a_stated_default_is_a_repeat(c, said):
    with pytest.raises(BertqlError, match=r"(?i)prefix"):
        c.ingest(["cake"], f'PREFIX "{"cake " * 70}"')
    c.ingest(["cake"], "LAYER 0")
    c.ingest(["cake"], 'LAYER 0 PREFIX "" POOL CONTEXTS mean')
    assert "already built" in said()
