"""The store that several benchmarks share."""

import numpy as np

import bertql

VOCABULARY = 50_000
SOURCES = 12_000
TOKENS = 20_000
FLAT_WIDTHS = (768, 300)


def matrix(db, operand, layer):
    """A set's words and float32 vectors, for a peer."""
    table = db.query(f"VECTORS {operand} LAYER $layer", layer=layer).arrow()
    return table["word"].to_pylist(), table["vector"].combine_chunks().flatten().to_numpy().reshape(len(table), -1)


def large_store(inputs):
    """A connection with every layer of `words`, 50,000 frequent ones, and of `text`, a corpus's tokens.

    `suffixed` has 12,000 of the words with an s added, and `pairs` links each to its word. `copy` is `text` at layer 8.
    """
    db = bertql.connect(inputs.store, device="cpu", quiet=True)
    if "suffixed" in {collection.name for collection in db.collections()}:
        return db
    db.query(
        """INGEST counted FROM $words VOCAB $size OCCURRENCES 1 KEEP 0 LAYER 0;
           ISOLATE words FROM (counted SAMPLE $vocabulary);
           INGEST text FROM $text CONTEXT LINES OCCURRENCES 1 VOCAB 0 KEEP $tokens;
           INGEST copy FROM $text CONTEXT LINES VOCAB 0 KEEP $tokens LAYER 8;
           SELECT word || 's' AS source, word AS target FROM words.words ORDER BY id LIMIT $sources INTO pairs;
           ISOLATE suffixed FROM (SELECT source AS word FROM pairs ORDER BY word)""",
        words=inputs.words,
        text=inputs.text,
        size=VOCABULARY + 200,  # a few are unknown to the model
        vocabulary=VOCABULARY,
        tokens=TOKENS,
        sources=SOURCES,
    )
    return db


def flat_store(inputs):
    """Imported random vectors, whose variance is spread evenly, so that no dimension can be skipped.

    `words_768` has 50,000 of that width, `suffixed_768` has 12,000 of them with noise added, and `pairs` links the two.
    """
    db = bertql.connect(inputs.store.with_name(f"{inputs.store.name}-flat"), quiet=True)
    if "pairs" in db.table_names():
        return db
    random, words = np.random.default_rng(0), [f"w{number}" for number in range(VOCABULARY)]
    sources = [f"{word}s" for word in words[:SOURCES]]
    for width in FLAT_WIDTHS:
        vectors = random.standard_normal((VOCABULARY, width), np.float32)
        noisy = vectors[:SOURCES] + 0.3 + 5 * random.standard_normal((SOURCES, width), np.float32)
        db.query(f"IMPORT words_{width} FROM $table", table={"word": words, "vector": vectors})
        db.query(f"IMPORT suffixed_{width} FROM $table", table={"word": sources, "vector": noisy})
    db.query("FROM $pairs INTO pairs", pairs={"source": sources, "target": words[:SOURCES]})
    return db
