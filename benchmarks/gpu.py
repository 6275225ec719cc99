"""Static vectors on a GPU, from raw text to a published collection, beside a script that pools float32 batches.

The script reads a sample, which is enough for a rate, and is handed its contexts and their words' spans for nothing.
Loading the model is timed for neither.
"""

import re
import tempfile
from collections import Counter
from itertools import batched

import numpy as np
import torch

import bertql
from benchmarks.common import matrix
from benchmarks.timing import timed
from bertql.common.models import DEFAULT_MODEL

BATCH = 64
SAMPLE_CONTEXTS = 16 * BATCH
LEAST_COSINE = 0.9999
STATIC = "KEEP 0 OCCURRENCES 1000000000"
SAMPLE = "LIMIT $size WHERE length(text) <= 500"  # the script cannot read past the model's window


@torch.inference_mode()
def script(network, tokenizer, contexts):
    """Each word's mean vector, as layer x width."""
    sums, counts = {}, Counter()
    for batch in batched(contexts, BATCH, strict=False):
        texts = [context["text"] for context in batch]
        encoding = tokenizer(texts, padding=True, return_offsets_mapping=True, return_tensors="pt")
        offsets, unknown = encoding.pop("offset_mapping").numpy(), encoding["input_ids"] == tokenizer.unk_token_id
        hidden = network(**encoding.to(network.device), output_hidden_states=True).hidden_states
        layers = torch.stack(hidden, dim=2).cpu().numpy()
        for context, states, pieces, is_unknown in zip(batch, layers, offsets, unknown.numpy(), strict=True):
            for word, begin, end in zip(context["words"], context["starts"], context["ends"], strict=True):
                members = np.flatnonzero((pieces[:, 1] > begin) & (pieces[:, 0] < end))
                if len(members) and not is_unknown[members].any():
                    sums[word] = sums.get(word, 0) + states[members].mean(axis=0)
                    counts[word] += 1
    return {word: total / counts[word] for word, total in sums.items()}


def count_pieces(tokenizer, texts):
    return sum(
        len(ids) for batch in batched(texts, 10_000, strict=False) for ids in tokenizer(list(batch))["input_ids"]
    )


def encoded_texts(db, name):
    """A context without a word of the vocabulary is skipped, and so does not count."""
    vocabulary = set(db.words(name))
    texts = db.query(f"SELECT text FROM {name}.contexts")["text"]
    return [text for text in texts if not vocabulary.isdisjoint(re.findall(r"\w+", text.lower()))]


def least_cosine(db, name, layer, theirs):
    words, ours = matrix(db, name, layer)
    exact = np.stack([theirs[word][layer] for word in words])
    return float(torch.cosine_similarity(torch.tensor(ours), torch.tensor(exact)).min())


def run(inputs, device="cuda", model=DEFAULT_MODEL, sample_contexts=SAMPLE_CONTEXTS):
    if device == "cuda" and not torch.cuda.is_available():
        print("skipped: PyTorch finds no CUDA device")
        return
    from transformers import AutoModel, AutoTokenizer

    network, tokenizer = AutoModel.from_pretrained(model).eval().to(device), AutoTokenizer.from_pretrained(model)
    with tempfile.TemporaryDirectory() as store, bertql.connect(store, device=device, quiet=True) as db:
        sample = db.query(
            f"""USE MODEL $model;
                INGEST sampled FROM $source {STATIC} {SAMPLE};  -- this also warms bertql up
                INGEST spans FROM $source LAYER 0 KEEP ALL {SAMPLE};
                SELECT text, list(word) AS words, list(char_start) AS starts, list(char_end) AS ends
                FROM spans.tokens JOIN spans.contexts USING (context_id)
                GROUP BY context_id, text ORDER BY context_id""",
            model=model,
            source=inputs.words,
            size=sample_contexts,
        )
        contexts = list(sample)
        script(network, tokenizer, contexts[:BATCH])
        their_seconds, theirs = timed(lambda: script(network, tokenizer, contexts))
        their_rate = count_pieces(tokenizer, sample["text"]) / their_seconds
        cosine = min(
            least_cosine(db, "sampled", layer, theirs) for layer in range(network.config.num_hidden_layers + 1)
        )

        seconds, _ = timed(lambda: db.query(f"INGEST corpus FROM $source {STATIC}", source=inputs.words))
        pieces = count_pieces(tokenizer, encoded_texts(db, "corpus"))
    rate = pieces / seconds
    print(f"{torch.cuda.get_device_name() if device == 'cuda' else device}, {pieces:,} pieces")
    print(f"  bertql: {rate:,.0f} pieces/s ({seconds:.1f} s)")
    print(f"  {rate / their_rate:.1f}x float32 batches of {BATCH} pooled in Python ({their_rate:,.0f} pieces/s)")
    print(f"  least cosine to float32: {cosine:.6f}", flush=True)
    assert cosine >= LEAST_COSINE, "the script gives other vectors"
