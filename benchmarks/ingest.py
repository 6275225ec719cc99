"""INGEST, from the file to a published collection, beside scripts that only compute the same vectors in memory.

Each contender has a process of its own. The scripts are handed the contexts and their words' spans for nothing.
"""

import tempfile
from collections import defaultdict
from functools import partial
from statistics import median

import numpy as np
import torch

import bertql
from benchmarks.contexts import piece_counts, token_keys
from benchmarks.peers import alone_as_peer, by_minicons
from benchmarks.timing import alone, timed
from bertql.common.models import DEFAULT_MODEL

LINES = 288
LINES_A_CONTEXT = (1, 2, 6)
ROUNDS = 3
BATCH = 32
SORTED_BATCH_PIECES = 1024
CHECKED_LAYER = 8
STATEMENT = "INGEST {} FROM $path CONTEXT $size LINES LIMIT $limit"


def ingest(path, lines):
    """For each size of context: the median time, the contexts with their spans, and each token's vector."""
    results = []
    with tempfile.TemporaryDirectory() as folder, bertql.connect(folder, device="cpu", quiet=True) as db:
        db.query(STATEMENT.format("warm"), path=path, size=1, limit=8)
        for size in LINES_A_CONTEXT:
            options = {"path": path, "size": size, "limit": lines // size}
            names = [f"run_{size}_{number}" for number in range(ROUNDS)]
            seconds = median(timed(partial(db.query, STATEMENT.format(name), **options))[0] for name in names)
            contexts = db.query(
                f"""SELECT text, list([char_start, char_end] ORDER BY id) AS spans
                    FROM {names[0]}.tokens JOIN {names[0]}.contexts USING (context_id)
                    GROUP BY context_id, text ORDER BY context_id"""
            )
            vectors = db.query(f"VECTORS {names[0]}.tokens LAYER {CHECKED_LAYER}").arrow()["vector"].to_numpy()
            results.append((seconds, [(row["text"], row["spans"]) for row in contexts], np.stack(vectors)))
    return results


@torch.inference_mode()
def encode(model, tokenizer, contexts, batches):
    """The static vectors, and each token's vector by its context and its place there."""
    occurrences, tokens = defaultdict(list), {}
    for batch in batches:
        texts = [contexts[number][0] for number in batch]
        encoding = tokenizer(texts, padding=True, return_offsets_mapping=True, return_tensors="pt")
        offsets = encoding.pop("offset_mapping")
        layers = torch.stack(model(**encoding, output_hidden_states=True).hidden_states, dim=2)
        for number, text, states, pieces in zip(batch, texts, layers, offsets, strict=True):
            spans = torch.tensor(contexts[number][1])
            members = ((pieces[:, 1] > spans[:, :1]) & (pieces[:, 0] < spans[:, 1:])).float()
            pooled = torch.tensordot(members / members.sum(dim=1, keepdim=True), states, dims=1)
            for place, ((start, end), vector) in enumerate(zip(contexts[number][1], pooled, strict=True)):
                occurrences[text[start:end].lower()].append(vector)
                tokens[number, place] = vector
    return {word: torch.stack(vectors).mean(dim=0) for word, vectors in occurrences.items()}, tokens


def in_corpus_order(size, lengths):
    """The first third of the contexts, which is enough for a rate."""
    numbers = range(min(len(lengths), max(BATCH, len(lengths) // 3 // BATCH * BATCH)))
    return [numbers[start : start + size] for start in numbers[::size]]


def by_length(lengths):
    numbers, size = np.argsort(lengths).tolist(), max(1, round(SORTED_BATCH_PIECES / np.mean(lengths)))
    return [numbers[start : start + size] for start in range(0, len(numbers), size)]


def script(batching, corpora):
    """For each corpus: pieces a second, and the tokens' vectors."""
    from transformers import AutoModel, AutoTokenizer

    model, tokenizer = AutoModel.from_pretrained(DEFAULT_MODEL).eval(), AutoTokenizer.from_pretrained(DEFAULT_MODEL)
    encode(model, tokenizer, corpora[0], [[0]])
    results = []
    for contexts in corpora:
        lengths = piece_counts(tokenizer, contexts)
        batches = batching(lengths)
        seconds, (_, tokens) = timed(partial(encode, model, tokenizer, contexts, batches))
        pieces = sum(lengths[number] for batch in batches for number in batch)
        results.append((pieces / seconds, {key: layers[CHECKED_LAYER].numpy() for key, layers in tokens.items()}))
    return results


def share_agreeing(tokens, contexts, vectors):
    stored = dict(zip(token_keys(contexts), vectors, strict=True))
    theirs, ours = (torch.tensor(np.stack([found[key] for key in tokens])) for found in (tokens, stored))
    return float((torch.cosine_similarity(theirs, ours.float()) > 0.9999).float().mean())


def run(inputs, lines=LINES):
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(DEFAULT_MODEL)
    built, peak = alone(ingest, inputs.text, lines)
    corpora = [contexts for _, contexts, _ in built]
    peers = {
        "one context at a time": alone(script, partial(in_corpus_order, 1), corpora),
        f"padded batches of {BATCH}": alone(script, partial(in_corpus_order, BATCH), corpora),
        "length-sorted batches": alone(script, by_length, corpora),
        "minicons": alone_as_peer(by_minicons.encode, DEFAULT_MODEL, CHECKED_LAYER, corpora),
    }
    for number, (size, (seconds, contexts, vectors)) in enumerate(zip(LINES_A_CONTEXT, built, strict=True)):
        pieces = sum(piece_counts(tokenizer, contexts))
        rate = pieces / seconds
        print(f"{size} line(s) a context, {pieces / len(contexts):.0f} pieces each")
        print(f"  bertql: {rate:.0f} pieces/s")
        for name, (results, _) in peers.items():
            their_rate, tokens = results[number]
            agreeing = share_agreeing(tokens, contexts, vectors)
            # minicons looks a span's pieces up by their spelling, so it cannot tell a word's occurrences apart.
            assert agreeing > 0.25 if name == "minicons" else agreeing == 1, f"{name} gives other vectors"
            print(f"  {rate / their_rate:.2f}x {name} ({their_rate:.1f} pieces/s; {agreeing:.0%} of its vectors agree)")
    peaks = {"bertql": peak} | {name: their_peak for name, (_, their_peak) in peers.items()}
    print("peak memory:", ", ".join(f"{name} {size:,.0f} MB" for name, size in peaks.items()), flush=True)
