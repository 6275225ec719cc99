"""Builds that cannot fit."""

import re
from types import SimpleNamespace

import pytest
import torch
from building import in_small_steps, leftovers, rows_checkpointed, stop_after

from bertql import BertqlError
from bertql.build import capacity, memory
from bertql.build.workload import Workload
from bertql.common.models import ModelInfo, ModelName
from bertql.store.options import DEFAULT_OPTIONS

GB = 10**9
BERT = ModelInfo(ModelName("bert"), "", 12, 768)


def workload_for(words, kept, verb="ingest", **options):
    return Workload(verb, BERT, DEFAULT_OPTIONS | {"layers": list(range(13))} | options, None, None, words, 10**7, kept)


def leave_on_disk(monkeypatch, free):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=free))


def test_a_refusal_gives_the_figures_and_each_clause_that_would_do():
    with pytest.raises(BertqlError) as refusal:
        capacity.require_disk(workload_for(50_000, 4_000_000), 50 * GB, text_bytes=30_000_000, workers=1)
    assert refusal.value.message == (
        "the build needs 83.9 GB of disk, and 50.0 GB is free: 79.9 GB for 4,000,000 kept tokens, "
        "4.0 GB for 50,000 words and their checkpoints and 30.0 MB for the text"
    )
    assert refusal.value.hint == "It would fit with KEEP 2000000 or LAYER 5,6,7,8,9,10."


@pytest.mark.parametrize(
    ("workload", "workers", "hint"),
    [
        (workload_for(50_000, 0), 4, "VOCAB 14000 or LAYER 7,8,9."),
        (
            workload_for(0, 200_000, "corrupt", precision="float32"),
            1,
            "with LAYER 5,6,7,8,9,10,11 or PRECISION float16.",
        ),
        (workload_for(1000, 300_000, span=True), 1, "with LAYER 4,5,6,7,8,9,10,11,12."),
        (workload_for(50_000, 200_000, "append"), 1, "APPEND keeps the collection's options."),
        (workload_for(10**6, 10**7), 1, "narrow KEEP, VOCAB and LAYER together."),
    ],
)
def test_the_remedies_suit_the_verb_and_the_workers(workload, workers, hint):
    with pytest.raises(BertqlError) as refusal:
        capacity.require_disk(workload, 5 * GB, 0, workers)
    assert refusal.value.hint.endswith(hint)


def test_a_gpus_own_memory_counts_with_what_torch_has_cached(monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (GB, 8 * GB))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda _: 2 * GB)
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda _: GB)
    capacity.require_memory(workload_for(45_000, 0), torch.device("cuda"), 1000)
    with pytest.raises(BertqlError, match=r"needs 2.4 GB of GPU memory, and 2.0 GB is free(.|\n)*VOCAB 44000"):
        capacity.require_memory(workload_for(60_000, 0), torch.device("cuda"), 1000)


@pytest.mark.parametrize(
    ("own", "top", "limit", "unlimited", "statistic"),
    [
        ("0::/job/step", "", "memory.max", "max", "anon"),
        ("5:cpu:/\n4:memory:/job/step", "memory", "memory.limit_in_bytes", str(2**63 - 4096), "total_rss"),
    ],
)
def test_a_build_past_its_jobs_memory_is_refused(
    c, lines, tmp_path, monkeypatch, own, top, limit, unlimited, statistic
):
    (tmp_path / "own").write_text(own)
    for group, value in (("job", "400000"), ("job/step", unlimited)):
        (folder := tmp_path / "groups" / top / group).mkdir(parents=True)
        (folder / limit).write_text(value + "\n")
        (folder / "memory.stat").write_text(f"{statistic} 100000\nfile 250000\n")
    monkeypatch.setattr(memory, "OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "GROUPS", tmp_path / "groups")
    with pytest.raises(BertqlError, match=r"of memory, and 300.0 kB is free") as refusal:
        c.ingest(lines)
    assert c.db.collections() == [] and leftovers(c.db) == []
    c.ingest(lines, "CONTEXT LINES " + re.search(r"LAYER [\d,]+", refusal.value.hint)[0])


def test_every_clause_that_a_refusal_names_lets_the_build_through(c, lines, monkeypatch):
    leave_on_disk(monkeypatch, 350_000)
    with pytest.raises(BertqlError, match=r"of disk, and 350.0 kB is free") as refusal:
        c.ingest(lines)
    clauses = re.findall(r"[A-Z]{4,} \d+(?:,\d+)*", refusal.value.hint)
    assert [clause.split()[0] for clause in clauses] == ["KEEP", "VOCAB", "LAYER"]
    for clause in clauses:
        c.ingest(lines, f"CONTEXT LINES REPLACE {clause}")


def test_a_refusal_spares_a_checkpoint_whose_own_files_count_as_free(c, lines, monkeypatch):
    in_small_steps(monkeypatch)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        stop_after(2, patch)
        c.ingest(lines)
    leave_on_disk(monkeypatch, 0)
    with pytest.raises(BertqlError, match="of disk") as refusal:
        c.ingest(lines, "CONTEXT LINES POOL max")
    assert rows_checkpointed(c.db.path) > 0
    assert float(re.search(r"([\d.]+) kB is free", refusal.value.message)[1]) > 100
