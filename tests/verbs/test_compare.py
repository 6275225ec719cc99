"""COMPARE against its definitions, in float64 with whole matrices."""

import re
import shutil
from pathlib import Path

import numpy as np
import oracle
import pytest
from oracle import column, cosines, stored
from pytest import approx
from scipy.stats import spearmanr

import bertql
from bertql.common.errors import BertqlError
from bertql.verbs.compare import measures

BUILD = """
    INGEST spaced FROM $en CONTEXT LINES SPLIT spaces LIMIT 30;
    USE MODEL $other AS narrow; INGEST en FROM $en CONTEXT LINES LIMIT 60; USE MODEL tiny"""
EARLY, LATE = "(en.tokens WHERE context_id < 60)", "(en.tokens WHERE context_id >= 300)"


def apd(x, y):
    return 1 - cosines(x, y).mean()


def apd_of_others(x, y):
    return 1 - cosines(x, y)[~np.eye(len(x), dtype=bool)].mean()


def prt(x, y):
    return 1 - cosines(x.mean(axis=0), y.mean(axis=0))


def cka(x, y):
    centring = np.eye(len(x)) - 1 / len(x)
    left, right = (centring @ one @ one.T @ centring for one in (x, y))
    return np.sum(left * right) / np.sqrt(np.sum(left**2) * np.sum(right**2))


def rsa(x, y):
    return spearmanr(*(cosines(one, one)[np.triu_indices(len(x), 1)].round(11) for one in (x, y))).statistic


def overlaps(x, y):
    lists = ([oracle.ranking(row)[:10] for row in cosines(one, one) - 3 * np.eye(len(x))] for one in (x, y))
    return [len({*left} & {*right}) / 10 for left, right in zip(*lists, strict=True)]


PAIRED = {"cka": cka, "rsa": rsa, "overlap": lambda x, y: np.mean(overlaps(x, y))}


@pytest.fixture(scope="module")
def db(tiny_store, tiny_model, demo_files, tmp_path_factory):
    store = shutil.copytree(tiny_store, tmp_path_factory.mktemp("compare") / "store")
    with bertql.connect(store) as db:
        db.query(BUILD, en=demo_files["en"], other=tiny_model("roberta", width=16))
        yield db


@pytest.fixture(scope="module")
def of_models(db, tiny_model):
    return lambda name: [stored(db, name, model) for model in (tiny_model(), tiny_model("roberta", width=16))]


def in_common(left, right, *key):
    keys = [[tuple(row[name] for name in key) for row in one.rows] for one in (left, right)]
    places = {own: place for place, own in enumerate(keys[1])}
    return np.array([(place, places[own]) for place, own in enumerate(keys[0]) if own in places]).T


@pytest.mark.parametrize("shift", ["none", "mean", "abtt(2)"])
def test_distances_between_two_vocabularies(db, shift):
    en, no = stored(db, "en"), stored(db, "no")
    result = db.query(f"COMPARE (en WHERE id < 90), (no WHERE id < 70) USING apd, prt SHIFT {shift}")
    assert list(result[0]) == ["model", "layer", "shift", "measure", "n_a", "n_b", "value"]
    assert [(row["layer"], row["measure"]) for row in result] == [(k, m) for k in oracle.LAYERS for m in ("apd", "prt")]
    for row in result:
        move_b, move_a = oracle.maps(shift, no.at(row["layer"]), en.at(row["layer"]))
        x, y = move_a(en.at(row["layer"])[:90]), move_b(no.at(row["layer"])[:70])
        expected = {"apd": apd, "prt": prt}[row["measure"]](x, y)
        assert (row["n_a"], row["n_b"], row["value"]) == (90, 70, approx(expected, abs=1e-3))


def test_by_lists_the_groups_that_both_have(db, capsys, monkeypatch):
    monkeypatch.setattr(measures, "_GROUPS_AT_ONCE", 7)
    monkeypatch.setattr("bertql.kernels.set_distances._BLOCK_ROWS", 50)
    tokens = stored(db, "en.tokens")
    early, late = tokens.where(lambda row: row["context_id"] < 60), tokens.where(lambda row: row["context_id"] >= 300)
    result = db.query(f"COMPARE {EARLY}, {LATE} BY word USING prt, apd LAYER 3")
    assert column(result, "word")[::2] == sorted({*early.words} & {*late.words})
    for row in result:
        x, y = (one.at()[np.array(one.words) == row["word"]] for one in (early, late))
        expected = {"apd": apd, "prt": prt}[row["measure"]](x, y)
        assert (row["n_a"], row["n_b"], row["value"]) == (len(x), len(y), approx(expected, abs=1e-6))
    assert f"leaves out {len({*early.words} ^ {*late.words})} groups" in capsys.readouterr().err


@pytest.mark.parametrize("first", [0, 30])
def test_apd_pairs_no_row_with_itself(db, first):
    tokens = stored(db, "en.tokens").where(lambda row: row["context_id"] < 90)
    words, contexts = np.array(tokens.words), np.array(column(tokens.rows, "context_id"))
    distances, expected, alone = 1 - cosines(tokens.at(), tokens.at()), {}, 0
    for word in sorted({*tokens.words}):
        own = np.flatnonzero(words == word)
        pairs = [(i, j) for i in own[contexts[own] < 60] for j in own[contexts[own] >= first]]
        others = [distances[i, j] for i, j in pairs if i != j]
        expected |= {word: np.mean(others)} if others else {}
        alone += bool(pairs and not others)
    result = db.query(f"COMPARE {EARLY}, (en.tokens WHERE context_id BETWEEN {first} AND 89) BY word LAYER 3")
    assert dict(zip(result["word"], result["value"], strict=True)) == approx(expected, abs=1e-6)
    assert f"leaves out {alone} groups of one row" in result.notes[-1]


def test_the_interval_of_self_similarity_is_the_jackknifes(db):
    x = stored(db, "en").at()[:40]
    without_each = [apd_of_others(*[np.delete(x, row, axis=0)] * 2) for row in range(40)]
    (row,) = db.query("COMPARE (en WHERE id < 40), (en WHERE id < 40) LAYER 3 CONFIDENCE")
    assert row["low"] < row["value"] == approx(apd_of_others(x, x)) and row["value"] < row["high"]
    assert row["high"] - row["low"] == approx(2 * 2.02 * np.sqrt(39) * np.std(without_each), rel=0.15)


def test_a_single_row_is_still_compared_with_itself_in_another_layer(db):
    en = stored(db, "en")
    (row,) = db.query("COMPARE (en WHERE id = 0), (en WHERE id = 0) BY word LAYER 1 AGAINST LAYER 4")
    assert row["value"] == approx(apd(en.at(1)[:1], en.at(4)[:1]), abs=1e-6)


def test_a_centred_set_has_no_prototype(db, capsys):
    assert db.query("COMPARE en, no USING prt SHIFT center LAYER 1")[0]["value"] is None
    assert "mean is zero" in capsys.readouterr().err


@pytest.mark.parametrize(("name", "key"), [("en", ["word"]), ("en.tokens", ["context_id", "position"])])
def test_two_models_of_different_widths(db, of_models, capsys, name, key):
    left, right = of_models(name)
    in_a, in_b = in_common(left, right, *key)
    result = db.query(f"COMPARE {name}, {name}@narrow USING cka, rsa, overlap LAYER 1, 4 SAMPLE 2000")
    assert len(result) == 6
    for row in result:
        expected = PAIRED[row["measure"]](left.at(row["layer"])[in_a], right.at(row["layer"])[in_b])
        assert (row["model"], row["n_a"], row["n_b"]) == ("tiny, narrow", len(in_a), len(in_a))
        assert row["value"] == approx(expected, abs=1e-5)
    said = capsys.readouterr().err
    assert f"{len(in_a):,} pair by" in said
    assert "mean nothing" not in said


def test_tokens_that_were_split_differently_pair_by_their_offsets(db):
    left, right = stored(db, "en.tokens"), stored(db, "spaced.tokens")
    in_a, in_b = in_common(left, right, "context_id", "char_start", "char_end")
    (row,) = db.query("COMPARE en.tokens, spaced.tokens USING cka LAYER 2 AGAINST LAYER 4")
    assert len(in_a) < len(right)
    assert (row["n_a"], row["value"]) == (len(in_a), approx(cka(left.at(2)[in_a], right.at(4)[in_b]), abs=1e-5))


def test_contexts_pair_by_their_line(db, capsys):
    x, y = (db.query(f"VECTORS {name}.contexts LAYER 2").numpy().astype(float) for name in ("en", "no"))
    result = db.query("COMPARE en.contexts, no.contexts USING cka, apd LAYER 2")
    assert column(result, "value") == approx([cka(x, y), apd(x, y)], abs=1e-5)
    assert "as translations" in capsys.readouterr().err
    assert db.query("COMPARE en.contexts, en.contexts@narrow USING overlap LAYER 1")[0]["n_a"] == 60


def test_against_gives_a_grid(db):
    en = stored(db, "en").where(lambda row: row["id"] < 80)
    result = db.query(
        "COMPARE (en WHERE id < 80), (en WHERE id < 80) USING cka, rsa, overlap, apd AGAINST LAYER 0, MEAN(2..3)"
    )
    assert len(result) == 5 * 2 * 4
    for row in result:
        x, y = en.at(row["layer"]), en.at(*{"0": [0], "mean(2..3)": [2, 3]}[row["layer_b"]])
        assert row["value"] == approx((PAIRED | {"apd": apd_of_others})[row["measure"]](x, y), abs=1e-5)


def test_paired_measures_by_group_and_the_rows_of_overlap(db, capsys):
    tokens = stored(db, "en.tokens").where(lambda row: row["context_id"] < 60)
    query = f"COMPARE {EARLY}, {EARLY} BY word LAYER 1 AGAINST LAYER 4 USING overlap"
    detail = db.query(f"{query} DETAIL")
    for row in db.query(query):
        own = np.array(tokens.words) == row["word"]
        expected = overlaps(tokens.at(1)[own], tokens.at(4)[own]) if own.sum() >= 12 else []
        assert [one["overlap"] for one in detail if one["word"] == row["word"]] == expected
        assert (row["n_a"], row["value"]) == (own.sum(), approx(np.mean(expected)) if expected else None)
    assert list(detail[0])[3:7] == ["layer_b", "word", "overlap", "context"]
    assert "fewer than 12 rows" in capsys.readouterr().err


def test_rsa_draws_the_same_rows_in_every_layer(db):
    result = db.query("COMPARE en, en USING rsa, cka SAMPLE 20 LAYER 1 AGAINST LAYER 3 SEED 0..1")
    assert column(result, "n_a") == [20, len(stored(db, "en"))] * 2
    x, y = (db.query(f"VECTORS (en SAMPLE 20) LAYER {layer}").numpy().astype(float) for layer in (1, 3))
    assert result[0]["value"] == approx(rsa(x, y)) != result[2]["value"]


def test_arrays_pair_row_by_row(db):
    x, y = np.random.default_rng(0).normal(size=(2, 40, 6))
    result = db.query("COMPARE $x, $y USING cka, rsa, overlap", x=x, y=(x + y)[:, :4])
    assert column(result, "value") == approx([measure(x, (x + y)[:, :4]) for measure in PAIRED.values()], abs=1e-5)


def test_the_words_that_procrustes_was_fitted_on_are_left_out(db, capsys):
    same = "(SELECT word, word FROM en.words WHERE id < 40)"
    query = f"COMPARE en, (spaced WHERE word IN ('the', 'a', 'bread,')) BY word SHIFT procrustes({same}) LAYER 1"
    assert [(row["n_b"], row["value"]) for row in db.query(query)] == [(0, None)] * 2
    assert "2 groups that the shift was fitted on" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["apd", "prt", "cka", "rsa"])
def test_an_interval_is_as_wide_as_the_measure_varies_between_samples(db, name):
    def draw(rng):
        x, noise = rng.normal(size=(2, 150, 4))
        return x + np.array([2, 1, 0, 0]), (x if name in PAIRED else 0) + noise + np.array([1, 2, 0, 0])

    rng, measure = np.random.default_rng(0), (PAIRED | {"apd": apd, "prt": prt})[name]
    spread = np.std([measure(*draw(rng)) for _ in range(100)])
    (row,) = db.query(f"COMPARE $x, $y USING {name} CONFIDENCE", **dict(zip("xy", draw(rng), strict=True)))
    assert row["low"] < row["value"] < row["high"]
    assert row["high"] - row["low"] == approx(2 * 1.96 * spread, rel=0.3)


def test_versus_matches_rows_by_their_group_and_measure(db):
    tokens = "(en.tokens WHERE word IN ('the', 'a', 'cake'))"
    result = db.query(f"COMPARE {tokens}, {tokens} BY word USING apd, cka LAYER 1, 2 AGAINST LAYER 3 VERSUS LAYER 1")
    for before, after in zip(list(result)[:6], list(result)[6:], strict=True):
        if after["word"] != "cake":
            assert after["difference"] == approx(after["value"] - before["value"])


def test_groups_too_small_for_an_interval_point_to_bootstrap(db):
    query = "COMPARE (en.tokens WHERE context_id < 30), en.tokens BY context_id LAYER 1"
    with pytest.raises(BertqlError, match="10 units in each context_id group, and one has 1 context") as caught:
        db.query(f"{query} CONFIDENCE")
    remedy = caught.value.hint.partition("write ")[2].removesuffix(".").replace("query", query)
    assert db.query(remedy)["value"] == approx([np.mean(db.query(query)["value"])])


def test_explain_counts_what_would_be_compared(db):
    lines = column(
        db.query("EXPLAIN COMPARE (en WHERE id < 50), en USING cka, rsa SAMPLE 9 AGAINST LAYER ALL"), "detail"
    )
    assert "linear CKA of 50 paired rows and rsa of the cosines among 9 paired rows, against layer 0..4" in lines


@pytest.mark.parametrize(
    "query",
    [
        "COMPARE en, no USING apd, prt SHIFT none, mean",
        "COMPARE en, en@narrow USING cka, rsa SAMPLE 30 AGAINST LAYER ALL",
        "COMPARE (en WHERE id < 30), en@narrow USING overlap DETAIL",
        f"COMPARE {EARLY}, {LATE} BY word LAYER 1",
        f"COMPARE {EARLY}, {LATE} BY position",
        "COMPARE en.tokens, en.tokens BY word LAYER 1, 2",
    ],
)
def test_figures(db, query):
    db.query(f'{query} PLOT "figure.svg"')
    assert "<svg" in Path("figure.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("query", "cause", "remedy"),
    [
        ("en.tokens, no.tokens USING cka", r'context 0 is ".*" in en.tokens and', "same source"),
        ("en, en.tokens USING cka", "words cannot be paired with tokens", "two sets of words"),
        (f"{EARLY}, {LATE} USING rsa", "no row .* pairs", "apd and prt"),
        ('en, en:"a [cake]" USING cka', "is one vector", "apd or prt"),
        ("(en WHERE id < 11), en USING overlap", "needs 12 paired rows, and there are 11", "larger sets"),
        ("en, en@narrow", "vectors of tiny and narrow", "@"),
        ("en@tiny, en@narrow USING apd, cka AGAINST LAYER 1", "32 wide", "cka"),
        ("en, no USING cka SAMPLE 5", "for rsa", "put SAMPLE 5 inside"),
        ("en, no USING rsa SAMPLE 0", "at least 1", "larger"),
        ("en, no SHIFT mean AGAINST LAYER 1", "one layer", "center"),
        ("en, no AGAINST LAYER 9", "no layer 9", "0..4"),
        (f"{EARLY}, {LATE} BY context_id", "no value of context_id in common", "WHERE"),
        ("en, en BY word", "no row with itself", "en.tokens"),
        ("en, no BY wrod", "no column wrod", "word"),
        ("en, MEAN(no) BY word", "no columns", "stored set"),
    ],
)
def test_errors_come_before_any_vector_is_read(db, query, cause, remedy):
    with pytest.raises(BertqlError) as caught:
        db.query(f"EXPLAIN COMPARE {query}")
    assert re.search(cause, caught.value.message)
    assert re.search(remedy, caught.value.hint)
