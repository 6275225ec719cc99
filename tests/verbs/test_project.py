import numpy as np
import oracle
import pytest
from oracle import column, stored
from pytest import approx

from bertql import BertqlError


def test_pca_is_the_svd_of_the_unit_vectors(db):
    sets = {name: stored(db, name) for name in ("en", "no.tokens")}
    move, _ = oracle.maps("mean", stored(db, "no").at(), sets["en"].at())
    vectors = {"en": sets["en"].at(), "no.tokens": move(sets["no.tokens"].at())}
    result = db.query("PROJECT en, no.tokens USING pca SAMPLE 30 SHIFT mean")
    assert column(result, "label") == ["en"] * 30 + ["no.tokens"] * 30
    points = oracle.unit(np.array([vectors[row["label"]][sets[row["label"]].place(row)] for row in result]))
    left, sizes, _ = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    for name, expected in zip("xy", (left * sizes).T, strict=False):
        found = np.array(column(result, name))
        assert found * np.sign(found @ expected) == approx(expected, abs=1e-4)


def test_tsne_follows_the_seed(db):
    first, again, other = (list(db.query(f"PROJECT en, no SAMPLE 8 SEED {seed}")) for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("sample", [5, 1000])
def test_by_word_takes_the_same_words_once_from_every_set(db, sample):
    result = db.query(f"PROJECT en.tokens, no, en BY word USING pca SAMPLE {sample}")
    shared = set(stored(db, "en").words) & set(stored(db, "no").words)
    first, *others = ([row["word"] for row in result if row["label"] == name] for name in ("en.tokens", "no", "en"))
    assert others == [first, first]
    assert len(first) == len(shared.intersection(first)) == min(sample, len(shared))


@pytest.mark.parametrize("method", ["tsne", "pca"])
@pytest.mark.parametrize("sets", ['en:"cake", MEAN(no), "a [b]"', "(en.tokens SAMPLE 3 WHERE form = 'The') LAYER 0"])
def test_three_vectors_are_enough_even_if_equal(db, sets, method):
    result = db.query(f"PROJECT {sets} USING {method}")
    assert np.isfinite(column(result, "x") + column(result, "y")).sum() == 6


def test_for_colours_the_map_by_a_column(db):
    tokens = stored(db, "en.tokens")
    result = db.query("PROJECT en.tokens, MEAN(no) USING pca SAMPLE 20 FOR Pieces")
    assert result["pieces"] == [*(tokens.rows[tokens.place(row)]["pieces"] for row in result[:20]), None]
    assert result.chart().series == ("pieces", "label")
    with pytest.raises(BertqlError) as caught:
        db.query("PROJECT en.tokens BY pieces")
    assert 'FOR "pieces"' in caught.value.hint
