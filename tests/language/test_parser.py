import pytest
from hypothesis import given
from hypothesis import strategies as st

from bertql import BertqlError
from bertql.language.grammar import keywords
from bertql.language.scanner import MAX_NESTING, MAX_SCRIPT_CHARACTERS, is_complete
from bertql.verbs import parse_script as parse


def one(script, **parameters):
    (command,) = parse(script, parameters)
    return command


def verb(statement):
    return type(statement).__name__


def failure(script, **parameters):
    with pytest.raises(BertqlError) as caught:
        parse(script, parameters)
    error = caught.value
    return error.message, error.hint, script[error.span.start : error.span.end]


@pytest.mark.parametrize("name", [keyword.lower() for keyword in keywords()] + ["is", "or", "in", "if", "blå"])
def test_every_keyword_is_a_legal_name(name):
    assert (nearest := one(f"NEAREST {name} TO {name} TOP 3")).target.name == nearest.queries.name == name
    assert one(f'INGEST {name} FROM "x"').name.value == name
    assert one(f"SIMILARITY ({name}.tokens WHERE x), ({name} WHERE y), {name}").operands[0].operand.name == name
    assert one(f"PLOT {name} {name} BY x").ys[0].value == name
    assert one(f"PLOT (FROM t) {name} BY {name}").by[0].value == name
    assert one(f"DROP COLLECTION {name}").collection.name == name
    assert one(f"DETECT a, b INTO {name} LAYER 1").into.value == name


def test_keywords_and_names_ignore_case_but_strings_do_not():
    command = one('nearest NO to En:"Cake" Layer 7')
    assert (verb(command), command.target.name, command.queries.text) == ("Nearest", "no", "Cake")


@pytest.mark.parametrize(
    ("written", "text"),
    [('"a ""b"" c"', 'a "b" c'), ("'it''s'", "it's"), (r'"C:\new\"', "C:\\new\\"), ('"a; -- /* $x"', "a; -- /* $x")],
)
def test_strings(written, text):
    assert one(f"NEAREST no TO {written}").queries.text == text


def test_statements_split_only_at_real_semicolons():
    script = """SELECT ';', $$;$$, $a$ ; $a$, E'\\';' AS ";" /* ; /* ; */ ; */; -- ;
                ;; NEAREST no /* between */ TO en"""
    assert [verb(command) for command in parse(script, {})] == ["Sql", "Nearest"]


@pytest.mark.parametrize(
    ("script", "complete"),
    [("SELECT 1;", True), ("SELECT 1; -- x", True), ("SELECT ';", False), ("SELECT 1 /* ; ", False)],
)
def test_is_complete(script, complete):
    assert is_complete(script) is complete


@pytest.mark.parametrize(
    ("sql", "nested"),
    [
        ("SELECT * FROM (NEAREST no TO en) JOIN (DETECT en, no) USING (layer)", ["Nearest", "Detect"]),
        ("WITH a AS (MATCH x TO y) FROM a, (SHOW MODELS)", ["Match", "ShowModels"]),
        ("WITH en AS (SELECT 1), s AS (RETRIEVE no FROM en USING s) FROM (SIMILARITY as)", ["Retrieve", "Similarity"]),
        ("SELECT x, (similarity BETWEEN 0 AND 1), (match OR y) FROM t", []),
        ("SELECT 1 FROM t WHERE a IS DISTINCT FROM (similarity + 1)", []),
        ("SELECT '(NEAREST no TO en)' FROM (SHOW TABLES)", []),
    ],
)
def test_a_query_is_a_table_only_where_sql_expects_one(sql, nested):
    assert [verb(query) for query in one(sql).subqueries] == nested


def test_a_condition_runs_to_the_end_of_its_parentheses():
    command = one("NEAREST (no WHERE (count > 1) AND word <> ')') TO en TOP 2")
    assert command.target.where.value.text == "(count > 1) AND word <> ')'"
    assert command.top.value == 2


def test_parameters_are_values_and_become_numbers_where_one_is_wanted():
    command = one("NEAREST no TO en:$W TOP $n LAYER $low..$n", w='"; DROP COLLECTION en; --', n="7", low=-1)
    assert command.queries.text == '"; DROP COLLECTION en; --'
    assert command.top.value == 7
    assert (command.layer.value[0].first, command.layer.value[0].last) == (-1, 7)


@pytest.mark.parametrize(
    ("script", "message", "hint", "pointed"),
    [
        ("NEAREST no TO en LAYR 7", "unexpected LAYR", "Did you mean LAYER?", "LAYR"),
        ("NEAREST no TO en TOP 2.5", "unexpected 2.5", "a whole number", "2.5"),
        ("NEAREST no TO en:cake", "unexpected cake", "a quoted string", "cake"),
        ("NEAREST no TO en:“cake”", "does not start a string", "straight quotes", "“"),
        ("NEAREST no TO en TOP 1 TOP 2", "given twice", "Keep one", "TOP 2"),
        ("NEAREST no TO en WHERE count > 1", "takes no WHERE", "(en WHERE", "WHERE"),
        ("DETECT en, no SHIFT mean", "takes no SHIFT clause", "HOLDOUT", "SHIFT"),
        ("NEAREST no TO en\nDETECT en, no", "starts a new statement", "semicolon", "DETECT"),
        ("NEAREST no", "ends too soon", "TO", ""),
        ('NEAREST no TO "cake', "never ends", "Close it", '"'),
        ("NEAREST (no TO en", "never closed", "Add a )", "("),
        ("NEAREST no TO en:$word", "has no value", "--set word=value", "$word"),
        ("NEAREST no TO en TOP $text", "must be a number", "Pass a number", "$text"),
        ("NEAREST no TO en TOP 99999999999", "too large", "limit", "99999999999"),
        ("SELECT * FROM (NEAREST no TO en INTO x)", "takes no INTO", "outer statement", "INTO x"),
        ("WITH d(a, b) AS (SELECT 1, 2) FROM (RETRIEVE no FROM en USING d)", "WITH table", "INTO d", "d"),
        ("NEAREST no TO en\nSELECT 1", "starts a new statement", "semicolon", "SELECT"),
        ("NEAREST no TO (SELECT 'cake')", "a set of vectors is needed", "WHERE word IN", "("),
        ("PROBE en FOR ()", "parentheses are empty", "Put SQL", "()"),
        ("ASSERT (1 > 0)", "a query is expected", "SELECT", "(1 > 0)"),
    ],
)
def test_errors_point_at_the_cause_and_say_what_to_do(script, message, hint, pointed):
    found = failure(script, text="many")
    assert message in found[0]
    assert hint in found[1]
    assert found[2] == pointed


def test_limits_are_refused():
    assert "nest more than" in failure("SELECT " + "(" * 5000 + "1" + ")" * 5000)[0]
    assert one("NEAREST " + "(" * MAX_NESTING + "no" + ")" * MAX_NESTING + " TO en").keyword == "NEAREST"
    assert one("FROM (" * (MAX_NESTING - 1) + "SHOW MODELS" + ")" * (MAX_NESTING - 1)).keyword == "SQL"
    with pytest.raises(BertqlError, match="the limit is"):
        parse(" " * (MAX_SCRIPT_CHARACTERS + 1), {})


@pytest.mark.parametrize(
    ("start", "repeated", "message"),
    [("VECTORS en LAYER 1", ",1", "at most 50,000"), ("VECTORS a", "+a", "at most 50,000"), ("FROM", "(", "nest more")],
)
def test_a_statement_past_a_limit_is_refused_before_its_end_is_read(start, repeated, message):
    assert message in failure(start + repeated * 1_000_000 + "'never closed")[0]


def test_sql_counts_as_one_word_of_a_statement(monkeypatch):
    monkeypatch.setattr("bertql.language.boundaries.MAX_STATEMENT_TOKENS", 6)
    assert one("VECTORS (en WHERE id IN (1, 2, 3, 4, 5, 6))").keyword == "VECTORS"
    assert "at most 6" in failure("VECTORS (en WHERE id = 1) INTO")[0]


def test_a_zero_byte_cannot_end_sql_unnoticed():
    assert failure("SELECT 1 \0 WHERE false")[::2] == ("the script holds a zero byte", "\0")


def test_a_name_may_have_decomposed_accents_and_a_keyword_a_turkish_i():
    command = one('\ufeffINGEST Bokma\u030al FROM "bla\u030a.txt" POOL fırst')
    name, file = command.name, command.source
    assert (name.value, file.path, command.pool.value) == ("bokmål", "bla\u030a.txt", "first")


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("SELECT 'bla\u030a', 'ka\u00adke' FROM bokma\u030al.words", "SELECT 'blå', 'kake' FROM bokmål.words"),
        ("FROM 'bla\u030a.csv' WHERE text LIKE '%\u00ad%' OR $$a$\u00ad$b$$", None),
    ],
)
def test_words_in_sql_are_normalized_but_paths_are_not(written, read):
    assert one(written).sql.text == (read or written)


@given(st.text().filter(lambda text: "\0" not in text))
def test_any_text_survives_as_a_string(text):
    assert one('READ PAIRS "' + text.replace('"', '""') + '"').source.path == text


@pytest.mark.parametrize(
    ("statement", "aggregate"),
    [("CORRELATE d count, similarity BY layer", "spearman(x, y)"), ("PLOT d y BY layer CONFIDENCE", "avg(y)")],
)
def test_statistics_of_a_table_point_to_bootstrap(statement, aggregate):
    with pytest.raises(BertqlError) as caught:
        parse(statement, {})
    assert f"BOOTSTRAP table USING ({aggregate})" in caught.value.hint
