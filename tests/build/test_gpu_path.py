"""What a build does differently on a GPU, tried without one."""

from itertools import count
from threading import Barrier

import numpy as np
import torch
from building import PATIENCE
from plain_forward import assert_close

from bertql.build.checkpoint import Checkpoint
from bertql.build.sums import Sums
from bertql.build.workload import Workload
from bertql.common.models import ModelInfo, ModelName
from bertql.encoder.encoder import Encoder
from bertql.encoder.pieces import PieceSplitter


def test_float16_arithmetic_is_for_float16_stores_alone(c, lines, monkeypatch):
    monkeypatch.setattr("bertql.kernels.products.PREFERS_ONEDNN", False)  # as on a GPU
    c.ingest(lines[:5], "CONTEXT LINES PRECISION float32", "exact")
    monkeypatch.setattr("bertql.encoder.encoder.FLOAT16_DEVICES", ("cpu", "cuda"))
    c.ingest(lines[:5], "CONTEXT LINES PRECISION float32", "wide")
    c.ingest(lines[:5])
    for part in ("words", "tokens"):
        exact = c.vectors(f"exact.{part}")
        assert_close(c.vectors(f"wide.{part}"), exact, 1e-5)
        assert_close(c.vectors(f"c.{part}"), exact, 0.014)  # a cosine of 0.9999
        assert (c.vectors(f"c.{part}") != exact.astype("float16")).mean() > 0.1


def test_sums_stay_on_the_device_and_wait_for_none_of_its_values():
    workload = Workload("ingest", ModelInfo(ModelName("bert"), "", 1, 8), {"layers": [0, 1]}, None, None, 3, 4, 0)
    sums = Sums(workload, torch.device("meta"), [])
    sums.add(np.array([2, -1, 2, 0]), torch.empty(2, 4, 8, device="meta"))
    assert sums.averaged.tolist() == [1, 0, 2]


def test_one_shard_is_written_and_another_tokenized_while_the_model_reads_a_third(c, lines, monkeypatch):
    """Each of the three calls stops until the other two have begun, which on one thread they never would."""
    together, met = Barrier(3, timeout=PATIENCE), []

    def meet(owner, method, call):
        calls, original = count(), getattr(owner, method)

        def waiting(*arguments):
            if next(calls) == call:
                met.append(together.wait())
            return original(*arguments)

        monkeypatch.setattr(owner, method, waiting)

    c.ingest(lines[:1], name="loads_the_model")
    monkeypatch.setattr("bertql.build.shards.SHARD_CONTEXTS", 1)
    meet(Checkpoint, "keep", 0)
    meet(Encoder, "_read", 1)
    meet(PieceSplitter, "split", 2)
    c.ingest(lines[:3], "CONTEXT LINES PRECISION float32")
    assert len(met) == 3
