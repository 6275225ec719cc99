"""What a build will cost, from its first pass and a moment's matrix multiplication."""

import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pyarrow.parquet as pq
import torch
from torch.nn.functional import linear

from bertql.build.build import Builder, Survey
from bertql.build.shards import saved
from bertql.encoder.devices import choose_device
from bertql.kernels.products import PreparedLinear, uses_onednn

_SHARE_OF_PEAK = 0.8
_SAMPLE_CONTEXTS = 2000


@dataclass(frozen=True)
class Cost:
    pieces: int
    device: str
    seconds: float
    disk_bytes: int
    sums_bytes: int


def estimate(builder: Builder, survey: Survey, shards: Path, wanted_device: str | None) -> Cost:
    model, options, plan = builder.build.model, builder.build.options, builder.plan(survey, shards, shards)
    texts = pq.read_table(saved(shards, "contexts")[0], columns=["text"])["text"][:_SAMPLE_CONTEXTS].to_pylist()
    splitter = builder.splitter()
    per_context = (
        len(splitter.split(texts, options.truncate).ids) / len(texts) + len(splitter.prefix) + len(splitter.suffix)
    )
    pieces = round(per_context * survey.needed_contexts)

    device = choose_device(wanted_device)
    # A block has 12 w² weights, each a multiply and an add.
    operations = 24 * model.width**2 * max(options.layers) * pieces
    return Cost(
        pieces=pieces,
        device=device.type,
        seconds=operations / (_SHARE_OF_PEAK * peak_flops(model.width, device)),
        disk_bytes=(plan.words + plan.kept) * plan.vector_bytes,
        sums_bytes=plan.sums_bytes,
    )


def peak_flops(width: int, device: torch.device) -> float:
    """The best rate of a transformer's largest product, in floating-point operations a second."""
    rows, weights = torch.ones(2048, width, device=device), torch.ones(4 * width, width, device=device)
    layer = PreparedLinear(weights, None) if uses_onednn(device) else partial(linear, weight=weights)
    seconds = []
    for _ in range(8):
        started = time.perf_counter()
        float(layer(rows)[0, 0])  # reading a value waits for the device
        seconds.append(time.perf_counter() - started)
    return 2 * rows.numel() * len(weights) / min(seconds)
