"""What CONFIDENCE and VERSUS add to a RETRIEVE of every layer, the bootstrap's memory, and BOOTSTRAP's speed.

    python -m benchmarks.confidence STORE

The store has two line-parallel collections, en and no, and the stored result `dictionary`.
"""

import sys
import time
import tracemalloc
from functools import partial

import numpy as np

import bertql
from benchmarks.timing import alone, take_turns
from bertql.kernels.resampling import Units, resample
from bertql.kernels.statistics import mean_of, spearman_of

QUERY = "RETRIEVE no FROM en USING dictionary"


def processor_time(db, query):
    started = time.process_time()
    result = db.query(query)
    return time.process_time() - started, result


def bootstrap_megabytes(items):
    """The most that is allocated beyond the items themselves, for a mean and for a rank correlation."""
    x, y = np.random.default_rng(0).normal(size=(2, items))
    units, peaks = Units.of([[np.arange(items)]]), []
    for statistic in (mean_of(x), spearman_of(x, y)):
        tracemalloc.start()
        resample(statistic, units, seed=len(peaks))
        peaks.append(tracemalloc.get_traced_memory()[1] / 1e6)
        tracemalloc.stop()
    return peaks


def main(store):
    with bertql.connect(store, read_only=True, quiet=True) as db:
        db.query(f"{QUERY} LAYER 0 SEED 1 CONFIDENCE")  # imports, and with another seed no draw to use again
        clauses = ("", "CONFIDENCE", "CONFIDENCE VERSUS LAYER 8")
        runs = take_turns({clause: partial(processor_time, db, f"{QUERY} {clause}") for clause in clauses}, rounds=2)
        plain, rows = runs.pop("")
        print(f"{rows[0]['n']:,} words x {len(rows)} layers: {plain:.2f} s of processor time")
        for clause, (seconds, _) in runs.items():
            print(f"  {clause}: {seconds:.2f} s, {seconds / plain - 1:+.0%}")
        for count in (1000, 100_000, 1_000_000):
            db.register("numbers", {"x": np.random.default_rng(0).normal(size=count)})
            seconds, _ = processor_time(db, "BOOTSTRAP numbers USING (avg(x > 0))")
            print(f"BOOTSTRAP of {count:,} rows: {seconds:.2f} s of processor time", flush=True)
    for items in (13_000, 130_000):
        (mean, spearman), _ = alone(bootstrap_megabytes, items)
        print(f"resampling {items:,} items: {mean:.0f} MB for a mean, {spearman:.0f} MB for Spearman")


if __name__ == "__main__":
    main(*sys.argv[1:])
