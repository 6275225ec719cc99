"""A resumed build reads its source again only if that may have changed."""

import os
from pathlib import Path

import pytest
from building import assert_same, contents, in_small_steps, leftovers, stop_after

from bertql.build.builder import Builder

BUILD = 'INGEST {} FROM "c.csv" CONTEXT LINES PRECISION float32 {}'.format


@pytest.fixture
def interrupt(empty_db, lines, monkeypatch):
    """Stops a build of `c`. It gives a function that resumes it, checks it, and says whether the source was read."""
    in_small_steps(monkeypatch)
    rows = [f'{number},"{line}"' for number, line in enumerate(lines[:25])]
    Path("c.csv").write_text("\n".join(["n,text", *rows, "99,"]) + "\n", encoding="utf-8")
    readings, save_shards = [], Builder.save_shards

    def resume(clauses):
        monkeypatch.setattr(Builder, "save_shards", lambda *all: readings.append(1) or save_shards(*all))
        empty_db._session.reporter.quiet = False
        empty_db.query(BUILD("c", clauses))
        was_read = bool(readings)
        empty_db.query(BUILD("whole", clauses))
        assert_same(contents(empty_db.path, "c"), contents(empty_db.path, "whole"))
        assert leftovers(empty_db) == []
        return was_read

    def run(clauses=""):
        with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
            stop_after(2, patch)
            empty_db.query(BUILD("c", clauses))
        return lambda changed=clauses: resume(changed)

    return run


def test_an_unchanged_file_is_not_read_again_and_its_notes_are_kept(interrupt, empty_db, capsys):
    resume = interrupt("WHERE n <> 3")
    assert "contexts with" in str(empty_db.query("EXPLAIN " + BUILD("c", "WHERE n <> 3"))["detail"])
    assert not resume()
    said = capsys.readouterr().err
    assert "c: resuming at" in said and "c: 1 row without text left out" in said


def test_an_edit_is_seen_even_if_it_keeps_the_size_and_the_date(interrupt, empty_db):
    resume, path = interrupt(), Path("c.csv")
    before = path.stat()
    path.write_text(path.read_text().replace('1,"', '7,"'))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert resume()


def test_a_file_that_was_only_touched_is_read_again_and_still_resumes(interrupt, capsys):
    resume = interrupt()
    Path("c.csv").touch()
    assert resume() and "c: resuming at" in capsys.readouterr().err


def test_another_condition_reads_it_again(interrupt):
    assert interrupt("WHERE n <> 3")("WHERE n <> 4")


@pytest.mark.parametrize("define", ["CREATE OR REPLACE TEMP MACRO m() AS {}", "CREATE OR REPLACE TABLE t AS SELECT {}"])
def test_so_does_a_condition_that_reads_something_else(interrupt, empty_db, define):
    empty_db.query(define.format(3))
    resume = interrupt("WHERE n <> m()" if "MACRO" in define else "WHERE n NOT IN (FROM t)")
    empty_db.query(define.format(4))
    assert resume()


@pytest.mark.parametrize("pattern", ["builds/*/*/first-pass/*2.work-tokens.parquet", "*_contexts.lance/data/*"])
def test_a_damaged_copy_is_not_used(interrupt, empty_db, pattern):
    resume = interrupt()
    path = next(empty_db.path.glob(pattern))
    path.write_bytes(bytes(path.stat().st_size))
    assert resume()
