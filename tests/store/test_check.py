"""CHECK, and the order in which files reach the disk."""

import os
import re
import shutil
from pathlib import Path

import pytest

import bertql
from bertql import BertqlError

BUILD = "INGEST c FROM (SELECT 'We ate the cake.' AS text) LAYER 0"


@pytest.fixture
def store(empty_db):
    Path("v.vec").write_text("a 1 2\nb 3 4\n")
    empty_db.query(f'{BUILD}; INDEX c.tokens; IMPORT v FROM "v.vec"; SELECT 42 AS answer INTO kept')
    return empty_db


def flip(path, place=None):
    content = bytearray(path.read_bytes())
    content[len(content) // 2 if place is None else place] ^= 1
    path.write_bytes(content)


def test_a_sound_store_passes(store):
    assert [tuple(row.values()) for row in store.query("CHECK")] == [
        ("c", "collection", "tiny", "ok"),
        ("v", "collection", "imported", "ok"),
        ("kept", "result", None, "ok"),
    ]
    assert store.query("CHECK kept")["name"] == ["kept"]
    with pytest.raises(BertqlError, match="no collection nothing"):
        store.query("CHECK nothing")


def test_one_flipped_byte_is_found_in_any_file(store):
    files = [path for path in store.path.glob("*/**/*") if path.is_file() and path.stat().st_size]
    files = [path for path in files if path.name != "latest_version_hint.json" and path.parent.name != "locks"]
    assert {path.parent.name for path in files} >= {"data", "_versions", "results"}
    assert any("_indices" in path.parts for path in files)
    for path in files:
        flip(path, place := path.stat().st_size - 9)
        with pytest.raises(
            BertqlError, match=f"is damaged: {re.escape(str(path.relative_to(store.path)))} has changed"
        ):
            store.query("CHECK")
        flip(path, place)
    store.query("CHECK")


@pytest.mark.parametrize("damage", [b"", b'{"version":1}', b'{"version":9}'])
def test_the_one_file_without_a_digest_does_not_matter(store, damage):
    before = list(store.query("VECTORS c.tokens"))
    for path in store.path.glob("*.lance/_versions/*.json"):
        path.write_bytes(damage)
    with bertql.connect(store.path, quiet=True) as later:
        assert list(later.query("CHECK; VECTORS c.tokens")) == before


@pytest.mark.parametrize("after", ['"pool": "', '"corpus_tokens": ', '"aliases": {\n  "'])
def test_a_changed_catalog_is_found(store, after):
    catalog = store.path / "catalog.json"
    flip(catalog, catalog.read_text().index(after) + len(after))
    with pytest.raises(BertqlError, match=r"catalog.json ha(s|ve) changed"):
        store.query("CHECK")


@pytest.mark.parametrize(
    ("files", "damage"),
    [
        ("c_*_words.lance/data/*", flip),
        ("c_*_tokens.lance", shutil.rmtree),
        ("*/_indices/*/*", flip),
        ("v_*/data/*", flip),
    ],
)
def test_following_the_hint_repairs_the_damage(store, files, damage):
    Path("c.txt").write_text("We ate the cake.")
    store.query('INGEST c FROM "c.txt" LAYER 0 REPLACE; INDEX c.tokens')
    damage(next(store.path.glob(files)))
    store.query("INDEX c.words")  # takes digests, and must not take the damaged file's again
    with bertql.connect(store.path, quiet=True) as later:
        with pytest.raises(BertqlError, match="is damaged") as failure:
            later.query("CHECK")
        later.query(failure.value.hint.rpartition(": ")[2])
        assert set(later.query("CHECK")["status"]) == {"ok"}


def test_a_store_of_format_1_is_read_through_and_says_how_to_get_digests(tmp_path):
    store = shutil.copytree(Path(__file__).parent / "format1", tmp_path / "store")
    with bertql.connect(store, quiet=True) as db:
        assert db.query("CHECK")["status"] == ["no digests"] * 2
        with pytest.raises(BertqlError, match=r'INGEST en FROM "two\.txt" CONTEXT LINES LAYER 0, 1 REPLACE'):
            db.query("CHECK en")
        assert db.query("SELECT * FROM saved INTO saved; CHECK saved")["status"] == ["ok"]
        next(store.glob("*_tokens.lance/data/*")).write_bytes(b"cut short")
        with pytest.raises(BertqlError, match="en is damaged"):
            db.query("CHECK")


@pytest.mark.skipif(os.name == "nt", reason="folders cannot be flushed")
@pytest.mark.parametrize(
    ("statement", "published"), [(BUILD, "catalog.json"), ("SELECT 1 INTO r", "results/r.parquet")]
)
def test_data_is_flushed_before_the_rename_and_the_folder_after(empty_db, monkeypatch, statement, published):
    events, path = [], empty_db.path / published

    def fsync(descriptor, original=os.fsync):
        events.append(os.fstat(descriptor).st_ino)
        original(descriptor)

    def replace(draft, target, original=os.replace):
        events.append(Path(target))
        original(draft, target)

    monkeypatch.setattr(os, "fsync", fsync)
    monkeypatch.setattr(os, "replace", replace)
    empty_db.query(statement)
    rename = len(events) - events[::-1].index(path)
    assert {file.stat().st_ino for file in [path, *empty_db.path.glob("*.lance/**")]} <= set(events[:rename])
    assert path.parent.stat().st_ino in events[rename:]
