import numpy as np
import pyarrow as pa
import pytest
from pytest import approx
from scipy.stats import spearmanr

import bertql


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    with bertql.connect(tmp_path_factory.mktemp("functions") / "store", quiet=True) as db:
        yield db


def test_spearman_by_group_with_ties_and_nulls(db):
    rng = np.random.default_rng(0)
    group, x, noise = rng.integers(6, size=(3, 9000))
    y, (no_x, no_y) = x * (group - 2) + noise / 2, rng.random((2, 9000)) < 0.1
    db.register("t", pa.table({"g": group, "x": pa.array(x, mask=no_x), "y": pa.array(y, mask=no_y)}))
    expected = [spearmanr(x[own], y[own]).statistic for own in ((group == g) & ~no_x & ~no_y for g in range(6))]
    assert db.query("SELECT g, spearman(x, y) AS r FROM t GROUP BY ALL ORDER BY g")["r"] == approx(expected)
    windowed = "SELECT DISTINCT g, spearman(y, x) OVER (PARTITION BY g) AS r FROM (FROM t ORDER BY g LIMIT 99)"
    assert len(db.query(windowed)) == 1
    nested = "SELECT max(r) AS r FROM (SELECT spearman(x, y) AS r FROM t GROUP BY g HAVING spearman(x, y) < 0)"
    assert db.query(nested)[0]["r"] == approx(max(value for value in expected if value < 0))


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("(1, 2) LIMIT 0", None),
        ("(1, 2)", None),
        ("(1, 2), (1, 3)", None),
        ("(1, NULL), (2, NULL)", None),
        ("(1, 'nan'::DOUBLE), (2, 'inf'::DOUBLE), (3, 0)", -1),
        ("(false, 0.1), (true, 0.2)", 1),
    ],
)
def test_spearman_at_the_edges(db, rows, expected):
    assert db.query(f"SELECT spearman(x, y) AS r FROM (VALUES {rows}) t(x, y)")[0]["r"] == expected


def test_spearman_can_be_bootstrapped(db):
    x, noise = np.random.default_rng(0).normal(size=(2, 80))
    (row,) = db.query("BOOTSTRAP $t USING (spearman(x, y))", t={"x": x, "y": x + noise})
    assert row["value"] == approx(spearmanr(x, x + noise).statistic)
    assert row["value"] - 0.3 < row["low"] < row["value"] < row["high"] < row["value"] + 0.3
