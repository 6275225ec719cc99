import argparse
import os
import platform
from importlib import import_module
from pathlib import Path

BENCHMARKS = ("ingest", "startup", "match", "confusions", "memory")

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("--text", required=True, help="a corpus with a sentence a line, of 30,000 words or more")
parser.add_argument("--words", required=True, help="a corpus in the same language, with 50,000 distinct words or more")
parser.add_argument("--store", type=Path, default=Path("stores/benchmark"), help="kept between runs")
parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=BENCHMARKS)
inputs = parser.parse_args()
if not (inputs.text and inputs.words):
    parser.error("give both corpora, as in: make bench TEXT=news.txt WORDS='reviews/*.jsonl'")

print(f"{platform.machine()}, {os.cpu_count()} cores")
for name in inputs.only:
    print(f"\n## {name}", flush=True)
    import_module(f"benchmarks.{name}").run(inputs)
