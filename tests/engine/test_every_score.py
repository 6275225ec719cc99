"""Every score keeps the contract that CONFIDENCE and VERSUS are written on."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import tiny_models
from pytest import approx

import bertql
from bertql.engine.uncertainty import Uncertainty
from bertql.render.schema import ResultSchema

WORDS = "(SELECT list(word ORDER BY word) AS w FROM en.words WHERE count > 3), range(1, 41) AS r(i)"
GROUPS = [f"(en WHERE id % 20 = {rest})" for rest in range(4)]
SCORES = [
    "RETRIEVE no FROM en USING dictionary AT 100",
    "RETRIEVE no.tokens FROM en.tokens USING dictionary AT 100",
    "RETRIEVE no.contexts FROM en.contexts AT 50",
    "MATCH (en.tokens SAMPLE 200) TO en",
    "DETECT en, no",
    "DETECT en.tokens, no.tokens",
    "SIMILARITY en, no",
    "SIMILARITY en.tokens, no.contexts SAMPLE 200",
    "SIMILARITY en.tokens BY WORD",
    "SIMILARITY en OFFSET -1, 2",
    f"CORRELATE en USING (SELECT w[i] AS source, w[i + 7] AS target, i % 9 AS score FROM {WORDS})",
    "CORRELATE en.contexts, no.contexts FOR (length(text))",
    "PROBE en OFFSET 0, 1 EPOCHS 1",
    "COMPARE en, no USING apd, prt",
    "COMPARE en.tokens, no.tokens BY pieces",
    "COMPARE (en.contexts WHERE context_id < 60), (no.contexts WHERE context_id < 60) USING cka, rsa, overlap",
    "ALIGN source TO target GOLD (SELECT '0-0 1-1 2p2' AS links FROM range(40))",
    f"ANALOGY en USING (SELECT w[i] AS a, w[i + 1] AS b, w[i + 2] AS c, w[i + 3] AS d FROM {WORDS})",
    "ASSOCIATE {}, {} WITH {}, {}".format(*GROUPS),
]


@pytest.fixture(scope="module")
def db(tiny_store, tmp_path_factory):
    with bertql.connect(shutil.copytree(tiny_store, tmp_path_factory.mktemp("own") / "store"), quiet=True) as db:
        for name, language in (("source", "en"), ("target", "no")):
            lines = [line for line in tiny_models.demo_lines(language) if len(line.split()) > 3][:40]
            db.query(f"INGEST {name} FROM $lines CONTEXT LINES SPLIT spaces KEEP ALL LAYER 1..2", lines=lines)
        yield db


def test_no_score_is_missing():
    grammar = (Path(__file__).parents[2] / "grammar" / "bertql.lark").read_text(encoding="utf-8")
    assert set(re.findall(r'"(\w+)".*\b_score\b', grammar)) == {query.split()[0] for query in SCORES}


@pytest.mark.parametrize("query", SCORES)
def test_the_statistic_is_the_headline_and_has_an_interval_and_a_paired_test(db, monkeypatch, query):
    samples, add = [], Uncertainty.add
    monkeypatch.setattr(Uncertainty, "add", lambda *given: samples.extend(given[2]) or add(*given))
    result = db.query(f"{query} LAYER 2 CONFIDENCE VERSUS LAYER 1")
    headline = ResultSchema.of(result.arrow()).headline
    at_unit_weights = [sample.statistic(np.ones((1, len(sample))))[0] for sample in samples]
    assert at_unit_weights == approx(result[headline], abs=1e-5)
    rows = list(result)
    compared = [(base, row) for base, row in zip(rows, rows[len(rows) // 2 :], strict=False) if row["low"] is not None]
    assert len(compared) == len(rows) // 2 or "BY pieces" in query
    for base, row in compared:
        assert row["low"] - 1e-5 <= row[headline] <= row["high"] + 1e-5 and row["low"] < row["high"]
        assert row["difference"] == approx(row[headline] - base[headline], abs=1e-5)
        assert row["difference_low"] <= row["difference"] <= row["difference_high"] and 0 < row["p_value"] <= 1
        assert base["difference"] is None
    assert result.chart().table["low"].to_pylist() == result["low"]
