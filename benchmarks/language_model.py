"""PREDICT beside transformers' fill-mask pipeline, and SURPRISAL beside a masked-scoring script, on bert-base-cased.

    python -m benchmarks.language_model

All read the demo's English sentences from a file, with their models loaded. The peers get batches of 32, sorted by
length. No two sentences are a minimal pair, so bertql gains nothing from the inputs that such a pair shares.
"""

import argparse
import re
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch
import transformers

import bertql
from benchmarks.timing import take_turns

MODEL = "google-bert/bert-base-cased"
SENTENCES = Path(__file__).parents[1] / "stores" / "demo" / "en.txt"
BATCH = 32
SCORED_SENTENCES = 40


def by_pipeline(pipeline, path):
    prompts = path.read_text().splitlines()
    order = np.argsort([len(ids) for ids in pipeline.tokenizer(prompts)["input_ids"]])
    answers = pipeline([prompts[number] for number in order], batch_size=BATCH, top_k=10)
    return np.array([[word["score"] for word in answer] for answer in answers])[np.argsort(order)].ravel()


@torch.inference_mode()
def by_script(model, tokenizer, path):
    """Each piece is hidden with the later pieces of its word."""
    encodings, copies = tokenizer(path.read_text().splitlines()).encodings, []
    for number, encoding in enumerate(encodings):
        words = encoding.word_ids
        for place in (place for place, word in enumerate(words) if word is not None):
            hidden = [later >= place and word == words[place] for later, word in enumerate(words)]
            ids = np.where(hidden, tokenizer.mask_token_id, encoding.ids).tolist()
            copies.append((ids, place, encoding.ids[place], number))
    copies.sort(key=lambda copy: len(copy[0]))
    sums = np.zeros(len(encodings))
    for start in range(0, len(copies), BATCH):
        ids, places, targets, numbers = map(list, zip(*copies[start : start + BATCH], strict=True))
        logits = model(**tokenizer.pad({"input_ids": ids}, return_tensors="pt")).logits[range(len(ids)), places]
        np.subtract.at(sums, numbers, logits.log_softmax(dim=1)[range(len(ids)), targets].numpy())
    return sums


def compare(title, ours, peer_name, peer, rounds, clock):
    def clocked(work):
        started, result = clock(), work()
        return clock() - started, result

    results = take_turns({"ours": partial(clocked, ours), "peer": partial(clocked, peer)}, rounds)
    (seconds, found), (peer_seconds, expected) = results.values()
    assert np.allclose(found, expected, rtol=1e-3, atol=0), "the values differ"
    print(
        f"{title}: {seconds:.2f} s, {peer_seconds / seconds:.2f}x {peer_name} ({peer_seconds:.2f} s); the same values"
    )


def run(rounds=3, clock=time.perf_counter):
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    pipeline, lines = transformers.pipeline("fill-mask", MODEL, device="cpu"), SENTENCES.read_text().splitlines()
    with tempfile.TemporaryDirectory() as folder, bertql.connect(Path(folder, "store"), device="cpu", quiet=True) as db:
        prompts, texts = Path(folder, "prompts.txt"), Path(folder, "texts.txt")
        prompts.write_text("\n".join(re.sub(r"\w+(?=\W*$)", "[MASK]", line) for line in lines))
        texts.write_text("\n".join(lines[:SCORED_SENTENCES]))
        db.query('USE MODEL $model; PREDICT "a [MASK]"', model=MODEL)
        pipeline("a [MASK]")
        compare(
            f"PREDICT, {len(lines)} prompts",
            lambda: db.query("PREDICT FROM $file", file=prompts)["probability"],
            "the fill-mask pipeline",
            partial(by_pipeline, pipeline, prompts),
            rounds,
            clock,
        )
        compare(
            f"SURPRISAL, {SCORED_SENTENCES} sentences",
            lambda: db.query("SURPRISAL FROM $file", file=texts)["surprisal"],
            "a masked-scoring script",
            partial(by_script, pipeline.model, pipeline.tokenizer, texts),
            rounds,
            clock,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.language_model")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is busy with other work")
    options = parser.parse_args()
    run(options.rounds, time.process_time if options.cpu_time else time.perf_counter)
