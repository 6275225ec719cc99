"""ASSOCIATE against the definitions of Caliskan et al. (2017)."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from oracle import column, cosines
from pytest import approx

import bertql
from bertql.common.errors import BertqlError

EDGES = [(0, 7), (7, 12), (20, 26), (26, 30)]


@pytest.fixture(scope="module")
def db(tiny_store):
    with bertql.connect(tiny_store, read_only=True) as db:
        yield db


def groups(name, edges=EDGES):
    key = "context_id" if name == "en.contexts" else "id"
    return [f"({name} WHERE {key} >= {start} AND {key} < {stop})" for start, stop in edges]


def associations(db, sets, clauses):
    x, y, a, b = (db.query(f"VECTORS {one} {clauses}").numpy().astype(float) for one in sets)
    return [cosines(one, a).mean(axis=1) - cosines(one, b).mean(axis=1) for one in (x, y)]


@pytest.mark.parametrize(("name", "shift"), [("en", "none"), ("en.tokens", "center"), ("en.contexts", "zscore")])
def test_effect_size_and_exact_p(db, name, shift):
    sets, clauses = groups(name), f"LAYER 2 SHIFT {shift}"
    of_x, of_y = associations(db, sets, clauses)
    both = np.concatenate([of_x, of_y])
    p = np.mean([sum(split) >= of_x.sum() - 1e-12 for split in combinations(both, len(of_x))])
    effect = (of_x.mean() - of_y.mean()) / both.std(ddof=1)
    (row,) = db.query("ASSOCIATE {}, {} WITH {}, {} ".format(*sets) + clauses)
    assert dict(list(row.items())[3:]) == approx({"n_x": 7, "n_y": 5, "effect_size": effect, "p_permutation": p})
    detail = db.query("ASSOCIATE {}, {} AS others WITH {}, {} DETAIL ".format(*sets) + clauses)
    assert column(detail, "association") == approx(both, abs=1e-6)
    assert column(detail, "set") == ["x"] * 7 + ["others"] * 5
    assert ("word" in detail[0], "context" in detail[0]) == (name != "en.contexts", name != "en")


def test_many_splits_are_drawn_by_the_seed(db):
    sets = groups("en", [(0, 30), (30, 55), (60, 66), (66, 70)])
    of_x, of_y = associations(db, sets, "LAYER 1")
    shuffled = np.random.default_rng(0).permuted(np.tile(np.concatenate([of_x, of_y]), (50_000, 1)), axis=1)
    query = "ASSOCIATE {}, {} WITH {}, {} LAYER 1".format(*sets)
    first, second = column(db.query(f"{query} SEED 0..1"), "p_permutation")
    assert [first, second] == approx([np.mean(shuffled[:, :30].sum(axis=1) >= of_x.sum())] * 2, abs=0.01)
    assert db.query(query)[0]["p_permutation"] == first != second
    (row,) = db.query(f"{query} CONFIDENCE")
    assert row["low"] < row["effect_size"] < row["high"] < row["low"] + 1.3  # 2 x 1.96 x sqrt(1/30 + 1/25) is 1.06
    assert any("100,000 random splits" in line for line in column(db.query(f"EXPLAIN {query}"), "detail"))


def test_equal_associations_have_no_effect_size(db, capsys):
    same, axes = np.ones((3, 2)), np.eye(2)
    (row,) = db.query("ASSOCIATE $x, $y WITH $a, $b", x=same, y=2 * same, a=axes[0], b=axes[1])
    assert (row["effect_size"], row["p_permutation"]) == (None, None)
    assert "same association" in capsys.readouterr().err


@pytest.mark.parametrize("clauses", ["SHIFT none, center", "DETAIL"])
def test_figures(db, clauses):
    db.query('ASSOCIATE {}, {} WITH {}, {} PLOT "figure.svg" '.format(*groups("en")) + clauses)
    assert "<svg" in Path("figure.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ('(en WHERE false), no WITH en:"he", en:"she"', "no row of en.words"),
        ('en, en WITH en:"he", en:"she"', "x and y are the same words"),
        ('en, no WITH en:"he", en:"he"', "a and b are the same words"),
        ('en AS one, no AS one WITH en:"he", en:"she"', "labelled one"),
    ],
)
def test_errors_come_before_any_vector_is_read(db, query, cause):
    with pytest.raises(BertqlError, match=cause):
        db.query(f"EXPLAIN ASSOCIATE {query}")
