"""CONFUSIONS, CORRUPT, MATCH and ISOLATE."""

import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import oracle
import pytest
from oracle import column, stored
from pytest import approx

import bertql

LEXICON = {"kake": [tuple("kɑkə")], "sukker": [tuple("kɑkə"), tuple("sukər")], "og": [tuple("kɑk")], "å": [("o",)]}
LEXICON_FILE = "Kake\t/ˈkɑːkə/\nsukker\tk ɑ k ə\nsukker\t/sukər/\nog\tkɑk\nå\t/oː/\n"


@pytest.fixture(scope="module")
def wrong(tiny_store, tmp_path_factory):
    with bertql.connect(shutil.copytree(tiny_store, tmp_path_factory.mktemp("wrong") / "store"), quiet=True) as db:
        db.query("CORRUPT bad FROM no USING no")
        yield db


@pytest.mark.parametrize("lexicon", [{}, LEXICON])
@pytest.mark.parametrize(
    ("written", "words"),
    [('no:"Kake"', ["kake"]), ('no:"[kkae]"', ["kkae"]), ("(no WHERE word IN ('og', 'sukker'))", ["og", "sukker"])],
)
def test_confusion_sets(db, written, words, lexicon):
    Path("lexicon.tsv").write_text(LEXICON_FILE, encoding="utf-8")
    result = db.query(f"CONFUSIONS {written}" + ' PHONES "lexicon.tsv"' * bool(lexicon))
    vocabulary = stored(db, "no").words
    expected = [(word, *pair) for word in words for pair in oracle.confusion_set(word, vocabulary, lexicon)]
    assert [(row["word"], row["confusion"], row["distance"]) for row in result] == expected
    assert not result.notes


def test_a_word_without_confusions_says_so(db):
    result = db.query('CONFUSIONS no:"[xxxxxxxxxx]"')
    assert len(result) == 0
    assert result.notes == ('no word of no is within distance 3 of "xxxxxxxxxx"',)


def test_corrupt_swaps_one_word_of_each_context(wrong):
    tokens = {(row["context_id"], row["position"]): row for row in stored(wrong, "no.tokens").rows}
    before, after = (
        {row["context_id"]: row["text"] for row in stored(wrong, f"{name}.contexts").rows} for name in ("no", "bad")
    )
    swaps, vocabulary = stored(wrong, "bad.tokens").rows, stored(wrong, "no").words
    assert column(swaps, "context_id") == list(after) == list(before)
    for swap in swaps:
        old, text = tokens[swap["context_id"], swap["position"]], before[swap["context_id"]]
        assert swap["original"] == old["word"] != swap["word"]
        assert after[swap["context_id"]] == text[: old["char_start"]] + swap["form"] + text[old["char_end"] :]
        assert swap["form"] == (swap["word"].capitalize() if old["form"][0].isupper() else swap["word"])
    ranks = [
        [word for word, _ in oracle.confusion_set(swap["original"], vocabulary, {})].index(swap["word"])
        for swap in swaps[::20]
    ]
    assert len(set(ranks)) > 3
    assert len(set(column(swaps, "position"))) > 5


def test_swapped_tokens_are_read_in_their_wrong_context(wrong, tiny_model):
    bad, contexts = stored(wrong, "bad.tokens"), stored(wrong, "bad.contexts").rows
    for place in range(0, len(bad), 40):
        row = bad.rows[place]
        expected = oracle.encoded(tiny_model(), contexts[place]["text"], row["char_start"], row["char_end"])
        assert np.array([bad.layers[layer][place] for layer in oracle.LAYERS]) == approx(expected, abs=3e-3)


def test_corrupt_follows_the_seed_the_set_and_the_lexicon(db):
    Path("lexicon.tsv").write_text("grandmother\tkeik\nwedding\tkeik\n")
    db.register("lines", {"text": ["My GRANDMOTHER!", "No such word.", *["A wedding, my grandmother."] * 20]})
    db.query("INGEST few FROM lines LAYER 0")
    swaps = []
    for number, seed in enumerate([1, 1, 2]):
        db.query(
            f"""CORRUPT bad{number} FROM few USING (en WHERE word IN ('grandmother', 'wedding', 'my'))
                PHONES "lexicon.tsv" SEED {seed} LAYER 0"""
        )
        swaps.append(column(stored(db, f"bad{number}.contexts").rows, "text"))
    assert swaps[0] == swaps[1] != swaps[2]
    assert swaps[0][0] == "My WEDDING!"
    assert set(swaps[0][1:]) == {"A grandmother, my grandmother.", "A wedding, my wedding."}


@pytest.mark.parametrize(("name", "metric"), [("bad", "cosine"), ("bad", "csls"), ("no", "euclidean")])
def test_match(wrong, name, metric):
    every, target = stored(wrong, f"{name}.tokens"), stored(wrong, "no").where(lambda row: row["count"] > 1)
    tokens, words = every.where(lambda row: row["id"] < 300), target.words
    known, expected = tokens.where(lambda row: row["word"] in words), []
    for row, scores in zip(known.rows, oracle.scores(metric, known.at(1), target.at(1), every.at(1)), strict=True):
        nearest = words[oracle.ranking(scores)[0]]
        outcome = "itself" if nearest == row["word"] else "original" if nearest == row.get("original") else "other"
        expected.append((row["word"], row.get("original"), nearest, outcome, row["context_id"], row["position"]))
    query = f"MATCH ({name}.tokens WHERE id < 300) TO (no WHERE count > 1) LAYER 1 METRIC {metric}"
    names = ("word", "original", "nearest", "outcome", "context_id", "position")
    assert [tuple(row[name] for name in names) for row in wrong.query(f"{query} DETAIL")] == expected
    (summary,), outcomes = wrong.query(query), Counter(row[3] for row in expected)
    assert (summary["n"], summary["coverage"]) == approx((len(known), len(known) / 300))
    for outcome in ("itself", "original", "other"):
        assert summary[outcome] == approx(outcomes[outcome] / len(known))


def test_match_leaves_fitted_words_out_of_n_and_coverage(db, demo_files):
    en, no = stored(db, "en"), stored(db, "no")
    _, fitted = oracle.rotation(en, no, oracle.pairs_in(demo_files["dictionary"]))
    words = set(en.words) - fitted
    (row,) = db.query("MATCH en TO no LAYER 3 SHIFT procrustes(dictionary)")
    assert (row["n"], row["coverage"]) == approx((len(words & set(no.words)), len(words & set(no.words)) / len(words)))


@pytest.mark.parametrize("source", ["(en WHERE id % 100 = 0)", "(en.tokens WHERE context_id = 1)", "mine"])
def test_isolate_encodes_each_word_alone(db, tiny_model, source):
    db.register("mine", {"word": ["unseen", "Cake", "cake", "ice cream"]})
    counts = {
        "(en WHERE id % 100 = 0)": {row["word"]: row["count"] for row in stored(db, "en").rows[::100]},
        "(en.tokens WHERE context_id = 1)": Counter(
            ["would", "you", "like", "a", "piece", "of", "cake", "with", "your", "coffee", "?"]
        ),
        "mine": {"unseen": 1, "cake": 1, "ice cream": 1},
    }[source]
    db.query(f"ISOLATE alone FROM {source}")
    alone = stored(db, "alone")
    assert [(row["word"], row["count"]) for row in alone.rows] == sorted(counts.items(), key=lambda p: (-p[1], p[0]))
    for word in alone.words:
        text = "Cake" if (source, word) == ("mine", "cake") else word
        assert alone.vector(word) == approx(oracle.encoded(tiny_model(), text, 0, len(text))[3], abs=3e-3)
