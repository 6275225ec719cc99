from datetime import datetime
from pathlib import Path

import lancedb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import bertql
from bertql import AssertionFailed, BertqlError


def value(db, script, **parameters):
    (row,) = db.query(script, **parameters)
    (found,) = row.values()
    return found


def test_collections_are_tables_that_join_with_each_other_and_themselves(db):
    assert db.query("FROM en.words LIMIT 1").columns == ["id", "word", "count", "averaged"]
    assert value(db, "SELECT count(*) FROM en.words a JOIN en.words b USING (word)") == len(db.words("en"))
    assert value(
        db,
        """SELECT bool_and(substring(text, char_start + 1, char_end - char_start) = form)
           FROM no.tokens JOIN no.contexts USING (context_id)""",
    )


def test_sql_and_queries_nest_both_ways(db):
    inner = [row["word"] for row in db.query('NEAREST no TO en:"cake" TOP 4')]
    script = """SELECT list(word ORDER BY word) FROM (
                    NEAREST (no WHERE word IN (SELECT word FROM (NEAREST no TO en:$w TOP $n))) TO en:"dog" TOP 9)"""
    assert value(db, script, w="cake", n=4) == sorted(inner)


def test_a_parameter_is_never_spliced(db):
    hostile = "x' OR 1=1 --"
    assert value(db, "SELECT count(*) FROM en.words WHERE word = $w", w=hostile) == 0
    assert value(db, "SELECT $w", w=hostile) == hostile


def test_filters_use_duckdbs_arithmetic(db):
    filtered = db.query("VECTORS (en WHERE count / 2 > 1)")
    assert min(row["count"] for row in filtered) == 3


def test_into_keeps_a_result_for_later_connections_and_replaces_it(db):
    db.query('SELECT 1 AS "a.b", 2 AS n, 3 AS n INTO Kept; SELECT "a.b" + 1 AS "a.b", n, n_1 FROM kept INTO kept')
    with bertql.connect(db.path) as later:
        assert list(later.query("FROM kept")) == [{"a.b": 2, "n": 2, "n_1": 3}]
        db.query("CREATE OR REPLACE TABLE kept AS SELECT 7; CREATE TABLE IF NOT EXISTS kept AS SELECT 8")
        assert value(later, "FROM kept") == 7
        db.query("DROP TABLE kept; DROP TABLE IF EXISTS kept")
        with pytest.raises(BertqlError, match="no table kept"):
            later.query("FROM kept")


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM dictionary",
        "INSERT INTO dictionary VALUES ('a', 'b', 1)",
        "UPDATE dictionary SET source = 'a'",
        "ALTER TABLE dictionary RENAME TO other",
        "DROP VIEW dictionary",
        "DROP VIEW IF EXISTS main.dictionary",
        "DROP TABLE en.words",
        "DROP COLLECTION en.tokens",
        "BEGIN",
        "EXPLAIN ANALYZE CREATE TABLE scratch AS SELECT 1",
        'SELECT 1 INTO "store/results/dictionary.parquet"',
        'SELECT 1 INTO "store/catalog.json"',
        "SELECT INTERVAL 1 DAY INTO dictionary",
        'VECTORS en LAYER 1, 2 INTO "two.vec"',
        "DROP SCHEMA en CASCADE",
        "CREATE TABLE scratch (a INT)",
        "CREATE VIEW seen AS FROM dictionary",
        'SELECT 1 INTO "../outside.txt"',
        'CREATE TABLE "../outside" AS SELECT 1',
    ],
)
def test_nothing_changes_or_vanishes_unannounced(db, statement):
    before = db.query("FROM dictionary").arrow(), db.table_names(), db.words("en")
    with pytest.raises(BertqlError) as caught:
        db.query(statement)
    assert caught.value.hint
    assert "internal" not in caught.value.message
    assert (db.query("FROM dictionary").arrow(), db.table_names(), db.words("en")) == before


def test_temporary_tables_can_be_edited_and_used_as_sources(db):
    assert db.query("CREATE TEMP TABLE mine (a TEXT, b TEXT); INSERT INTO mine VALUES ('cake', 'kake')") is None
    assert db.query("RETRIEVE no FROM en USING mine LAYER 1")[0]["n"] == 1
    assert "mine" in [row["name"] for row in db.query("SHOW TABLES")]


def test_underscore_is_the_last_result_and_survives_assert_plot_and_failure(db):
    with pytest.raises(BertqlError, match="none yet"):
        db.query("FROM _")
    db.query('SELECT 1 AS x, 2 AS y; ASSERT (SELECT true); PLOT _ y BY x INTO "a.svg"')
    with pytest.raises(BertqlError):
        db.query("SELECT nothing")
    assert list(db.query("FROM _")) == [{"x": 1, "y": 2}]
    assert Path("a.svg").read_text().startswith("<?xml")


@pytest.mark.parametrize(
    "query",
    [
        "SELECT false",
        "SELECT NULL",
        "SELECT 1",
        "SELECT true, true",
        "SELECT true FROM range(2)",
        "SELECT true WHERE false",
    ],
)
def test_assert_wants_exactly_one_true_value(db, query):
    with pytest.raises(AssertionFailed, match="my message"):
        db.query(f'ASSERT ({query}) "my message"')


def test_a_registered_frame_is_a_table(db):
    db.register("Mine", pd.DataFrame({"source": ["cake", "dog"], "target": ["kake", "hund"]}))
    assert db.query("RETRIEVE no FROM en USING mine LAYER 1").df()["n"].tolist() == [2]
    assert value(db, "SELECT count(*) FROM mine JOIN en.words ON word = source") == 2


def test_python_variables_are_not_tables(db):
    script = text = pd.DataFrame({"a": [1]})  # noqa: F841
    with pytest.raises(BertqlError, match="no table"):
        db.query("FROM text")


def test_language_gives_iso_codes(db):
    texts = [
        "This is a sentence in plain English.",
        "Dette er en setning på vanlig norsk, og den er ikke lang.",
        "12",
        None,
    ]
    assert value(db, "SELECT list(language(t)) FROM unnest($texts) u(t)", texts=texts) == ["en", "no", "und", None]


def test_a_keyword_collection_is_quoted_in_sql_and_the_error_says_so(db):
    db.query("INGEST is FROM (SELECT 'Cake and tea.')")
    with pytest.raises(BertqlError, match=r'"is"\.words'):
        db.query("SELECT * FROM is.words")
    assert value(db, 'SELECT count(*) FROM "is".words') == 3


@pytest.mark.parametrize(
    "statement", ["SELECT 1 INTO kept", "DROP TABLE dictionary", "DROP COLLECTION en", "ISOLATE alone FROM en"]
)
def test_read_only_refuses_writes(store_copy, statement):
    before = sorted(store_copy.rglob("*"))
    with bertql.connect(store_copy, read_only=True) as db, pytest.raises(BertqlError, match="read-only"):
        db.query(statement)
    assert sorted(store_copy.rglob("*")) == before


def test_a_query_creates_no_store(tmp_path):
    with bertql.connect(tmp_path / "new") as db:
        assert len(db.query("SHOW COLLECTIONS")) == 0
        assert value(db, "SELECT 42") == 42
    assert not list(tmp_path.iterdir())


def test_the_store_is_a_lancedb_database(db):
    assert len(lancedb.connect(db.path).list_tables().tables) == 12


@pytest.mark.parametrize(
    "condition",
    [
        "3 > $x",
        "$x < 3",
        "NOT 2 >= $x",
        "2 * $x = 5",
        "$nine < $ten",
        "3 BETWEEN $x AND $nine",
        "'2.5' = $x",
        "'a' <> $x",
        "'b' > $x::TEXT",
    ],
)
def test_text_parameters_are_compared_as_numbers_without_rounding(db, condition):
    assert value(db, f"SELECT {condition}", x="2.5", nine="9", ten="10") is True


def test_a_temporary_view_keeps_its_nested_query(db):
    assert value(db, 'CREATE TEMP VIEW v AS FROM (NEAREST no TO en:"cake"); SELECT count(*) FROM v') == 10


def test_registering_again_shows_the_new_rows(db):
    for number in range(20):
        for shown in (-1, number):
            db.register("mine", pd.DataFrame({"x": [0, shown]}, dtype="float16").iloc[[1]])
        assert list(db.query("FROM mine")) == [{"x": number}]


def test_a_querys_result_is_a_list_of_pairs(db):
    hit = db.query('NEAREST no TO en:"cake" TOP 1')[0]
    assert list(db.query("READ PAIRS _")) == [{"source": "cake", "target": hit["word"], "score": hit["similarity"]}]


def test_results_index_like_rows_and_columns_and_give_numpy_numbers(db):
    result = db.query("SELECT range AS a, sum(range) AS total, 1.5 AS half FROM range(3) GROUP BY a ORDER BY a")
    assert (result["a"], result[-1]["a"], [row["a"] for row in result[:2]]) == ([0, 1, 2], 2, [0, 1])
    assert list(map(str, result.df().dtypes)) == ["int64", "int64", "float64"]


@pytest.mark.parametrize("kind", ["TABLE", "VIEW"])
def test_a_users_temporary_names_do_not_clash_with_the_analyses_own(db, kind):
    statement = "RETRIEVE no.tokens FROM en.tokens USING dictionary LAYER 1"
    expected = list(db.query(statement))
    names = ("items", "pairs", "sources", "targets")
    for name in names:
        db.query(f"CREATE TEMP {kind} {name} AS SELECT 7")
    assert list(db.query(statement)) == expected
    assert [value(db, f"FROM {name}") for name in names] == [7] * len(names)


@pytest.mark.parametrize(
    "head",
    [
        "CREATE TEMP TABLE t",
        "create or replace temporary table t",
        "CREATE TEMP TABLE IF NOT EXISTS t",
        "CREATE TEMP VIEW t",
    ],
)
def test_a_temporary_table_takes_a_query_without_parentheses(db, head):
    query = "MATCH (no SAMPLE 5 WHERE count > $n) TO en AS english LAYER 1 DETAIL"
    expected = list(db.query(query, n=1))
    assert db.query(f"{head} AS {query}", n=1) is None
    assert expected and list(db.query("FROM t")) == expected
    assert "t" not in db.table_names()


def test_a_verb_after_any_other_as_is_sqls_own_word(db):
    db.query(
        "CREATE TEMP MACRO next(match) AS match + 1; CREATE TEMP TABLE t(n) AS SELECT next(1) AS match FROM range(1)"
    )
    assert list(db.query("FROM t")) == [{"n": 2}]


def test_numbers_and_arrays_of_other_libraries_are_parameters(db):
    noon = datetime(2024, 1, 31, 12)
    for given, expected in [
        (np.int64(3), 3),
        (np.uint8(3), 3),
        (np.float16(0.5), 0.5),
        (np.bool_(True), True),
        (np.array(3), 3),
        (np.eye(2, dtype=np.float32), [[1.0, 0.0], [0.0, 1.0]]),
        (np.array(["bla\u030a"]), ["blå"]),
        (np.datetime64(noon, "ns"), noon),
        ((np.int32(1), np.int32(2)), [1, 2]),
        ({"n": np.int64(1)}, {"n": 1}),
        ({"cake"}, ["cake"]),
        (pd.Series([1, 2], index=[5, 6]), [1, 2]),
        (pd.Series([noon], dtype="datetime64[ns]"), [noon]),
        (pd.Series(["a"], dtype="string"), ["a"]),
        (pa.chunked_array([["a"], ["b"]]), ["a", "b"]),
        (pa.scalar(3), 3),
        (Path("a.csv"), "a.csv"),
    ]:
        assert repr(value(db, "SELECT $given", given=given)) == repr(expected)


def test_numpy_parameters_filter_sets_and_compare_with_vectors(db):
    rows = db.query("VECTORS (en WHERE id IN $ids) LAYER $layer", ids=np.arange(2), layer=np.int64(1))
    assert rows["id"] == [0, 1]
    nearest = "SELECT arg_max(id, list_cosine_similarity(vector, $v)) FROM (VECTORS en LAYER 1)"
    assert value(db, nearest, v=np.array(rows[1]["vector"], np.float32)) == 1


@pytest.mark.parametrize("given", [object(), 1j, pd.DataFrame({"a": [1]})], ids=lambda given: type(given).__name__)
def test_a_parameter_that_sql_has_no_type_for_is_refused(db, given):
    with pytest.raises(BertqlError, match=rf"cannot be of type .*{type(given).__name__}(?s:.*)FROM \$frame"):
        db.query("SELECT $given", given=given)


@pytest.mark.parametrize("selected", ["Text", '"text"', "t.text"])
def test_a_column_of_the_contexts_needs_a_join(db, selected):
    with pytest.raises(BertqlError) as caught:
        db.query(f"SELECT {selected} FROM en.tokens AS t")
    assert "JOIN en.contexts USING (context_id)" in caught.value.hint
