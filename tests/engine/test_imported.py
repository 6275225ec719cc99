"""Imported vectors beside a model's."""

import re
import shutil

import numpy as np
import oracle
import pytest
from oracle import column, cosines, stored, unit
from pytest import approx

import bertql
from bertql.common.errors import BertqlError
from bertql.language.completion import complete

BUILD = """
    VECTORS en LAYER 2 INTO $copy; IMPORT copy FROM $copy;
    SELECT word, vector[:8] AS vector FROM (VECTORS en LAYER 2) INTO $narrow; IMPORT narrow FROM $narrow"""


@pytest.fixture(scope="module")
def db(tiny_store, tmp_path_factory):
    folder = tmp_path_factory.mktemp("imported")
    with bertql.connect(shutil.copytree(tiny_store, folder / "store"), quiet=True) as db:
        db.query(BUILD, copy=str(folder / "copy.vec"), narrow=str(folder / "narrow.vec"))
        yield db


def test_they_stand_still_while_the_models_layers_are_swept(db):
    en = stored(db, "en")
    result = db.query("SIMILARITY copy, en BY word")
    assert [(row["model"], row["layer"]) for row in result] == [("tiny", layer) for layer in oracle.LAYERS]
    expected = [(unit(en.at(2)) * unit(en.at(layer))).sum(axis=1).mean() for layer in oracle.LAYERS]
    assert column(result, "mean") == approx(expected, abs=1e-6)
    assert [(row["model"], row["layer"]) for row in db.query("SIMILARITY copy")] == [("imported", 0)]


@pytest.mark.parametrize("shift", ["none", "mean", "center", "zscore", "abtt(2)"])
@pytest.mark.parametrize(("layer", "members"), [("-1", [4]), ("MEAN(1..3)", [1, 2, 3])])
def test_they_are_searched_from_any_layer_under_any_shift(db, shift, layer, members):
    copy, no = stored(db, "copy"), stored(db, "no")
    of_source, of_target = oracle.maps(shift, no.at(*members), copy.at(0))
    scores = cosines(of_source(no.vector("kake", *members)), of_target(copy.at(0)))
    (row,) = db.query(f'NEAREST copy TO no:"kake" LAYER {layer} SHIFT {shift} TOP 1')
    assert (row["word"], row["similarity"]) == (copy.words[scores.argmax()], approx(scores.max(), abs=1e-4))


@pytest.mark.parametrize(("source", "target"), [("narrow", "no"), ("no", "narrow"), ("copy", "no")])
def test_procrustes_maps_between_widths(db, demo_files, source, target):
    sets = {name: stored(db, name) for name in (source, target)}
    left, right = (sets[name].at(3 if name == "no" else 0) for name in (source, target))
    pairs = [pair[:: -1 if source == "no" else 1] for pair in oracle.pairs_in(demo_files["dictionary"])]
    known = {(a, b) for a, b in pairs if a in sets[source].words and b in sets[target].words}
    rows, partners = zip(*((sets[source].words.index(a), sets[target].words.index(b)) for a, b in known), strict=True)
    u, _, vt = np.linalg.svd(unit(left[list(rows)]).T @ unit(right[list(partners)]), full_matrices=False)
    mapped = left @ u @ vt
    scores = oracle.scores("csls", mapped[:1], right, mapped)[0]
    shift = f"procrustes(dictionary {'REVERSED' * (source == 'no')})"
    result = db.query(f"NEAREST {target} TO ({source} WHERE id = 0) LAYER 3 SHIFT {shift} METRIC csls")
    assert column(result, "similarity") == approx(np.sort(scores)[::-1][:10], abs=1e-3)


def test_they_show_under_every_model_and_are_no_model(db, tiny_model):
    with bertql.connect(db.path, read_only=True) as other:
        other.query("USE MODEL $folder AS other", folder=tiny_model("roberta", seed=1))
        assert [found.name for found in other.collections()] == ["copy", "narrow"]
        assert [option.text for option in complete("SELECT * FROM copy.", other)] == ["words"]
        assert other.query("SELECT count(*) AS n FROM copy.words")[0]["n"] == len(stored(db, "en"))
        assert other.query("SIMILARITY copy, en@tiny BY word LAYER 2")[0]["mean"] == approx(1)
        assert {row["model"]: row["collections"] for row in other.query("SHOW MODELS")} == {"tiny": 2, "other": 0}
        assert [(row["name"], row["model"]) for row in other.query("SHOW COLLECTIONS")][:2] == [
            ("copy", "imported"),
            ("en", "tiny"),
        ]


def test_the_first_model_to_build_is_the_default_even_after_an_import(empty_db, db):
    empty_db.query("IMPORT v FROM $file LIMIT 3; ISOLATE alone FROM v", file=str(db.path.parent / "copy.vec"))
    with bertql.connect(empty_db.path) as fresh:
        assert column(fresh.query("SIMILARITY alone, v BY word LAYER 1"), "model") == ["tiny"]


@pytest.mark.parametrize(
    ("marked", "cause", "remedy"),
    [
        ('NEAREST copy TO «copy:"a [cake]"»', "no model to encode", 'copy:"word"'),
        ('DETECT «copy:"a cake"» AMONG en, no', "no model to encode", 'copy:"word"'),
        ('NEAREST copy TO «copy:"kaek"»', "not in the vocabulary of copy", "not imported.*copy.words"),
        ("VECTORS copy LAYER «2»", "imported vectors have no layer 2", "from 0"),
        ("VECTORS «copy.tokens»", "no table tokens", "copy.words"),
        ("SIMILARITY copy «MODEL tiny»", "no model", "Leave out MODEL"),
        ("SIMILARITY copy, «narrow»", "32 wide and narrow 8", "procrustes"),
        ("SIMILARITY no, «narrow» SHIFT none, procrustes(dictionary)", "32 wide and narrow 8", "no other shift"),
        ('IMPORT «en» FROM "any.vec" REPLACE', "taken by a collection under", "another name"),
        ("ISOLATE «copy» FROM en REPLACE", "taken by imported vectors", "another name"),
        ('IMPORT «main» FROM "any.vec"', "SQL has its own use", "another name"),
    ],
)
def test_errors(db, marked, cause, remedy):
    with pytest.raises(BertqlError) as caught:
        db.query(re.sub("[«»]", "", marked))
    assert re.search(cause, caught.value.message)
    assert re.search(remedy, caught.value.hint)
    assert (caught.value.span.start, caught.value.span.end) == (marked.index("«"), marked.index("»") - 1)
