"""Static vectors on a GPU, from raw text to sums, beside a script that pools float32 batches in Python.

The script reads a sample, which is enough for a rate, and is handed its contexts and their words' spans for nothing.
Loading the model is timed for neither.
"""

import tempfile
from collections import Counter
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
import torch

from benchmarks.first_pass import builder_of, contexts_in
from benchmarks.timing import timed
from bertql.build.census import shard_file
from bertql.build.encoding import take_turns
from bertql.build.options import BuildOptions
from bertql.build.sums import Sums
from bertql.common.models import DEFAULT_MODEL, ModelName
from bertql.encoder.encoder import Encoder
from bertql.encoder.loading import describe, load_network, load_tokenizer
from bertql.encoder.pieces import PieceSplitter
from bertql.readers.words import SPLITTERS

BATCH = 64
SAMPLE_CONTEXTS = 16 * BATCH
LEAST_COSINE = 0.9999
EVERY_OCCURRENCE = 10**12


def build_sums(encoder, model, contexts):
    """Both passes of a build with KEEP 0: their times, the pieces read, and the words with their sums."""
    options = BuildOptions(tuple(range(model.depth + 1)), keep=0, max_occurrences=EVERY_OCCURRENCE)
    builder = builder_of(contexts, model, options)

    def first_pass():
        builder.save_shards(shards)
        return builder.survey(shards)

    def second_pass():
        plan = builder.plan(survey, shards, shards)
        sums = Sums(plan, encoder.device, [])
        for _turn in take_turns(encoder, plan, dict.fromkeys(needed, 0), sums, None, lambda _tokens: None):
            pass
        torch.get_device_module(encoder.device).synchronize()
        return sums

    with tempfile.TemporaryDirectory() as folder:
        shards = Path(folder)
        reading, survey = timed(first_pass)
        needed = [shard for shard, tokens in enumerate(survey.needed_tokens) if tokens]
        encoding, sums = timed(second_pass)
        pieces = sum(count_pieces(encoder.splitter, needed_texts(shards, shard)) for shard in needed)
    return reading, encoding, pieces, survey.census.vocabulary["word"].to_pylist(), sums


def needed_texts(shards, shard):
    """A context without a word of the vocabulary is skipped, and so does not count."""
    roles, tokens, contexts = (pq.read_table(shard_file(shards, shard, k)) for k in ("roles", "tokens", "contexts"))
    needed = tokens["context_id"].take(roles["row"]).unique()
    return contexts["text"].filter(pc.is_in(contexts["context_id"], needed)).to_pylist()


def count_pieces(splitter, texts):
    return len(splitter.split(texts).ids) + len(texts) * (len(splitter.prefix) + len(splitter.suffix))


@torch.inference_mode()
def script(network, tokenizer, texts, spans):
    """Each word's mean vector, as layer x width."""
    sums, counts = {}, Counter()
    for start in range(0, len(texts), BATCH):
        batch = slice(start, start + BATCH)
        encoding = tokenizer(texts[batch], padding=True, return_offsets_mapping=True, return_tensors="pt")
        offsets, unknown = encoding.pop("offset_mapping").numpy(), encoding["input_ids"] == tokenizer.unk_token_id
        hidden = network(**encoding.to(network.device), output_hidden_states=True).hidden_states
        layers = torch.stack(hidden, dim=2).cpu().numpy()
        for text, words, states, pieces, is_unknown in zip(
            texts[batch], spans[batch], layers, offsets, unknown.numpy(), strict=True
        ):
            for begin, end in words:
                members = np.flatnonzero((pieces[:, 1] > begin) & (pieces[:, 0] < end))
                if len(members) and not is_unknown[members].any():
                    word = text[begin:end].lower()
                    sums[word] = sums.get(word, 0) + states[members].mean(axis=0)
                    counts[word] += 1
    return {word: total / counts[word] for word, total in sums.items()}


def least_cosine(words, sums, theirs):
    """Over every word and layer."""
    averaged = np.flatnonzero(sums.averaged)
    ours = np.concatenate(list(sums.means(averaged, 1 << 26)), axis=1)
    exact = np.stack([theirs[words[word]] for word in averaged], axis=1)
    return float(torch.cosine_similarity(torch.from_numpy(ours).float(), torch.from_numpy(exact), dim=-1).min())


def run(inputs, device="cuda", model=DEFAULT_MODEL):
    if device == "cuda" and not torch.cuda.is_available():
        print("skipped: PyTorch finds no CUDA device")
        return
    model, device = describe(ModelName.written_as(model)), torch.device(device)
    tokenizer = load_tokenizer(model)
    network = load_network(model).to(device)
    encoder = Encoder(load_network(model), PieceSplitter(load_tokenizer(model)), device)

    # The script cannot read a context that is longer than the model's window.
    fitting = (c for c in contexts_in(inputs.words) if len(encoder.splitter.split([c.text]).ids) <= encoder.window)
    sample = list(islice(fitting, SAMPLE_CONTEXTS))
    texts = [context.text for context in sample]
    spans = [SPLITTERS["words"](context.text) if context.spans is None else context.spans for context in sample]
    script(network, tokenizer, texts[:BATCH], spans[:BATCH])
    seconds, theirs = timed(lambda: script(network, tokenizer, texts, spans))
    their_rate = count_pieces(encoder.splitter, texts) / seconds
    cosine = least_cosine(*build_sums(encoder, model, sample)[-2:], theirs)  # this also warms bertql up

    reading, encoding, pieces, _, _ = build_sums(encoder, model, contexts_in(inputs.words))
    rate = pieces / (reading + encoding)
    print(f"{torch.cuda.get_device_name(device) if device.type == 'cuda' else device}, {pieces:,} pieces")
    print(f"  bertql: {rate:,.0f} pieces/s (first pass {reading:.1f} s, second pass {encoding:.1f} s)")
    print(f"  {rate / their_rate:.1f}x float32 batches of {BATCH} pooled in Python ({their_rate:,.0f} pieces/s)")
    print(f"  least cosine to float32: {cosine:.6f}", flush=True)
    assert cosine >= LEAST_COSINE, "the script gives other vectors"
