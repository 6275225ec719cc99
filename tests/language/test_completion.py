from types import SimpleNamespace

import pytest

from bertql.language.completion import Suggestion, complete

NAMES = SimpleNamespace(
    collections=lambda: [
        SimpleNamespace(name="en", parts=["words", "tokens", "contexts"]),
        SimpleNamespace(name="no", parts=["words"]),
    ],
    table_names=lambda: ["dictionary"],
    model_aliases=lambda: ["base", "big"],
    label_columns=lambda collection: ["word", "upos", *["Use type"] * (collection == "no")],
    words=lambda collection: {"en": ["the", "can't", "cake"], "no": ["kake"]}.get(collection, []),
)


def offered(text):
    return [suggestion.text for suggestion in complete(text, NAMES, ["word"])]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("near", ["NEAREST"]),
        ("SELECT 1; EXPLAIN re", ["READ", "RETRIEVE"]),
        ("SHOW ", ["COLLECTION", "COLLECTIONS", "MODELS", "TABLES"]),
        ("NEAREST ", ["en", "no", "MEAN"]),
        ("NEAREST no t", ["TO"]),
        ('NEAREST no TO en:"cake" t', ["TITLE", "TOP"]),
        ('NEAREST no TO en:"cake" d', []),
        ("MATCH en.tokens TO en d", ["DETAIL"]),
        ("MATCH en TO en METRIC ", ["COSINE", "CSLS", "EUCLIDEAN"]),
        ("RETRIEVE no FROM en USING ", ["en", "no", "dictionary"]),
        ("INGEST ", []),
        ("INGEST en FROM 'a' CONTEXT 2 l", ["LINE", "LINES"]),
        ("NEAREST en.", ["words", "tokens", "contexts"]),
        ("NEAREST no@base.", ["words"]),
        ("NEAREST en@b", ["base", "big"]),
        ("VECTORS en MODEL base, ", ["base", "big"]),
        ("USE MODEL ", ["base", "big"]),
        ("NEAREST (en.tokens ONE PER ", ["word", "upos"]),
        ("PROBE en FOR u", ["upos"]),
        ("PROBE en FOR upos fol", ["FOLDS"]),
        ("PROBE no FOR upos FOLDS 5 BY us", ['"Use type"']),
        ("NEAREST (en WHERE count betw", ["BETWEEN"]),
        ("NEAREST (en WHERE count > (1)) t", ["TO"]),
        ("NEAREST no TO en:$w", ["$word"]),
        ("SELECT * FROM ", ["dictionary", "en.words", "en.tokens", "en.contexts", "no.words"]),
        ("SELECT * FROM (nea", ["NEAREST"]),
        ("SELECT * FROM (NEAREST no TO en sh", ["SHIFT"]),
        ("SELECT * FROM (NEAREST no TO en) wh", ["WHEN", "WHERE"]),
        ("RETRIEVE no FROM en USING (sel", ["SELECT"]),
        ("RETRIEVE no FROM en USING (SELECT * FROM d", ["dictionary"]),
        ("RETRIEVE no FROM en USING (SELECT * FROM (READ PAIRS 'a' r", ["REVERSED"]),
        ("RETRIEVE no FROM en USING (SELECT 1) la", ["LAYER"]),
        ('NEAREST no TO en:"Ca', ["can't\"", 'cake"']),
        ("NEAREST no TO en:'can", ["can''t'"]),
        ('NEAREST en TO NO@base:"', ['kake"']),
        ('NEAREST en TO nothing:"', []),
        ("NEAREST TO TO TO TO ", []),
        ("-- near", []),
        ("/* near", []),
    ],
)
def test_suggestions(text, expected):
    assert offered(text) == expected


def test_a_suggestion_replaces_what_was_typed():
    assert complete("near", NAMES) == [Suggestion("NEAREST", "keyword", 4)]
    assert complete("VECTORS en:'can''", NAMES) == [Suggestion("can''t'", "word", 5)]


def test_paths_complete_inside_other_strings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "corpora").mkdir()
    for name in ("corpora/news.txt", "notes.txt", ".hidden"):
        (tmp_path / name).touch()
    assert offered('INGEST en FROM "') == ["corpora/", 'notes.txt"']
    assert complete('INGEST en FROM "corpora/ne', NAMES) == [Suggestion('news.txt"', "file", 2)]
    assert offered('INGEST en FROM "missing/') == []


def test_no_half_typed_statement_fails():
    script = (
        "ASSERT (SELECT a.b FROM (NEAREST (en.tokens@base ONE PER word WHERE f(x) = 'a''b') TO en:\"x\" - MEAN(en) "
        "SHIFT procrustes((SELECT $w)), mean(en, no) LAYER 0..3)) 'm'; )) . @ : \"; /* c */"
    )
    for end in range(len(script) + 1):
        offered(script[:end])
        offered(script[end:])
