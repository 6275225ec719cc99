"""The vectors of whole contexts, and what is read before each text."""

import numpy as np
import pytest
import torch
from building import contents
from plain_forward import assert_close, plain_tiny

from bertql import BertqlError

EXACT = "CONTEXT LINES PRECISION float32"


def states(folder, text, prefix=""):
    """Layer x position x width, with the special tokens and without the prefix."""
    plain = plain_tiny(folder)
    before, own, after = plain.pieces(text)
    extra = [piece for piece, _, _ in plain.pieces(prefix)[1]] if prefix else []
    with torch.no_grad():
        ids = torch.tensor([[*before, *extra, *(piece for piece, _, _ in own), *after]])
        hidden = torch.cat(plain.model(ids, output_hidden_states=True).hidden_states).numpy()
    return np.delete(hidden, slice(len(before), len(before) + len(extra)), axis=1)


@pytest.mark.parametrize(
    ("clause", "pool"),
    [
        ("", lambda hidden: hidden.mean(axis=1)),
        ("POOL first POOL CONTEXTS cls", lambda hidden: hidden[:, 0]),
        ("KEEP CONTEXTS POOL CONTEXTS last", lambda hidden: hidden[:, -1]),
        ("KEEP CONTEXTS VOCAB 0 POOL CONTEXTS max", lambda hidden: hidden.max(axis=1)),
    ],
)
def test_context_vectors_equal_a_plain_pass(c, lines, tiny_model, encoded, clause, pool):
    c.ingest([*lines[:3], "", *lines[3:6]], f"{EXACT} {clause}")
    expected = np.array([pool(states(tiny_model(), line)) for line in lines[:6]])
    counts, tables = contents(c.db.path, "c")
    ids = tables["context_vectors"].select(["id", "context_id"]).to_pydict()
    assert ids == {"id": [0, 1, 2, 3, 4, 5], "context_id": [0, 1, 2, 4, 5, 6]}
    assert (counts["context_vectors"], counts["tokens"] == 0) == (6, "KEEP" in clause)
    assert_close(c.stored("context_vectors"), expected)
    assert_close(c.stored("context_means")[0], expected.mean(axis=0))
    assert encoded == lines[:6]


@pytest.mark.parametrize(("keep", "pooled"), [("0", 0), ("7", 3), ("3 PER word", 0), ("ALL", 50)])
def test_a_context_has_a_vector_if_its_tokens_are_kept_whole(c, keep, pooled):
    c.ingest(["a cake ."] * 50, f"CONTEXT LINES LAYER 0 KEEP {keep}")
    counts, tables = contents(c.db.path, "c")
    assert counts["context_vectors"] == pooled and ("context_means" in tables) == bool(pooled)
    if pooled:
        assert (
            tables["context_vectors"]["context_id"].to_pylist() == tables["tokens"]["context_id"].unique().to_pylist()
        )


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
    own = slice(None) if family == "gpt2" else slice(1, -1)
    cake, take, alone = (states(folder, text, prefix) for text in ("cake", "take", " cake"))
    assert_close(c.stored("tokens")[0], cake[:, own].mean(axis=1))
    assert_close(c.stored("context_vectors")[0], cake.mean(axis=1))
    assert_close(c.stored("words", "x")[0], alone[:, own].mean(axis=1))
    assert_close(c.stored("tokens", "wrong")[0], take[:, own].mean(axis=1))
    assert {collection.options["prefix"] for collection in c.db.collections()} == {prefix}


def test_a_prefix_that_leaves_no_space_is_refused_and_a_stated_default_is_a_repeat(c, said):
    with pytest.raises(BertqlError, match=r"(?i)prefix"):
        c.ingest(["cake"], f'PREFIX "{"cake " * 70}"')
    c.ingest(["cake"], "LAYER 0")
    c.ingest(["cake"], 'LAYER 0 PREFIX "" POOL CONTEXTS mean')
    assert "already built" in said()
