"""ASSOCIATE with 100,000 splits on every layer, beside a Python loop that shuffles a NumPy array for each split."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import bertql
from benchmarks.common import matrix
from benchmarks.timing import race
from bertql.kernels.permutation import MOST_SPLITS, PermutationTest

TEXT = Path(__file__).parents[1] / "stores" / "demo" / "en.txt"
MEMBERS = 64  # in each group, as in SEAT 6
GROUPS = [f"(words WHERE id % 4 = {group})" for group in range(4)]


def associations(x, y, a, b):
    x, y, a, b = (rows / np.linalg.norm(rows, axis=1, keepdims=True) for rows in (x, y, a, b))
    return [((rows @ a.T).mean(axis=1) - (rows @ b.T).mean(axis=1)).astype(np.float64) for rows in (x, y)]


def loop(of_x, of_y):
    rng, both = np.random.default_rng(0), np.concatenate([of_x, of_y])
    observed, size, at_least = of_x.sum(), len(of_x), 1
    for _ in range(MOST_SPLITS - 1):
        rng.shuffle(both)
        at_least += both[:size].sum() >= observed
    return at_least / MOST_SPLITS


def report(title, ours, theirs, rounds):
    (seconds, p), (loop_seconds, expected) = race({"bertql": ours, "loop": theirs}, rounds).values()
    assert np.allclose(p, expected, atol=0.01), "the p-values differ"
    print(f"{title}: {1e3 * seconds:,.0f} ms, {loop_seconds / seconds:.1f}x the loop ({1e3 * loop_seconds:,.0f} ms)")


def run(_inputs=None):
    with tempfile.TemporaryDirectory() as store, bertql.connect(store, device="cpu", quiet=True) as db:
        db.query("INGEST words FROM $text OCCURRENCES 1 VOCAB $size KEEP 0", text=str(TEXT), size=4 * MEMBERS)
        query = "ASSOCIATE {}, {} WITH {}, {}".format(*GROUPS)
        layers = [[matrix(db, group, layer)[1] for group in GROUPS] for layer in db.query(query)["layer"]]
        scores = associations(*layers[-1])
        report(
            f"{MOST_SPLITS:,} splits alone",
            lambda: PermutationTest(*map(len, scores), seed=0).p_greater(*scores),
            partial(loop, *scores),
            rounds=5,
        )
        report(
            "The statement, on one layer",
            lambda: db.query(f"{query} LAYER -1")["p_permutation"],
            lambda: loop(*associations(*layers[-1])),
            rounds=5,
        )
        report(
            f"The statement, on {len(layers)} layers",
            lambda: db.query(query)["p_permutation"],
            lambda: [loop(*associations(*groups)) for groups in layers],
            rounds=3,
        )


if __name__ == "__main__":
    run()
