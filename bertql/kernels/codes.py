"""Vectors rounded to int8, each with a bound on its error, and their exact products with one query.

A product calls no BLAS. Its threads spin for a while after a call, and would halve the speed of a model that runs next.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numkong
import numpy as np

_CHUNK_ROWS = 128  # stays in a core's cache through the steps of rounding
_LANES = 64  # a width that is not a multiple of this is several times slower
_BYTES_A_THREAD = 6 << 20  # with less to read, waking it costs more than it saves
_MOST_THREADS = 4  # more only wait for memory


class Codes:
    """Row i is within radii[i] of steps[i] times its levels, and that has the squared length squares[i].

    `packed` codes are quicker to scan whole, but no row can be picked out of them.
    """

    def __init__(self, rows: int, width: int, packed: bool = False) -> None:
        self.steps, self.squares, self.radii = np.empty((3, rows), np.float32)
        self.nbytes = self.size(rows, width)
        self._levels = np.zeros((0 if packed else rows, _padded(width)), np.int8)
        self._packed: list[tuple[slice, numkong.PackedMatrix]] | None = [] if packed else None

    @classmethod
    def of(cls, vectors: np.ndarray) -> Codes:
        codes = cls(*vectors.shape)
        codes.write(0, vectors)
        return codes

    @staticmethod
    def size(rows: int, width: int) -> int:
        return rows * (_padded(width) + 12)

    def write(self, start: int, vectors: np.ndarray) -> None:
        rows, width = slice(start, start + len(vectors)), vectors.shape[1]
        levels = self._levels[rows] if self._packed is None else np.zeros((len(vectors), _padded(width)), np.int8)
        for first in range(0, len(vectors), _CHUNK_ROWS):
            chunk = vectors[first : first + _CHUNK_ROWS]
            own = slice(start + first, start + first + len(chunk))
            steps = np.maximum(np.abs(chunk).max(axis=1, keepdims=True) / 127, 1e-12)
            rounded = np.rint(chunk / steps)
            levels[first : first + _CHUNK_ROWS, :width], self.steps[own] = rounded, steps[:, 0]
            rounded *= steps
            self.squares[own], self.radii[own] = squared_lengths(rounded), np.sqrt(squared_lengths(chunk - rounded))
        if self._packed is not None:
            self._packed.append((rows, numkong.dots_pack(levels)))

    def products(self, query: Codes, rows: np.ndarray | None = None, factor: float = 1) -> np.ndarray:
        """`factor` times the query's product with these rows, or with all. Levels are summed exactly, in integers."""
        if self._packed is None:
            levels = self._levels if rows is None else self._levels.take(rows, axis=0)
            sums = np.empty((1, len(levels)), np.float32)
            numkong.cdist(query._levels, levels, "dot", out=sums)
        else:
            sums = self._scan(self._packed, query._levels)
        products = sums[0]
        products *= self.steps if rows is None else self.steps[rows]
        products *= factor * query.steps[0]
        return products

    def _scan(self, packed: list[tuple[slice, numkong.PackedMatrix]], levels: np.ndarray) -> np.ndarray:
        sums, blocks = np.empty((1, len(self.steps)), np.float32), iter(packed)

        def read() -> None:
            for rows, block in blocks:
                sums[:, rows] = np.asarray(numkong.dots_packed(levels, block))

        helpers = [_pool().submit(read) for _ in range(min(_threads(), self.nbytes // _BYTES_A_THREAD) - 1)]
        read()
        for helper in helpers:
            if not helper.cancel():  # one that has not started need not be waited for
                helper.result()
        return sums


def squared_lengths(vectors: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", vectors, vectors)


def _padded(width: int) -> int:
    return width + -width % _LANES


@cache
def _threads() -> int:
    return min(_MOST_THREADS, os.process_cpu_count() or 1)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_threads() - 1)
