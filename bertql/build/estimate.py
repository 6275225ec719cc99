"""What a build will cost, from its first pass and a moment's matrix multiplication."""

import time
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial

import torch
from torch.nn.functional import linear

from bertql.build.request import Build, Runtime
from bertql.build.survey import Survey
from bertql.common.text import byte_size, counted
from bertql.encoder.devices import choose_device
from bertql.kernels.products import PreparedLinear, uses_onednn
from bertql.kernels.settings import isolated_torch

_SHARE_OF_PEAK = 0.8
_SAMPLE_CONTEXTS = 2000


def estimate(build: Build, runtime: Runtime, survey: Survey) -> Iterator[tuple[str, str]]:
    """The steps that EXPLAIN prints."""
    shards, layers, width = survey.shards, build.options["layers"], build.model.width
    workload, splitter = survey.workload(build, shards.folder), runtime.splitter()
    texts = shards.read(0, "contexts", ["text"])["text"][:_SAMPLE_CONTEXTS].to_pylist()
    per_context = len(splitter.split(texts, build.options["truncate"]).ids) / len(texts) + splitter.added_pieces
    pieces, device = round(per_context * survey.texts), choose_device(runtime.device)
    # A block has 12 w² weights, each a multiply and an add.
    seconds = (
        24 * width**2 * max(layers) * pieces / (_SHARE_OF_PEAK * peak_flops(width, device, build.options["compute"]))
    )
    disk, sums = (workload.words + workload.kept + workload.pooled) * workload.vector_bytes, workload.sums_bytes

    yield "read", f"{shards.count('contexts'):,} contexts with {shards.count('tokens'):,} tokens"
    yield "encode", f"about {pieces:,} pieces with {build.model_label}, on {device.type}"
    yield "write", f"{workload.words:,} words and {workload.kept:,} tokens, in {len(layers)} layers"
    if workload.pooled:
        yield "write", counted(workload.pooled, "context vector")
    yield "disk", f"{byte_size(disk)}, and {byte_size(sums)} for the checkpoint meanwhile"
    yield "memory", f"{byte_size(sums)} for the running sums, beside the model"
    yield "time", f"about {seconds / 60:,.0f} min" if seconds > 90 else f"about {max(1, seconds):.0f} s"


@isolated_torch()
def peak_flops(width: int, device: torch.device, compute: str = "float32") -> float:
    """The best rate of a transformer's largest product, in floating-point operations a second."""
    rows, weights = torch.ones(2048, width, device=device), torch.ones(4 * width, width, device=device)
    layer = PreparedLinear(weights, None) if uses_onednn(device) else partial(linear, weight=weights)
    seconds = []
    for _ in range(8):
        started = time.perf_counter()
        with torch.autocast(device.type, torch.bfloat16) if compute == "bfloat16" else nullcontext():
            float(layer(rows)[0, 0])  # reading a value waits for the device
        seconds.append(time.perf_counter() - started)
    return 2 * rows.numel() * len(weights) / min(seconds)
