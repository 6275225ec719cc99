"""Warm NEAREST through db.query, parsing included: for a stored word beside gensim, on several kinds of vectors, and
for a marked word beside minicons and gensim together."""

import re
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import mean, median

import numpy as np

from benchmarks.common import FLAT_WIDTHS, flat_store, large_store, matrix
from benchmarks.peers import Peer, by_gensim, by_minicons
from benchmarks.timing import answered
from bertql.common.models import DEFAULT_MODEL

LAYERS = (0, 4, 8)
MARKED_LAYER = 8
ROUNDS = 5
WARM_UP = 10
WORDS = 1000
SENTENCES = 40
PAUSE = 0.3  # seconds, until the peer's threads have stopped spinning


def ours(db, name, operand, layer, texts):
    def ask(text):
        written = text.replace('"', '""')
        return db.query(f'NEAREST {name} TO {operand}"{written}" LAYER {layer}')["word"]

    return answered(ask, texts)


def marked_words(path):
    """Sentences, each with the span of its longest word that occurs once in it."""
    pairs = []
    for line in Path(path).read_text(encoding="utf-8").splitlines():
        once = [word for word in re.finditer(r"(?<= )[^\W\d]+(?= )", line) if line.count(word[0]) == 1]
        if once and not {"[", "]"} & set(line):
            pairs.append((line, max(once, key=lambda word: len(word[0])).span()))
    return pairs[: WARM_UP + SENTENCES]


def report(title, peer, count, our_call, their_call):
    """Each call takes a slice of the questions. After a warm-up the two take turns, and no question is asked twice."""
    (first_times, _), _ = our_call(slice(WARM_UP)), their_call(slice(WARM_UP))
    times, their_times, same = [], [], []
    for part in (slice(WARM_UP + start, WARM_UP + count, ROUNDS) for start in range(ROUNDS)):
        time.sleep(PAUSE)
        own, answers = our_call(part)
        their_own, expected = their_call(part)
        times, their_times = [*times, *own], [*their_times, *their_own]
        same += [one == other for one, other in zip(answers, expected, strict=True)]
    assert mean(same) >= 0.97, "the answers differ"  # the peer's float32 may swap two that nearly tie
    print(
        f"{title}: {1e3 * median(times):.2f} ms, {median(their_times) / median(times):.2f}x {peer}",
        f"({1e3 * median(their_times):.2f} ms; by means {mean(their_times) / mean(times):.2f}x),",
        f"the same top 10 for {mean(same):.1%}; the first two took {first_times[0]:.2f} s and {first_times[1]:.2f} s",
        flush=True,
    )


def saved_for_peer(db, name, layer, folder):
    words, vectors = matrix(db, name, layer)
    np.save(path := str(Path(folder, f"{name}-{layer}.npy")), vectors)
    return words, path


def stored_words(db, name, layer):
    with tempfile.TemporaryDirectory() as folder, Peer() as peer:
        words, path = saved_for_peer(db, name, layer, folder)
        asked = np.random.default_rng(0).choice(words, WARM_UP + WORDS, replace=False).tolist()
        ask, their_ask = partial(ours, db, name, f"{name}:", layer), partial(peer.call, by_gensim.nearest, words, path)
        report(f"{name}, layer {layer}", "gensim", WORDS, lambda p: ask(asked[p]), lambda p: their_ask(asked[p]))


def run(inputs):
    with flat_store(inputs) as db:
        for width in FLAT_WIDTHS:
            stored_words(db, f"words_{width}", 0)
    with large_store(inputs) as db, tempfile.TemporaryDirectory() as folder, Peer() as peer:
        for layer in LAYERS:
            stored_words(db, "words", layer)
        pairs, (words, path) = marked_words(inputs.text), saved_for_peer(db, "words", MARKED_LAYER, folder)
        texts = [f"{text[:start]}[{text[start:end]}]{text[end:]}" for text, (start, end) in pairs]
        report(
            f"A marked word at layer {MARKED_LAYER}",
            "minicons and gensim",
            SENTENCES,
            lambda part: ours(db, "words", "", MARKED_LAYER, texts[part]),
            lambda part: peer.call(by_minicons.nearest, DEFAULT_MODEL, MARKED_LAYER, words, path, pairs[part]),
        )
