"""ANALOGY, from the store and the file of questions, beside gensim's evaluate_word_analogies on vectors in memory.

The questions have the shape of word2vec's: 19,544 of them, made by combining the pairs of each of 14 sections.
"""

import tempfile
from itertools import permutations
from pathlib import Path

import numpy as np

import bertql
from benchmarks.peers import Peer, by_gensim_analogies
from benchmarks.timing import race

QUESTIONS, SECTIONS, PAIRS = 19_544, 14, 38
WORDS, WIDTH = 20_000, 300
NOISE = 2.2  # so that some questions are missed


def write_questions(path, vectors, rng):
    """Also moves each pair's second word to its first plus the section's offset."""
    lines = []
    for section, pairs in enumerate(rng.permutation(len(vectors))[: 2 * SECTIONS * PAIRS].reshape(SECTIONS, PAIRS, 2)):
        vectors[pairs[:, 1]] = vectors[pairs[:, 0]] + rng.normal(size=WIDTH) + NOISE * vectors[pairs[:, 1]]
        questions = [f"w{a} w{b} w{c} w{d}" for (a, b), (c, d) in permutations(pairs.tolist(), 2)]
        lines += [f": section-{section}", *questions[: QUESTIONS // SECTIONS]]
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")


def run(_inputs=None, size=WORDS):
    rng = np.random.default_rng(0)
    words, vectors = [f"w{number}" for number in range(size)], rng.normal(size=(size, WIDTH)).astype(np.float32)
    with tempfile.TemporaryDirectory() as folder, bertql.connect(Path(folder, "store"), quiet=True) as db:
        write_questions(path := Path(folder, "questions.txt"), vectors, rng)
        np.save(saved := str(Path(folder, "vectors.npy")), vectors)
        db.query("IMPORT v FROM $table", table={"word": words, "vector": vectors})
        ((seconds, result),) = race({"bertql": lambda: db.query("ANALOGY v USING $q", q=str(path))}, rounds=3).values()
        with Peer() as peer:
            gensim_seconds, expected = peer.call(by_gensim_analogies.accuracies, words, saved, str(path))
    assert np.allclose(result["accuracy"], expected, atol=1e-3), "the accuracies differ"
    print(
        f"{result['n'][-1]:,} questions among {size:,} x {WIDTH}, accuracy {expected[-1]:.3f}: {seconds:.2f} s,",
        f"{gensim_seconds / seconds:.1f}x gensim ({gensim_seconds:.1f} s)",
    )


if __name__ == "__main__":
    run()
