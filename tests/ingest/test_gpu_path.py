"""What a build does differently on a GPU, tried without one."""

import numpy as np
import torch
from plain_forward import assert_close

from bertql.ingest.options import BuildOptions
from bertql.ingest.plan import Plan
from bertql.ingest.sums import Sums
from bertql.models import ModelInfo, ModelName


def test_float16_arithmetic_is_for_float16_stores_alone(c, lines, monkeypatch):
    monkeypatch.setattr("bertql.products.PREFERS_ONEDNN", False)  # as on a GPU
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
    plan = Plan("ingest", ModelInfo(ModelName("bert"), "", 1, 8), BuildOptions((0, 1)), 3, 4, 0, None, None)
    sums = Sums(plan, torch.device("meta"), [])
    sums.add(np.array([2, -1, 2, 0]), torch.empty(2, 4, 8, device="meta"))
    assert sums.averaged.tolist() == [1, 0, 2]
