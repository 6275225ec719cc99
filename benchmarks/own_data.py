"""Sentence vectors, marked spans, APPEND and `result.numpy()`, each beside what a user would otherwise do.

    python -m benchmarks.own_data FILE [sentences | spans | append | arrays | memory]

The file has about 2,000 English sentences, one a line. Every model is loaded before the clock starts. bertql is timed
to a published collection, and the others to vectors in memory.
"""

import re
import sys
import tempfile
from contextlib import contextmanager
from functools import partial
from itertools import batched, cycle, islice
from pathlib import Path

import numpy as np

import bertql
from benchmarks.peers import Peer, by_sentence_transformers
from benchmarks.timing import alone, race, take_turns, timed

SENTENCE_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SPAN_MODEL = "google-bert/bert-base-cased"
BATCH = 32
SENTENCES = "INGEST c FROM $texts CONTEXT DOCUMENTS KEEP CONTEXTS LAYER 6"


@contextmanager
def connected(model):
    with tempfile.TemporaryDirectory() as folder, bertql.connect(Path(folder, "s"), device="cpu", quiet=True) as db:
        db.query('USE MODEL $model; INGEST warm FROM $texts; VECTORS "a [cake]" LAYER 1', model=model, texts=["A cake"])
        yield db


def built(db, statement, **parameters):
    db.query("DROP COLLECTION IF EXISTS c")
    return timed(lambda: db.query(statement, **parameters))


def report(work, results, found):
    (seconds, _), (peer_seconds, expected) = results.values()
    cosines = (found * expected).sum(axis=1) / np.linalg.norm(found, axis=1) / np.linalg.norm(expected, axis=1)
    assert cosines.min() > 0.9999, "the vectors differ"
    print(f"{work}: {seconds:.2f} s, {peer_seconds / seconds:.2f}x {list(results)[1]}; the same vectors", flush=True)


def sentences(lines):
    with connected(SENTENCE_MODEL) as db, Peer() as peer:
        for texts in (lines[:200], lines):
            ours = partial(built, db, SENTENCES, texts=texts)
            theirs = partial(peer.call, by_sentence_transformers.encode, SENTENCE_MODEL, texts)
            results = take_turns({"bertql": ours, "sentence-transformers": theirs}, 1)
            report(f"{len(texts):,} sentences", results, db.query("VECTORS c.contexts").numpy())


def spans_by_script(model, tokenizer, rows):
    """Padded batches in the rows' order, and the mean of the last layer's pieces in each span."""
    vectors = []
    for batch in batched(rows, BATCH, strict=False):
        inputs = tokenizer([row["text"] for row in batch], padding=True, return_tensors="pt")
        for row, encoding, states in zip(batch, inputs.encodings, model(**inputs).last_hidden_state, strict=True):
            inside = [start < row["stop"] and stop > row["start"] for start, stop in encoding.offsets]
            vectors.append(states[inside].mean(dim=0).numpy())
    return np.stack(vectors)


def spans(lines):
    import transformers

    model = transformers.AutoModel.from_pretrained(SPAN_MODEL).requires_grad_(False)
    tokenizer = transformers.AutoTokenizer.from_pretrained(SPAN_MODEL)
    words = [(line, re.search(r"(?<= )[a-z]{4,}(?= )", line)) for line in lines]
    marked = [{"text": line, "start": word.start(), "stop": word.end()} for line, word in words if word]
    with connected(SPAN_MODEL) as db:
        for rows in (marked[:64], marked[:400]):
            ours = partial(built, db, "INGEST c FROM $rows SPAN start, stop LAYER 12", rows=rows)
            theirs = partial(timed, partial(spans_by_script, model, tokenizer, rows))
            results = take_turns({"bertql": ours, "a batched script": theirs}, 1)
            report(f"{len(rows):,} spans", results, db.query("VECTORS c.tokens").numpy())


def append(lines):
    """The vocabulary is held to common words, so that the new text adds none."""
    old, new = lines[: len(lines) * 10 // 11], lines[len(lines) * 10 // 11 :]
    words = ["the", "of", "and", "to", "in", "said", "people", "year", "new", "time"]
    build = "INGEST c FROM $texts CONTEXT DOCUMENTS WORDLIST $words"
    with connected(SENTENCE_MODEL) as db:
        rebuilding, _ = built(db, build, texts=lines, words=words)
        built(db, build, texts=old, words=words)
        appending, _ = timed(lambda: db.query("INGEST c FROM $texts APPEND", texts=new))
    print(f"appending a tenth: {appending:.2f} s, {appending / rebuilding:.0%} of a rebuild ({rebuilding:.1f} s)")


def arrays(_lines, size=100_000):
    vectors = np.random.default_rng(0).normal(size=(size, 300)).astype(np.float32)
    with tempfile.TemporaryDirectory() as folder, bertql.connect(Path(folder, "s"), quiet=True) as db:
        db.query("IMPORT v FROM $table", table={"word": [f"w{number}" for number in range(size)], "vector": vectors})
        (seconds, _), (copying, _) = race({"numpy": db.query("VECTORS v").numpy, "copy": vectors.copy}, 5).values()
    print(f"result.numpy() of {size:,} x 300: {seconds * 1e3:.0f} ms; a copy of the matrix takes {copying * 1e3:.0f}")


def ingest_file(lines, count):
    with connected(SENTENCE_MODEL) as db, tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "lines.txt")).write_text("\n".join(islice(cycle(lines), count)), encoding="utf-8")
        db.query("INGEST c FROM $path CONTEXT LINES KEEP CONTEXTS LAYER 1", path=path)


def memory(lines):
    for count in (4_000, 40_000):
        print(f"{count:,} sentences at layer 1: {alone(ingest_file, lines, count)[1]:,.0f} MB", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        raise SystemExit(__doc__)
    for part in (sentences, spans, append, arrays, memory):
        if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
            part(Path(sys.argv[1]).read_text(encoding="utf-8").splitlines())
