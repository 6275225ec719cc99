"""Time and memory of a build's first pass, as its corpus grows a hundredfold.

EXPLAIN runs that pass and loads no weights. What it takes for a few contexts, mostly libraries, is subtracted.
"""

import re
import tempfile

import bertql
from benchmarks.memory import repeated_files
from benchmarks.timing import alone, peak_megabytes, timed

EVERY_CONTEXT = 10**9


def first_pass(source, limit):
    with tempfile.TemporaryDirectory() as store, bertql.connect(store, device="cpu", quiet=True) as db:

        def explain(contexts):
            statement = "EXPLAIN INGEST corpus FROM $source LAYER 0 LIMIT $contexts"
            return " ".join(db.query(statement, source=source, contexts=contexts)["detail"])

        explain(10)
        (fixed_seconds, _), fixed_peak = timed(lambda: explain(10)), peak_megabytes()
        seconds, plan = timed(lambda: explain(limit))
    return seconds - fixed_seconds, fixed_peak, plan


def measure(source, limit=EVERY_CONTEXT):
    (seconds, fixed_peak, plan), peak = alone(first_pass, source, limit)
    contexts, tokens = (int(re.search(rf"([\d,]+) {unit}", plan)[1].replace(",", "")) for unit in ("context", "token"))
    print(
        f"{tokens:,} tokens: {seconds:.1f} s, {tokens / seconds:,.0f} tokens/s,",
        f"{peak - fixed_peak:,.0f} MB above the libraries' {fixed_peak:,.0f} MB",
        flush=True,
    )
    return contexts


def run(inputs):
    """The corpus, a tenth of it, and its files ten times over."""
    measure(inputs.words, limit=measure(inputs.words) // 10)
    with repeated_files(inputs.words, 10) as folder:
        measure(folder)
