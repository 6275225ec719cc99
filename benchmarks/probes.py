"""PROBE's default solver beside the report's three experiments, on near and far offsets and low and high layers.

The experiments take long, so their scores are kept in the store and a rerun resumes. Timed runs never use saved scores.
"""

import shutil

import torch

import bertql
from benchmarks.timing import timed

MODEL = "google-bert/bert-base-cased"
PIECES = 28_996  # in its vocabulary
SOLVERS = ("fast", "identity", "xavier", "softmax")
TUNED_CELLS = ((5, -1), (11, 0), (11, -4), (1, 8))  # layer and offset
OTHER_CELLS = ((2, -1), (10, 6))
BUILD = "INGEST {name} FROM $path CONTEXT PARAGRAPHS SPLIT pieces LIMIT 1000000 KEEP $pieces VOCAB 0"
PROBE = "PROBE ({name} SAMPLE 24000) HOLDOUT 0.33 LAYER {layer} OFFSET {offset} SOLVER {solver}"


def unsaved(db, query):
    """The time and result with the saved scores out of sight."""
    saved, hidden = db.path / "probes", db.path / "probes.hidden"
    saved.mkdir(exist_ok=True)
    saved.rename(hidden)
    try:
        return timed(lambda: db.query(query)[0])
    finally:
        if saved.exists():
            shutil.copytree(saved, hidden, dirs_exist_ok=True)
            shutil.rmtree(saved)
        hidden.rename(saved)


def plain_epoch(rows, classes=PIECES, width=768):
    """Seconds for an epoch of experiment 2 as a PyTorch script. The values do not change its time."""
    vectors, labels, probe = torch.randn(rows, width), torch.randint(classes, (rows,)), torch.nn.Linear(width, classes)
    optimizer = torch.optim.AdamW(probe.parameters(), lr=0.001, fused=True)

    def epoch():
        for batch in torch.randperm(rows).split(512):
            torch.nn.functional.cross_entropy(probe(vectors[batch]), labels[batch]).backward()
            optimizer.step()
            optimizer.zero_grad()

    return timed(epoch)[0]


def compare(db, name, layer, offset):
    query = {solver: PROBE.format(name=name, layer=layer, offset=offset, solver=solver) for solver in SOLVERS}
    (seconds, fast), (xavier_seconds, _) = (unsaved(db, query[solver]) for solver in ("fast", "xavier"))
    others = [db.query(query[solver])[0]["accuracy"] for solver in SOLVERS[1:]]
    plain_seconds = 10 * plain_epoch(fast["n_train"])
    print(
        f"{name}, layer {layer}, offset {offset:+}: majority {fast['majority']:.3f}, fast {fast['accuracy']:.3f},",
        f"others {', '.join(f'{score:.3f}' for score in others)}, lead {fast['accuracy'] - max(others):+.3f};",
        f"{seconds:.2f} s, {xavier_seconds / seconds:.0f}x SOLVER xavier, {plain_seconds / seconds:.0f}x plain PyTorch",
        flush=True,
    )


def run(inputs):
    with bertql.connect(inputs.store.with_name(f"{inputs.store.name}-probes"), device="cpu", quiet=True) as db:
        db.query("USE MODEL $model", model=MODEL)
        corpora = (("corpus", inputs.articles, 160_000, TUNED_CELLS), ("brown", inputs.brown, 80_000, OTHER_CELLS))
        for name, path, pieces, cells in corpora:
            db.query(BUILD.format(name=name), path=path, pieces=pieces)
            unsaved(db, f"PROBE ({name} SAMPLE 600) LAYER 0 OFFSET 0 SOLVER fast, xavier EPOCHS 1")  # imports
            for layer, offset in cells:
                compare(db, name, layer, offset)
