"""CONFIDENCE, VERSUS, UNIT and SEED, against SciPy on the rows that DETAIL gives."""

import shutil

import numpy as np
import pytest
import tiny_models
from pytest import approx
from scipy import stats

import bertql
from bertql import BertqlError
from bertql.engine.search import Search
from bertql.engine.stored import StoredSet

RETRIEVE = "RETRIEVE no FROM en USING dictionary AT 100"
COMPARISON = ["difference", "difference_low", "difference_high", "p_value"]


@pytest.fixture(scope="module")
def db(tiny_store, tiny_model, demo_files, tmp_path_factory):
    """Also `docs`, the English lines in documents of six, and under a second model `en` and a smaller `no`."""
    lines = tiny_models.demo_lines("en")
    with bertql.connect(shutil.copytree(tiny_store, tmp_path_factory.mktemp("own") / "store"), quiet=True) as db:
        db.register("texts", {"text": ["\n".join(lines[start : start + 6]) for start in range(0, 180, 6)]})
        db.query(
            """INGEST docs FROM texts CONTEXT LINES LAYER 0..1;
               USE MODEL $other AS other;
               INGEST en FROM $en CONTEXT LINES LAYER 1; INGEST no FROM $no CONTEXT LINES LAYER 1 VOCAB 300;
               USE MODEL tiny""",
            other=tiny_model("roberta"),
            **demo_files,
        )
        yield db


def hits(db, clauses):
    return {row["source"]: float(row["rank"] <= 100) for row in db.query(f"{RETRIEVE} {clauses} DETAIL")}


def half_width(row):
    return (row["high"] - row["low"]) / 2


def test_an_interval_of_words_is_the_binomial_one(db):
    [row] = result = db.query(f"{RETRIEVE} LAYER 1 CONFIDENCE")
    expected = stats.binomtest(round(row["p_at_100"] * row["n"]), row["n"]).proportion_ci(method="wilson")
    assert (row["low"], row["high"]) == approx(expected, abs=0.01)
    assert result.columns[6:9] == ["p_at_100", "low", "high"]
    assert result.notes == (f"the 95% intervals are of p_at_100, and resample {row['n']} words",)
    assert half_width(db.query(f"{RETRIEVE} LAYER 1 CONFIDENCE 0.5")[0]) == approx(half_width(row) * 0.344, rel=0.2)


def test_an_interval_depends_on_the_seed_and_not_on_the_other_cells(db):
    query = "SIMILARITY en OFFSET 1 CONFIDENCE"
    alone = db.query(f"{query} LAYER 1 SEED 2")[0]
    swept = db.query(f"{query} LAYER 0..1 SEED 1..2")
    assert swept["seed"] == [1, 1, 2, 2] and swept[3] == alone | {"seed": 2}
    assert swept[1]["mean"] == alone["mean"] and swept[1]["low"] != alone["low"]


def test_a_seed_sweep_stacks_the_single_runs(db):
    query = "DETECT (en SAMPLE 200), no LAYER 1 SEED "
    alone = [row | {"seed": seed} for seed in (0, 1, 4) for row in db.query(query + str(seed))]
    assert list(db.query(query + "0..1, 4, 1")) == alone and len({row["accuracy"] for row in alone}) > 3


@pytest.mark.parametrize(
    ("name", "unit", "column", "said"),
    [("docs", "", "doc", "30 documents"), ("en", "", "context_id", "contexts"), ("docs", "UNIT word", "word", "words")],
)
def test_tokens_are_drawn_by_their_units(db, name, unit, column, said):
    query = f"SIMILARITY {name} OFFSET 1 LAYER 1"
    [row] = result = db.query(f"{query} CONFIDENCE {unit}")
    [sums] = db.query(
        f"""SELECT sqrt(sum(error * error)) AS root, count(*) AS units FROM (
                SELECT sum(similarity - $mean) AS error FROM ({query} DETAIL) d JOIN {name}.tokens t
                ON t.context_id = context_id_a AND t.position = position_a GROUP BY t.{column})""",
        mean=row["mean"],
    )
    assert half_width(row) == approx(stats.t.ppf(0.975, sums["units"] - 1) * sums["root"] / row["n"], rel=0.12)
    assert any(note.endswith(said) for note in result.notes)
    assert any("contexts are resampled instead" in note for note in result.notes) == (name == "en")


@pytest.mark.parametrize(
    ("own", "baseline"),
    [
        ("LAYER 1", "LAYER 4"),
        ("LAYER 1", "LAYER mean(2..3)"),
        ("LAYER 1 SHIFT center", "SHIFT none"),
        ("LAYER 1", "SHIFT center"),
        ("LAYER 1", "METRIC csls"),
        ("LAYER 1", "MODEL other"),
    ],
)
def test_versus_adds_its_baseline_and_is_the_paired_t_test_on_common_items(db, own, baseline):
    base, row = result = db.query(f"{RETRIEVE} {own} VERSUS {baseline}")
    one, other = hits(db, own), hits(db, baseline if "LAYER" in baseline else f"LAYER 1 {baseline}")
    differences = [one[word] - other[word] for word in one.keys() & other.keys()]
    expected = stats.ttest_1samp(differences, 0)
    assert [base[name] for name in COMPARISON] == [None] * 4 and base["n"] == len(other) and "low" not in base
    assert row["difference"] == approx(np.mean(differences))
    assert (row["difference_low"], row["difference_high"]) == approx(expected.confidence_interval(), abs=0.006)
    assert np.log(row["p_value"]) == approx(np.log(expected.pvalue), rel=0.12, abs=0.03)
    assert any("both rows have" in note for note in result.notes) == ("MODEL" in baseline)


def test_each_row_meets_its_own_baseline_and_p_values_are_holm_corrected(db):
    query = "SIMILARITY en, no SAMPLE 300 VERSUS LAYER 2 "
    rows = list(db.query(query + "LAYER 1..3 SHIFT none, center"))
    means = {(row["shift"], row["a"], row["b"]): row["mean"] for row in rows if row["layer"] == 2}
    for row in rows:
        expected = row["mean"] - means[row["shift"], row["a"], row["b"]]
        assert row["difference"] == (None if row["layer"] == 2 else approx(expected))
    raw = sorted(db.query(f"{RETRIEVE} LAYER {layer} VERSUS LAYER 0")[1]["p_value"] for layer in (1, 2, 3))
    corrected = db.query(f"{RETRIEVE} LAYER 1..3 VERSUS LAYER 0")["p_value"][1:]
    assert sorted(corrected) == approx(np.maximum.accumulate(np.array(raw) * [3, 2, 1]).clip(max=1))


def test_tokens_pair_across_models_by_their_place_in_the_text(db):
    base, row = db.query("SIMILARITY en OFFSET 1 LAYER 1 VERSUS MODEL other")
    assert base["model"] == "other" and row["difference"] == approx(row["mean"] - base["mean"])


def test_offsets_pair_on_the_tokens_that_have_both_neighbours(db):
    row, base = db.query("SIMILARITY en OFFSET 3 LAYER 1 VERSUS OFFSET -1")
    [expected] = db.query(
        """SELECT avg(d) AS d FROM (
               SELECT sum(similarity * sign(token_offset)) AS d FROM (SIMILARITY en OFFSET 3, -1 LAYER 1 DETAIL)
               GROUP BY context_id_a, position_a HAVING count(*) = 2)"""
    )
    assert base["token_offset"] == -1 and row["difference"] == approx(expected["d"])


def test_solvers_and_seeds_are_baselines_too(db):
    row, base = db.query("PROBE en FOR (length(word) > 3) LAYER 1 EPOCHS 1 SOLVER xavier VERSUS SOLVER fast")
    assert base["solver"] == "fast" and row["difference"] == approx(row["accuracy"] - base["accuracy"])
    result = db.query(f"{RETRIEVE} LAYER 1 SEED 3 VERSUS SEED 0")
    assert (result["seed"], result["difference"], result["p_value"]) == ([0, 3], [None, 0], [None, 1])


def test_vectors_are_searched_once(db, monkeypatch):
    scans, scan = [], Search.scan
    monkeypatch.setattr(Search, "scan", lambda *given: scans.append(1) or scan(*given))
    db.query(f"{RETRIEVE} LAYER 0..2 SHIFT none, mean CONFIDENCE VERSUS SHIFT mean")
    assert len(scans) == 3


def test_one_named_word_is_not_resampled_and_a_small_set_gets_no_interval(db):
    within, across = db.query('SIMILARITY en:"cake", no LAYER 1 CONFIDENCE')
    cosines = db.query("FROM (SIMILARITY en:'cake', no LAYER 1 DETAIL) WHERE a <> b")["similarity"]
    assert half_width(across) == approx(1.96 * stats.sem(cosines), rel=0.1) and within["low"] < within["high"]
    result = db.query("SIMILARITY (en SAMPLE 4), no LAYER 1 CONFIDENCE")
    assert [low is None for low in result["low"]] == [True, False, True]
    assert "too few units for an interval in 2 rows" in result.notes[-1]


def test_the_figure_has_a_band_and_a_difference_has_its_own(db):
    from bertql.render.figures.chart import chart_of
    from bertql.render.figures.grouping import group

    result = db.query(f"{RETRIEVE}, 200 SHIFT center CONFIDENCE VERSUS SHIFT none")
    table = result.arrow().filter([shift == "center" for shift in result["shift"]])
    for y, low in (("p_at_100", "low"), ("difference", "difference_low")):
        [series] = group(chart_of(table, [y], "layer", [], None)).series
        assert series.low.tolist() == table[low].to_pylist()


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (f"{RETRIEVE} CONFIDENCE 95", "share from 0.5 to 0.999"),
        (f"{RETRIEVE} UNIT word", "UNIT says what an interval resamples"),
        (f"{RETRIEVE} CONFIDENCE DETAIL", "DETAIL gives the rows"),
        (f"{RETRIEVE} LAYER 1 VERSUS LAYER 1", "nothing but the baseline"),
        (f"{RETRIEVE} VERSUS SHIFT none", "nothing but the baseline"),
        (f"{RETRIEVE} VERSUS LAYER 1..2", "baseline is one layer"),
        (f"{RETRIEVE} VERSUS LAYER 9", "9"),
        (f"{RETRIEVE} VERSUS MODEL nobody", "no model is called nobody"),
        (f"{RETRIEVE} VERSUS SOLVER fast", "RETRIEVE has no SOLVER to compare by"),
        ("DETECT en, no VERSUS SHIFT mean", "DETECT has no SHIFT"),
        ('DETECT "a cake" AMONG en, no CONFIDENCE', "gives rows and no score"),
        ("SIMILARITY en OFFSET 1 VERSUS OFFSET 1", "nothing but the baseline"),
        ("PROBE en OFFSET 1 VERSUS SOLVER fast", "nothing but the baseline"),
        ("PROBE en OFFSET 1 PREDICTIONS CONFIDENCE", "PREDICTIONS gives the rows"),
        ("PROBE en OFFSET 1 CONFIDENCE UNIT speaker", "no column speaker"),
        ("PROBE en OFFSET 1 CONFIDENCE UNIT doc", "needs 10 units, and has 1 document"),
        ("PROBE (en WHERE context_id < 20) OFFSET 1 CONFIDENCE", "needs 10 units, and has 5 contexts"),
    ],
)
def test_refusals_come_before_any_vector(db, monkeypatch, query, message):
    monkeypatch.setattr(StoredSet, "read", None)
    with pytest.raises(BertqlError, match=message):
        db.query(query)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("RETRIEVE no FROM (en SAMPLE 8) USING dictionary CONFIDENCE", "needs 10 units"),
        ("SIMILARITY en.tokens SAMPLE 30 LAYER 1 SEED 1 VERSUS SEED 0", "no item in common"),
    ],
)
def test_too_few_items_are_refused(db, query, message):
    with pytest.raises(BertqlError, match=message):
        db.query(query)


def test_explain_shows_the_resampling(db):
    steps = {row["step"]: row["detail"] for row in db.query("EXPLAIN PROBE docs OFFSET 1 HOLDOUT 0.5 VERSUS LAYER 0")}
    assert "95% intervals of accuracy, from up to 2,000 draws of 15 documents" in steps["resample"]
    assert "baseline layer" in steps["versus"]


def test_versus_alone_draws_the_differences_which_have_the_intervals(db):
    alone, both = (db.query(f"DETECT en, no LAYER 1, 2 VERSUS LAYER 1 {more}") for more in ("", "CONFIDENCE"))
    assert (alone.chart().ys, both.chart().ys) == (("difference",), ("accuracy",))
    assert any("intervals are of the differences in accuracy" in note for note in alone.notes)
