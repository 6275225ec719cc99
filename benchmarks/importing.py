"""IMPORT, from a text file to a published collection, beside gensim's load_word2vec_format into memory."""

import tempfile
from pathlib import Path

import numpy as np
from gensim.models import KeyedVectors

import bertql
from benchmarks.common import VOCABULARY, race

WIDTH = 300


def write_like_fasttext(path):
    rows = np.random.default_rng(0).normal(scale=0.1, size=(VOCABULARY, WIDTH))
    numbers = "%.4f " * WIDTH
    with path.open("w", encoding="utf-8") as stream:
        stream.write(f"{VOCABULARY} {WIDTH}\n")
        stream.writelines(f"blå{n} {numbers % tuple(row.tolist())}\n" for n, row in enumerate(rows))


def run(_inputs):
    with tempfile.TemporaryDirectory() as folder, bertql.connect(Path(folder, "store"), quiet=True) as db:
        path = Path(folder, "words.vec")
        write_like_fasttext(path)
        results = race(
            {
                "bertql": lambda: db.query("DROP COLLECTION IF EXISTS v; IMPORT v FROM $file", file=str(path)),
                "gensim": lambda: KeyedVectors.load_word2vec_format(path),
            },
            rounds=3,
        )
        (seconds, _), (gensim_seconds, theirs) = results.values()
        ours = db.query("VECTORS v").arrow()
        assert ours["word"].to_pylist() == theirs.index_to_key, "the words differ"
        assert np.array_equal(ours["vector"].combine_chunks().flatten(), theirs.vectors.ravel()), "the vectors differ"
        print(
            f"{VOCABULARY:,} x {WIDTH}, {path.stat().st_size / 1e6:.0f} MB: {seconds:.1f} s,",
            f"{gensim_seconds / seconds:.1f}x gensim ({gensim_seconds:.1f} s)",
        )
