import time
from statistics import median

import bertql

VOCABULARY = 50_000
TOKENS = 15_000


def timed(work):
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def race(contenders, rounds):
    """Each contender's median time and last result. They take turns, so a slow minute hits them all."""
    runs = [{name: timed(work) for name, work in contenders.items()} for _ in range(rounds)]
    return {name: (median(run[name][0] for run in runs), runs[-1][name][1]) for name in contenders}


def large_store(inputs):
    """A connection with `words`, 50,000 frequent words on every layer, and `text`, a corpus's tokens."""
    db = bertql.connect(inputs.store, device="cpu")
    db.query(
        """INGEST counted FROM $words VOCAB $size OCCURRENCES 1 KEEP 0 LAYER 0;
           ISOLATE words FROM (counted SAMPLE $vocabulary);
           INGEST text FROM $text CONTEXT LINES OCCURRENCES 1 VOCAB 0 KEEP $tokens""",
        words=inputs.words,
        text=inputs.text,
        size=VOCABULARY + 200,  # a few are unknown to the model
        vocabulary=VOCABULARY,
        tokens=TOKENS * 4 // 3,
    )
    return db
