"""Repeated, replaced and interrupted builds."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from building import assert_same, contents, leftovers, stop_after
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from plain_forward import assert_close, plain_tiny
from tiny_models import save_tiny_model

import bertql
from bertql import BertqlError
from bertql.build.checkpoint import Checkpoint
from bertql.build.sums import Sums

OPTIONS = "CONTEXT LINES PRECISION float32"


def assert_equals_a_plain_pass(c, plain):
    words, tokens = c.column("SELECT word FROM c.tokens ORDER BY id"), c.plain_tokens(plain)
    assert c.column("SELECT id FROM c.tokens") == list(range(int(c.property("corpus_tokens"))))
    assert_close(c.vectors("c.tokens"), tokens)
    static = [tokens[[other == word for other in words]].mean(axis=0) for word in c.column("SELECT word FROM c.words")]
    assert_close(c.vectors("c.words"), static)
    assert leftovers(c.db) == []


@pytest.fixture
def interrupt(c, lines, monkeypatch):
    """Starts a build with a checkpoint after every batch, and presses Ctrl-C just before the fourth is saved."""
    monkeypatch.setattr("bertql.encoder.encoder.CPU_BATCH_PIECES", 100)
    monkeypatch.setattr("bertql.encoder.encoder.GPU_BATCH_PIECES", 100)
    monkeypatch.setattr("bertql.build.shards.SHARD_CONTEXTS", 15)
    c.db._session.reporter.quiet = False

    def run(options=OPTIONS, seconds=0):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr("bertql.build.workload.CHECKPOINT_SECONDS", seconds)
            stop_after(0 if seconds else 3, patch)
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
        lambda store: next(store.glob("builds/*/*/checkpoint.json")).write_bytes(b'{"cut": '),
        lambda store: [path.write_bytes(b"cut short") for path in store.glob("builds/*/*/*.sums")],
        lambda store: [path.unlink() for path in store.glob("builds/*/*/*.sums")],
        lambda store: shutil.rmtree(next(store.glob("*_tokens.lance"))),
        lambda store: [path.write_bytes(b"cut short") for path in store.glob("*_tokens.lance/data/*")],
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


def test_a_checkpoint_from_other_shards_is_not_resumed(c, lines, interrupt, tiny_model, monkeypatch):
    interrupt()
    monkeypatch.setattr("bertql.build.shards.SHARD_CONTEXTS", 4)
    c.ingest(lines, OPTIONS)
    assert_equals_a_plain_pass(c, plain_tiny(tiny_model()))


@pytest.mark.parametrize("batch_seconds", [7, 35])
def test_checkpoints_are_under_a_minute_apart_and_no_closer_than_need_be(c, lines, monkeypatch, batch_seconds):
    batches, saved_at = [], [0]

    def now():
        return batch_seconds * len(batches)

    monkeypatch.setattr("bertql.encoder.encoder.CPU_BATCH_PIECES", 30)
    monkeypatch.setattr("bertql.encoder.encoder.GPU_BATCH_PIECES", 30)
    monkeypatch.setattr("bertql.build.encoding.time", SimpleNamespace(monotonic=now))
    monkeypatch.setattr(Sums, "add", lambda *given, add=Sums.add: batches.append(add(*given)))
    monkeypatch.setattr(Checkpoint, "save", lambda *_, **__: saved_at.append(now()))
    c.ingest(lines, "CONTEXT LINES LAYER 0")
    *gaps, last = np.diff([*saved_at, now()])
    assert min(gaps) >= 30 and max(*gaps, last) < 60


@settings(max_examples=8, phases=[Phase.generate], suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    options=st.sampled_from(["OCCURRENCES 2 KEEP 60", "VOCAB 20 KEEP 1 PER word"]),
    shard=st.integers(1, 14),
    batch=st.integers(1, 400),
    write=st.integers(5_000, 100_000),
    seconds=st.sampled_from([0, 1000]),
)
def test_results_do_not_depend_on_batch_or_shard_size(c, lines, options, shard, batch, write, seconds):
    lines = [*lines[:5], "\x01", "the ωω \x01", " ".join(lines[5:20]), *lines[20:26], "\x01 a"]
    usual = "usual_" + options.split()[0].lower()
    Path("c.txt").write_text("\n".join(lines), encoding="utf-8")
    build = f'FROM "c.txt" {OPTIONS} {options}'
    c.db.query(f"DROP COLLECTION IF EXISTS c; INGEST {usual} {build}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("bertql.build.shards.SHARD_CONTEXTS", shard)
        patch.setattr("bertql.encoder.encoder.CPU_BATCH_PIECES", batch)
        patch.setattr("bertql.build.writing.WRITE_BYTES", write)
        patch.setattr("bertql.build.workload.CHECKPOINT_SECONDS", seconds)
        c.db.query(f"INGEST c {build}")
    assert_same(contents(c.db.path, "c"), contents(c.db.path, usual))
