from collections import Counter
from itertools import combinations, permutations

import numpy as np
import oracle
import pytest
from oracle import column, cosines, stored
from pytest import approx
from scipy import stats

from bertql import BertqlError


def places(rows, a, b):
    return [(a.place(row, "_a"), b.place(row, "_b")) for row in rows]


def assert_cosines(rows, pairs, left, right):
    assert column(rows, "similarity") == approx([cosines(left[i], right[j]) for i, j in pairs], abs=1e-4)


def test_random_pairs_within_and_between_sets(db):
    sets = {name: stored(db, name) for name in ("en", "no.tokens")}
    move, _ = oracle.maps("mean", stored(db, "no").at(), sets["en"].at())
    vectors = {"en": sets["en"].at(), "no.tokens": move(sets["no.tokens"].at())}
    query = "SIMILARITY en, no.tokens SAMPLE 60 LAYER 3 SHIFT mean"
    summary, details = db.query(query), db.query(f"{query} DETAIL")
    assert [(row["a"], row["b"]) for row in summary] == [("en", "en"), ("no.tokens", "no.tokens"), ("en", "no.tokens")]
    for row in summary:
        rows = [detail for detail in details if (detail["a"], detail["b"]) == (row["a"], row["b"])]
        pairs, values = places(rows, sets[row["a"]], sets[row["b"]]), column(rows, "similarity")
        assert_cosines(rows, pairs, vectors[row["a"]], vectors[row["b"]])
        assert len(set(pairs)) == 60
        expected = [60, np.mean(values), np.std(values), *np.quantile(values, [0.25, 0.5, 0.75])]
        assert [row[name] for name in ("n", "mean", "std", "q25", "median", "q75")] == approx(expected)


def test_a_small_set_gives_each_pair_once(db):
    result = db.query("SIMILARITY (en WHERE id < 6) LAYER 3 DETAIL")
    pairs = [frozenset((row["word_a"], row["word_b"])) for row in result]
    assert len(set(pairs)) == len(pairs) == 15
    assert {len(pair) for pair in pairs} == {2}


def test_means_and_words_are_sets_of_one(db):
    en, no = stored(db, "en"), stored(db, "no")
    result = db.query('SIMILARITY MEAN(en), MEAN(no) AS norsk, en:"cake" LAYER 3')
    vectors = {"mean(en)": en.at().mean(axis=0), "norsk": no.at().mean(axis=0), "en:cake": en.vector("cake")}
    assert column(result, "n") == [1, 1, 1]
    assert column(result, "mean") == approx([cosines(vectors[row["a"]], vectors[row["b"]]) for row in result], abs=1e-6)


def test_a_centred_sets_mean_has_no_direction(db):
    assert column(db.query("SIMILARITY MEAN(en), MEAN(no) LAYER 3 SHIFT center, zscore, abtt(1)"), "mean") == [0] * 3


@pytest.mark.parametrize("names", [("en", "no"), ("en.tokens", "no")])
def test_by_word_pairs_every_shared_word(db, names):
    a, b = (stored(db, name) for name in names)
    result = db.query(f"SIMILARITY {', '.join(names)} BY word LAYER 3 DETAIL")
    assert column(result, "word_a") == column(result, "word_b")
    assert sorted(column(result, "word_a")) == sorted(set(a.words) & set(b.words))
    assert_cosines(result, places(result, a, b), a.at(), b.at())


@pytest.mark.parametrize("sets", ["{0}", "{0} AS one, {0} AS two"])
def test_by_word_in_one_table_takes_two_occurrences(db, sets):
    tokens = stored(db, "en.tokens").where(lambda row: row["context_id"] < 40)
    result = db.query(f"SIMILARITY {sets.format('(en.tokens WHERE context_id < 40)')} BY word LAYER 3 DETAIL")
    pairs = places(result, tokens, tokens)
    assert sorted(column(result, "word_a")) == sorted(word for word, n in Counter(tokens.words).items() if n > 1)
    assert all(i != j and tokens.words[i] == tokens.words[j] for i, j in pairs)
    assert_cosines(result, pairs, tokens.at(), tokens.at())


@pytest.mark.parametrize("name", ["word", "position"])
@pytest.mark.parametrize(("sets", "pairings"), [("{0}", combinations), ("{0} AS one, {0} AS two", permutations)])
def test_by_with_sample_all_takes_every_pair_that_shares_the_value(db, name, sets, pairings):
    tokens = stored(db, "en.tokens").where(lambda row: row["context_id"] < 12)
    values, query = (
        column(tokens.rows, name),
        f"SIMILARITY {sets.format('(en.tokens WHERE context_id < 12)')} BY {name}",
    )
    result = db.query(f"{query} SAMPLE ALL LAYER 3 DETAIL")
    pairs = places(result, tokens, tokens)
    assert sorted(pairs) == [(i, j) for i, j in pairings(range(len(values)), 2) if values[i] == values[j]]
    assert_cosines(result, pairs, tokens.at(), tokens.at())
    one_each = db.query(f"{query} LAYER 3 DETAIL")["word_a" if name == "word" else name]
    assert sorted(one_each) == sorted(value for value, n in Counter(values).items() if n > 1)


@pytest.mark.parametrize("pairing", ["BY word", "SAMPLE 80"])
def test_words_that_procrustes_was_fitted_on_are_left_out(db, demo_files, pairing):
    en, no = stored(db, "en"), stored(db, "no")
    rotation, fitted = oracle.rotation(en, no, oracle.pairs_in(demo_files["dictionary"]))
    result = db.query(f"SIMILARITY no, en {pairing} LAYER 3 SHIFT none, procrustes(dictionary) DETAIL")
    plain, rotated = (
        [row for row in result if (row["a"], row["b"], row["shift"]) == ("no", "en", shift)]
        for shift in ("none", "procrustes(dictionary)")
    )
    assert fitted & set(column(plain, "word_b"))
    assert not fitted & set(column(rotated, "word_b"))
    assert len(rotated) == (80 if "80" in pairing else len(set(en.words) & set(no.words) - fitted))
    assert_cosines(rotated, places(rotated, no, en), no.at(), en.at() @ rotation)


def test_correlate_agrees_with_scipy(db):
    en = stored(db, "en")
    known = [(en.words[i], en.words[2 * i + 1], float(i * i % 7)) for i in range(40)] + [
        (en.words[1], en.words[0], 3.0)
    ]
    rows = [*known, ("cake", "xyzzy", 1.0)]
    db.register("judged", dict(zip(("source", "target", "score"), zip(*rows, strict=True), strict=True)))
    result = db.query("CORRELATE en USING judged")
    assert column(result, "layer") == list(oracle.LAYERS)
    for row in result:
        vectors = dict(zip(en.words, en.at(row["layer"]), strict=True))
        similarities = [round(cosines(vectors[a], vectors[b]), 12) for a, b, _ in known]
        human = [score for *_, score in known]
        expected = [41, 41 / 42, stats.spearmanr(human, similarities)[0], stats.pearsonr(human, similarities)[0]]
        assert [row[name] for name in ("n", "coverage", "spearman", "pearson")] == approx(expected, abs=1e-6)
    details = db.query("CORRELATE en USING judged LAYER 4 DETAIL")
    assert [(row["source"], row["target"], row["score"]) for row in details] == known
    assert column(details, "similarity") == approx(similarities, abs=1e-6)


@pytest.mark.parametrize("shift", ["mean", "mean(en, no)", "mean(no, en)"])
def test_a_mean_shift_brings_the_means_together_whichever_set_comes_first(db, shift):
    together = db.query(f"SIMILARITY MEAN(en), MEAN(no) LAYER 0 SHIFT {shift}")
    assert together[0]["mean"] == pytest.approx(1, abs=1e-6)


def test_sample_all_takes_every_pair_within_the_limit(db, monkeypatch):
    query = "SIMILARITY (en SAMPLE 60), (no SAMPLE 50) SAMPLE ALL LAYER 1"
    assert db.query(query)["n"] == [60 * 59 // 2, 50 * 49 // 2, 60 * 50]
    monkeypatch.setattr("bertql.verbs.similarity.MAX_PAIRS", 2999)
    with pytest.raises(BertqlError, match="3,000 pairs, and the limit is 2,999"):
        db.query(query)
