"""Lists, data frames, arrays and template strings."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from oracle import stored
from pytest import approx

from bertql import BertqlError


def test_a_matrix_out_and_a_vector_in(db):
    en = stored(db, "en")
    matrix = db.query("VECTORS en LAYER 3").numpy()
    assert (matrix.dtype, matrix.flags.writeable) == (np.float32, True)
    assert matrix == approx(en.at(3))
    assert db.query("VECTORS (en SAMPLE 5) LAYER 0..1").numpy().shape == (10, 32)
    for given in (matrix[7], matrix[7].tolist(), matrix[7].astype(np.float16)):
        assert db.query("NEAREST en TO $v TOP 1", v=given)["word"] == [en.words[7]]
    result = db.query("NEAREST en TO $v TOP 1", v=matrix[:2])
    assert (result["query"], result["word"]) == (["$v[0]", "$v[1]"], en.words[:2])
    shifted = db.query("NEAREST no TO en:$v SHIFT mean", v=en.vector("cake"))
    assert shifted["word"] == db.query('NEAREST no TO en:"cake" SHIFT mean')["word"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (np.ones(31), r"32 wide and \$v 31"),
        (np.ones((2, 2, 32)), r"shape \(2, 2, 32\)"),
        (np.ones((0, 32)), "shape"),
        ([[1.0] * 32, [np.nan] * 32], "row 1 of .* NaN"),
        (np.zeros(32), "all zeros"),
        (np.full(32, 1e30), "too large"),
        ([[1.0], [1.0, 2.0]], "differ in length"),
        (["cake"], "text or vectors"),
        (None, "text or vectors"),
    ],
)
def test_bad_arrays_are_refused(db, given, message):
    with pytest.raises(BertqlError, match=message):
        db.query("NEAREST en TO $v", v=given)


def test_a_result_without_vectors_says_how_to_get_them(db):
    with pytest.raises(BertqlError, match=r"column named vector(?s:.*)VECTORS"):
        db.query("SELECT 1").numpy()


def test_a_template_string_binds_its_values(db):
    word, layer, hostile = "cake", 2, "'; DROP COLLECTION en; --"
    assert list(db.query(t"NEAREST no TO en:{word} LAYER {layer}")) == list(db.query('NEAREST no TO en:"cake" LAYER 2'))
    assert db.query(t"SELECT {hostile} AS a, {0.126:.2f} AS b, {word!r}AS c, $d AS d", d=1)[0] == {
        "a": hostile,
        "b": "0.13",
        "c": "'cake'",
        "d": 1,
    }
    frame, vector = pd.DataFrame({"word": ["cake", "xx"]}), stored(db, "en").vector("cake")
    assert db.query(t"SELECT word FROM {frame} JOIN en.words USING (word)")["word"] == ["cake"]
    assert db.query(t"NEAREST (en WHERE word IN (FROM {frame})) TO {vector}")["similarity"] == [approx(1)]
    for template in (t'NEAREST no TO "a [{word}]"', t"SELECT '%{word}%'"):
        with pytest.raises(BertqlError, match=r"\{word\} is inside a string"):
            db.query(template)


TEXTS = ["a cake", "the dog"]


@pytest.mark.parametrize(
    "source",
    [
        TEXTS,
        tuple(TEXTS),
        np.array(TEXTS),
        pd.Series(TEXTS),
        pd.DataFrame({"text": TEXTS}),
        pa.table({"text": TEXTS}),
        [{"text": text} for text in TEXTS],
    ],
    ids=lambda source: type(source).__name__,
)
def test_texts_from_python_are_a_source(empty_db, source):
    assert empty_db.query("INGEST a FROM $texts LAYER 0; FROM a.contexts", texts=source)["text"] == TEXTS


def test_a_frames_index_comes_first_unless_it_is_row_numbers(db):
    frame = pd.DataFrame({"en": ["cake", "dog"], "no": ["kake", "hund"]})
    for given in (
        frame,
        frame.set_index("en"),
        frame.set_index("en").rename_axis(None),
        frame.set_index("en")["no"],
        frame.iloc[[0, 1]],
        list(zip(frame.en, frame.no, strict=True)),
    ):
        db.register("mine", given)
        for pairs in (db.query("READ PAIRS mine"), db.query("READ PAIRS $given", given=given)):
            assert (pairs["source"], pairs["target"]) == (["cake", "dog"], ["kake", "hund"])


def test_a_plot_statement_gives_its_figure_and_leaves_the_last_result(db):
    db.query("SELECT 1 AS kept")
    figure = db.query('PLOT (SELECT range AS x, range * 2 AS n FROM range(3)) n BY x TITLE "Twice" INTO "a.svg"').plot()
    assert "Twice" in [text.get_text() for text in figure.findobj(lambda artist: hasattr(artist, "get_text"))]
    assert db.query("FROM _").columns == ["kept"]
