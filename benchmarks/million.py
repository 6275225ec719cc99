"""NEAREST in a million stored tokens beside LanceDB's exact search called directly: first, repeated and APPROX.

The tokens are of layer 1, which is quick to build and full of near-duplicates. The queries are single occurrences from
another text. A hit counts towards recall if it is as similar as the exact tenth.
"""

from statistics import mean, median

import numpy as np

import bertql
from benchmarks.common import matrix
from benchmarks.timing import alone, answered, race

TOKENS = 1_000_000
LAYER = 1
FRESH = 7
QUERIES = 100
NEAREST = "NEAREST million.tokens TO asked:$word"


def connect(store):
    return bertql.connect(store, read_only=True, quiet=True)


def flat_search(store, table, vector):
    import lancedb

    search = lancedb.connect(store).open_table(table).search(vector, vector_column_name=f"_layer_{LAYER}")
    rows = search.bypass_vector_index().distance_type("cosine").select(["word", "_distance"]).limit(10).to_arrow()
    return 1 - rows["_distance"].to_numpy()


def first_times(store, table, words, vectors):
    """Each query has a new connection, and the two take turns."""

    def first(word):
        with connect(store) as db:
            return db.query(NEAREST, word=word)["similarity"]

    runs = [
        race({"ours": lambda: first(word), "flat": lambda: flat_search(store, table, vector)}, rounds=1)  # noqa: B023
        for word, vector in zip(words, vectors, strict=True)
    ][1:]
    assert all(np.allclose(run["ours"][1], run["flat"][1], atol=1e-3) for run in runs), "the answers differ"
    return [median(run[name][0] for run in runs) for name in ("ours", "flat")], [run["ours"][1] for run in runs]


def repeated(store, words, clause):
    with connect(store) as db:
        return answered(lambda word: db.query(f"{NEAREST} {clause}", word=word)["similarity"], words)


def run(inputs):
    store = inputs.store.with_name(f"{inputs.store.name}-million")
    with bertql.connect(store, device="cpu") as db:
        if not db.collections():
            db.query(f"INGEST million FROM $words LAYER {LAYER} VOCAB 0 KEEP {TOKENS}", words=inputs.words)
        db.query(
            f"""INGEST asked FROM $text CONTEXT LINES LIMIT 100 LAYER {LAYER} OCCURRENCES 1 KEEP 0;
                INDEX million.tokens""",
            text=inputs.text,
        )
        million = next(collection for collection in db.collections() if collection.name == "million")
        words, vectors = matrix(db, "asked", LAYER)
        counts = np.array(db.query("SELECT count FROM asked.words ORDER BY id")["count"])
    # As often as they occur, since frequent words are the ones with thousands of near-duplicates.
    drawn = np.random.default_rng(0).choice(len(words), QUERIES, replace=False, p=counts / counts.sum())
    words, vectors, table = [words[row] for row in drawn], vectors[drawn], million.tables["tokens"]

    ((first, flat), expected), peak = alone(first_times, store, table, words[: FRESH + 1], vectors[: FRESH + 1])
    _, flat_peak = alone(flat_search, store, table, vectors[0])
    print(f"{million.counts['tokens']:,} tokens. LanceDB's exact search: {1e3 * flat:.0f} ms, {flat_peak:,.0f} MB")
    print(f"The first time: {1e3 * first:.0f} ms, {first / flat - 1:+.0%}, {peak:,.0f} MB", flush=True)

    (times, exact), peak = alone(repeated, store, words, "")
    assert list(exact[1 : FRESH + 1]) == expected, "the answers differ"
    print(
        f"Repeated: {1e3 * median(times[2:]):.0f} ms, {flat / median(times[2:]):.1f}x, {peak:,.0f} MB;",
        f"the slowest took {1e3 * max(times[2:]):.0f} ms, and the second, which builds the prefilter, {times[1]:.1f} s",
        flush=True,
    )

    (times, approximate), peak = alone(repeated, store, words, "APPROX")
    recall = mean(float(np.mean(np.array(hits) >= best[-1])) for hits, best in zip(approximate, exact, strict=True))
    print(
        f"APPROX: {1e3 * median(times):.1f} ms, {flat / median(times):.0f}x (by the mean after the first,",
        f"{flat / mean(times[1:]):.0f}x), recall@10 {recall:.3f}, {peak:,.0f} MB",
    )
