"""COMPARE: a 13 x 13 grid of CKA beside NumPy scripts that have the vectors in memory, then growth with the rows."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

import bertql
from benchmarks.common import matrix
from benchmarks.timing import alone, race

DEMO = Path(__file__).parents[1] / "stores" / "demo"
MODELS = {"base": "google-bert/bert-base-cased", "tuned": "dslim/bert-base-NER"}
TOKENS = 4000
SIZES, WIDTH = (50_000, 200_000, 800_000), 128


def plain(lefts, rights):
    """The published formula, for each cell."""

    def cka(x, y):
        x, y = x - x.mean(axis=0), y - y.mean(axis=0)
        return np.linalg.norm(x.T @ y) ** 2 / np.linalg.norm(x.T @ x) / np.linalg.norm(y.T @ y)

    return [cka(x, y) for x in lefts for y in rights]


def careful(lefts, rights):
    """The same, with each layer centred and normalised once."""
    centred = ([x - x.mean(axis=0) for x in side] for side in (lefts, rights))
    lefts, rights = ([x / np.sqrt(np.linalg.norm(x.T @ x)) for x in side] for side in centred)
    return [np.linalg.norm(x.T @ y) ** 2 for x in lefts for y in rights]


def grid(store):
    with bertql.connect(store, device="cpu", quiet=True) as db:
        for alias, model in MODELS.items():
            build = f"USE MODEL $model AS {alias}; INGEST text FROM $text CONTEXT LINES VOCAB 0 KEEP $tokens"
            db.query(build, model=model, text=str(DEMO / "??.txt"), tokens=TOKENS)
        sides = [[matrix(db, f"text.tokens@{alias}", layer)[1] for layer in range(13)] for alias in MODELS]
        query = "COMPARE text.tokens@base, text.tokens@tuned USING cka AGAINST LAYER ALL"
        scripts = {"a plain script": partial(plain, *sides), "a careful one": partial(careful, *sides)}
        results = race({"bertql": lambda: db.query(query)["value"], **scripts}, rounds=2)
    seconds, values = results.pop("bertql")
    assert all(np.allclose(values, expected, atol=1e-3) for _, expected in results.values()), "the values differ"
    ratios = (f"{theirs / seconds:.1f}x {name} ({theirs:.1f} s)" for name, (theirs, _) in results.items())
    print(f"13 x 13 CKA of {len(sides[0][0]):,} tokens: {seconds:.1f} s, {', '.join(ratios)}", flush=True)


def build(store, size):
    numbers = np.random.default_rng(0).standard_normal(size * WIDTH, np.float32)
    table = pa.table({"word": np.arange(size).astype(str), "vector": pa.FixedSizeListArray.from_arrays(numbers, WIDTH)})
    with bertql.connect(store, quiet=True) as db:
        db.query("IMPORT v FROM $table PRECISION float16 REPLACE", table=table)


def measure(store):
    with bertql.connect(store, read_only=True, quiet=True) as db:
        times = race({name: partial(db.query, f"COMPARE v, v USING {name}") for name in ("apd", "cka")}, rounds=3)
    return [seconds for seconds, _ in times.values()]


def run(_inputs=None):
    with tempfile.TemporaryDirectory() as store:
        grid(store)
        for size in SIZES:
            build(store, size)
            (apd, cka), peak = alone(measure, store)
            print(f"{size:,} x {WIDTH} on each side: apd {apd:.2f} s, cka {cka:.2f} s, {peak:,.0f} MB", flush=True)


if __name__ == "__main__":
    run()
