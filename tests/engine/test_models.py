"""Several models in one store, and the errors of binding."""

import re
import shutil

import numpy as np
import oracle
import pytest
from oracle import column, cosines, stored
from pytest import approx

import bertql
from bertql.common.errors import BertqlError
from bertql.engine.models import ModelPool

BUILD = """
    INGEST short FROM (SELECT text FROM no.contexts LIMIT 20) CONTEXT LINES LAYER 1..2 VOCAB 10;
    INGEST prose FROM $no LIMIT 9 LAYER 0 OCCURRENCES 2..9;
    INGEST doubles FROM $no CONTEXT 2 LINES LIMIT 9 LAYER 0;
    INGEST bare FROM $no LIMIT 9 LAYER 0 VOCAB 0;
    INGEST types FROM $no LIMIT 9 LAYER 0 KEEP 0;
    SELECT * FROM dictionary UNION ALL SELECT word, word, NULL FROM en.words INTO with_copies;
    USE MODEL $other AS other; INGEST en FROM $en CONTEXT LINES; INGEST no FROM $no CONTEXT LINES KEEP 0;
    USE MODEL $narrow AS narrow; INGEST en FROM $en CONTEXT LINES LIMIT 20;
    USE MODEL $other AS untrained RANDOM; INGEST en FROM $en CONTEXT LINES LIMIT 20;
    USE MODEL tiny
"""


@pytest.fixture(scope="module")
def folders(tiny_model):
    return {"tiny": tiny_model(), "other": tiny_model("roberta", seed=1), "narrow": tiny_model(width=16)}


@pytest.fixture(scope="module")
def db(tiny_store, tmp_path_factory, folders, demo_files):
    with bertql.connect(shutil.copytree(tiny_store, tmp_path_factory.mktemp("models") / "store"), quiet=True) as db:
        db.query(BUILD, **folders, **demo_files)
        yield db


def test_a_model_sweep_reads_each_models_own_vectors(db, folders):
    result = db.query('NEAREST no TO en:"I [love] it" MODEL other, tiny TOP 1')
    assert column(result, "model") == ["other", "tiny"]
    for row in result:
        folder = folders[row["model"]]
        no = stored(db, "no", folder)
        scores = cosines(oracle.encoded(folder, "I love it", 2, 6)[3], no.at())
        assert (row["word"], row["similarity"]) == (no.words[scores.argmax()], approx(scores.max(), abs=1e-5))


def test_a_sweep_of_scores_stacks_the_single_runs(db):
    query = "RETRIEVE no FROM en USING dictionary LAYER 1, 2 SHIFT none, mean MODEL "
    assert list(db.query(query + "tiny, other")) == [*db.query(query + "tiny"), *db.query(query + "other")]


def test_two_models_compare_when_both_are_named(db, folders):
    tiny, other = (stored(db, "en", folders[name]) for name in ("tiny", "other"))
    result = db.query('NEAREST en@tiny TO en@other:"cake" SHIFT mean TOP 5000')
    scores = cosines(other.vector("cake") - other.at().mean(axis=0) + tiny.at().mean(axis=0), tiny.at())
    assert {row["word"]: row["similarity"] for row in result} == approx(
        dict(zip(tiny.words, scores, strict=True)), abs=1e-4
    )


def test_vectors_of_several_widths_stack(db, folders):
    result = db.query('VECTORS en:"cake" MODEL tiny, narrow')
    assert column(result, "vector") == [
        stored(db, "en", folders[name]).vector("cake").tolist() for name in ("tiny", "narrow")
    ]


def test_a_random_model_is_another_model_and_the_same_in_every_connection(db, folders):
    tokens = stored(db, "en.tokens", folders["other"], random=True)
    with bertql.connect(db.path, quiet=True) as fresh:
        result = fresh.query(
            'VECTORS en:"My [grandmother] bakes a cake with apples every Sunday." MODEL other, untrained'
        )
    trained, untrained = np.array(column(result, "vector"))
    assert untrained == approx(tokens.vector("grandmother"), abs=3e-3)
    assert cosines(trained, untrained) < 0.9


@pytest.mark.parametrize(
    "query",
    [
        "VECTORS (en.tokens ONE PER word SAMPLE 9)",
        "PROJECT en, no SAMPLE 9 USING pca",
        "DETECT en, no DETAIL",
        "SIMILARITY en.tokens SAMPLE 9 DETAIL",
        "SIMILARITY en.tokens BY word SAMPLE 9 DETAIL",
    ],
)
def test_a_seed_picks_the_same_rows_in_every_model_and_layer(db, query):
    picks = {}
    for row in db.query(f"{query} MODEL tiny, other LAYER 1, 2 SEED 3"):
        identity = [value for name, value in row.items() if name.startswith(("word", "context_id", "position"))]
        picks.setdefault((row["model"], row["layer"]), []).append(identity)
    assert list(picks.values()) == [picks["tiny", 1]] * 4


def test_a_fine_tuned_checkpoint_differs_from_its_base_only_where_it_was_trained(empty_db, tiny_model, tmp_path):
    import torch
    import transformers

    base, tuned = tiny_model(), str(shutil.copytree(tiny_model(), tmp_path / "tuned"))
    network, tokenizer = (kind.from_pretrained(base) for kind in (transformers.AutoModel, transformers.AutoTokenizer))
    optimizer = torch.optim.Adam(network.encoder.layer[2:].parameters(), lr=0.05)
    network(**tokenizer("a piece of cake", return_tensors="pt")).last_hidden_state[..., 0].sum().backward()
    optimizer.step()
    network.save_pretrained(tuned)
    build = "ISOLATE food FROM (VALUES ('cake'), ('milk')) PRECISION float32"
    empty_db.query(f"{build}; USE MODEL $tuned AS tuned; {build}", tuned=tuned)

    result = empty_db.query("SIMILARITY food@tiny, food@tuned BY word DETAIL")
    assert len(result) == 10
    for row in result:
        before, after = (oracle.encoded(folder, row["word_a"], 0, 4)[row["layer"]] for folder in (base, tuned))
        assert row["similarity"] == approx(cosines(before, after), abs=1e-5)
        assert (row["similarity"] > 0.9999) == (row["layer"] <= 2)


def test_the_default_layers_are_those_that_all_sets_store(db):
    assert column(db.query("SIMILARITY short, no BY word"), "layer") == [1, 2]
    assert column(db.query('NEAREST short TO en:"cake" TOP 1'), "layer") == [2]


# The statement with «the place» to point at, then words of the cause and of the remedy.
ERRORS = [
    ('NEAREST en TO «no:"kaek"»', "not in the vocabulary of no", 'does not occur.*"kake".*no:"\\[kaek\\]"'),
    ('NEAREST en TO «short:"hver"»', "10 words", "too seldom for VOCAB 10"),
    ('NEAREST en TO «prose:"bestemoren"»', "not in the vocabulary", "once.*OCCURRENCES asked for 2"),
    ('NEAREST en TO «en:"I love it"»', "not in the vocabulary", "single words.*mark it"),
    ('NEAREST en TO «en:"?"»', "not in the vocabulary", "Punctuation"),
    ('NEAREST en TO «"[a] [b]"»', "exactly one span", "brackets"),
    ('NEAREST en TO «"a [] b"»', "exactly one span", "brackets"),
    ('NEAREST en TO «" "»', "empty", "Write a word"),
    ('NEAREST en TO «en.tokens»:"cake"', "quoted word", "WHERE word"),
    ('NEAREST «types.tokens» TO "[a] b"', "no stored tokens", "KEEP"),
    ('NEAREST «bare» TO "[a] b"', "no stored words", "VOCAB"),
    ('NEAREST (en «WHERE count < 0») TO "[a] b"', "no row", "Loosen"),
    ('NEAREST (en «ONE PER wrod») TO "[a] b"', "no column wrod", "Did you mean word"),
    ('NEAREST (en «SAMPLE 0») TO "[a] b"', "at least 1", "larger"),
    ('NEAREST («"cake"» SAMPLE 3) TO en', "stored set", "en.tokens"),
    ('NEAREST en TO "[a] b" «TOP 0»', "at least 1", "larger"),
    ('NEAREST en TO "[a] b" + «no»', "single vectors", "put MEAN"),
    ('NEAREST en TO «en:"cake" - en:"cake"»', "cancel out", "Change"),
    ('NEAREST en TO "[a] b" LAYER «5»', "no layer 5", "0..4"),
    ('NEAREST en TO "[a] b" LAYER «-6»', "no layer -6", "0..4"),
    ('NEAREST en TO "[a] b" LAYER «3..1»', "empty", "1..3"),
    ('NEAREST short TO "[a] b" LAYER MEAN(«1..4»)', "layer 3..4 is not stored", "1..2.*REPLACE"),
    ("«NEAREST short TO prose»", "share no layer", "LAYER ALL"),
    ('NEAREST en TO «"[a] b"» SHIFT mean', "no collection", "Name its collection"),
    ('NEAREST «bare.tokens» TO en:"[a] b" SHIFT center', "no collection", "no static vocabulary"),
    ('NEAREST en TO en:"[a] b" SHIFT «mean»', "do nothing", "center"),
    ("VECTORS no SHIFT «mean(en, no)»", "do nothing", "center"),
    ('NEAREST en TO en:"[a] b" SHIFT «abtt(32)»', "leave nothing", "fewer than 32"),
    ("NEAREST no TO en SHIFT «procrustes(SELECT 'xx', 'yy')»", "no pair", "REVERSED"),
    ('NEAREST en TO no:"[a] b" SHIFT «procrustes(with_copies)»', "wrong way round", "REVERSED"),
    ("SIMILARITY no, en, short SHIFT «procrustes(dictionary)»", "one other", "third"),
    ('NEAREST en@other TO «"[a] b"»', "other and tiny", "@"),
    ('NEAREST «en» TO en@other:"[a] b"', "tiny and other", "@"),
    ('NEAREST en@tiny TO «en@narrow:"[a] b"»', "32 wide.*16", "MODEL sweep"),
    ('NEAREST «no» TO "[a] b" MODEL tiny, narrow', "no collection no under narrow", "no@tiny"),
    ('NEAREST en@tiny TO en@tiny:"[a] b" «MODEL other»', "its own model", "Leave out MODEL"),
    ("«RETRIEVE no FROM en»", "needs USING", "dictionary"),
    ("RETRIEVE no FROM en USING dictionary «AT 0, 1»", "at least 1", "larger"),
    ("RETRIEVE no FROM en USING dictionary «UNIQUE»", "for tokens", "no.tokens"),
    ("RETRIEVE no.tokens FROM «en» USING dictionary", "set of tokens", "en.tokens"),
    ("RETRIEVE no FROM en «USING (SELECT 'xx', 'yy')»", "no pair links", "REVERSED"),
    ("RETRIEVE en FROM no «USING with_copies»", "wrong way round", "REVERSED"),
    ("RETRIEVE no.tokens FROM en.tokens «USING with_copies» REVERSED", "wrong way round", "REVERSED"),
    ("RETRIEVE no FROM en USING dictionary SHIFT «procrustes(dictionary)»", "fitted on every word", "another"),
    ("RETRIEVE short.tokens FROM «en.tokens» USING dictionary", "not parallel.*380 and 20", "mend that file"),
    ("RETRIEVE «prose.tokens» FROM en.tokens USING dictionary", "2 sentences", "CONTEXT LINES"),
    ("RETRIEVE doubles.tokens FROM «en.tokens» USING dictionary", "1 and 2 lines", "CONTEXT LINES"),
    ("RETRIEVE en.tokens FROM «en.tokens» USING dictionary", "same tokens", "two"),
    ("MATCH en.tokens TO «en.tokens»", "set of words", "en.words"),
    ("MATCH (en WHERE word = 'cake') TO «no»", "no word of en", "same language"),
    ("DETECT «en»", "two sets", "AMONG"),
    ('DETECT «"a b"», no', "two different rows", "AMONG"),
    ("DETECT en, no «HOLDOUT 1»", "between 0 and 1", "0.2"),
    ("DETECT «en» AS all, no", "label all", "AS"),
    ('DETECT "a b" AMONG en, no «DETAIL»', "no DETAIL", "accuracy"),
    ('DETECT "a b", «"c d"» AMONG en, no', "one text", "once for each"),
    ("SIMILARITY en, «(en WHERE count > 1)»", "labelled en", "AS"),
    ('SIMILARITY «"cake"»', "no pair", "second operand"),
    ("SIMILARITY «en» BY word", "twice", "tokens"),
    ('SIMILARITY en, «"cake"» BY word', "stored words or tokens", "en.tokens"),
    ('SIMILARITY en:"cake", «no» BY word', "share no word", "BY word"),
    ('«PROJECT "a", "b"»', "3 to", "Add sets"),
    ('CONFUSIONS «"kake"»', "vocabulary", 'no:"spille"'),
    ("CORRELATE en «USING dictionary»", "no scores", "number"),
    ("CORRELATE en «USING (SELECT 'cake', 'xx', 1)»", "0 of 1 pairs", "ISOLATE"),
]


@pytest.mark.parametrize(("marked", "cause", "remedy"), ERRORS, ids=[row[0] for row in ERRORS])
def test_an_error_gives_cause_place_and_remedy_before_any_model_loads(db, monkeypatch, marked, cause, remedy):
    monkeypatch.delattr(ModelPool, "encoder")
    with pytest.raises(BertqlError) as caught:
        db.query(re.sub("[«»]", "", marked))
    assert re.search(cause, caught.value.message)
    assert re.search(remedy, caught.value.hint)
    assert (caught.value.span.start, caught.value.span.end) == (marked.index("«"), marked.index("»") - 1)
