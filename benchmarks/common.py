import re
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import bertql

VOCABULARY = 50_000
SOURCES = 12_000
TOKENS = 20_000


def timed(work):
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def race(contenders, rounds):
    """Each contender's median time and last result. They take turns, so a slow minute hits them all."""
    runs = [{name: timed(work) for name, work in contenders.items()} for _ in range(rounds)]
    return {name: (median(run[name][0] for run in runs), runs[-1][name][1]) for name in contenders}


def alone(work, *arguments):
    """What `work` returns in a process of its own, and that process's peak memory in MB."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_with_peak, work, *arguments).result()


def _with_peak(work, *arguments):
    result, status = work(*arguments), Path("/proc/self/status")
    if status.exists():  # on Linux, ru_maxrss would start at the parent's size
        return result, int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) / 1e3
    return result, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def answered(ask, questions):
    """Each question's time, and its answer."""
    return tuple(zip(*(timed(lambda: ask(question)) for question in questions), strict=True))  # noqa: B023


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
