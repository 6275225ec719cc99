"""What a worker is told, and what it reports. Both travel through a cluster's scheduler, so they are small."""

from collections import Counter
from dataclasses import dataclass, field
from math import prod
from pathlib import Path

import numpy as np

from bertql.build.options import BuildOptions
from bertql.common.models import ModelInfo

CHECKPOINT_SECONDS = 50

# For each shard with work left, how many of its needed tokens are done. They are encoded in order.
Todo = dict[int, int]


@dataclass(frozen=True)
class Plan:
    """`shards` holds the first pass, for as long as this run lasts. `folder` holds the checkpoint, and outlasts it.

    `needed` counts the tokens to encode, and `kept` those of them that are stored.
    """

    verb: str
    model: ModelInfo
    options: BuildOptions
    words: int
    needed: int
    kept: int
    shards: Path
    folder: Path
    turn_seconds: float = field(default_factory=lambda: CHECKPOINT_SECONDS)

    @property
    def sums_shape(self) -> tuple[int, int, int]:
        return len(self.options.layers), self.words, self.model.width

    @property
    def sums_bytes(self) -> int:
        return 4 * prod(self.sums_shape)

    @property
    def vector_bytes(self) -> int:
        """Of a stored word or token."""
        return len(self.options.layers) * self.model.width * np.dtype(self.options.precision).itemsize


@dataclass
class Turn:
    """A worker's work from one checkpoint to the next. None of it counts until the checkpoint lists it."""

    tokens: Counter[int] = field(default_factory=Counter)  # passed, by shard
    counts: Counter[str] = field(default_factory=Counter)
    sums: str = ""  # the file with the worker's running sums
    spooled: list[tuple[int, str]] = field(default_factory=list)  # a shard, and a file of its kept tokens
