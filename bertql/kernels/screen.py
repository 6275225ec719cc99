"""Small stand-ins for unit vectors, which rule most of them out of one query's top k without reading them.

Between unit vectors, a higher cosine is a shorter distance, and distances can be bounded:

- A vector lies within a known radius of its int8 code. By the triangle inequality, the distance between two codes is
  off by no more than their two radii.
- A sketch is a vector's leading principal coordinates and the length of the rest. Two sketches are never further apart
  than their vectors.

A row is ruled out only when k others are certainly nearer, so scoring the remaining rows gives the exact answer.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numkong
import numpy as np

_SKETCH_ROWS_PER_DIMENSION = 8  # with fewer, finding the principal axes costs more than it saves
_CHUNK_ROWS = 128  # stays in a core's cache through the steps of rounding
_SEEDS = 64
_MOST_GATHERED = 0.4  # past this share of the codes, picking them out is slower than reading all


@dataclass(frozen=True)
class Codes:
    """Row i is within radii[i] of steps[i] * levels[i], whose squared length is squares[i]."""

    levels: np.ndarray
    steps: np.ndarray
    squares: np.ndarray
    radii: np.ndarray

    @classmethod
    def empty(cls, rows: int, width: int) -> "Codes":
        return cls(np.empty((rows, width), np.int8), *np.empty((3, rows), np.float32))

    def write(self, start: int, vectors: np.ndarray) -> None:
        rows = slice(start, start + len(vectors))
        steps = np.maximum(np.abs(vectors).max(axis=1) / 127, 1e-12)[:, None]
        rounded = np.rint(vectors / steps)
        self.levels[rows], self.steps[rows] = rounded, steps[:, 0]
        rounded *= steps
        self.squares[rows], self.radii[rows] = _squares(rounded), np.sqrt(_squares(vectors - rounded))

    def squared_distances(self, query: "Codes", rows: np.ndarray | slice) -> np.ndarray:
        levels = self.levels[rows]
        products = np.empty((1, len(levels)), np.float32)
        numkong.cdist(query.levels, levels, "dot", out=products)  # summed exactly, in integers
        return self.squares[rows] + query.squares[0] - (2 * query.steps[0]) * self.steps[rows] * products[0]


class Screen:
    """`sample` is drawn from the `rows` vectors that `blocks` then gives in order. It affects only the speed."""

    def __init__(self, sample: np.ndarray, blocks: Iterable[np.ndarray], rows: int, most_bytes: float) -> None:
        width = sample.shape[1]
        self._slack = 4 * np.finfo(np.float32).eps * (width + 16)  # the most that float32 moves a squared distance
        self._centre = sample.mean(axis=0)
        self._codes = Codes.empty(rows, width)
        sketched = rows >= _SKETCH_ROWS_PER_DIMENSION * width and 2 * self.size(rows, width) <= most_bytes
        self._axes = _principal_axes(sample - self._centre, max(1, width // 4 - 2)) if sketched else None
        self._sketches = np.empty((rows, 0 if self._axes is None else self._axes.shape[1] + 2), np.float32)
        start = 0
        for block in blocks:
            self._add(start, block)
            start += len(block)

    @staticmethod
    def size(rows: int, width: int) -> int:
        """In bytes, without sketches, which take as much again."""
        return rows * (width + 12)

    @property
    def nbytes(self) -> int:
        return self.size(*self._codes.levels.shape) + self._sketches.nbytes

    def shortlist(self, query: np.ndarray, k: int) -> np.ndarray:
        """Ascending positions that include the unit query's k nearest, and all that tie with them."""
        centred, total = (query - self._centre)[None], len(self._sketches)
        code = Codes.empty(*centred.shape)
        code.write(0, centred)
        rows: np.ndarray | slice = slice(None)
        if self._axes is not None and 4 * (seeds := _SEEDS + 2 * k) < total:
            sketch = self._sketch(centred)[0]
            half_square, sketch[-1] = sketch[-1], -1
            nearness = self._sketches @ sketch  # at least half_square - distance² / 2
            likely = _highest(nearness, seeds)
            reach = self._reach(code, likely, self._codes.squared_distances(code, likely), k)
            near = np.flatnonzero(nearness >= half_square - (reach**2 + self._slack) / 2)
            rows = near if len(near) < _MOST_GATHERED * total else rows
        squares = self._codes.squared_distances(code, rows)
        limit = self._codes.radii[rows] + (self._reach(code, rows, squares, k) + code.radii[0])
        kept = np.flatnonzero(squares - self._slack <= limit * limit)
        return kept if isinstance(rows, slice) else rows[kept]

    def _reach(self, code: Codes, rows: np.ndarray | slice, squares: np.ndarray, k: int) -> float:
        """A distance that k of these rows are certainly within."""
        furthest, last = np.sqrt(squares + self._slack) + self._codes.radii[rows], min(k, len(squares)) - 1
        return float((np.partition(furthest, last)[last] + code.radii[0]) ** 2 + self._slack) ** 0.5

    def _add(self, start: int, block: np.ndarray) -> None:
        for first in range(0, len(block), _CHUNK_ROWS):
            self._codes.write(start + first, block[first : first + _CHUNK_ROWS] - self._centre)
        # A zero vector is at distance 1 from a query, but its cosine of 0 puts it at the root of 2.
        self._codes.radii[start : start + len(block)] += _squares(block) < 0.5
        if self._axes is not None:
            self._sketches[start : start + len(block)] = self._sketch(block - self._centre)

    def _sketch(self, centred: np.ndarray) -> np.ndarray:
        """The leading coordinates, no less than the length of the rest, and half the squared length."""
        leading, squares = centred @ self._axes, _squares(centred)
        rest = np.sqrt(np.maximum(squares - _squares(leading), 0) + self._slack)
        return np.concatenate([leading, rest[:, None], squares[:, None] / 2], axis=1)


def _highest(values: np.ndarray, count: int) -> np.ndarray:
    """Where at least `count` of the highest values are. Several times faster than argpartition."""
    lanes = min(16 * count, len(values))
    peaks = values[: len(values) // lanes * lanes].reshape(-1, lanes).max(axis=0)
    return np.flatnonzero(values >= np.partition(peaks, -count)[-count])


def _principal_axes(centred: np.ndarray, count: int) -> np.ndarray:
    return np.linalg.eigh((centred.T @ centred).astype(np.float64))[1][:, -count:].astype(np.float32)


def _squares(vectors: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", vectors, vectors)
