import re
from pathlib import Path

import numpy as np
import pytest
from oracle import stored, unit
from pytest import approx

import bertql
from bertql.common.models import DEFAULT_MODEL
from bertql.verbs import cluster

BANK = "(en.tokens WHERE word = 'bank')"


@pytest.mark.parametrize("shift", ["none", "center"])
def test_every_occurrence_is_with_its_nearest_mean_and_the_most_central_come_first(db, shift):
    result = db.query(f"CLUSTER (en.tokens WHERE word = 'the') K 4 SHIFT {shift}")
    tokens = stored(db, "en.tokens").where(lambda row: row["word"] == "the")
    places = [tokens.place(row) for row in result]
    assert sorted(places) == list(range(len(tokens)))
    points = unit(tokens.at()[places] - (shift == "center") * stored(db, "en").at().mean(axis=0))
    labels = np.array(result["cluster"]) - 1
    means = np.array([points[labels == label].mean(axis=0) for label in range(4)])
    assert np.linalg.norm(points[:, None] - means, axis=2).argmin(axis=1).tolist() == labels.tolist()
    assert result["similarity"] == approx((points * unit(means)[labels]).sum(axis=1), abs=1e-5)
    keys = [(row["cluster"], -round(row["similarity"], 6)) for row in result]
    assert keys == sorted(keys)
    assert np.bincount(labels).tolist() == sorted(np.bincount(labels), reverse=True)


def test_k_is_chosen_and_explained_for_each_layer(db):
    result = db.query("CLUSTER (en.tokens WHERE word IN ('bank', 'play') AND pieces = 1) LAYER 0, 1")
    for layer in (0, 1):
        k = max(row["cluster"] for row in result if row["layer"] == layer)
        assert sum(bool(re.match(f"layer {layer}: K {k}, .*silhouette", note)) for note in result.notes) == 1


def test_each_occurrence_shows_in_its_sentence(db):
    result = db.query(f"CLUSTER {BANK} K 2")
    assert result.columns[3:7] == ["cluster", "word", "context", "similarity"]
    assert not any(name.startswith("_") for name in result.columns)
    assert repr(result).count("[bank]") == len(result) == 11


def test_equal_vectors_give_fewer_clusters_than_asked_for(db):
    result = db.query("CLUSTER (en.tokens WHERE form = 'The' AND position = 0) K 3 LAYER 0 PLOT 'map.svg'")
    assert set(result["cluster"]) == {1}
    assert result["context_id"] == sorted(result["context_id"])
    assert "layer 0: K 1, as the set has no more distinct vectors" in result.notes


@pytest.mark.parametrize(
    "query",
    ['CLUSTER en:"cake"', "CLUSTER (en SAMPLE 2) K 2", "CLUSTER (en SAMPLE 40) K 30", f"CLUSTER {BANK} LAYER 1, 2"],
)
def test_any_result_has_a_map(db, capsys, query):
    result = db.query(f'{query} PLOT "map.svg"')
    assert "<svg" in Path("map.svg").read_text(encoding="utf-8")
    assert list(db.query(f"{query} PLOT")) == list(result)
    assert len(capsys.readouterr().out.splitlines()) > 3


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (f"CLUSTER {BANK} K 0", "K must be at least 1"),
        (f"CLUSTER {BANK} K 12", "only 11"),
        ("CLUSTER (en.tokens SAMPLE 2000) K 1001", "the limit is 1,000"),
        ("CLUSTER en.tokens", "the limit is 2,000"),
        ('CLUSTER "the [bank]"', "a stored set is needed"),
    ],
)
def test_refusals(db, monkeypatch, query, message):
    monkeypatch.setattr(cluster, "MAX_POINTS", 2000)
    with pytest.raises(bertql.BertqlError, match=message):
        db.query(f"EXPLAIN {query}")


@pytest.mark.real_models
def test_mbert_tells_a_river_bank_from_a_lender(tmp_path, demo_files):
    with bertql.connect(tmp_path, quiet=True) as db:
        build = "USE MODEL $model; INGEST en FROM $en CONTEXT LINES LAYER 8 WHERE text LIKE '%bank%'"
        db.query(build, model=DEFAULT_MODEL, en=demo_files["en"])
        result = db.query(f"CLUSTER {BANK}")
    by_the_river = [bool(re.search("river|swam|boat|water", text)) for text in result["context"]]
    assert by_the_river == [False] * 6 + [True] * 5
    assert result["cluster"] == [1] * 6 + [2] * 5
