import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import bertql
from bertql import BertqlError


def test_a_typo_anywhere_stops_the_script_before_it_starts(db):
    with pytest.raises(BertqlError) as caught:
        db.query("SELECT 1 INTO first;\n  NEAREST no TO en LAYR 2")
    assert (caught.value.line, caught.value.column) == (2, 20)
    assert "first" not in db.table_names()


def test_a_script_stops_at_its_first_error(db):
    with pytest.raises(BertqlError):
        db.query("SELECT 1 INTO first; FROM nowhere; SELECT 2 INTO second")
    assert db.table_names() == ["dictionary", "first"]


def test_aliases_outlive_the_connection_that_built_with_them_and_use_model_does_not(db, tiny_model):
    db.query("USE MODEL $m AS other; ISOLATE en FROM (SELECT 'cake')", m=tiny_model("distilbert"))
    with bertql.connect(db.path, quiet=True) as later:
        assert {row["model"]: row["current"] for row in later.query("SHOW MODELS")} == {"tiny": True, "other": False}
        assert len(later.query("VECTORS en@other")) == 1
        assert len(later.query("USE MODEL other; FROM en.words")) == 1
        later.query("DROP COLLECTION en")
        assert [(row["name"], row["model"]) for row in later.query("SHOW COLLECTIONS")] == [
            ("en", "tiny"),
            ("no", "tiny"),
        ]


@pytest.mark.parametrize(
    "statement",
    [
        'NEAREST no TO en:"a [cake]" INTO kept PLOT "a.png"',
        'SELECT * FROM (NEAREST no TO "cake") INTO "a.csv"',
        'NEAREST (no WHERE word IN (SELECT word FROM (NEAREST no TO "cake"))) TO en',
        "ASSERT (SELECT false)",
        "CREATE TEMP TABLE kept AS SELECT 1",
        "DROP COLLECTION en",
        "DROP TABLE dictionary",
        "INGEST more FROM en.contexts",
        "CORRUPT wrong FROM no USING no",
    ],
)
def test_explain_runs_nothing(db, tmp_path, monkeypatch, statement):
    monkeypatch.setattr("bertql.engine.models.ModelPool.encoder", lambda *_: pytest.fail("a model was loaded"))
    before = sorted(tmp_path.rglob("*")), list(db.query("SHOW TABLES"))
    assert db.query("EXPLAIN " + statement).columns == ["step", "detail"]
    assert (sorted(tmp_path.rglob("*")), list(db.query("SHOW TABLES"))[:-1]) == before


def test_explain_of_a_build_counts_what_the_build_then_stores(db):
    statement = "INGEST more FROM en.contexts VOCAB 100 KEEP 2 PER word LAYER 1, 2"
    plan = {row["step"]: row["detail"] for row in db.query("EXPLAIN " + statement)}
    built = db.query(f"{statement}; FROM (SHOW COLLECTIONS) WHERE name = 'more'")[0]
    assert plan["write"] == f"{built['words']} words and {built['tokens']} tokens, in 2 layers"
    assert {"disk", "memory", "time"} <= plan.keys()


def test_a_query_on_stored_vectors_imports_no_model_library(tiny_store):
    program = f"""
import sys, bertql
bertql.connect({str(tiny_store)!r}).query('NEAREST no TO en:"cake" SHIFT mean; RETRIEVE no FROM en USING dictionary')
print([name for name in ("torch", "transformers", "matplotlib", "sklearn") if name in sys.modules])"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "[]\n"


STATEMENTS = [
    'NEAREST ( no . tokens ONE PER word SAMPLE 5 WHERE position > 1 ) TO en : "cake" LAYER 1 .. 2 SHIFT mean TOP 2',
    "RETRIEVE no FROM ( en SAMPLE 20 ) USING dictionary AT 1 , 2 LAYER MEAN ( 1 , 2 ) METRIC csls DETAIL INTO kept",
    'SIMILARITY en , MEAN ( no ) AS m , en : "dog" - en @ tiny : "cat" LAYER 0 SAMPLE 3',
    "CREATE TABLE kept AS SELECT word FROM ( DETECT ( no SAMPLE 3 ) AMONG en , no ) WHERE margin > $n",
    "EXPLAIN ASSERT ( SELECT true FROM ( SHOW COLLECTION en ) LIMIT 1 ) 'message'",
]
WORDS = sorted(
    {word for statement in STATEMENTS for word in statement.split()} | {"0", "-1", "_", ";", '"', "\x01", "$1"}
)


@settings(max_examples=250, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(STATEMENTS),
    st.lists(st.tuples(st.integers(0, 30), st.integers(0, 2), st.sampled_from(["", *WORDS])), min_size=1, max_size=2),
)
def test_a_mangled_statement_gives_a_result_or_a_proper_error(db, statement, edits):
    words = statement.split()
    for position, length, word in edits:
        words[position % len(words) : position % len(words) + length] = [word]
    try:
        db.query(" ".join(words), n=0)
    except BertqlError as error:
        assert "internal error" not in str(error)
        assert error.span is not None


def test_a_shifts_label_has_its_parameters_value(db):
    assert db.query('NEAREST no TO en:"cake" SHIFT abtt($n) TOP 1', n=2)["shift"] == ["abtt(2)"]
