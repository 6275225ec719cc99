"""MATCH on 13 layers, reading from the store, beside faiss's flat index, whose vectors are already in memory."""

import faiss
import numpy as np

import bertql
from benchmarks.common import TOKENS, large_store, timed

QUERIES = f"(text.tokens SAMPLE {TOKENS} WHERE word IN (SELECT word FROM words.words))"


def matrix(db, operand, layer):
    table = db.query(f"VECTORS {operand} LAYER $layer", layer=layer).arrow()
    return np.array(table["word"]), table["vector"].combine_chunks().flatten().to_numpy().reshape(len(table), -1).copy()


def flat_index_search(queries, targets):
    faiss.normalize_L2(queries)
    faiss.normalize_L2(targets)
    index = faiss.IndexFlatIP(targets.shape[1])
    index.add(targets)
    return index.search(queries, 1)[1][:, 0]


def run(inputs):
    large_store(inputs).close()
    with bertql.connect(inputs.store, quiet=True) as db:
        seconds, scores = timed(lambda: db.query(f"MATCH {QUERIES} TO words"))
        faiss_seconds = 0
        for row in scores:
            (asked, queries), (words, targets) = matrix(db, QUERIES, row["layer"]), matrix(db, "words", row["layer"])
            spent, nearest = timed(lambda: flat_index_search(queries, targets))  # noqa: B023
            faiss_seconds += spent
            assert abs(np.mean(words[nearest] == asked) - row["itself"]) < 1e-3, "the answers differ"
    print(
        f"{len(asked):,} tokens x {len(words):,} words x {len(scores)} layers: {seconds:.1f} s,",
        f"{faiss_seconds / seconds:.2f}x faiss ({faiss_seconds:.1f} s)",
    )
