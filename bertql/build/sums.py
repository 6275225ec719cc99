"""A worker's running sums, from which the static vectors come."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from uuid import uuid4

import numpy as np
import torch

from bertql.build.plan import Plan
from bertql.common.errors import BertqlError
from bertql.common.files import flush_to_disk
from bertql.encoder.transfers import to_device


class Sums:
    """Layer x word x width in float32 on the device, and how many occurrences each word's sum holds.

    A file has the counts and then the sums, as raw values. It passes through memory one layer at a time.
    """

    def __init__(self, plan: Plan, device: torch.device, files: Iterable[str]) -> None:
        self.plan = plan
        self.averaged = np.zeros(plan.words, np.int64)
        self._totals = torch.zeros(plan.sums_shape, dtype=torch.float32, device=device)
        for name in files:
            self._add_file(plan.folder / name)

    def add(self, words: np.ndarray, vectors: torch.Tensor) -> None:
        """`vectors` is layer x token x width. A token whose word is -1 is not averaged."""
        rows = np.flatnonzero(words >= 0)
        np.add.at(self.averaged, words[rows], 1)
        ids, chosen = to_device(np.stack([words[rows], rows]), vectors.device)
        for totals, layer in zip(self._totals, vectors, strict=True):
            totals.index_add_(0, ids, layer.index_select(0, chosen))

    def save(self) -> str:
        """Always to a new file, so a worker that was given up for dead can overwrite nothing. Returns its name."""
        path = self.plan.folder / f"{uuid4().hex}.sums"
        with path.open("wb") as stream:
            stream.write(self.averaged.data)
            for totals in self._totals:
                stream.write(totals.cpu().numpy().ravel().data)
        flush_to_disk(path)
        return path.name

    def means(self, words: np.ndarray, chunk_bytes: int) -> Iterator[np.ndarray]:
        """The words' static vectors, a bounded number at a time. Without words there is one empty chunk."""
        layers, _, width = self.plan.sums_shape
        step = max(1, chunk_bytes // (4 * layers * width))
        for start in range(0, max(1, len(words)), step):
            chosen = words[start : start + step]
            ids, divisors = to_device(np.stack([chosen, self.averaged[chosen]]), self._totals.device)
            yield storable(self._totals.index_select(1, ids).div_(divisors[:, None]), self.plan.options.precision)

    def _add_file(self, path: Path) -> None:
        with path.open("rb") as stream:
            self.averaged += np.fromfile(stream, np.int64, len(self.averaged))
            for totals in self._totals:
                values = np.fromfile(stream, np.float32, totals.numel()).reshape(totals.shape)
                totals += torch.from_numpy(values).to(totals.device)


def storable(vectors: torch.Tensor, precision: str) -> np.ndarray:
    stored = getattr(torch, precision)
    # The largest magnitude is NaN if any value is, and then fails both comparisons.
    peaks = torch.maximum(vectors.amax(dim=-1), -vectors.amin(dim=-1)).to(stored)
    if not bool(((peaks > 0) & (peaks < torch.inf)).all()):
        raise BertqlError(
            f"the model gave a vector that is zero, undefined or too large for {precision}",
            "Add PRECISION float32. If that does not help, check the model's weights.",
        )
    return vectors.to(stored).cpu().numpy()
