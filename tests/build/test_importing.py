import gzip
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from oracle import column, unit
from pytest import approx
from scipy.stats import pearsonr, spearmanr

import bertql
from bertql.build import writing
from bertql.common.errors import BertqlError
from bertql.readers import vectors


@pytest.fixture
def db(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with bertql.connect("store") as connection:
        yield connection


def imported(db, text, options=""):
    Path("v.vec").write_text(text, encoding="utf-8")
    result = db.query(f'IMPORT v FROM "v.vec" {options}; VECTORS v')
    return [(row["word"], row["vector"]) for row in result]


def properties(db):
    return {row["property"]: row["value"] for row in db.query("SHOW COLLECTION v")}


def random_vectors(path, words, width=7, header=True):
    """Saves them as word2vec text, with the shortest digits that identify each float32, as gensim does."""
    matrix = np.random.default_rng(0).normal(size=(len(words), width)).astype(np.float32)
    with (gzip.open if path.endswith(".gz") else open)(path, "wt", encoding="utf-8") as stream:
        if header:
            print(len(words), width, file=stream)
        for word, vector in zip(words, matrix, strict=True):
            print(word, *vector, file=stream)
    return matrix


@pytest.mark.parametrize("header", [True, False])
def test_word2vec_files_come_in_exactly_and_go_back_out(db, monkeypatch, header):
    monkeypatch.setattr(vectors, "BLOCK_CHARACTERS", 200)
    monkeypatch.setattr(writing, "WRITE_BYTES", 100)
    words = ["the", "Cake", "cake", "blå", "null", "007", '"', "a\xa0b", "ice cream", "zebra"]
    theirs = random_vectors("theirs.vec.gz", words, header=header)
    result = db.query('IMPORT v FROM "theirs.vec.gz"; VECTORS v')
    assert list(zip(column(result, "id"), column(result, "word"), strict=True)) == list(enumerate(words))
    assert column(result, "vector") == theirs.tolist()
    centred = db.query("VECTORS v SHIFT center")
    assert column(centred, "vector") == approx(theirs - theirs.mean(axis=0), abs=1e-6)

    with pytest.raises(BertqlError, match="cannot hold the word 'ice cream'"):
        db.query('VECTORS v INTO "ours.vec"')
    db.query("""SELECT replace(word, ' ', '_') AS word, vector FROM (VECTORS v) INTO "ours.vec" """)
    shape, *rows = (line.split(" ") for line in Path("ours.vec").read_text(encoding="utf-8").splitlines())
    assert shape == ["10", "7"]
    assert [row[0] for row in rows] == [word.replace(" ", "_") for word in words]
    assert np.array_equal(np.array([row[1:] for row in rows], np.float32), theirs)


def test_npy_and_parquet_exports_hold_the_rows_in_order(db):
    import pandas as pd

    imported(db, "b 0.1 2\na 3 4\n")
    db.query('VECTORS v INTO "v.npy"; VECTORS v INTO "v.parquet"')
    frame, expected = pd.read_parquet("v.parquet"), np.array([[0.1, 2], [3, 4]], np.float32)
    assert list(frame["word"]) == ["b", "a"]
    assert np.array_equal(np.stack(frame["vector"]), expected)
    assert np.array_equal(np.load("v.npy"), expected)


def test_analogies_add_unit_vectors_and_leave_out_their_own_words(db):
    theirs = unit(random_vectors("theirs.vec", [f"w{n}" for n in range(50)]))
    result = db.query('IMPORT v FROM "theirs.vec"; NEAREST v TO v:"w1" - v:"w2" + v:"w3"')
    similarities = theirs @ unit(theirs[1] - theirs[2] + theirs[3])
    best = [n for n in np.argsort(-similarities) if n not in (1, 2, 3)][:10]
    assert column(result, "word") == [f"w{n}" for n in best]
    assert column(result, "similarity") == approx(similarities[best], abs=1e-6)


@pytest.mark.parametrize(("case", "fold"), [("keep", str), ("lower", str.lower)])
def test_correlate_on_case_ties_and_repeated_pairs(db, case, fold):
    words = ["Bank", "bank", "money", "cash", "Mars", "water", "tiger"]
    theirs = {}
    for word, vector in zip(words, unit(random_vectors("theirs.vec", words)), strict=True):
        theirs.setdefault(fold(word), vector)
    text = "money cash 9.15,money cash 9.08,bank money 8.1,money bank 8.5,Bank water 3,mars water 3,tiger tiger 10"
    pairs = [pair.split() for pair in f"{text},tiger cat 7".split(",")]
    Path("pairs.tsv").write_text("".join("\t".join(pair) + "\n" for pair in pairs))
    (row,) = db.query(f'IMPORT v FROM "theirs.vec" CASE {case}; CORRELATE v USING "pairs.tsv"')
    known = [(fold(a), fold(b), float(score)) for a, b, score in pairs if {fold(a), fold(b)} <= theirs.keys()]
    scores = [theirs[a] @ theirs[b] for a, b, _ in known], [score for _, _, score in known]
    expected = [pearsonr(*scores).statistic, spearmanr(*scores).statistic, len(known) / len(pairs)]
    assert [row["pearson"], row["spearman"], row["coverage"]] == approx(expected, abs=1e-6)


def test_case_is_kept_unless_lower_is_asked_for(db, capsys):
    text = "Cake 1 2\ncake 3 4\nMilk 5 6\n"
    assert imported(db, text) == [("Cake", [1, 2]), ("cake", [3, 4]), ("Milk", [5, 6])]
    with pytest.raises(BertqlError, match=r'(?s)not imported.*Did you mean "Milk".*case counts'):
        db.query('VECTORS v:"milk"')
    assert imported(db, text, "CASE lower REPLACE") == [("cake", [1, 2]), ("milk", [5, 6])]
    assert 'v.vec, line 2: "cake" is an earlier word in another case' in capsys.readouterr().err


def test_a_file_in_lower_case_is_looked_up_in_lower_case(db):
    imported(db, "cake 1 2\nmilk 3 4\n")
    assert column(db.query('VECTORS v:"Milk"'), "vector") == [[3, 4]]


def test_words_are_normalised_unless_that_would_merge_or_empty_them(db):
    words = ["bla\u030a", "co\xadop", "coop", "\u200b", "a\xadb", "a\u200bb"]
    found = imported(db, "".join(f"{word} 1 {n}\n" for n, word in enumerate(words)))
    assert [word for word, _ in found] == ["blå", "co\xadop", "coop", "\u200b", "ab", "a\u200bb"]


def test_zero_vectors_and_stray_repeats_are_left_out_and_reported(db, capsys):
    rows = [(f"w{n}", [1, n]) for n in range(1000)]
    text = "<pad> 0 0\nw5 0 -0\n" + "".join(f"{word} {a} {b}\n" for word, (a, b) in rows) + "w1 1 1\nw2 7 7\n"
    assert imported(db, text) == rows
    said = capsys.readouterr().err
    assert 'line 1: "<pad>" has a vector of zeros' in said
    assert 'line 1003: "w1" is on an earlier line too' in said
    assert properties(db).items() >= {"zero_vectors": "2", "repeated": "2", "words": "1000", "width": "2"}.items()


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("a 1 2\nb 3 4\na 5 6\n", "", 'line 3: "a" already has another vector, on line 1'),
        ("a 1 2\nb nan 4\n", "", 'line 2: the vector of "b" has NaN'),
        ("a 1 2\nb -inf 4\n", "", "line 2: .* too large"),
        ("a 1 2\nb 1e39 4\n", "", "line 2: "),
        ("a 1 2\nb 1e20 4\n", "", "line 2: .* length 1e\\+20"),
        ("a 1 2\nb 1e-30 0\n", "", "line 2: .* length 1e-30"),
        ("a 1 2\nb 70000 4\n", "PRECISION float16", "line 2: .* float16"),
        ("a 1 2\nb 1e-9 0\n", "PRECISION float16", "line 2: .* float16"),
        ("0.5 1 2\n-1e-05 3 4\n0 5 6\n", "", "line 1: most lines start with a decimal number"),
        ("", "", "holds no vectors"),
        ("0 300\n", "", "holds no vectors"),
        ("a 0 0\n", "", "only zeros"),
        ("a 1 2\n", "LIMIT 0", "at least 1"),
    ],
)
def test_a_refused_file_leaves_nothing_behind(db, text, options, message):
    with pytest.raises(BertqlError, match=message):
        imported(db, text, options)
    assert not db.collections()
    assert not [*db.path.glob("*.lance"), *db.path.glob("builds/*")]


def test_repeating_replacing_and_dropping(db, capsys):
    first = imported(db, "a 0.1 2\nb 3 4\n")
    assert imported(db, "2 2\r\na\t0.10\t2\r\nb\t3\t4") == first
    assert "already built" in capsys.readouterr().err
    assert "already built" in db.query('EXPLAIN IMPORT v FROM "v.vec"')[0]["detail"]
    for text, options, change in [("a 0.1 2\nb 3 5\n", "", "data"), ("a 0.1 2\nb 3 4\n", "LIMIT 1", "limit")]:
        with pytest.raises(BertqlError, match=rf"other inputs \({change}\)"):
            imported(db, text, options)
    with pytest.raises(BertqlError, match="line 2"):
        imported(db, "a 1 2\nb 3\n", "REPLACE")
    assert column(db.query("FROM v.words"), "word") == ["a", "b"]
    assert imported(db, "c 0.1 2\nd 3", "LIMIT 1 PRECISION float16 REPLACE") == [("c", [float(np.float16(0.1)), 2])]
    assert len(list(db.path.glob("*.lance"))) == 2
    db.query("DROP COLLECTION v")
    assert not [*db.collections(), *db.path.glob("*.lance")]


def test_explain_counts_and_writes_nothing(db):
    Path("v.vec").write_text("a 1 2\nb 0 0\n")
    steps = {row["step"]: row["detail"] for row in db.query('EXPLAIN IMPORT v FROM "v.vec"')}
    assert (steps["read"], steps["write"]) == ("2 vectors, 2 wide", "1 word as layer 0, in float32")
    assert not db.path.exists()


def test_one_file_of_an_archive(db):
    with zipfile.ZipFile("glove.zip", "w") as archive:
        archive.writestr("1d.txt", "a 1\n")
        archive.writestr("2d.txt", "a 1 2\n")
    with pytest.raises(BertqlError, match=r"one file, and these are 1d\.txt and 2d\.txt"):
        db.query('IMPORT v FROM "glove.zip"')
    assert column(db.query('IMPORT v FROM "zip://2d.txt::glove.zip"; VECTORS v'), "vector") == [[1, 2]]


def test_a_store_of_imports_needs_no_model(tmp_path):
    (tmp_path / "v.vec").write_text("a 1 2\nb 3 4\nc 5 7\n")
    program = """if True:
        import sys, bertql
        db = bertql.connect("store", quiet=True)
        db.query('''IMPORT v FROM "v.vec"; SHOW MODELS; NEAREST v TO v:"a" METRIC cosine, csls; SIMILARITY v''')
        try:
            db.query('NEAREST v TO "a"')
        except bertql.BertqlError as error:
            print(error.hint, *{"torch", "transformers", "huggingface_hub"} & sys.modules.keys())"""
    run = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert run.stdout == 'For a stored word, write v:"word". To encode text, USE MODEL first.\n', run.stderr


def test_tables_queries_and_binary_files_give_the_same_collection(db, capsys):
    matrix = np.array([[1, 0], [3, 4]], "<f4")
    Path("v.bin").write_bytes(
        b"2 2\n" + b"".join(b"%s %s\n" % (w, v.tobytes()) for w, v in zip((b"a", b"b"), matrix, strict=True))
    )
    db.register("mine", {"vector": matrix.tolist(), "word": ["a", "b"]})
    assert column(db.query("IMPORT v FROM mine; VECTORS v"), "vector") == matrix.tolist()
    db.query('IMPORT v FROM "v.bin"; IMPORT v FROM (VECTORS v); IMPORT v FROM $t', t=db.query("FROM mine").arrow())
    assert capsys.readouterr().err.count("already built") == 3
    with pytest.raises(BertqlError, match='the query, row 2: "a" already has another vector, on row 1'):
        db.query("IMPORT w FROM (SELECT 'a' AS word, vector FROM mine)")


def test_lower_case_follows_the_language(db):
    assert imported(db, "Işık 1 2\nİzmir 3 4\n", 'CASE lower LANGUAGE "tr"') == [("ışık", [1, 2]), ("izmir", [3, 4])]
    assert column(db.query('VECTORS v:"IŞIK"'), "word") == ["ışık"]
