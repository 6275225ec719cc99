"""RETRIEVE with SHIFT none, mean, reading from the store, beside faiss's flat index, whose vectors are in memory.

The source is frequent words with an s added, and each is to find its word. faiss gives the top 10, which is enough for
the precisions; bertql also finds every answer's full rank.
"""

import tempfile
from pathlib import Path

import numpy as np

import bertql
from benchmarks.common import large_store, matrix
from benchmarks.timing import alone, timed

CUTOFFS = (1, 3, 10)


def ours(store, layers):
    with bertql.connect(store, read_only=True, quiet=True) as db:
        db.query("FROM words.words LIMIT 1")  # imports LanceDB and DuckDB
        return timed(
            lambda: list(db.query(f"RETRIEVE words FROM suffixed USING pairs LAYER {layers} SHIFT none, mean"))
        )


def by_faiss(path):
    import faiss

    with np.load(path) as saved:
        sources, targets, answers = saved["sources"], saved["targets"], saved["answers"]

    def precisions():
        shifted = {"none": sources, "mean": sources - sources.mean(axis=0) + targets.mean(axis=0)}
        faiss.normalize_L2(targets)
        index = faiss.IndexFlatIP(targets.shape[1])
        index.add(targets)
        scores = {}
        for shift, queries in shifted.items():
            faiss.normalize_L2(queries)
            hits = index.search(queries, max(CUTOFFS))[1] == answers[:, None]
            scores[shift] = [hits[:, :k].any(axis=1).mean() for k in CUTOFFS]
        return scores

    return timed(precisions)


def run(inputs, layers="ALL"):
    with large_store(inputs) as db, tempfile.TemporaryDirectory() as folder:
        (seconds, rows), peak = alone(ours, inputs.store, layers)
        faiss_seconds, faiss_peak, path = 0, 0, Path(folder, "layer.npz")
        for layer in sorted({row["layer"] for row in rows}):
            (asked, sources), (words, targets) = matrix(db, "suffixed", layer), matrix(db, "words", layer)
            places = {word: place for place, word in enumerate(words)}
            np.savez(path, sources=sources, targets=targets, answers=[places[word[:-1]] for word in asked])
            (spent, expected), faiss_peak = alone(by_faiss, path)
            faiss_seconds += spent
            for row in (row for row in rows if row["layer"] == layer):
                scores = [row[f"p_at_{k}"] for k in CUTOFFS]
                assert np.allclose(scores, expected[row["shift"]], rtol=0, atol=5e-4), "the scores differ"
    precisions = [row["p_at_1"] for row in rows]
    print(
        f"{len(asked):,} x {len(words):,} words x {len(rows) // 2} layers x 2 shifts: {seconds:.1f} s,",
        f"{faiss_seconds / seconds:.2f}x faiss ({faiss_seconds:.1f} s), {peak:,.0f} MB against {faiss_peak:,.0f} MB;",
        f"the same scores, with P@1 from {min(precisions):.2f} to {max(precisions):.2f}",
    )
