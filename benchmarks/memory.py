"""Peak memory of a whole `bertql -c INGEST` process, as its corpus grows."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from glob import glob
from pathlib import Path

import bertql
from benchmarks.timing import timed


@contextmanager
def repeated_files(pattern, copies):
    with tempfile.TemporaryDirectory() as folder:
        for copy in range(copies):
            for file in map(Path, glob(pattern, recursive=True)):
                for path in filter(Path.is_file, (file, *file.rglob("*"))):
                    shutil.copy(path, Path(folder, f"{copy}-{path.name}"))
        yield folder


def measure(source, options):
    with tempfile.TemporaryDirectory() as store:
        statement = f"INGEST corpus FROM $source {options}"
        process = subprocess.Popen(
            [sys.executable, "-m", "bertql", store, "--quiet", "--set", f"source={source}", "-c", statement]
        )
        seconds, (_, status, usage) = timed(lambda: os.wait4(process.pid, 0))
        assert status == 0
        tokens = bertql.connect(store).query("SHOW COLLECTIONS")[0]["corpus_tokens"]
    peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    print(f"{options}: {tokens:,} tokens, {peak:,.0f} MB, {seconds:.0f} s", flush=True)


def run(inputs):
    # Every token's vectors pass through, on all layers.
    for lines in (400, 1000):
        measure(inputs.text, f"CONTEXT LINES VOCAB 1000 KEEP ALL LIMIT {lines}")
    measure(inputs.words, "VOCAB 1000 KEEP ALL LIMIT 3000")
    # Layer 0 needs no transformer block, so both passes can be run on a large corpus.
    measure(inputs.words, "VOCAB 20000 LAYER 0 LIMIT 15000")
    for copies in (1, 3):
        with repeated_files(inputs.words, copies) as folder:
            measure(folder, "VOCAB 20000 LAYER 0")
