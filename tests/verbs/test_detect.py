import numpy as np
import oracle
import pytest
from oracle import column, cosines, stored
from pytest import approx


def assert_labelled(rows, name, vectors, means):
    scores = cosines(np.array(vectors), np.array(list(means.values())))
    assert column(rows, name) == [list(means)[best] for best in scores.argmax(axis=1)]
    assert column(rows, "margin") == approx(np.diff(np.sort(scores))[:, -1], abs=1e-5)


@pytest.fixture
def means(db):
    return {name: stored(db, name).at().mean(axis=0) for name in ("en", "no", "no.tokens")}


@pytest.mark.parametrize(
    ("written", "positions"), [("Jeg elsker cake, you know", range(6)), ("Jeg elsker cake, [you] know", [4])]
)
def test_the_words_of_a_text(db, tiny_model, means, written, positions):
    text, spans = "Jeg elsker cake, you know", [(0, 3), (4, 10), (11, 15), (15, 16), (17, 20), (21, 25)]
    result = db.query("DETECT $text AMONG en, no, no.tokens", text=written)
    assert result.columns == ["model", "layer", "position", "word", "label", "margin"]
    assert [(row["position"], row["word"]) for row in result] == [(p, text[slice(*spans[p])]) for p in positions]
    assert_labelled(result, "label", [oracle.encoded(tiny_model(), text, *spans[p])[3] for p in positions], means)


def test_characters_that_the_model_cannot_read_are_passed_over(db):
    result = db.query("DETECT $text AMONG en, no", text="hei \ufffd you")
    assert [(row["position"], row["word"]) for row in result] == [(0, "hei"), (2, "you")]


@pytest.mark.parametrize("name", ["en", "no.tokens"])
def test_a_set_may_stand_for_the_text(db, means, name):
    subject = stored(db, name).where(lambda row: row["id"] < 50)
    result = db.query(f"DETECT ({name} WHERE id < 50) AMONG en, no, no.tokens")
    assert [subject.place(row) for row in result] == list(range(50))
    assert_labelled(result, "label", subject.at(), means)


@pytest.mark.parametrize(("names", "clause", "share"), [("en, no", "", 0.2), ("en.tokens, no", "HOLDOUT .03", 0.03)])
def test_accuracy_is_measured_on_rows_left_out_of_the_means(db, names, clause, share):
    query = f"DETECT {names} {clause} LAYER 3"
    details, means, vectors, expected = db.query(f"{query} DETAIL"), {}, [], []
    for name in names.split(", "):
        found, rows = stored(db, name), [row for row in details if row["label"] == name]
        held = [found.place(row) for row in rows]
        assert len(set(held)) == round(share * len(found))
        means[name] = np.delete(found.at(), held, axis=0).mean(axis=0)
        vectors.extend(found.at()[held])
        expected.append((name, len(held), np.mean([row["predicted"] == name for row in rows])))
    assert_labelled(details, "predicted", vectors, means)
    expected.append(("all", len(details), np.mean([accuracy for *_, accuracy in expected])))
    assert [(row["label"], row["n"], approx(row["accuracy"])) for row in db.query(query)] == expected
