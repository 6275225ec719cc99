"""EXPLAIN prints the plan that runs, and a verb lives in one module."""

import re
from pathlib import Path

import pytest

import bertql
from bertql.language.grammar import alternatives, verbs
from bertql.verbs import node_class

TRAINING = "procrustes(FROM dictionary WHERE md5(source) < 'c')"


def lines(db, query, *steps):
    return [row["detail"] for row in db.query(f"EXPLAIN {query}") if row["step"] in steps]


def first_number(text):
    return int(re.search(r"(?:: |of )([\d,]+)", text)[1].replace(",", ""))


@pytest.mark.parametrize(
    "query",
    [
        f"RETRIEVE no FROM en USING dictionary SHIFT none, {TRAINING}",
        f"RETRIEVE no.tokens FROM en.tokens USING dictionary UNIQUE SHIFT none, {TRAINING}",
        f"MATCH (en.tokens SAMPLE 900) TO no SHIFT none, {TRAINING}",
        f"SIMILARITY no, en BY word SHIFT none, {TRAINING}",
        "RETRIEVE no.contexts FROM (en.contexts SAMPLE 50)",
        "CORRELATE en USING (SELECT source, source, length(target) AS score FROM dictionary)",
    ],
)
def test_explain_counts_what_is_then_scored(db, query):
    explained = list(map(first_number, lines(db, f"{query} LAYER 1", "search", "compute")))
    assert explained == list(dict.fromkeys(db.query(f"{query} LAYER 1")["n"]))


def test_nested_queries_are_child_steps_and_what_waits_on_vectors_is_deferred(db):
    inner = 'NEAREST no TO en:"cake" LAYER 1'
    outer = f"EXPLAIN VECTORS (no WHERE word IN (SELECT word FROM ({inner}))) INTO kept"
    assert db.query(outer)["step"] == [*db.query(f"EXPLAIN {inner}")["step"], "deferred", "write"]
    both = db.query(f"EXPLAIN CREATE TABLE t AS FROM ({inner}), (SIMILARITY en LAYER 1)")["step"]
    assert (both.count("sweep"), both[-2:]) == (2, ["sql", "write"])
    assert "deferred" not in db.query("EXPLAIN RETRIEVE no FROM en USING (READ PAIRS dictionary)")["step"]


def test_a_mistake_in_a_later_subquery_comes_before_an_earlier_one_runs(db, monkeypatch):
    monkeypatch.delattr("bertql.engine.sweep.Sweep.run")
    with pytest.raises(bertql.BertqlError, match="no collection nothing"):
        db.query("FROM (VECTORS en), (VECTORS nothing)")


def test_a_seed_is_an_axis_only_when_it_is_swept(db):
    swept = db.query("SIMILARITY en LAYER 1 SAMPLE 20 SEED 0..1, 5")
    alone = [db.query("SIMILARITY en LAYER 1 SAMPLE 20 SEED $seed", seed=seed) for seed in (0, 1, 5)]
    assert "seed" not in alone[0].columns
    assert (swept["seed"], swept["mean"]) == ([0, 1, 5], [result[0]["mean"] for result in alone])


@pytest.mark.parametrize("rule", [*verbs().values(), *(rule for (rule,) in alternatives("any_shift"))])
def test_no_other_package_imports_a_verb_or_a_shift(rule):
    module = node_class(rule).__module__
    package = Path(bertql.__file__).parent
    own = package.parent / module.replace(".", "/")
    users = [
        path for path in package.rglob("*.py") if re.search(rf"{re.escape(module)}\b", path.read_text(encoding="utf-8"))
    ]
    assert [path for path in users if own not in (path.parent, path.with_suffix(""))] == []
