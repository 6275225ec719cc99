"""Builds on a real Dask cluster of two worker processes, on loopback only."""

import os
import socket
import sys
from contextlib import contextmanager
from functools import partial
from unittest.mock import patch as patched

import dask
import pytest
from building import (
    Child,
    after_intervals,
    assert_same,
    contents,
    die,
    die_after_intervals,
    die_after_saving_sums,
    forking_context,
    in_small_steps,
    kill_after_intervals,
    leftovers,
    rows_checkpointed,
    stop_after,
    with_a_long_line,
)
from click.testing import CliRunner
from distributed import Client, LocalCluster
from tiny_models import demo_lines

import bertql
from bertql import BertqlError
from bertql.common.progress import Reporter
from bertql.shell.cli import main

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and forks")

BUILD = "USE MODEL $model; INGEST c FROM $text CONTEXT LINES PRECISION float32 OCCURRENCES 5 KEEP 500"


@contextmanager
def loopback_cluster(workers):
    forking_context()
    with (
        patched.dict(os.environ),  # Dask sets OMP_NUM_THREADS here
        dask.config.set({"distributed.worker.multiprocessing-method": "forkserver"}),
        LocalCluster(
            n_workers=workers,
            host="127.0.0.1",
            protocol="tcp://",
            scheduler_port=0,
            processes=True,
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
        ) as cluster,
    ):
        yield cluster


@pytest.fixture(scope="module")
def client():
    with loopback_cluster(2) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture(scope="module")
def inputs(tmp_path_factory, tiny_model):
    text = tmp_path_factory.mktemp("text") / "c.txt"
    text.write_text(with_a_long_line(["the ωω \x01", *demo_lines("en")[:59]]), encoding="utf-8")
    return {"model": tiny_model(), "text": str(text)}


@pytest.fixture(scope="module")
def local(tmp_path_factory, inputs):
    with bertql.connect(tmp_path_factory.mktemp("local"), device="cpu", quiet=True) as db:
        db.query(BUILD, **inputs)
    return contents(db.path, "c")


@pytest.fixture
def build(tmp_path, inputs, local, monkeypatch, client):
    """Builds in small steps, and checks the collection against a local build's."""
    in_small_steps(monkeypatch)
    client.wait_for_workers(2)
    client.run(in_small_steps)

    def run(cluster):
        with bertql.connect(tmp_path / "store", device="cpu", cluster=cluster) as db:
            db.query(BUILD, **inputs)
            assert_same(contents(db.path, "c"), local)
            assert leftovers(db) == []

    return run


def test_the_command_line_builds_the_same_store_on_both_workers(client, inputs, local, tmp_path, monkeypatch):
    monkeypatch.setattr("bertql.build.shards.SHARD_CONTEXTS", 10)
    monkeypatch.setattr("bertql.engine.models.ModelPool.encoder", lambda *_: pytest.fail("loaded the model here"))
    client.wait_for_workers(2)
    executed = partial(client.run, lambda dask_worker: dask_worker.state.executed_count)
    before = executed()
    settings = [f"--set={name}={value}" for name, value in inputs.items()]
    run = CliRunner().invoke(main, [str(tmp_path), "--cluster", client.scheduler.address, *settings, "-c", BUILD])
    assert run.exit_code == 0, run.output
    assert_same(contents(tmp_path, "c"), local)
    assert [count - before[worker] for worker, count in executed().items()] == [1, 1]


def test_spans_are_appended_on_a_cluster(client, tiny_model, tmp_path, monkeypatch):
    monkeypatch.setattr("bertql.build.shards.SHARD_CONTEXTS", 2)
    uses = ["[We] ate cake", "a [pie]", "We [ate] cake", "[a] pie", "We ate [cake]", "[a] pie", "the [pie]"]
    options = "SPAN MARKED PRECISION float32 OCCURRENCES 2..9"
    with bertql.connect(tmp_path, device="cpu", quiet=True) as db:
        script = f"USE MODEL $m; INGEST whole FROM $every {options}; INGEST c FROM $first {options}"
        db.query(script, m=tiny_model(), every=uses * 2, first=uses)
    with bertql.connect(tmp_path, device="cpu", quiet=True, cluster=client) as db:
        db.query("INGEST c FROM $part APPEND; INGEST c FROM $rest APPEND", part=uses[:1], rest=uses[1:])
    assert_same(contents(tmp_path, "c"), contents(tmp_path, "whole"))


def test_a_killed_workers_interval_is_redone_and_counted_once(client, build):
    victim = min(client.nthreads())
    client.run(die_after_saving_sums, workers=[victim])
    build(client)
    assert victim not in client.nthreads()


def test_when_all_workers_die_at_once_the_next_ones_take_over(client, inputs, local, tmp_path):
    """So it goes when a batch system's jobs reach their time limit."""
    client.wait_for_workers(2)
    client.run(in_small_steps)
    strike = partial(kill_after_intervals, 2, list(client.run(os.getpid).values()))
    assert Child(tmp_path, BUILD, strike, client.scheduler.address, **inputs).go().result()[0] == "done"
    assert_same(contents(tmp_path, "c"), local)


def test_shards_that_kill_every_worker_stop_the_build(client, inputs, tmp_path, monkeypatch):
    monkeypatch.setattr("bertql.build.cluster.encode_assignment", die)
    monkeypatch.setattr(client.cluster.scheduler, "allowed_failures", 1)
    with pytest.raises(BertqlError, match="one worker after another died"):
        bertql.connect(tmp_path, cluster=client).query(BUILD, **inputs)


@pytest.mark.parametrize(("first", "then"), [("cluster", "cluster"), ("cluster", "here"), ("here", "cluster")])
def test_an_interrupted_build_resumes_on_a_cluster_or_here(client, build, tmp_path, monkeypatch, capsys, first, then):
    places = {"cluster": client.cluster, "here": None}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        stop_after(4, patch)
        build(places[first])
    assert rows_checkpointed(tmp_path / "store") > 0
    build(places[then])
    assert "resuming at" in capsys.readouterr().err


def test_a_build_whose_own_process_was_killed_resumes_on_the_same_workers(client, build, inputs, tmp_path, capsys):
    victim = Child(tmp_path / "store", BUILD, partial(die_after_intervals, 3), client.scheduler.address, **inputs)
    assert victim.go().result()[0] == "killed"
    build(client)
    assert "resuming at" in capsys.readouterr().err


def test_a_build_waits_for_its_first_worker_and_resumes_after_its_scheduler_has_gone(
    build, tmp_path, monkeypatch, capsys
):
    with loopback_cluster(0) as cluster, monkeypatch.context() as patch:

        def say(_reporter, message):
            if message == f"the cluster at {cluster.scheduler_address} has no workers: waiting for one":
                cluster.scale(1)

        patch.setattr(Reporter, "say", say)
        patch.setattr("bertql.build.cluster.CONNECT_SECONDS", 4)  # it tries this long to reconnect
        after_intervals(1, cluster.close, patch)
        with pytest.raises(BertqlError, match=r"the cluster failed(.|\n)*same statement resumes"):
            build(cluster.scheduler_address)
    build(None)
    assert "resuming at" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_worker_that_cannot_see_the_store_is_reported(client, inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with bertql.connect("/proc/self/cwd/store", cluster=client) as db:  # another folder for each process
        with pytest.raises(BertqlError, match=r"on a worker at .*cannot see the store(.|\n)*at the same path"):
            db.query(BUILD, **inputs)
        assert db.collections() == [] and leftovers(db) == []


def test_an_unreachable_scheduler_is_reported_before_any_work(inputs, tmp_path, monkeypatch):
    monkeypatch.setattr("bertql.build.cluster.CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with bertql.connect(tmp_path / "store", cluster=address) as db:
            assert db.query("SELECT 1 AS n")["n"] == [1]
            with pytest.raises(BertqlError, match=f"cannot reach a Dask scheduler at {address}"):
                db.query(BUILD, **inputs)
    assert not db.path.exists()


def test_the_missing_extra_is_named(inputs, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(BertqlError, match=r"pip install '\.\[cluster\]'"):
        bertql.connect(tmp_path, cluster="unused").query(BUILD, **inputs)


@pytest.mark.parametrize("cluster", ["", " ", True, 8786])
def test_what_is_not_a_cluster_is_refused(tmp_path, cluster):
    with pytest.raises(BertqlError, match="is not a cluster"):
        bertql.connect(tmp_path, cluster=cluster)
