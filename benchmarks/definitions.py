"""CORRELATE beside gensim, and CSLS and Procrustes beside NumPy written from Conneau et al. (2018).

python -m benchmarks.definitions correlate STORE SET LAYER SimLex-999.txt SimVerb-3500.txt ...
python -m benchmarks.definitions translate STORE en no LAYER en-no.0-5000.txt en-no.5000-6500.txt
"""

import re
import sys
import tempfile
from pathlib import Path

import numpy as np

import bertql
from benchmarks.peers import Peer, by_gensim

NEIGHBOURS = 10


def correlate(db, name, layer, *files):
    with tempfile.TemporaryDirectory() as folder, Peer() as peer:
        exported, plain = Path(folder, "set.vec"), Path(folder, "pairs.tsv")
        db.query(f"VECTORS {name} LAYER $layer INTO $file", layer=layer, file=str(exported))
        for file in files:
            plain.write_text("".join(three_columns(file)), encoding="utf-8")
            (row,) = db.query(f"CORRELATE {name} USING $file LAYER $layer", file=file, layer=layer)
            report(Path(file).name, row, peer.call(by_gensim.correlate, str(exported), str(plain)))


def three_columns(file):
    """gensim reads only two words and a score."""
    for line in Path(file).read_text(encoding="utf-8-sig").splitlines():
        first, second, *rest = re.split("[\t,]", line)
        if scores := [field for field in rest if re.fullmatch(r"[\d.]+", field)]:
            yield f"{first}\t{second}\t{scores[0]}\n"


def translate(db, source, target, layer, train, test):
    (sources, x), (targets, y) = (unit_vectors(db, name, layer) for name in (source, target))
    fitted, tested = (known_pairs(file, sources, targets) for file in (train, test))
    u, _, vt = np.linalg.svd(y[fitted[:, 1]].T.astype(np.float64) @ x[fitted[:, 0]])  # W = U V^T for U S V^T = Y X^T
    query = (
        f"RETRIEVE {target} FROM {source} USING $test LAYER $layer SHIFT none, procrustes($train) METRIC cosine, csls"
    )
    rows = iter(db.query(query, layer=layer, train=train, test=test))
    for mapped, pairs in ((x, tested), (x @ (u @ vt).T.astype(np.float32), unseen(tested, fitted))):
        asked, asker = np.unique(pairs[:, 0], return_inverse=True)
        cosines = mapped[asked] @ y.T
        csls = 2 * cosines - neighbourhood(mapped[asked], y)[:, None] - neighbourhood(y, mapped)
        for scores in (cosines, csls):
            best = np.full(len(asked), -np.inf)
            np.maximum.at(best, asker, scores[asker, pairs[:, 1]])
            ranks = 1 + (scores > best[:, None]).sum(axis=1)
            expected = {"n": len(asked), "p_at_1": np.mean(ranks <= 1), "p_at_10": np.mean(ranks <= 10)}
            row = next(rows)
            report(f"{row['shift'].partition('(')[0]}, {row['metric']}", row, expected | {"mrr": np.mean(1 / ranks)})


def unit_vectors(db, name, layer):
    table = db.query(f"VECTORS {name} LAYER $layer", layer=layer).arrow()
    vectors = table["vector"].combine_chunks().flatten().to_numpy().reshape(len(table), -1)
    places = {word: place for place, word in enumerate(table["word"].to_pylist())}
    return places, vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def known_pairs(file, sources, targets):
    pairs = [line.split() for line in Path(file).read_text(encoding="utf-8").splitlines()]
    return np.array(sorted({(sources[a], targets[b]) for a, b in pairs if a in sources and b in targets}))


def unseen(tested, fitted):
    return tested[~np.isin(tested[:, 0], fitted[:, 0])]


def neighbourhood(vectors, others):
    """Each vector's mean cosine with its nearest others."""
    blocks = (block @ others.T for block in np.array_split(vectors, len(vectors) // 1000 + 1))
    return np.concatenate([np.partition(block, -NEIGHBOURS)[:, -NEIGHBOURS:].mean(axis=1) for block in blocks])


def report(label, row, expected):
    gap = max(abs(row[name] - value) for name, value in expected.items())
    print(f"{label}: {', '.join(f'{name} {row[name]:.4g}' for name in expected)}; largest gap {gap:.0e}", flush=True)
    assert gap < 1e-4, f"expected {expected}"


if __name__ == "__main__":
    check, store, *arguments = sys.argv[1:]
    with bertql.connect(store, read_only=True, quiet=True) as connection:
        {"correlate": correlate, "translate": translate}[check](connection, *arguments)
