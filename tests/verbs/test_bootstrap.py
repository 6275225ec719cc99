from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import bertql
from bertql import BertqlError
from bertql.kernels.intervals import holm
from bertql.render.figures.factors import factor_of
from bertql.verbs import bootstrap

RNG = np.random.default_rng(0)
SPEAKERS = RNG.normal(size=40)
ROWS = {
    "x": np.repeat(SPEAKERS, 10) + RNG.normal(0, 0.1, 400),
    "y": RNG.normal(size=400),
    "Speaker": [f"s{number // 10}" for number in range(400)],
    "half": np.arange(400) % 2,
}


@pytest.fixture(scope="module")
def db(tiny_store):
    with bertql.connect(tiny_store, read_only=True, quiet=True) as connection:
        connection.register("t", ROWS)
        yield connection


@pytest.mark.parametrize(
    ("sql", "statistic"),
    [
        ("avg(x < y)", lambda x, y, axis: np.mean(x < y, axis)),
        (
            "Mean(x < y -- a comment )\n) FILTER (y < 9) + avg(DISTINCT (half = 2))",
            lambda x, y, axis: np.mean(x < y, axis),
        ),
        ("median(y)", lambda x, y, axis: np.median(y, axis)),
        ("sum(y + 5)", lambda x, y, axis: np.sum(y + 5, axis)),
        ("corr(x, y) * $two", lambda x, y, axis: 2 * stats.pearsonr(x, y, axis=axis).statistic),
    ],
)
def test_any_aggregate_agrees_with_scipy(db, monkeypatch, sql, statistic):
    monkeypatch.setattr(bootstrap, "_BYTES_AT_ONCE", 15_000_000)
    [row] = result = db.query(f"BOOTSTRAP t USING ({sql})", **({"two": 2} if "$" in sql else {}))
    columns = ROWS["x"], ROWS["y"]
    expected = stats.bootstrap(columns, statistic, n_resamples=2000, paired=True, method="percentile", rng=0)
    assert result.columns == ["n", "value", "low", "high"]
    assert (row["n"], row["value"]) == (400, approx(statistic(*columns, 0)))
    assert (row["low"], row["high"]) == approx(expected.confidence_interval, abs=0.35 * expected.standard_error)


def test_units_are_drawn_whole_and_documents_are_the_default(db):
    expected = stats.ttest_1samp(ROWS["x"].reshape(40, 10).mean(axis=1), 0).confidence_interval(0.9)
    for query in ("t UNIT speaker", "(SELECT x, speaker AS doc FROM t)"):
        [row] = db.query(f"BOOTSTRAP {query} USING (avg(x)) CONFIDENCE 0.9")
        assert (row["low"], row["high"]) == approx(expected, abs=0.025)


def test_groups_are_resampled_apart_and_small_ones_get_no_interval(db):
    source = "(SELECT y, CASE WHEN speaker = 's0' THEN NULL ELSE 'many' END AS size, half FROM t)"
    result = db.query(f"BOOTSTRAP {source} USING (avg(y) + count(*)) BY size, HALF")
    assert [tuple(row.values())[:3] for row in result] == [
        ("many", 0, 195),
        ("many", 1, 195),
        (None, 0, 5),
        (None, 1, 5),
    ]
    expected = stats.ttest_1samp(ROWS["y"][11::2] + 195, 0).confidence_interval()
    assert (result[1]["low"], result[1]["high"]) == approx(expected, abs=0.015)
    assert result["low"][2:] == [None, None] and "in 2 groups" in result.notes[-1]


def test_the_seed_matters_and_the_order_of_rows_does_not(db):
    one, other, seeded = (
        db.query(f"BOOTSTRAP (FROM t ORDER BY {order}) USING (median(y)) SEED {seed}")[0]
        for order, seed in (("x", 0), ("half", 0), ("x", 1))
    )
    assert one == other != seeded


def test_a_file_a_set_and_a_vector_query_are_tables(db):
    db.query('SELECT * FROM t INTO "t.csv"')
    assert db.query('BOOTSTRAP "t.csv" USING (median(y))')[0] == db.query("BOOTSTRAP t USING (median(y))")[0]
    assert "contexts" in db.query("BOOTSTRAP (en.tokens WHERE pieces > 1) USING (avg(length(word)))").notes[0]
    query = "RETRIEVE no FROM en USING dictionary AT 100 LAYER 0..1"
    rows = db.query(f'BOOTSTRAP ({query} DETAIL) USING (avg(rank <= 100)) BY layer PLOT "band.svg"')
    for row, score in zip(rows, db.query(f"{query} CONFIDENCE"), strict=True):
        assert (row["value"], row["low"]) == (approx(score["p_at_100"]), approx(score["low"], abs=0.01))
    assert Path("band.svg").exists()


def test_explain(db):
    plan = db.query("EXPLAIN BOOTSTRAP t USING (avg(x)) BY half UNIT speaker")
    assert plan["detail"][0] == "95% intervals, from 2,000 draws of 40 speaker values, separately in each of 2 groups"


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("t", "needs USING"),
        ("t USING (x < y)", "needs an aggregate"),
        ("t USING (avg(z))", r"\bz\b"),
        ("t USING (max(speaker))", "one number"),
        ("t USING (unnest([avg(x), 1]))", "one number"),
        ("t USING (sum(x) / sum(sum(x)) OVER ())", "window function"),
        ("t USING (avg(x)) BY halves", "no column halves"),
        ("t USING (avg(x)) UNIT half", "needs 10 units, and has 2 half values"),
        ("t USING (avg(x)) BY y", "no group has that many rows"),
        ("(SELECT x, half AS n FROM t) USING (avg(x)) BY n", "column n of its own"),
        ("(SELECT x, [half] AS list FROM t) USING (avg(x)) UNIT list", "lists or records"),
        ("(SELECT x, if(y > -1.5, 0, y) AS u FROM t) USING (avg(x)) UNIT u", "so unequal that they count as 1"),
        ("(FROM t LIMIT 9) USING (avg(x))", "has 9 rows"),
        ("(FROM t LIMIT 0) USING (avg(x))", "no rows"),
    ],
)
def test_what_cannot_be_resampled_says_why(db, query, message):
    with pytest.raises(BertqlError, match=message):
        db.query(f"BOOTSTRAP {query}")


@pytest.mark.parametrize(
    ("query", "column", "unit"),
    [
        ("RETRIEVE no FROM en USING dictionary LAYER 0..2", "rank", "source"),
        ("SIMILARITY (en.tokens WHERE context_id < 40) OFFSET 1 LAYER 1", "similarity", "context_id_a"),
        ("SIMILARITY en, no BY word LAYER 0..1", "similarity", "word_a"),
        ("MATCH (no SAMPLE 50) TO no LAYER 0..1", "length(word)", "word"),
    ],
)
def test_a_scores_rows_are_drawn_by_its_unit(db, query, column, unit):
    statement = f"BOOTSTRAP (FROM ({query} DETAIL) WHERE true) USING (avg({column}))"
    assert list(db.query(statement)) == list(db.query(f"{statement} UNIT {unit}"))


def test_pairs_of_words_are_not_drawn_as_if_independent(db):
    statement = "BOOTSTRAP (SIMILARITY (en SAMPLE 30) SAMPLE ALL LAYER 1 DETAIL) USING (avg(similarity))"
    with pytest.raises(BertqlError, match="these rows are pairs"):
        db.query(statement)
    assert db.query(f"{statement} UNIT word_a")["n"] == [435]


@pytest.mark.parametrize("source", ["$e", "(FROM $e WHERE x >= 0)", "banded"])
@pytest.mark.parametrize("labels", [None, ["2", "3-5", "it's 6-20", "21+"]])
def test_bands_from_pandas_keep_their_names_and_order(db, source, labels):
    e = pd.DataFrame({"x": np.arange(120.0)[::-1]})
    e["band"] = pd.cut(e.x, [-1, 20, 50, 100, 120], labels=labels)
    db.register("banded", e)
    result = db.query(f"BOOTSTRAP {source} USING (avg(x)) BY band", **({"e": e} if "$" in source else {}))
    names = list(map(str, e.band.cat.categories))
    assert (result["band"], result["value"]) == (names, approx(e.groupby("band").x.mean().tolist()))
    assert list(factor_of(result.table["band"][::-1], "band").names) == names
    assert result.df().band.cat.ordered


def test_lists_and_records_make_groups_but_no_figure(db):
    for value in ("[half]", "{'half': half}"):
        result = db.query(f"BOOTSTRAP (SELECT x, {value} AS g FROM t) USING (avg(x)) BY g")
        assert result["n"] == [200, 200]
        with pytest.raises(BertqlError, match="holds lists or structs"):
            result.plot()


def test_versus_is_a_paired_test_between_groups(db):
    rng = np.random.default_rng(1)
    gaps = rng.normal(0, 5, 30) + rng.normal([[0], [0.4], [0.1]], 0.5, (3, 30))
    rows = pd.DataFrame({"gap": gaps.ravel(), "layer": np.repeat([0, 4, 8], 30), "verb": np.tile(np.arange(30), 3)})
    rows = rows[:-5].sample(frac=1, random_state=0)
    result = db.query("BOOTSTRAP $rows USING avg(gap) BY layer UNIT verb VERSUS LAYER 0", rows=rows)
    tests = stats.ttest_rel(gaps[1], gaps[0]), stats.ttest_rel(gaps[2, :25], gaps[0, :25])
    assert result.columns[2:] == ["value", "low", "high", "difference", "difference_low", "difference_high", "p_value"]
    assert result["difference"] == [None, approx((gaps[1] - gaps[0]).mean()), approx((gaps[2] - gaps[0])[:25].mean())]
    for row, test in zip(result[1:], tests, strict=True):
        assert (row["difference_low"], row["difference_high"]) == approx(test.confidence_interval(), abs=0.02)
    expected = holm(np.array([test.pvalue for test in tests]))
    assert np.log(result["p_value"][1:]) == approx(np.log(expected), rel=0.15, abs=0.05)
    assert "only the items that both rows have" in result.notes[-1]


def test_versus_keeps_the_other_columns_of_by_equal(db):
    source = "(SELECT y + half * k AS y, speaker, half, ['None', 'Mean'][k + 1] AS age FROM t, range(2) AS r(k))"
    result = db.query(f"BOOTSTRAP {source} USING (median(y)) BY half, age UNIT speaker VERSUS age none")
    assert result["difference"] == [0, None, approx(1), None]


@pytest.mark.parametrize(
    ("clauses", "remedy"),
    [
        ("USING avg(x) BY half VERSUS half 0", "UNIT word"),
        ("USING avg(x) BY half UNIT speaker VERSUS half -0.5", "0 or 1"),
        ("USING avg(x) UNIT speaker VERSUS half 0", "Add it to BY"),
        ("USING avg(x) - avg(y)", "in parentheses"),
        ("USING 2 * avg(x)", "in parentheses"),
    ],
)
def test_versus_and_bare_aggregates_name_their_remedies(db, clauses, remedy):
    with pytest.raises(BertqlError) as caught:
        db.query(f"BOOTSTRAP t {clauses}")
    assert remedy in caught.value.hint
