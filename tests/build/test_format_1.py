"""Statements that repeat a build of release 0.2.0."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest

import bertql
from bertql import BertqlError

FIXTURE = Path(__file__).parents[1] / "store" / "format1"
FIELDS = ("name", "model", "verb", "options", "layers", "tables", "counts", "created", "origin")


def make_format_1(c, contents, name="c", wordlist=None, word_counts=None):
    """Rewrites the catalog as if that release had built the collection from contexts with these contents."""
    path = c.db.path / "catalog.json"
    catalog, old = json.loads(path.read_text()), json.loads((FIXTURE / "catalog.json").read_text())["collections"][0]
    [entry] = [{field: entry[field] for field in FIELDS} for entry in catalog["collections"] if entry["name"] == name]
    entry["options"] = {option: entry["options"][option] for option in old["options"]}
    entry["tables"] = {kind: table for kind, table in entry["tables"].items() if kind in old["tables"]}
    entry["counts"] = {kind: count for kind, count in entry["counts"].items() if kind in old["counts"]}
    inputs = json.dumps(
        [entry["verb"], entry["model"]["revision"], entry["options"], wordlist, word_counts], sort_keys=True
    )
    entry["fingerprint"] = hashlib.sha256((inputs + "".join(map(ascii, contents))).encode()).hexdigest()
    catalog["collections"] = [entry if other["name"] == name else other for other in catalog["collections"]]
    for other in catalog["collections"]:
        other.pop("digest", None)
    path.write_text(json.dumps(catalog | {"format": 1}))


def plain(*texts):
    return [(number, 0, text, None, None, None) for number, text in enumerate(texts)]


def test_repeating_the_fixtures_build_needs_no_model_and_changes_no_file(tmp_path, monkeypatch, capsys):
    def unavailable(_model):
        raise BertqlError("cannot load example/tiny")

    monkeypatch.setattr("bertql.encoder.loading.default_prefix", unavailable)
    monkeypatch.chdir(tmp_path)
    store = shutil.copytree(FIXTURE, tmp_path / "store")
    Path("two.txt").write_text("We ate the cake.\nThe cake was good.\n")
    with bertql.connect(store) as db:
        db.query('INGEST en FROM "two.txt" CONTEXT LINES LAYER 0..1')
        assert "already built" in capsys.readouterr().err
        Path("two.txt").write_text("We ate the pie.\n")
        with pytest.raises(BertqlError, match=r"other inputs \(data\)"):
            db.query('INGEST en FROM "two.txt" CONTEXT LINES LAYER 0..1')
    assert (store / "catalog.json").read_bytes() == (FIXTURE / "catalog.json").read_bytes()


@pytest.mark.parametrize(
    ("family", "text", "options", "wordlist", "cause"),
    [
        ("gpt2", "a cake", "", None, "a causal model now reads a line break first"),
        ("gpt2", "a cake", 'PREFIX ""', None, None),
        ("bert-cased", "I am", 'LANGUAGE "tr"', None, "letter case"),
        ("bert-cased", "a cake", 'LANGUAGE "tr"', None, None),
        ("bert-cased", "a a cake", 'VOCAB 1 WORDLIST "list.txt"', ["cake"], "listed words that were left out"),
        ("bert-cased", "a a cake", 'VOCAB 2 WORDLIST "list.txt"', ["cake"], None),
    ],
)
def test_a_repeat_asks_for_replace_only_where_vectors_would_change(
    c, tiny_model, family, text, options, wordlist, cause
):
    Path("list.txt").write_text("cake\n")
    c.db.query("USE MODEL $m", m=tiny_model(family))
    c.ingest([text], f"LAYER 0 {options}")
    make_format_1(c, plain(text), wordlist=wordlist)
    if cause:
        with pytest.raises(BertqlError, match=rf"{cause}.*\n(.*\n)*.*Add REPLACE"):
            c.ingest([text], f"LAYER 0 {options}")
    else:
        c.ingest([text], f"LAYER 0 {options}")
    assert [(old.format, old.options["prefix"]) for old in c.db.collections()] == [(1, "")]


def test_other_sentence_boundaries_are_named(c):
    c.ingest(["We ate (a lot. We sang."], "LAYER 0 CONTEXT LINES")
    catalog = c.db.path / "catalog.json"
    catalog.write_text(catalog.read_text().replace('"lines"', '"sentences"'))
    make_format_1(c, plain("We ate (a lot. We sang."))
    with pytest.raises(BertqlError, match="sentence boundaries"):
        c.db.query('INGEST c FROM "c.txt" LAYER 0 CONTEXT 1 SENTENCES')


@pytest.mark.parametrize("family", ["bert-cased", "bert-uncased"])
def test_a_spelling_matters_to_a_cased_model_alone(c, tiny_model, family, said):
    c.db.query("USE MODEL $m", m=tiny_model(family))
    c.ingest(["Oslo"], "LAYER 0")
    c.db.query("ISOLATE x FROM c LAYER 0")
    make_format_1(c, [(0, 0, " oslo", {}, [(1, 5)], None)], "x", word_counts={"oslo": 1})
    if family == "bert-cased":
        with pytest.raises(BertqlError, match="as the corpus spells them"):
            c.db.query("ISOLATE x FROM c LAYER 0")
    else:
        c.db.query("ISOLATE x FROM c LAYER 0")
        assert "x: already built" in said()


@pytest.mark.parametrize("statement", ["CHECK c", "INGEST c FROM (SELECT 'a pie' AS text) APPEND"])
def test_the_hint_for_what_was_never_stored_is_a_statement_that_stores_it(c, statement):
    c.ingest(
        ["a cake", "b"], 'CONTEXT LINES LAYER 1, 3 KEEP 2 PER word OCCURRENCES 9 LANGUAGE "no" WHERE length(text) > 1'
    )
    (built,) = c.db.collections()
    make_format_1(c, plain("a cake"))
    with pytest.raises(BertqlError, match="earlier release") as refusal:
        c.db.query(statement)
    c.db.query(refusal.value.hint.partition(": ")[2])
    (rebuilt,) = c.db.collections()
    assert (rebuilt.format, rebuilt.fingerprint) == (2, built.fingerprint)
    c.db.query(statement)
