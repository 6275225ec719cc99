"""RETRIEVE with SHIFT none, mean, reading from the store, beside faiss's flat index, whose vectors are in memory.

The source is frequent words with an s added, and each is to find its word. faiss gives the top 10, which is enough for
the precisions; bertql also finds every answer's full rank.
"""

import tempfile
from pathlib import Path

import numpy as np

import bertql
from benchmarks.common import FLAT_WIDTHS, flat_store, large_store, matrix
from benchmarks.timing import alone, timed

CUTOFFS = (1, 3, 10)
LAYERS = (0, 8)


def ours(store, target, source, layer):
    with bertql.connect(store, read_only=True, quiet=True) as db:
        db.query(f"RETRIEVE ({target} SAMPLE 900) FROM {source} USING pairs LAYER {layer}")  # imports
        return timed(
            lambda: list(db.query(f"RETRIEVE {target} FROM {source} USING pairs LAYER {layer} SHIFT none, mean"))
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


def compare(db, target, source, layer):
    (asked, sources), (words, targets) = matrix(db, source, layer), matrix(db, target, layer)
    places = {word: place for place, word in enumerate(words)}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "layer.npz")
        np.savez(path, sources=sources, targets=targets, answers=[places[word[:-1]] for word in asked])
        (seconds, rows), peak = alone(ours, db.path, target, source, layer)
        (faiss_seconds, expected), faiss_peak = alone(by_faiss, path)
    for row in rows:
        scores = [row[f"p_at_{k}"] for k in CUTOFFS]
        assert np.allclose(scores, expected[row["shift"]], rtol=0, atol=5e-4), "the scores differ"
    print(
        f"{target}, layer {layer}: {seconds:.1f} s, {faiss_seconds / seconds:.2f}x faiss",
        f"({faiss_seconds:.1f} s), {peak:,.0f} MB against {faiss_peak:,.0f} MB; both have P@1 {rows[0]['p_at_1']:.2f}",
        flush=True,
    )


def run(inputs):
    with flat_store(inputs) as db:
        for width in FLAT_WIDTHS:
            compare(db, f"words_{width}", f"suffixed_{width}", 0)
    with large_store(inputs) as db:
        for layer in LAYERS:
            compare(db, "words", "suffixed", layer)
