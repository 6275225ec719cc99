"""PROBE's default solver beside the report's three experiments, on near and far offsets and low and high layers.

The experiments take long, so their scores are kept in the store and a rerun resumes. Timed runs never use saved scores.
"""

import shutil
from pathlib import Path

import bertql
from benchmarks.common import timed

MODEL = "google-bert/bert-base-cased"
TUNED_CELLS = ((5, -1), (11, 0), (11, -4), (1, 8))  # layer and offset
OTHER_CELLS = ((2, -1), (10, 6))
BUILD = "INGEST {name} FROM $path CONTEXT PARAGRAPHS SPLIT pieces LIMIT 1000000 KEEP $pieces VOCAB 0"
PROBE = "PROBE ({name} SAMPLE 24000) HOLDOUT 0.33 LAYER {layer} OFFSET {offset} SOLVER {solver}"


def unsaved(db, store, query):
    """The time and result with the saved scores out of sight."""
    saved, hidden = Path(store) / "probes", Path(store) / "probes.hidden"
    saved.mkdir(exist_ok=True)
    saved.rename(hidden)
    try:
        return timed(lambda: db.query(query)[0])
    finally:
        if saved.exists():
            shutil.copytree(saved, hidden, dirs_exist_ok=True)
            shutil.rmtree(saved)
        hidden.rename(saved)


def run(inputs):
    store = inputs.store.with_name(f"{inputs.store.name}-probes")
    with bertql.connect(store, device="cpu", quiet=True) as db:
        db.query("USE MODEL $model", model=MODEL)
        print("corpus, layer, offset: fast | identity, xavier, softmax | fast's lead; seconds for fast and xavier")
        corpora = (("corpus", inputs.articles, 160_000, TUNED_CELLS), ("brown", inputs.brown, 80_000, OTHER_CELLS))
        for name, path, pieces, cells in corpora:
            db.query(BUILD.format(name=name), path=path, pieces=pieces)
            db.query(f"PROBE ({name} SAMPLE 600) LAYER 0 OFFSET 0 SOLVER fast, xavier EPOCHS 1")  # imports
            for layer, offset in cells:
                query = {
                    solver: PROBE.format(name=name, layer=layer, offset=offset, solver=solver)
                    for solver in ("fast", "identity", "xavier", "softmax")
                }
                (seconds, fast), (slow_seconds, _) = (unsaved(db, store, query[s]) for s in ("fast", "xavier"))
                others = [db.query(query[solver])[0]["accuracy"] for solver in ("identity", "xavier", "softmax")]
                print(
                    f"{name}, {layer}, {offset:+}: {fast['accuracy']:.3f} |",
                    f"{', '.join(f'{accuracy:.3f}' for accuracy in others)} | {fast['accuracy'] - max(others):+.3f};",
                    f"{seconds:.2f} and {slow_seconds:.0f} s, {slow_seconds / seconds:.0f}x",
                    flush=True,
                )
