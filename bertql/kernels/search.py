"""Exact inner-product search, a tile at a time, so no full score matrix ever exists.

Tiles are float32 products, whose last bits depend on the BLAS and the tile's shape. Whatever is too close to call is
scored again in float64, so results are the same for any tiling, and equal scores rank by position.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

QUERY_ROWS = 1024
_RELATIVE_ERROR = 1e-5  # of a float32 inner product, against the product of the norms
_RESCORE_ROWS = 4096


@dataclass(frozen=True)
class Block:
    """Consecutive targets, from position `start`."""

    start: int
    vectors: np.ndarray
    largest_norm: float

    @classmethod
    def of(cls, start: int, vectors: np.ndarray) -> Block:
        return cls(start, vectors, float(_norms(vectors).max()))

    @property
    def nbytes(self) -> int:
        return self.vectors.nbytes


@dataclass(frozen=True)
class Tile:
    rows: slice
    queries: np.ndarray
    block: Block
    scores: np.ndarray
    best: np.ndarray  # each row's highest score
    error: np.ndarray  # how far off each row's scores may be
    scale: np.ndarray  # each row's scores, best and error are this many times what rescore gives

    def rescore(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return paired_products(self.queries, self.block.vectors, rows, columns)


class Collector(Protocol):
    def update(self, tile: Tile) -> None: ...


@dataclass(frozen=True)
class Queries:
    """`unscaled` are the same vectors before they were made unit."""

    vectors: np.ndarray
    collectors: Sequence[Collector]
    unscaled: np.ndarray | None = None

    @property
    def multiplied(self) -> np.ndarray:
        return self.vectors if self.unscaled is None else self.unscaled


def scan(
    variants: Sequence[Queries], blocks: Iterable[Block], excluded: tuple[np.ndarray, np.ndarray] | None = None
) -> None:
    """Show the collectors every score. `excluded` lists (query, target) pairs that cannot match.

    Each variant's unscaled queries are the previous one's plus a constant vector, so its scores are the previous ones
    plus a constant row, and only the first needs a matrix product.
    """
    steps, queries, buffer = list(_steps(variants)), variants[0].multiplied, np.empty(0, np.float32)
    for block in blocks:
        width = len(block.vectors)
        added = [None if offset is None else block.vectors @ offset for offset, _, _ in steps]
        for rows in _slices(len(queries), QUERY_ROWS):
            size = (rows.stop - rows.start) * width
            buffer = buffer if len(buffer) >= size else np.empty(size, np.float32)
            scores = np.matmul(queries[rows], block.vectors.T, out=buffer[:size].reshape(-1, width))
            if excluded is not None:
                query, target = excluded[0] - rows.start, excluded[1] - block.start
                inside = (query >= 0) & (query < len(scores)) & (target >= 0) & (target < width)
                scores[query[inside], target[inside]] = -np.inf
            for variant, row, (_, scale, error) in zip(variants, added, steps, strict=True):
                if row is not None:
                    scores += row
                best, bound = scores.max(axis=1), block.largest_norm * error[rows]
                tile = Tile(rows, variant.vectors[rows], block, scores, best, bound, scale[rows])
                for collector in variant.collectors:
                    collector.update(tile)


def _steps(variants: Sequence[Queries]) -> Iterator[tuple[np.ndarray | None, np.ndarray, np.ndarray]]:
    """Each variant's offset from the previous one, its rows' scales, and their errors against a unit target."""
    previous = variants[0].multiplied
    error = _RELATIVE_ERROR * _norms(previous)
    for index, variant in enumerate(variants):
        vectors, offset = variant.multiplied, None
        if index:
            moves = vectors - previous
            offset = moves[0].copy()
            moves -= offset
            error = error + _RELATIVE_ERROR * np.linalg.norm(offset) + _norms(moves)
        norms = np.ones(len(vectors), np.float32) if variant.unscaled is None else _norms(vectors)
        yield offset, np.where(norms > 0, norms, 1), error
        previous = vectors


class TopK:
    """Each query's `k` best targets, best first. A place that no target fills has position -1."""

    def __init__(self, queries: int, k: int) -> None:
        self.k = k
        self.positions = np.full((queries, k), -1)
        self.scores = np.full((queries, k), -np.inf)

    def update(self, tile: Tile) -> None:
        floor = (self.scores[tile.rows, -1] * tile.scale).astype(np.float32)
        if self.k == 1:
            floor = np.maximum(floor, tile.best)
        elif np.isinf(floor).any() and tile.scores.shape[1] > self.k:
            floor = np.maximum(floor, np.partition(tile.scores, -self.k, axis=1)[:, -self.k])
        floor = np.maximum(floor - 2 * tile.error, np.finfo(np.float32).min)
        active = np.flatnonzero(tile.best >= floor)
        rows, columns = _where(_rows(tile.scores, active) >= floor[active, None])

        queries = tile.rows.start + active
        owner = np.concatenate([np.repeat(np.arange(len(active)), self.k), rows])
        positions = np.concatenate([self.positions[queries].ravel(), tile.block.start + columns])
        scores = np.concatenate([self.scores[queries].ravel(), tile.rescore(active[rows], columns)])
        order = np.lexsort((positions, -scores, owner))
        kept = order[np.searchsorted(owner[order], np.arange(len(active)))[:, None] + np.arange(self.k)]
        self.positions[queries], self.scores[queries] = positions[kept], scores[kept]


class Ranks:
    """Where one given target stands among all, for each query. It needs a count, not a sort."""

    def __init__(self, positions: np.ndarray, scores: np.ndarray) -> None:
        """`scores` are the given targets' own, from paired_products."""
        self.positions = positions
        self.scores = scores
        self.ranks = np.ones(len(positions), np.int64)

    def update(self, tile: Tile) -> None:
        own = (self.scores[tile.rows] * tile.scale).astype(np.float32)
        active = np.flatnonzero(tile.best >= own - tile.error)
        scores, queries = _rows(tile.scores, active), tile.rows.start + active
        above = scores > (own + tile.error)[active, None]
        self.ranks[queries] += np.bitwise_count(np.packbits(above, axis=1)).sum(axis=1, dtype=np.int64)

        rows, columns = _where((scores >= (own - tile.error)[active, None]) ^ above)
        close, query = tile.rescore(active[rows], columns), queries[rows]
        earlier = tile.block.start + columns < self.positions[query]
        np.add.at(self.ranks, query, (close > self.scores[query]) | ((close == self.scores[query]) & earlier))


def paired_products(left: np.ndarray, right: np.ndarray, left_rows: np.ndarray, right_rows: np.ndarray) -> np.ndarray:
    """Float64 inner products of the listed rows. Equal rows give equal products, wherever they stand."""
    products = np.empty(len(left_rows))
    for part in _slices(len(left_rows), _RESCORE_ROWS):
        lefts, rights = left_rows[part], right_rows[part]
        pairs = left[lefts], right[rights]
        products[part] = np.einsum("ij,ij->i", *pairs, dtype=np.float64)
    return products


def _slices(length: int, step: int) -> Iterator[slice]:
    return (slice(start, min(start + step, length)) for start in range(0, length, step))


def _norms(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))


def _rows(matrix: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return matrix if len(rows) == len(matrix) else matrix[rows]


def _where(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.divmod(np.flatnonzero(mask), mask.shape[1])  # several times faster than a two-dimensional nonzero
