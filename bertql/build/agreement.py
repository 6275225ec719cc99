"""How closely a build in bfloat16 agrees with float32, on a sample of its own corpus."""

import numpy as np

from bertql.build.request import Build, Runtime
from bertql.build.shards import Shards
from bertql.common.text import counted
from bertql.kernels.geometry import unit
from bertql.kernels.sampling import context_order, lowest

_FEWEST_CONTEXTS, _MOST_CONTEXTS = 3, 16  # between them, one in a hundred
_SAMPLE_PIECES = 128  # of each


def agreement_with_float32(build: Build, runtime: Runtime, shards: Shards) -> str:
    """A line for the summary. It also refuses a device that would be slower in bfloat16."""
    exact = runtime.encoder().with_prefix(build.options["prefix"])
    encoders = exact.with_compute(build.options["compute"]), exact
    texts = shards.read(shards.numbers[len(shards.numbers) // 2], "contexts", ["text"])["text"]
    size = min(max(len(texts) * len(shards.numbers) // 100, _FEWEST_CONTEXTS), _MOST_CONTEXTS)
    sample = texts.take(lowest(context_order(np.arange(len(texts))), size)).to_pylist()
    pieces = exact.splitter.split(sample, _SAMPLE_PIECES)
    if not len(first := np.arange(len(pieces.ids))):
        return f"{build.name}: computed in bfloat16"
    fast, reference = (
        np.hstack(
            [
                part.vectors.cpu().numpy()
                for part in encoder.encode(pieces, first, first + 1, build.options["layers"], "mean")
            ]
        )
        for encoder in encoders
    )
    cosines = np.vecdot(*(unit(vectors.reshape(-1, build.model.width)) for vectors in (fast, reference)))
    summary = f"{cosines.mean():.5f} on average and {cosines.min():.5f} at the lowest"
    return f"{build.name}: in bfloat16, the cosine with float32 is {summary}, over {counted(len(first), 'piece')}"
