import hashlib
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import bertql
from bertql import BertqlError
from bertql.store.tables import Table

FORMAT_1, FORMAT_2 = (Path(__file__).parent / name for name in ("format1", "format2"))
READS = ["SELECT word FROM en.words", 'NEAREST en TO en:"cake"', "VECTORS en.words", "VECTORS (en.tokens SAMPLE 3)"]


@pytest.fixture
def store(tmp_path):
    return shutil.copytree(FORMAT_1, tmp_path / "store")


def query(store, statement, **options):
    with bertql.connect(store, quiet=True, **options) as db:
        return list(db.query(statement) or ())


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("name", ["moved", "blå 100%25 [a] #1?"])
@pytest.mark.parametrize("fixture", [FORMAT_1, FORMAT_2], ids=lambda path: path.name)
def test_a_store_of_each_format_opens_whole_wherever_it_is_moved(tmp_path, fixture, name):
    store = shutil.copytree(fixture, tmp_path / name)
    before = contents(store)
    assert [row["text"] for row in query(store, "FROM en.contexts")] == ["We ate the cake.", "The cake was good."]
    words = query(store, "VECTORS en.words LAYER 1")
    assert [row["word"] for row in words] == ["cake", "the", "ate", "good", "was", "we"]
    tokens = query(store, "VECTORS en.tokens LAYER 1")
    assert " ".join(row["form"] for row in tokens) == "We ate the cake . The cake was good ."
    cakes = [row["vector"] for row in tokens if row["word"] == "cake"]
    np.testing.assert_allclose(words[0]["vector"], np.mean(cakes, axis=0), atol=0.01)
    mean = query(store, "VECTORS MEAN(en) LAYER 1")[0]["vector"]
    np.testing.assert_allclose(mean, np.mean([row["vector"] for row in words], axis=0), atol=1e-4)
    assert query(store, "FROM saved") == [{"answer": 42}]
    first, *others = [(row["name"], row["model"], row["layers"]) for row in query(store, "SHOW COLLECTIONS")]
    assert first == ("en", "tiny", "0..1")
    assert others == ([("static", "imported", "0")] if fixture == FORMAT_2 else [])
    assert contents(store) == before


def test_what_format_2_adds_is_read_and_agrees_with_its_digests(tmp_path):
    store = shutil.copytree(FORMAT_2, tmp_path / "store")
    assert [row["status"] for row in query(store, "CHECK", read_only=True)] == ["ok"] * 3
    contexts = query(store, "VECTORS en.contexts LAYER 1")
    assert [row["context"] for row in contexts] == ["We ate the cake.", "The cake was good."]
    centred = query(store, "VECTORS en.contexts LAYER 1 SHIFT center")
    np.testing.assert_allclose(centred[0]["vector"], np.negative(centred[1]["vector"]), atol=1e-5)
    assert query(store, 'NEAREST static TO static:"a"')[0]["similarity"] == pytest.approx(0.6)


def test_imported_vectors_of_format_1_have_no_model_and_keep_their_slot(store):
    catalog = json.loads((store / "catalog.json").read_text())
    entry = catalog["collections"][0]
    entry["model"] = {"name": {"location": "", "random": False}, "revision": "", "depth": 0, "width": 8}
    (store / "catalog.json").write_text(json.dumps(catalog))
    with bertql.connect(store) as db:
        (imported,) = db.collections()
    assert (imported.model, imported.width) == (None, 8)
    assert imported.slot == "en_" + hashlib.sha256(b'["en", "", false]').hexdigest()[:10]


def test_writing_to_a_store_of_format_1_leaves_its_collections_as_they_are(store):
    before = query(store, "VECTORS en.tokens LAYER 0..1"), query(store, "SHOW COLLECTION en")
    query(store, "IMPORT v FROM (SELECT 'a' AS word, [1, 2] AS vector)")
    assert json.loads((store / "catalog.json").read_text())["format"] == 2
    assert (query(store, "VECTORS en.tokens LAYER 0..1"), query(store, "SHOW COLLECTION en")) == before
    assert [row["status"] for row in query(store, "CHECK")] == ["no digests", "ok", "no digests"]


def test_a_store_can_be_built_under_any_folder_name(tmp_path, tiny_model):
    with bertql.connect(tmp_path / "blå 100%25 [a] #1?", quiet=True) as db:
        db.query("USE MODEL $m; INGEST blå FROM (SELECT 'a cake' AS text)", m=tiny_model())
        assert db.words("blå") == ["a", "cake"]
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize(
    "statement", ["DROP COLLECTION en", "INGEST x FROM en.contexts", "SELECT 1 INTO x", "DROP TABLE saved"]
)
def test_a_read_only_store_refuses_writes(store, statement):
    before = contents(store)
    with pytest.raises(BertqlError, match="read-only"):
        query(store, statement, read_only=True)
    assert contents(store) == before


@pytest.mark.parametrize("statement", ["DROP COLLECTION en", "INGEST x FROM en.contexts", "SELECT 1 INTO x"])
def test_a_store_without_write_permission_is_read_and_refuses_writes(store, statement, monkeypatch):
    store.chmod(0o555)
    if os.access(store, os.W_OK):  # root may write anywhere
        monkeypatch.setattr(os, "access", lambda path, mode: path != store or mode != os.W_OK)
    before = contents(store)
    assert len(query(store, 'NEAREST en TO en:"cake"')) == 5
    with pytest.raises(BertqlError, match=r"cannot write to the store: .* is read-only"):
        query(store, statement)
    assert contents(store) == before


def test_reading_creates_no_store(tmp_path):
    assert query(tmp_path / "new", "SHOW COLLECTIONS") == []
    assert not (tmp_path / "new").exists()


def test_other_folders_and_files_are_not_stores(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(BertqlError, match="not a bertql store"):
        bertql.connect(tmp_path)
    with pytest.raises(BertqlError, match="is a file"):
        bertql.connect(tmp_path / "notes.txt")
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: "", "damaged"),
        (lambda text: text[:200], "damaged"),
        (lambda text: "[]", "damaged"),
        (lambda text: text.replace('"tables"', '"tablets"'), "damaged"),
        (lambda text: json.dumps(json.loads(text) | {"aliases": []}), "damaged"),
        (lambda text: '{"format": 3, "something": "new"}', "has format 3.*\n.*Upgrade"),
    ],
)
def test_a_damaged_or_newer_catalog_is_refused(store, change, message):
    catalog = store / "catalog.json"
    catalog.write_text(change(catalog.read_text()))
    with pytest.raises(BertqlError, match=message):
        bertql.connect(store)


@pytest.mark.parametrize(
    ("files", "damage"),
    [
        ("*.lance", shutil.rmtree),
        ("*.lance/data/*", Path.unlink),
        ("*.lance/data/*", lambda path: path.write_bytes(path.read_bytes()[:100])),
        ("*.lance/data/*", lambda path: path.write_bytes(bytes(path.stat().st_size))),
        ("*.lance/_versions/*.manifest", lambda path: path.write_bytes(b"")),
    ],
)
def test_a_damaged_table_is_named_and_can_be_dropped(store, files, damage):
    for path in list(store.glob(files)):
        damage(path)
    for statement in READS:
        with pytest.raises(BertqlError, match=r"the table en_\w+ is damaged or missing"):
            query(store, statement)
    query(store, "DROP COLLECTION en")
    assert not list(store.glob("*.lance"))


@pytest.mark.parametrize("statement", READS)
def test_a_reader_sees_a_whole_collection_during_replace_and_drop(empty_db, monkeypatch, statement):
    """The writer strikes after the reader has pinned its catalog and opened a table."""
    build = "INGEST en FROM (SELECT '{}' AS text) LAYER 0 REPLACE".format
    empty_db.query(build("cake was old and dry"))
    pending = []

    def open_then_write(table, *arguments, open_table=Table.__init__):
        open_table(table, *arguments)
        if pending:
            empty_db.query(pending.pop())

    monkeypatch.setattr(Table, "__init__", open_then_write)
    pending.append(build("cake is new or fresh"))
    words = {row["word"] for row in query(empty_db.path, statement)}
    assert not pending and words and words <= {"cake", "is", "new", "or", "fresh"}
    pending.append("DROP COLLECTION en")
    with pytest.raises(BertqlError, match=r"no collection en|does not exist|no table"):
        query(empty_db.path, statement)


def test_a_collections_probe_scores_are_dropped_with_it(db):
    db.query("PROBE en OFFSET 0 LAYER 0; DROP COLLECTION no")
    assert list(db.path.glob("probes/*/*"))
    db.query("DROP COLLECTION en")
    assert not list(db.path.glob("probes/*"))


def test_one_name_exists_under_several_models_and_the_first_is_the_default(empty_db, tiny_model):
    empty_db.query("INGEST en FROM (SELECT 'cake' AS text)")
    empty_db.query("USE MODEL $m AS blank RANDOM; INGEST en FROM (SELECT 'pear' AS text)", m=tiny_model())
    assert query(empty_db.path, "SELECT word FROM en.words") == [{"word": "cake"}]
    assert query(empty_db.path, "DROP COLLECTION en; USE MODEL blank; SELECT word FROM en.words") == [{"word": "pear"}]
