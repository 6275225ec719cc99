import numpy as np
import oracle
import pytest
from oracle import column, stored
from pytest import approx


def vectors(result):
    return np.array(column(result, "vector"))


@pytest.mark.parametrize("family", ["bert-cased", "roberta"])
def test_texts_equal_a_plain_forward_pass(db, tiny_model, family):
    db.query("USE MODEL $model", model=tiny_model(family))
    cases = {
        "the bank by the [bank] burst": ("the bank by the bank burst", 16, 20),
        "[Grandmother] bakes": ("Grandmother bakes", 0, 11),
        "eat [ ice cream ] now": ("eat  ice cream  now", 5, 14),
        "a [[b]] [blå] c": ("a [b] blå c", 6, 9),
        "a [[[cake]]] c": ("a [cake] c", 3, 7),
        "cake": (" cake", 1, 5),
        "[cake]": (" cake", 1, 5),
        "I love cake.": (" I love cake.", 1, 13),
    }
    for written, (text, start, end) in cases.items():
        result = db.query("VECTORS $text LAYER ALL", text=written)
        assert result[0]["word"] == text[start:end]
        assert vectors(result) == approx(oracle.encoded(tiny_model(family), text, start, end), abs=1e-4), written


def test_a_text_is_pooled_as_its_home_collection_is(db):
    db.register("lines", {"text": ["My grandmother bakes."]})
    db.query("INGEST few FROM lines POOL last PRECISION float32")
    expected = stored(db, "few").vector("grandmother")
    assert vectors(db.query('VECTORS few:"My [grandmother] bakes."'))[0] == approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", ["en", "no.tokens"])
def test_vectors_gives_the_stored_rows(db, name):
    expected = stored(db, name).where(lambda row: row["id"] % 50 == 1)
    result = db.query(f"VECTORS ({name} WHERE id % 50 = 1) LAYER 2")
    assert [{name: row[name] for name in expected.rows[0] if name[0] != "_"} for row in result] == expected.rows
    assert np.array_equal(vectors(result), expected.at(2))


def test_a_set_is_filtered_then_thinned_then_sampled(db):
    tokens = stored(db, "en.tokens")
    passing = tokens.where(lambda row: row["position"] > 6)
    thinned = db.query("VECTORS ((en.tokens WHERE position > 6) ONE PER word)")
    assert sorted(column(thinned, "word")) == sorted(set(passing.words))
    assert set(column(thinned, "id")) <= set(column(passing.rows, "id"))
    sampled = db.query("VECTORS (en.tokens ONE PER word SAMPLE 25 WHERE position > 6)")
    assert len(set(column(sampled, "id")) & set(column(thinned, "id"))) == len(sampled) == 25
    assert np.array_equal(vectors(sampled), tokens.at()[column(sampled, "id")])
    nested = db.query("VECTORS ((en.tokens WHERE position > 6) SAMPLE 25 ONE PER word)")
    assert list(nested) == list(sampled)


def test_a_sample_is_spread_over_the_set_and_stops_at_its_size(db):
    ids = column(db.query("VECTORS (en.tokens SAMPLE 400)"), "id")
    assert np.histogram(ids, 4, (0, len(stored(db, "en.tokens"))))[0].min() > 70
    assert len(db.query("VECTORS (en SAMPLE 100000)")) == len(stored(db, "en"))


@pytest.mark.parametrize("name", ["en", "en.tokens"])
def test_a_seed_picks_the_same_rows_in_every_verb_and_layer(db, name):
    found, sample = stored(db, name), f"({name} SAMPLE 7)"
    queries = [
        f"VECTORS {sample} LAYER 0",
        f"VECTORS {sample} LAYER 4",
        f"PROJECT {name} SAMPLE 7 USING pca",
        f"DETECT {sample} AMONG en, no",
        f"NEAREST {sample} TO MEAN(no)",
    ]
    first, *others = ({found.place(row) for row in db.query(f"{query} SEED 5")} for query in queries)
    assert others == [first] * 4
    assert first != {found.place(row) for row in db.query(queries[0])}
