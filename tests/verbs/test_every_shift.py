"""A verb under a SHIFT and a LAYER MEAN answers as it does on vectors that NumPy has averaged and moved."""

import shutil

import numpy as np
import oracle
import pytest
from oracle import stored
from pytest import approx

import bertql

LAYERS = (1, 2)
WITHIN = ["center", "zscore", "abtt(2)"]
BETWEEN = ["mean", "mean(en, no)", "procrustes(training)"]
METRICS = "METRIC cosine, csls, euclidean"
UNSEEN = "(en WHERE word NOT IN (SELECT source FROM training))"
ON_TWO_SETS = [
    f'NEAREST no TO en:"cake" - en:"milk" + MEAN((en WHERE id < 9)) {METRICS}',
    f"RETRIEVE no FROM {UNSEEN} USING dictionary {METRICS}",
    f"MATCH {UNSEEN} TO no {METRICS} DETAIL",
    f'SIMILARITY no, {UNSEEN}, en:"cake" + en:"milk" AS sum SAMPLE 50',
    f"SIMILARITY no, {UNSEEN} BY word",
    'PROJECT no, en, en:"cake" + en:"milk" AS sum SAMPLE 20 USING pca',
]
ON_ONE_SET = [
    "CORRELATE en USING (SELECT a.word, b.word, a.id AS score FROM en.words a JOIN en.words b ON b.id = 2 * a.id + 1)",
    'VECTORS en:"cake" - en:"milk"',
    "VECTORS (en WHERE id < 5)",
    "SIMILARITY en SAMPLE 50",
    "CLUSTER (en WHERE id < 40) K 3",
]


@pytest.fixture(scope="module")
def db(tiny_store, tmp_path_factory):
    with bertql.connect(shutil.copytree(tiny_store, tmp_path_factory.mktemp("shifts") / "store"), quiet=True) as db:
        db.query("SELECT * FROM dictionary WHERE length(source) > 5 INTO training")
        yield db


@pytest.fixture(scope="module", params=WITHIN + BETWEEN)
def moved(request, db, tmp_path_factory):
    """A shift, and a store whose en and no are where it should take them."""
    shift, folder = request.param, tmp_path_factory.mktemp("moved")
    en, no = stored(db, "en"), stored(db, "no")
    if shift.startswith("procrustes"):
        pairs = [(row["source"], row["target"]) for row in db.query("FROM training")]
        averaged = (oracle.Stored(found.rows, {oracle.DEFAULT_LAYER: found.at(*LAYERS)}) for found in (en, no))
        rotation, _ = oracle.rotation(*averaged, pairs)
        maps = (lambda vectors: vectors @ rotation, np.copy)
    else:
        maps = oracle.maps(shift.removesuffix("(en, no)"), en.at(*LAYERS), no.at(*LAYERS))
    with bertql.connect(folder / "store", quiet=True) as plain:
        for name, found, move in zip(("en", "no"), (en, no), maps, strict=True):
            rows = zip(found.words, move(found.at(*LAYERS)).tolist(), strict=True)
            (folder / name).write_text("".join(" ".join(map(str, [w, *vector])) + "\n" for w, vector in rows), "utf-8")
            plain.query(f"IMPORT {name} FROM $file", file=str(folder / name))
        for name in ("dictionary", "training"):
            plain.register(name, db.query(f"FROM {name}").arrow())
        yield shift, plain


def answers(result):
    hidden = {"model", "layer", "shift", "count", "averaged"}
    values = [value for row in result for name, value in row.items() if name not in hidden]
    return [item for value in values for item in (value if isinstance(value, list) else [value])]


def test_every_verb(db, moved):
    shift, plain = moved
    for query in ON_TWO_SETS + ON_ONE_SET * (shift in (*WITHIN, "mean(en, no)")):
        shifted = db.query(f"{query} LAYER MEAN(1..2) SHIFT {shift}")
        assert len(shifted)
        assert answers(shifted) == approx(answers(plain.query(query)), abs=2e-3), query


def test_detect_takes_a_layer_mean_and_a_sum(db):
    en, no = stored(db, "en"), stored(db, "no")
    total = oracle.unit(en.vector("cake", *LAYERS)) + oracle.unit(no.vector("kake", *LAYERS))
    scores = oracle.cosines(total, np.array([found.at(*LAYERS).mean(axis=0) for found in (en, no)]))
    (row,) = db.query('DETECT en:"cake" + no:"kake" AMONG en, no LAYER MEAN(1..2)')
    assert (row["label"], row["margin"]) == (["en", "no"][scores.argmax()], approx(np.ptp(scores), abs=1e-5))


def test_named_means_leave_every_set_of_the_anchors_collection_in_place(db):
    sets = "(en WHERE id % 2 = 0) AS even, (en WHERE id % 2 = 1) AS odd, no"
    plain, named = (db.query(f"SIMILARITY {sets} LAYER 1 SHIFT {shift}") for shift in ("mean", "mean(no, en)"))
    assert named["mean"] == pytest.approx(plain["mean"], abs=1e-3)


@pytest.mark.parametrize(
    ("shift", "tables"),
    [("center", 2), ("mean", 2), ("zscore", 3), ("procrustes(dictionary)", 3), ("mean(en.tokens, no.tokens)", 4)],
)
def test_explain_lists_what_a_shift_reads(db, shift, tables):
    assert db.query(f'EXPLAIN NEAREST no TO en:"cake" LAYER 1 SHIFT {shift}')["step"].count("read") == tables
