"""INGEST, from the file to a published collection, beside scripts that only compute the same vectors in memory."""

import re
import tempfile
from collections import defaultdict
from itertools import count

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

import bertql
from benchmarks.common import race, timed
from bertql.ingest.estimate import peak_flops
from bertql.models import DEFAULT_MODEL

LINES = 400
MINICONS_CONTEXTS = 8
TOKEN = re.compile(r"\w+(?:[-'’]\w+)*|\S")


@torch.inference_mode()
def one_at_a_time(model, tokenizer, texts):
    occurrences = defaultdict(list)
    for text in texts:
        encoding = tokenizer(text, return_offsets_mapping=True, return_tensors="pt")
        starts, ends = encoding.pop("offset_mapping")[0].T
        layers = torch.cat(model(**encoding, output_hidden_states=True).hidden_states)
        for token in TOKEN.finditer(text):
            pieces = (ends > token.start()) & (starts < token.end())
            occurrences[token[0].lower()].append(layers[:, pieces].mean(dim=1))
    return {word: torch.stack(vectors).mean(dim=0) for word, vectors in occurrences.items()}


def minicons_seconds_per_token(texts):
    """Its interface takes (sentence, span) pairs, so it reads a sentence once for each word. Batches of 32."""
    from minicons import cwe

    model = cwe.CWE(DEFAULT_MODEL, "cpu")
    pairs = [(text, torch.tensor(token.span())) for text in texts for token in TOKEN.finditer(text)]
    batches = [pairs[start : start + 32] for start in range(0, len(pairs), 32)]
    with torch.inference_mode():
        return timed(lambda: [model.extract_representation(batch, layer="all") for batch in batches])[0] / len(pairs)


def compare(db, model, tokenizer, path, lines_a_context):
    names = (f"run_{lines_a_context}_{number}" for number in count())
    statement = "FROM $path CONTEXT $size LINES LIMIT $limit"
    options = {"path": path, "size": lines_a_context, "limit": LINES // lines_a_context}
    texts = db.query(f"INGEST texts {statement} LAYER 0 REPLACE; FROM texts.contexts", **options).df()["text"].tolist()

    def ingest():
        name = next(names)
        db.query(f"INGEST {name} {statement}", **options)
        return name

    results = race({"bertql": ingest, "loop": lambda: one_at_a_time(model, tokenizer, texts)}, rounds=3)
    (seconds, name), (loop_seconds, expected) = results["bertql"], results["loop"]
    rows = [row for row in db.query(f"VECTORS {name} LAYER 8") if row["word"] in expected]
    cosines = [torch.cosine_similarity(torch.tensor(row["vector"]), expected[row["word"]][8], dim=0) for row in rows]
    assert np.quantile(cosines, 0.01) > 0.9999, "the vectors differ"  # the loop splits a few words otherwise

    pieces = sum(map(len, tokenizer(texts)["input_ids"]))
    width, depth = model.config.hidden_size, model.config.num_hidden_layers
    limit = peak_flops(width, torch.device("cpu")) / (24 * width**2 * depth)
    tokens = sum(len(TOKEN.findall(text)) for text in texts)
    minicons_seconds = tokens * minicons_seconds_per_token(texts[:: len(texts) // MINICONS_CONTEXTS])
    print(
        f"{lines_a_context} line(s) a context, {pieces / len(texts):.0f} pieces each: {pieces / seconds:.0f} pieces/s,",
        f"{pieces / seconds / limit:.0%} of the matrix-multiply limit ({limit:.0f}),",
        f"{loop_seconds / seconds:.2f}x the loop ({pieces / loop_seconds:.0f}),",
        f"{minicons_seconds / seconds:.0f}x minicons ({pieces / minicons_seconds:.1f})",
        flush=True,
    )


def run(inputs):
    model, tokenizer = AutoModel.from_pretrained(DEFAULT_MODEL).eval(), AutoTokenizer.from_pretrained(DEFAULT_MODEL)
    with tempfile.TemporaryDirectory() as folder, bertql.connect(folder, device="cpu", quiet=True) as db:
        for lines_a_context in (1, 2):
            compare(db, model, tokenizer, inputs.text, lines_a_context)
