"""A worker's running sums, from which the static vectors come."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from uuid import uuid4

import numpy as np
import torch

from bertql.build.workload import Workload
from bertql.build.writing import rows_at_once
from bertql.common.errors import BertqlError
from bertql.common.files import flush_to_disk
from bertql.encoder.transfers import to_device


class Sums:
    """Layer x word x width in float32 on the device, and how many occurrences each word's sum holds.

    A file has the counts and then the sums, as raw values. It passes through memory one layer at a time.
    """

    def __init__(self, workload: Workload, device: torch.device, files: Iterable[str]) -> None:
        self.workload = workload
        self.averaged = np.zeros(workload.words, np.int64)
        self._totals = torch.zeros(workload.sums_shape, dtype=torch.float32, device=device)
        for name in files:
            self._add_file(workload.folder / name)

    def add(self, words: np.ndarray, vectors: torch.Tensor) -> None:
        """`vectors` is layer x token x width. A token whose word is -1 is not averaged."""
        rows = np.flatnonzero(words >= 0)
        np.add.at(self.averaged, words[rows], 1)
        ids, chosen = to_device(np.stack([words[rows], rows]), vectors.device)
        for totals, layer in zip(self._totals, vectors, strict=True):
            totals.index_add_(0, ids, layer.index_select(0, chosen))

    def add_means(self, words: np.ndarray, weights: np.ndarray, layer: int, means: np.ndarray) -> None:
        """Each word's mean stands for `weights` occurrences, which the caller adds to `averaged`."""
        ids, totals = (to_device(values, self._totals.device) for values in (words, means * weights[:, None]))
        self._totals[self.workload.options["layers"].index(layer)].index_add_(0, ids, totals.float())

    def save(self) -> str:
        """Always to a new file, so a worker that was given up for dead can overwrite nothing. Returns its name."""
        path = self.workload.folder / f"{uuid4().hex}.sums"
        with path.open("wb") as stream:
            stream.write(self.averaged.data)
            for totals in self._totals:
                stream.write(totals.cpu().numpy().ravel().data)
        flush_to_disk(path)
        return path.name

    def means(self, words: np.ndarray) -> Iterator[np.ndarray]:
        """The words' static vectors, a bounded number at a time. Without words there is one empty chunk."""
        layers, _, width = self.workload.sums_shape
        step = rows_at_once(4 * layers * width)
        for start in range(0, max(1, len(words)), step):
            chosen = words[start : start + step]
            ids, divisors = to_device(np.stack([chosen, self.averaged[chosen]]), self._totals.device)
            yield storable(
                self._totals.index_select(1, ids).div_(divisors[:, None]), self.workload.options["precision"]
            )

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
            "Check the model's weights." if precision == "float32" else "Build with PRECISION float32.",
        )
    return vectors.to(stored).cpu().numpy()
