"""What a worker is told, and what it reports. Both travel through a cluster's scheduler, so they are small."""

from collections import Counter
from dataclasses import dataclass, field
from math import prod
from pathlib import Path

import numpy as np

from bertql.build.shards import Shards
from bertql.common.models import ModelInfo
from bertql.store.options import BuildOptions

CHECKPOINT_SECONDS = 50
# The tables that the model fills row by row.
ENCODED_KINDS = ("tokens", "context_vectors")

# For each shard with work left, how many of its rows of each kind are done. They are encoded in order.
Todo = dict[int, dict[str, int]]


@dataclass(frozen=True)
class Workload:
    """The `shards` last as long as this run. `folder` holds the checkpoint, and outlasts it.

    `needed` counts the tokens and contexts to encode, `kept` the tokens among them that are stored, and `pooled` the
    contexts. `copied` counts the vectors that are written once more at the end, to put them in order.
    """

    verb: str
    model: ModelInfo
    options: BuildOptions
    shards: Shards
    folder: Path
    words: int
    needed: int
    kept: int
    pooled: int = 0
    copied: int = 0
    checkpoint_seconds: float = field(default_factory=lambda: CHECKPOINT_SECONDS)

    @property
    def sums_shape(self) -> tuple[int, int, int]:
        return len(self.options["layers"]), self.words, self.model.width

    @property
    def sums_bytes(self) -> int:
        return 4 * prod(self.sums_shape)

    @property
    def vector_bytes(self) -> int:
        """Of a stored word, token or context."""
        return len(self.options["layers"]) * self.model.width * np.dtype(self.options["precision"]).itemsize


@dataclass
class Interval:
    """A worker's work from one checkpoint to the next. None of it counts until the checkpoint lists it."""

    done: Counter[tuple[int, str]] = field(default_factory=Counter)  # rows, by shard and kind
    counts: Counter[str] = field(default_factory=Counter)
    sums: str = ""  # the file with the worker's running sums
    spooled: list[tuple[int, str, str]] = field(default_factory=list)  # a shard, a kind, and a file of such rows
