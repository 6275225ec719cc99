import numpy as np
import oracle
import pytest
from oracle import column, cosines, ranking, stored, unit
from pytest import approx

SHIFTS = ["none", "mean", "center", "zscore", "abtt(2)"]
METRICS = ["cosine", "csls", "euclidean"]


def assert_matches(rows, target, scores, top=10, without=()):
    best = [place for place in ranking(scores) if target.rows[place]["id"] not in without][:top]
    assert [target.place(row) for row in rows] == best
    assert column(rows, "rank") == list(range(1, len(best) + 1))
    assert column(rows, "similarity") == approx(scores[best], abs=1e-4)


def test_the_default_is_the_ten_nearest_in_cosine_two_thirds_up(db):
    en, no = stored(db, "en"), stored(db, "no")
    result = db.query('NEAREST no TO en:"Cake"')
    assert result.columns == ["model", "layer", "shift", "metric", "query", "rank", "word", "similarity"]
    assert list(result[0].values())[:5] == ["tiny", 3, "none", "cosine", "cake"]
    assert_matches(result, no, cosines(en.vector("cake"), no.at()))


@pytest.mark.parametrize("shift", SHIFTS)
@pytest.mark.parametrize("queries", ['en:"cake"', "(en WHERE word = 'cake')", "(en WHERE word IN ('cake', 'love'))"])
def test_each_shift_and_metric_whatever_the_filters(db, shift, queries):
    en, no = stored(db, "en"), stored(db, "no")
    target = no.where(lambda row: row["count"] / 2 > 1)
    of_source, of_target = oracle.maps(shift, en.at(1, 2), no.at(1, 2))
    result = db.query(
        f"NEAREST (no WHERE count / 2 > 1) TO {queries} LAYER MEAN(1..2) SHIFT {shift} METRIC {', '.join(METRICS)}"
    )
    for metric in METRICS:
        query = of_source(en.vector("cake", 1, 2))[None]
        scores = oracle.scores(metric, query, of_target(target.at(1, 2)), of_source(en.at(1, 2)))[0]
        assert_matches([row for row in result if (row["metric"], row["query"]) == (metric, "cake")], target, scores)


def test_a_shift_between_given_sets(db):
    en, no, tokens = stored(db, "en"), stored(db, "no"), stored(db, "no.tokens")
    query = en.vector("cake") - en.where(lambda row: row["count"] > 3).at().mean(axis=0) + tokens.at().mean(axis=0)
    result = db.query('NEAREST no TO en:"cake" SHIFT mean((en WHERE count > 3), no.tokens)')
    assert_matches(result, no, cosines(query, no.at()))


def test_each_member_of_a_set_gets_its_matches_without_itself(db):
    en = stored(db, "en")
    result = list(db.query("NEAREST en TO (en WHERE count > 30) TOP 4"))
    members = en.where(lambda row: row["count"] > 30)
    assert column(result, "query") == np.repeat(members.words, 4).tolist()
    for place, row in enumerate(members.rows):
        assert_matches(result[4 * place :][:4], en, cosines(members.at()[place], en.at()), 4, {row["id"]})


@pytest.mark.parametrize("size", [1, 5])
@pytest.mark.parametrize("name", ["en", "en.tokens"])
def test_top_beyond_the_set_gives_every_other_row(db, size, name):
    target = stored(db, name).where(lambda row: row["id"] < size)
    result = db.query(f"NEAREST ({name} WHERE id < {size}) TO ({name} WHERE id = 0) TOP 2000000000")
    assert_matches(result, target, cosines(target.at()[0], target.at()), without={0})


def test_tokens_come_with_their_context_and_tie_in_stored_order(db):
    tokens = stored(db, "en.tokens")
    texts = {row["context_id"]: row["text"] for row in stored(db, "en.contexts").rows}
    query = tokens.words.index("the")
    scores = cosines(tokens.at(0)[query], tokens.at(0))
    result = db.query(f"NEAREST en.tokens TO (en.tokens WHERE id = {query}) LAYER 0 TOP 100")
    assert len(set(column(result, "similarity"))) < 50
    assert_matches(result, tokens, scores, 100, {query})
    assert column(result, "context") == [texts[context_id] for context_id in column(result, "context_id")]
    assert (result[0]["query"], result[0]["query_position"]) == ("the", tokens.rows[query]["position"])


def test_equal_vectors_are_no_distance_apart(db):
    result = db.query("NEAREST en.tokens TO (en.tokens SAMPLE 20 WHERE form = 'The') LAYER 0 TOP 1 METRIC euclidean")
    assert column(result, "similarity") == approx([0] * 20, abs=1e-5)


@pytest.mark.parametrize("nested", [False, True])
def test_a_sum_adds_unit_vectors_and_matches_none_of_its_terms(db, nested):
    en = stored(db, "en")
    cake, milk, love = (unit(en.vector(word)) for word in ("cake", "milk", "love"))
    written = '(en:"cake" - en:"milk")' if nested else 'en:"cake" - en:"milk"'
    query = (unit(cake - milk) if nested else cake - milk) + love
    terms = {en.words.index(word) for word in ("cake", "milk", "love")}
    result = db.query(f'NEAREST en TO {written} + en:"love" TOP 50')
    assert_matches(result, en, cosines(query, en.at()), 50, terms)


def test_a_marked_word_is_shifted_from_its_home(db, tiny_model):
    en, no = stored(db, "en"), stored(db, "no")
    vector = oracle.encoded(tiny_model(), "Do you love me?", 7, 11)[3]
    result = db.query('NEAREST no TO en:"Do you [love] me?" SHIFT mean TOP 3')
    assert_matches(result, no, cosines(vector - en.at().mean(axis=0) + no.at().mean(axis=0), no.at()), 3)


@pytest.mark.parametrize(
    ("written", "layers"),
    [
        ("-1", {4: [4]}),
        ("-3..-2, 0", {2: [2], 3: [3], 0: [0]}),
        ("1, 0..1, -4", {1: [1], 0: [0]}),
        ("ALL", {layer: [layer] for layer in oracle.LAYERS}),
        ("MEAN(0, 2..-1), 1", {"mean(0, 2..4)": [0, 2, 3, 4], "1": [1]}),
    ],
)
def test_layer_forms(db, written, layers):
    en, no = stored(db, "en"), stored(db, "no")
    result = db.query(f"NEAREST no TO MEAN(en) LAYER {written} TOP 1")
    assert column(result, "layer") == list(layers)
    for row, members in zip(result, layers.values(), strict=True):
        assert_matches([row], no, cosines(en.at(*members).mean(axis=0), no.at(*members)), 1)


def test_a_sum_under_euclidean_distance_says_that_its_terms_are_unit(db):
    query = 'NEAREST en TO en:"cake" + en:"milk" METRIC '
    assert not db.query(query + "cosine, csls").notes
    assert "unit vectors" in db.query(query + "euclidean").notes[0]
