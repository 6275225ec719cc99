"""The share of CORRUPT's time that goes to finding confusion sets."""

from unittest.mock import patch

from benchmarks.common import large_store
from benchmarks.timing import timed
from bertql.build import corruption

LINES = 1000


def run(inputs):
    find, spent = corruption.confusion_sets, []

    def timed_find(*arguments):
        seconds, found = timed(lambda: find(*arguments))
        spent.append(seconds)
        return found

    with large_store(inputs) as db, patch.object(corruption, "confusion_sets", timed_find):
        db.query(
            """DROP COLLECTION IF EXISTS wrong;
               INGEST lines FROM $text CONTEXT LINES LIMIT $lines LAYER 0 KEEP 0;
               SIMILARITY "loading", "the model" LAYER 0""",
            text=inputs.text,
            lines=LINES,
        )
        seconds, _ = timed(lambda: db.query("CORRUPT wrong FROM lines USING words"))
        words, finding = len(db.words("words")), sum(spent)
    print(f"{LINES:,} lines, {words:,} words: {finding:.2f} s of {seconds:.1f} s ({finding / seconds:.1%})")
