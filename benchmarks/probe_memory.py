"""Peak memory and time of one PROBE as its data grows. Layer 0 needs no transformer block, so it builds quickly."""

import tempfile

import bertql
from benchmarks.probes import MODEL
from benchmarks.timing import alone, timed

PIECES = (160_000, 1_600_000, 5_000_000)


def probe(store, pieces):
    with bertql.connect(store, device="cpu", quiet=True) as db:
        query = "PROBE (corpus SAMPLE $pieces) OFFSET -1 HOLDOUT 0.01 EPOCHS 1"
        return timed(lambda: db.query(query, pieces=pieces)[0])


def build(store, corpus):
    with bertql.connect(store, device="cpu", quiet=True) as db:
        statement = "USE MODEL $model; INGEST corpus FROM $corpus SPLIT pieces KEEP $pieces VOCAB 0 LAYER 0"
        db.query(statement, model=MODEL, corpus=corpus, pieces=max(PIECES))


def run(inputs):
    with tempfile.TemporaryDirectory() as store:
        alone(build, store, inputs.words)
        for pieces in PIECES:
            (seconds, row), peak = alone(probe, store, pieces)
            print(f"{row['n_train'] + row['n_test']:,} pieces: {peak:,.0f} MB, {seconds:.0f} s", flush=True)
