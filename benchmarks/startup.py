"""A one-shot query from the command line, beside the import that it cannot avoid, and the wait for the prompt."""

import compileall
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from statistics import median

import bertql
from benchmarks.common import large_store
from benchmarks.repl import BERTQL, repl
from benchmarks.timing import race

ROUNDS = 11


def until_prompt(store):
    started = time.perf_counter()
    with repl(store):
        return time.perf_counter() - started


def run(inputs):
    compileall.compile_dir(Path(bertql.__file__).parent, quiet=1)  # as pip does, but for an editable install
    with large_store(inputs) as db:
        word = db.words("words")[100]
    start = [BERTQL, "--set", f"word={word}"]
    commands = {
        "import lancedb": [sys.executable, "-c", "import lancedb"],
        "NEAREST in 50,000 words": [*start, inputs.store, "-c", "NEAREST words TO words:$word LAYER 7"],
        "NEAREST with a shift, in the demo": [*start, "--demo", "-c", 'NEAREST no TO en:"cake" LAYER 7 SHIFT mean'],
    }
    runs = {
        name: partial(subprocess.run, command, check=True, capture_output=True) for name, command in commands.items()
    }
    race(runs, rounds=1)  # builds the demo if need be, and warms the disk cache
    results = race(runs, rounds=ROUNDS)
    for name, (seconds, _) in results.items():
        print(f"{name}: {seconds:.2f} s ({seconds - results['import lancedb'][0]:+.2f})")
    print(f"The REPL's prompt: {median(until_prompt(inputs.store) for _ in range(ROUNDS)):.2f} s")
