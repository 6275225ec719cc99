"""IMPORT, from a text file to a published collection, beside gensim's load_word2vec_format into memory."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import bertql
from benchmarks.common import VOCABULARY
from benchmarks.peers import Peer, by_gensim
from benchmarks.timing import take_turns, timed

WIDTH = 300


def write_like_fasttext(path, size):
    rows = np.random.default_rng(0).normal(scale=0.1, size=(size, WIDTH))
    numbers = "%.4f " * WIDTH
    with path.open("w", encoding="utf-8") as stream:
        stream.write(f"{size} {WIDTH}\n")
        stream.writelines(f"blå{n} {numbers % tuple(row.tolist())}\n" for n, row in enumerate(rows))


def run(_inputs, size=VOCABULARY):
    with (
        tempfile.TemporaryDirectory() as folder,
        bertql.connect(Path(folder, "store"), quiet=True) as db,
        Peer() as peer,
    ):
        path = Path(folder, "words.vec")
        write_like_fasttext(path, size)
        load = partial(db.query, "DROP COLLECTION IF EXISTS v; IMPORT v FROM $file", file=str(path))
        contenders = {"bertql": partial(timed, load), "gensim": partial(peer.call, by_gensim.load, str(path))}
        (seconds, _), (gensim_seconds, (words, vectors)) = take_turns(contenders, rounds=3).values()
        ours = db.query("VECTORS v").arrow()
        assert ours["word"].to_pylist() == words, "the words differ"
        assert np.array_equal(ours["vector"].combine_chunks().flatten(), vectors.ravel()), "the vectors differ"
        print(
            f"{size:,} x {WIDTH}, {path.stat().st_size / 1e6:.0f} MB: {seconds:.1f} s,",
            f"{gensim_seconds / seconds:.1f}x gensim ({gensim_seconds:.1f} s)",
        )
