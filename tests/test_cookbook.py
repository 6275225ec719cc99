"""The cookbook's recipes run as written, on a tiny stand-in for mBERT, and compute what their text says."""

import re
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import oracle
import pytest
from oracle import cosines, stored, unit
from pytest import approx
from scipy.stats import pearsonr, spearmanr

import bertql

ROOT = Path(__file__).parent.parent
SECTIONS = dict(
    section.split("\n", 1) for section in (ROOT / "docs" / "cookbook.md").read_text(encoding="utf-8").split("\n## ")[1:]
)


@pytest.fixture
def db(demo_checkout, tmp_path, monkeypatch):
    monkeypatch.chdir(demo_checkout)
    with bertql.connect(shutil.copytree(demo_checkout / "demo", tmp_path / "demo"), quiet=True) as connection:
        yield connection


def cooked(db, title):
    """The tables that the recipe shows."""
    script = "".join(re.findall(r"^```sql\n(.*?)^```", SECTIONS[title], re.DOTALL | re.MULTILINE))
    results = [outcome.result for outcome in db.run(script) if outcome.result is not None and outcome.shown]
    assert all(map(len, results))
    return results


def test_every_recipe_has_a_test():
    assert [title for title in SECTIONS if f'"{title}"' not in Path(__file__).read_text(encoding="utf-8")] == []


def test_the_best_layer(db):
    best = cooked(db, "The best layer for a new language pair")[-1][0]
    held_out = "(FROM translated WHERE md5(source) >= '8')"
    score = db.query(f"RETRIEVE no FROM en USING {held_out} LAYER {best['layer']} SHIFT {best['shift']}")[0]
    assert (best["held_out"], score["copy_baseline"]) == (approx(score["p_at_1"]), 0)
    assert best["standard_error"] == approx(np.sqrt(score["p_at_1"] * (1 - score["p_at_1"]) / score["n"]))


def test_hubs(db):
    shares, hubs = cooked(db, "Hubs, and what CSLS does to them")[-2:]
    wrong, words = stored(db, "wrong.tokens"), stored(db, "no")
    for row in shares:
        nearest = oracle.scores(row["metric"], wrong.at(11), words.at(11), wrong.at(11)).argmax(axis=1)
        matches = zip(np.array(words.words)[nearest], wrong.rows, strict=True)
        others = Counter(word for word, token in matches if word not in (token["word"], token["original"]))
        assert row["top_ten_share"] == approx(sum(count for _, count in others.most_common(10)) / len(wrong))
    near = Counter(np.array(words.words)[np.argsort(-cosines(wrong.at(11), words.at(11)))[:, :10]].ravel())
    assert hubs["near_wrong"] == [near[word] for word in hubs["word"]]


def test_senses(db):
    occurrences, senses = cooked(db, "The senses of a word")
    assert sum(senses["occurrences"]) == 11
    assert senses["most_typical"][0] == occurrences["context"][0]
    assert Path("bank.png").exists()


def test_spelling_errors(db):
    sentence, *_, scores = cooked(db, "Spotting a real-word spelling error")
    assert set(sentence["label"]) <= {"real", "wrong"}
    counts = {row["word"]: row["count"] for row in stored(db, "no").rows}
    thirds = [set(third) for third in np.array_split(np.arange(380), 3)]
    real, wrong = (
        [
            stored(db, name).where(lambda row, ids=ids: row["context_id"] in ids and row["word"] in counts)
            for ids in thirds
        ]
        for name in ("no.tokens", "wrong.tokens")
    )
    direction = unit(wrong[0].at(7).mean(axis=0)) - unit(real[0].at(7).mean(axis=0))

    def by_detect(tokens):
        return unit(tokens.at(7)) @ direction

    def by_word(tokens):
        return np.array([(wrong[0].words.count(word) + 0.1) / counts[word] for word in tokens.words])

    assert scores["rule"] == ["baseline", "label", "margin"]
    for row, score in zip(scores, (by_word, by_detect, by_detect), strict=True):
        cut = 0 if row["rule"] == "label" else np.quantile(score(real[1]), 0.99)
        assert row["errors_found"] == approx(np.mean(score(wrong[2]) > cut))
        assert row["false_alarms_per_sentence"] == approx(np.sum(score(real[2]) > cut) / len(thirds[2]))


class KeyedVectors:
    """What the gensim calls in the cookbook's table compute, in NumPy."""

    def __init__(self, path):
        rows = [line.split(" ") for line in Path(path).read_text(encoding="utf-8").splitlines()[1:]]
        self.vectors = {word: np.array(numbers, float) for word, *numbers in rows}

    def __getitem__(self, word):
        return self.vectors[word]

    def similarity(self, first, second):
        return unit(self[first]) @ unit(self[second])

    def most_similar(self, positive, negative=(), topn=10, restrict_vocab=None):
        positive = [positive] if isinstance(positive, str) else positive
        query = unit(sum(unit(self[word]) for word in positive) - sum(unit(self[word]) for word in negative))
        others = [word for word in list(self.vectors)[:restrict_vocab] if word not in (*positive, *negative)]
        return sorted(((word, unit(self[word]) @ query) for word in others), key=lambda hit: -hit[1])[:topn]

    def evaluate_word_pairs(self, path):
        pairs = [line.split("\t") for line in Path(path).read_text(encoding="utf-8").splitlines()]
        scores = [self.similarity(a, b) for a, b, _ in pairs], [float(score) for _, _, score in pairs]
        return pearsonr(*scores).statistic, spearmanr(*scores).statistic


def test_the_equivalents_run_and_compute_what_gensims_calls_do(db):
    Path("judged.tsv").write_text("king\tqueen\t8.5\ncake\tbread\t6\ndog\twater\t1\n")
    Path("questions.txt").write_text(": royalty\nman king woman queen\n")
    rows = re.findall(r"^\| (.+) \| `(.+)` \|$", SECTIONS["From other tools"], re.MULTILINE)
    results = {there.strip("`"): db.query(here) for there, here in rows}
    assert all(result is None or len(result) for result in results.values())
    peer = {"kv": KeyedVectors("en.vec")}
    searches = [call for call in results if call.startswith("kv.most_similar") and "indexer" not in call]
    assert len(searches) == 3
    for call in searches:
        words, similarities = zip(*eval(call, peer), strict=True)
        assert (results[call]["word"], results[call]["similarity"]) == (list(words), approx(similarities, abs=2e-3))
    for call, column in (('kv["cake"]', "vector"), ('kv.similarity("cake", "bread")', "mean")):
        assert results[call][column][0] == approx(eval(call, peer), abs=2e-3)
    call = 'kv.evaluate_word_pairs("judged.tsv")'
    assert (results[call]["pearson"][0], results[call]["spearman"][0]) == approx(eval(call, peer), abs=2e-3)
