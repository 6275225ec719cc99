"""ANALOGY against a loop over the questions."""

import re
from pathlib import Path

import numpy as np
import oracle
import pytest
from oracle import column, stored, unit
from pytest import approx

import bertql
from bertql.common.errors import BertqlError

ROWS = [("s", "man", "woman", "king", "queen"), ("s", "he", "she", "man", "woman"), ("t", "cake", "he", "king", "she")]


@pytest.fixture(scope="module")
def db(tiny_store):
    with bertql.connect(tiny_store, read_only=True) as db:
        yield db


def answers(vectors, a, b, c):
    scores = unit(vectors) @ (unit(vectors[b]) - unit(vectors[a]) + unit(vectors[c]))
    return [place for place in oracle.ranking(scores) if place not in (a, b, c)]


@pytest.mark.parametrize("shift", ["none", "abtt(2)"])
def test_ranks_and_accuracy(db, monkeypatch, capsys, shift):
    monkeypatch.setattr("bertql.verbs.analogy._BATCH_QUESTIONS", 25)
    monkeypatch.setattr("bertql.kernels.analogies._WORD_SCORES", 9000)
    monkeypatch.setattr("bertql.kernels.analogies._TILE_SCORES", 900)
    en, rng = stored(db, "en"), np.random.default_rng(0)
    vectors = oracle.maps(shift, en.at(), en.at())[0](en.at())
    terms = rng.integers(100, size=(60, 3))
    orders, ranks = [answers(vectors, *own) for own in terms], rng.choice([1, 1, 2, 70], 60)
    lines = [
        " ".join(en.words[place] for place in (*own, order[rank - 1]))
        for own, order, rank in zip(terms, orders, ranks, strict=True)
    ]
    unknown = "man woman king zebra"
    sections = [": one", *lines[:20], unknown, ": none", unknown, "", ": it's two", *map(str.upper, lines[20:])]
    Path("questions.txt").write_text("\r\n".join(sections), "utf-8")
    query = f'ANALOGY en USING "questions.txt" LAYER 3 SHIFT {shift}'
    assert [tuple(row.values())[3:] for row in db.query(query)] == [
        ("one", 20, approx(20 / 21), approx(np.mean(ranks[:20] == 1))),
        ("none", 0, 0, None),
        ("it's two", 40, 1, approx(np.mean(ranks[20:] == 1))),
        ("all", 60, approx(60 / 62), approx(np.mean(ranks == 1))),
    ]
    assert '2 of 62 questions are left out, for want of "zebra"' in capsys.readouterr().err
    _, none, _, whole = db.query(f"{query} CONFIDENCE")
    assert none["low"] is None
    assert whole["low"] < whole["accuracy"] < whole["high"]
    detail = db.query(f"{query} DETAIL")
    assert list(detail[0])[3:] == ["section", "a", "b", "c", "expected", "nearest", "rank"]
    assert column(detail, "rank") == ranks.tolist()
    assert column(detail, "nearest") == [en.words[order[0]] for order in orders]


def test_a_filter_limits_the_answers_and_a_term_is_never_one(db):
    four = "(en WHERE word IN ('man', 'woman', 'king', 'queen'))"
    questions = [("man", "woman", "king", "queen"), ("man", "woman", "king", "king"), ("he", "she", "man", "woman")]
    result = db.query(f"ANALOGY {four} USING $questions", questions=questions)
    assert [tuple(row.values())[3:] for row in result] == [("all", 2, approx(2 / 3), 0.5)] * len(oracle.LAYERS)
    detail = db.query(f"ANALOGY {four} USING $questions LAYER 1 DETAIL", questions=questions)
    assert [(row["nearest"], row["rank"]) for row in detail] == [("queen", 1), ("queen", None)]


def test_whole_sentences(db):
    rows = db.query("VECTORS en.contexts LAYER 2")
    texts, order = column(rows, "context"), answers(rows.numpy().astype(float), 0, 1, 2)
    (row,) = db.query("ANALOGY en.contexts USING $q LAYER 2 DETAIL", q=[(*texts[:3], texts[order[2]])])
    assert (row["nearest"], row["rank"]) == (texts[order[0]], 3)


@pytest.mark.parametrize(
    ("name", "text", "clauses"),
    [
        ("q.csv", "Section,A,B,C,D\n" + "".join(",".join(row) + "\n" for row in ROWS), ""),
        ("q.tsv", "".join("\t".join((*row[1:], row[0])) + "\n" for row in ROWS), "COLUMNS a, b, c, d, section"),
        ("q.csv", ": s,,,\nman,woman,king,queen\nhe,she,man,woman\n: t,,,\ncake,he,king,she\n", ""),
        ("q.txt", "# mine\n: s\nman|woman|king|queen\nhe|she|man|woman\n: t\ncake|he|king|she\n", 'SEPARATOR "|"'),
    ],
)
def test_layouts(db, name, text, clauses):
    Path(name).write_text(text, "utf-8")
    assert [tuple(row.values())[3:8] for row in db.query(f'ANALOGY en USING "{name}" {clauses} LAYER 0 DETAIL')] == ROWS


@pytest.mark.parametrize(("sections", "layers"), [(2, "ALL"), (9, "ALL"), (9, "1")])
def test_figures(db, sections, layers):
    Path("q.txt").write_text("".join(f": part {n}\nman woman king queen\n" for n in range(sections)), "utf-8")
    db.query(f'ANALOGY en USING "q.txt" LAYER {layers} PLOT "figure.svg"')
    assert "part 1" in Path("figure.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("query", "text", "cause", "remedy"),
    [
        ("en", "", "needs USING", "questions"),
        ('en.tokens USING "q.txt"', "man woman king queen", "words or contexts", "en.words"),
        ('en USING "q.txt"', ": s\nman woman king queen\nman woman king", "line 3.*3 columns, not 4", "every row"),
        ('en USING "q.txt"', ": s\n: t\n", "no questions", "four words"),
        ('en USING "q.txt"', "man woman king zebra", "none of 1 question", 'lacks "zebra"'),
        ('en USING "q.txt"', "s man woman king queen", "has 5 to a line", "COLUMNS"),
        ("en USING (SELECT 'a', 'b', 'c', 'd' LIMIT 0)", "", "no questions", "gives rows"),
        ("en USING dictionary", "", "has 2 to a row", "a, b, c and d"),
    ],
)
def test_errors_come_before_any_vector_is_read(db, query, text, cause, remedy):
    Path("q.txt").write_text(text, "utf-8")
    with pytest.raises(BertqlError) as caught:
        db.query(f"EXPLAIN ANALOGY {query}")
    assert re.search(cause, caught.value.message)
    assert re.search(remedy, caught.value.hint)
