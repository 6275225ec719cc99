"""How a set's rows lie among themselves: the order of their cosines, and each one's nearest neighbours."""

from collections.abc import Callable

import numpy as np

from bertql.kernels.geometry import unit
from bertql.kernels.search import Block, Queries, TopK, scan

_BLOCK_ROWS = 8192
_DIGITS = 12  # equal rows must give equal cosines, wherever they stand in the product


class RankedCosines:
    """The cosines of all pairs of rows."""

    def __init__(self, vectors: np.ndarray) -> None:
        self.rows = len(vectors)
        units = unit(vectors.astype(np.float64))
        cosines = (units @ units.T)[_above_diagonal(self.rows)].round(_DIGITS)
        _, self._tie_of, counts = np.unique(cosines, return_inverse=True, return_counts=True)
        self.ranks = _signed_sums(counts)[self._tie_of]  # average ranks, less their mean

    @property
    def nbytes(self) -> int:
        return self.ranks.nbytes + self._tie_of.nbytes

    def signed_sums(self, values: np.ndarray) -> np.ndarray:
        """For each pair, half of: the values of the pairs with a lower cosine, less those with a higher one."""
        return _signed_sums(np.bincount(self._tie_of, values))[self._tie_of]


def rsa(x: RankedCosines, y: RankedCosines) -> float:
    """Spearman's correlation. NaN if all of one side's cosines are equal."""
    spread = np.sqrt((x.ranks @ x.ranks) * (y.ranks @ y.ranks))
    return float(np.clip(x.ranks @ y.ranks / spread, -1, 1)) if spread else np.nan


def rsa_influences(x: RankedCosines, y: RankedCosines) -> np.ndarray:
    """How the correlation changes with each row's share of the rows. A pair also moves the other pairs' ranks."""
    u, v = x.ranks, y.ranks
    if np.isnan(value := rsa(x, y)):
        return np.full(x.rows, np.nan)
    shared = (u * v - x.signed_sums(v) - y.signed_sums(u)) / np.sqrt((u @ u) * (v @ v))
    own = (u * u - 2 * x.signed_sums(u)) / (u @ u) + (v * v - 2 * y.signed_sums(v)) / (v @ v)
    of_pairs = np.zeros((x.rows, x.rows))
    of_pairs[_above_diagonal(x.rows)] = shared - value * own / 2
    return x.rows * (of_pairs.sum(axis=0) + of_pairs.sum(axis=1))


def nearest_neighbours(read: Callable[[slice], np.ndarray], rows: int, k: int) -> np.ndarray:
    """Row x k: the other rows of the highest cosine. Of equal ones, the earliest."""
    starts, parts = range(0, rows, _BLOCK_ROWS), []

    def units(start: int) -> np.ndarray:
        return unit(read(slice(start, start + _BLOCK_ROWS)))

    for start in starts:
        queries = units(start)
        top, own = TopK(len(queries), k), np.arange(len(queries))
        blocks = (Block.of(first, queries if first == start else units(first)) for first in starts)
        scan([Queries(queries, [top])], blocks, (own, own + start))
        parts.append(top.positions.astype(np.int32))
    return np.concatenate(parts)


def shared_neighbours(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """For each row, the share of its neighbours that both lists have."""
    return (x[:, :, None] == y[:, None, :]).sum(axis=(1, 2)) / x.shape[1]


def _above_diagonal(rows: int) -> np.ndarray:
    return ~np.tri(rows, dtype=bool)


def _signed_sums(of_ties: np.ndarray) -> np.ndarray:
    return np.cumsum(of_ties) - (of_ties + of_ties.sum()) / 2
