"""A quantised prefilter, which rules most unit vectors out of one query's top k without reading them.

Between unit vectors, a higher cosine is a shorter distance, and distances can be bounded:

- A vector lies within a known radius of its int8 code. By the triangle inequality, the distance between two codes is
  off by no more than their two radii.
- A sketch is a vector's leading principal coordinates and the length of the rest. Two sketches are never further apart
  than their vectors.

A row is ruled out only when k others are certainly nearer, so scoring the remaining rows gives the exact answer.

A query calls no BLAS. Its threads spin for a while after a call, and would halve the speed of a model that runs next.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numkong
import numpy as np

_SKETCH_ROWS_PER_DIMENSION = 8  # with fewer, finding the principal axes costs more than it saves
_SKETCH_SHRINKS = 4  # times fewer coordinates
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
    def empty(cls, rows: int, width: int) -> Codes:
        return cls(np.empty((rows, width), np.int8), *np.empty((3, rows), np.float32))

    @classmethod
    def of(cls, vectors: np.ndarray) -> Codes:
        codes = cls.empty(*vectors.shape)
        codes.write(0, vectors)
        return codes

    def write(self, start: int, vectors: np.ndarray) -> None:
        rows = slice(start, start + len(vectors))
        steps = np.maximum(np.abs(vectors).max(axis=1) / 127, 1e-12)[:, None]
        rounded = np.rint(vectors / steps)
        self.levels[rows], self.steps[rows] = rounded, steps[:, 0]
        rounded *= steps
        self.squares[rows], self.radii[rows] = _squares(rounded), np.sqrt(_squares(vectors - rounded))

    def squared_distances(self, query: Codes, rows: np.ndarray | slice) -> np.ndarray:
        levels = self.levels[rows] if isinstance(rows, slice) else self.levels.take(rows, axis=0)
        products = np.empty((1, len(levels)), np.float32)
        numkong.cdist(query.levels, levels, "dot", out=products)  # summed exactly, in integers
        return self.squares[rows] + query.squares[0] - (2 * query.steps[0]) * self.steps[rows] * products[0]


class _Sketches:
    """The leading coordinates are int8 codes too, so the bound allows for their radii."""

    def __init__(self, axes: np.ndarray, rows: int, slack: float) -> None:
        self._axes, self._slack = axes, slack
        self._codes = Codes.empty(rows, axes.shape[1])
        self._terms = np.empty((4, rows), np.float32)
        self.nbytes = Prefilter.size(rows, axes.shape[1]) + self._terms.nbytes

    def write(self, start: int, centred: np.ndarray) -> None:
        rows, leading, squares = slice(start, start + len(centred)), centred @ self._axes, _squares(centred)
        self._codes.write(start, leading)
        rest = self._rest(squares, leading)
        self._terms[:, rows] = self._codes.radii[rows], np.sqrt(self._codes.squares[rows]), rest, squares

    def seal(self) -> None:
        self._packed, self._steps = numkong.dots_pack(self._codes.levels), self._codes.steps
        del self._codes

    def least_squared_distances(self, centred: np.ndarray) -> np.ndarray:
        leading, square = np.einsum("ij,jk->ik", centred, self._axes), _squares(centred)
        code = Codes.of(leading)
        # a·b = code(a)·code(b) + (a - code(a))·b + code(a)·(b - code(b)), and Cauchy-Schwarz bounds the last two.
        lengths = np.concatenate([np.sqrt(_squares(leading)), code.radii, self._rest(square, leading)])
        least = np.asarray(numkong.dots_packed(code.levels, self._packed))[0].astype(np.float32)
        least *= self._steps
        least *= -2 * code.steps[0]
        least += np.einsum("ji,j->i", self._terms, np.append(-2 * lengths, np.float32(1)))
        least += square[0] - 2 * self._slack
        return least

    def _rest(self, squares: np.ndarray, leading: np.ndarray) -> np.ndarray:
        """No less than the length of what the axes leave out."""
        return np.sqrt(np.maximum(squares - _squares(leading), 0) + self._slack)


class Prefilter:
    """`sample` is drawn from the `rows` vectors that `blocks` then gives in order. It affects only the speed."""

    def __init__(self, sample: np.ndarray, blocks: Iterable[np.ndarray], rows: int, most_bytes: float) -> None:
        width = sample.shape[1]
        self._slack = 4 * np.finfo(np.float32).eps * (width + 16)  # the most that float32 moves a squared distance
        self._centre = sample.mean(axis=0)
        self._codes = Codes.empty(rows, width)
        self._sketches = None
        if rows >= _SKETCH_ROWS_PER_DIMENSION * width and 2 * self.size(rows, width) <= most_bytes:
            axes = _principal_axes(sample - self._centre, max(1, width // _SKETCH_SHRINKS))
            self._sketches = _Sketches(axes, rows, self._slack)
        start = 0
        for block in blocks:
            self._add(start, block)
            start += len(block)
        if self._sketches:
            self._sketches.seal()

    @staticmethod
    def size(rows: int, width: int) -> int:
        """In bytes, without sketches."""
        return rows * (width + 12)

    @property
    def nbytes(self) -> int:
        return self.size(*self._codes.levels.shape) + (self._sketches.nbytes if self._sketches else 0)

    def shortlist(self, query: np.ndarray, k: int) -> np.ndarray:
        """Ascending positions that include the unit query's k nearest, and all that tie with them."""
        centred, total = (query - self._centre)[None], len(self._codes.levels)
        code = Codes.of(centred)
        rows: np.ndarray | slice = slice(None)
        if self._sketches and 4 * (seeds := _SEEDS + 2 * k) < total:
            least = self._sketches.least_squared_distances(centred)
            likely = _lowest(least, seeds)
            reach = self._reach(code, likely, self._codes.squared_distances(code, likely), k)
            near = np.flatnonzero(least <= reach**2)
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
        if self._sketches:
            self._sketches.write(start, block - self._centre)


def _lowest(values: np.ndarray, count: int) -> np.ndarray:
    """Where at least `count` of the lowest values are. Several times faster than argpartition."""
    lanes = min(16 * count, len(values))
    troughs = values[: len(values) // lanes * lanes].reshape(-1, lanes).min(axis=0)
    return np.flatnonzero(values <= np.partition(troughs, count - 1)[count - 1])


def _principal_axes(centred: np.ndarray, count: int) -> np.ndarray:
    return np.linalg.eigh((centred.T @ centred).astype(np.float64))[1][:, -count:].astype(np.float32)


def _squares(vectors: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", vectors, vectors)
