"""Stored vectors against a plain forward pass."""

import re
from collections import Counter

import numpy as np
import pytest
import torch
import transformers
from building import default_prefix
from plain_forward import assert_close, plain_tiny
from tiny_models import FAMILIES, save_tiny_model

from bertql import BertqlError

EXACT = "CONTEXT LINES PRECISION float32"


@pytest.mark.parametrize("family", FAMILIES)
def test_token_and_static_vectors_equal_a_plain_pass(c, lines, tiny_model, family, monkeypatch):
    if FAMILIES.index(family) % 2:
        monkeypatch.setattr("bertql.build.shards.SHARD_CONTEXTS", 3)
        monkeypatch.setattr("bertql.encoder.encoder.CPU_BATCH_PIECES", 20)
        monkeypatch.setattr("bertql.build.writing.WRITE_BYTES", 30_000)
    lines = [*lines[:10], " ".join(lines[10:30]), *lines[30:33]]
    c.db.query("USE MODEL $m", m=tiny_model(family))
    c.ingest(lines, EXACT)

    plain = plain_tiny(tiny_model(family), default_prefix(family))
    tokens = [(number, match) for number, line in enumerate(lines) for match in re.finditer(r"\w+|\S", line)]
    vectors = np.array([plain.vector(lines[number], *match.span()) for number, match in tokens])
    assert c.rows("SELECT context_id, form FROM c.tokens ORDER BY id") == [(n, match[0]) for n, match in tokens]
    assert_close(c.vectors("c.tokens"), vectors)

    spellings = np.array([match[0].lower() for _, match in tokens])
    counts = Counter(word for word in spellings.tolist() if word.isalnum())
    ranked = sorted(counts, key=lambda word: (-counts[word], word))
    assert c.rows("FROM c.words") == [(rank, word, counts[word], counts[word]) for rank, word in enumerate(ranked)]
    static = np.array([vectors[spellings == word].mean(axis=0) for word in ranked])
    assert_close(c.vectors("c.words"), static)
    assert_close(c.vectors("MEAN(c)")[0], static.mean(axis=0))


@pytest.mark.parametrize("pool", ["first", "last", "max"])
def test_pool_and_layer_subset(c, lines, tiny_model, pool):
    c.ingest(lines[:5], f"{EXACT} POOL {pool} LAYER -2, 0..1")
    plain = plain_tiny(tiny_model())
    assert_close(c.vectors("c.tokens"), c.plain_tokens(plain, pool=pool)[:, [0, 1, 3]])
    encoded = c.vectors('c:"a [wonderful] cake"', "0, 1, 3")
    assert_close(encoded[0], plain.vector("a wonderful cake", 2, 11, pool)[[0, 1, 3]])
    with pytest.raises(BertqlError, match="layer 2 is not stored"):
        c.vectors("c", "2")


@pytest.mark.parametrize("family", ["bert-cased", "gpt2"])
def test_truncate_keeps_the_words_that_lie_wholly_in_the_first_pieces(c, lines, tiny_model, family):
    c.db.query("USE MODEL $m", m=tiny_model(family))
    c.ingest(lines[:12], f"{EXACT} TRUNCATE 6")
    plain = plain_tiny(tiny_model(family), default_prefix(family))
    assert c.column("SELECT form FROM c.tokens ORDER BY id") == [
        match[0]
        for line in lines[:12]
        for match in re.finditer(r"\w+|\S", line)
        if plain.overlapping(line, *match.span())[-1] < 6
    ]
    assert_close(c.vectors("c.tokens"), c.plain_tokens(plain, truncate=6))


@pytest.mark.parametrize("family", ["bert-cased", "roberta", "xlm-roberta"])
def test_split_pieces_stores_the_models_own_pieces(c, lines, tiny_model, family):
    c.db.query("USE MODEL $m", m=tiny_model(family))
    c.ingest(lines[:4], f"{EXACT} SPLIT pieces")
    plain = plain_tiny(tiny_model(family), default_prefix(family))
    assert c.column("SELECT word FROM c.tokens") == [p for line in lines[:4] for p in plain.tokenizer.tokenize(line)]
    assert_close(c.vectors("c.tokens"), np.concatenate([plain.states(line).swapaxes(0, 1) for line in lines[:4]]))


def test_the_default_precision_is_float16(c, lines, tiny_model):
    c.ingest(lines[:5])
    stored = c.vectors("c.tokens")
    assert np.array_equal(stored, stored.astype(np.float16))
    assert_close(stored, c.plain_tokens(plain_tiny(tiny_model())), 1e-3)


def test_values_too_large_for_float16_are_refused(c, lines, tmp_path):
    folder = save_tiny_model("bert-cased", tmp_path / "huge")
    model = transformers.AutoModel.from_pretrained(folder)
    with torch.no_grad():
        model.encoder.layer[-1].output.LayerNorm.weight *= 1e5
    model.save_pretrained(folder)
    c.db.query("USE MODEL $m", m=folder)
    for options in ("KEEP 0", "VOCAB 0"):
        with pytest.raises(BertqlError, match="PRECISION float32"):
            c.ingest(lines[:3], options)
    assert {path.name for path in c.db.path.glob("*") if not path.is_dir() or any(path.iterdir())} == {
        "catalog.json",
        "locks",
    }
    c.ingest(lines[:3], EXACT)
    assert_close(c.vectors("c.tokens"), c.plain_tokens(plain_tiny(folder)))
