"""Maps of a vector space, and the metrics written as inner products."""

from collections.abc import Callable

import numpy as np

Map = Callable[[np.ndarray], np.ndarray]


def unit(vectors: np.ndarray) -> np.ndarray:
    """A zero vector stays zero, and so has cosine 0 with everything."""
    norms = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    return vectors / np.where(norms > 0, norms, 1)[:, None]


def translation(offset: np.ndarray) -> Map:
    offset = offset.astype(np.float32)
    return lambda vectors: vectors + offset


def standardization(sample: np.ndarray) -> Map:
    mean, spread = (statistic(sample, axis=0, dtype=np.float64).astype(np.float32) for statistic in (np.mean, np.std))
    return lambda vectors: (vectors - mean) / np.where(spread > 0, spread, 1)


def all_but_the_top(sample: np.ndarray, components: int) -> Map:
    """Centre, then drop the strongest principal components (Mu and Viswanath 2018)."""
    mean = sample.mean(axis=0, dtype=np.float64).astype(np.float32)
    centred = sample - mean
    top = np.linalg.eigh((centred.T @ centred).astype(np.float64))[1][:, ::-1][:, :components].astype(np.float32)
    return lambda vectors: (vectors - mean) - (vectors - mean) @ top @ top.T


def procrustes(source: np.ndarray, target: np.ndarray) -> Map:
    """The rotation that brings the unit source vectors closest to their unit targets."""
    left, _, right = np.linalg.svd(unit(source).T.astype(np.float64) @ unit(target))
    rotation = (left @ right).astype(np.float32)
    return lambda vectors: vectors @ rotation


def as_queries(vectors: np.ndarray, metric: str) -> np.ndarray:
    """With as_targets, makes a larger inner product mean a nearer target under the metric."""
    if metric == "cosine":
        return unit(vectors)
    return _with_column(vectors if metric == "euclidean" else 2 * unit(vectors), np.full(len(vectors), -1))


def as_targets(vectors: np.ndarray, metric: str, hubness: np.ndarray | None = None) -> np.ndarray:
    """`hubness` is CSLS's mean cosine between each target and its nearest sources."""
    if metric == "euclidean":
        return _with_column(vectors, np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64) / 2)
    return unit(vectors) if hubness is None else _with_column(unit(vectors), hubness)


def _with_column(vectors: np.ndarray, column: np.ndarray) -> np.ndarray:
    return np.column_stack([vectors, column.astype(np.float32)])
