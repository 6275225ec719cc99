"""The store that several benchmarks share."""

import bertql

VOCABULARY = 50_000
SOURCES = 12_000
TOKENS = 20_000


def matrix(db, operand, layer):
    """A set's words and float32 vectors, for a peer."""
    table = db.query(f"VECTORS {operand} LAYER $layer", layer=layer).arrow()
    return table["word"].to_pylist(), table["vector"].combine_chunks().flatten().to_numpy().reshape(len(table), -1)


def large_store(inputs):
    """A connection with every layer of `words`, 50,000 frequent ones, and of `text`, a corpus's tokens.

    `suffixed` has 12,000 of the words with an s added, and `pairs` links each to its word.
    """
    db = bertql.connect(inputs.store, device="cpu", quiet=True)
    if "suffixed" in {collection.name for collection in db.collections()}:
        return db
    db.query(
        """INGEST counted FROM $words VOCAB $size OCCURRENCES 1 KEEP 0 LAYER 0;
           ISOLATE words FROM (counted SAMPLE $vocabulary);
           INGEST text FROM $text CONTEXT LINES OCCURRENCES 1 VOCAB 0 KEEP $tokens;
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
