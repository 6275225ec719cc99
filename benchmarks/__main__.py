import argparse
import os
import platform
from importlib import import_module
from pathlib import Path

BENCHMARKS = (
    *("ingest", "runtimes", "gpu", "first_pass", "memory", "confusions", "importing"),
    *("startup", "nearest", "retrieve", "million", "verbs"),
    *("probes", "probe_memory"),
    *("comparison", "analogy", "association"),
)
INPUTS = {
    "text": "a corpus with a sentence a line, of 30,000 words or more, in Norwegian",
    "words": "a corpus in the same language, with 50,000 distinct words or more",
    "articles": "English articles, with 160,000 word pieces or more",
    "brown": "another English corpus, with 80,000 word pieces or more",
}

parser = argparse.ArgumentParser(prog="python -m benchmarks")
for name, description in INPUTS.items():
    parser.add_argument(f"--{name}", required=True, help=description)
parser.add_argument(
    "--store", type=Path, default=Path("stores/benchmark"), help="kept between runs; delete it to change corpora"
)
parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=BENCHMARKS)
inputs = parser.parse_args()
if missing := [name.upper() for name in INPUTS if not getattr(inputs, name)]:
    parser.error(f"make bench needs {', '.join(missing)}: docs/performance.md says what they are")

print(f"{platform.machine()}, {os.process_cpu_count()} cores")
for name in inputs.only:
    print(f"\n## {name}", flush=True)
    import_module(f"benchmarks.{name}").run(inputs)
