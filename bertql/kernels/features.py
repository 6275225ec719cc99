"""A layer's vectors, for training: read once if they fit in one block, else streamed in shuffled blocks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

BLOCK_BYTES = 768 << 20
RUN_ROWS = 1024  # neighbouring rows are read together; a block mixes many such runs
NO_LABEL = -1


@dataclass(frozen=True)
class Features:
    """`read` gives the float32 vectors at ascending positions. Every offset shares them: only labels differ."""

    count: int
    width: int
    read: Callable[[np.ndarray], Tensor]
    device: torch.device

    def __len__(self) -> int:
        return self.count

    def take(self, positions: np.ndarray) -> Tensor:
        return self._whole[positions] if self._fits else self._gather(positions)

    def subset(self, positions: np.ndarray) -> Features:
        return replace(self, count=len(positions), read=lambda chosen: self.take(positions[chosen]))

    def mapped(self, change: Callable[[Tensor], Tensor], width: int) -> Features:
        return replace(self, width=width, read=lambda positions: change(self.take(positions)))

    def blocks(self, rng: np.random.Generator | None = None) -> Iterator[tuple[np.ndarray, Tensor]]:
        """Every row once, as positions and vectors."""
        if self._fits:
            yield np.arange(self.count), self._whole
            return
        starts = np.arange(0, self.count, RUN_ROWS)
        blocks = -(-4 * self.count * self.width // BLOCK_BYTES)
        for runs in np.array_split(starts if rng is None else rng.permutation(starts), min(blocks, len(starts))):
            positions = (np.sort(runs)[:, None] + np.arange(RUN_ROWS)).ravel()
            positions = positions[positions < self.count]
            yield positions, self._gather(positions)

    def batches(
        self, labels: np.ndarray, size: int, rng: np.random.Generator | None = None
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """The rows that have a label, shuffled if there is an `rng`."""
        for positions, vectors in self.blocks(rng):
            rows = np.flatnonzero(labels[positions] != NO_LABEL)
            rows = rows if rng is None else rng.permutation(rows)
            own = labels.take(positions.take(rows))
            chosen, targets = (torch.as_tensor(a, device=self.device).long() for a in (rows, own))
            for start in range(0, len(rows), size):
                yield vectors.index_select(0, chosen[start : start + size]), targets[start : start + size]
            del vectors  # before the next block is read

    @property
    def _fits(self) -> bool:
        return 4 * self.count * self.width <= BLOCK_BYTES

    @cached_property
    def _whole(self) -> Tensor:
        return self._gather(np.arange(self.count))

    def _gather(self, positions: np.ndarray) -> Tensor:
        vectors = torch.empty(len(positions), self.width, device=self.device)
        for start in range(0, len(positions), 16 * RUN_ROWS):
            part = slice(start, start + 16 * RUN_ROWS)
            vectors[part] = self.read(positions[part])
        return vectors
