"""Real processes that are killed, race each other, or run out of disk.

$BERTQL_KILLS is the number of times that a build gets kill -9. It gets Ctrl-C half as often.
"""

import os
import random
import re
import shutil
import signal
import sys
import time
from collections import Counter
from functools import partial
from itertools import cycle

import pytest
from building import (
    Child,
    after_intervals,
    assert_same,
    contents,
    die_after_cloning,
    die_after_intervals,
    die_after_the_catalog,
    die_before_the_catalog,
    die_while_removing_tables,
    fill_the_disk_while_resuming,
    in_small_steps,
    leftovers,
    limit_file_size,
    press_ctrl_c_inside_duckdb,
    rows_checkpointed,
    with_a_long_line,
)
from tiny_models import demo_lines

import bertql
from bertql.store.store import Store

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs signals, forks and resource limits")

KILLS = int(os.environ.get("BERTQL_KILLS", 2))
BUILD = "USE MODEL $model; INGEST {} FROM $text CONTEXT LINES PRECISION float32 REPLACE".format
OLD = "INGEST c FROM (SELECT 'old text' AS text) REPLACE"


@pytest.fixture(scope="module")
def inputs(tmp_path_factory, tiny_model):
    text = tmp_path_factory.mktemp("text") / "c.txt"
    text.write_text(with_a_long_line(demo_lines("en")[:40]), encoding="utf-8")
    return {"model": tiny_model(), "text": str(text)}


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory, inputs):
    with bertql.connect(tmp_path_factory.mktemp("undisturbed"), device="cpu", quiet=True) as db:
        db.query(BUILD("c"), **inputs)
    return contents(db.path, "c")


@pytest.fixture
def child(empty_db, inputs):
    return lambda script=None, prepare=in_small_steps: Child(empty_db.path, script or BUILD("c"), prepare, **inputs)


@pytest.fixture
def finish(empty_db, inputs, undisturbed, monkeypatch, capsys):
    """Runs the build to its end here, checks it, and gives what it said."""

    def run(db=empty_db):
        monkeypatch.setattr("bertql.build.shards.SHARD_CONTEXTS", 10)
        db._session.reporter.quiet = False
        capsys.readouterr()
        db.query(BUILD("c"), **inputs)
        assert_same(contents(db.path, "c"), undisturbed)
        assert leftovers(db) == []
        return capsys.readouterr().err

    return run


def test_a_build_survives_kills_and_ctrl_c_at_random_moments(empty_db, child, finish, undisturbed, capsys):
    """Some builds are resumed by the next process to be killed, and some are finished and checked at once."""
    store, chance, outcomes = empty_db.path, random.Random(0), Counter()
    timed, started = child().go(), time.monotonic()
    assert timed.result()[0] == "done"
    seconds = time.monotonic() - started
    signals, old = [signal.SIGKILL] * KILLS + [signal.SIGINT] * -(-KILLS // 2), None
    while signals:
        if old is None:
            empty_db.query(OLD)
            old = contents(store, "c")
        saved, victim = rows_checkpointed(store), child().go()
        victim.process.join(chance.uniform(0, seconds))
        if victim.process.is_alive():
            os.kill(victim.process.pid, signals[-1])
        ending, said = victim.result()
        assert ending in ("done", "killed" if signals[-1] == signal.SIGKILL else "interrupted")
        found = contents(store, "c")
        is_published = found[0] != old[0]
        stage = "published" if is_published else "with a checkpoint" if rows_checkpointed(store) else "without one"
        outcomes[f"{ending}, {stage}"] += 1
        assert_same(found, undisturbed if is_published else old)
        assert is_published or rows_checkpointed(store) >= saved
        if ending == "done":
            assert ("resuming" in said) == bool(saved)
            seconds *= 0.98
        else:
            signals.pop()
        if is_published or not signals or chance.random() < 0.3:
            resumes = not is_published and rows_checkpointed(store) > 0
            assert ("resuming" in finish()) == resumes
            old = None
    if "BERTQL_KILLS" in os.environ:
        with capsys.disabled():
            print(*(f"{count} {outcome}" for outcome, count in sorted(outcomes.items())), sep="\n")


def test_an_append_survives_a_kill_at_each_of_its_stages(empty_db, inputs, child, tmp_path):
    """Each attempt is killed later than the last, and finds what that one left."""
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts" / "a.txt").write_text("old text\nthe cake\n")
    shutil.copy(inputs["text"], tmp_path / "parts" / "b.txt")
    options, append = "CONTEXT LINES PRECISION float32", f'INGEST c FROM "{tmp_path}/parts/b.txt" APPEND'
    empty_db.query(f'INGEST whole FROM "parts" {options}; INGEST c FROM "parts/a.txt" {options}')
    old, whole = contents(empty_db.path, "c"), contents(empty_db.path, "whole")
    for kill in (partial(die_after_intervals, 2), die_after_cloning, die_before_the_catalog, die_after_the_catalog):
        assert child(append, kill).go().result()[0] == "killed"
        assert_same(contents(empty_db.path, "c"), whole if kill is die_after_the_catalog else old)
        empty_db.query("CHECK")
    empty_db.query(append)
    assert_same(contents(empty_db.path, "c"), whole)
    assert leftovers(empty_db) == []


def test_ctrl_c_that_a_library_reports_as_its_own_error_is_an_interruption(empty_db, child):
    assert child(prepare=press_ctrl_c_inside_duckdb).go().result()[0] == "interrupted"
    assert leftovers(empty_db) == []


def test_of_writers_on_one_name_one_builds_while_another_name_goes_ahead(empty_db, child, undisturbed):
    writers = [child(BUILD(name)) for name in ("c", "c", "d")]
    endings, said = zip(*[writer.result() for writer in [writer.go() for writer in writers]], strict=True)
    assert endings == ("done",) * 3
    assert sorted("already built" in messages for messages in said[:2]) == [False, True]
    assert "waiting" not in said[2]
    assert sorted(found.name for found in empty_db.collections()) == ["c", "d"] and leftovers(empty_db) == []
    for name in ("c", "d"):
        assert_same(contents(empty_db.path, name), undisturbed)


def test_a_reader_gets_whole_answers_while_another_process_replaces_and_drops(empty_db, child):
    texts = ["cake was old and dry", "cake is new"]
    build = "INGEST c FROM (SELECT '{}' AS text) LAYER 0 REPLACE".format
    empty_db.query(build(texts[0]))
    writer = child(";".join([build(texts[1]), build(texts[0]), "DROP COLLECTION c", build(texts[1])])).go()
    whole = [{"was", "old", "and", "dry"}, {"is", "new"}]
    reads = cycle(['NEAREST c TO c:"cake"', "SELECT word FROM c.words JOIN c.tokens USING (word) WHERE word != 'cake'"])
    while writer.process.is_alive():
        try:
            assert set(empty_db.query(next(reads))["word"]) in whole
        except bertql.BertqlError as error:
            assert re.search("no collection|no table|does not exist", error.message)
    assert writer.result()[0] == "done"
    assert set(empty_db.query('NEAREST c TO c:"cake"')["word"]) == whole[1]


def test_a_drop_that_was_killed_is_finished_by_the_next(empty_db, child):
    empty_db.query(OLD)
    assert child("DROP COLLECTION c", die_while_removing_tables).go().result()[0] == "killed"
    assert empty_db.collections() == [] and leftovers(empty_db)
    empty_db.query("DROP COLLECTION c")
    assert leftovers(empty_db) == []


@pytest.mark.parametrize(
    ("size", "intervals"), [(1000, None), (100_000, 1), (20_000, 1)], ids=["first pass", "sums", "tokens"]
)
def test_a_full_disk_spoils_neither_the_store_nor_the_checkpoint(empty_db, child, finish, size, intervals):
    empty_db.query(OLD)
    old = contents(empty_db.path, "c")
    ending, _ = child(prepare=partial(limit_file_size, size, intervals)).go().result()
    assert ending.startswith("there is no room on the disk")
    assert_same(contents(empty_db.path, "c"), old)
    assert ("resuming" in finish()) == (intervals is not None)


def test_a_disk_that_is_still_full_costs_no_checkpoint_until_drop_frees_it(empty_db, child):
    assert child(prepare=partial(die_after_intervals, 2)).go().result()[0] == "killed"
    saved = rows_checkpointed(empty_db.path)
    assert child(prepare=fill_the_disk_while_resuming).go().result()[0].startswith("there is no room on the disk")
    assert rows_checkpointed(empty_db.path) == saved > 0
    assert child("USE MODEL $model; DROP COLLECTION c", partial(limit_file_size, 0)).go().result()[0] == "done"
    assert leftovers(empty_db) == []


def test_a_full_disk_leaves_an_earlier_result_and_the_catalog_whole(empty_db, child):
    empty_db.query(f"{OLD}; SELECT 1 AS n INTO kept")
    before = {path: path.read_bytes() for path in empty_db.path.rglob("*") if path.is_file()}
    for statement in ("SELECT hash(range) AS n FROM range(10000) INTO kept", "DROP COLLECTION c"):
        ending, _ = child(statement, partial(limit_file_size, 50)).go().result()
        assert "File too large" in ending and "internal" not in ending
    assert {path: path.read_bytes() for path in empty_db.path.rglob("*") if path.is_file()} == before


def test_a_store_moved_during_a_build_resumes_where_it_is(empty_db, inputs, finish, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(bertql.BertqlError, match="was moved or deleted"):
        in_small_steps(patch)
        after_intervals(2, lambda: shutil.move(empty_db.path, tmp_path / "moved"), patch)
        empty_db.query(BUILD("c"), **inputs)
    with bertql.connect(tmp_path / "moved") as moved:
        assert "resuming" in finish(moved)


def test_a_store_moved_just_before_publishing_gets_no_twin(empty_db, tmp_path, monkeypatch):
    def publish(store, *arguments, original=Store.publish):
        store.path.rename(tmp_path / "moved")
        original(store, *arguments)

    monkeypatch.setattr(Store, "publish", publish)
    with pytest.raises(bertql.BertqlError, match="was moved or deleted"):
        empty_db.query(OLD)
    assert not empty_db.path.exists()
