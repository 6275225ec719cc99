"""INGEST's clauses, and the sources that only a connection has."""

import datetime
import decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from building import contents
from plain_forward import assert_close, plain_tiny

import bertql
from bertql import BertqlError

FRUIT = ["The apple, the pear.", "An Apple and the plum!", "the pear-tree"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("", "the:4 apple:2 an:1 and:1 pear:1 pear-tree:1 plum:1"),
        ("VOCAB 3", "the:4 apple:2 an:1"),
        ("VOCAB ALL OCCURRENCES 2..9", "the:4 apple:2"),
        ("VOCAB 5 CASE keep", "the:3 An:1 Apple:1 The:1 and:1"),
        ("SPLIT spaces", "the:4 an:1 and:1 apple:1 apple,:1 pear-tree:1 pear.:1 plum!:1"),
        ('VOCAB 3 WORDLIST "list.txt"', "apple:2 plum:1"),
        ('VOCAB 1 WORDLIST "list.txt"', "apple:2"),
        ("WORDLIST (SELECT '!' AS word)", "!:1"),
        ("WORDLIST (SELECT 'plum' AS word)", "plum:1"),
        ("LIMIT 1", "the:2 apple:1 pear:1"),
        ("LIMIT 1 WHERE context_id > 0", "an:1 and:1 apple:1 plum:1 the:1"),
        ("WHERE text LIKE '%tree' AND file = 'c.txt'", "pear-tree:1 the:1"),
        ("VOCAB 2147483647 KEEP 2147483647 OCCURRENCES 4..2147483647", "the:4"),
    ],
)
def test_the_vocabulary(c, options, words):
    Path("list.txt").write_text("APPLE\nplum\nquince\n")
    c.ingest(FRUIT, f"CONTEXT LINES LAYER 0 {options}")
    assert c.column("SELECT word || ':' || count FROM c.words ORDER BY id") == words.split()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("OCCURRENCES 5..2", "low to high"),
        ("OCCURRENCES 0", "low to high"),
        ("OCCURRENCES 9..10", "no word of c is left"),
        ("VOCAB 0 KEEP 0", "no word of c is left"),
        ("LIMIT 0", "at least 1"),
        ("CONTEXT 0 LINES", "at least 1"),
        ("CONTEXT 2 DOCUMENTS", "does not cross a document"),
        ("LAYER 5", "no layer 5"),
        ("LAYER MEAN(1..2)", "single layers"),
        ('LANGUAGE "norwegian"', "not a language code"),
        ("COLUMN body", "no header with a column body"),
        ("SPAN MARKED KEEP 5", "all are kept"),
        ("SPAN MARKED SPLIT spaces", "its one token"),
        ("APPEND", "no collection c under tiny to append to"),
        ("APPEND REPLACE", "Keep one of them"),
        ("WHERE false", "no text"),
        ("WHERE genre = 'news'", "genre"),
    ],
)
def test_wrong_options_are_refused(c, options, message):
    with pytest.raises(BertqlError, match=message):
        c.ingest(FRUIT, options)
    assert c.db.collections() == []


def test_where_can_ask_for_the_language(c):
    lines = ["Jeg liker ikke å spise kake om morgenen.", "I do not like to eat cake in the morning.", "123"]
    c.ingest(lines, "CONTEXT LINES LAYER 0 WHERE language(text) <> 'en'")
    assert c.rows("SELECT context_id, language(text) FROM c.contexts") == [(0, "no"), (2, "und")]


@pytest.mark.parametrize(("name", "clause", "contexts"), [("no", "", 2), ("c", 'LANGUAGE "nb_NO"', 2), ("c", "", 3)])
def test_sentence_rules_follow_the_name_or_the_language_clause(c, name, clause, contexts):
    c.ingest(["Vi kom til f.eks. Oslo den 17. mai. Det var fint."], f"CONTEXT 1 SENTENCE LAYER 0 {clause}", name)
    assert c.column(f"SELECT count(*) FROM {name}.contexts") == [contexts]


def test_the_default_context_is_two_sentences_and_one_in_a_treebank(c):
    c.ingest(["We ate. We sang. We left."], "LAYER 0")
    assert c.column("SELECT text FROM c.contexts") == ["We ate. We sang.", "We left."]
    token = "{}\t{}\t{}\t{}\t_\t_\t0\troot\t_\t_\n".format
    first = token("1-2", "Don't", "_", "_") + token(1, "Do", "do", "AUX") + token(2, "n't", "not", "PART")
    Path("t.conllu").write_text(first + "\n" + token(1, "New York", "New York", "PROPN"))
    c.db.query('INGEST t FROM "t.conllu" LAYER 0')
    assert c.rows("SELECT context_id, word, lemma, upos FROM t.tokens") == [
        (0, "don't", "do+not", "AUX+PART"),
        (1, "new york", "New York", "PROPN"),
    ]


def test_occurrences_and_keep_per_word_draw_fairly_from_a_sorted_corpus(c, tiny_model, monkeypatch):
    monkeypatch.setattr("bertql.build.shards.SHARD_CONTEXTS", 70)
    lines = ["old cake."] * 200 + ["new cake."] * 200
    c.ingest(lines, "CONTEXT LINES OCCURRENCES 60 KEEP 60 PER word PRECISION float32")
    assert c.rows("SELECT word, count, averaged FROM c.words") == [
        ("cake", 400, 60),
        ("new", 200, 60),
        ("old", 200, 60),
    ]
    assert c.rows("SELECT word, count(*) FROM c.tokens GROUP BY 1 ORDER BY 1") == [
        ("cake", 60),
        ("new", 60),
        ("old", 60),
    ]
    (old,) = c.column("SELECT count(*) FROM c.tokens WHERE word = 'cake' AND context_id < 200")
    assert 20 <= old <= 40
    early, late = (plain_tiny(tiny_model()).vector(line, 4, 8) for line in (lines[0], lines[-1]))
    assert_close(c.vectors('c:"cake"')[0], (old * early + (60 - old) * late) / 60)


@pytest.mark.parametrize(("keep", "contexts"), [("0", 0), ("1", 1), ("120", 40), ("121", 41), ("ALL", 200)])
def test_keep_takes_whole_contexts_and_leaves_static_vectors_alone(c, keep, contexts):
    c.ingest(["a cake ."] * 200, f"CONTEXT LINES LAYER 0 KEEP {keep}")
    assert c.column("SELECT count(*) FROM c.tokens GROUP BY context_id") == [3] * contexts
    assert c.rows("SELECT count(*) FROM c.contexts UNION ALL SELECT averaged FROM c.words") == [(200,)] * 3


def test_parallel_files_keep_the_same_lines(c):
    c.ingest(["a cake"] * 200, "CONTEXT LINES LAYER 0 KEEP 80")
    c.ingest(["en stor fin kake"] * 200, "CONTEXT LINES LAYER 0 KEEP 80", "d")
    wide, narrow = (set(c.column(f"SELECT context_id FROM {name}.tokens")) for name in "cd")
    assert (len(wide), len(narrow)) == (40, 20) and narrow < wide
    assert 70 < np.mean(list(wide)) < 130


@pytest.mark.parametrize(
    "source", ["mine", "kept", "(SELECT * FROM mine)", '"mine.parquet"', '"mine.csv" ENCODING "cp1252"']
)
def test_tables_and_queries_stand_for_files(c, source):
    frame = pd.DataFrame({"Body": ["Så kom de.", None, "We ate."], "year": [1999, 2000, 2001]})
    frame.to_parquet("mine.parquet")
    frame.to_csv("mine.csv", index=False, encoding="cp1252")
    c.db.register("mine", frame)
    c.db.query(f"SELECT * FROM mine INTO kept; INGEST c FROM {source} COLUMN body LAYER 0 WHERE year <> 0")
    assert c.rows("SELECT context_id, doc, text, year FROM c.contexts") == [
        (0, 0, "Så kom de.", 1999),
        (1, 2, "We ate.", 2001),
    ]


def test_a_collections_contexts_can_be_ingested_again(c):
    c.ingest(FRUIT, "CONTEXT LINES LAYER 0")
    c.db.query("INGEST d FROM c.contexts LAYER 0")
    assert c.rows("SELECT text, source_context_id FROM d.contexts") == [(text, n) for n, text in enumerate(FRUIT)]


COLUMNS = {
    "nothing": pa.nulls(2),
    "category": pa.array(["a", "b"]).dictionary_encode(),
    "view": pa.array(["a", None], pa.string_view()),
    "half": pa.array([0.5, 1.5], pa.float16()),
    "day": pa.array([datetime.date(2020, 1, 2), None]),
    "moment": pa.array([datetime.datetime(2020, 1, 2), None], pa.timestamp("ns")),
    "price": pa.array([decimal.Decimal("1.50"), None]),
    "tags": pa.array([["a"], []]),
    "record": pa.array([{"a.b": 1}, None]),
    "empty_record": pa.array([{}, {}]),
    "lookup": pa.array([[("a", 1)], []], pa.map_(pa.string(), pa.int64())),
    "interval": pa.array([(1, 2, 0), None], pa.month_day_nano_interval()),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_other_columns_of_any_type_are_kept(c, name):
    c.db.register("mine", pa.table({"text": ["a cake", "a pear"], name: COLUMNS[name]}))
    c.db.query("INGEST c FROM mine LAYER 0 WHERE doc >= 0")
    found, wanted = c.db.query(f'SELECT "{name}" FROM c.contexts').arrow()[0].to_pylist(), COLUMNS[name].to_pylist()
    assert found == wanted or found == [value if value is None else str(value) for value in wanted]


def test_files_of_one_corpus_may_differ_in_their_columns(c):
    Path("corpus").mkdir()
    Path("corpus/a.jsonl").write_text('{"text": "a cake", "year": 1, "note": null}')
    Path("corpus/b.jsonl").write_text('{"text": "a pear", "year": 1.5, "genre": "news"}')
    Path("corpus/c.conllu").write_text("1\tplum\tplum\tNOUN\t_\t_\t0\troot\t_\t_\n")
    c.db.query('INGEST c FROM "corpus" LAYER 0')
    assert c.rows("SELECT year, genre, file FROM c.contexts") == [
        (1, None, None),
        (1.5, "news", None),
        (None, None, "c.conllu"),
    ]
    assert c.column("SELECT upos FROM c.tokens") == [None] * 4 + ["NOUN"]


def test_a_column_whose_type_differs_between_files_loses_no_value(c):
    Path("corpus").mkdir()
    columns = {"id": [7, "x7"], "long": [2**53 + 1, 0.5], "tags": [["a"], "b"], "scores": [[1], ["high"]]}
    for number in range(2):
        row = {"text": ["a cake"]} | {name: [values[number]] for name, values in columns.items()}
        pq.write_table(pa.table(row), f"corpus/{number}.parquet")
    c.db.query('INGEST c FROM "corpus" LAYER 0')
    assert c.rows("SELECT id, long, tags, scores FROM c.contexts") == [
        ("7", "9007199254740993", "['a']", ["1"]),
        ("x7", "0.5", "b", ["high"]),
    ]


@pytest.mark.parametrize("source", ["a", "(SELECT * FROM a.contexts)", '"a.parquet"'])
def test_contexts_that_are_ingested_again_stay_in_their_documents(c, source):
    c.db.register("mine", {"text": ["We ate. We sang.", None, "We left. It rained."]})
    c.db.query('INGEST a FROM mine CONTEXT 1 SENTENCES LAYER 0; FROM a.contexts INTO "a.parquet"')
    c.db.query(f"INGEST c FROM {source} LAYER 0; INGEST c FROM (SELECT 'More.' AS text) APPEND")
    assert c.column("SELECT doc FROM c.contexts") == [0, 0, 2, 2, 4]
    assert c.column("SELECT DISTINCT doc FROM c.tokens ORDER BY 1") == [0, 2, 4]


def test_each_context_remembers_where_it_came_from_and_empty_rows_are_counted(c, said):
    c.db.register("mine", {"text": ["We ate.", None, "We left. It rained.", " "]})
    c.db.query("INGEST c FROM mine CONTEXT 1 SENTENCES LAYER 0")
    counts, tables = contents(c.db.path, "c")
    origins = tables["contexts"].select(["_source_row", "_source_rows", "_is_whole"]).to_pydict().values()
    assert list(zip(*origins, strict=True)) == [(0, 1, True), (2, 1, False), (2, 1, False)]
    assert counts["source_rows"] == 4 and "2 rows without text" in said()


def test_labels_keep_their_types(c):
    c.db.register("mine", {"tokens": [["a", "cake"], ["pie"]], "ner": [[0, 3], [5]], "weight": [[0.5, 1.5], [None]]})
    c.db.query("INGEST c FROM mine TOKENS tokens LAYER 0")
    assert c.rows("SELECT form, ner, weight FROM c.tokens") == [("a", 0, 0.5), ("cake", 3, 1.5), ("pie", 5, None)]


def test_a_secret_in_a_condition_is_not_stored(c):
    c.ingest(FRUIT, "LAYER 0 WHERE text <> 'https://ann:hunter2@example.org/a.txt?token=sesame'")
    stored = b"".join(path.read_bytes() for path in c.db.path.rglob("*") if path.is_file())
    assert b"example.org" in stored and b"hunter2" not in stored and b"sesame" not in stored


def test_an_alias_cannot_come_to_mean_a_second_model(c, tiny_model):
    other = bertql.connect(c.db.path, quiet=True)
    other.query("USE MODEL $m AS tiny", m=tiny_model("gpt2"))
    c.ingest(FRUIT, "LAYER 0")
    with other, pytest.raises(BertqlError, match="tiny already means"):
        other.query('INGEST d FROM "c.txt" LAYER 0')
    assert [collection.name for collection in c.db.collections()] == ["c"]
