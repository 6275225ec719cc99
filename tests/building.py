"""Builds in processes of their own, and what they leave in a store."""

import json
import multiprocessing
import os
import shutil
import signal
from multiprocessing import forkserver

import lancedb
import numpy as np

import bertql
from bertql.common.progress import Reporter

PATIENCE = 120  # seconds, so that a hang fails the test
# Children are forked from a server that has imported these. LanceDB itself must not be forked.
PRELOADED = [
    "pytest",
    "distributed",
    "transformers.models.auto.modeling_auto",
    "transformers.models.auto.tokenization_auto",
    "transformers.models.bert.modeling_bert",
    "transformers.models.bert.tokenization_bert",
    "bertql.api.connection",
    "bertql.verbs.ingest",
    "bertql.encoder.encoder",
    "bertql.encoder.loading",
    "lance_namespace",
    "pandas",
]


def forking_context():
    multiprocessing.set_forkserver_preload(PRELOADED)
    forkserver.ensure_running()
    return multiprocessing.get_context("forkserver")


class Child:
    """Runs a script when told to `go`, after `prepare()`. Its `result` is how it ended, and what it said."""

    def __init__(self, store, script, prepare=None, cluster=None, **parameters):
        self._pipe, theirs = multiprocessing.Pipe()
        arguments = (theirs, store, script, prepare, cluster, parameters)
        self.process = forking_context().Process(target=_run, args=arguments, daemon=True)
        self.process.start()
        theirs.close()
        assert self._receive() == "ready"

    def go(self):
        self._pipe.send("go")
        return self

    def result(self):
        """The ending is done, interrupted, killed or an error's text."""
        try:
            return self._receive()
        except EOFError, ConnectionResetError:
            return "killed", ""
        finally:
            self.process.kill()
            self.process.join()

    def _receive(self):
        assert self._pipe.poll(PATIENCE)
        return self._pipe.recv()


def _run(pipe, store, script, prepare, cluster, parameters):
    said = []
    Reporter.say = lambda _, message: said.append(message)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if prepare:
        prepare()
    pipe.send("ready")
    try:
        try:
            pipe.recv()
            with bertql.connect(store, device="cpu", cluster=cluster) as db:
                db.query(script, **parameters)
            ending = "done"
        finally:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
    except KeyboardInterrupt:
        ending = "interrupted"
    except bertql.BertqlError as error:
        ending = str(error)
    pipe.send((ending, "\n".join(said)))


def in_small_steps(patch=None):
    """Shards of 10 contexts, batches of 100 pieces, and a checkpoint after each."""
    from bertql.build import shards, workload
    from bertql.encoder import encoder

    change = patch.setattr if patch else setattr
    change(shards, "SHARD_CONTEXTS", 10)
    change(encoder, "CPU_BATCH_PIECES", 100)
    change(workload, "CHECKPOINT_SECONDS", 0)


def after_intervals(intervals, action, patch=None):
    """Calls `action` once, when the next interval's work is in the table and in no checkpoint."""
    from bertql.build.checkpoint import Checkpoint

    counted = []

    def count(self, interval, original=Checkpoint.count):
        counted.append(interval)
        if len(counted) == intervals + 1:
            self._write_rows()
            action()
        original(self, interval)

    (patch.setattr if patch else setattr)(Checkpoint, "count", count)


def stop_after(intervals, patch):
    def press_ctrl_c():
        raise KeyboardInterrupt

    after_intervals(intervals, press_ctrl_c, patch)


def default_prefix(family):
    return "\n" if family == "gpt2" else ""


def contents(store, name):
    """A collection's counts and whole tables, read without bertql."""
    [entry] = [
        entry for entry in json.loads((store / "catalog.json").read_text())["collections"] if entry["name"] == name
    ]
    database = lancedb.connect(store)
    return entry["counts"], {kind: database.open_table(table).to_arrow() for kind, table in entry["tables"].items()}


def assert_same(found, expected):
    """Vectors may differ by float32's rounding."""
    assert found[0] == expected[0] and found[1].keys() == expected[1].keys()
    for kind, table in expected[1].items():
        other, layers = found[1][kind], [name for name in table.column_names if name.startswith("_layer_")]
        assert other.schema == table.schema and other.drop_columns(layers).equals(table.drop_columns(layers))
        for layer in layers:
            np.testing.assert_allclose(*(t[layer].combine_chunks().flatten() for t in (other, table)), atol=2e-4)


def rows_checkpointed(store):
    shards = (
        done for path in store.glob("builds/*/*/checkpoint.json") for done in json.loads(path.read_text())["done"]
    )
    return sum(sum(done.values()) for done in shards)


def leftovers(db):
    """The folders that are not published, and the tables that hold files which none of their rows is in."""
    published = {table for collection in db.collections() for table in collection.tables.values()}
    folders = [path for pattern in ("*.lance", "builds/*", "probes/*") for path in db.path.glob(pattern)]
    return [path.name for path in folders if path.stem not in published or _has_unused_files(db, path.stem)]


def _has_unused_files(db, table):
    fragments = lancedb.connect(db.path).open_table(table).stats()["fragment_stats"]["num_fragments"]
    return len(list(db.path.glob(f"{table}.lance/data/*"))) > fragments


def with_a_long_line(lines):
    """It takes several windows and batches, so a build can stop in the middle of a context."""
    return "\n".join([*lines[:3], " ".join(lines[3:18]), *lines[18:]])


def limit_file_size(size, intervals=None):
    """A write past it fails as on a full disk, from the start or after some intervals."""
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    in_small_steps()
    limit() if intervals is None else after_intervals(intervals, limit)


def fill_the_disk_while_resuming():
    from bertql.build.checkpoint import Checkpoint

    def resume(*arguments, original=Checkpoint.__init__):
        limit_file_size(0)
        original(*arguments)

    in_small_steps()
    Checkpoint.__init__ = resume


def press_ctrl_c_inside_duckdb():
    """DuckDB is then in a call to Python, as it is whenever it reads an Arrow table."""
    from bertql.build import counting

    def stream_tokens(engine, *_arguments):
        engine.create_function("press", lambda: signal.raise_signal(signal.SIGINT), [], "INTEGER", side_effects=True)
        engine.execute("SET threads = 1; SELECT press()").fetchall()

    counting._stream_tokens = stream_tokens


def die(*_arguments):
    os.kill(os.getpid(), signal.SIGKILL)


def die_after_intervals(intervals):
    in_small_steps()
    after_intervals(intervals, die)


def kill_after_intervals(intervals, processes):
    in_small_steps()
    after_intervals(intervals, lambda: [os.kill(process, signal.SIGKILL) for process in processes])


def die_after_cloning():
    from bertql.store.tables import Database

    in_small_steps()
    Database.clone = lambda *arguments, original=Database.clone: die(original(*arguments))


def die_before_the_catalog():
    from bertql.store.catalog import Catalog

    in_small_steps()
    Catalog.with_collection = die


def die_after_the_catalog():
    from bertql.store.store import Store

    in_small_steps()
    Store.publish = lambda *arguments, original=Store.publish: die(original(*arguments))


def die_while_removing_tables():
    def remove(path, original=shutil.rmtree, **options):
        if path.suffix == ".lance":
            die()
        original(path, **options)

    shutil.rmtree = remove


def die_after_saving_sums():
    """The worst moment for a worker: its second interval's files are all there, and the build has not heard of them."""
    from bertql.build.sums import Sums

    saved = []

    def save(self, original=Sums.save):
        saved.append(original(self))
        if len(saved) == 2:
            die()
        return saved[-1]

    Sums.save = save
