"""Time and memory of a build's first pass, as its corpus grows a hundredfold, and the time to resume that build.

Both run from the statement to the moment when the model would start, which is loaded beforehand.
"""

import tempfile
from contextlib import suppress
from unittest.mock import patch

import bertql
from benchmarks.memory import repeated_files
from benchmarks.timing import alone, peak_megabytes, timed
from bertql.build.first_pass import FIRST_PASS_FOLDER
from bertql.build.second_pass import SecondPass
from bertql.build.shards import Shards

EVERY_CONTEXT = 10**9


def first_pass(source, limit):
    def interrupt(_second_pass, checkpoint, _client):
        checkpoint.save()
        raise KeyboardInterrupt

    with tempfile.TemporaryDirectory() as store, bertql.connect(store, device="cpu", quiet=True) as db:

        def until_interrupted():
            with patch.object(SecondPass, "_encode", interrupt), suppress(KeyboardInterrupt):
                db.query("INGEST corpus FROM $source LAYER 0 LIMIT $limit", source=source, limit=limit)

        db.query("INGEST warm FROM $source LAYER 0 LIMIT 10", source=source)
        fixed_peak, times = peak_megabytes(), [timed(until_interrupted)[0] for _ in range(2)]
        folder = next(db.path.glob(f"builds/*/*/{FIRST_PASS_FOLDER}"))
        saved = Shards(folder, range(len(list(folder.glob("*.contexts.parquet")))))
        return times, fixed_peak, saved.count("contexts"), saved.count("tokens")


def measure(source, limit=EVERY_CONTEXT):
    ((seconds, resuming), fixed_peak, contexts, tokens), peak = alone(first_pass, source, limit)
    print(
        f"{tokens:,} tokens: {seconds:.1f} s, {peak - fixed_peak:,.0f} MB above the libraries' and the model's",
        f"{fixed_peak:,.0f} MB; resuming takes {resuming:.2f} s, {resuming / seconds:.1%} of that",
        flush=True,
    )
    return contexts


def run(inputs):
    """The corpus, a tenth of it, and its files ten times over."""
    measure(inputs.words, limit=measure(inputs.words) // 10)
    with repeated_files(inputs.words, 10) as folder:
        measure(folder)
