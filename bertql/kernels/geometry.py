"""Maps of a vector space."""

from collections.abc import Callable

import numpy as np

Map = Callable[[np.ndarray], np.ndarray]
_PULL_TO_IDENTITY = 1e-10  # per pair: far above float64's noise, and far below anything that the pairs decide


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
    top = np.linalg.eigh((centred.T @ centred).astype(np.float64))[1][:, ::-1][:, :components]
    return lambda vectors: (vectors - mean) - _product(_product(vectors - mean, top), top.T)


def procrustes(source: np.ndarray, target: np.ndarray) -> Map:
    """The rotation that brings the unit source vectors closest to their unit targets.

    Fewer pairs than dimensions leave many such rotations, and this is the one that moves the least.
    """
    agreement = unit(source).T.astype(np.float64) @ unit(target)
    left, _, right = np.linalg.svd(agreement + _PULL_TO_IDENTITY * len(source) * np.eye(len(agreement)))
    rotation = left @ right
    return lambda vectors: _product(vectors, rotation)


def with_columns(vectors: np.ndarray, *columns: np.ndarray) -> np.ndarray:
    return np.column_stack([vectors, *(column.astype(np.float32) for column in columns)])


def _product(vectors: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Rounded from float64. A float32 product's last bits depend on a row's place in its batch, which breaks ties."""
    return np.matmul(vectors, matrix, dtype=np.float64).astype(np.float32)
