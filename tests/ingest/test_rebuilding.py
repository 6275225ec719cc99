"""Repeated, replaced, interrupted and racing builds."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from plain_forward import assert_close, plain_tiny
from tiny_models import save_tiny_model

import bertql
from bertql import BertqlError
from bertql.ingest import encoding

OPTIONS = "CONTEXT LINES PRECISION float32"
WRITER = """
import os, signal, sys
import bertql
from bertql.encoder import encoder
from bertql.ingest import encoding

store, model, kill = sys.argv[1:]
encoding.CHECKPOINT_SECONDS, encoder.CPU_BATCH_PIECES = 0, 100
finish = encoding.EncodingPass._finish

def finish_or_die(self, *arguments):
    if kill and self.state.tokens_done > 100:
        self._flush()  # rows that no checkpoint knows of
        os.kill(os.getpid(), signal.SIGKILL)
    finish(self, *arguments)

encoding.EncodingPass._finish = finish_or_die
with bertql.connect(store, device="cpu") as db:
    print("ready", flush=True)
    sys.stdin.read()
    db.query('USE MODEL $m; INGEST c FROM "c.txt" CONTEXT LINES PRECISION float32', m=model)
"""


def start_writer(store, model, kill=""):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([sys.executable, "-c", WRITER, str(store), model, kill], text=True, **pipes)


def leftovers(db):
    published = {table for collection in db.collections() for table in collection.tables.values()}
    return [path.name for path in (*db.path.glob("*.lance"), *db.path.glob("builds/*")) if path.stem not in published]


def assert_equals_a_plain_pass(c, plain):
    words, tokens = c.column("SELECT word FROM c.tokens ORDER BY id"), c.plain_tokens(plain)
    assert c.column("SELECT id FROM c.tokens") == list(range(int(c.property("corpus_tokens"))))
    assert_close(c.vectors("c.tokens"), tokens)
    static = [tokens[[other == word for other in words]].mean(axis=0) for word in c.column("SELECT word FROM c.words")]
    assert_close(c.vectors("c.words"), static)
    assert leftovers(c.db) == []


@pytest.fixture
def interrupt(c, lines, monkeypatch):
    """Starts a build with a checkpoint after every batch, and presses Ctrl-C in the middle of one."""
    monkeypatch.setattr("bertql.encoder.encoder.CPU_BATCH_PIECES", 100)
    monkeypatch.setattr("bertql.encoder.encoder.GPU_BATCH_PIECES", 100)
    monkeypatch.setattr("bertql.ingest.shards.SHARD_CONTEXTS", 15)
    c.db._session.reporter.quiet = False

    def finish_or_stop(self, *arguments, finish=encoding.EncodingPass._finish):
        if self.state.tokens_done > 150:
            self._flush()  # rows that no checkpoint knows of
            raise KeyboardInterrupt
        finish(self, *arguments)

    def run(options=OPTIONS, seconds=0):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(encoding, "CHECKPOINT_SECONDS", seconds)
            patch.setattr(encoding.EncodingPass, "_finish", finish_or_stop)
            c.ingest(lines, options)

    return run


def test_a_repeat_does_nothing_and_other_inputs_need_replace(c, lines):
    c.ingest(lines[:3])
    built = c.db.collections()
    Path("c.txt").rename("renamed.txt")
    c.db.query('INGEST c FROM "renamed.txt" CONTEXT LINES; INGEST c FROM "renamed.txt" REPLACE CONTEXT LINES')
    for other, options, cause in [(lines[:4], "", "data"), (lines[:3], "POOL max LAYER 1", "layers and pool")]:
        with pytest.raises(BertqlError, match=rf"other inputs \({cause}\)"):
            c.ingest(other, f"CONTEXT LINES {options}")
    assert c.db.collections() == built and leftovers(c.db) == []

    c.ingest(lines[:4], "CONTEXT LINES REPLACE")
    assert c.column("SELECT text FROM c.contexts") == lines[:4] and leftovers(c.db) == []
    c.db.query("DROP COLLECTION c")
    assert c.db.collections() == [] and leftovers(c.db) == []


def test_a_changed_model_folder_is_noticed(c, lines, tmp_path):
    c.db.query("USE MODEL $m", m=save_tiny_model("bert-cased", tmp_path / "model"))
    c.ingest(lines[:3], OPTIONS)
    folder = save_tiny_model("bert-cased", tmp_path / "model", seed=1)
    with pytest.raises(BertqlError, match=r"other inputs \(weights\)"):
        c.ingest(lines[:3], OPTIONS)
    with bertql.connect(c.db.path, quiet=True) as later, pytest.raises(BertqlError, match="no longer holds the model"):
        later.query('NEAREST c TO c:"a [cake]"')
    c.ingest(lines[:3], f"{OPTIONS} REPLACE")
    assert_equals_a_plain_pass(c, plain_tiny(folder))


def test_an_interrupted_replace_keeps_the_old_collection_and_resumes(c, lines, interrupt, tiny_model, capsys):
    c.ingest(["old text"])
    for _ in range(2):
        interrupt(f"{OPTIONS} REPLACE")
        assert c.column("SELECT word FROM c.tokens") == ["old", "text"]
    capsys.readouterr()
    c.ingest(lines, f"{OPTIONS} REPLACE")
    assert "resuming at" in capsys.readouterr().err
    assert_equals_a_plain_pass(c, plain_tiny(tiny_model()))


@pytest.mark.parametrize(
    "damage",
    [
        lambda store: next(store.glob("builds/*/*/checkpoint.pt")).write_bytes(b"cut short"),
        lambda store: shutil.rmtree(next(store.glob("*_tokens.lance"))),
    ],
)
def test_a_build_whose_checkpoint_is_unusable_starts_over(c, lines, interrupt, tiny_model, damage):
    interrupt()
    damage(c.db.path)
    c.ingest(lines, OPTIONS)
    assert_equals_a_plain_pass(c, plain_tiny(tiny_model()))


def test_only_a_checkpoint_outlives_an_interruption_until_drop_or_another_build(c, interrupt):
    interrupt(seconds=1000)
    assert leftovers(c.db) == []
    for statement in ("DROP COLLECTION c", 'INGEST c FROM "c.txt" LIMIT 1'):
        interrupt()
        assert c.db.collections() == [] and leftovers(c.db)
        c.db.query(statement)
        assert leftovers(c.db) == []


@pytest.mark.skipif(sys.platform == "win32", reason="there is no SIGKILL")
def test_a_killed_build_publishes_nothing_and_resumes(c, lines, tiny_model, capsys):
    Path("c.txt").write_text("\n".join(lines))
    writer = start_writer(c.db.path, tiny_model(), kill="yes")
    _, messages = writer.communicate("")
    assert writer.returncode == -signal.SIGKILL, messages
    assert c.db.collections() == []
    c.db._session.reporter.quiet = False
    c.ingest(lines, OPTIONS)
    assert "resuming at" in capsys.readouterr().err
    assert_equals_a_plain_pass(c, plain_tiny(tiny_model()))


def test_of_two_processes_racing_on_one_name_one_builds(c, lines, tiny_model):
    Path("c.txt").write_text("\n".join(lines))
    with start_writer(c.db.path, tiny_model()) as first, start_writer(c.db.path, tiny_model()) as second:
        assert first.stdout.readline() == second.stdout.readline() == "ready\n"
        first.stdin.close()
        second.stdin.close()
        messages = first.stderr.read() + second.stderr.read()
    assert (first.returncode, second.returncode) == (0, 0), messages
    assert (messages.count("tokens kept"), messages.count("already built")) == (1, 1)
    assert len(c.db.collections()) == 1
    assert_equals_a_plain_pass(c, plain_tiny(tiny_model()))
