"""Contexts are a set in every verb, and lend their columns to their tokens."""

import numpy as np
import oracle
import pytest
import tiny_models
from oracle import cosines, ranking, unit
from pytest import approx
from scipy.stats import pearsonr, spearmanr
from sklearn.metrics import roc_auc_score

import bertql
from bertql import BertqlError

COUNT = 60
ENGLISH, NORWEGIAN = (tiny_models.demo_lines(name)[:COUNT] for name in ("en", "no"))
SCORES = np.random.default_rng(0).integers(0, 6, COUNT)
ROWS = {
    "en": ENGLISH,
    "no": NORWEGIAN,
    "score": SCORES,
    "Genre": ["news", "blog", "talk"] * (COUNT // 3),
    "i": [1] * COUNT,
    "id": range(100, 100 + COUNT),
}


@pytest.fixture(scope="module")
def db(tmp_path_factory, tiny_model):
    with bertql.connect(tmp_path_factory.mktemp("contexts") / "store", quiet=True) as connection:
        connection.register("pairs", ROWS)
        connection.query(
            """USE MODEL $model;
               INGEST a FROM pairs COLUMN en CONTEXT DOCUMENTS PRECISION float32;
               INGEST b FROM pairs COLUMN no CONTEXT DOCUMENTS PRECISION float32 KEEP CONTEXTS;
               INGEST a_marked FROM pairs COLUMN en SPAN POSITION i;
               INGEST b_marked FROM pairs COLUMN no SPAN POSITION i""",
            model=tiny_model(),
        )
        yield connection


@pytest.fixture(scope="module")
def plain(tiny_model):
    """The mean of every position of layer 3, by transformers alone."""
    import transformers

    tokenizer, network = (
        kind.from_pretrained(tiny_model()) for kind in (transformers.AutoTokenizer, transformers.AutoModel)
    )

    def encode(text):
        states = network(**tokenizer(text, return_tensors="pt"), output_hidden_states=True).hidden_states
        return states[3][0].mean(0).detach().numpy()

    return lambda texts: np.array([encode(text) for text in texts], np.float64)


@pytest.mark.parametrize("query", ["a.contexts:$text", "$text"])
def test_semantic_search(db, plain, query):
    text = "We ate the cake by the river."
    scores = cosines(plain([text]), plain(ENGLISH))[0]
    result = db.query(f"NEAREST a.contexts TO {query} LAYER 3 TOP 5", text=text)
    assert result.columns[4:] == ["query", "rank", "context", "context_id", "similarity"]
    assert result["context"] == [ENGLISH[place] for place in ranking(scores)[:5]]
    assert result["similarity"] == approx(np.sort(scores)[::-1][:5], abs=1e-5)


def test_an_index_proposes_contexts(db):
    query = 'NEAREST b.contexts TO "en kake" LAYER 2 TOP 3'
    assert list(db.query(f"INDEX b.contexts LAYER 2; {query} APPROX")) == list(db.query(query))


@pytest.mark.parametrize("shift", ["none", "mean", "center", "zscore", "abtt(2)"])
def test_each_context_seeks_its_partner_and_shifts_use_the_contexts(db, plain, shift):
    source, target = plain(ENGLISH), plain(NORWEGIAN)
    of_source, of_target = oracle.maps(shift, source, target)
    ranks = [ranking(row).index(line) + 1 for line, row in enumerate(cosines(of_source(source), of_target(target)))]
    query = f"RETRIEVE b.contexts FROM a.contexts LAYER 3 SHIFT {shift}"
    detail, summary = db.query(f"{query} DETAIL"), db.query(query)[0]
    assert (detail["source"], detail["target"], detail["rank"]) == (ENGLISH, NORWEGIAN, ranks)
    assert (summary["n"], summary["coverage"], summary["mrr"]) == (COUNT, 1, approx(np.mean(1 / np.array(ranks))))


def test_scores_of_sentence_pairs(db, plain):
    similarities = np.vecdot(unit(plain(ENGLISH)), unit(plain(NORWEGIAN)))
    query = "CORRELATE a.contexts, b.contexts LAYER 3 FOR"
    [row] = db.query(f"{query} score")
    assert list(row.values())[3:] == approx(
        [COUNT, 1, spearmanr(SCORES, similarities)[0], pearsonr(SCORES, similarities)[0]], abs=1e-4
    )
    assert db.query(f"{query} score DETAIL").columns[3:] == ["context_id", "score", "similarity"]

    positive = SCORES > 2
    best = max(np.mean((similarities >= cut) == positive) for cut in [*similarities, np.inf])
    for label in ("(score > 2)", "(if(score > 2, 'T', 'F'))", "((score > 2)::INT * 5)"):
        [row] = db.query(f"{query} {label}")
        assert (row["auc"], row["accuracy"]) == approx((roc_auc_score(positive, similarities), best))
    assert db.query(f"{query} (nullif(score, 0))")[0]["n"] == np.count_nonzero(SCORES)


def test_scores_of_marked_spans(db):
    left, right = (db.query(f"VECTORS {name}.tokens LAYER 3").numpy() for name in ("a_marked", "b_marked"))
    expected = spearmanr(SCORES, np.vecdot(unit(left), unit(right)))[0]
    assert db.query("CORRELATE a_marked.tokens, b_marked.tokens FOR score LAYER 3")[0]["spearman"] == approx(
        expected, abs=1e-3
    )


@pytest.mark.parametrize(
    ("query", "columns"),
    [
        ("CLUSTER a.contexts K 3", "cluster context context_id similarity"),
        ("PROJECT a.contexts, b.contexts USING pca", "label context context_id x y"),
        (
            "SIMILARITY a.contexts, b.contexts LAYER 1 DETAIL",
            "a b context_a context_id_a context_b context_id_b similarity",
        ),
        ("DETECT a.contexts, b.contexts LAYER 1 DETAIL", "context context_id label predicted margin"),
        ('DETECT "en god kake" AMONG a.contexts, b.contexts', "position context context_id label margin"),
        (
            "NEAREST b.contexts TO (a.contexts SAMPLE 2) TOP 2",
            "query rank context context_id similarity query_context_id",
        ),
        ("PROBE a.contexts FOR genre LAYER 1", "accuracy loss majority unseen"),
    ],
)
def test_every_verb_takes_contexts_and_draws_them(db, query, columns):
    result = db.query(query)
    assert " ".join(result.columns).endswith(columns)
    assert result.plot().axes


def test_vectors_of_contexts_keep_the_sources_columns(db, plain):
    result = db.query("VECTORS (a.contexts WHERE genre = 'blog') LAYER 3")
    assert (result["context"], result["score"]) == (ENGLISH[1::3], list(SCORES[1::3]))
    assert result.numpy() == approx(plain(ENGLISH[1::3]), abs=1e-4)


def test_a_token_has_its_contexts_columns(db):
    assert set(db.query("VECTORS (a.tokens WHERE genre = 'blog' AND score >= 0)")["context_id"]) == set(
        range(1, COUNT, 3)
    )
    assert len(db.query("VECTORS (a.tokens WHERE text = $line)", line=ENGLISH[0])) == len(
        db.query("FROM a.tokens WHERE doc = 0")
    )
    assert sorted(number % 3 for number in db.query("VECTORS (a.tokens ONE PER genre)")["context_id"]) == [0, 1, 2]
    for part in ("tokens", "contexts"):
        assert set(db.query(f"VECTORS (a.{part} WHERE source_id = 102)")["context_id"]) == {2}
    by_name, by_sql = (db.query(f"PROBE a FOR {label} LAYER 0") for label in ("genre", "(upper(genre))"))
    assert list(by_name) == list(by_sql)
    assert db.query("PROBE a FOR (position = 0) LAYER 0")[0]["accuracy"] > 0.98


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("CORRELATE a.tokens, b_marked.tokens FOR score", "many tokens to a context"),
        ("CORRELATE a.contexts, b.contexts", "needs FOR"),
        ("CORRELATE a.contexts, b.contexts FOR genre", "neither numbers nor two classes"),
        ("CORRELATE a.contexts, b.contexts FOR i", "fewer than two values"),
        ("CORRELATE a.contexts, b.contexts FOR scoer", "Did you mean score"),
        ("CORRELATE a.contexts, b.contexts FOR ([score])", "lists or records"),
        ("RETRIEVE b.contexts FROM a.contexts USING pairs", "pair by their context_id"),
        ("MATCH a.contexts TO a", "tokens or words is needed"),
        ("SIMILARITY a.contexts BY word", "stored words or tokens"),
        ("PROBE a.contexts OFFSET 1", "set of tokens is needed"),
        ("VECTORS b.tokens", "no stored tokens"),
    ],
)
def test_errors(db, query, message):
    with pytest.raises(BertqlError, match=message):
        db.query(query)


def test_a_result_holds_each_contexts_text_once(empty_db):
    documents = [" ".join(tiny_models.demo_lines("en")[start : start + 60]) for start in (0, 60, 120)]
    empty_db.query("INGEST long FROM $documents CONTEXT DOCUMENTS LAYER 0", documents=documents)
    for query in ("MATCH long.tokens TO long DETAIL", "CLUSTER long.tokens K 2", "FROM _ ORDER BY similarity"):
        result = empty_db.query(query)
        assert set(result["context"]) == set(documents)
        assert result.arrow().nbytes < 200 * len(result) + 2 * sum(map(len, documents))
    assert len({id(text) for text in result.df()["context"]}) < len(result) / 100


def test_a_users_columns_may_be_named_like_bertqls(empty_db):
    rows = [{"tokens": ["the", "cake"], "layer": [7, 8], "original": [1, 2], "model": "human"}]
    empty_db.query("INGEST own FROM $rows TOKENS tokens LAYER 1", rows=rows)
    assert empty_db.query("VECTORS own.tokens")["source_layer"] == [7, 8]
    assert empty_db.query("VECTORS own.contexts")["source_model"] == ["human"]
    assert empty_db.query("MATCH own.tokens TO own")["itself"] == [1]
