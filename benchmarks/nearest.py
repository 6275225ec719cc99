"""Warm NEAREST through db.query, parsing included: for a stored word beside gensim, and for a marked one beside
minicons and gensim together."""

import re
import tempfile
from pathlib import Path
from statistics import mean, median

import numpy as np

import bertql
from benchmarks.common import large_store, matrix
from benchmarks.peers import alone_as_peer, by_gensim, by_minicons
from benchmarks.timing import alone, answered
from bertql.common.models import DEFAULT_MODEL

LAYER = 8  # the default
ROUNDS = 3
WARM_UP = 10
WORDS = 1000
SENTENCES = 40


def ours(store, operand, texts):
    with bertql.connect(store, device="cpu", read_only=True, quiet=True) as db:

        def ask(text):
            written = operand.format(text.replace('"', '""'))
            return db.query(f"NEAREST words TO {written} LAYER {LAYER}", text=text)["word"]

        return answered(ask, texts)


def marked_words(path):
    """Sentences, each with the span of its longest word that occurs once in it."""
    pairs = []
    for line in Path(path).read_text(encoding="utf-8").splitlines():
        once = [word for word in re.finditer(r"(?<= )[^\W\d]+(?= )", line) if line.count(word[0]) == 1]
        if once and not {"[", "]"} & set(line):
            pairs.append((line, max(once, key=lambda word: len(word[0])).span()))
    return pairs[: WARM_UP + SENTENCES]


def report(title, peer, our_call, their_call):
    """The two take turns, each time in a new process, and each is shown by its middle round."""
    rounds = [(alone(*our_call), alone_as_peer(*their_call)) for _ in range(ROUNDS)]
    middle = (sorted(runs, key=lambda run: median(run[0][0]))[ROUNDS // 2] for runs in zip(*rounds, strict=True))
    ((times, answers), peak), ((their_times, expected), their_peak) = middle
    same = mean(one == other for one, other in zip(answers, expected, strict=True))
    assert same >= 0.97, "the answers differ"  # the peer's float32 may swap two that nearly tie
    warm, their_warm = times[WARM_UP:], their_times[WARM_UP:]
    print(
        f"{title}: {1e3 * median(warm):.2f} ms, {median(their_warm) / median(warm):.2f}x {peer}",
        f"({1e3 * median(their_warm):.2f} ms; by means {mean(their_warm) / mean(warm):.2f}x),",
        f"the same top 10 for {same:.1%}, {peak:,.0f} MB against {their_peak:,.0f} MB;",
        f"the first two took {times[0]:.2f} s and {times[1]:.2f} s",
        flush=True,
    )


def run(inputs):
    with tempfile.TemporaryDirectory() as folder:
        with large_store(inputs) as db:
            words, vectors = matrix(db, "words", LAYER)
        np.save(path := str(Path(folder, "vectors.npy")), vectors)
        asked = np.random.default_rng(0).choice(words, WARM_UP + WORDS, replace=False).tolist()
        for way, operand in (("a parameter", "words:$text"), ("new text to parse", 'words:"{}"')):
            calls = (ours, inputs.store, operand, asked), (by_gensim.nearest, words, path, asked)
            report(f"A stored word among {len(words):,}, as {way}", "gensim", *calls)

        pairs = marked_words(inputs.text)
        texts = [f"{text[:start]}[{text[start:end]}]{text[end:]}" for text, (start, end) in pairs]
        calls = (ours, inputs.store, "$text", texts), (by_minicons.nearest, DEFAULT_MODEL, LAYER, words, path, pairs)
        report(f"A marked word at layer {LAYER}", "minicons and gensim", *calls)
