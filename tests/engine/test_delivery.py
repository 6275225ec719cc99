"""No statement loses a file or a stored result, or shows a mixture of two."""

import os
from pathlib import Path
from threading import Thread

import pytest

import bertql
from bertql import BertqlError
from bertql.render.schema import ResultSchema

CONTENT = "source,target\ncake,kake\ndog,hund\n"


@pytest.mark.parametrize(
    "statement",
    [
        'READ PAIRS "data/pairs.csv" INTO "data/pairs.csv"',
        'READ PAIRS "./data/../data/pairs.csv" INTO "link.csv"',
        'READ PAIRS "hard.csv" INTO "data/pairs.csv"',
        'READ PAIRS "data" INTO "data/pairs.csv"',
        'READ PAIRS "d*/*.csv" INTO "data/pairs.csv"',
        'RETRIEVE no FROM en USING dictionary SHIFT procrustes("link.csv") INTO "data/pairs.csv"',
        "FROM 'data/pairs.csv' INTO 'data/pairs.csv'",
        "FROM link.csv INTO 'data/pairs.csv'",
        "SELECT count(*) FROM read_csv(['data/*.csv']) INTO 'link.csv'",
        "SELECT count(*) FROM read_csv($path) INTO $path",
        "VECTORS (en WHERE word IN (SELECT source FROM (READ PAIRS 'link.csv'))) INTO 'data/pairs.csv'",
        "CREATE TEMP VIEW a AS FROM 'link.csv'; CREATE TEMP VIEW b AS FROM a; READ PAIRS b INTO 'data/pairs.csv'",
    ],
)
def test_into_does_not_overwrite_what_the_statement_reads(db, statement):
    Path("data").mkdir()
    Path("data/pairs.csv").write_text(CONTENT)
    os.symlink("data/pairs.csv", "link.csv")
    os.link("data/pairs.csv", "hard.csv")
    with pytest.raises(BertqlError, match="which this statement reads"):
        db.query(statement, path="link.csv")
    assert Path("data/pairs.csv").read_text() == CONTENT


def test_into_replaces_a_file_that_is_only_named(db):
    Path("out.csv").write_text("old")
    db.query("SELECT 'out.csv' AS name FROM dictionary WHERE source <> 'out.csv' LIMIT 1 INTO 'out.csv'")
    assert Path("out.csv").read_text() == "name\nout.csv\n"


def test_create_table_replaces_only_when_told_to(db):
    db.query("CREATE TABLE t AS SELECT 1 AS a")
    with pytest.raises(BertqlError, match=r"already exists(?s:.*)OR REPLACE"):
        db.query("CREATE TABLE t AS SELECT 2 AS a")
    assert db.query("CREATE TABLE IF NOT EXISTS t AS FROM nowhere; FROM t")["a"] == [1]
    assert db.query("CREATE OR REPLACE TABLE t AS SELECT a + 2 AS a FROM t; FROM t")["a"] == [3]


@pytest.mark.parametrize(
    ("kind", "rest"),
    [
        ("RECURSIVE VIEW", "v(n) AS SELECT 1"),
        ("MACRO", "m(x) AS x"),
        ("FUNCTION", "f(x) AS x"),
        ("SEQUENCE", "s"),
        ("TYPE", "t AS ENUM ('a')"),
    ],
)
def test_what_would_not_be_stored_must_say_temp(db, kind, rest):
    with pytest.raises(BertqlError, match=r"would vanish(?s:.*)CREATE TEMP"):
        db.query(f"CREATE {kind} {rest}")
    assert db.query(f"CREATE TEMP {kind} {rest}") is None


@pytest.mark.parametrize(
    "statement",
    [
        "DROP INDEX en",
        "ALTER TABLE en RENAME TO english",
        "ALTER TABLE en.words ADD x INT",
        "DROP TABLE en.tokens",
        "DROP VIEW en.words",
        "ALTER TABLE dictionary RENAME TO d",
    ],
)
def test_no_hint_leads_to_deleting_more_than_was_asked(db, statement):
    with pytest.raises(BertqlError) as caught:
        db.query(statement)
    assert "DROP" not in caught.value.hint


def test_a_reader_sees_one_version_of_a_stored_result(db):
    versions = [f"SELECT {n} AS version, repeat('x', {n}) AS text FROM range({n * 30_000}) INTO t" for n in (1, 2)]
    db.query(versions[0])

    def write():
        with bertql.connect(db.path, quiet=True) as writer:
            for statement in versions * 15:
                writer.query(statement)

    (writing := Thread(target=write)).start()
    seen = set()
    while writing.is_alive():
        query = "SELECT count(*) AS n, min(version) AS low, (SELECT max(version) FROM t) AS high FROM t"
        seen.add(tuple(db.query(query)[0].values()))
    assert seen and seen <= {(30_000, 1, 1), (60_000, 2, 2)}


def test_numbers_that_arrow_cannot_hold_are_exported_exactly(db):
    largest = str(2**128 - 1)
    db.query(f"SELECT '{largest}'::UHUGEINT AS a, [a] AS b, (a::BIGNUM + 1) AS c, '101'::BIT AS d INTO 'big.csv'")
    assert Path("big.csv").read_text().splitlines()[1] == f'{largest},"[""{largest}""]",{2**128},101'


def test_a_result_keeps_its_schema_when_stored_and_through_sql(db):
    declared = ResultSchema.of(db.query("DETECT en, no INTO scores").arrow())
    assert (declared.axes, declared.keys, declared.headline, declared.unit) == (
        ("model", "layer"),
        ("label",),
        "accuracy",
        "word",
    )
    with bertql.connect(db.path) as later:
        assert ResultSchema.of(later.query("FROM scores").arrow()) == declared
        assert ResultSchema.of(later.query("SELECT layer, accuracy AS other FROM scores").arrow()).measures == ()
    assert ResultSchema.of(db.query("SELECT 1 AS layer, 0.5 AS accuracy").arrow()).higher_is_better == ()


def test_a_failing_statement_does_not_repeat_a_password(db):
    with pytest.raises(BertqlError) as caught:
        db.query('INGEST a FROM "nothing://me:hunter2@example.invalid/a.txt?key=s3cret" LAYR 1')
    assert "example.invalid/a.txt" in str(caught.value)
    assert not {"hunter2", "s3cret"} & set(
        str(caught.value).replace(":", " ").replace("=", " ").replace("@", " ").replace('"', " ").split()
    )
